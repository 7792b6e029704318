//! Optimisers that estimate the curvature and search along a line.

mod curvature;
mod saved;
mod search;

use std::collections::BTreeMap;
use std::fmt;

use tritonia_core::{Result, Tensor, ensure, memory};

use super::{Method, Objective, Stall};
pub(super) use curvature::dot;
use curvature::{InverseHessian, Pair, combined, norm};
use search::{Trial, search};

/// While a checkpoint is written, the curvature is also there as a tensor and as the file's bytes.
const SAVED_COPIES: f64 = 3.0;

/// How the inverse Hessian is updated.
#[derive(Clone, Copy, PartialEq)]
enum Update {
    /// L-BFGS, with this many pairs.
    Limited(usize),
    Bfgs,
    Broyden,
}

#[derive(Clone, PartialEq)]
struct Point {
    position: Vec<f64>,
    loss: f64,
    gradient: Vec<f64>,
}

/// L-BFGS, BFGS or self-scaled Broyden, each with a strong Wolfe line search. On a smooth loss that
/// stays the same from step to step, they reach many more digits than Adam.
///
/// It steps a vector of f64s. For a model, a [`Trainer`](crate::train::Trainer) or a checkpoint,
/// make it an [`Optimiser`](super::Optimiser) with `into`.
///
/// ```
/// use tritonia::optim::QuasiNewton;
///
/// let rosenbrock = |x: &[f64], gradient: &mut [f64]| {
///     let (valley, offset) = (x[1] - x[0] * x[0], x[0] - 1.0);
///     gradient.copy_from_slice(&[2.0 * offset - 400.0 * x[0] * valley, 200.0 * valley]);
///     Ok(100.0 * valley * valley + offset * offset)
/// };
/// let (mut x, mut optimiser) = ([-1.2, 1.0], QuasiNewton::broyden());
/// while optimiser.stall().is_none() {
///     optimiser.step(&mut x, rosenbrock)?;
/// }
/// assert!((x[0] - 1.0).abs() < 1e-12);
/// # Ok::<(), tritonia::Error>(())
/// ```
pub struct QuasiNewton {
    update: Update,
    /// The number of parameters that `curvature` is for.
    size: usize,
    curvature: InverseHessian,
    /// Where the last step ended, unless the objective has changed since.
    known: Option<Point>,
    /// Whether the objective has been seen to repeat its result, so that `known` can be trusted.
    steady: bool,
    /// What the last step took off the loss.
    decrease: f64,
    stall: Option<Stall>,
    evaluations: u64,
}

impl QuasiNewton {
    /// The most parameters that BFGS and Broyden take. Their matrix then fills 400 MB.
    pub const DENSE_LIMIT: usize = 10_000;

    fn new(update: Update) -> Self {
        Self {
            update,
            size: 0,
            curvature: InverseHessian::default(),
            known: None,
            steady: false,
            decrease: 0.0,
            stall: None,
            evaluations: 0,
        }
    }

    /// L-BFGS, which remembers the last `history` steps in two vectors each.
    pub fn lbfgs(history: usize) -> Self {
        Self::new(Update::Limited(history))
    }

    /// BFGS, with a dense inverse Hessian that starts as the identity.
    pub fn bfgs() -> Self {
        Self::new(Update::Bfgs)
    }

    /// The self-scaled Broyden method of Urban, Stefanou and Pons (arXiv 2405.04230). It costs what
    /// BFGS does, and takes physics-informed networks much further.
    pub fn broyden() -> Self {
        Self::new(Update::Broyden)
    }

    /// Moves `x` to a lower loss, and returns that loss. `objective` returns the loss at its first
    /// argument, and writes the gradient to its second. It is called once in most steps.
    ///
    /// A trial that gives NaN or infinity is shortened. If a direction leads nowhere, the step
    /// follows the gradient and the estimate of the curvature starts afresh. If that fails too,
    /// `x` stays and [`QuasiNewton::stall`] says why.
    ///
    /// # Errors
    /// If `objective` fails, or is not finite at `x` itself, or `x` is too long for a dense method.
    /// `x` is then as it was.
    pub fn step(
        &mut self,
        x: &mut [f64],
        mut objective: impl FnMut(&[f64], &mut [f64]) -> Result<f64>,
    ) -> Result<f64> {
        self.check_size(x.len())?;
        self.check_memory(x.len(), self.curvature.pairs.len() + 1, 1.0)?;
        if self.size != x.len() {
            (self.size, self.curvature) = (x.len(), InverseHessian::default());
        }
        let mut evaluations = 0;
        let outcome = self.advance(x, &mut |position| {
            evaluations += 1;
            let mut gradient = vec![0.0; position.len()];
            let loss = objective(&position, &mut gradient)?;
            Ok(Point { position, loss, gradient })
        });
        self.evaluations += evaluations;
        let end = outcome?;
        x.copy_from_slice(&end.position);
        Ok(self.known.insert(end).loss)
    }

    /// Says that the loss is now another function, as after drawing new points. The next step
    /// evaluates it anew where it starts, and keeps what it knows of the curvature.
    pub fn objective_changed(&mut self) {
        (self.known, self.stall) = (None, None);
    }

    /// Why the last step did not move, if it did not.
    pub fn stall(&self) -> Option<Stall> {
        self.stall
    }

    /// How often the objective has been called.
    pub fn evaluations(&self) -> u64 {
        self.evaluations
    }

    fn check_size(&self, size: usize) -> Result<()> {
        ensure!(size > 0, "there are no trainable parameters");
        ensure!(self.update != Update::Limited(0), "L-BFGS needs a history of at least 1");
        ensure!(
            size <= Self::DENSE_LIMIT || matches!(self.update, Update::Limited(_)),
            "`{}` takes at most {} parameters, and its matrix for these {size} would fill {:.1} GB: \
             use L-BFGS (`lbfgs`) or a smaller model",
            self.name(),
            Self::DENSE_LIMIT,
            4e-9 * (size as f64).powi(2)
        );
        Ok(())
    }

