//! The steps of an optimiser that searches along a line.

use tritonia_core::internal::{elements, is_tracing};
use tritonia_core::tensors::leaves;
use tritonia_core::{DType, Result, Tensor, Tensors, bail, compile, ensure};

use super::{Method, Optimiser};
use crate::nn::{self, Context, Gradients, Module};
use crate::optim::{QuasiNewton, Stall};

/// While a checkpoint is written, the curvature is also there as a tensor and as the file's bytes.
const SAVED_COPIES: f64 = 3.0;

/// Such an optimiser takes no clips, regularisers, decay or schedules, and its rate is always 1.
impl From<QuasiNewton> for Optimiser {
    fn from(method: QuasiNewton) -> Self {
        Self::with_method(Method::Search(Box::new(method)), 1.0)
    }
}

impl Optimiser {
    /// Whether it was made from a [`QuasiNewton`].
    #[doc(hidden)]
    pub fn searches(&self) -> bool {
        self.line_search().is_some()
    }

    /// See [`QuasiNewton::objective_changed`]. Other optimisers need not be told.
    pub fn objective_changed(&mut self) {
        if let Method::Search(method) = &mut self.method {
            method.objective_changed();
        }
    }

    /// Why the last step did not move, if it was a line search and did not.
    pub fn stall(&self) -> Option<Stall> {
        self.line_search()?.stall()
    }

    pub(super) fn line_search(&self) -> Option<&QuasiNewton> {
        match &self.method {
            Method::Rule(_) => None,
            Method::Search(method) => Some(method),
        }
    }

    /// Refuses a line search that cannot take this many parameters in a run with checkpoints, or its
    /// other settings.
    #[doc(hidden)]
    pub fn check_size(&self, parameters: usize) -> Result<()> {
        self.check_run(parameters, 1, true)
    }

    /// The same for a run of so many steps, which may keep no checkpoint.
    #[doc(hidden)]
    pub fn check_run(&self, parameters: usize, steps: usize, is_saved: bool) -> Result<()> {
        let Some(method) = self.line_search() else { return Ok(()) };
        let additions = self.clips.len() + self.regularisers.len() + self.schedules.len();
        ensure!(
            additions == 0 && self.decay == 0.0,
            "a line search follows the loss's own gradient and chooses its own steps, so it takes \
             no clip, regulariser, decay or schedule: add any penalty to the loss"
        );
        method.check_size(parameters)?;
        method.check_memory(parameters, steps, if is_saved { SAVED_COPIES } else { 1.0 })
    }

    pub(super) fn search_down<M: Module + Clone, Y: Tensors>(
        &mut self,
        model: &mut M,
        mut loss: impl FnMut(&M, &mut Context) -> Result<Y>,
    ) -> Result<Y> {
        let context = self.contexts();
        self.search(model, |draft| {
            let (result, gradients, updates) = compile(|| {
                let mut cx = context();
                let (result, gradients) = nn::gradients(draft, &mut cx, &mut loss)?;
                Ok((result, gradients, cx.updates(draft)))
            })?;
            updates.apply(draft)?;
            Ok((leaves(&result)[0].item()?, gradients, result))
        })
    }

    /// One line search. `evaluate` is given a copy of the model for each trial, whose buffers it
    /// may update, and returns the loss, its gradients and anything else. The copy that is accepted
    /// replaces the model.
    #[doc(hidden)]
    pub fn search<M: Module + Clone, T>(
        &mut self,
        model: &mut M,
        mut evaluate: impl FnMut(&mut M) -> Result<(f64, Gradients, T)>,
    ) -> Result<T> {
        ensure!(!is_tracing(), "{}", super::step::INSIDE_A_TRANSFORM);
        self.check_run(model.parameter_count(), 1, false)?;
        let Method::Search(method) = &mut self.method else { bail!("it is not a line search") };
        let mut x = position_of(model, method.position())?;
        let (accepted, extra) = method.step_with(&mut x, |x, gradient| {
            let mut draft = model.clone();
            move_to(&mut draft, x)?;
            let (loss, gradients, extra) = evaluate(&mut draft)?;
            gradient.copy_from_slice(&joined(gradients.tensors())?);
            Ok((loss, (draft, extra)))
        })?;
        *model = accepted;
        self.steps += 1;
        Ok(extra)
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
