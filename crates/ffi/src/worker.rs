//! What one calling thread keeps for one model, so that its warm calls allocate nothing.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tritonia::{
    DType, Device, Prepared, Result, Slice, SliceMut, Tensor, Workspace, compile, device,
};
use tritonia_core::internal::prepare;

use crate::function::Call;
use crate::model::{Model, State};
use crate::signature::may_need_values;
use crate::statistics::StatisticUpdates;

/// How many combinations of function and shapes stay compiled.
const MOST_COMPILED_CALLS: usize = 256;

/// An item for each array of a call, on the stack.
type PerArray<T> = SmallVec<[T; 32]>;

/// A call, compiled for its shapes.
struct CompiledCall {
    prepared: Prepared,
    /// The type that each array is read as.
    reads: Vec<DType>,
    /// If an update of running statistics follows the results: its length, and its number of
    /// samples.
    statistic_update: Option<(usize, usize)>,
}

#[derive(Default)]
pub struct Worker {
    /// The version of the model that the compiled calls were made for, and their device.
    version: u64,
    device: Device,
    compiled: FxHashMap<Box<[i64]>, CompiledCall>,
    key: Vec<i64>,
    workspace: Option<(usize, Workspace)>,
    /// For each array that cannot be used in place, a dense copy in the model's type.
    copies: Vec<Vec<u64>>,
}

impl Worker {
    #[inline]
    pub fn evaluate(&mut self, model: &Model, call: &Call) -> Result<()> {
        call.write_key(&mut self.key);
        let device = device()?;
        if std::mem::replace(&mut self.device, device) != device {
            (self.compiled, self.workspace) = Default::default();
        }
        if self.version == model.version()
            && let Some(compiled_call) = self.compiled.get(self.key.as_slice())
            && let Some((_, workspace)) = &mut self.workspace
        {
            return compiled_call.run(call, workspace, &mut self.copies, &model.statistic_updates);
        }
        self.evaluate_afresh(model, call)
    }

    #[cold]
    fn evaluate_afresh(&mut self, model: &Model, call: &Call) -> Result<()> {
        // Read first, since a model that shares the weights does not wait for this one's lock.
        let version = model.version();
        model.read(|state| {
            if std::mem::replace(&mut self.version, version) != version
                || version != model.version()
            {
                self.compiled.clear();
            }
            let (program, arguments) = (&state.program, call.arguments(&state.program)?);
            let prepared = match prepare(&arguments, |arguments| call.apply(state, arguments)) {
                Err(_) if may_need_values(program) => {
                    return run_once(call, state, &arguments, &model.statistic_updates);
                }
                prepared => prepared?,
            };
            let shapes: Vec<_> = prepared.outputs().map(|(_, shape)| shape.to_vec()).collect();
            call.check_results(program, &shapes)?;

            let kept = self.workspace.take().filter(|&(threads, _)| threads == state.threads);
            let (_, workspace) = self.workspace.insert(match kept {
                Some(kept) => kept,
                None => (state.threads, prepared.workspace(state.threads)?),
            });
            if self.compiled.len() >= MOST_COMPILED_CALLS {
                // Evicts an arbitrary one: evicting the oldest would miss every time for sizes that
                // come in a cycle.
                self.compiled.extract_if(|_, _| true).next();
            }
            let reads = arguments.iter().map(Tensor::dtype).collect();
            let statistic_update =
                shapes.get(call.writes().count()).map(|it| (it[0], samples(&arguments)));
            let compiled_call = CompiledCall { prepared, reads, statistic_update };
            let compiled_call =
                self.compiled.entry(self.key.as_slice().into()).or_insert(compiled_call);
            compiled_call.run(call, workspace, &mut self.copies, &model.statistic_updates)
        })
    }
}

fn samples(arguments: &[Tensor]) -> usize {
    arguments.first().and_then(|input| input.shape().first().copied()).unwrap_or(1)
}

fn run_once(
    call: &Call,
    state: &State,
    arguments: &[Tensor],
    statistic_updates: &StatisticUpdates,
) -> Result<()> {
    let results = compile(|| call.apply(state, arguments))?;
    call.check_results(&state.program, &results.iter().map(Tensor::shape).collect::<Vec<_>>())?;
    if let Some(statistic_update) = results.get(call.writes().count()) {
        statistic_updates.add(&statistic_update.to_vec()?, samples(arguments));
    }
    call.writes().zip(&results).try_for_each(|(view, result)| view.store(result))
}

