//! The derivative and batching rules of a loop.
//!
//! Every loop also stacks the state that entered each step. A tangent loop reads those back and
//! recomputes the step, so its own state is purely linear and it can be transposed. Pruning drops
//! the stacks that nothing reads.

use super::reverse::transpose;
use super::{add, batch, forward, or_zeros};
use crate::graph::{Graph, Op, Scan, Type};
use crate::trace::{apply_all, build, inline, placeholder};
use crate::{Dim, Tensor};

/// Adds a loop to the current graph, and gives the outputs that its body names.
pub(super) fn emit(scan: Scan, operands: &[Tensor]) -> Vec<Tensor> {
    let body = build(&scan.body.inputs, |inputs| {
        [&inline(&scan.body, inputs), &inputs[..scan.carried]].concat()
    });
    let named = scan.body.outputs.len();
    let mut outputs = apply_all(Op::Scan(Scan { body: body.into(), ..scan }.into()), operands);
    outputs.truncate(named);
    outputs.into_vec()
}

/// The operands of a loop, by role.
struct Operands {
    state: Vec<Tensor>,
    sequences: Vec<Tensor>,
    shared: Vec<Tensor>,
}

impl Operands {
    /// Builds the body from `step`, which gets a step's share of each operand in the same roles.
    fn body(&self, step: impl FnOnce(&Operands) -> Vec<Tensor>) -> Graph {
        let whole = |tensor: &Tensor| tensor.ty.clone();
        let types: Vec<Type> = (self.state.iter().map(whole))
            .chain(self.sequences.iter().map(|sequence| sequence.ty.item()))
            .chain(self.shared.iter().map(whole))
            .collect();
        build(&types, |inputs| step(&Self::split(inputs, self.state.len(), self.sequences.len())))
    }

    fn split(all: &[Tensor], carried: usize, sliced: usize) -> Self {
        let (state, rest) = all.split_at(carried);
        let (sequences, shared) = rest.split_at(sliced);
        Self { state: state.to_vec(), sequences: sequences.to_vec(), shared: shared.to_vec() }
    }

    fn joined(&self) -> Vec<Tensor> {
        [self.state.as_slice(), &self.sequences, &self.shared].concat()
    }

    fn run(&self, body: Graph, length: &Dim, reverse: bool) -> Vec<Tensor> {
        let (carried, sliced) = (self.state.len(), self.sequences.len());
        let (body, length) = (body.into(), length.clone());
        emit(Scan { body, carried, sliced, length, reverse, split: None }, &self.joined())
    }
}

fn chosen<T: Clone>(items: &[T], flags: impl IntoIterator<Item = bool>) -> Vec<T> {
    items.iter().zip(flags).filter(|(_, chosen)| *chosen).map(|(item, _)| item.clone()).collect()
}

/// The inverse of [`chosen`]: the next of `items` wherever a flag is set.
fn spread(items: impl IntoIterator<Item = Tensor>, flags: &[bool]) -> Vec<Option<Tensor>> {
    let mut items = items.into_iter();
    flags.iter().map(|&flag| flag.then(|| items.next()).flatten()).collect()
}

pub(super) fn tangents(
    scan: &Scan,
    x: &[Tensor],
    y: &[Tensor],
    dx: &[Option<Tensor>],
) -> Vec<Option<Tensor>> {
    let (carried, fed) = (scan.carried, scan.carried + scan.sliced);
    let mut moving: Vec<_> = dx.iter().map(Option::is_some).collect();
    let dx = or_zeros(dx.to_vec(), x);
    // A step can give a tangent to state that had none, so iterate to a fixed point.
    loop {
        let pick =
            |range: std::ops::Range<usize>| chosen(&dx[range.clone()], moving[range].to_vec());
        let operands = Operands {
            state: pick(0..carried),
            sequences: [&y[y.len() - carried..], &x[carried..fed], &pick(carried..fed)].concat(),
            shared: [&x[fed..], &pick(fed..x.len())].concat(),
        };
        let mut moved = Vec::new();
        let body = operands.body(|step| {
            let (items, item_tangents) = step.sequences.split_at(fed);
            let (shared, shared_tangents) = step.shared.split_at(x.len() - fed);
            let inputs = [items, shared].concat();
            let outputs = inline(&scan.body, &inputs);
            let directions = [&step.state, item_tangents, shared_tangents].concat();
            let mut tangents =
                forward::tangents(&chosen(&inputs, moving.clone()), &directions, &outputs);
            for (i, tangent) in
                tangents[..carried].iter_mut().enumerate().filter(|(i, _)| moving[*i])
            {
                tangent.get_or_insert_with(|| outputs[i].zeros_like());
            }
            moved = tangents.iter().map(Option::is_some).collect();
            tangents.into_iter().flatten().collect()
        });
        if moved[..carried] == moving[..carried] {
            return spread(operands.run(body, &scan.length, scan.reverse), &moved);
        }
        moving[..carried].copy_from_slice(&moved[..carried]);
    }
}

