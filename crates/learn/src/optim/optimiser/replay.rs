//! Steps on batches, whose gradients come from an earlier recording wherever that is known to hold.
//!
//! A recording holds while the model has the same [`Param`](crate::nn::Param)s in the same roles, the
//! optimiser the same clips and regularisers, and all tensors the same shapes. The batch, the
//! parameters and the key of the random draws are its inputs. A replay that fails is taken again as
//! an ordinary step, so errors are those of one.

use tritonia_core::internal::{Replay, bytes_mut, is_on_a_device};
use tritonia_core::tensors::leaves;
use tritonia_core::{DType, Result, Tensor};

use super::Optimiser;
use super::on_device::Recorded;
use super::step::check_loss;
use crate::data::Batch;
use crate::nn::{Context, Identity, Module, Role};

/// Enough for full and last batches in a few shapes.
const MOST_RECORDINGS: usize = 8;

/// The recordings of one loss, and the tensors that its steps reuse.
#[derive(Default)]
pub(crate) struct Replays {
    /// What they were recorded for: the model's parameters, and the optimiser's adjustments.
    params: Vec<(Identity, Role)>,
    adjustments: Option<Identity>,
    /// Whether each step must be recorded, as where a user's code runs or values decide shapes.
    is_ruled_out: bool,
    /// That of the latest step comes first.
    recordings: Vec<Recording>,
    /// Those for a device, each with the parts of its batch.
    launches: Vec<(Recorded, [usize; 3])>,
    key: Option<Tensor>,
    /// Empty between steps, so that nothing shares the parameters when they are updated.
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

/// It takes the key, the batch and all parameters. It gives the loss's results, the gradients, and
/// the new values of buffers.
struct Recording {
    replay: Replay,
    /// How many inputs, targets and weights the batch has.
    parts: [usize; 3],
    results: usize,
    gradients: usize,
    /// The position of each buffer that is updated, in the model's visit.
    buffers: Vec<usize>,
}

fn parts(batch: &Batch) -> [usize; 3] {
    [batch.inputs.len(), batch.targets.len(), batch.weights.as_slice().len()]
}

/// A batch with these `parts`, from its tensors.
fn batch_of(
    tensors: &mut impl Iterator<Item = Tensor>,
    [inputs, targets, weights]: [usize; 3],
) -> Batch {
    let mut next = |count| tensors.by_ref().take(count).collect::<Vec<_>>();
    Batch { inputs: next(inputs), targets: next(targets), weights: next(weights).pop() }
}

impl Optimiser {
    /// One step down the first result of `loss`, which must be the same function for all steps with
    /// these `replays`. It `is_pure` if it calls no code of a user's, apart from the model. While a
    /// device takes the step, the host does what is `meanwhile`.
    pub(crate) fn descend_on<'r, M: Module + Clone>(
        &mut self,
        replays: &'r mut Replays,
        model: &mut M,
        (batch, meanwhile): (&Batch, &mut dyn FnMut()),
        is_pure: impl FnOnce() -> bool,
        loss: impl Fn(&M, &Batch, &mut Context) -> Result<Vec<Tensor>>,
    ) -> Result<&'r [Tensor]> {
        if !self.searches() && is_on_a_device() {
            replays.gather(self, model, batch, is_pure)?;
            replays.inputs.clear();
            replays.outputs = self.replay_on_device(replays, model, (batch, meanwhile), &loss)?;
            return Ok(&replays.outputs);
        }
        let mut cannot_record = false;
        if !self.searches() && Replay::is_available() {
            let rate = self.checked_rate()?;
            replays.gather(self, model, batch, is_pure)?;
            let is_recorded =
                !replays.is_ruled_out && replays.find_or_record(self, model, batch, &loss);
            let has_run = is_recorded && replays.run().is_ok();
            replays.inputs.clear();
            if has_run {
                return replays.finish(self, model, rate);
            }
            cannot_record = !is_recorded;
        }
        replays.outputs.clear();
        replays.outputs = self.descend(model, |model, cx| loss(model, batch, cx))?;
        // The batch was sound, so it was not the reason.
        replays.is_ruled_out |= cannot_record;
        Ok(&replays.outputs)
    }

    fn replay_on_device<M: Module + Clone>(
        &mut self,
        replays: &mut Replays,
        model: &mut M,
        (batch, meanwhile): (&Batch, &mut dyn FnMut()),
        loss: &impl Fn(&M, &Batch, &mut Context) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let (Replays { launches, is_ruled_out, .. }, parts, steps) =
            (replays, parts(batch), self.steps);
        let mut cannot_record = false;
        if !*is_ruled_out {
            let mut inputs = self.device_inputs(model)?;
            model.visit(&mut |_, param| {
                inputs.tensors.extend((!param.is_trainable()).then(|| param.value().clone()))
            });
            inputs.tensors.extend(batch.tensors().cloned());
            let loss = |model: &M, batch: &[Tensor], cx: &mut _| {
                loss(model, &batch_of(&mut batch.iter().cloned(), parts), cx)
            };
            match launches.iter().position(|(own, of)| *of == parts && own.accepts(&inputs)) {
                Some(position) => launches.swap(0, position),
                None => match self.record_for_device(&inputs, model, true, loss) {
                    Ok((new, _)) => {
                        launches.truncate(MOST_RECORDINGS - 1);
                        launches.insert(0, (new, parts));
                    }
                    Err(_) => cannot_record = true,
                },
            }
            if !cannot_record {
                let results = self.launch(&launches[0].0, inputs, model, meanwhile);
                if results.is_ok() || self.steps > steps {
                    return results;
                }
            }
        }
        let results =
            self.descend_on_device(model, |model, cx| loss(model, batch, cx), meanwhile)?;
        *is_ruled_out |= cannot_record;
        Ok(results)
    }

    fn record<M: Module + Clone>(
        &self,
        examples: &[Tensor],
        model: &M,
        parts: [usize; 3],
        loss: impl Fn(&M, &Batch, &mut Context) -> Result<Vec<Tensor>>,
    ) -> Result<Recording> {
        let (mut counts, mut buffers) = ([0; 2], Vec::new());
        let replay = Replay::new(examples, |traced| {
            let (mut cx, mut rest) =
                (Context::of_step(traced[0].clone()), traced[1..].iter().cloned());
            let batch = batch_of(&mut rest, parts);
            let mut model = model.clone();
            model.visit_mut(&mut |_, param| param.set(rest.next().expect("each is an input")));
            let (results, gradients, updates) =
                self.differentiate(&model, &mut cx, |model, cx| loss(model, &batch, cx))?;
            buffers = updates.positions_in(&model);
            counts = [results.len(), gradients.len()];
            Ok([results, gradients, leaves(&updates)].concat())
        })?;
        Ok(Recording { replay, parts, results: counts[0], gradients: counts[1], buffers })
    }
}

