//! Mapping and looping over a first axis.

use super::record;
use crate::graph::Transform;
use crate::tensors::{leaves, map, with_leaves};
use crate::trace::rounds::numbered;
use crate::trace::{lift, placeholder};
use crate::{DType, Dim, Result, Tensor, Tensors, bail, compile, ensure};

/// Placeholders for one item along the first axis of each tensor.
fn items<X: Tensors>(name: &str, stacks: &X) -> Result<X> {
    let stacked = leaves(stacks).iter().all(|stack| stack.rank() > 0);
    ensure!(stacked, Shape: "{name}: a tensor of rank 0 has no axis to run over");
    Ok(map(stacks, |stack| placeholder(lift(stack).ty.item())))
}

/// What the rounds of a body are numbered by.
fn numbers(length: &Dim) -> Tensor {
    Tensor::arange(length, DType::I64)
}

/// Applies `f` to each item along the first axis of `batch`, all at once, and stacks the results.
///
/// What `f` captures is shared by all items, but a layer's random draws differ between them.
pub fn vmap<X: Tensors, Y: Tensors>(batch: &X, f: impl FnOnce(&X) -> Result<Y>) -> Result<Y> {
    compile(|| {
        let item = items("vmap", batch)?;
        let (y, round) = numbered(|| f(&item))?;
        let numbers = round.as_ref().and(leaves(batch).first()).map(|any| numbers(&any.dim(0)));
        let (item, batch) = ((item, round), leaves(&(batch.clone(), numbers)));
        let transform = Transform::Vmap { arguments: batch.len() };
        let stacked = record("vmap", transform, &[&leaves(&item), &batch, &leaves(&y)])?;
        Ok(with_leaves(y, stacked))
    })
}

/// Steps through the first axis of `sequence`, carrying a state. Gives the last state, and the
/// steps' results stacked along a new first axis.
///
/// `step(state, item)` gives the next state and a result. It is recorded once, however long the
/// loop. A gradient stores the state at each step, and recomputes the rest. Where the items or the
/// results are arrays, it may also keep a few of their size, such as the gates of a recurrent cell.
/// A layer's random draws, as for dropout, differ from step to step.
pub fn scan<S: Tensors, X: Tensors, Y: Tensors>(
    first: &S,
    sequence: &X,
    step: impl FnOnce(&S, &X) -> Result<(S, Y)>,
) -> Result<(S, Y)> {
    compile(|| match leaves(sequence).first() {
        Some(any) if any.rank() > 0 => {
            record_loop(any.dim(0), first, sequence, |state, item| numbered(|| step(state, item)))
        }
        _ => {
            bail!(Shape: "scan: the sequence has no first axis: use `repeat` for a loop without one")
        }
    })
}

/// As [`scan`], for a number of steps that take no input but the state.
pub fn repeat<S: Tensors, Y: Tensors>(
    steps: impl Into<Dim>,
    first: &S,
    step: impl FnOnce(&S) -> Result<(S, Y)>,
) -> Result<(S, Y)> {
    compile(|| record_loop(steps.into(), first, &(), |state, ()| numbered(|| step(state))))
}

/// Records a loop whose steps all have the same random draws, as those of a solver must.
pub(crate) fn repeat_alike<S: Tensors>(
    steps: usize,
    first: &S,
    step: impl FnOnce(&S) -> Result<S>,
) -> Result<S> {
    Ok(record_loop(steps.into(), first, &(), |state, ()| Ok(((step(state)?, ()), None)))?.0)
}

/// The same, over the first axis of `sequence`.
pub(crate) fn scan_alike<S: Tensors, Y: Tensors>(
    first: &S,
    sequence: &Tensor,
    step: impl FnOnce(&S, &Tensor) -> Result<(S, Y)>,
) -> Result<(S, Y)> {
    record_loop(sequence.dim(0), first, sequence, |state, item| Ok((step(state, item)?, None)))
}

/// `f(x)`, whose intermediate values a gradient recomputes from `x` instead of storing them.
pub fn checkpoint<X: Tensors, Y: Tensors>(x: &X, f: impl FnOnce(&X) -> Result<Y>) -> Result<Y> {
    // A loop already recomputes its body, and nothing is shared across its boundary.
    compile(|| {
        let once = map(x, |tensor| tensor.unsqueeze(0));
        let ((), y) = record_loop(1.into(), &(), &once, |(), x| Ok((((), f(x)?), None)))?;
        Ok(map(&y, |tensor| tensor.squeeze(0)))
    })
}

/// `step` also gives what [`numbered`] does.
fn record_loop<S: Tensors, X: Tensors, Y: Tensors>(
    length: Dim,
    first: &S,
    sequence: &X,
    step: impl FnOnce(&S, &X) -> Result<((S, Y), Option<Tensor>)>,
) -> Result<(S, Y)> {
    let state = map(first, |tensor| placeholder(lift(tensor).ty));
    let item = items("scan", sequence)?;
    let (outputs, round) = step(&state, &item)?;
    let numbers = round.as_ref().map(|_| numbers(&length));
    let (first, item, sequence) =
        (leaves(first), (item, round), leaves(&(sequence.clone(), numbers)));
    ensure!(
        leaves(&outputs.0).len() == first.len(),
        Shape: "scan: the state changes its number of tensors"
    );
    let transform = Transform::Loop { carried: first.len(), sliced: sequence.len(), length };
    let runs = [leaves(&state), leaves(&item), first, sequence, leaves(&outputs)];
    Ok(with_leaves(outputs, record("scan", transform, &[&runs.concat()])?))
}
