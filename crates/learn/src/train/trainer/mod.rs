//! The trainer and its settings.

mod batches;
mod blame;
mod divergence;
mod objective;
mod outcome;
mod resume;
mod run;
mod shares;
mod single;
mod stages;

use objective::Objective;
pub use outcome::{Ending, Evaluation, Outcome};
use tritonia_core::{Result, ensure};

use super::{Callback, Communicator, EarlyStopping, Preprocessing, Ranks, RunOptions, run_options};
use crate::data::Dataset;
use crate::loss::Loss;
use crate::metric::Metric;
use crate::nn::Model;
use crate::optim::Optimiser;
use run::Run;
use stages::Stages;

/// Trains a model on a data set.
///
/// By default it runs one epoch in shuffled batches of 32, and does nothing else. An epoch has
/// `samples.div_ceil(batch_size * accumulate)` steps, of which the last may be short.
///
/// With a [`QuasiNewton`](crate::optim::QuasiNewton) method, an epoch is one step on all the data,
/// whose gradient is summed over the batches.
///
/// ```
/// use tritonia::optim::{Adam, Optimiser};
/// use tritonia::train::{EarlyStopping, Trainer};
/// use tritonia::{DType, Rng, data, loss, metric, nn};
///
/// let mut rng = Rng::new(0);
/// let x = rng.normal([100, 3], DType::F64);
/// let y = x.sum_over(1);
/// let all = data::Arrays::new([x], [y])?;
/// let (training, validation) = data::split(&all, 0.2, 0)?;
///
/// let mut model = nn::Linear::new(3, 1, DType::F64, &mut rng)?;
/// let mut trainer = Trainer::new(loss::Mse, Optimiser::new(Adam::new(), 0.05))
///     .epochs(50)
///     .batch_size(16)
///     .metric(metric::R2)
///     .validation(&validation)
///     .early_stopping(EarlyStopping::new(10));
/// let outcome = trainer.fit(&mut model, &training)?;
/// assert!(outcome.history().last("validation_r2") > Some(0.99));
/// # Ok::<(), tritonia::Error>(())
/// ```
pub struct Trainer<'a> {
    objective: Objective<'a>,
    stages: Stages,
    batch_size: usize,
    accumulate: usize,
    shuffle: bool,
    validation: Option<&'a (dyn Dataset + Sync)>,
    early_stopping: Option<EarlyStopping>,
    callbacks: Vec<Box<dyn Callback + 'a>>,
    options: RunOptions,
}

impl<'a> Trainer<'a> {
    /// Lowers `loss` between each output and its target, summed over the outputs.
    pub fn new(loss: impl Loss + 'a, optimiser: impl Into<Optimiser>) -> Self {
        Self {
            objective: Objective::new(Box::new(loss)),
            stages: Stages::new(optimiser.into()),
            batch_size: 32,
            accumulate: 1,
            shuffle: true,
            validation: None,
            early_stopping: None,
            callbacks: Vec::new(),
            options: RunOptions::default(),
        }
    }

    /// Gives one output, counted from 0, its own loss and its weight in the sum.
    #[must_use]
    pub fn output_loss(mut self, output: usize, weight: f64, loss: impl Loss + 'a) -> Self {
        self.objective.own_losses.insert(output, (weight, Box::new(loss)));
        self
    }

    /// Adds a measure of the first output to the history.
    #[must_use]
    pub fn metric(self, metric: impl Metric + 'a) -> Self {
        self.output_metric(0, metric)
    }

    /// Adds a measure of any output. Beyond output 0, the column's name ends in `_` and the number.
    #[must_use]
    pub fn output_metric(mut self, output: usize, metric: impl Metric + 'a) -> Self {
        self.objective.metrics.push((output, Box::new(metric)));
        self
    }

    /// Names the outputs, so that the column of a metric is `force_mae` rather than `mae_1`.
    #[must_use]
    pub fn output_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.objective.output_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Scales the inputs and targets. The loss is then in scaled units, and the metrics in the
    /// targets' own. Use and save the model as [`Preprocessing::around`] wraps it.
    #[must_use]
    pub fn preprocessing(mut self, preprocessing: &Preprocessing) -> Self {
        self.objective.preprocessing = preprocessing.clone();
        self
    }

    /// The number of passes over the data with the first optimiser, those before a resumed
    /// checkpoint included.
    #[must_use]
    pub fn epochs(mut self, epochs: usize) -> Self {
        self.stages.all[0].1 = epochs;
        self
    }

