//! A plan for hot calls: bound once, then run with no recording, lock or allocation.

use std::sync::Arc;

use tritonia_ir::backend::Executable;
use tritonia_ir::buffer::Buffer;
use tritonia_ir::graph::Type;
use tritonia_ir::storage::Storage;
use tritonia_ir::{DType, Element, Result, ensure};
use tritonia_kernels::{Kernel, Team};

use crate::backend::run_on_this_thread;
use crate::plan::buffers::Buffers;
use crate::plan::{Bound, Plan, fault_error};
use crate::pools::SharedPool;
use crate::settings;

/// A function compiled for inputs of fixed shapes, with its weights built in.
///
/// Threads share it, each with a [`Workspace`] of its own.
pub struct Prepared {
    engine: Engine,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

enum Engine {
    Own(Bound, Arc<Constants>),
    /// Another back end's, with the weights that follow its arguments, and the lengths of its symbols.
    Device(Arc<dyn Executable>, Vec<Arc<Storage>>, Vec<usize>),
}

/// Values that follow from the weights alone. They can be as large, so every batch size and thread
/// uses the same ones.
pub(crate) struct Constants {
    pub(crate) values: Vec<Buffer>,
    /// The weights and the lengths that they were computed from.
    pub(crate) captured: Vec<Arc<Storage>>,
    pub(crate) sizes: Vec<usize>,
}

struct Port {
    dtype: DType,
    shape: Vec<usize>,
    bytes: usize,
}

/// The memory, and any threads, that one caller runs a [`Prepared`] function with.
pub struct Workspace {
    scratch: Buffer,
    pool: Option<Arc<SharedPool>>,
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

impl Port {
    fn check(&self, role: &str, number: usize, dtype: DType, bytes: usize) -> Result<()> {
        ensure!(
            (dtype, bytes) == (self.dtype, self.bytes),
            Shape: "{role} {number} must hold {}{:?}, not {} values of {dtype}",
            self.dtype,
            self.shape,
            bytes / dtype.size()
        );
        Ok(())
    }
}

impl Prepared {
    /// For a plan that takes so many `arguments`, and then the constants.
    pub(crate) fn new(
        plan: &Plan,
        arguments: usize,
        sizes: &[usize],
        constants: Arc<Constants>,
    ) -> Self {
        let engine = Engine::Own(plan.bind(sizes), constants);
        Self::with_engine(engine, [&plan.inputs[..arguments], &plan.outputs], sizes)
    }

    /// For a device's executable with these `types` of arguments and of outputs.
    #[doc(hidden)]
    pub fn on_device(
        executable: Arc<dyn Executable>,
        types: [&[Type]; 2],
        captured: Vec<Arc<Storage>>,
        sizes: &[usize],
    ) -> Self {
        Self::with_engine(Engine::Device(executable, captured, sizes.to_vec()), types, sizes)
    }

    fn with_engine(engine: Engine, types: [&[Type]; 2], sizes: &[usize]) -> Self {
        let port = |ty: &Type| Port {
            dtype: ty.dtype,
            shape: ty.shape_at(sizes).to_vec(),
            bytes: ty.bytes_at(sizes),
        };
        let [inputs, outputs] = types.map(|types| types.iter().map(port).collect());
        Self { engine, inputs, outputs }
    }

    /// The type and shape of each output.
    pub fn outputs(&self) -> impl Iterator<Item = (DType, &[usize])> {
        self.outputs.iter().map(|port| (port.dtype, port.shape.as_slice()))
    }

