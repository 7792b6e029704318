//! Lowering: expands the transforms of a recording into primitive operations.
//!
//! Nodes are copied in order into a graph that simplifies as it grows. When a transform is reached,
//! all that it refers to is primitive already, so its rules need know nothing of other transforms.

mod batch;
mod collapse;
mod coupling;
mod early_pool;
mod forward;
mod implicit;
mod iterations;
mod linalg;
mod loops;
mod region;
mod reorder;
mod reverse;
mod taylor;
mod terms;

use region::Region;
use rustc_hash::FxHashSet;
use taylor::Nesting;
use tritonia_ir::peers;

use crate::graph::{AllReduce, Graph, Implicit, Op, PerOutput, Scan, Transform, Value, prune};
use crate::trace::{self, apply, apply_all, require};
use crate::{Result, Tensor, checked};

/// As [`in_order`], after the reorderings that make our plans faster.
pub(crate) fn lower(recording: &Graph) -> Result<Graph> {
    if !reorder::may_gain(recording) {
        return in_order(recording);
    }
    let (deferred, is_sum) =
        (reorder::last_gradients(recording), reorder::sums_of_derivatives(recording));
    let lowered = |&nesting: &Nesting| {
        let mut sums = Vec::new();
        let partly = expand(recording, &deferred, nesting, |index, outputs| {
            sums.extend(is_sum[index].then(|| trace::value_of(&outputs[0])));
        });
        in_order(&reorder::reorder(&partly, &sums, nesting))
    };
    let ways: Vec<_> = checked(|| taylor::candidates(recording).iter().map(lowered).collect())?;
    let smallest = ways.into_iter().min_by_key(|way| (reorder::products(way), way.nodes.len()));
    Ok(smallest.expect("there is a candidate"))
}

/// `recording` in primitives and loops alone, simplified, with equal nodes shared.
pub(crate) fn in_order(recording: &Graph) -> Result<Graph> {
    checked(|| Ok(prune(&strip(&expand_all(recording)))))
}

fn expand_all(recording: &Graph) -> Graph {
    prune(&expand(recording, &[], Nesting::Slopes, |_, _| ()))
}

/// Expands all transforms but the `deferred` nodes, and shows `notice` what becomes of each node.
fn expand(
    recording: &Graph,
    deferred: &[bool],
    nesting: Nesting,
    mut notice: impl FnMut(usize, &[Tensor]),
) -> Graph {
    let (arguments, mut takes_whole) = (differentiated_values(recording), Vec::new());
    trace::build(&recording.inputs, |inputs| {
        trace::replay(recording, |index, operands| {
            let mut outputs = match &recording.nodes[index].op {
                Op::Transform(transform) if deferred.get(index) != Some(&true) => {
                    let count = || trace::with_graph(|graph| graph.nodes.len());
                    takes_whole.resize(count(), false);
                    let outputs = expand_transform(transform, operands, &takes_whole);
                    let is_tangent = matches!(transform, Transform::Jvp { .. });
                    takes_whole.resize(count(), is_tangent && nesting == Nesting::Taylor);
                    outputs
                }
                Op::Call(body) => trace::inline(&expand_all(body), operands).into(),
                Op::Mark => operands.into(),
                Op::AllReduce(kind) if !peers::present() => match kind {
                    AllReduce::Total => operands.into(),
                    AllReduce::Earlier => [operands[0].zeros_like()].into(),
                },
                op => trace::emit(op.clone(), operands, inputs),
            };
            notice(index, &outputs);
            // Sharing must not merge a value that is differentiated by with an equal one.
            for (number, output) in outputs.iter_mut().enumerate() {
                if arguments.contains(&Value::new(index, number)) {
                    *output = apply(Op::Mark, &[output]);
                }
            }
            outputs
        })
    })
}

