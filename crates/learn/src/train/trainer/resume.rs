//! A run's checkpoint: writing it, and deciding whether one belongs to this run.

use tritonia_core::internal::bytes;
use tritonia_core::{DType, Result, Tensor, bail, compile, ensure};

use super::objective::Tally;
use super::run::{Run, State};
use crate::data::{Batch, Dataset};
use crate::nn::{Context, Model};
use crate::train::Checkpoint;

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

impl<M: Model + Clone> Run<'_, '_, M> {
    /// Prepares to write checkpoints, and resumes from the last one if asked to.
    pub fn open_checkpoint(&mut self) -> Result<()> {
        if self.trainer.options.checkpoint.is_some() {
            self.settings = self.binding_settings()?;
        }
        self.trainer.options.clone().open_checkpoint(|checkpoint| self.restore(checkpoint))
    }

    /// Ranks must agree on all that a resumed run must not change, and on where they resume.
    pub fn check_ranks(&mut self) -> Result<()> {
        let ranks = &self.trainer.objective.ranks;
        if ranks.size() > 1 && self.settings.is_empty() {
            self.settings = self.binding_settings()?;
        }
        ranks.agree_on_run(&self.settings, self.trainer.stages.steps())
    }

    fn binding_settings(&self) -> Result<Vec<(&'static str, String)>> {
        let trainer = &self.trainer;
        let or_none = |text: Option<String>| text.unwrap_or_else(|| "none".into());
        let metrics: Vec<_> = trainer.objective.metric_names().collect();
        Ok(vec![
            ("the seed", trainer.stages.all[0].0.seed_in_use().to_string()),
            ("the training data", fingerprint(self.data)?),
            (
                "the validation data",
                or_none(trainer.validation.map(|data| fingerprint(data)).transpose()?),
            ),
            ("the batch size", trainer.batch_size.to_string()),
            ("the number of batches in a step", trainer.accumulate.to_string()),
            ("shuffling", trainer.shuffle.to_string()),
            ("the list of metrics", format!("[{}]", metrics.join(", "))),
            (
                "early stopping's measure",
                or_none(self.watch.as_ref().map(|watch| watch.column.clone())),
            ),
        ])
    }

    pub fn save(&self) -> Result<()> {
        let Some(path) = self.trainer.options.own_checkpoint(&self.trainer.objective.ranks) else {
            return Ok(());
        };
        let State { history, position, tally, best } = &self.state;
        let mut checkpoint = Checkpoint::new(self.model, self.trainer.stages.optimiser());
        self.settings.iter().for_each(|(name, value)| checkpoint.set_setting(name, value));
        checkpoint.set_version(self.version);
        checkpoint.set_history(history);
        let best_row = self.best_row().map_or(-1, |row| row as i64);
        checkpoint.set_tensor("place", Tensor::vector(&[*position as i64, best_row]));
        checkpoint.set_tensor("stage", Tensor::vector(&self.trainer.stages.saved_place()));
        checkpoint.set_tensor("losses", Tensor::vector(tally.losses.as_flattened()));
        for (metric, totals) in tally.totals.iter().enumerate() {
            checkpoint.set_tensor(&totals_name(metric), Tensor::vector(totals));
        }
        if let Some((_, model)) = best {
            checkpoint.set_weights(BEST_WEIGHTS, model);
        }
        checkpoint.set_tensor("probe", Tensor::vector(&self.probe(self.model)?));
        checkpoint.save(path)
    }

    /// Changes nothing unless all is well.
    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let mut saved_model = self.model.clone();
        checkpoint.restore_model(&mut saved_model)?;
        self.settings.iter().try_for_each(|(name, value)| checkpoint.check_setting(name, value))?;
        ensure!(
            alike(&checkpoint.tensor("probe")?.to_vec()?, &self.probe(&saved_model)?),
            "it belongs to another run: its weights now give other results, so a layer, the \
             preprocessing or the loss has changed"
        );
        let state = self.saved_state(checkpoint)?;
        let stages = &mut self.trainer.stages;
        let place =
            stages.read_place(&checkpoint.tensor("stage")?.to_vec()?, state.history.len())?;
        checkpoint.restore(self.model, &mut stages.all[place.stage].0)?;
        (self.state, stages.place, self.version) = (state, place, checkpoint.version());
        Ok(())
    }

    fn saved_state(&self, checkpoint: &Checkpoint) -> Result<State<M>> {
        let history = checkpoint.history()?;
        let (position, best_row) = match checkpoint.tensor("place")?.to_vec::<i64>()?[..] {
            [position, row]
                if (position as usize) < self.data.len() && row < history.len() as i64 =>
            {
                (position as usize, usize::try_from(row).ok())
            }
            _ => bail!("its position in the data is damaged"),
        };
        let metrics = if position == 0 { 0 } else { self.trainer.objective.metrics.len() };
        let totals = (0..metrics).map(|metric| checkpoint.tensor(&totals_name(metric))?.to_vec());
        let tally = Tally {
            losses: checkpoint.tensor("losses")?.to_vec()?.as_chunks().0.to_vec(),
            totals: totals.collect::<Result<_>>()?,
        };
        let mut best = best_row.map(|row| (row, self.model.clone()));
        if let Some((_, model)) = &mut best {
            checkpoint.restore_weights(BEST_WEIGHTS, model)?;
        }
        Ok(State { history, position, tally, best })
    }

    /// The loss and some outputs on the first samples. They tell apart models whose parameters have
    /// the same shapes, such as two with different activations.
    fn probe(&self, model: &M) -> Result<Vec<f64>> {
        // A batch for many ranks may not fit in one, but an imported model may take no other size.
        let samples = self.trainer.first_batch(self.data);
        let few = &samples[..samples.len().min(PROBE_SAMPLES)];
        self.probe_on(model, few).or_else(|_| self.probe_on(model, &samples))
    }

    fn probe_on(&self, model: &M, samples: &[usize]) -> Result<Vec<f64>> {
        let batch = self.data.batch(samples)?;
        let objective = &self.trainer.objective;
        let values = compile(|| {
            let mut results = objective.predict(model, &batch, &mut Context::inference())?;
            results.push(objective.measure(model, &batch, &mut Context::inference())?.0);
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
