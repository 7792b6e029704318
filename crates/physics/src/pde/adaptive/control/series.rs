//! Solving a window with a series: raising the degrees whose last coefficients are largest, and
//! cutting the window when time needs too many.

use tritonia_core::Result;
use tritonia_learn::optim::marquardt::{Iterate, Marquardt};

use super::passes::{Outcome, Pass};
use super::{Attempt, Controller, Next};
use crate::pde::adaptive::basis::{Basis, Function, Space};
use crate::pde::adaptive::estimate::Piece;
use crate::pde::adaptive::fit::Fit;
use crate::pde::statistics::dot;

/// The most coefficients, for a linear problem and for any other.
const LONGEST: [usize; 2] = [5200, 3400];
const OVERSAMPLING: f64 = 2.4;
/// A step ends after this much work, so that it can be interrupted.
const STEP_WORK: f64 = 5e11;
/// The least and the most degree in time.
const TIME_DEGREES: [usize; 2] = [12, 32];
const MOST_WINDOWS: usize = 20_000;
/// How many times the aim a window may be wrong, if the series cannot be longer.
const RELAXED: f64 = 3.0;
const ROUNDING: f64 = 1e-14;

/// For each variable, the size of the outermost coefficients that lie in its direction.
fn tails(space: &Space, function: &Function) -> Vec<f64> {
    let (degrees, all) = (&function.basis.degrees, space.coefficients(&function.basis));
    let of_variable = |variable: usize| {
        let mut lower = degrees.clone();
        lower[variable] -= (degrees[variable] / 8).max(2).min(degrees[variable] - 1);
        let lost = all.iter().filter(|own| space.radius(&own.index, &lower) >= 1.0);
        lost.fold(0.0, |sum, own| {
            let lean = own.index[variable] as f64 / degrees[variable] as f64;
            (function.parameters[own.position] * lean * lean).hypot(sum)
        })
    };
    (0..degrees.len()).map(of_variable).collect()
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

impl Controller<'_> {
    fn time(&self) -> Option<usize> {
        self.space().posed.time.as_ref().map(|time| time.variable)
    }

    /// Cubic cost makes short windows of a low degree the cheapest, unless there are few coefficients.
    fn with_time_limited(&self, mut degrees: Vec<usize>) -> Vec<usize> {
        if let Some(time) = self.time() {
            let others =
                degrees.iter().product::<usize>() / degrees[time] * self.space().posed.fields();
            degrees[time] =
                degrees[time].min((900 / others).clamp(TIME_DEGREES[0], TIME_DEGREES[1]));
        }
        degrees
    }

    fn length(&self, degrees: &[usize]) -> usize {
        let whole = degrees.iter().map(|&own| own as f64).product::<f64>();
        if whole > 1e5 {
            usize::MAX
        } else {
            self.space().active(&Basis::new(degrees.to_vec(), Vec::new())).len()
        }
    }

    fn longest(&self) -> usize {
        LONGEST[usize::from(!self.space().posed.is_linear)]
    }

    /// Low ones, or enough for the waves in the problem's own expressions.
    fn first_degrees(&self) -> Vec<usize> {
        let (posed, count) = (&self.space().posed, self.space().posed.variables());
        let low = vec![[16, 10, 7, 5, 4][count - 1]; count];
        let waves =
            Vec::from_iter(posed.system.terms().flat_map(|term| term.residual.waves(count)));
        let needed = posed.system.domain.variables.iter().enumerate().map(|(n, range)| {
            let half = 0.5
                * range.width()
                * largest(&Vec::from_iter(waves.iter().map(|own| own[n].abs())));
            let degree = if range.is_periodic { 0.64 * half + 2.0 } else { 1.1 * half + 3.0 };
            low[n].max(degree.min(1e4) as usize)
        });
        let needed = self.with_time_limited(needed.collect());
        if 2 * self.length(&needed).min(1 << 20) < self.longest() { needed } else { low }
    }

    pub(super) fn begin_series(&mut self, window: [f64; 2]) -> Result<Attempt> {
        let (space, is_linear) = (self.space(), self.space().posed.is_linear);
        let Some(earlier) = self.earlier(window) else {
            let function =
                self.first_function(Basis::new(self.first_degrees(), Vec::new()), window)?;
            return Ok(self.attempt(function, if is_linear { 1e-15 } else { 1e-3 }, OVERSAMPLING));
        };
        // Degrees fall again where a solution has become smoother.
        let (tails, mut degrees) =
            (tails(space, &earlier.function), earlier.function.basis.degrees.clone());
        for (n, own) in degrees.iter_mut().enumerate().filter(|(n, _)| self.time() != Some(*n)) {
            let target = self.state.pass.as_ref().map_or(0.0, |pass| pass.target);
            *own -= if tails[n] < 1e-2 * target && *own > 8 { *own / 8 } else { 0 };
        }
        let function = space.moved(
            &space.held(&earlier.function, window),
            Basis::new(degrees, Vec::new()),
            None,
        );
        Ok(self.attempt(function, if is_linear { 1e-15 } else { 1e-10 }, OVERSAMPLING))
    }

    pub(super) fn fit_series(&mut self, attempt: &mut Attempt, pass: &mut Pass) -> Result<Outcome> {
        let posed = &self.space().posed;
        let marquardt = Marquardt { damping: attempt.damping, relief: 20.0, chords: 16 };
        let (is_linear, most) = (posed.is_linear, if self.marches() { 12 } else { 30 });
        let is_enough = |count: u32, [old, new]: [&Iterate; 2], fit: &Fit, now: &Marquardt| {
            let step = Vec::from_iter(old.x.iter().zip(&new.x).map(|(a, b)| a - b));
            let is_near = is_linear || dot(&step, &step) < 1e-4;
            let is_undamped = now.damping < 1e-11;
            match count {
                _ if is_near && is_undamped || new.loss < ROUNDING * ROUNDING => Some(true),
                _ if new.loss > 0.95 * old.loss && (is_undamped || count > 4) => Some(true),
                _ if count == most || fit.plans.work > STEP_WORK => Some(false),
                _ => None,
            }
        };
        let share =
            if posed.system.domain.is_box() && posed.interfaces.is_empty() { 0.25 } else { 0.6 };
        let round = self.fit(attempt, marquardt, share, &is_enough)?;
        attempt.damping = attempt.damping.clamp(1e-15, 1e-3);
        let patience = if posed.has_measurements() {
            10
        } else if self.marches() {
            2
        } else {
            4
        };
        if !round.is_settled && attempt.steps_unchanged < patience {
            return Ok(Outcome::Going);
        }
        if !round.is_settled && self.marches() && round.last > 1e-4 {
            return Ok(self.cut(attempt, pass, 0.25));
        }
        attempt.defects.push(round.last);
        let tail = largest(&tails(self.space(), &attempt.function));
        let noise = 1e-2
            * self.state.losses.iter().sum::<f64>().sqrt()
            * f64::from(posed.has_measurements());
        let is_resolved = tail < (1e-2 * pass.target).max(1e-3 * round.last).max(10.0 * ROUNDING);
        if round.last * pass.ratio <= pass.target.max(noise) || is_resolved || self.is_hopeless(&[])
        {
            attempt.next = Next::Estimate;
            return Ok(Outcome::Going);
        }
        Ok(self.grow(attempt, pass))
    }

    pub(super) fn judge_series(
        &mut self,
        piece: Piece,
        attempt: &mut Attempt,
        pass: &mut Pass,
    ) -> Outcome {
        // One that can grow no more may still be good enough to go on from.
        let is_last = attempt.next == Next::Finish;
        if is_last && (!self.marches() || piece.local > RELAXED * self.goal.aim()) {
            return Outcome::GivenUp((!self.marches()).then(|| piece.into()), false);
        }
        pass.target = if is_last { pass.target.max(2.0 * piece.local) } else { pass.target };
        let (tails, target) = (tails(self.space(), &piece.function), Self::target(pass, &piece));
        let is_stuck = attempt.last_error.is_some_and(|last| piece.local > 0.5 * last)
            && (piece.local < 1e-8 || largest(&tails) < 1e-3 * piece.defect);
        pass.ratio = (piece.local / piece.defect.max(ROUNDING)).clamp(1e-4, 1e6);
        (attempt.next, attempt.last_error) = (Next::Fit, Some(piece.local));
        // Within a long window, an instability can grow from an error that no basis shows.
        if self.marches()
            && piece.condition * piece.defect > 1e-3
            && piece.condition > 1e3
            && attempt.cuts < 3
            && !self.is_hopeless(&[])
        {
            attempt.cuts += 1;
            return self.cut(attempt, pass, 0.25);
        }
        if piece.local > target && !is_stuck && !self.is_hopeless(std::slice::from_ref(&piece)) {
            return self.grow(attempt, pass);
        }
        let Some(time) = self.time() else { return Outcome::Accepted(piece.into()) };
        let of_time = piece.local * tails[time] / largest(&tails).max(ROUNDING);
        let degree = piece.function.basis.degrees[time];
        let is_highest =
            self.with_time_limited(raised(&piece.function.basis.degrees, time))[time] == degree;
        let factor = (0.2 * target.max(piece.local * f64::from(is_stuck)) / of_time.max(1e-16))
            .powf(1.0 / degree as f64);
        let factor = factor.clamp(if is_highest { 0.8 } else { 1.5 }, 3.0);
        // A window that a jump of the forcing has cut short says little about the next.
        pass.span = (factor * piece.span()).max(if factor > 1.0 { pass.span } else { 0.0 });
        let windows = (self.left_by(&self.state.pieces) - piece.span()) / pass.span;
        let windows = if factor > 1.3 { windows.min(3.0 + 3.0 * windows.ln_1p()) } else { windows };
        let cost = (self.state.work - attempt.started).min(6.0 * attempt.iteration_work);
        let is_costly = self.state.work + cost * windows > pass.limit
            && self.state.work - pass.started > 0.02 * self.goal.work();
        match windows > 0.5
            && (is_costly || self.state.pieces.len() >= MOST_WINDOWS)
            && !self.is_hopeless(std::slice::from_ref(&piece))
        {
            true => Outcome::GivenUp(Some(piece.into()), true),
            false => Outcome::Accepted(piece.into()),
        }
    }

    /// Goes on in a window of this share of the length, from where the attempt's began.
    fn cut(&mut self, attempt: &mut Attempt, pass: &mut Pass, share: f64) -> Outcome {
        let (space, [from, to]) = (self.space(), attempt.function.frame.window);
        pass.span = share * (to - from).abs();
        if pass.span < 1e-11 * from.abs().max(1e-3 * self.left_by(&[]))
            || self.state.work > pass.limit
        {
            return Outcome::GivenUp(None, self.state.work > pass.limit);
        }
        let (window, basis) = (self.window(pass.span), attempt.function.basis.clone());
        let start = match self.earlier(window) {
            _ if attempt.defects.last().is_some_and(|defect| *defect < 1e-2)
                && attempt.cuts == 0 =>
            {
                space.shifted(&attempt.function, window)
            }
            Some(earlier) => space.held(&earlier.function, window),
            None => space.restarted(&attempt.function, window),
        };
        attempt.function = space.moved(&start, basis, None);
        (attempt.steps_unchanged, attempt.last_error, attempt.defects) = (0, None, Vec::new());
        attempt.damping = attempt.damping.min(1e-6);
        Outcome::Going
    }

    fn grow(&mut self, attempt: &mut Attempt, pass: &mut Pass) -> Outcome {
        let (space, old) = (self.space(), attempt.function.basis.clone());
        let tails = tails(space, &attempt.function);
        let mut degrees = old.degrees.clone();
        for variable in (0..degrees.len()).filter(|&n| tails[n] >= 0.15 * largest(&tails)) {
            degrees = raised(&degrees, variable);
        }
        let degrees = self.with_time_limited(degrees);
        let defect = attempt.defects.last().copied().unwrap_or(1.0);
        if let Some(time) =
            self.time().filter(|&n| degrees[n] <= old.degrees[n] && tails[n] >= largest(&tails))
        {
            let share =
                (0.2 * pass.target / (defect * pass.ratio)).powf(1.0 / degrees[time] as f64);
            return self.cut(
                attempt,
                pass,
                if defect > 1e-2 { 0.25 } else { share.clamp(0.25, 0.8) },
            );
        }
        let gains = Vec::from_iter(attempt.defects.windows(2).rev().map(|own| own[0] / own[1]));
        let length = self.length(&degrees);
        // Near a singularity, each growth gains the same small factor.
        let is_slow = |gain: &f64| (1.1..3.5).contains(gain) || defect < 1e-3 && *gain < 1.1;
        let is_algebraic =
            defect < 3e-2 && gains.len() >= 2 && gains[..2].iter().all(is_slow) && length > 500;
        // At a front, converged fits gain steadily, but far too slowly ever to arrive.
        let is_front = attempt.damping < 1e-13
            && length > 600
            && gains.get(..3).is_some_and(|gains| {
                let needed = (defect * pass.ratio / self.goal.aim()).ln() / largest(gains).ln();
                gains.iter().all(|gain| *gain > 1.08)
                    && needed > 6.0 * self.longest() as f64 / length as f64
            });
        let is_singular = !space.posed.corners.is_empty() && length > 300;
        let iterations = if space.posed.is_linear { 1.0 } else { 3.0 };
        let windows = if self.marches() {
            (self.left_by(&self.state.pieces) / pass.span).clamp(1.0, 5.0)
        } else {
            1.0
        };
        let cost = windows * (iterations + 2.0) * 3.3 * (length as f64).powi(3);
        let is_promising = self.marches() || gains.first().is_some_and(|gain| *gain > 8.0);
        let limit = if is_promising { pass.limit } else { 0.2 * pass.limit };
        let is_unsuited = is_algebraic || is_front || is_singular || length > self.longest();
        if is_unsuited || self.state.work + cost > limit {
            let is_near = defect * pass.ratio < RELAXED * self.goal.aim()
                && attempt.last_error.is_none_or(|own| own < RELAXED * self.goal.aim());
            if self.marches() && !is_near || defect > 3e-2 {
                return Outcome::GivenUp(None, !is_unsuited);
            }
            attempt.next = Next::Finish;
            return Outcome::Going;
        }
        attempt.function = space.moved(&attempt.function, Basis::new(degrees, Vec::new()), None);
        self.plans.charge_for(&old, &attempt.function.basis);
        attempt.steps_unchanged = 0;
        attempt.damping = attempt.damping.min(if defect < 1e-2 { 1e-12 } else { 1e-6 });
        Outcome::Going
    }
}

fn raised(degrees: &[usize], variable: usize) -> Vec<usize> {
    let (mut degrees, share) = (degrees.to_vec(), [0.6, 0.33, 0.25][(degrees.len() - 1).min(2)]);
    degrees[variable] += ((share * degrees[variable] as f64) as usize).max(2);
    degrees
}
