//! Levenberg-Marquardt, as an optimiser.

mod blocks;
pub mod marquardt;
mod sketch;

use std::collections::BTreeMap;

use blocks::{Blocks, Curvature};
use marquardt::{Iterate, Marquardt};
use tritonia_core::internal::NormalEquations;
use tritonia_core::{Result, Rng, Tensor, bail, ensure, memory};

use super::{Method, Objective, Optimiser, Stall};

const STATE: &str = "numbers";
const FIRST_DAMPING: f64 = 1e-2;
const SKETCH_RANK: usize = 128;

/// Gauss-Newton with Levenberg's damping, for a loss that is a sum of squares: a PDE's, or a fit's
/// with [`Mse`](crate::loss::Mse).
///
/// It never stores the Jacobian. Up to [`GaussNewton::DENSE_LIMIT`] parameters it sums and factors the
/// normal equations, and above that it solves them by conjugate gradients, with a sketch as the
/// preconditioner.
///
/// ```
/// use tritonia::nn::Linear;
/// use tritonia::optim::GaussNewton;
/// use tritonia::{DType, Rng, data::Arrays, loss::Mse, train::Trainer};
///
/// let mut rng = Rng::new(0);
/// let x = rng.normal([50, 2], DType::F64);
/// let data = Arrays::new([x.clone()], [x.sum_over(1).reshape([50, 1])])?;
/// let mut model = Linear::new(2, 1, DType::F64, &mut rng)?;
/// Trainer::new(Mse, GaussNewton::new()).epochs(10).fit(&mut model, &data)?;
/// assert!((model.weight() - 1).abs().max().item()? < 1e-9);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "Levenberg-Marquardt", alias = "least_squares")]
#[derive(Clone, Debug)]
#[must_use]
pub struct GaussNewton {
    damping: f64,
    sketch: Option<usize>,
    steps: u64,
    is_stalled: bool,
}

impl Default for GaussNewton {
    fn default() -> Self {
        Self::new()
    }
}

impl GaussNewton {
    /// The most parameters for which the normal equations are formed.
    pub const DENSE_LIMIT: usize = 6000;

    /// It finds its own damping.
    pub fn new() -> Self {
        Self { damping: FIRST_DAMPING, sketch: None, steps: 0, is_stalled: false }
    }

    tritonia_core::setters! {
        /// Uses conjugate gradients for a model of any size, with a sketch of this rank. A large
        /// model gets 128 by default.
        pub fn sketch(rank: usize) { sketch: Some(rank) }
    }

    fn rank(&self, parameters: usize) -> Option<usize> {
        self.sketch.or((parameters > Self::DENSE_LIMIT).then_some(SKETCH_RANK))
    }
}

impl From<GaussNewton> for Optimiser {
    fn from(method: GaussNewton) -> Self {
        Self::from_method(method)
    }
}

impl Method for GaussNewton {
    fn name(&self) -> &str {
        "gauss_newton"
    }

    fn step(&mut self, x: &mut [f64], objective: &mut Objective) -> Result<()> {
        let (curvature, chords) = match self.rank(x.len()) {
            Some(rank) => (Curvature::Sketched(rank, Rng::new(self.steps), None), 1),
            None => (Curvature::Dense(NormalEquations::new(x.len())?), 6),
        };
        let residuals = objective.residuals()?;
        let problem = &mut Blocks::new(residuals.as_ref(), curvature);
        let start = Iterate::at(x.to_vec(), problem)?;
        ensure!(start.loss.is_finite(), NotFinite: "the loss is {} where the step starts", start.loss);
        let mut marquardt = Marquardt { damping: self.damping, relief: 3.0, chords };
        let end = if start.loss > 0.0 { marquardt.step(&start, problem)? } else { None };
        (self.damping, self.steps) = (marquardt.damping, self.steps + 1);
        self.is_stalled = end.is_none();
        x.copy_from_slice(&end.unwrap_or(start).x);
        Ok(())
    }

    fn stall(&self) -> Option<Stall> {
        self.is_stalled.then_some(Stall::NoDecrease)
    }

    fn objective_changed(&mut self) {
        self.is_stalled = false;
    }

    fn check(&self, parameters: usize, _: usize, _: bool) -> Result<()> {
        ensure!(parameters > 0, "there are no trainable parameters");
        let Some(rank) = self.rank(parameters) else { return NormalEquations::check(parameters) };
        ensure!((1..=2048).contains(&rank), "a sketch has a rank of 1 to 2048, not {rank}");
        let what = format_args!("the sketch of {parameters} parameters (use a lower `sketch`)");
        memory::ensure_fits(40.0 * rank as f64 * parameters as f64, what)
    }

    fn state(&self) -> BTreeMap<String, Tensor> {
        let numbers = [self.damping, self.steps as f64, self.is_stalled.into()];
        [(STATE.into(), Tensor::vector(&numbers))].into()
    }

    fn restore(&mut self, state: &BTreeMap<String, Tensor>) -> Result<()> {
        match state.get(STATE).map(Tensor::to_vec::<f64>).transpose()?.as_deref() {
            Some(&[damping, steps, is_stalled]) if damping > 0.0 && damping.is_finite() => {
                (self.damping, self.steps) = (damping, steps as u64);
                self.is_stalled = is_stalled != 0.0;
                Ok(())
            }
            _ => bail!("the state of Gauss-Newton is damaged"),
        }
    }
}