    /// A workspace for this many threads, the caller's included. With 1, none is started.
    pub fn workspace(&self, threads: usize) -> Result<Workspace> {
        let Engine::Own(bound, _) = &self.engine else {
            return Ok(Workspace { scratch: Buffer::default(), pool: None });
        };
        let pool =
            (threads > 1).then(|| settings::with_threads(threads, settings::pool)).transpose()?;
        let threads = pool.as_ref().map_or(1, |pool| pool.team().threads());
        Ok(Workspace { scratch: Buffer::new(bound.scratch_bytes(threads))?, pool })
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
            Argument: "needs {} inputs and {} outputs, not {} and {}",
            wanted.0,
            wanted.1,
            given.0,
            given.1
        );
        let Engine::Own(bound, constants) = &self.engine else {
            return self.run_slices(inputs, outputs);
        };
        let (mut reads, mut writes) = (Buffers::new(), Buffers::new());
        for (number, (port, &Slice(dtype, bytes))) in self.inputs.iter().zip(inputs).enumerate() {
            port.check("input", number, dtype, bytes.len())?;
            reads.push(bytes);
        }
        reads.extend(constants.values.iter().map(|constant| constant.bytes()));
        for (number, (port, SliceMut(dtype, bytes))) in self.outputs.iter().zip(outputs).enumerate()
        {
            port.check("output", number, *dtype, bytes.len())?;
            writes.push(&mut **bytes);
        }
        if let Some(pool) = workspace.pool.as_mut().filter(|pool| pool.is_inherited()) {
            *pool = SharedPool::of(pool.threads);
        }
        let team = workspace.pool.as_ref().map_or(Team::serial(), |pool| pool.team());
        let needed = bound.scratch_bytes(team.threads());
        if workspace.scratch.bytes().len() < needed {
            workspace.scratch = Buffer::new(needed)?;
        }
        let scratch = workspace.scratch.bytes_mut();
        bound.run(&reads, &mut writes, scratch, team).map_err(fault_error)
    }

    /// As [`Prepared::run`], with the workspace and the threads that other tensor work has.
    #[doc(hidden)]
    pub fn run_slices(&self, inputs: &[Slice<'_>], outputs: &mut [SliceMut<'_>]) -> Result<()> {
        let counts = (inputs.len(), outputs.len());
        ensure!(counts == (self.inputs.len(), self.outputs.len()), Argument: "an array is missing");
        let outputs = self.outputs.iter().zip(outputs).enumerate().map(|(at, (port, own))| {
            port.check("output", at, own.0, own.1.len()).map(|()| &mut *own.1)
        });
        self.run_on_this_thread(self.checked(inputs), outputs)
    }

    fn checked<'a>(&'a self, inputs: &'a [Slice<'_>]) -> impl Iterator<Item = Result<&'a [u8]>> {
        let inputs = self.inputs.iter().zip(inputs).enumerate();
        inputs.map(|(at, (port, own))| port.check("input", at, own.0, own.1.len()).map(|()| own.1))
    }

    /// The outputs where they lie, if it was prepared for a device.
    #[doc(hidden)]
    pub fn run_on_device(&self, inputs: &[Slice<'_>]) -> Result<Option<Vec<Storage>>> {
        ensure!(inputs.len() == self.inputs.len(), Argument: "an array is missing");
        self.engine.on_device(self.checked(inputs))
    }

    /// As [`Prepared::run`], for operands that are known to fit, and with the workspace and the
    /// threads that other tensor work has.
    #[doc(hidden)]
    pub fn run_on_this_thread<'a>(
        &'a self,
        inputs: impl Iterator<Item = Result<&'a [u8]>>,
        outputs: impl Iterator<Item = Result<&'a mut [u8]>>,
    ) -> Result<()> {
        let Engine::Own(bound, constants) = &self.engine else {
            for (result, room) in self.engine.on_device(inputs)?.iter().flatten().zip(outputs) {
                room?.copy_from_slice(result.bytes()?);
            }
            return Ok(());
        };
        let (mut reads, mut writes) = (Buffers::new(), Buffers::new());
        for input in inputs {
            reads.push(input?);
        }
        reads.extend(constants.values.iter().map(Buffer::bytes));
        for output in outputs {
            writes.push(output?);
        }
        run_on_this_thread(bound, &reads, &mut writes)
    }
}

impl Engine {
    #[cold]
    fn on_device<'a>(
        &self,
        inputs: impl Iterator<Item = Result<&'a [u8]>>,
    ) -> Result<Option<Vec<Storage>>> {
        let Self::Device(executable, captured, sizes) = self else { return Ok(None) };
        let inputs = inputs.map(|bytes| Buffer::copy_of(bytes?).map(Storage::Host));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let all = Vec::from_iter(inputs.iter().chain(captured.iter().map(Arc::as_ref)));
        executable.run(&all, sizes).map(Some)
    }
}
