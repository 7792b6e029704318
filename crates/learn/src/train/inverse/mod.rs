//! Optimising a model's input.

mod search;

use std::fmt;

use tritonia_core::{Result, Tensor, compile, ensure};

use super::driver::{self, Driver};
use super::{Ending, History, Outcome};
use crate::loss::Loss;
use crate::nn::{Context, Model};
use crate::optim::{Optimiser, Stall};
use search::Search;

/// Looks for the input that gives a wanted output, with the model's weights fixed.
///
/// With a [`InverseDesign::communicator`], it lowers the mean of the ranks' objectives, from one start.
///
/// ```
/// use tritonia::optim::{Optimiser, Sgd};
/// use tritonia::train::InverseDesign;
/// use tritonia::{Tensor, loss::Mse, nn::Activation};
///
/// let (start, target) = (Tensor::matrix(&[[0.0, 0.0]]), Tensor::matrix(&[[0.5, 0.99]]));
/// let design = InverseDesign::new(Optimiser::new(Sgd::new(), 1.0), 100)
///     .bounds(Tensor::vector(&[-1.0]), Tensor::vector(&[1.0]))
///     .run(&Activation::Tanh, &start, &target, &Mse)?;
/// let x = design.input().to_vec::<f64>()?;
/// assert!((x[0] - 0.5f64.atanh()).abs() < 1e-6 && x[1] == 1.0);
/// # Ok::<(), tritonia::Error>(())
/// ```
pub struct InverseDesign {
    bounds: Option<(Tensor, Tensor)>,
    driver: Driver<'static>,
}

/// The result of an [`InverseDesign`].
#[derive(Clone, Debug)]
pub struct Design {
    input: Tensor,
    loss: f64,
    stall: Option<Stall>,
    outcome: Outcome,
}

impl Design {
    /// The input with the lowest loss of all that were tried, in the shape of the start.
    pub fn input(&self) -> &Tensor {
        &self.input
    }

    /// Its loss.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// The loss at the start and after each step.
    pub fn losses(&self) -> &[f64] {
        self.history().column("loss").unwrap_or_default()
    }

    /// The same as a table, with the columns `step` and `loss`.
    pub fn history(&self) -> &History {
        &self.outcome.history
    }

    /// Why the search ended.
    pub fn ending(&self) -> Ending {
        self.outcome.ending
    }

    /// Why a line search could go no further, if that ended it.
    pub fn stall(&self) -> Option<Stall> {
        self.stall
    }
}

impl InverseDesign {
    /// Takes this many steps with `optimiser`, or fewer if its line search stalls.
    pub fn new(optimiser: impl Into<Optimiser>, steps: usize) -> Self {
        Self { bounds: None, driver: Driver::default() }.stage(optimiser, steps)
    }

    /// Adds a stage: so many further steps with another optimiser, from the best input so far.
    #[must_use]
    pub fn stage(mut self, optimiser: impl Into<Optimiser>, steps: usize) -> Self {
        self.driver.stages.all.push((optimiser.into(), steps));
        self
    }

    /// Keeps the input from `low` to `high`, which broadcast to its shape and may be infinite. The
    /// start and every step are projected onto that box, which a line search does not allow.
    #[must_use]
    pub fn bounds(self, low: Tensor, high: Tensor) -> Self {
        Self { bounds: Some((low, high)), ..self }
    }

    driver::builders!('static);

    /// Lowers the loss between the output of `model`, in inference, and `target`.
    pub fn run(
        self,
        model: &impl Model,
        start: &Tensor,
        target: &Tensor,
        loss: &impl Loss,
    ) -> Result<Design> {
        self.minimise(start, |x| {
            let outputs = model.call(std::slice::from_ref(x), &mut Context::inference())?;
            ensure!(outputs.len() == 1, "the model has {} outputs: use `minimise`", outputs.len());
            loss.mean(&outputs[0], target)
        })
    }

    /// Lowers any function of the input that gives one number: a model with further, fixed inputs,
    /// say, or a loss with a penalty on the design.
    pub fn minimise(
        self,
        start: &Tensor,
        objective: impl FnMut(&Tensor) -> Result<Tensor>,
    ) -> Result<Design> {
        let design = self.minimise_to_any_ending(start, objective)?;
        design.outcome.overflow.clone().map_or(Ok(design), Err)
    }

    /// As [`InverseDesign::minimise`], but a search that overflows has a result too.
    #[doc(hidden)]
    pub fn minimise_to_any_ending(
        mut self,
        start: &Tensor,
        mut objective: impl FnMut(&Tensor) -> Result<Tensor>,
    ) -> Result<Design> {
        ensure!(start.dtype().is_float(), "the start must be f32 or f64, not {}", start.dtype());
        if let Some((low, high)) = &self.bounds {
            ensure!(
                !self.driver.stages.all.iter().any(|(optimiser, _)| optimiser.searches()),
                "a line search cannot keep to bounds: use an optimiser such as Adam"
            );
            let ordered = compile(|| Ok(low.less_equal(high.cast(low.dtype())).min()))?;
            ensure!(ordered.item()? == 1.0, "each lower bound must be at most its upper bound");
        }
        let ranks = self.driver.ranks.clone();
        ranks.together(|| {
            self.driver.check(start.shape().iter().product())?;
            let mut search = Search::new(start, &mut objective, self.bounds.as_ref(), &ranks)?;
            let outcome = self.driver.run(&mut search)?;
            let is_stalled = outcome.ending == Ending::Stalled;
            let stall = self.driver.stages.optimiser().stall().filter(|_| is_stalled);
            Ok(Design { input: search.best, loss: search.lowest, stall, outcome })
        })
    }
}

impl fmt::Debug for InverseDesign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("InverseDesign").field("stages", &self.driver.stages.all))
            .field("bounds", &self.bounds)
            .finish_non_exhaustive()
    }
}
