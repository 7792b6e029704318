//! Mapping and looping over a first axis.

use super::record;
use crate::graph::Transform;
use crate::tensors::{leaves, map, with_leaves};
use crate::trace::rounds::numbered;
use crate::trace::transforms::{items, numbers, record_loop};
use crate::{Dim, Result, Tensors, bail, compile};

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

/// `f(x)`, whose intermediate values a gradient recomputes from `x` instead of storing them.
pub fn checkpoint<X: Tensors, Y: Tensors>(x: &X, f: impl FnOnce(&X) -> Result<Y>) -> Result<Y> {
    // A loop already recomputes its body, and nothing is shared across its boundary.
    compile(|| {
        let once = map(x, |tensor| tensor.unsqueeze(0));
        let ((), y) = record_loop(1.into(), &(), &once, |(), x| Ok((((), f(x)?), None)))?;
        Ok(map(&y, |tensor| tensor.squeeze(0)))
    })
}
