//! Records a transform as one node. Lowering writes the loops of its solvers with these too.

use super::{apply_all, lift, placeholder};
use crate::graph::{Op, Transform};
use crate::tensors::{leaves, map, with_leaves};
use crate::{DType, Dim, Result, Tensor, Tensors, checked, ensure};

/// Records `transform` on runs of operands. `name` heads any error.
pub(crate) fn record(name: &str, transform: Transform, runs: &[&[Tensor]]) -> Result<Vec<Tensor>> {
    let outputs = || Ok(apply_all(Op::Transform(transform), runs.iter().copied().flatten()));
    Ok(checked(outputs).map_err(|error| error.within(name))?.into_vec())
}

/// Placeholders for one item along the first axis of each tensor.
pub(crate) fn items<X: Tensors>(name: &str, stacks: &X) -> Result<X> {
    let stacked = leaves(stacks).iter().all(|stack| stack.rank() > 0);
    ensure!(stacked, Shape: "{name}: a tensor of rank 0 has no axis to run over");
    Ok(map(stacks, |stack| placeholder(lift(stack).ty.item())))
}

/// What the rounds of a body are numbered by.
pub(crate) fn numbers(length: &Dim) -> Tensor {
    Tensor::arange(length, DType::I64)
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

/// `step` also gives what [`numbered`](super::rounds::numbered) does.
pub(crate) fn record_loop<S: Tensors, X: Tensors, Y: Tensors>(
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
