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
    let mut arrays = Pending(arrays.map(|it| it.filter(|&it| it != ElementType::Bool)).collect());
    if let Some(&last) = functions.last() {
        prefetch_in_functions(stages, functions, last, &mut arrays);
    }
    let near =
        arrays.0.iter_mut().enumerate().filter(|(slot, _)| kinds.far >> slot.min(&127) & 1 == 0);
    near.for_each(|(_, array)| *array = None);
    prefetch_in_chains(stages, arrays);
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
    arrays: &mut Pending,
) {
    for position in 0..stages.len() {
        let slots: Vec<_> = match &stages[position] {
            Stage::Chain { instructions, .. } => {
                instructions.iter().flat_map(Instruction::slots).collect()
            }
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
            } else {
                arrays.0[usize::from(slot)] = Some(element);
            }
        }
    }
}

/// Each array is prefetched at its first use. The hardware's prefetcher follows many arrays
/// poorly. On arrays that are in cache this only costs time.
fn prefetch_in_chains(stages: &mut [Stage], mut arrays: Pending) {
    for stage in stages {
        let Stage::Chain { instructions: code, .. } = stage else { continue };
        for instruction in std::mem::take(code) {
            let first_used = instruction.slots().filter(|&slot| arrays.take(slot).is_some());
            code.extend(first_used.map(Instruction::prefetch));
            code.push(instruction);
        }
    }
}