/// Where the dense elements of one array of a call are.
struct DenseArray {
    dtype: DType,
    bytes: Range<*mut u8>,
    is_copy: bool,
}

impl DenseArray {
    fn in_copy(copies: &mut Vec<Vec<u64>>, index: usize, dtype: DType, count: usize) -> Self {
        if copies.len() <= index {
            copies.resize_with(index + 1, Vec::new);
        }
        let (copy, length) = (&mut copies[index], count * dtype.size());
        if copy.len() * size_of::<u64>() < length {
            copy.resize(length.div_ceil(size_of::<u64>()), 0);
        }
        let bytes = &mut bytemuck::cast_slice_mut(copy)[..length];
        if dtype == DType::Bool {
            bytes.fill(0);
        }
        Self { dtype, bytes: bytes.as_mut_ptr_range(), is_copy: true }
    }

    fn elements<T>(&self) -> *mut [T] {
        let count = (self.bytes.end.addr() - self.bytes.start.addr()) / size_of::<T>();
        std::ptr::slice_from_raw_parts_mut(self.bytes.start.cast(), count)
    }
}

/// The elements of a place as a [`Slice`] or a [`SliceMut`].
macro_rules! typed {
    ($place:expr, $($borrow:tt)+) => {
        match $place.dtype {
            DType::F32 => ($($borrow)+ *$place.elements::<f32>()).into(),
            DType::F64 => ($($borrow)+ *$place.elements::<f64>()).into(),
            DType::I64 => ($($borrow)+ *$place.elements::<i64>()).into(),
            _ => ($($borrow)+ *$place.elements::<bool>()).into(),
        }
    };
}

impl CompiledCall {
    #[inline]
    fn run(
        &self,
        call: &Call,
        workspace: &mut Workspace,
        copies: &mut Vec<Vec<u64>>,
        statistic_updates: &StatisticUpdates,
    ) -> Result<()> {
        let inputs = self.reads.len();
        let types = self.reads.iter().copied().chain(self.prepared.outputs().map(|it| it.0));
        let mut places = PerArray::<DenseArray>::new();
        for (index, (view, dtype)) in call.reads().chain(call.writes()).zip(types).enumerate() {
            // A result may be asked for in the memory of an input.
            let is_free = |bytes: &Range<*mut u8>| {
                let apart =
                    |it: &DenseArray| it.bytes.end <= bytes.start || bytes.end <= it.bytes.start;
                index < inputs || places.iter().all(apart)
            };
            if let Some(bytes) = view.in_place(dtype).filter(is_free) {
                places.push(DenseArray { dtype, bytes, is_copy: false });
                continue;
            }
            let place = DenseArray::in_copy(copies, index, dtype, view.len());
            if index < inputs {
                // SAFETY: this copy belongs to this array alone.
                view.read(dtype, unsafe { &mut *place.elements() });
            }
            places.push(place);
        }
        if let Some((length, _)) = self.statistic_update {
            places.push(DenseArray::in_copy(copies, places.len(), DType::F64, length));
        }

        let (reads, writes) = places.split_at(inputs);
        let (mut sources, mut sinks) = (PerArray::<Slice>::new(), PerArray::<SliceMut>::new());
        // SAFETY: each place holds aligned and valid elements of its type, and one that is written
        // overlaps no other.
        unsafe {
            reads.iter().for_each(|place| sources.push(typed!(place, &)));
            writes.iter().for_each(|place| sinks.push(typed!(place, &mut)));
        }
        self.prepared.run(&sources, &mut sinks, workspace)?;
        for (view, place) in call.writes().zip(writes).filter(|(_, place)| place.is_copy) {
            // SAFETY: the sinks are no longer in use.
            view.write(place.dtype, unsafe { &*place.elements() });
        }
        if let Some((_, samples)) = self.statistic_update {
            // SAFETY: as above, and the last place is that of the statistics' update.
            statistic_updates.add(unsafe { &*writes[writes.len() - 1].elements() }, samples);
        }
        Ok(())
    }
}