    /// Refuses a curvature of which so many `copies` would pass the memory limit after these steps.
    fn check_memory(&self, size: usize, steps: usize, copies: f64) -> Result<()> {
        let (bytes, advice) = match self.update {
            Update::Limited(history) => {
                (16.0 * size as f64 * history.min(steps) as f64, "a shorter `history`")
            }
            _ => (4.0 * (size as f64).powi(2), "`lbfgs`"),
        };
        let (name, saved) = (self.name(), if copies > 1.0 { " and its checkpoint" } else { "" });
        let what = format_args!(
            "`{name}`'s curvature of {size} parameters{saved} (use {advice} or a smaller model)"
        );
        memory::ensure_fits(copies * bytes, what)
    }

    fn advance(&mut self, x: &[f64], evaluate: &mut Evaluate) -> Result<Point> {
        let known = self.known.take().filter(|known| known.position == x);
        if let Some(start) = known.as_ref().filter(|_| self.steady && self.stall.is_none())
            && let Some(end) = self.descend(start, evaluate)?
        {
            return Ok(end);
        }
        let start = evaluate(x.to_vec())?;
        ensure!(
            start.loss.is_finite() && start.gradient.iter().all(|slope| slope.is_finite()),
            NotFinite: "the loss is {}{} where the line search starts: look for a logarithm, root or \
             division outside its domain",
            start.loss,
            if start.loss.is_finite() { ", but its gradient is not finite" } else { "" }
        );
        if let Some(known) = known {
            self.steady = known == start;
            if self.steady && self.stall.is_some() {
                return Ok(start);
            }
        }
        Ok(self.descend(&start, evaluate)?.unwrap_or(start))
    }

    /// A lower point, or else `None` with the reason in `self.stall`.
    fn descend(&mut self, start: &Point, evaluate: &mut Evaluate) -> Result<Option<Point>> {
        let gradient = &start.gradient;
        let mut found = Err(Stall::ZeroGradient);
        if !self.curvature.is_identity() {
            let ascent = self.curvature.times(self.update, gradient)?;
            // Expect about the last decrease again (Nocedal and Wright, equation 3.60).
            let guess = 2.02 * self.decrease / dot(gradient, &ascent);
            let scaled = matches!(self.update, Update::Limited(_));
            let first = if scaled || guess <= 0.0 { 1.0 } else { guess.min(1.0) };
            found = search_against(&ascent, first, start, evaluate)?;
        }
        if found.is_err() {
            found = search_against(gradient, (1.01 / norm(gradient)).min(1.0), start, evaluate)?;
            // Otherwise the estimate is not to blame, and may serve a changed objective.
            if found.is_ok() {
                self.curvature = InverseHessian::default();
            }
        }
        self.stall = found.as_ref().err().copied();
        let Ok((length, end)) = found else { return Ok(None) };
        let step = combined(1.0, &end.position, -1.0, &start.position);
        let change = combined(1.0, &end.gradient, -1.0, gradient);
        let predicted = -length * dot(&step, gradient);
        self.curvature.learn(self.update, Pair { step, change, predicted });
        self.decrease = start.loss - end.loss;
        Ok(Some(end))
    }
}

impl Method for QuasiNewton {
    fn name(&self) -> &str {
        match self.update {
            Update::Limited(_) => "lbfgs",
            Update::Bfgs => "bfgs",
            Update::Broyden => "broyden",
        }
    }

    fn step(&mut self, x: &mut [f64], objective: &mut Objective) -> Result<()> {
        QuasiNewton::step(self, x, |x, gradient| objective.evaluate(x, gradient)).map(drop)
    }

    fn stall(&self) -> Option<Stall> {
        self.stall
    }

    fn objective_changed(&mut self) {
        QuasiNewton::objective_changed(self);
    }

    fn position(&self) -> &[f64] {
        self.known.as_ref().map_or(&[], |known| &known.position)
    }

    fn check(&self, parameters: usize, steps: usize, is_saved: bool) -> Result<()> {
        self.check_size(parameters)?;
        self.check_memory(parameters, steps, if is_saved { SAVED_COPIES } else { 1.0 })
    }

    fn state(&self) -> BTreeMap<String, Tensor> {
        self.saved_state().into()
    }

    fn restore(&mut self, state: &BTreeMap<String, Tensor>) -> Result<()> {
        *self = self.restored(state)?;
        Ok(())
    }
}

type Evaluate<'a> = dyn FnMut(Vec<f64>) -> Result<Point> + 'a;

/// The length of a step and its end, or why there is none.
type Found<T> = std::result::Result<(f64, T), Stall>;

/// Searches from `start` in the direction opposite to `ascent`.
fn search_against(
    ascent: &[f64],
    first: f64,
    start: &Point,
    evaluate: &mut Evaluate,
) -> Result<Found<Point>> {
    let slope = -dot(&start.gradient, ascent);
    if !(f64::MIN..0.0).contains(&slope) {
        return Ok(Err(if slope.is_finite() { Stall::ZeroGradient } else { Stall::NotFinite }));
    }
    search(Trial { length: 0.0, loss: start.loss, slope }, first, |length| {
        let point = evaluate(combined(1.0, &start.position, -length, ascent))?;
        Ok((point.loss, -dot(&point.gradient, ascent), point))
    })
}

impl fmt::Debug for QuasiNewton {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("QuasiNewton").field("method", &self.name()))
            .field("evaluations", &self.evaluations)
            .field("stall", &self.stall)
            .finish_non_exhaustive()
    }
}
