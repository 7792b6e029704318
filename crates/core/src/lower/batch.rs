//! Batching: each primitive applied to many items at once, with the items along a new first axis.

use std::iter::once;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::region::{Region, Visit};
use super::{implicit, linalg, loops};
use crate::graph::{ConvPart, ConvSpec, Graph, Linalg, Margin, Op, Shape, Span};
use crate::tensor::sparse;
use crate::trace::{apply, apply_all, build, inline, placeholder};
use crate::{Dim, Tensor};

/// The stacked values that `y` takes as each placeholder of `items` runs through its batch.
pub(super) fn batched(
    items: &[Tensor],
    batches: &[Tensor],
    y: &[Tensor],
    size: &Dim,
) -> Vec<Tensor> {
    let region = Region::new(items, y);
    let mut known: FxHashMap<_, _> =
        region.arguments.iter().copied().zip(batches.to_vec()).collect();
    for visit in region.visits() {
        let operands = visit.node.operands.iter().zip(&visit.operands);
        let (x, mapped): (Vec<_>, Vec<_>) = operands
            .map(|(value, shared)| {
                (known.get(value).unwrap_or(shared).clone(), known.contains_key(value))
            })
            .unzip();
        known.extend(visit.output_values().zip(node_batched(&visit, &x, &mapped, size)));
    }
    let results = region.results.iter().zip(y);
    results
        .map(|(value, y)| known.get(value).cloned().unwrap_or_else(|| repeated(y, size)))
        .collect()
}

/// The batched outputs of `graph`, where the inputs that are `mapped` are batches.
pub(super) fn inline_batched(
    graph: &Graph,
    inputs: &[Tensor],
    mapped: &[bool],
    size: &Dim,
) -> Vec<Tensor> {
    let (mut stand_ins, mut items, mut batches) = (inputs.to_vec(), Vec::new(), Vec::new());
    for (input, _) in stand_ins.iter_mut().zip(mapped).filter(|(_, mapped)| **mapped) {
        batches.push(std::mem::replace(input, placeholder(input.ty.item())));
        items.push(input.clone());
    }
    batched(&items, &batches, &inline(graph, &stand_ins), size)
}

/// A batch in which every item is `x`.
pub(super) fn repeated(x: &Tensor, size: &Dim) -> Tensor {
    x.expanded(&x.ty.stacked(size).shape)
}

