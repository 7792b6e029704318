//! Keeps NaN and infinity in a model's inputs from ending as plausible numbers.

use tritonia_core::internal::current;
use tritonia_core::{Result, Tensor};
use tritonia_learn::nn::{Context, Model, Module, Param};

/// Makes results NaN where an input is not finite.
///
/// Inputs and outputs are multiplied by 1 or NaN. That changes no other result, and reaches the
/// gradient, also past a saturated `tanh` or the zero slope of a ReLU.
#[derive(Clone)]
pub struct Guard {
    /// Whether each input has to be finite. A mask need not.
    pub checked: Vec<bool>,
    /// Whether such a value spoils its whole sample, or only the vertices that it reaches.
    pub by_sample: bool,
}

impl Guard {
    /// `model` with this guard around each call.
    pub fn around<M: Model>(self, model: M) -> Guarded<M> {
        Guarded { model, guard: self }
    }

    /// The results of `run` for `inputs`.
    pub fn call(
        &self,
        inputs: &[Tensor],
        run: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        // Zero times a number is NaN just if the number is not finite.
        let zeros = inputs.iter().enumerate().map(|(position, x)| {
            let is_checked = self.checked.get(position) == Some(&true);
            (is_checked && x.dtype().is_float()).then(|| x.stop_gradient() * 0.0)
        });
        let zeros: Vec<_> = zeros.collect();
        let factors = if self.by_sample { sample_factors(&zeros) } else { None };
        let of_samples = |x: &Tensor| scaled_by_row(x, factors.as_ref()?);
        let inputs = inputs.iter().zip(&zeros).map(|(x, zeros)| match zeros {
            Some(zeros) => of_samples(x).unwrap_or_else(|| x * (zeros + 1.0)),
            None => x.clone(),
        });
        let outputs = run(&inputs.collect::<Vec<_>>())?;
        let output = |y: Tensor| match y.dtype().is_float() {
            true => {
                of_samples(&y).unwrap_or_else(|| &y * y.equal(&y).select(y.ones_like(), f64::NAN))
            }
            false => y,
        };
        Ok(outputs.into_iter().map(output).collect())
    }
}

/// A model inside its [`Guard`]. Its parameters keep their paths.
#[derive(Clone)]
pub struct Guarded<M> {
    model: M,
    guard: Guard,
}

impl<M: Module> Module for Guarded<M> {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.model.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.model.visit_mut(visitor);
    }
}

impl<M: Model> Model for Guarded<M> {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        cx.compile(|cx| self.guard.call(inputs, |inputs| self.model.call(inputs, cx)))
    }
}

/// 1 or NaN for each sample, if all inputs have the samples on their first axis.
fn sample_factors(zeros: &[Option<Tensor>]) -> Option<Tensor> {
    let mut total = None::<Tensor>;
    for zeros in zeros.iter().flatten() {
        if let Some(own) = total.as_ref().filter(|_| zeros.dims().first() == Some(&1.into())) {
            // All samples share this input.
            total = Some(own + zeros.sum().cast(own.dtype()));
            continue;
        }
        let rows = current(zeros.dims().first()?);
        let sums = if zeros.rank() == 1 { zeros.clone() } else { zeros.flatten(1).sum_over(1) };
        total = Some(match total {
            Some(total) if current(&total.dim(0)) != rows => return None,
            Some(total) => &total + sums.cast(total.dtype()),
            None => sums,
        });
    }
    total.map(|total| total + 1.0)
}

/// `x` times `factors`, if it has a row for each.
fn scaled_by_row(x: &Tensor, factors: &Tensor) -> Option<Tensor> {
    let has_rows = current(x.dims().first()?) == current(&factors.dim(0));
    let shape = factors.dims().into_iter().chain((1..x.rank()).map(|_| 1.into()));
    has_rows.then(|| x * factors.cast(x.dtype()).reshape(shape))
}
