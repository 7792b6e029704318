//! Optimising a model's input.

use tritonia_core::{Error, Result, Tensor, compile, ensure};

use super::rise::{FAR, is_above, is_no_better};
use super::{Ending, Stop};
use crate::loss::Loss;
use crate::nn::{Context, Model, Param};
use crate::optim::{self, Optimiser, Stall};

/// Looks for the input that gives a wanted output, with the model's weights fixed.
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
#[derive(Debug)]
pub struct InverseDesign {
    optimiser: Optimiser,
    steps: usize,
    bounds: Option<(Tensor, Tensor)>,
    stop: Stop,
}

/// The result of an [`InverseDesign`].
#[derive(Clone, Debug)]
pub struct Design {
    input: Tensor,
    loss: f64,
    losses: Vec<f64>,
    ending: Ending,
    stall: Option<Stall>,
    /// Of the step that has ended a diverging search.
    overflow: Option<Error>,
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
        &self.losses
    }

    /// Why the search ended.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// Why a line search could go no further, if that ended it.
    pub fn stall(&self) -> Option<Stall> {
        self.stall
    }

    fn consider(&mut self, input: Tensor, loss: f64) {
        self.losses.push(loss);
        if loss <= self.loss {
            (self.input, self.loss) = (input, loss);
        }
    }
}

impl InverseDesign {
    /// Takes this many steps with `optimiser`, or fewer if its line search stalls.
    pub fn new(optimiser: impl Into<Optimiser>, steps: usize) -> Self {
        Self { optimiser: optimiser.into(), steps, bounds: None, stop: Stop::new() }
    }

    /// Keeps the input from `low` to `high`, which broadcast to its shape and may be infinite. The
    /// start and every step are projected onto that box, which a line search does not allow.
    #[must_use]
    pub fn bounds(self, low: Tensor, high: Tensor) -> Self {
        Self { bounds: Some((low, high)), ..self }
    }

    /// Ends the search between two steps when `stop` is requested.
    #[must_use]
    pub fn stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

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
        design.overflow.clone().map_or(Ok(design), Err)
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
                !self.optimiser.searches(),
                "a line search cannot keep to bounds: use an optimiser such as Adam"
            );
            let ordered = compile(|| Ok(low.less_equal(high.cast(low.dtype())).min()))?;
            ensure!(ordered.item()? == 1.0, "each lower bound must be at most its upper bound");
        }
        let mut input = Param::new(self.projected(start)?);
        let mut design = Design {
            input: input.value().clone(),
            loss: f64::INFINITY,
            losses: Vec::new(),
            ending: Ending::Completed,
            stall: None,
            overflow: None,
        };
        for step in 1..=self.steps {
            if self.stop.requested() {
                design.ending = Ending::Interrupted;
                break;
            }
            let tried = input.value().clone();
            // A line search gives the loss from after its step.
            let before = self.optimiser.searches().then(|| compile(|| objective(&tried))?.item());
            let place = |error: Error| error.within(format_args!("step {step}"));
            let loss = match self.optimiser.descend(&mut input, |x, _| objective(x.value())) {
                Ok(loss) => loss.item()?,
                Err(error) if step > 1 && optim::is_overflow(&error) => {
                    (design.ending, design.overflow) = (Ending::Diverged, Some(place(error)));
                    break;
                }
                Err(error) => return Err(place(error)),
            };
            if let Some(stall) = self.optimiser.stall() {
                (design.ending, design.stall) = (Ending::Stalled, Some(stall));
                break;
            }
            design.consider(tried, before.unwrap_or(Ok(loss))?);
            input.set(self.projected(input.value())?);
        }
        let mut loss_at = |x: &Tensor| compile(|| objective(x))?.item();
        let last = loss_at(input.value())?;
        design.consider(input.value().clone(), last);
        if design.ending == Ending::Completed && is_above(last, design.losses[0], FAR) {
            // The objective need not be defined at zero.
            let blank = loss_at(&self.projected(&input.value().zeros_like())?).unwrap_or(f64::NAN);
            if is_no_better(last, blank) {
                design.ending = Ending::Diverged;
            }
        }
        Ok(design)
    }

    fn projected(&self, x: &Tensor) -> Result<Tensor> {
        let Some((low, high)) = &self.bounds else { return Ok(x.clone()) };
        let fitted = |bound: &Tensor| bound.cast(x.dtype()).broadcast_to(x.dims());
        compile(|| Ok(x.clamp(fitted(low), fitted(high))))
            .map_err(|error| error.within("the bounds"))
    }
}
