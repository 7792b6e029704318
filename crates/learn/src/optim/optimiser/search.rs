//! The steps of an optimiser whose method evaluates the objective itself, as a line search does.

use tritonia_core::internal::{elements, is_tracing};
use tritonia_core::tensors::leaves;
use tritonia_core::{DType, Result, Tensor, Tensors, bail, compile, ensure};

use super::step::{INSIDE_A_TRANSFORM, check_loss};
use super::{Algorithm, Optimiser};
use crate::nn::{self, Context, Gradients, Module};
use crate::optim::{Method, Objective, QuasiNewton, Residuals, Stall, no_residuals};

impl From<QuasiNewton> for Optimiser {
    fn from(method: QuasiNewton) -> Self {
        Self::from_method(method)
    }
}

/// One evaluation of the objective, with the copy of the model that it was made on.
struct Trial<M, T> {
    position: Vec<f64>,
    loss: f64,
    result: (M, T),
}

impl Optimiser {
    /// Leaves each step to `method`. It takes no clips, regularisers, decay or schedules, and its
    /// rate is always 1.
    pub fn from_method(method: impl Method + 'static) -> Self {
        Self::with_algorithm(Algorithm::Method(Box::new(method)), 1.0)
    }

    /// Whether it was made from a [`Method`].
    #[doc(hidden)]
    pub fn searches(&self) -> bool {
        self.method().is_some()
    }

    /// Counts a step that a task has taken by itself.
    #[doc(hidden)]
    pub fn count_step(&mut self) {
        self.steps += 1;
    }

    /// See [`QuasiNewton::objective_changed`]. An optimiser with a rule need not be told.
    pub fn objective_changed(&mut self) {
        if let Algorithm::Method(method) = &mut self.algorithm {
            method.objective_changed();
        }
    }

    /// Why the last step did not move, if it was a line search and did not.
    pub fn stall(&self) -> Option<Stall> {
        self.method()?.stall()
    }

    pub(super) fn method(&self) -> Option<&dyn Method> {
        match &self.algorithm {
            Algorithm::Rule(_) => None,
            Algorithm::Method(method) => Some(method.as_ref()),
        }
    }

    /// Refuses a line search that cannot take this many parameters in a run with checkpoints, or its
    /// other settings.
    #[doc(hidden)]
    pub fn check_size(&self, parameters: usize) -> Result<()> {
        self.check_run(parameters, 1, true)
    }

    /// The same for a run of so many steps, which may keep no checkpoint.
    pub(crate) fn check_run(&self, parameters: usize, steps: usize, is_saved: bool) -> Result<()> {
        let Some(method) = self.method() else { return Ok(()) };
        let additions = self.clips.len() + self.regularisers.len() + self.schedules.len();
        ensure!(
            additions == 0 && self.decay == 0.0,
            "a line search follows the loss's own gradient and chooses its own steps, so it takes \
             no clip, regulariser, decay or schedule: add any penalty to the loss"
        );
        method.check(parameters, steps, is_saved)
    }

    pub(super) fn search_down<M: Module + Clone, Y: Tensors>(
        &mut self,
        model: &mut M,
        mut loss: impl FnMut(&M, &mut Context) -> Result<Y>,
    ) -> Result<Y> {
        let context = self.contexts();
        let evaluate = |draft: &mut M| {
            let (result, gradients, updates) = compile(|| {
                let mut cx = context();
                let (result, gradients) = nn::gradients(draft, &mut cx, &mut loss)?;
                Ok((result, gradients, cx.updates(draft)))
            })?;
            updates.apply(draft)?;
            Ok((leaves(&result)[0].item()?, gradients, result))
        };
        let result;
        (*model, result) = self.step_by(model, evaluate, no_residuals)?;
        Ok(result)
    }

