//! Fused loops: many elementwise steps in one pass over memory.
//!
//! A [`FusedProgram`] becomes a `graph` of machine operations, which `lower` turns into stages.
//! The stages run in turn on a block that fits the first-level cache. A stage is either a `chain`
//! of float arithmetic, which keeps its running value in vector registers, or one of the `loops`.
//! Inputs that are not dense come through `staging`, and rows of a table through `lookup`.
//! An output may also go on to `reductions`. On x86-64, chains are translated to `native` code.

mod blocks;
mod chain;
mod graph;
mod kernel;
mod lookup;
mod loops;
mod lower;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_native.rs")]
mod native;
mod prefetch;
mod reductions;
mod shape;
mod staging;

use std::sync::{Arc, Mutex};

use crate::{ElementType, InstructionSet, Step};
use chain::Slot;
use graph::MachineGraph;
pub use kernel::fused;
pub use lookup::Lookup;
use lower::Code;
pub use shape::{FusedShape, RowReduction};

/// The steps of a fused loop, for arrays of any shape.
///
/// A product whose only use is a sum or a difference may be rounded with it, once.
#[derive(Debug)]
pub struct FusedProgram {
    isa: InstructionSet,
    graph: MachineGraph,
    /// The code for each mix of inputs met so far.
    variants: Mutex<Vec<(InputKinds, Arc<Code>)>>,
}

/// Input `i` as bit `i`.
type InputSet = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct InputKinds {
    /// Those with one value for all the elements of a row.
    uniform: InputSet,
    /// Those that are read in place.
    dense: InputSet,
    /// As [`FusedShape::far`].
    far: u128,
    /// Whether the arrays are long enough to pay for machine code.
    is_long: bool,
}

impl FusedProgram {
    /// A program whose results are the steps at the positions `outputs`.
    ///
    /// # Panics
    /// If there are more than 64 inputs, or the operands of a step differ in type.
    pub fn new(
        isa: InstructionSet,
        inputs: &[ElementType],
        steps: &[Step],
        outputs: &[usize],
    ) -> Self {
        Self::with(isa, MachineGraph::new(inputs, steps, outputs, true))
    }

    /// The same with every step rounded, so that a value has the same bits in any program.
    pub fn stepwise(
        isa: InstructionSet,
        inputs: &[ElementType],
        steps: &[Step],
        outputs: &[usize],
    ) -> Self {
        Self::with(isa, MachineGraph::new(inputs, steps, outputs, false))
    }

    fn with(isa: InstructionSet, graph: MachineGraph) -> Self {
        assert!(graph.inputs.len() <= InputSet::BITS as usize, "a fused loop has too many inputs");
        Self { isa, graph, variants: Mutex::default() }
    }

    fn code(&self, inputs: InputKinds) -> Arc<Code> {
        // It never waits, since in a forked child the lock's holder may be gone.
        let Ok(mut variants) = self.variants.try_lock() else {
            return Arc::new(Code::new(self.isa, &self.graph, inputs));
        };
        if let Some((_, code)) = variants.iter().find(|(kinds, _)| *kinds == inputs) {
            return code.clone();
        }
        let code = Arc::new(Code::new(self.isa, &self.graph, inputs));
        variants.push((inputs, code.clone()));
        code
    }
}
