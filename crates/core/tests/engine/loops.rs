//! The passes over loops: that each acts where it should and nowhere else, and changes no result.

use tritonia_core::internal::{bytes, with_fixed_shape};
use tritonia_core::{
    DType, Result, Rng, Tensor, checkpoint, compile, grad, grad_of, repeat, scan, vmap,
};

use crate::support::{
    assert_as_interpreted, assert_fails, assert_same_bits_on_any_threads, kernels, normal,
};

const WIDTH: usize = 16;
const FEATURES: usize = 3;

fn weights(shapes: &[&[usize]]) -> Vec<Tensor> {
    let mut rng = Rng::new(1);
    shapes.iter().map(|shape| with_fixed_shape(normal(&mut rng, shape) * 0.3)).collect()
}

fn cell_weights() -> Vec<Tensor> {
    weights(&[&[2 * WIDTH, FEATURES], &[2 * WIDTH], &[2 * WIDTH, WIDTH], &[2 * WIDTH]])
}

fn sequence(steps: usize, rows: usize) -> Tensor {
    Rng::new(2).normal([steps, rows, FEATURES], DType::F64)
}

/// A recurrent layer with two gates, on `[steps, rows, features]`.
fn gated(x: &Tensor, w: &[Tensor]) -> Result<Tensor> {
    let items = x.matmul(&w[0].transpose()) + &w[1];
    let first = Tensor::zeros([x.dim(1), WIDTH.into()], DType::F64);
    let (_, all) = scan(&first, &items, |state, item| {
        let sums = item + state.matmul(&w[2].transpose()) + &w[3];
        let [keep, new] = [0, WIDTH].map(|start| sums.slice_by(1, start, WIDTH, 1));
        let next = keep.sigmoid() * state + new.tanh();
        Ok((next.clone(), next))
    })?;
    Ok(all)
}

/// The result of `model`, and the gradients of a loss on it.
fn trained(w: &[Tensor], model: impl Fn(&[Tensor]) -> Result<Tensor>) -> Result<Vec<Tensor>> {
    compile(|| {
        let y = model(w)?;
        Ok([grad_of(&y.sin().sum(), &w.to_vec())?, vec![y]].concat())
    })
}

/// The labels of the products within each loop of a profile.
fn products_by_loop(table: &str) -> Vec<Vec<&str>> {
    let (mut loops, mut is_inside) = (Vec::<Vec<_>>::new(), false);
    for label in table.lines().skip(1).map(|line| &line[30..]) {
        if !label.starts_with(' ') {
            is_inside = label.starts_with("loop");
            loops.extend(is_inside.then(Vec::new));
        } else if let Some(shapes) = label.trim().strip_prefix("matmul ").filter(|_| is_inside) {
            loops.last_mut().unwrap().push(shapes);
        }
    }
    loops
}

#[test]
fn a_recurrent_layer_agrees_with_the_interpreter_at_any_size() {
    let w = cell_weights();
    for (steps, rows) in [(5, 2), (0, 4), (1, 4), (4, 0), (4, 1), (7, 7), (6, 67), (3, 301)] {
        let run = || trained(&w, |w| gated(&sequence(steps, rows), w));
        assert_as_interpreted(run, 1e-12, &format!("{steps} steps of {rows} rows"));
        assert_same_bits_on_any_threads(run);
    }
}

#[test]
fn the_gradient_of_a_recurrent_layer_takes_one_product_in_each_step() -> Result<()> {
    let (w, x) = (cell_weights(), sequence(100, 8));
    let table = kernels(|| trained(&w, |w| gated(&x, w)))?;
    let forward = vec!["[4, 3] [3, 32] -> [4, 32]", "[4, 16] [16, 32] -> [4, 32]"];
    assert_eq!(products_by_loop(&table), [forward, vec!["[4, 32] [32, 16] -> [4, 16]"]], "{table}");
    assert!(table.contains("split into 2 runs of rows") && !table.contains("unslice"), "{table}");
    Ok(())
}

#[test]
fn a_rollout_and_a_checkpoint_store_no_products() -> Result<()> {
    let (w, x) = (weights(&[&[WIDTH, WIDTH]]), normal(&mut Rng::new(3), &[4, WIDTH]));
    let layer = |x: &Tensor, w: &[Tensor]| x.matmul(&w[0]).tanh();
    let rollout = |w: &[Tensor]| Ok(repeat(9, &x, |x| Ok((layer(x, w), ())))?.0);
    let table = kernels(|| trained(&w, rollout))?;
    assert_eq!(products_by_loop(&table)[1].len(), 3, "the step, and both its gradients: {table}");
    let table = kernels(|| trained(&w, |w| checkpoint(&x, |x| Ok(layer(x, w)))))?;
    assert_eq!(products_by_loop(&table)[1].len(), 2, "the step, and its gradient: {table}");
    Ok(())
}

