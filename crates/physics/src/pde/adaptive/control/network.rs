//! Solving a window with a network: training it on new points again and again, and widening it when
//! it stalls, for as long as its share of the budget lasts.

use tritonia_core::Result;
use tritonia_learn::optim::marquardt::{LeastSquares, Marquardt};

use super::passes::{Outcome, Pass, USABLE};
use super::{Attempt, Controller, Next};
use crate::pde::adaptive::basis::{Basis, Frame, Function};
use crate::pde::adaptive::estimate::Piece;
use crate::pde::adaptive::fit::Fit;
use crate::pde::adaptive::noise::first_factors;
use crate::pde::adaptive::points::Draw;

const DEPTH: usize = 3;
const OVERSAMPLING: [f64; 2] = [3.0, 10.0];
/// What an estimate costs, in iterations.
const ESTIMATE_COST: f64 = 5.0;
/// A gentle pass starts with so much more viscosity.
const FIRST_VISCOSITY: f64 = 15.0;
/// What each stage of that divides the viscosity by.
const THINNING: f64 = 1.6;
/// The narrowest layer, for one field of one variable.
const WIDTH: usize = 12;
/// On each draw of points.
const ITERATIONS: u32 = 6;
/// Of the points, which follow the residuals and the leverages.
const ADAPTIVE_SHARE: f64 = 0.7;
/// A network that gains less than this in four steps is widened.
const STALLED_GAIN: f64 = 1.45;
/// What the budget must pay for: in a window that is halved, and with a network that is widened.
const LEAST_ITERATIONS: [f64; 2] = [50.0, 90.0];
/// How much more work the first two periods of a forcing get than later ones.
const EARLY_WEIGHT: f64 = 8.0;
/// The share of a usable error that each window of the longest passes may add.
const PRESSED_SHARE: f64 = 0.35;
const MOST_PARAMETERS: usize = 4000;

/// The network among these pieces whose window holds a time.
fn covering(pieces: &[Piece], time: f64) -> Option<&Piece> {
    pieces.iter().find(|own| {
        let [from, to] = own.function.frame.window;
        (time - from) * (time - to) <= 0.0 && !own.function.basis.widths.is_empty()
    })
}

