//! Prepared functions.

use tritonia_core::internal::prepare;
use tritonia_core::{Result, Rng, Tensor, grad};

use crate::allocations::ALLOCATIONS;
use crate::support::{assert_fails, assert_values, normal, values};

#[test]
fn a_prepared_function_matches_the_eager_one_and_allocates_nothing() -> Result<()> {
    let mut rng = Rng::new(1);
    let (weight, bias) = (normal(&mut rng, &[5, 3]), normal(&mut rng, &[5]));
    let f = |x: &[Tensor]| {
        let layer = |x: &Tensor| (x.matmul(&weight.transpose()) + bias.exp()).tanh();
        Ok(vec![layer(&x[0]).take(0, &x[1]), grad(&x[0], |x| Ok(layer(x).mean()))?, bias.square()])
    };
    for rows in [1, 9000] {
        let picks = [0i64, rows as i64 - 1];
        let inputs = [normal(&mut rng, &[rows, 3]), Tensor::vector(&picks)];
        let prepared = prepare(&[inputs[0].zeros_like(), inputs[1].zeros_like()], f)?;
        let x = values(&inputs[0]);
        let mut outputs: Vec<_> =
            prepared.outputs().map(|(_, shape)| vec![0.0; shape.iter().product()]).collect();
        for threads in [1, 2] {
            let mut workspace = prepared.workspace(threads)?;
            let mut sinks: Vec<_> =
                outputs.iter_mut().map(|output| output.as_mut_slice().into()).collect();
            let before = ALLOCATIONS.get();
            prepared.run(&[x[..].into(), picks[..].into()], &mut sinks, &mut workspace)?;
            assert_eq!(ALLOCATIONS.get(), before);
            let wrong =
                prepared.run(&[x[1..].into(), picks[..].into()], &mut sinks, &mut workspace);
            assert_fails(wrong, &["input 0", &format!("f64[{rows}, 3]")]);
            for (found, expected) in outputs.iter().zip(f(&inputs)?) {
                assert_values(&expected, found, 1e-14, "an output");
            }
        }
    }
    Ok(())
}

#[test]
fn preparing_again_follows_new_weights_and_lengths_in_one_workspace() -> Result<()> {
    let mut rng = Rng::new(2);
    let (mut workspace, mut kept) = (None, Vec::new());
    for weight in [normal(&mut rng, &[5, 3]), normal(&mut rng, &[5, 3])] {
        for (rows, counts_rows) in [(2, false), (700, false), (3, true), (9, true)] {
            let f = |x: &[Tensor]| {
                let y = x[0].matmul(&weight.exp().transpose()).tanh();
                let ramp = || Tensor::arange(y.dim(0), y.dtype()).square().unsqueeze(1);
                Ok(vec![if counts_rows { &y + ramp() } else { y.clone() }])
            };
            let x = [normal(&mut rng, &[rows, 3])];
            let (prepared, mut y) = (prepare(&x, f)?, vec![0.0; rows * 5]);
            let workspace = workspace.get_or_insert(prepared.workspace(1)?);
            prepared.run(&[values(&x[0])[..].into()], &mut [y.as_mut_slice().into()], workspace)?;
            assert_values(&f(&x)?[0], &y, 1e-13, "the output");
            kept.push(prepared);
        }
    }
    Ok(())
}
