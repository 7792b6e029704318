//! Attention in tiles of heads and queries, against the interpreter and against sums written out.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{DType, Result, Rng, Tensor, compile, grad, jvp};

use crate::support::{
    assert_as_interpreted, assert_same_bits_on_any_threads, assert_values, kernels, normal, values,
};

fn attend(x: &[Tensor], mask: Option<&Tensor>) -> Tensor {
    let scores = x[0].matmul(&x[1].transpose()) * 0.5;
    let scores = mask.iter().fold(scores, |scores, mask| mask.select(scores, f64::NEG_INFINITY));
    scores.softmax(-1).matmul(&x[2])
}

/// Queries, keys and values.
fn operands(rng: &mut Rng, batch: &[usize], queries: usize, keys: usize) -> Vec<Tensor> {
    let lengths = [[queries, 3], [keys, 3], [keys, 2]];
    lengths.map(|matrix| normal(rng, &[batch, &matrix].concat())).into()
}

fn gradient(x: &Vec<Tensor>, mask: Option<&Tensor>) -> Result<Vec<Tensor>> {
    grad(x, |x| Ok(attend(x, mask).sin().sum()))
}

#[test]
fn values_are_weighted_means() -> Result<()> {
    let x = operands(&mut Rng::new(0), &[1], 420, 380);
    let [queries, keys, items] = [0, 1, 2].map(|at| values(&x[at]));
    let mean = |query: &[f64]| {
        let score = |key: &[f64]| key.iter().zip(query).map(|(a, b)| 0.5 * a * b).sum::<f64>();
        let weights: Vec<_> = keys.chunks(3).map(|key| score(key).exp()).collect();
        let sum = |part: usize| {
            weights.iter().zip(items.chunks(2)).map(|(w, v)| w * v[part]).sum::<f64>()
        };
        [0, 1].map(|part| sum(part) / weights.iter().sum::<f64>())
    };
    let expected: Vec<_> = queries.chunks(3).flat_map(mean).collect();
    assert_values(&compile(|| Ok(attend(&x, None)))?, &expected, 1e-12, "the means");
    Ok(())
}

#[test]
fn gradients_match_the_interpreter_with_any_mask() {
    let mut rng = Rng::new(1);
    let cases: [(&[usize], _, _); 5] =
        [(&[2, 3], 7, 9), (&[5, 2], 40, 33), (&[3], 310, 270), (&[], 300, 300), (&[0, 2], 4, 4)];
    for (batch, queries, keys) in cases {
        let x = operands(&mut rng, batch, queries, keys);
        let by_sample: Vec<_> =
            (0..batch.len()).map(|at| if at == 0 { batch[0] } else { 1 }).collect();
        let shapes = [vec![queries, keys], [&by_sample[..], &[1, keys]].concat()];
        let masks = shapes.map(|shape| Some(normal(&mut rng, &shape).less(1.0)));
        for mask in masks.iter().chain([&None]) {
            let what = format!("{batch:?} of {queries} by {keys}");
            assert_as_interpreted(|| gradient(&x, mask.as_ref()), 1e-11, &what);
        }
        assert_same_bits_on_any_threads(|| gradient(&x, None));
    }
}

#[test]
fn no_sweep_holds_all_the_scores() -> Result<()> {
    let mut rng = Rng::new(2);
    let [x, along] = [(); 2].map(|()| operands(&mut rng, &[2], 500, 400));
    let [x, along] =
        [x, along].map(|all| all.into_iter().map(with_fixed_shape).collect::<Vec<_>>());
    let forward_over_reverse = || Ok(jvp(&x, &along, |x| gradient(x, None))?.1);
    let reverse_over_reverse = || {
        grad(&x, |x| {
            Ok(gradient(x, None)?.iter().map(|it| it.square().sum()).reduce(|a, b| a + b).unwrap())
        })
    };
    let sweeps: [&dyn Fn() -> Result<Vec<Tensor>>; 3] =
        [&|| gradient(&x, None), &forward_over_reverse, &reverse_over_reverse];
    for sweep in sweeps {
        let table = kernels(sweep)?;
        assert!(!table.contains("500, 400]") && !table.contains("400, 500]"), "{table}");
        assert_as_interpreted(sweep, 1e-10, "a derivative");
    }
    Ok(())
}

#[test]
fn nor_does_one_of_self_attention_in_either_layout() -> Result<()> {
    let mut rng = Rng::new(5);
    let [x, along] = [(); 2].map(|()| normal(&mut rng, &[1, 410, 3]));
    let weight = with_fixed_shape(normal(&mut rng, &[3, 3]));
    let weights = |x: &Tensor| (x.matmul(&weight) * 0.7).matmul(&(x.transpose() * 0.7)).softmax(-1);
    let layouts: [&dyn Fn(&Tensor) -> Tensor; 2] =
        [&|x| weights(x).matmul(x), &|x| x.transpose().matmul(&weights(x).transpose()).transpose()];
    fn derivative(
        order: usize,
        x: &Tensor,
        along: &Tensor,
        f: &dyn Fn(&Tensor) -> Tensor,
    ) -> Result<Tensor> {
        match order {
            0 => compile(|| Ok(f(x))),
            _ => grad(x, |x| Ok((derivative(order - 1, x, along, f)? * along).sum())),
        }
    }
    for (layout, order) in layouts.into_iter().flat_map(|it| (0..4).map(move |order| (it, order))) {
        let table = kernels(|| derivative(order, &x, &along, layout))?;
        assert!(!table.contains("410, 410]"), "order {order}: {table}");
        let [x, along] = [&x, &along].map(|it| it.slice(1, ..40));
        assert_as_interpreted(
            || Ok(vec![derivative(order, &x, &along, layout)?]),
            1e-9,
            "a derivative",
        );
    }
    Ok(())
}

#[test]
fn a_saturated_softmax_passes_no_gradient_to_its_scores() -> Result<()> {
    let mut rng = Rng::new(6);
    for length in [16, 300] {
        let x = operands(&mut rng, &[2], length, length).into_iter();
        let x: Vec<_> = x.map(|it| with_fixed_shape(it.cast(DType::F32) * 1e5)).collect();
        let found = grad(&x, |x| {
            let weights = (x[0].matmul(&x[1].transpose()) * 0.3 + 1.7).softmax(-1);
            Ok((weights.matmul(&x[2]) * 0.37).sum())
        })?;
        assert!(found[..2].iter().flat_map(values).all(|slope| slope == 0.0), "{length}");
        assert_values(&found[2].sum(), &[0.37 * 4.0 * length as f64], 1e-5, "the values' share");
    }
    Ok(())
}

#[test]
fn weights_that_are_also_results_stay_right() {
    let x = operands(&mut Rng::new(3), &[2], 130, 150);
    let both = || {
        compile(|| {
            let weights = x[0].matmul(&x[1].transpose()).softmax(-1);
            Ok(vec![weights.matmul(&x[2]), weights.sum_over(-2), weights])
        })
    };
    assert_as_interpreted(both, 1e-12, "the weights");
}

#[test]
fn a_query_with_no_key_gives_nan_to_itself_alone() -> Result<()> {
    let x = operands(&mut Rng::new(4), &[2], 6, 5);
    let mask = Tensor::arange(6, DType::I64).not_equal(2).unsqueeze(1);
    let found = values(&compile(|| Ok(attend(&x, Some(&mask))))?);
    assert!(found.iter().enumerate().all(|(at, value)| value.is_nan() == (at / 2 % 6 == 2)));
    Ok(())
}
