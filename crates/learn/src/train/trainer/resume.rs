//! A fit's part of a checkpoint, and what tells it from that of another fit.

use tritonia_core::internal::bytes;
use tritonia_core::{DType, Result, Tensor, bail, compile, ensure};

use super::EachEpoch;
use super::criterion::Tally;
use super::fit::{Fit, State};
use crate::data::{Batch, Dataset};
use crate::nn::{Context, Model};
use crate::train::Checkpoint;
use crate::train::driver::{Place, Resumable, Settings, Stages};

const BEST_WEIGHTS: &str = "best/";

/// A data set's fingerprint covers about this much of it, in evenly spaced samples.
const FINGERPRINT_BYTES: usize = 64 << 20;

/// Fetching a sample, however small, takes as long as checking this many bytes.
const FETCH_BYTES: usize = 1024;

/// How many samples, and values of each output, show what a model computes.
const PROBE_SAMPLES: usize = 32;
const PROBE_VALUES: usize = 256;

/// Another machine may round differently.
const PROBE_TOLERANCE: f64 = 1e-3;

impl<M: Model + Clone> Resumable for Fit<'_, M> {
    fn settings(&mut self, stages: &Stages) -> Result<Settings> {
        let EachEpoch { accumulate, shuffle, validation, .. } = self.each_epoch;
        let or_none = |text: Option<String>| text.unwrap_or_else(|| "none".into());
        let metrics: Vec<_> = self.criterion.metric_names().collect();
        Ok(vec![
            ("the seed", stages.all[0].0.seed_in_use().to_string()),
            ("the training data", fingerprint(self.data)?),
            ("the validation data", or_none(validation.map(|data| fingerprint(data)).transpose()?)),
            ("the batch size", self.criterion.batch_size.to_string()),
            ("the number of batches in a step", accumulate.to_string()),
            ("shuffling", shuffle.to_string()),
            ("the list of metrics", format!("[{}]", metrics.join(", "))),
            (
                "early stopping's measure",
                or_none(self.monitor.as_ref().map(|monitor| monitor.column.clone())),
            ),
        ])
    }

    fn save(&self, stages: &Stages) -> Result<Checkpoint> {
        let State { position, tally, best, .. } = &self.state;
        let mut checkpoint = Checkpoint::new(self.model, stages.optimiser());
        let best_row = self.best_row().map_or(-1, |row| row as i64);
        checkpoint.set_tensor("place", Tensor::vector(&[*position as i64, best_row]));
        stages.place.save(&mut checkpoint);
        checkpoint.set_tensor("losses", Tensor::vector(tally.losses.as_flattened()));
        for (metric, totals) in tally.totals.iter().enumerate() {
            checkpoint.set_tensor(&totals_name(metric), Tensor::vector(totals));
        }
        if let Some((_, model)) = best {
            checkpoint.set_weights(BEST_WEIGHTS, model);
        }
        checkpoint.set_tensor("probe", Tensor::vector(&self.probe(self.model)?));
        Ok(checkpoint)
    }

    fn recognise(&self, checkpoint: &Checkpoint) -> Result<()> {
        checkpoint.restore_model(&mut self.model.clone())
    }

    /// Changes nothing unless all is well.
    fn restore(&mut self, checkpoint: &Checkpoint, stages: &mut Stages) -> Result<()> {
        let (mut saved_model, epochs) = (self.model.clone(), checkpoint.history()?.len());
        checkpoint.restore_model(&mut saved_model)?;
        ensure!(
            alike(&checkpoint.tensor("probe")?.to_vec()?, &self.probe(&saved_model)?),
            "it belongs to another run: its weights now give other results, so a layer, the \
             preprocessing or the loss has changed"
        );
        let state = self.saved_state(checkpoint, epochs)?;
        stages.restore(Place::load(checkpoint, epochs)?, checkpoint, self.model)?;
        self.state = state;
        Ok(())
    }
}

impl<M: Model + Clone> Fit<'_, M> {
    fn saved_state(&self, checkpoint: &Checkpoint, epochs: usize) -> Result<State<M>> {
        let (position, best_row) = match checkpoint.tensor("place")?.to_vec::<i64>()?[..] {
            [position, row] if (position as usize) < self.data.len() && row < epochs as i64 => {
                (position as usize, usize::try_from(row).ok())
            }
            _ => bail!("its position in the data is damaged"),
        };
        let metrics = if position == 0 { 0 } else { self.criterion.metrics.len() };
        let totals = (0..metrics).map(|metric| checkpoint.tensor(&totals_name(metric))?.to_vec());
        let tally = Tally {
            losses: checkpoint.tensor("losses")?.to_vec()?.as_chunks().0.to_vec(),
            totals: totals.collect::<Result<_>>()?,
        };
        let mut best = best_row.map(|row| (row, self.model.clone()));
        if let Some((_, model)) = &mut best {
            checkpoint.restore_weights(BEST_WEIGHTS, model)?;
        }
        Ok(State { epochs, position, tally, best })
    }

    /// The loss and some outputs on the first samples. They tell apart models whose parameters have
    /// the same shapes, such as two with different activations.
    fn probe(&self, model: &M) -> Result<Vec<f64>> {
        // A batch for many ranks may not fit in one, but an imported model may take no other size.
        let samples = self.criterion.first_batch(self.data);
        let few = &samples[..samples.len().min(PROBE_SAMPLES)];
        self.probe_on(model, few).or_else(|_| self.probe_on(model, &samples))
    }

    fn probe_on(&self, model: &M, samples: &[usize]) -> Result<Vec<f64>> {
        let batch = self.data.batch(samples)?;
        let values = compile(|| {
            let mut results = self.criterion.predict(model, &batch, &mut Context::inference())?;
            results.push(self.criterion.measure(model, &batch, &mut Context::inference())?.0);
            let start = |result: &Tensor| {
                let length = result.count().min(PROBE_VALUES);
                result.reshape([result.count()]).slice_by(0, 0, length, 1).cast(DType::F64)
            };
            Ok(Tensor::concat(&results.iter().map(start).collect::<Vec<_>>(), 0))
        })?;
        values.to_vec()
    }
}

fn totals_name(metric: usize) -> String {
    format!("totals/{metric}")
}

fn alike(saved: &[f64], now: &[f64]) -> bool {
    let size = saved
        .iter()
        .filter(|value| value.is_finite())
        .fold(0.0, |size, value| value.abs().max(size));
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= PROBE_TOLERANCE * size || !a.is_finite();
    saved.len() == now.len() && saved.iter().zip(now).all(close)
}

fn tensors_of(batch: &Batch) -> impl Iterator<Item = &Tensor> {
    batch.inputs.iter().chain(&batch.targets).chain(&batch.weights)
}

/// The number of samples and a checksum of their values.
fn fingerprint(data: &dyn Dataset) -> Result<String> {
    let first = data.batch(&[0])?;
    let size: usize =
        tensors_of(&first).map(|tensor| Ok(bytes(tensor)?.len())).sum::<Result<_>>()?;
    let stride = data.len().div_ceil((FINGERPRINT_BYTES / (size + FETCH_BYTES)).max(1));
    let mut checksum = flate2::Crc::new();
    for sample in (0..data.len()).step_by(stride) {
        for tensor in tensors_of(&data.batch(&[sample])?) {
            checksum.update(bytes(tensor)?);
        }
    }
    Ok(format!("{} samples with checksum {:08x}", data.len(), checksum.sum()))
}
