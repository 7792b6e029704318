//! Reductions, running sums and softmax.

use tritonia_core::{Axes, DType, Dim, Pad, Result, Tensor, ensure, repeat};
use tritonia_formulas::reversed;

use crate::onnx::import::interpreter::Rule::{Many, One};
use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable, from_start};

pub(super) const OPERATORS: OperatorTable = &[
    ("ArgMax", One(|n| position_of_largest(n, n.input(0)?))),
    ("ArgMin", One(|n| position_of_largest(n, reversed(&n.input(0)?)))),
    ("CumSum", One(cumulative_sum)),
    ("LogSoftmax", One(|n| normalised(n, Tensor::log_softmax))),
    ("ReduceL1", One(|n| reduce(n, |x, axes| x.abs().sum_over(axes)))),
    ("ReduceL2", One(|n| reduce(n, |x, axes| x.norm_over(axes)))),
    ("ReduceLogSum", One(|n| reduce(n, |x, axes| x.sum_over(axes).log()))),
    ("ReduceLogSumExp", One(|n| reduce(n, log_sum_exp))),
    ("ReduceMax", One(|n| reduce(n, |x, axes| x.max_over(axes)))),
    ("ReduceMean", One(|n| reduce(n, mean))),
    ("ReduceMin", One(|n| reduce(n, |x, axes| x.min_over(axes)))),
    ("ReduceProd", One(|n| reduce(n, |x, axes| x.product_over(axes)))),
    ("ReduceSum", One(|n| reduce(n, |x, axes| x.sum_over(axes)))),
    ("ReduceSumSquare", One(|n| reduce(n, |x, axes| x.square().sum_over(axes)))),
    ("Softmax", One(|n| normalised(n, Tensor::softmax))),
    ("TopK", Many(top)),
];

/// `f` gets sorted axes, and drops them.
fn reduce(n: &Call, f: fn(&Tensor, &[isize]) -> Tensor) -> Result<Tensor> {
    let x = n.input(0)?;
    let mut axes = n.axes(1, x.rank())?.unwrap_or_default();
    if axes.is_empty() && !n.flag("noop_with_empty_axes")? {
        axes.extend(0..x.rank());
    }
    axes.sort_unstable();
    let axes: Vec<_> = axes.into_iter().map(|axis| axis as isize).collect();
    with_kept_axes(n, f(&x, &axes), &axes)
}

fn with_kept_axes(n: &Call, reduced: Tensor, axes: &[isize]) -> Result<Tensor> {
    let kept = if n.int_or("keepdims", 1)? != 0 { axes } else { &[] };
    Ok(kept.iter().fold(reduced, |x, &axis| x.unsqueeze(axis)))
}

/// The mean, also of integers.
fn mean(x: &Tensor, axes: &[isize]) -> Tensor {
    x.sum_over(axes) / Dim::product(&axes.iter().map(|&axis| x.dim(axis)).collect::<Vec<_>>())
}

fn log_sum_exp(x: &Tensor, axes: &[isize]) -> Tensor {
    axes.iter().rfold(x.clone(), |x, &axis| x.log_sum_exp(axis))
}

fn position_of_largest(n: &Call, x: Tensor) -> Result<Tensor> {
    let axis = n.axis(0, x.rank())? as isize;
    let position = match n.flag("select_last_index")? {
        true => -x.flip(axis).arg_max(axis) + (x.dim(axis) - 1),
        false => x.arg_max(axis),
    };
    with_kept_axes(n, position, &[axis])
}

/// Picks the best that is left, `k` times. Of equal ones that is the first.
fn top(n: &Call) -> Result<Vec<Tensor>> {
    let x = n.input(0)?;
    let axis = n.axis(-1, x.rank())? as isize;
    let k = if n.opset < 10 { *n.required("k", OnnxNode::int)? } else { n.single(1)? };
    let x = x.swap_axes(axis, -1);
    let length = x.dim(-1);
    ensure!((0..=length.get() as i64).contains(&k), "it cannot pick {k} of {length} elements");
    let keys = if n.int_or("largest", 1)? != 0 { x.clone() } else { reversed(&x) }.stop_gradient();
    let (lowest, places) = (keys.min_over(Axes::keep(-1)), Tensor::arange(length, DType::I64));
    let (_, picks) = repeat(k, &Tensor::ones(x.dims(), DType::Bool), |left| {
        let best = left.select(&keys, &lowest).max_over(Axes::keep(-1));
        let pick = (left & !keys.less(best)).arg_max(-1);
        Ok((left & places.not_equal(pick.unsqueeze(-1)), pick))
    })?;
    let picks = picks.permute((1..x.rank() as isize).chain([0]));
    Ok([x.take_along(-1, &picks), picks].map(|result| result.swap_axes(axis, -1)).into())
}

fn cumulative_sum(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let (axis, reverse) = (from_start(n.single(1)?, x.rank())? as isize, n.flag("reverse")?);
    let oriented = |x: Tensor| if reverse { x.flip(axis) } else { x };
    let mut terms = oriented(x);
    if n.flag("exclusive")? {
        terms = terms.pad(axis, (1, 0), Pad::ZERO).slice_by(axis, 0, terms.dim(axis), 1);
    }
    Ok(oriented(terms.cumulative_sum(axis)))
}

fn normalised(n: &Call, f: fn(&Tensor, isize) -> Tensor) -> Result<Tensor> {
    let x = n.input(0)?;
    if n.opset >= 13 {
        return Ok(f(&x, n.axis(-1, x.rank())? as isize));
    }
    // Earlier opsets take all the axes from `axis` on as one.
    Ok(f(&x.flatten(n.axis(1, x.rank())? as isize), -1).reshape(x.dims()))
}
