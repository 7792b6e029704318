//! The trainer and its settings.

mod batches;
mod blame;
mod criterion;
mod divergence;
mod evaluation;
mod fit;
mod residuals;
mod resume;
mod shards;
mod single;

use criterion::Criterion;
pub use evaluation::Evaluation;
pub use single::Stepper;
use tritonia_core::{Result, ensure};

use super::driver::{self, Driver};
use super::{EarlyStopping, Outcome, Preprocessing};
use crate::data::Dataset;
use crate::loss::Loss;
use crate::metric::Metric;
use crate::nn::Model;
use crate::optim::Optimiser;

/// Trains a model on a data set.
///
/// By default it runs one epoch in shuffled batches of 32, and does nothing else. An epoch has
/// `samples.div_ceil(batch_size * accumulate)` steps, of which the last may be short.
///
/// With a [`QuasiNewton`](crate::optim::QuasiNewton) method, an epoch is one step on all the data,
/// whose gradient is summed over the batches.
///
/// With a [`Trainer::communicator`], every rank calls [`Trainer::fit`] and [`Trainer::evaluate`] with
/// the whole data set. They start from rank 0's weights, and the batch size counts the samples of all.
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
    criterion: Criterion<'a>,
    each_epoch: EachEpoch<'a>,
    driver: Driver<'a>,
}

/// How an epoch takes its samples, and what follows it.
struct EachEpoch<'a> {
    accumulate: usize,
    shuffle: bool,
    validation: Option<&'a (dyn Dataset + Sync)>,
    early_stopping: Option<EarlyStopping>,
}

impl<'a> Trainer<'a> {
    /// Lowers `loss` between each output and its target, summed over the outputs.
    pub fn new(loss: impl Loss + 'a, optimiser: impl Into<Optimiser>) -> Self {
        let each_epoch =
            EachEpoch { accumulate: 1, shuffle: true, validation: None, early_stopping: None };
        let criterion = Criterion::new(Box::new(loss));
        Self { criterion, each_epoch, driver: Driver::default() }.stage(optimiser, 1)
    }

    /// Gives one output, counted from 0, its own loss and its weight in the sum.
    #[must_use]
    pub fn output_loss(mut self, output: usize, weight: f64, loss: impl Loss + 'a) -> Self {
        self.criterion.own_losses.insert(output, (weight, Box::new(loss)));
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
        self.criterion.metrics.push((output, Box::new(metric)));
        self
    }

    /// Names the outputs, so that the column of a metric is `force_mae` rather than `mae_1`.
    #[must_use]
    pub fn output_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.criterion.output_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Scales the inputs and targets. The loss is then in scaled units, and the metrics in the
    /// targets' own. Use and save the model as [`Preprocessing::around`] wraps it.
    #[must_use]
    pub fn preprocessing(mut self, preprocessing: &Preprocessing) -> Self {
        self.criterion.preprocessing = preprocessing.clone();
        self
    }

    /// The number of passes over the data with the first optimiser, those before a resumed
    /// checkpoint included.
    #[must_use]
    pub fn epochs(mut self, epochs: usize) -> Self {
        self.driver.stages.all[0].1 = epochs;
        self
    }

    /// Adds a stage: so many further epochs with another optimiser, whose schedules start with it.
    /// Early stopping, or a line search that stalls, ends only the stage that it happens in.
    #[must_use]
    pub fn stage(mut self, optimiser: impl Into<Optimiser>, epochs: usize) -> Self {
        self.driver.stages.all.push((optimiser.into(), epochs));
        self
    }

    /// The most samples that the model is given at once. Samples of unequal shapes share a step,
    /// but are given to the model apart.
    #[must_use]
    pub fn batch_size(mut self, batch_size: usize) -> Self {
        self.criterion.batch_size = batch_size;
        self
    }

    /// Takes one step for this many batches, as if they were one, in the memory of one.
    #[must_use]
    pub fn accumulate(mut self, batches: usize) -> Self {
        self.each_epoch.accumulate = batches;
        self
    }

    /// Whether each epoch takes the samples in a new order, drawn from [`Optimiser::seed`].
    #[must_use]
    pub fn shuffle(mut self, shuffle: bool) -> Self {
        self.each_epoch.shuffle = shuffle;
        self
    }

    /// Evaluates the model on `data` after each epoch.
    #[must_use]
    pub fn validation(mut self, data: &'a (dyn Dataset + Sync)) -> Self {
        self.each_epoch.validation = Some(data);
        self
    }

    /// Ends the run when it stops improving.
    #[must_use]
    pub fn early_stopping(mut self, rule: EarlyStopping) -> Self {
        self.each_epoch.early_stopping = Some(rule);
        self
    }

    driver::builders!('a);

    /// The optimiser of the latest stage. Each keeps its state from one [`Trainer::fit`] to the next.
    pub fn optimiser(&self) -> &Optimiser {
        self.driver.stages.optimiser()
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
        self.driver.ranks.clone().together(|| {
            self.criterion.check(data)?;
            ensure!(self.each_epoch.accumulate > 0, "a step must accumulate at least 1 batch");
            self.driver.check(model.parameter_count())?;
            self.run(model, data)
        })
    }

    /// The loss and the metrics of `model` on `data`, in inference. As for [`Trainer::fit`], give
    /// the model without its preprocessing.
    pub fn evaluate(&self, model: &impl Model, data: &dyn Dataset) -> Result<Evaluation> {
        self.driver.ranks.together(|| {
            self.criterion.check(data)?;
            self.criterion.evaluate(&self.driver.ranks, model, data, &Vec::from_iter(0..data.len()))
        })
    }
}
