//! One step: the gradients are computed, clipped and regularised in one plan, and then followed.

use tritonia_core::internal::{is_on_a_device, is_tracing};
use tritonia_core::tensors::leaves;
use tritonia_core::{Error, Result, Tensor, Tensors, bail, compile, ensure};

use super::Optimiser;
use crate::nn::{self, Context, Gradients, Module, Updates};
use crate::optim::Rule;
use crate::optim::rules::check_size;

pub(super) const INSIDE_A_TRANSFORM: &str =
    "a step compiles itself: call it outside `compile` and transforms";

impl Optimiser {
    /// Takes one step down `loss`, and returns the loss from before the step.
    ///
    /// The closure calls the model that it is given, and returns one number. The forward pass and
    /// the gradient run as one compiled plan.
    ///
    /// A line search calls the closure for each trial, and returns the loss from after the step. If
    /// the closure is not the function that it was, call [`Optimiser::objective_changed`] first.
    ///
    /// # Errors
    /// If the closure fails, or the loss or an updated parameter is NaN or infinite, the error names
    /// the step, and the model and the optimiser are as they were.
    pub fn step<M: Module + Clone>(
        &mut self,
        model: &mut M,
        loss: impl FnMut(&M, &mut Context) -> Result<Tensor>,
    ) -> Result<f64> {
        self.step_with(model, loss)?.item()
    }

    /// As [`Optimiser::step`], for a closure that returns the loss and further tensors after it,
    /// such as its parts or the predictions.
    pub fn step_with<M: Module + Clone, Y: Tensors>(
        &mut self,
        model: &mut M,
        loss: impl FnMut(&M, &mut Context) -> Result<Y>,
    ) -> Result<Y> {
        self.descend(model, loss).map_err(|error| self.at_step(error))
    }

    /// Takes one step along gradients from elsewhere, such as a sum over several batches.
    pub fn apply(&mut self, model: &mut impl Module, gradients: &Gradients) -> Result<()> {
        self.follow(model, gradients).map_err(|error| self.at_step(error))
    }

    pub(crate) fn at_step(&self, error: Error) -> Error {
        error.within(format_args!("step {}", self.steps + 1))
    }

    /// [`Optimiser::step_with`], for a caller that names the place of an error itself.
    pub(crate) fn descend<M: Module + Clone, Y: Tensors>(
        &mut self,
        model: &mut M,
        loss: impl FnMut(&M, &mut Context) -> Result<Y>,
    ) -> Result<Y> {
        if self.searches() {
            return self.search_down(model, loss);
        }
        if is_on_a_device() {
            return self.descend_on_device(model, loss, &mut || ());
        }
        let rate = self.checked_rate()?;
        let (result, gradients, updates) =
            compile(|| self.differentiate(model, &mut self.context(), loss))?;
        check_loss(leaves(&result)[0].item()?)?;
        self.update(model, &gradients, rate)?;
        updates.apply(model)?;
        Ok(result)
    }

    /// Records the result of `loss`, the gradients that the rule is to follow, and new buffers.
    pub(super) fn differentiate<M: Module + Clone, Y: Tensors>(
        &self,
        model: &M,
        cx: &mut Context,
        loss: impl FnOnce(&M, &mut Context) -> Result<Y>,
    ) -> Result<(Y, Vec<Tensor>, Updates)> {
        let (result, gradients) = nn::gradients(model, cx, loss)?;
        Ok((result, self.adjusted(model, &gradients)?, cx.updates(model)))
    }

    /// [`Optimiser::apply`], for a caller that names the place of an error itself.
    pub(super) fn follow(&mut self, model: &mut impl Module, gradients: &Gradients) -> Result<()> {
        let rate = self.checked_rate()?;
        let gradients = self.adjusted(model, gradients)?;
        self.update(model, &gradients, rate)
    }

    pub(super) fn rule(&self) -> Result<&dyn Rule> {
        self.algorithm.rule()
    }

    pub(super) fn checked_rate(&self) -> Result<f64> {
        ensure!(!is_tracing(), "{INSIDE_A_TRANSFORM}");
        self.schedules.iter().try_for_each(|(_, schedule)| schedule.check())?;
        let rate = self.learning_rate();
        check_size("the learning rate", rate)?;
        check_size("the decoupled decay", self.decay)?;
        Ok(rate)
    }

    /// The gradients after the clips, with those of the regularisers.
    fn adjusted(&self, model: &impl Module, gradients: &Gradients) -> Result<Vec<Tensor>> {
        let parameters = parameters_for(model, gradients)?;
        let mut adjusted = gradients.tensors().to_vec();
        if self.clips.is_empty() && self.regularisers.is_empty() {
            return Ok(adjusted);
        }
        compile(|| {
            self.clips.iter().try_for_each(|clip| clip.clip(&mut adjusted))?;
            for ((path, value), gradient) in parameters.iter().zip(&mut adjusted) {
                for regulariser in &self.regularisers {
                    if let Some(penalty) = regulariser.gradient(path, value)? {
                        *gradient += penalty;
                    }
                }
            }
            Ok(adjusted)
        })
    }

    pub(super) fn has_pure_adjustments(&self) -> bool {
        self.clips.iter().all(|clip| clip.is_pure())
            && self.regularisers.iter().all(|regulariser| regulariser.is_pure())
    }
}

pub(super) fn check_loss(loss: f64) -> Result<()> {
    ensure!(
        loss.is_finite(),
        NotFinite: "the loss is {loss}: lower the learning rate, scale the data, or look for a logarithm, \
         root or division outside its domain"
    );
    Ok(())
}

/// The path and value of the parameter that each gradient belongs to.
fn parameters_for<'a>(
    model: &impl Module,
    gradients: &'a Gradients,
) -> Result<Vec<(&'a str, Tensor)>> {
    let (mut given, mut parameters, mut unmatched) = (gradients.iter(), Vec::new(), None);
    model.visit(&mut |own, param| {
        if param.is_trainable() && unmatched.is_none() {
            let value = param.value();
            match given.next() {
                Some((path, gradient)) if path == own && gradient.shape() == value.shape() => {
                    parameters.push((path, value.clone()));
                }
                _ => unmatched = Some(own.to_owned()),
            }
        }
    });
    if let Some(path) = unmatched.or_else(|| given.next().map(|(path, _)| path.to_owned())) {
        bail!("the gradients do not match the model's trainable parameters at `{path}`");
    }
    ensure!(!parameters.is_empty(), "the model has no trainable parameters");
    Ok(parameters)
}
