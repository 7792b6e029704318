//! Records a closure, and hands the lowered recording to a back end.

use std::any::Any;
use std::hash::Hash;
use std::sync::Arc;

use smallvec::SmallVec;
use tritonia_cpu::{Cpu, Prepared, Template};
use tritonia_ir::backend::{Backend, Executable, Room, Verdict};
use tritonia_ir::peers;
use tritonia_ir::storage::Storage;

use crate::cache::{Cache, Key};
use crate::device::{backend, is_on_a_device, on_the_host};
use crate::dim::solve::Solution;
use crate::graph::{Graph, Type};
use crate::tensors::leaves;
use crate::trace::{self, Captures, Recording};
use crate::{Dim, Result, Tensor, Tensors, checked, lower};

static COMPILED: Cache<Compiled> = Cache::new();
static TEMPLATES: Cache<Template> = Cache::new();

/// The bytes of all its values up to which a lone operation is not worth a launch on a device.
const SMALL_OPERATION: usize = 1 << 20;

/// Runs all the tensor operations of `step` as one optimised plan.
///
/// The closure runs on every call, so host code behaves as written, but its tensor operations are
/// only recorded. A recording that was seen before, at any batch or grid size, reuses its plan.
/// Tensors that the closure captures are the plan's inputs. Plain numbers are compiled in, so pass
/// one that changes, such as a learning rate, as a [`Tensor::scalar`].
///
/// Every transform does this itself. Call it to join several transforms and an update into one plan.
/// A [`Traced`](crate::Traced) function spares later calls the closure too.
pub fn compile<T: Tensors>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    if trace::is_tracing() {
        return checked(step);
    }
    recorded_and_run(false, step)
}

/// The result of one operation outside any transform.
pub(crate) fn alone(operation: impl FnOnce() -> Tensor) -> Result<Tensor> {
    recorded_and_run(true, || Ok(operation()))
}

fn recorded_and_run<T: Tensors>(is_alone: bool, step: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut result = None;
    let recording = trace::record(Captures::Free, || Ok(traced(leaves(result.insert(step()?)))))?;
    let mut result = result.expect("the closure has run");
    result.for_each_tensor(&mut filler(run(&recording, is_alone)?));
    Ok(result)
}

fn traced(mut tensors: Vec<Tensor>) -> Vec<Tensor> {
    tensors.retain(Tensor::is_traced);
    tensors
}

/// Replaces each traced tensor that it is shown with the next of `values`.
fn filler(values: Vec<Tensor>) -> impl FnMut(&mut Tensor) {
    let mut values = values.into_iter();
    move |tensor| {
        if tensor.is_traced() {
            *tensor = values.next().expect("one value for each traced result");
        }
    }
}

fn run(recording: &Recording, is_alone: bool) -> Result<Vec<Tensor>> {
    let run = || Compiled::of(recording)?.run(recording.captured.iter(), &recording.lengths.sizes);
    if is_on_a_device() && stays_on_the_host(recording, is_alone) {
        on_the_host(run)
    } else {
        run()
    }
}

/// Whether it is small, and either makes arrays from nothing or `is_alone` an operation on the host's.
fn stays_on_the_host(
    Recording { graph, captured, lengths, .. }: &Recording,
    is_alone: bool,
) -> bool {
    let is_here = |own: &Tensor| own.storage().is_ok_and(|own| own.device_array().is_none());
    let mut types = graph.nodes.iter().flat_map(|node| &node.types);
    let bytes = |ty: &Type| {
        ty.shape_at(&lengths.sizes).into_iter().fold(ty.dtype.size(), usize::saturating_mul)
    };
    captured.iter().all(|own| is_alone && is_here(own))
        && types.try_fold(SMALL_OPERATION, |room, ty| room.checked_sub(bytes(ty))).is_some()
}

/// A recording as a back end has compiled it, for any lengths.
pub(crate) struct Compiled {
    executable: Arc<dyn Executable>,
    outputs: Vec<Type>,
}

impl Compiled {
    /// By this thread's back end, which compiles only what it has not seen lately.
    pub(crate) fn of(recording: &Recording) -> Result<Arc<Self>> {
        let backend = backend();
        let compile = |graph: Graph| {
            let outputs = graph.output_types().cloned().collect();
            Ok(Self { executable: backend.compile(graph, recording.mode)?.into(), outputs })
        };
        if backend.is_reference() {
            return compile(lower::in_order(&solved(recording))?).map(Arc::new);
        }
        COMPILED.get_or_make(cache_key(recording, backend)?, || compile(lowered(recording)?))
    }