#[test]
fn second_derivatives_and_maps_of_a_recurrent_layer_agree_with_the_interpreter() {
    let (w, x) = (cell_weights(), sequence(5, 40));
    let slope = |w: &[Tensor]| grad(&x, |x| Ok(gated(x, w)?.square().sum()));
    assert_as_interpreted(|| trained(&w, slope), 1e-11, "second derivatives");
    let several = Tensor::stack([&x, &x.cos()], 0);
    assert_as_interpreted(|| trained(&w, |w| vmap(&several, |x| gated(x, w))), 1e-11, "a map");
}

#[test]
fn a_prediction_has_the_same_bits_in_any_batch() -> Result<()> {
    let (w, x) = (cell_weights(), sequence(9, 203));
    let first_two = |rows: isize| {
        let x = x.slice(1, ..rows);
        Ok::<_, tritonia_core::Error>(bytes(&compile(|| gated(&x, &w))?.slice(1, ..2))?.to_vec())
    };
    let expected = first_two(2)?;
    for rows in [3, 40, 203] {
        assert!(first_two(rows)? == expected, "{rows} rows");
    }
    Ok(())
}

/// Explicit steps with a network on each cell, and a running loss that `forcing` may read.
fn solve(first: &Tensor, w: &[Tensor], forcing: fn(&Tensor) -> Tensor) -> Result<Tensor> {
    let start = (first.clone(), w[3].sum(), Tensor::zeros([0; 0], DType::F64));
    let ((last, loss, time), losses) = repeat(6, &start, |(u, loss, time)| {
        let slope = Tensor::concat([&u.slice(1, 1..), &u.slice(1, ..1)], 1) - u;
        let hidden = (Tensor::stack([u, &slope], -1).matmul(&w[0]) + &w[1]).tanh();
        let next = u + slope * hidden.matmul(&w[2]).squeeze(-1) * time + forcing(loss);
        let loss = loss + next.square().mean();
        Ok(((next, loss.clone(), time + 0.1), loss))
    })?;
    Ok(last + loss * time + losses.square().sum())
}

#[test]
fn a_layer_is_not_turned_if_a_wide_array_would_have_to_be_turned_back() -> Result<()> {
    let (w, first) = (weights(&[&[2, 6], &[6, 2]]), normal(&mut Rng::new(3), &[4, 20, 2]));
    let step = |u: &Tensor, w: &[Tensor]| u.matmul(&w[0]).softmax(-1).matmul(&w[1]);
    let run = || trained(&w, |w| Ok(repeat(3, &first, |u| Ok((step(u, w), ())))?.0));
    assert_as_interpreted(run, 1e-12, "a softmax on each cell");
    let table = kernels(run)?;
    assert!(products_by_loop(&table)[0][0].contains(", 2] [2, 6]"), "{table}");
    Ok(())
}

#[test]
fn a_loop_is_split_unless_its_rows_feel_their_sum() -> Result<()> {
    let w = weights(&[&[2, 6], &[6], &[6, 1], &[2]]);
    let first = normal(&mut Rng::new(3), &[37, 20]);
    let forcings: [fn(&Tensor) -> Tensor; 2] = [Tensor::zeros_like, Tensor::cos];
    for (forcing, is_split) in forcings.into_iter().zip([true, false]) {
        let run = || trained(&w, |w| solve(&first, w, forcing));
        assert_as_interpreted(run, 1e-11, "a solver");
        assert_same_bits_on_any_threads(run);
        let table = kernels(run)?;
        assert_eq!(table.matches("runs of rows").count(), 2 * usize::from(is_split), "{table}");
        assert_eq!(table.contains("matmul [6, 2] [2, "), is_split, "turned layers: {table}");
    }
    Ok(())
}

#[test]
fn rows_beyond_the_cache_keep_their_stages() -> Result<()> {
    let first = normal(&mut Rng::new(3), &[2, 1 << 19]);
    let table = kernels(|| repeat(2, &first, |u| Ok(((u.sin() + u).cos() * u, ()))))?;
    assert!(table.contains("a row exceeds the cache") && table.contains("tiles of"), "{table}");
    Ok(())
}

#[test]
fn a_split_loop_reports_the_first_bad_index() -> Result<()> {
    let table = with_fixed_shape(normal(&mut Rng::new(3), &[5, WIDTH]));
    let run = |indices: &[i64]| {
        let indices = Tensor::new(indices, [4, 500])?;
        compile(|| {
            let first = Tensor::zeros([indices.dim(1), WIDTH.into()], DType::F64);
            scan(&first, &indices, |sum, indices| Ok(((sum + table.take(0, indices)).tanh(), ())))
        })
    };
    let mut indices = [0; 2000];
    assert!(kernels(|| run(&indices))?.contains("runs of rows"));
    (indices[3], indices[499]) = (77, 88);
    assert_fails(run(&indices), &["77"]);
    Ok(())
}
