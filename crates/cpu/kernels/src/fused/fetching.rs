//! Which stages ask the cache for which of a loop's arrays, ahead of their use.

use super::chain::Instruction;
use super::graph::Graph;
use super::loops::AHEAD;
use super::lower::Stage;
use super::{InputKinds, Slot};
use crate::ElementType;

/// An array that a loop asks the cache for while it computes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fetch {
    pub slot: Slot,
    /// The size of its element if its next block is meant, and 0 for the current one.
    pub step: usize,
}

/// `functions` are the positions of the stages that compute a function of floats.
pub(super) fn fetch_ahead(
    stages: &mut [Stage],
    functions: &[usize],
    graph: &Graph,
    kinds: InputKinds,
) {
    let Graph { inputs, outputs, nodes } = graph;
    let dense = |(at, &element)| (kinds.dense >> at & 1 == 1).then_some(element);
    let arrays = inputs.iter().enumerate().map(dense);
    let arrays = arrays.chain(outputs.iter().map(|&node| Some(nodes[node].element)));
    let arrays = Unfetched(arrays.map(|it| it.filter(|&it| it != ElementType::Bool)).collect());
    match functions.last() {
        Some(&last) => by_functions(stages, functions, last, arrays),
        None if kinds.exceed_cache => by_chains(stages, arrays),
        None => {}
    }
}

/// The types of the arrays that are used in place and that no stage fetches yet, by their slots.
struct Unfetched(Vec<Option<ElementType>>);

impl Unfetched {
    fn take(&mut self, slot: Slot) -> Option<ElementType> {
        self.0.get_mut(usize::from(slot))?.take()
    }
}

/// Has each array fetched by the last function before its first use, which may be in the block
/// before. A function is bound by arithmetic and that use by memory, so the two then overlap.
fn by_functions(stages: &mut [Stage], functions: &[usize], last: usize, mut arrays: Unfetched) {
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
                && ahead.len() < AHEAD
            {
                ahead.push(Fetch { slot, step });
            }
        }
    }
}

/// Has each array fetched at its first use. A chain touches its arrays in bursts, which the
/// processor's own fetching follows poorly. On arrays that are in cache this only costs time.
fn by_chains(stages: &mut [Stage], mut arrays: Unfetched) {
    for stage in stages {
        let Stage::Chain(_, code) = stage else { continue };
        for instruction in std::mem::take(code) {
            let first_used = instruction.slots().filter(|&slot| arrays.take(slot).is_some());
            code.extend(first_used.map(Instruction::fetch));
            code.push(instruction);
        }
    }
}