    /// The results for these inputs, whose lengths give the symbols these `sizes`.
    pub(crate) fn run<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Tensor>,
        sizes: &[usize],
    ) -> Result<Vec<Tensor>> {
        Ok(self.tensors(self.executable.run(&storages(inputs)?, sizes)?, sizes))
    }

    /// The same without waiting for a device, and what then waits for its checks.
    pub(crate) fn start<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Tensor>,
        sizes: &[usize],
        room: Room,
    ) -> Result<(Vec<Tensor>, Verdict)> {
        let (results, verdict) = self.executable.start(&storages(inputs)?, sizes, room)?;
        Ok((self.tensors(results, sizes), verdict))
    }

    fn tensors(&self, results: Vec<Storage>, sizes: &[usize]) -> Vec<Tensor> {
        let results = results.into_iter().zip(&self.outputs);
        results.map(|(it, ty)| Tensor::from_storage(ty.dtype, &ty.shape_at(sizes), it)).collect()
    }
}

fn storages<'a>(inputs: impl Iterator<Item = &'a Tensor>) -> Result<SmallVec<[&'a Storage; 8]>> {
    let mut storages = SmallVec::with_capacity(inputs.size_hint().0);
    for input in inputs {
        storages.push(&**input.storage()?);
    }
    Ok(storages)
}

/// Prepares `f` for inputs with the types and shapes of `examples`. What `f` computes from captured
/// tensors alone, such as transposed weights, is computed now.
///
/// Preparing it again, for other lengths or weights, does not compile it again. On a device, each
/// run copies the caller's arrays there and back.
pub fn prepare(
    examples: &[Tensor],
    f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Prepared> {
    // Free lengths, although they will not change, are what lets the compiler find the batch.
    let recording =
        trace::record(Captures::Fixed, || f(&examples.iter().map(input_like).collect::<Vec<_>>()))?;
    prepared(&recording, examples.len())
}

/// A recording whose first inputs are so many `arguments`, bound to its present lengths.
pub(crate) fn prepared(recording: &Recording, arguments: usize) -> Result<Prepared> {
    let captured = recording.captured.iter().map(|tensor| tensor.storage().cloned());
    let (captured, sizes) = (captured.collect::<Result<_>>()?, &recording.lengths.sizes);
    if crate::device()? != crate::Device::Cpu {
        let Compiled { executable, outputs } = &*Compiled::of(recording)?;
        let types = [&recording.graph.inputs[..arguments], outputs];
        return Ok(Prepared::on_device(Arc::clone(executable), types, captured, sizes));
    }
    let mut key = cache_key(recording, &Cpu)?;
    (arguments, &recording.graph.inputs).hash(&mut key);
    let template = TEMPLATES
        .get_or_make(key, || Template::new(lowered(recording)?, arguments, recording.mode))?;
    template.prepare(captured, sizes)
}

/// A new input of the current recording, whose lengths are free unless they decide broadcasts.
/// A batch of one is free too, so that it gets the plan, and the bits, of any other.
pub(crate) fn input_like(example: &Tensor) -> Tensor {
    let length = |(axis, size)| match (axis, size) {
        (_, 2..) | (0, 1) => trace::free_dim(size),
        _ => Dim::from(size),
    };
    trace::input(Type::new(example.dtype(), example.sizes().into_iter().enumerate().map(length)))
}

/// Gives back the plans, memory and threads that are kept only to make later calls faster.
pub fn release_caches() {
    COMPILED.clear();
    TEMPLATES.clear();
    tritonia_cpu::drop_pools();
    tritonia_cpu::release_memory();
}

fn cache_key(recording: &Recording, backend: &dyn Backend) -> Result<Key> {
    let Recording { graph, lengths, mode, .. } = recording;
    let mut key = with_settings(Key::with_room(graph.nodes.len()), backend)?;
    (mode, graph, &lengths.equalities).hash(&mut key);
    Ok(key)
}

/// Adds all that compiling depends on, apart from the recording.
pub(crate) fn with_settings(mut key: Key, backend: &dyn Backend) -> Result<Key> {
    ((backend as &dyn Any).type_id(), peers::present()).hash(&mut key);
    backend.hash_settings(&mut key)?;
    Ok(key)
}

pub(crate) fn lowered(recording: &Recording) -> Result<Graph> {
    lower::lower(&solved(recording))
}

/// The recorded graph, with one formula for lengths that must be equal.
fn solved(recording: &Recording) -> Graph {
    let solution = Solution::new(&recording.lengths.sizes, &recording.lengths.equalities);
    let mut graph = recording.graph.clone();
    graph.replace_dims(&|dim| solution.apply(dim));
    graph
}
