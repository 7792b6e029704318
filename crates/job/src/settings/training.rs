//! The table `[train]`.

use tritonia_core::Result;
use tritonia_learn::loss::{Loss, Mse};
use tritonia_learn::metric::Metric;
use tritonia_learn::train::{EarlyStopping, Trainer};
use tritonia_physics::atoms::Objective;

use super::loss::{TargetUse, WeightedLoss, metric};
use super::optimiser::{Length, Span, Stage};
use super::section::{Count, Section, Size};
use super::tree::{Content, Entry};

pub struct TrainingSettings {
    /// One for each output, if the job names any.
    losses: Vec<WeightedLoss>,
    pub metrics: Vec<(usize, Box<dyn Metric>)>,
    /// Those of them that are wanted for each variable, which only the data can name.
    pub per_variable: Vec<(usize, Entry)>,
    /// For a potential, what stands in for those two.
    pub objective: Option<Box<Objective>>,
    pub epochs: Option<usize>,
    pub batch_size: usize,
    has_batch_size: bool,
    accumulate: usize,
    shuffle: bool,
    /// The keys that ask for something of steps on a part of the data.
    stochastic_keys: Vec<Entry>,
    early_stopping: Option<EarlyStopping>,
    pub checkpoint_every: Option<u64>,
    pub restores_best: bool,
    pub tensorboard: bool,
}

impl TrainingSettings {
    pub fn read(table: &Section, outputs: usize) -> Result<Self> {
        let losses = table.child("loss").map(|entry| match entry.items().len() {
            given if given != 1 && given != outputs => {
                Err(entry.expected(format_args!("one loss, or one for each of {outputs} targets")))
            }
            _ => entry.items().iter().cycle().take(outputs).map(Entry::read).collect(),
        });
        let count = |key, default| table.get_or(key, Count(default)).map(|Count(count)| count);
        let stopping = table.child("early_stopping").map(early_stopping).transpose()?;
        let (early_stopping, restores_best) = stopping.unzip();
        let (epochs, batch_size) = (table.get("epochs")?, count("batch_size", 32)?);
        let (accumulate, shuffle) = (count("accumulate", 1)?, table.get_or("shuffle", true)?);
        let asked = [("accumulate", accumulate > 1), ("shuffle", shuffle)];
        let asked =
            asked.iter().filter(|(_, is_on)| *is_on).filter_map(|(key, _)| table.child(key));
        let (mut metrics, mut per_variable) = (Vec::new(), Vec::new());
        for entry in table.items("metrics") {
            let (output, metric, is_per_variable) = metric(entry)?;
            metrics.push((output, metric));
            per_variable.extend(is_per_variable.then(|| (output, entry.clone())));
        }
        Ok(Self {
            losses: losses.transpose()?.unwrap_or_default(),
            stochastic_keys: asked.cloned().collect(),
            metrics,
            per_variable,
            objective: None,
            epochs,
            batch_size,
            has_batch_size: table.child("batch_size").is_some(),
            accumulate,
            shuffle,
            early_stopping,
            restores_best: restores_best == Some(true),
            checkpoint_every: table.get("checkpoint_every")?.map(|Count(steps)| steps as u64),
            tensorboard: table.get_or("tensorboard", false)?,
        })
    }

    /// Unless the job gives one.
    pub fn choose_batch_size(&mut self, size: usize) {
        if !self.has_batch_size {
            self.batch_size = size;
        }
    }

    /// Ends with the best weights from below this learning `rate`, unless the job has its own rule for that.
    pub fn keep_best(&mut self, rate: f64) {
        if self.early_stopping.is_none() {
            (self.early_stopping, self.restores_best) =
                (Some(EarlyStopping::new(usize::MAX).below_rate(rate)), true);
        }
    }

    pub fn target_uses(&self, outputs: usize) -> Vec<TargetUse> {
        (0..outputs)
            .map(|at| self.losses.get(at).map(|own| own.target_use).unwrap_or_default())
            .collect()
    }

    /// Replaces the loss of an output with one that is made from it.
    pub fn wrap_loss(&mut self, output: usize, wrap: fn(Box<dyn Loss>) -> Box<dyn Loss>) {
        self.losses.resize_with(self.losses.len().max(output + 1), WeightedLoss::default);
        let loss = &mut self.losses[output].loss;
        *loss = wrap(std::mem::replace(loss, Box::new(Mse)));
    }

    pub fn span(&self) -> Span {
        Span { key: "epochs", given: self.epochs, default: Some(1) }
    }

    /// Refuses the keys that none of these stages would follow.
    pub fn check_stages(&self, stages: &[Stage]) -> Result<()> {
        let Some(entry) = self.stochastic_keys.first() else { return Ok(()) };
        for stage in stages {
            if !stage.optimiser(Length { epochs: Some(1), steps: 1 })?.searches() {
                return Ok(());
            }
        }
        Err(entry.excluded("with a line search alone, whose every step takes all the data"))
    }

    pub fn trainer<'a>(self, stages: &[Stage], samples: usize) -> Result<Trainer<'a>> {
        if let Some((_, entry)) = self.per_variable.first() {
            return Err(
                entry.error("`per_variable` needs a job's `[data]`, which names the variables")
            );
        }
        let per_epoch = samples.div_ceil(self.batch_size.saturating_mul(self.accumulate));
        let optimiser = |stage: &Stage| {
            let epochs = stage.length.max(1) as u64;
            let steps = epochs.saturating_mul(per_epoch as u64);
            stage.optimiser(Length { epochs: Some(epochs), steps })
        };
        let mut trainer = Trainer::new(Mse, optimiser(&stages[0])?).epochs(stages[0].length);
        for stage in &stages[1..] {
            trainer = trainer.stage(optimiser(stage)?, stage.length);
        }
        trainer =
            trainer.batch_size(self.batch_size).accumulate(self.accumulate).shuffle(self.shuffle);
        for (output, WeightedLoss { factor, loss, .. }) in self.losses.into_iter().enumerate() {
            trainer = trainer.output_loss(output, factor, loss);
        }
        for (output, metric) in self.metrics {
            trainer = trainer.output_metric(output, metric);
        }
        if let Some(objective) = self.objective {
            trainer = objective.set_on(trainer);
        }
        if let Some(rule) = self.early_stopping {
            trainer = trainer.early_stopping(rule);
        }
        Ok(trainer)
    }
}

/// The rule, and whether it restores the best weights.
fn early_stopping(entry: &Entry) -> Result<(EarlyStopping, bool)> {
    entry.must_be(matches!(entry.value, Content::Table(_)), "a table such as { patience = 10 }")?;
    entry.table(|table| {
        let Count(patience) = table.require("patience")?;
        let restore_best = table.get_or("restore_best", true)?;
        let mut rule = EarlyStopping::new(patience).restore_best(restore_best);
        rule = table.option(rule, "min_change", |rule, Size(change)| rule.min_change(change))?;
        rule = table
            .option(rule, "monitor", |rule, name: String| rule.monitor(&name.to_lowercase()))?;
        Ok((rule, restore_best))
    })
}