/// Runs the transposed body the other way. The cotangents of shared operands add up in the state.
pub(super) fn cotangents(
    scan: &Scan,
    x: &[Tensor],
    linear: &[bool],
    dy: &[Option<Tensor>],
) -> Vec<Option<Tensor>> {
    let (carried, fed) = (scan.carried, scan.carried + scan.sliced);
    let (sliced_linear, shared_linear) = (&linear[carried..fed], &linear[fed..]);
    let known_items = chosen(&x[carried..fed], sliced_linear.iter().map(|linear| !linear));
    let sums = chosen(&x[fed..], shared_linear.to_vec()).iter().map(Tensor::zeros_like).collect();
    let seeded: Vec<_> = dy.iter().enumerate().map(|(i, dy)| i < carried || dy.is_some()).collect();
    let operands = Operands {
        state: [or_zeros(dy[..carried].to_vec(), x), sums].concat(),
        sequences: known_items.iter().chain(dy[carried..].iter().flatten()).cloned().collect(),
        shared: chosen(&x[fed..], shared_linear.iter().map(|linear| !linear)),
    };
    let linear: Vec<_> =
        linear.iter().enumerate().map(|(i, &linear)| i < carried || linear).collect();
    let body = operands.body(|step| {
        let (state_seeds, sums) = step.state.split_at(carried);
        let (items, result_seeds) = step.sequences.split_at(known_items.len());
        let mut known = items.iter().chain(&step.shared).cloned();
        let inputs: Vec<_> = (scan.body.inputs.iter().cloned().zip(&linear))
            .filter_map(|(ty, &linear)| if linear { Some(placeholder(ty)) } else { known.next() })
            .collect();
        let outputs = chosen(&inline(&scan.body, &inputs), seeded);
        let arguments = chosen(&inputs, linear.clone());
        let seeds = outputs.into_iter().zip([state_seeds, result_seeds].concat());
        let mut back = transpose(&arguments, seeds);
        let by_shared = back.split_off(back.len() - sums.len());
        let sums =
            sums.iter().zip(by_shared).filter_map(|(sum, term)| add(Some(sum.clone()), term));
        let mut back = or_zeros(back, &arguments);
        back.splice(carried..carried, sums);
        back
    });
    let mut back = operands.run(body, &scan.length, !scan.reverse);
    back[carried..].rotate_left(operands.state.len() - carried);
    spread(back, &linear)
}

/// The loop over operands of which those that are `mapped` have a leading batch axis.
pub(super) fn batched(scan: &Scan, x: &[Tensor], mapped: &[bool], size: &Dim) -> Vec<Tensor> {
    let mapped: Vec<_> =
        mapped.iter().enumerate().map(|(i, &own)| (own, own || i < scan.carried)).collect();
    let arranged = x.iter().zip(&mapped).enumerate().map(|(i, (x, &(own, in_body)))| match i {
        _ if in_body && !own => batch::repeated(x, size),
        _ if own && (scan.carried..scan.carried + scan.sliced).contains(&i) => x.swap_axes(0, 1),
        _ => x.clone(),
    });
    let operands = Operands::split(&arranged.collect::<Vec<_>>(), scan.carried, scan.sliced);
    let in_body: Vec<_> = mapped.iter().map(|&(_, in_body)| in_body).collect();
    let body =
        operands.body(|step| batch::inline_batched(&scan.body, &step.joined(), &in_body, size));
    let body = Scan { body: body.into(), ..scan.clone() };
    // The body already stacks its state, as the last outputs.
    let outputs = apply_all(Op::Scan(body.into()), &operands.joined()).into_iter().enumerate();
    outputs
        .map(|(i, output)| if i < scan.carried { output } else { output.swap_axes(0, 1) })
        .collect()
}