impl Replays {
    /// Lists the inputs of the next step, and drops the recordings if they are for another model or
    /// optimiser.
    fn gather(
        &mut self,
        optimiser: &Optimiser,
        model: &impl Module,
        batch: &Batch,
        is_pure: impl FnOnce() -> bool,
    ) -> Result<()> {
        let key = self.key.get_or_insert_with(|| Tensor::scalar(0.0, DType::I64));
        bytes_mut(key)?
            .copy_from_slice(&Context::step_key(optimiser.seed, optimiser.steps).to_ne_bytes());
        self.inputs.clear();
        self.inputs.push(key.clone());
        self.inputs.extend(batch.tensors().cloned());
        let (mut known, mut is_same) = (self.params.iter(), true);
        model.visit(&mut |_, param| {
            is_same &= known.next() == Some(&(param.identity, param.role()));
            self.inputs.push(param.value().clone());
        });
        if !is_same || known.len() > 0 || self.adjustments != Some(optimiser.adjustments) {
            self.recordings.clear();
            self.launches.clear();
            self.params.clear();
            model.visit(&mut |_, param| self.params.push((param.identity, param.role())));
            self.adjustments = Some(optimiser.adjustments);
            self.is_ruled_out = !(is_pure() && model.is_pure() && optimiser.has_pure_adjustments());
        }
        Ok(())
    }

    /// Puts the recording for the inputs first, and gives whether there is one.
    fn find_or_record<M: Module + Clone>(
        &mut self,
        optimiser: &Optimiser,
        model: &M,
        batch: &Batch,
        loss: impl Fn(&M, &Batch, &mut Context) -> Result<Vec<Tensor>>,
    ) -> bool {
        let fits =
            |known: &Recording| known.parts == parts(batch) && known.replay.accepts(&self.inputs);
        if let Some(position) = self.recordings.iter().position(fits) {
            self.recordings.swap(0, position);
            return true;
        }
        let Ok(new) = optimiser.record(&self.inputs, model, parts(batch), loss) else {
            return false;
        };
        self.recordings.truncate(MOST_RECORDINGS - 1);
        self.recordings.insert(0, new);
        true
    }

    fn run(&mut self) -> Result<()> {
        self.recordings[0].replay.run(&self.inputs, &mut self.outputs)
    }

    /// Updates the model from the outputs of the first recording, and gives the loss's results.
    fn finish(
        &mut self,
        optimiser: &mut Optimiser,
        model: &mut impl Module,
        rate: f64,
    ) -> Result<&[Tensor]> {
        let Recording { results, gradients, ref buffers, .. } = self.recordings[0];
        let (results, rest) = self.outputs.split_at_mut(results);
        let (gradients, values) = rest.split_at_mut(gradients);
        check_loss(results[0].item()?)?;
        optimiser.update(model, gradients, rate)?;
        if !buffers.is_empty() {
            let (mut pending, mut position) = (buffers.iter().zip(values).peekable(), 0);
            model.visit_mut(&mut |_, param| {
                if let Some((_, value)) = pending.next_if(|&(&own, _)| own == position) {
                    // The old value is the room for the next.
                    param.swap(value, None);
                }
                position += 1;
            });
        }
        Ok(results)
    }
}