fn differentiated_values(recording: &Graph) -> FxHashSet<Value> {
    let arguments = recording.nodes.iter().flat_map(|node| match node.op {
        Op::Transform(Transform::Jvp { arguments } | Transform::Vjp { arguments }) => {
            &node.operands[..arguments]
        }
        Op::Transform(Transform::RowWise) => &node.operands[..1],
        _ => &[],
    });
    arguments.copied().collect()
}

fn expand_transform(
    transform: &Transform,
    operands: &[Tensor],
    takes_whole: &[bool],
) -> PerOutput<Tensor> {
    match *transform {
        Transform::Jvp { arguments } => {
            let (x, rest) = operands.split_at(arguments);
            let (dx, y) = rest.split_at(arguments);
            or_zeros(forward::nested_tangents(x, dx, y, takes_whole), y).into()
        }
        Transform::Vjp { arguments } => {
            let (x, rest) = operands.split_at(arguments);
            let (y, dy) = rest.split_at(rest.len() / 2);
            or_zeros(reverse::cotangents(x, y, dy), x).into()
        }
        Transform::Vmap { arguments } => {
            let (items, rest) = operands.split_at(arguments);
            let (batches, y) = rest.split_at(arguments);
            batch::batched(items, batches, y, &batches[0].ty.shape[0]).into()
        }
        Transform::RowWise => {
            coupling::refuse_coupled_rows(&operands[0], &operands[1]);
            operands[1..].into()
        }
        Transform::CustomJvp { arguments, results } => {
            let (x, rest) = operands.split_at(arguments);
            let (y, rest) = rest.split_at(results);
            let (stand_ins, dy) = rest.split_at(rest.len() - results);
            let (rule, captured) = Region::new(stand_ins, dy).extract();
            apply_all(Op::Custom(rule.into()), y.iter().chain(x).chain(&captured))
        }
        Transform::Loop { carried, sliced, ref length } => {
            let (stand_ins, rest) = operands.split_at(carried + sliced);
            let (given, outputs) = rest.split_at(carried + sliced);
            let (body, captured) = Region::new(stand_ins, outputs).extract();
            let (body, length) = (body.into(), length.clone());
            let scan = Scan { body, carried, sliced, length, reverse: false, split: None };
            loops::emit(scan, &[given, &captured].concat()).into()
        }
        Transform::Implicit(solver) => {
            let (body, captured) = Region::new(&operands[..1], &operands[2..]).extract();
            let implicit = Implicit { body: body.into(), solver, batch_axes: 0 };
            apply_all(Op::Implicit(implicit.into()), operands[1..2].iter().chain(&captured))
        }
    }
}

/// Zero derivatives are `None` until here.
fn or_zeros(derivatives: Vec<Option<Tensor>>, like: &[Tensor]) -> Vec<Tensor> {
    let filled = derivatives.into_iter().zip(like);
    filled.map(|(derivative, like)| derivative.unwrap_or_else(|| like.zeros_like())).collect()
}

/// The sum of two derivatives, either of which may be zero.
fn add(a: Option<Tensor>, b: Option<Tensor>) -> Option<Tensor> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + b),
        (a, b) => a.or(b),
    }
}

/// Removes what mattered only to derivatives, so that values on either side of it can be shared.
fn strip(graph: &Graph) -> Graph {
    if let Some(with_loops) = implicit::written_out(graph) {
        return strip(&expand_all(&with_loops));
    }
    trace::build(&graph.inputs, |inputs| {
        trace::replay(graph, |index, operands| match &graph.nodes[index].op {
            Op::Mark | Op::StopGradient => operands.into(),
            Op::Custom(rule) => operands[..rule.outputs.len()].into(),
            Op::Scan(scan) => {
                let scan = Scan { body: strip(&scan.body).into(), ..Scan::clone(scan) };
                apply_all(Op::Scan(scan.into()), operands)
            }
            op => {
                require!(
                    !matches!(op, Op::Placeholder(_)),
                    Invalid: "a traced tensor has escaped from `vmap`, `scan`, `checkpoint` or a custom \
                     rule: return it from the closure instead"
                );
                trace::emit(op.clone(), operands, inputs)
            }
        })
    })
}
