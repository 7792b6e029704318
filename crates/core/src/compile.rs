//! Records a closure, and runs the recording as one plan.

use crate::dim::solve::Solution;
use crate::graph::Graph;
use crate::tensors::leaves;
use crate::trace::{self, Captures, Recording};
use crate::{Result, Tensor, Tensors, checked, interpreter, lower, plan, settings};

/// Runs all the tensor operations of `step` as one optimised plan.
///
/// The closure runs on every call, so host code behaves as written, but its tensor operations are
/// only recorded. A recording that was seen before, at any batch or grid size, reuses its plan.
/// Tensors that the closure captures are the plan's inputs. Plain numbers are compiled in, so pass
/// one that changes, such as a learning rate, as a [`Tensor::scalar`].
///
/// Every transform does this itself. Call it to join several transforms and an update into one plan.
pub fn compile<T: Tensors>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    if trace::is_tracing() {
        return checked(step);
    }
    let mut result = None;
    let recording = trace::record(Captures::Free, || Ok(traced(leaves(result.insert(step()?)))))?;
    let mut result = result.expect("the closure has run");
    result.for_each_tensor(&mut filler(run(&recording)?));
    Ok(result)
}

fn traced(mut tensors: Vec<Tensor>) -> Vec<Tensor> {
    tensors.retain(Tensor::is_traced);
    tensors
}

/// Replaces each traced tensor that it is shown with the next of `values`.
fn filler(values: Vec<Tensor>) -> impl FnMut(&mut Tensor) {
    let mut values = values.into_iter();
    move |tensor| {
        if tensor.is_traced() {
            *tensor = values.next().expect("one value for each traced result");
        }
    }
}

fn run(recording: &Recording) -> Result<Vec<Tensor>> {
    if settings::interprets() {
        // Without the reorderings, so that they are tested against the interpreter too.
        let plain = lower::in_order(&solved(recording))?;
        return interpreter::run(&plain, &recording.captured, &recording.sizes);
    }
    plan::cache::run(recording, || lowered(recording))
}

pub(crate) fn lowered(recording: &Recording) -> Result<Graph> {
    lower::lower(&solved(recording))
}

/// The recorded graph, with one formula for lengths that must be equal.
fn solved(recording: &Recording) -> Graph {
    let solution = Solution::new(&recording.sizes, &recording.equalities);
    let mut graph = recording.graph.clone();
    graph.replace_dims(&|dim| solution.apply(dim));
    graph
}
