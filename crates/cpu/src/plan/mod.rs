//! Plans: the kernels to run for a graph, and where their operands lie.
//!
//! A [`Plan`] holds for any lengths of the symbols. Binding it to lengths takes linear time, and
//! gives a [`Bound`], which is a kernel like any other: loops and tiles nest by holding one.

mod arena;
mod bound;
pub(crate) mod buffers;
mod build;
mod cost;
mod faults;
mod fused;
mod kernels;
mod layout;
mod loops;
pub(crate) mod profile;
mod scattered;
mod serial;
mod split_loops;
mod tiles;

pub(crate) use bound::Bound;
use fused::FusedLoop;
use layout::Layout;
use tritonia_ir::Error;
use tritonia_ir::backend::index_error;
use tritonia_ir::graph::{Op, Type};
use tritonia_kernels::{Fault, InstructionSet};

use crate::passes::Obstacle;

/// Instructions in the order in which they run.
pub(crate) struct Plan {
    isa: InstructionSet,
    /// Whether the inputs and outputs are parts of larger arrays, and so may be in no cache.
    is_tile: bool,
    pub(crate) inputs: Vec<Type>,
    pub(crate) outputs: Vec<Type>,
    slots: Vec<Slot>,
    instructions: Vec<Instruction>,
}

/// A dense array in memory.
struct Slot {
    ty: Type,
    class: StorageClass,
}

/// Whose memory a slot lies in: the caller's input or output of this number, or the plan's own.
#[derive(Clone, Copy, PartialEq)]
enum StorageClass {
    Input(usize),
    Output(usize),
    Arena,
}

struct Instruction {
    kind: InstructionKind,
    operands: Vec<Layout>,
    /// Slots, which this instruction alone writes.
    results: Vec<usize>,
    /// The slots of the arena that nothing reads afterwards.
    frees: Vec<usize>,
    /// What kept it out of a tiled stage.
    obstacle: Option<Obstacle>,
}

enum InstructionKind {
    /// Writes a view out densely.
    Copy,
    Fused(FusedLoop),
    /// A loop or a tiled stage, with the plan of its body.
    Nested(Op, Plan),
    SplitLoop(Box<split_loops::SplitLoop>),
    Primitive(Op),
}

impl InstructionKind {
    /// Whether the kernel follows strides. Others need dense operands.
    fn reads_views(&self) -> bool {
        matches!(
            self,
            Self::Copy
                | Self::Fused(_)
                | Self::Primitive(
                    Op::MatMul | Op::Concat(_) | Op::Unslice(..) | Op::SparseProduct(_)
                )
        )
    }
}

pub(crate) fn fault_error(fault: Fault) -> Error {
    match fault {
        Fault::IndexOutOfRange { index, length, .. } => index_error(index, length),
        Fault::Matrix(kind) => Error::new(kind.refusal()),
        Fault::Refused(error) => *error.downcast().expect("our kernels refuse with an `Error`"),
    }
}
