//! A plan for hot calls: bound once, then run with no recording, lock or allocation.

use std::sync::Arc;

use tritonia_kernels::{Kernel, Pool, Team};

use super::buffers::Buffers;
use super::template::{Constants, Template};
use super::{Bound, cache, fault_error};
use crate::buffer::Buffer;
use crate::graph::Type;
use crate::trace::{self, Captures};
use crate::{DType, Dim, Element, Result, Tensor, ensure, settings};

/// A function compiled for inputs of fixed shapes, with its weights built in.
///
/// Threads share it, each with a [`Workspace`] of its own.
pub struct Prepared {
    bound: Bound,
    constants: Arc<Constants>,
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
pub struct Slice<'a>(DType, &'a [u8]);

/// Room for one output of [`Prepared::run`]. Any mutable slice of elements converts into it.
pub struct SliceMut<'a>(DType, &'a mut [u8]);

impl<'a, T: Element> From<&'a [T]> for Slice<'a> {
    fn from(values: &'a [T]) -> Self {
        Self(T::DTYPE, T::bytes(values))
    }
}

impl<'a, T: Element> From<&'a mut [T]> for SliceMut<'a> {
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
///
/// Preparing it again, for other lengths or weights, does not compile it again.
pub fn prepare(
    examples: &[Tensor],
    f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Prepared> {
    let recording = trace::record(Captures::Fixed, || {
        // Free lengths, although they will not change, are what lets the compiler find the batch.
        // A batch of one is free too, so that it gets the plan, and the bits, of any other.
        let length = |(axis, size)| match (axis, size) {
            (_, 2..) | (0, 1) => trace::free_dim(size),
            _ => Dim::from(size),
        };
        let input = |example: &Tensor| {
            trace::input(Type::new(
                example.dtype(),
                example.sizes().into_iter().enumerate().map(length),
            ))
        };
        f(&examples.iter().map(input).collect::<Vec<_>>())
    })?;
    let (isa, count) = (settings::instruction_set()?, examples.len());
    let template = cache::template(&recording, count, isa, || {
        Ok(Template::new(crate::compile::lowered(&recording)?, count, isa))
    })?;
    let (plan, sizes) = (&template.varying, &recording.sizes);
    let port = |ty: &Type| Port {
        dtype: ty.dtype,
        shape: ty.shape_at(sizes).to_vec(),
        bytes: ty.bytes_at(sizes),
    };
    Ok(Prepared {
        bound: plan.bind(sizes),
        inputs: plan.inputs[..count].iter().map(port).collect(),
        outputs: plan.outputs.iter().map(port).collect(),
        constants: template.constants(recording)?,
    })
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

    /// Computes `outputs` from `inputs`, in any workspace. One that is too small grows.
    pub fn run(
        &self,
        inputs: &[Slice<'_>],
        outputs: &mut [SliceMut<'_>],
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
        for (number, (port, &Slice(dtype, bytes))) in self.inputs.iter().zip(inputs).enumerate() {
            port.check("input", number, dtype, bytes.len())?;
            reads.push(bytes);
        }
        reads.extend(self.constants.values.iter().map(|constant| constant.bytes()));
        for (number, (port, SliceMut(dtype, bytes))) in self.outputs.iter().zip(outputs).enumerate()
        {
            port.check("output", number, *dtype, bytes.len())?;
            writes.push(&mut **bytes);
        }
        let team = workspace.pool.as_ref().map_or(Team::serial(), |pool| pool.team());
        let needed = self.bound.scratch_bytes(team.threads());
        if workspace.scratch.bytes().len() < needed {
            workspace.scratch = Buffer::new(needed)?;
        }
        let scratch = workspace.scratch.bytes_mut();
        self.bound.run(&reads, &mut writes, scratch, team).map_err(fault_error)
    }
}
