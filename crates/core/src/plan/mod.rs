//! Plans: the kernels to run for a graph, and where their operands lie.
//!
//! A [`Plan`] holds for any lengths of the symbols. Binding it to lengths takes linear time, and
//! gives a [`Bound`], which is a kernel like any other: loops and tiles nest by holding one.

mod arena;

mod bound;
mod buffers;
mod build;
pub(crate) mod cache;
pub(crate) mod check;
mod kernels;
mod layout;
mod loops;
pub(crate) mod prepared;
pub(crate) mod profile;
mod scattered;
mod sources;
mod template;
mod tiles;

use std::sync::Arc;

use bound::Bound;
use layout::Layout;
use tritonia_kernels::{Fault, FusedProgram, InstructionSet};

use crate::Error;
use crate::graph::{Op, Type};

/// Instructions in the order in which they run.
struct Plan {
    isa: InstructionSet,
    inputs: Vec<Type>,
    outputs: Vec<Type>,
    slots: Vec<Slot>,
    instructions: Vec<Instruction>,
}

/// A dense array in memory.
struct Slot {
    ty: Type,
    home: Home,
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    Input(usize),
    Output(usize),
    Arena,
}

struct Instruction {
    recipe: Recipe,
    operands: Vec<Layout>,
    /// Slots, which this instruction alone writes.
    results: Vec<usize>,
    /// The slots of the arena that nothing reads afterwards.
    frees: Vec<usize>,
}

enum Recipe {
    /// Writes a view out densely.
    Copy,
    Fused {
        program: Arc<FusedProgram>,
        steps: usize,
        tables: Vec<usize>,
    },
    /// A loop or a tiled stage, with the plan of its body.
    Nested(Op, Plan),
    Primitive(Op),
}

impl Recipe {
    /// Whether the kernel follows strides. Others need dense operands.
    fn reads_views(&self) -> bool {
        matches!(
            self,
            Self::Copy
                | Self::Fused { .. }
                | Self::Primitive(Op::MatMul | Op::Concat(_) | Op::Unslice(..))
        )
    }
}

fn fault_error(fault: Fault) -> Error {
    match fault {
        Fault::IndexOutOfRange { index, length, .. } => index_error(index, length),
        Fault::Refused(message) => Error::new(message),
    }
}

pub(crate) fn index_error(index: i64, length: usize) -> Error {
    Error::new(format_args!("index {index} is out of range for an axis of length {length}"))
}
