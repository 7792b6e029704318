//! One iteration of Levenberg-Marquardt, for any sum of squares.
//!
//! Forming and factoring the normal equations costs far more than a residual. So each factor also
//! serves chord steps, which bend the step along the curved valleys of a network's loss. The first is
//! the geodesic acceleration of Transtrum and Sethna (2012).

use tritonia_core::Result;

/// Beyond this, a step is too short to tell from rounding.
const MOST_DAMPING: f64 = 1e12;
/// Below this, the damping is lost in rounding the Jacobian.
const LEAST_DAMPING: f64 = 1e-24;
/// A chord step must lower the loss to this share for another to be tried.
const CHORD_GAIN: f64 = 0.985;

/// Residuals `r(x)` with the Jacobian `J`, and a diagonal metric `D` for the damping.
pub trait LeastSquares {
    /// This rank's residuals, and the sum of squares over all ranks.
    fn residuals(&mut self, x: &[f64]) -> Result<(Vec<f64>, f64)>;

    /// Takes `J` at `x` for the calls that follow, and gives `D`.
    fn linearise(&mut self, x: &[f64]) -> Result<Vec<f64>>;

    /// `J'r`, over all ranks.
    fn pull_back(&mut self, residuals: &[f64]) -> Result<Vec<f64>>;

    /// Prepares to solve with `J'J + diag(shift)`. It is false if rounding has made that indefinite.
    fn factor(&mut self, shift: &[f64]) -> Result<bool>;

    /// Divides by that matrix.
    fn solve(&mut self, right: &mut [f64]) -> Result<()>;
}

/// The state between iterations, and how boldly they go.
#[derive(Clone, Copy, Debug)]
pub struct Marquardt {
    /// The factor on the metric.
    pub damping: f64,
    /// What a step that succeeds divides it by.
    pub relief: f64,
    /// The most chord steps for one factor.
    pub chords: usize,
}

/// A point with its residuals.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Iterate {
    pub x: Vec<f64>,
    pub residuals: Vec<f64>,
    pub loss: f64,
}

impl Iterate {
    /// Evaluates `problem` at `x`.
    pub fn at(x: Vec<f64>, problem: &mut dyn LeastSquares) -> Result<Self> {
        let (residuals, loss) = problem.residuals(&x)?;
        Ok(Self { x, residuals, loss })
    }
}

impl Marquardt {
    /// An iterate with a lower loss than `start`, if any damping gives one.
    pub fn step(
        &mut self,
        start: &Iterate,
        problem: &mut dyn LeastSquares,
    ) -> Result<Option<Iterate>> {
        let metric = problem.linearise(&start.x)?;
        let gradient = problem.pull_back(&start.residuals)?;
        let (mut growth, first) = (4.0, self.damping);
        while self.damping <= MOST_DAMPING {
            let shift: Vec<_> = metric.iter().map(|entry| entry * self.damping).collect();
            if problem.factor(&shift)? {
                let end = self.descend(start, gradient.clone(), &shift, problem)?;
                if end.loss < start.loss {
                    self.damping = LEAST_DAMPING.max(self.damping / self.relief);
                    return Ok(Some(end));
                }
            }
            (self.damping, growth) = (self.damping * growth, growth * 2.0);
        }
        self.damping = first;
        Ok(None)
    }

    /// The best of the damped step and its chord steps.
    fn descend(
        &self,
        start: &Iterate,
        mut right: Vec<f64>,
        shift: &[f64],
        problem: &mut dyn LeastSquares,
    ) -> Result<Iterate> {
        let moved = |from: &[f64], right: &mut [f64], problem: &mut dyn LeastSquares| {
            problem.solve(right)?;
            Iterate::at(from.iter().zip(right).map(|(x, step)| x - *step).collect(), problem)
        };
        let mut best = moved(&start.x, &mut right, problem)?;
        for _ in 0..self.chords {
            if !best.loss.is_finite() {
                break;
            }
            right = problem.pull_back(&best.residuals)?;
            for (((right, shift), now), then) in
                right.iter_mut().zip(shift).zip(&best.x).zip(&start.x)
            {
                *right += shift * (now - then);
            }
            let (next, before) = (moved(&best.x, &mut right, problem)?, best.loss);
            if next.loss < before {
                best = next;
            }
            if best.loss >= CHORD_GAIN * before {
                break;
            }
        }
        Ok(best)
    }
}