    /// One step of any optimiser, for a caller that forms the gradients itself. `evaluate` is given a
    /// copy of the model for each trial, whose buffers it may update, and returns the loss, its
    /// gradients and anything else. The result is the model after the step, and that last part.
    #[doc(hidden)]
    pub fn step_by<'r, M: Module + Clone, T>(
        &mut self,
        model: &M,
        mut evaluate: impl FnMut(&mut M) -> Result<(f64, Gradients, T)>,
        residuals: impl Fn() -> Result<Box<dyn Residuals + 'r>>,
    ) -> Result<(M, T)> {
        ensure!(!is_tracing(), "{INSIDE_A_TRANSFORM}");
        if !self.searches() {
            let mut draft = model.clone();
            let (loss, gradients, extra) = evaluate(&mut draft)?;
            check_loss(loss)?;
            return self.follow(&mut draft, &gradients).map(|()| (draft, extra));
        }
        let count = model.parameter_count();
        self.check_run(count, 1, false)?;
        let Algorithm::Method(method) = &mut self.algorithm else {
            bail!("it is not a line search")
        };
        let mut x = position_of(model, method.position())?;
        let mut try_at = |x: &[f64]| -> Result<_> {
            let mut draft = model.clone();
            move_to(&mut draft, x)?;
            let (loss, gradients, extra) = evaluate(&mut draft)?;
            Ok((Trial { position: x.to_vec(), loss, result: (draft, extra) }, gradients))
        };
        // A step nearly always ends at its lowest trial or its last, which then need no repeating.
        let (mut lowest, mut last) = (None::<Trial<M, T>>, None);
        let loss = &mut |x: &[f64], gradient: &mut [f64]| {
            let fits = x.len() == count && gradient.len() == count;
            ensure!(fits, Argument: "the objective has {count} parameters");
            last = None;
            let (trial, gradients) = try_at(x)?;
            gradient.copy_from_slice(&joined(gradients.tensors())?);
            let loss = trial.loss;
            let is_lowest = loss < lowest.as_ref().map_or(f64::INFINITY, |lowest| lowest.loss);
            *(if is_lowest { &mut lowest } else { &mut last }) = Some(trial);
            Ok(loss)
        };
        let residuals = &|| residuals().map(|residuals| residuals as Box<dyn Residuals>);
        method.step(&mut x, &mut Objective { loss, residuals })?;
        let end = match last.into_iter().chain(lowest).find(|trial| trial.position == x) {
            Some(trial) => trial,
            None => try_at(&x)?.0,
        };
        check_loss(end.loss)?;
        self.steps += 1;
        Ok(end.result)
    }
}

fn joined(tensors: &[Tensor]) -> Result<Vec<f64>> {
    let mut all = Vec::new();
    for tensor in tensors {
        match tensor.dtype() {
            DType::F32 => all.extend(elements::<f32>(tensor)?.iter().map(|&x| f64::from(x))),
            _ => all.extend_from_slice(elements(tensor)?),
        }
    }
    Ok(all)
}

/// The trainable parameters as one vector. That is `last` if they are its roundings to f32.
fn position_of(model: &impl Module, last: &[f64]) -> Result<Vec<f64>> {
    let own = joined(&nn::trainable_values(model))?;
    let rounded = |(&own, &last): (&f64, &f64)| own == last || own == f64::from(last as f32);
    let unmoved = own.len() == last.len() && own.iter().zip(last).all(rounded);
    Ok(if unmoved { last.to_vec() } else { own })
}

/// Copies on the host, which for a small model is much quicker than recording slices.
fn move_to(model: &mut impl Module, mut position: &[f64]) -> Result<()> {
    let mut values = nn::trainable_values(model);
    for value in &mut values {
        let shape = value.shape();
        let own;
        (own, position) = position.split_at(shape.iter().product());
        *value = match value.dtype() {
            DType::F32 => Tensor::new(&own.iter().map(|&x| x as f32).collect::<Vec<_>>(), shape)?,
            _ => Tensor::new(own, shape)?,
        };
    }
    nn::set_trainable_values(model, values);
    Ok(())
}