    /// Adds a stage: so many further epochs with another optimiser, whose schedules start with it.
    /// Early stopping, or a line search that stalls, ends only the stage that it happens in.
    #[must_use]
    pub fn stage(mut self, optimiser: impl Into<Optimiser>, epochs: usize) -> Self {
        self.stages.all.push((optimiser.into(), epochs));
        self
    }

    /// The most samples that the model is given at once. Samples of unequal shapes share a step,
    /// but are given to the model apart.
    #[must_use]
    pub fn batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Takes one step for this many batches, as if they were one, in the memory of one.
    #[must_use]
    pub fn accumulate(self, batches: usize) -> Self {
        Self { accumulate: batches, ..self }
    }

    /// Whether each epoch takes the samples in a new order, drawn from [`Optimiser::seed`].
    #[must_use]
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// Evaluates the model on `data` after each epoch.
    #[must_use]
    pub fn validation(self, data: &'a (dyn Dataset + Sync)) -> Self {
        Self { validation: Some(data), ..self }
    }

    /// Ends the run when it stops improving.
    #[must_use]
    pub fn early_stopping(self, rule: EarlyStopping) -> Self {
        Self { early_stopping: Some(rule), ..self }
    }

    /// Adds a callback, such as a [`CsvLog`](super::CsvLog) or a [`TensorBoard`](super::TensorBoard).
    #[must_use]
    pub fn callback(mut self, callback: impl Callback + 'a) -> Self {
        self.callbacks.push(Box::new(callback));
        self
    }

    run_options!();

    /// Shares the work with the other ranks of `communicator`, to the same result up to rounding.
    ///
    /// Every rank must call [`Trainer::fit`] and [`Trainer::evaluate`] with the same settings and the
    /// whole data set, and the batch size counts the samples of all. They start from rank 0's
    /// weights, and only it writes files. A stop or an error on any rank ends the call on all.
    #[must_use]
    pub fn communicator(self, communicator: impl Communicator + 'static) -> Self {
        self.ranks(&Ranks::new(communicator))
    }

    #[doc(hidden)]
    pub fn ranks(mut self, ranks: &Ranks) -> Self {
        self.objective.ranks = ranks.clone();
        self
    }

    /// The optimiser of the latest stage. Each keeps its state from one [`Trainer::fit`] to the next.
    pub fn optimiser(&self) -> &Optimiser {
        self.stages.optimiser()
    }

    /// Trains `model` on `data`. [`Outcome::ending`] says whether the result can be used.
    ///
    /// # Errors
    /// A step that fails leaves the model and the optimiser as the step before left them. The error
    /// names the epoch, the step and, if one is to blame, the sample.
    pub fn fit<M: Model + Clone>(&mut self, model: &mut M, data: &dyn Dataset) -> Result<Outcome> {
        let outcome = self.fit_to_any_ending(model, data)?;
        outcome
            .overflow
            .clone()
            .map_or(Ok(outcome), |error| Err(error.within("the run has diverged")))
    }

    /// As [`Trainer::fit`], but a run that overflows has an outcome too.
    #[doc(hidden)]
    pub fn fit_to_any_ending<M: Model + Clone>(
        &mut self,
        model: &mut M,
        data: &dyn Dataset,
    ) -> Result<Outcome> {
        self.objective.ranks.clone().together(|| {
            self.prepare(model.parameter_count(), data)?;
            Run::new(self, model, data)?.complete()
        })
    }

    fn prepare(&mut self, parameters: usize, data: &dyn Dataset) -> Result<()> {
        self.check(data)?;
        ensure!(self.accumulate > 0, "a step must accumulate at least 1 batch");
        self.options.check()?;
        let is_first = self.objective.ranks.is_first();
        self.callbacks.retain(|callback| is_first || callback.on_every_rank());
        self.stages.restart(parameters, self.options.checkpoint.is_some())
    }

    /// The loss and the metrics of `model` on `data`, in inference. As for [`Trainer::fit`], give
    /// the model without its preprocessing.
    pub fn evaluate(&self, model: &impl Model, data: &dyn Dataset) -> Result<Evaluation> {
        self.objective.ranks.together(|| {
            self.check(data)?;
            self.evaluate_on(model, data, &Vec::from_iter(0..data.len()))
        })
    }

    fn check(&self, data: &dyn Dataset) -> Result<()> {
        ensure!(self.batch_size > 0, "the batch size must be at least 1");
        ensure!(!data.is_empty(), "the data set is empty");
        Ok(())
    }
}