fn node_batched(visit: &Visit, x: &[Tensor], mapped: &[bool], size: &Dim) -> Vec<Tensor> {
    let batch_of = |i: usize| if mapped[i] { x[i].clone() } else { repeated(&x[i], size) };
    let all = || (0..x.len()).map(batch_of).collect::<Vec<_>>();
    let shape = |shape: &Shape| once(size).chain(shape.iter()).cloned().collect();
    let span = |span: &Span| Arc::new(Span { axis: span.axis + 1, ..span.clone() });
    let margins =
        |margins: &[Margin]| once(Margin::none()).chain(margins.iter().cloned()).collect();
    // Indices that differ between items, or between elements, are needed for every element.
    let indexed = |op: Op, axis: usize, per_element: &Tensor| {
        let mut indices = x[1].clone();
        if visit.operands[1].rank() > 1 {
            indices = batch_of(1);
        } else if mapped[1] {
            let along = |i| if i == axis { visit.operands[1].dim(0) } else { 1.into() };
            indices = indices.reshaped(shape(&(0..per_element.rank()).map(along).collect()));
            indices = indices.expanded(&per_element.ty.stacked(size).shape);
        }
        vec![apply(op, &[&batch_of(0), &indices])]
    };
    let op = match &visit.node.op {
        Op::Linalg(Linalg::Solve) if !mapped[0] => {
            return vec![linalg::solved_for_each(&x[0], &x[1])];
        }
        op @ (Op::Unary(_)
        | Op::Binary(_)
        | Op::Compare(_)
        | Op::Select
        | Op::Cast(_)
        | Op::ArgSort
        | Op::Linalg(_)
        | Op::Check(_)
        | Op::AllReduce(_)
        | Op::StopGradient
        | Op::Mark
        | Op::AveragePool(_)
        | Op::AverageUnpool(_)
        | Op::MaxPool(_)) => op.clone(),
        Op::Broadcast(to) => Op::Broadcast(shape(to)),
        Op::Reshape(to) => Op::Reshape(shape(to)),
        Op::Transpose(order) => Op::Transpose(once(0).chain(order.iter().map(|a| a + 1)).collect()),
        Op::Slice(own) => Op::Slice(span(own)),
        Op::Unslice(own, length) => Op::Unslice(span(own), length.clone()),
        Op::Concat(axis) => Op::Concat(axis + 1),
        Op::Pad(own) => Op::Pad(margins(own)),
        Op::Unpad(own) => Op::Unpad(margins(own)),
        Op::Reduce(reduction, axes) => Op::Reduce(*reduction, axes.iter().map(|a| a + 1).collect()),
        Op::ArgMax(axis) => Op::ArgMax(axis + 1),
        &Op::CumulativeSum { axis, reverse } => Op::CumulativeSum { axis: axis + 1, reverse },
        Op::Fourier(kind, axis, points) => Op::Fourier(*kind, axis + 1, points.clone()),
        Op::MatMul => return vec![x[0].matmul(&x[1])],
        &Op::Gather(axis) => return indexed(Op::Gather(axis + 1), axis, &visit.outputs[0]),
        &Op::Scatter(reduction, axis, ref length) => {
            let op = Op::Scatter(reduction, axis + 1, length.clone());
            return indexed(op, axis, &visit.operands[0]);
        }
        Op::SparseProduct(spec) => {
            let merged = sparse::batched(spec, x, mapped, size);
            return vec![merged.reshaped(shape(&visit.outputs[0].ty.shape))];
        }
        Op::Conv(part, spec) if *part != ConvPart::Weight && !mapped[1] => {
            let samples = apply(Op::Conv(*part, spec.clone()), &[&merge_axes(&x[0], 0), &x[1]]);
            return vec![samples.reshaped(shape(&visit.outputs[0].ty.shape))];
        }
        Op::Conv(part, spec) => {
            return vec![conv_as_groups(*part, spec, &all(), &visit.outputs[0], size)];
        }
        Op::Custom(rule) => {
            let types: Vec<_> = rule.inputs.iter().map(|ty| ty.stacked(size)).collect();
            let mapped = vec![true; types.len()];
            Op::Custom(build(&types, |inputs| inline_batched(rule, inputs, &mapped, size)).into())
        }
        Op::Implicit(solve) => return vec![implicit::batched(solve, x, mapped, size)],
        Op::Scan(scan) => return loops::batched(scan, x, mapped, size),
        op @ (Op::Input(..)
        | Op::Placeholder(_)
        | Op::Constant(_)
        | Op::Size(_)
        | Op::Iota(_)
        | Op::Transform(_)
        | Op::Call(_)
        | Op::Tiled(_)
        | Op::Fused(_)) => unreachable!("{op:?} has no operands, or is not found while lowering"),
    };
    apply_all(op, &all()).into_vec()
}

/// Merges `axis` with the next one.
fn merge_axes(x: &Tensor, axis: usize) -> Tensor {
    let mut shape = x.ty.shape.to_vec();
    shape[axis] = shape.remove(axis) * &shape[axis];
    x.reshaped(shape.into())
}

/// Gives each item its own group of channels, since each has its own weights.
fn conv_as_groups(
    part: ConvPart,
    spec: &ConvSpec,
    x: &[Tensor],
    item: &Tensor,
    size: &Dim,
) -> Tensor {
    let into_channels = |grids: &Tensor| merge_axes(&grids.swap_axes(0, 1), 1);
    let op = Op::Conv(part, Arc::new(ConvSpec { groups: &spec.groups * size, ..spec.clone() }));
    let mut shape = item.ty.stacked(size).shape.to_vec();
    if part == ConvPart::Weight {
        return apply(op, &[&into_channels(&x[0]), &into_channels(&x[1])]).reshaped(shape.into());
    }
    shape.swap(0, 1);
    apply(op, &[&into_channels(&x[0]), &merge_axes(&x[1], 0)])
        .reshaped(shape.into())
        .swap_axes(0, 1)
}
