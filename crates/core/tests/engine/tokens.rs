//! Stages over the tokens of all samples, and what the profile says of work outside any stage.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{Axes, Result, Rng, Tensor, compile, grad};

use crate::support::{assert_as_interpreted, assert_same_bits_on_any_threads, kernels, normal};

fn parameters<const N: usize>(rng: &mut Rng, shapes: [&[usize]; N]) -> Vec<Tensor> {
    shapes.map(|shape| with_fixed_shape(normal(rng, shape) * 0.3)).into()
}

#[test]
fn the_points_of_one_sample_are_tiled() -> Result<()> {
    let mut rng = Rng::new(0);
    for (samples, points) in [(1, 3000), (3, 701)] {
        let weights = parameters(&mut rng, [&[3, 16], &[16], &[16, 16], &[points, 16]]);
        let x = normal(&mut rng, &[samples, points, 3]);
        let step = || {
            grad(&weights, |weights| {
                let h = (x.matmul(&weights[0]) + &weights[1]).tanh();
                let h = (&h - h.mean_over(Axes::keep(-1))).matmul(&weights[2]) + &weights[3];
                let pooled = h.sin().matmul(&weights[2]).mean_over(Axes::keep(1));
                Ok((h * pooled).matmul(&weights[2]).square().mean())
            })
        };
        assert_as_interpreted(step, 1e-11, &format!("{samples} of {points}"));
        assert_same_bits_on_any_threads(step);
        let table = kernels(step)?;
        assert!(!table.contains(&format!("matmul [{}, 3]", samples * points)), "{table}");
    }
    Ok(())
}

#[test]
fn the_profile_says_why_work_is_not_tiled() -> Result<()> {
    let mut rng = Rng::new(1);
    let weights = parameters(&mut rng, [&[300, 300], &[300, 4]]);
    let [x, one] = [50, 1].map(|rows| normal(&mut rng, &[rows, 300]));
    let cases: [(&dyn Fn() -> Tensor, &str); 5] = [
        (&|| x.matmul(&weights[0]), "its weights exceed 384 kB"),
        (&|| one.matmul(&weights[1]), "it has a batch of one"),
        (&|| x.cumulative_sum(0), "it mixes the rows"),
        (&|| weights[1].transpose().matmul(&x.transpose()), "the batch is not the first axis"),
        (&|| x.matmul(&weights[1]), "too little beside it"),
    ];
    for (work, reason) in cases {
        let table = kernels(|| compile(|| Ok(work())))?;
        assert!(table.contains(&format!("not tiled: {reason}")), "{table}");
    }
    Ok(())
}