impl Controller<'_> {
    fn first_widths(&self) -> Vec<usize> {
        let posed = &self.space().posed;
        let width = WIDTH + 2 * (posed.fields() - 1).min(6) + posed.variables().min(8) - 1;
        self.goal.widths.clone().unwrap_or_else(|| vec![width; DEPTH])
    }

    /// The period of the forcing, with the sign of the march, if windows can repeat with it.
    fn period(&self) -> Option<f64> {
        let time = self.space().posed.time.as_ref().filter(|time| time.legs.len() == 1)?;
        time.period.map(|period| period.copysign(time.legs[0][1] - time.legs[0][0]))
    }

    /// The network that has solved this pass one period before a time, moved on by that period.
    fn echo(&self, time: f64) -> Option<Function> {
        let period = self.period()?;
        let mut function = covering(&self.state.pieces, time - period)?.function.clone();
        function.frame.window = function.frame.window.map(|own| own + period);
        Some(function)
    }

    /// The share of what is left of the work that a window gets. Errors of the start last longest, and
    /// the first periods of a forcing are the start of all others.
    fn share(&self, [from, to]: [f64; 2]) -> f64 {
        let (span, left) = ((to - from).abs(), self.left_by(&self.state.pieces));
        let Some(period) = self.period().map(f64::abs) else {
            let weight = if self.state.pieces.len() == self.state.prefix.len() { 2.0 } else { 1.0 };
            return (weight * span / (left + (weight - 1.0) * span)).min(1.0);
        };
        let worth = |time: f64| time + EARLY_WEIGHT * time.min(2.0 * period);
        let (all, done) = (self.left_by(&[]), self.left_by(&[]) - left);
        ((worth(done + span) - worth(done)) / (worth(all) - worth(done))).min(1.0)
    }

    /// Starts from whichever network that is at hand fits the next window best.
    pub(super) fn begin_network(&mut self, pass: &Pass) -> Result<Attempt> {
        let (space, mut window) = (self.space(), self.window(pass.span));
        let done = self.left_by(&[]) - self.left_by(&self.state.pieces);
        // Once the start has died away, the windows of the period before suit this one.
        if self.period().is_some_and(|period| done >= 2.0 * period.abs() && !pass.has_cut)
            && let Some(echo) = self.echo(window[0] + 1e-6 * (window[1] - window[0]))
        {
            let span = (echo.frame.window[1] - window[0]).abs();
            let whole = (echo.frame.window[1] - echo.frame.window[0]).abs();
            let (end, span) = (
                self.window(f64::INFINITY)[1],
                if span < 0.3 * whole { span + whole } else { span },
            );
            window[1] = if (end - window[0]).abs() < 1.1 * span {
                end
            } else {
                window[0] + span.copysign(end - window[0])
            };
        }
        let (earlier, middle) = (self.earlier(window), window[0].midpoint(window[1]));
        let parent =
            covering(&self.state.best, middle).filter(|own| own.local < 0.1 || !self.marches());
        let parents = parent
            .filter(|_| !pass.is_gentle)
            .map(|own| own.function.clone())
            .into_iter()
            .chain(self.echo(middle));
        let mut candidates = Vec::from_iter(parents.map(|own| space.shifted(&own, window)));
        if let Some(Piece { function, .. }) =
            earlier.filter(|own| !own.function.basis.widths.is_empty())
        {
            let mut repeated = function.clone();
            repeated.frame.window = window;
            // In a sliver at the end of its window, a network is all but constant in time.
            let [from, to] = function.frame.window;
            let mut held = space.shifted(function, [to, to + 0.1 * (to - from)]);
            held.frame.window = window;
            candidates.extend([space.shifted(function, window), repeated, held]);
        }
        let earlier = earlier.map(|own| own.function.clone());
        // A network that has failed is often worn: its weights are large, and its steps short.
        let is_fresh = candidates.is_empty() || pass.has_cut;
        let mut attempt = if is_fresh {
            let basis = Basis::new(Vec::new(), self.first_widths());
            let mut function = self.fresh_network(basis, window, earlier.as_ref())?;
            function.frame.viscosity = if pass.is_gentle { FIRST_VISCOSITY } else { 0.0 };
            self.attempt(function, 1e-1, OVERSAMPLING[0])
        } else {
            let (function, loss) = self.fittest(candidates, earlier.as_ref())?;
            self.attempt(function, (1e-3 * loss).clamp(1e-15, 1e-2), OVERSAMPLING[0])
        };
        attempt.limit = self.state.work + (pass.limit - self.state.work) * self.share(window);
        Ok(attempt)
    }

    /// One with the sizes, and the unknowns, that earlier work has found.
    fn fresh_network(
        &mut self,
        basis: Basis,
        window: [f64; 2],
        earlier: Option<&Function>,
    ) -> Result<Function> {
        let trusted = self.state.best.iter().filter(|own| !self.marches() && own.local < 0.3);
        let Some(known) = earlier.or(trusted.map(|own| &own.function).next()) else {
            return self.first_function(basis, window);
        };
        let (space, rng) = (self.space(), &mut self.rng().stream(u64::MAX));
        let mut function = space.constant(Frame { window, ..known.frame.clone() });
        function.parameters = known.parameters[..function.parameters.len()].to_vec();
        let mut function = space.moved(&function, basis, Some(rng));
        space.perturb(&mut function, rng);
        self.plans.charge_for(&Basis::default(), &function.basis);
        Ok(function)
    }

    /// The candidate with the least loss, and that loss.
    fn fittest(
        &mut self,
        mut candidates: Vec<Function>,
        earlier: Option<&Function>,
    ) -> Result<(Function, f64)> {
        let (space, mut losses) = (self.space(), Vec::new());
        let Function { basis, frame, .. } = &candidates[0];
        let draw = Draw { space, basis, window: frame.window, oversampling: 2.0, points: None };
        let batches = draw.all(&self.state.densities, &self.rng().stream(u64::MAX))?;
        let factors = first_factors(&space.posed);
        for own in &candidates {
            let mut fit =
                Fit::new(&mut self.plans, own.clone(), batches.clone(), earlier, &factors, false)?;
            losses.push(fit.residuals(&fit.position())?.1);
        }
        let best = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        Ok((candidates.swap_remove(best.unwrap_or(0)), losses[best.unwrap_or(0)].min(1e6)))
    }

    pub(super) fn fit_network(
        &mut self,
        attempt: &mut Attempt,
        pass: &mut Pass,
    ) -> Result<Outcome> {
        let marquardt = Marquardt { damping: attempt.damping, relief: 3.0, chords: 16 };
        let round = self.fit(attempt, marquardt, ADAPTIVE_SHARE, &|count, _, _, _| {
            (count == ITERATIONS).then_some(false)
        })?;
        // A defect that rises on new points was lowered between the old ones.
        if let Some(last) = attempt.defects.last() {
            let factor = match round.first / last {
                2.5.. => 1.2,
                ..1.3 => 0.95,
                _ => 1.0,
            };
            attempt.oversampling =
                (attempt.oversampling * factor).clamp(OVERSAMPLING[0], OVERSAMPLING[1]);
            attempt.damping *= if round.first > 2.5 * last { 10.0 } else { 1.0 };
        }
        attempt.damping = attempt.damping.min(1e3);
        attempt.defects.push(round.last);
        // What the last so many steps have gained, by their better ends, since new points add noise.
        let gain = |steps: usize| match attempt.defects.len().checked_sub(steps + 2) {
            Some(first) if attempt.steps_unchanged as usize > steps => {
                let (then, now) = (&attempt.defects[first..], &attempt.defects[first + steps..]);
                then[0].max(then[1]) / now[0].min(now[1])
            }
            _ => f64::INFINITY,
        };
        let (gain, long_gain) = (gain(4), gain(8));
        let viscosity = &mut attempt.function.frame.viscosity;
        if *viscosity > 0.0 {
            if round.last < USABLE || gain < 1.5 {
                *viscosity = Some((1.0 + *viscosity) / THINNING - 1.0)
                    .filter(|own| *own > 0.15)
                    .unwrap_or(0.0);
                (attempt.steps_unchanged, attempt.damping) = (0, attempt.damping * 10.0);
            }
            return Ok(Outcome::Going);
        }
        let posed = &self.space().posed;
        let left = (attempt.limit - self.state.work) / attempt.iteration_work - ESTIMATE_COST;
        let is_young = attempt.defects[0] > 3e-2 && attempt.steps < 5;
        let noise = 0.1
            * self.state.losses.iter().sum::<f64>().sqrt()
            * f64::from(posed.has_measurements());
        let is_trapped = posed.has_viscosity
            && self.state.tally.is_first_network()
            && round.last > USABLE
            && gain < 1.15;
        let expected = round.last * pass.ratio;
        let is_late = attempt.steps >= 14 && expected > 2.0 * USABLE
            || attempt.steps >= 28 && expected > USABLE;
        let is_failing = pass.may_cut
            && (is_late || round.last > 0.1 && (gain < 2.0 || left < 3.0 && !is_young));
        if is_failing && self.cut_window(attempt, pass) {
            return Ok(Outcome::Cut);
        }
        if round.last * pass.ratio <= self.worthwhile(attempt, pass).max(noise)
            && attempt.steps_unchanged >= 2
        {
            attempt.next = Next::Estimate;
        } else if !is_young && (left < 3.0 || self.is_hopeless(&[]))
            || is_trapped
            || self.is_overdue()
            || gain < STALLED_GAIN && !self.widen(attempt, left) && long_gain < 1.08
        {
            attempt.next = Next::Finish;
        }
        Ok(Outcome::Going)
    }

    /// The error to aim at: the pass's, or a small part of what the window inherits anyway.
    fn worthwhile(&self, attempt: &Attempt, pass: &Pass) -> f64 {
        let fields =
            self.earlier(attempt.function.frame.window).into_iter().flat_map(|own| &own.fields);
        let inherited = fields.map(|own| own.error / own.size).fold(0.0, f64::max);
        // A pass that needs all of the long budget must save it for the windows that are hard.
        let least = if pass.limit >= self.long_limit() { PRESSED_SHARE * USABLE } else { 0.0 };
        pass.target.max((0.02 * inherited).min(1e-4)).max(least)
    }

    /// Halves the window, and allows the pass the long budget, if that can pay for such windows.
    fn cut_window(&self, attempt: &Attempt, pass: &mut Pass) -> bool {
        let [from, to] = attempt.function.frame.window;
        let work = (self.long_limit() - self.state.work) * self.share([from, from.midpoint(to)]);
        let is_paid = work > LEAST_ITERATIONS[0] * attempt.iteration_work && !self.is_overdue();
        if is_paid {
            let windows = 2.0 * self.left_by(&self.state.pieces) / (to - from).abs();
            let needed = self.state.work + 150.0 * attempt.iteration_work * windows;
            (pass.span, pass.has_cut) = (0.5 * (to - from).abs(), true);
            pass.limit = pass.limit.max(needed.min(self.long_limit()));
        }
        is_paid
    }

    /// Widens the network, if its widths are open and so many iterations at its size are `left`.
    fn widen(&mut self, attempt: &mut Attempt, left: f64) -> bool {
        let (space, old) = (self.space(), attempt.function.basis.clone());
        let basis = Basis::new(
            Vec::new(),
            old.widths.iter().map(|width| width + (width / 4).max(3)).collect(),
        );
        let cost = (space.length(&basis) as f64 / space.length(&old) as f64).powf(2.5);
        let is_paid = left / cost > LEAST_ITERATIONS[1] && space.length(&basis) <= MOST_PARAMETERS;
        if is_paid && self.goal.widths.is_none() {
            self.plans.charge_for(&old, &basis);
            attempt.function =
                space.moved(&attempt.function, basis, Some(&mut self.rng().stream(u64::MAX)));
            (attempt.steps_unchanged, attempt.damping) = (0, attempt.damping * 30.0);
        }
        attempt.steps_unchanged == 0
    }

    pub(super) fn judge_network(
        &mut self,
        piece: Piece,
        attempt: &mut Attempt,
        pass: &mut Pass,
    ) -> Outcome {
        pass.ratio = (1.3 * piece.local / piece.defect.max(1e-16)).clamp(1e-3, 1e4);
        let is_met = piece.local <= Self::target(pass, &piece).max(self.worthwhile(attempt, pass))
            || self.is_hopeless(std::slice::from_ref(&piece));
        if !is_met && attempt.next == Next::Estimate {
            attempt.next = Next::Fit;
            return Outcome::Going;
        }
        let (spent, share) = (self.state.work - attempt.started, attempt.limit - attempt.started);
        if pass.may_cut && piece.local > USABLE && self.cut_window(attempt, pass) {
            return Outcome::Cut;
        }
        let is_easy = is_met
            && spent < 0.4 * share
            && (attempt.steps <= 10 || pass.limit < self.long_limit());
        (pass.span, pass.has_cut) = (pass.span * if is_easy { 1.4 } else { 1.0 }, false);
        Outcome::Accepted(piece.into())
    }
}
