//! Work on a device, during which the host goes on.

use std::sync::Arc;

use tritonia_ir::storage::Storage;
use tritonia_xla::Xla;

use crate::compile::Compiled;
use crate::device::plugin;
use crate::graph::Type;
use crate::internal::{from_bytes, with_fixed_shape};
use crate::replay::{FAILED_CONDITION, with_conditions};
use crate::scalar::{self, Scalar};
use crate::tensor::Content;
use crate::trace::{self, Captures};
use crate::{DType, Result, Tensor, ensure, memory};

/// A report of up to so many numbers comes to the host together with the others.
const MOST_PACKED: i64 = 64;
/// An array of a data set stays on a device if it takes at most this share of the memory there.
const RESIDENT_SHARE: f64 = 0.125;

/// A step as one program, for inputs of fixed shapes. It gives tensors that are kept on the device, and
/// reports that the host will read.
pub struct Launch {
    plugin: Option<Xla>,
    compiled: Arc<Compiled>,
    captured: Vec<Tensor>,
    sizes: Vec<usize>,
    inputs: Vec<Type>,
    /// Of each report, if it is in the last output. The conditions follow them there.
    packed: Vec<Option<Type>>,
}

impl Launch {
    /// Records `f`, which gives what is kept and what is reported. One that `is_replayed` on other
    /// inputs than `examples` has the checks of [`check_in_replay`](crate::internal::check_in_replay).
    pub fn record(
        examples: &[Tensor],
        is_replayed: bool,
        f: impl FnOnce(&[Tensor]) -> Result<[Vec<Tensor>; 2]>,
    ) -> Result<Self> {
        let mut packed = Vec::new();
        let recording = trace::record(Captures::Free, || {
            let body = || f(&Vec::from_iter(examples.iter().map(trace::input_as_captured)));
            let ([mut outputs, reports], conditions) =
                if is_replayed { with_conditions(body)? } else { (body()?, Vec::new()) };
            let mut numbers = Vec::new();
            for report in reports {
                let is_packed =
                    report.dtype().is_float() && report.ty.count().current <= MOST_PACKED;
                packed.push(is_packed.then(|| Type::new(report.dtype(), report.sizes())));
                if is_packed { &mut numbers } else { &mut outputs }.push(report);
            }
            let numbers =
                numbers.iter().chain(&conditions).map(|own| own.cast(DType::F64).flatten(0));
            let none = Tensor::zeros([0], DType::F64);
            outputs.push(Tensor::concat(&Vec::from_iter(numbers.chain([none])), 0));
            Ok(outputs)
        })?;
        let (plugin, compiled) = (plugin(), Compiled::of(&recording)?);
        let inputs = examples.iter().map(|example| example.ty.clone()).collect();
        let (captured, sizes) = (recording.captured, recording.lengths.sizes);
        Ok(Self { plugin, compiled, captured, sizes, inputs, packed })
    }

    /// Whether it is for this thread's device, and for inputs of these types and shapes.
    pub fn accepts(&self, inputs: &[Tensor]) -> bool {
        (self.plugin, inputs.len()) == (plugin(), self.inputs.len())
            && inputs.iter().zip(&self.inputs).all(|(input, ty)| input.has_type(ty))
    }

    /// What is kept, and what is reported. The first so many of those kept are the next `state` of the
    /// first inputs, and take the memory of any `spares` that nothing else holds. The inputs stay as
    /// they are, even if it fails. The host does what is `meanwhile` before it waits.
    pub fn run(
        &self,
        inputs: &[Tensor],
        (state, spares): (usize, Vec<Tensor>),
        meanwhile: &mut dyn FnMut(),
    ) -> Result<[Vec<Tensor>; 2]> {
        let mut room = Vec::from_iter(spares.into_iter().map(storage_if_own));
        room.resize_with(state, || None);
        let all = inputs.iter().chain(&self.captured);
        let (mut kept, verdict) = self.compiled.start(all, &self.sizes, room)?;
        meanwhile();
        verdict()?;
        let numbers = kept.pop().expect("the last output holds the numbers");
        let (mut numbers, mut reports) = (numbers.elements::<f64>()?.iter(), Vec::new());
        let whole = self.packed.iter().filter(|own| own.is_none()).count();
        let mut whole = kept.split_off(kept.len() - whole).into_iter();
        for ty in &self.packed {
            let Some(ty) = ty else {
                reports.extend(whole.next());
                continue;
            };
            let mut bytes = Vec::new();
            for &number in numbers.by_ref().take(ty.count().size()) {
                scalar::append(scalar::cast(Scalar::F64(number), ty.dtype), &mut bytes);
            }
            reports.push(from_bytes(ty.dtype, &ty.shape_at(&[]), &bytes)?);
        }
        ensure!(numbers.all(|&holds| holds == 1.0), "{FAILED_CONDITION}");
        Ok([kept, reports])
    }
}

fn storage_if_own(tensor: Tensor) -> Option<Storage> {
    if let Content::Data { storage, .. } = tensor.content { Arc::into_inner(storage) } else { None }
}

/// Starts to copy a tensor to this thread's device.
pub fn send_ahead(tensor: &Tensor) -> Result<()> {
    plugin()
        .map_or(Ok(()), |plugin| plugin.send(tensor.storage()?, tensor.dtype(), &tensor.sizes()))
}

/// These `rows` of `all`, which must be there, if this thread has a device with room for all. Only
/// their numbers are then copied, and nothing waits for the device.
pub fn rows_on_device(all: &Tensor, rows: &[usize]) -> Result<Option<Tensor>> {
    let Some(plugin) = plugin() else { return Ok(None) };
    let room = plugin.memory().map_or_else(memory::limit, |bytes| Ok(bytes as f64))?;
    if all.ty.bytes_at(&[]) as f64 > RESIDENT_SHARE * room {
        return Ok(None);
    }
    let rows = Tensor::vector(&Vec::from_iter(rows.iter().map(|&row| row as i64)));
    let [all, rows] = [all.clone(), rows].map(with_fixed_shape);
    let recording = trace::record(Captures::Free, || Ok(vec![all.take(0, &rows)]))?;
    let sizes = &recording.lengths.sizes;
    Ok(Compiled::of(&recording)?.start(recording.captured.iter(), sizes, Vec::new())?.0.pop())
}
