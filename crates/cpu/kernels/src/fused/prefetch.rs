//! Software prefetching: which stage asks the cache for which of a fused loop's arrays.

use super::chain::Instruction;
use super::graph::MachineGraph;
use super::loops::MOST_PREFETCHES;
use super::lower::Stage;
use super::{InputKinds, Slot};
use crate::ElementType;

/// An array that a loop asks the cache for while it computes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prefetch {
    pub slot: Slot,
    /// The size of its element if its next block is meant, and 0 for the current one.
    pub step: usize,
}

/// `functions` are the positions of the stages that compute a function of floats.
pub(super) fn insert_prefetches(
    stages: &mut [Stage],
    functions: &[usize],
    graph: &MachineGraph,
    kinds: InputKinds,
) {
    let MachineGraph { inputs, outputs, nodes } = graph;
    let dense = |(at, &element)| (kinds.dense >> at & 1 == 1).then_some(element);
    let arrays = inputs.iter().enumerate().map(dense);
    let arrays = arrays.chain(outputs.iter().map(|&node| Some(nodes[node].element)));
    let arrays = Pending(arrays.map(|it| it.filter(|&it| it != ElementType::Bool)).collect());
    match functions.last() {
        Some(&last) => prefetch_in_functions(stages, functions, last, arrays),
        None if kinds.exceed_cache => prefetch_in_chains(stages, arrays),
        None => {}
    }
}

/// The types of the arrays that are used in place and that no stage prefetches yet, by their slots.
struct Pending(Vec<Option<ElementType>>);

impl Pending {
    fn take(&mut self, slot: Slot) -> Option<ElementType> {
        self.0.get_mut(usize::from(slot))?.take()
    }
}

/// Each array is prefetched during the last elementary function before its first use, which may be
/// in the previous block. Arithmetic bounds the function and memory the use, so the two overlap.
fn prefetch_in_functions(
    stages: &mut [Stage],
    functions: &[usize],
    last: usize,
    mut arrays: Pending,
) {
    for position in 0..stages.len() {
        let slots: Vec<_> = match &stages[position] {
            Stage::Chain(_, code) => code.iter().flat_map(Instruction::slots).collect(),
            Stage::Loop(_, slots, _) => slots.to_vec(),
        };
        for slot in slots {
            let Some(element) = arrays.take(slot) else { continue };
            let (function, step) = match functions.iter().rfind(|&&function| function < position) {
                Some(&function) => (function, 0),
                None => (last, element.size()),
            };
            if let Stage::Loop(_, _, ahead) = &mut stages[function]
                && ahead.len() < MOST_PREFETCHES
            {
                ahead.push(Prefetch { slot, step });
            }
        }
    }
}

/// Each array is prefetched at its first use. A chain touches its arrays in bursts, which the
/// hardware prefetcher follows poorly. On arrays that are in cache this only costs time.
fn prefetch_in_chains(stages: &mut [Stage], mut arrays: Pending) {
    for stage in stages {
        let Stage::Chain(_, code) = stage else { continue };
        for instruction in std::mem::take(code) {
            let first_used = instruction.slots().filter(|&slot| arrays.take(slot).is_some());
            code.extend(first_used.map(Instruction::prefetch));
            code.push(instruction);
        }
    }
}
