//! A plan for hot calls: bound once, then run with no recording, lock or allocation.

use std::sync::Arc;

use tritonia_kernels::{Kernel, Level, Pool, Team};

use super::bound::Buffers;
use super::cache::Compiled;
use super::{Bound, Plan, fault_error};
use crate::buffer::Buffer;
use crate::graph::{Copier, Graph, Op, Type, Value};
use crate::passes::{optimise, prune};
use crate::trace::{self, Captures};
use crate::{DType, Dim, Element, Result, Tensor, ensure, settings};

/// A function compiled for inputs of fixed shapes, with its weights built in.
///
/// Threads share it, each with a [`Workspace`] of its own.
pub struct Prepared {
    bound: Bound,
    constants: Vec<Tensor>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

struct Port {
    dtype: DType,
    shape: Vec<usize>,
    bytes: usize,
}

/// The memory, and any threads, that one caller runs a [`Prepared`] function with.
pub struct Workspace {
    scratch: Buffer,
    pool: Option<Arc<Pool>>,
}

/// The row-major elements of one input of [`Prepared::run`]. Any slice of elements converts into it.
#[derive(Clone, Copy)]
pub struct Source<'a>(DType, &'a [u8]);

/// Room for one output of [`Prepared::run`]. Any mutable slice of elements converts into it.
pub struct Sink<'a>(DType, &'a mut [u8]);

impl<'a, T: Element> From<&'a [T]> for Source<'a> {
    fn from(values: &'a [T]) -> Self {
        Self(T::DTYPE, T::bytes(values))
    }
}

impl<'a, T: Element> From<&'a mut [T]> for Sink<'a> {
    fn from(values: &'a mut [T]) -> Self {
        // SAFETY: elements have no padding. Only kernels write the bytes, and they write whole
        // elements of this type, so a `bool` is always 0 or 1.
        Self(T::DTYPE, unsafe {
            std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values))
        })
    }
}

/// Prepares `f` for inputs with the types and shapes of `examples`. What `f` computes from captured
/// tensors alone, such as transposed weights, is computed now.
pub fn prepare(
    examples: &[Tensor],
    f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Prepared> {
    let recording = trace::record(Captures::Fixed, || {
        // Free lengths, although they will not change, are what lets the compiler find the batch.
        let length = |size| if size > 1 { trace::free_dim(size) } else { Dim::from(size) };
        let input = |example: &Tensor| {
            trace::input(Type::new(example.dtype(), example.sizes().into_iter().map(length)))
        };
        f(&examples.iter().map(input).collect::<Vec<_>>())
    })?;
    let (level, sizes) = (settings::level()?, &recording.sizes);
    let graph = crate::compile::lowered(&recording)?;
    let (varying, fixed) = split_off_constants(&graph, examples.len());
    let fixed = prune(&Graph { outputs: fixed, ..graph });
    // Pruning has dropped every read of the first inputs, so anything can stand in for them.
    let unread = vec![Tensor::scalar(0.0, DType::F32); examples.len()];
    let constants =
        Compiled::new(&fixed, level).run(&[unread, recording.captured].concat(), sizes)?;
    Ok(Prepared::new(&varying, constants, examples.len(), level, sizes))
}

/// The part of `graph` that depends on its first `count` inputs, and the other values that it reads.
fn split_off_constants(graph: &Graph, count: usize) -> (Graph, Vec<Value>) {
    let mut part = Copier::part(graph, |value| graph.is_repetitive(value));
    let mut varies = vec![false; graph.nodes.len()];
    graph.inputs[..count].iter().for_each(|ty| part.declare_input(ty.clone()));
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_argument = matches!(node.op, Op::Input(number, _) if number < count);
        varies[index] = is_argument || node.operands.iter().any(|operand| varies[operand.node()]);
        if varies[index] {
            part.copy(index);
        }
    }
    part.finish(&graph.outputs)
}

impl Port {
    fn check(&self, role: &str, number: usize, dtype: DType, bytes: usize) -> Result<()> {
        ensure!(
            (dtype, bytes) == (self.dtype, self.bytes),
            "{role} {number} must hold {}{:?}, not {} values of {dtype}",
            self.dtype,
            self.shape,
            bytes / dtype.size()
        );
        Ok(())
    }
}

impl Prepared {
    fn new(
        graph: &Graph,
        constants: Vec<Tensor>,
        inputs: usize,
        level: Level,
        sizes: &[usize],
    ) -> Self {
        let port = |ty: &Type| Port {
            dtype: ty.dtype,
            shape: ty.shape_at(sizes).to_vec(),
            bytes: ty.bytes_at(sizes),
        };
        Self {
            bound: Plan::new(&optimise(graph), level).bind(sizes),
            constants,
            inputs: graph.inputs[..inputs].iter().map(port).collect(),
            outputs: graph.output_types().map(port).collect(),
        }
    }

    /// The type and shape of each output.
    pub fn outputs(&self) -> impl Iterator<Item = (DType, &[usize])> {
        self.outputs.iter().map(|port| (port.dtype, port.shape.as_slice()))
    }

    /// A workspace for this many threads, the caller's included. With 1, none is started.
    pub fn workspace(&self, threads: usize) -> Result<Workspace> {
        let pool =
            (threads > 1).then(|| settings::with_threads(threads, settings::pool)).transpose()?;
        let threads = pool.as_ref().map_or(1, |pool| pool.team().threads());
        Ok(Workspace { scratch: Buffer::new(self.bound.scratch_bytes(threads))?, pool })
    }

    /// Computes `outputs` from `inputs`, in a workspace that this function made.
    pub fn run(
        &self,
        inputs: &[Source<'_>],
        outputs: &mut [Sink<'_>],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (wanted, given) =
            ((self.inputs.len(), self.outputs.len()), (inputs.len(), outputs.len()));
        ensure!(
            wanted == given,
            "needs {} inputs and {} outputs, not {} and {}",
            wanted.0,
            wanted.1,
            given.0,
            given.1
        );
        let (mut reads, mut writes) = (Buffers::new(), Buffers::new());
        for (number, (port, &Source(dtype, bytes))) in self.inputs.iter().zip(inputs).enumerate() {
            port.check("input", number, dtype, bytes.len())?;
            reads.push(bytes);
        }
        for constant in &self.constants {
            reads.push(constant.buffer()?.bytes());
        }
        for (number, (port, Sink(dtype, bytes))) in self.outputs.iter().zip(outputs).enumerate() {
            port.check("output", number, *dtype, bytes.len())?;
            writes.push(&mut **bytes);
        }
        let team = workspace.pool.as_ref().map_or(Team::serial(), |pool| pool.team());
        let scratch = workspace.scratch.bytes_mut();
        ensure!(
            scratch.len() >= self.bound.scratch_bytes(team.threads()),
            "the workspace is that of another function"
        );
        self.bound.run(&reads, &mut writes, scratch, team).map_err(fault_error)
    }
}
