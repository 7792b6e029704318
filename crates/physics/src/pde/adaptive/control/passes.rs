//! The order of passes, and the windows within one.
//!
//! A series comes first, since it is either cheap or soon shown not to be. A network then takes over
//! from where that stopped: in one window, and then in as many as the budget pays for.

use serde::{Deserialize, Serialize};

use super::{Controller, Total};
use crate::pde::adaptive::estimate::Piece;

/// A run whose error is above this has not solved its problem, and gets a longer budget.
pub(in crate::pde::adaptive) const USABLE: f64 = 1e-2;
/// In budgets: that for a network, and for a series that makes its way through time.
const LONG: f64 = 8.0;
const LONG_MARCH: f64 = 32.0;
/// The part of a budget that a network gets for all of the time at once.
const WHOLE_SHARE: f64 = 0.15;
const WINDOWS_PER_BUDGET: f64 = 8.0;
/// In more variables, a series has too many terms.
const MOST_SERIES_VARIABLES: usize = 5;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Pass {
    pub is_series: bool,
    /// The error that each window may add.
    pub target: f64,
    /// The work at which it began, and by which it should end.
    pub started: f64,
    pub limit: f64,
    /// The length of its next window.
    pub span: f64,
    /// What a defect of 1 has turned out to mean as an error.
    pub ratio: f64,
    /// Whether it may cut windows that fail.
    pub may_cut: bool,
    /// Whether the last window has been cut, and none accepted since.
    pub has_cut: bool,
    /// Whether it starts afresh, from equations with more viscosity.
    pub is_gentle: bool,
}

/// What the passes so far have shown.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Tally {
    series: Series,
    series_passes: u32,
    network_passes: u32,
    /// Of the last pass that has ended.
    cost: f64,
    target: f64,
    aim: f64,
    windows: usize,
    /// Whether that pass was no better than the one before.
    is_stuck: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
enum Series {
    #[default]
    Untried,
    Complete,
    /// It might succeed with more work.
    Costly,
    Unsuited,
}

impl Tally {
    pub fn is_first_network(&self) -> bool {
        self.network_passes == 0
    }
}

/// What a step has come to.
pub(super) enum Outcome {
    Going,
    Accepted(Box<Piece>),
    /// The series has given up, perhaps with a piece that is better than none. It is `true` if only
    /// the work was lacking.
    GivenUp(Option<Box<Piece>>, bool),
    /// The window is to be tried again, at the pass's new span.
    Cut,
}

impl Controller<'_> {
    /// The stretches of time to be solved, each from its start. A steady problem has one of its own.
    fn legs(&self) -> &[[f64; 2]] {
        self.space().posed.time.as_ref().map_or(&[[0.0, 1.0]], |time| &time.legs)
    }

    pub(super) fn marches(&self) -> bool {
        self.space().posed.time.is_some()
    }

    /// How much time these pieces leave to be solved.
    pub(super) fn left_by(&self, pieces: &[Piece]) -> f64 {
        let all = self.legs().iter().map(|[from, to]| (to - from).abs()).sum::<f64>();
        (all - pieces.iter().map(Piece::span).sum::<f64>()).max(0.0)
    }

    /// Where the next window starts, and the end of its leg.
    fn stretch(&self) -> Option<[f64; 2]> {
        let Some(last) = self.state.pieces.last() else { return Some(self.legs()[0]) };
        let [from, to] = last.function.frame.window;
        let leg = self.legs().iter().position(|[start, end]| (end > start) == (to > from))?;
        if to == self.legs()[leg][1] {
            self.legs().get(leg + 1).copied()
        } else {
            Some([to, self.legs()[leg][1]])
        }
    }

    /// The next window, of about this length. It ends where a forcing jumps, and leaves no sliver.
    pub(super) fn window(&self, span: f64) -> [f64; 2] {
        let [from, end] = self.stretch().unwrap_or(self.legs()[0]);
        let least = 1e-10 * (end - from).abs();
        let breaks = self.space().posed.time.iter().flat_map(|time| &time.breaks).copied();
        let ahead = breaks.filter(|at| (at - from) * (end - at) > 0.0 && (at - from).abs() > least);
        let end = ahead.min_by(|a, b| (a - from).abs().total_cmp(&(b - from).abs())).unwrap_or(end);
        match (end - from).abs() / span {
            ..1.1 => [from, end],
            ..2.0 => [from, from.midpoint(end)],
            _ => [from, from + span.copysign(end - from)],
        }
    }

    /// How much of the run is done, roughly.
    pub fn fraction(&self) -> f64 {
        let limit = self.state.pass.as_ref().map_or(0.0, |pass| pass.limit).max(self.goal.work());
        (self.state.work / limit).min(1.0)
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.state.steps >= self.goal.steps
    }

    /// Whether more work cannot help.
    pub fn is_hopeless(&self, pieces: &[Piece]) -> bool {
        let posed = &self.space().posed;
        let is_free = |own: &Piece| own.is_undetermined() && own.defect < 1e-3;
        posed.lack.is_some()
            || self.state.is_homogeneous
            || !posed.is_ordinary && pieces.iter().any(is_free)
    }

    /// A run that is resumed with a lower tolerance needs a new series.
    fn series(&self) -> Series {
        match self.state.tally.series {
            Series::Complete if self.goal.aim() < self.state.tally.aim => Series::Untried,
            series => series,
        }
    }

    pub(super) fn next_pass(&self) -> Option<Pass> {
        let (tally, best, work, budget) =
            (&self.state.tally, &self.state.best, self.state.work, self.goal.work());
        let (total, marches) = (Total::of(best), self.marches());
        let (error, tolerance) = (total.worst(), self.goal.aim().max(0.05 * total.noise()));
        if !best.is_empty() && (error <= tolerance || self.is_hopeless(best) || self.is_overdue()) {
            return None;
        }
        let is_unusable = !best.is_empty() && error > USABLE.max(tolerance);
        let pass = |is_series, target, limit, span| {
            let ratio = if is_series { 0.03 } else { 0.3 };
            Pass { is_series, target, started: work, limit, span, ratio, ..Pass::default() }
        };
        let (all, rest) = (self.left_by(&[]), self.left_by(&self.state.prefix));
        let suits_series =
            self.goal.is_open && self.space().posed.variables() <= MOST_SERIES_VARIABLES;
        let march_limit = if is_unusable { LONG_MARCH * budget } else { budget };
        match self.series() {
            Series::Untried if suits_series && marches => {
                return Some(pass(true, 0.03 * tolerance, 0.9 * budget, all));
            }
            Series::Untried if suits_series => {
                return Some(pass(true, tolerance, 0.7 * budget, all));
            }
            Series::Complete => {
                let target = (tally.target * 0.1 * tolerance / error).max(1e-13);
                let gains = marches
                    && !tally.is_stuck
                    && target < 0.3 * tally.target
                    && tally.target < 0.1 * tolerance;
                let is_paid = work + 2.0 * tally.cost < march_limit;
                return (gains && is_paid).then(|| pass(true, target, march_limit, all));
            }
            Series::Costly if is_unusable && marches && tally.series_passes == 1 => {
                return Some(pass(true, 0.01 * tolerance, march_limit, all));
            }
            _ => {}
        }
        let limit = if is_unusable && tally.network_passes > u32::from(marches) {
            LONG * budget
        } else {
            budget
        };
        // A larger budget goes half into more windows, and half into better ones.
        let (left, root) = (limit - work, self.goal.in_budgets().sqrt().max(1.0));
        match tally.network_passes {
            0 if marches => {
                Some(pass(false, 0.7 * tolerance, work + WHOLE_SHARE * budget / root, rest))
            }
            0 => Some(pass(false, tolerance, budget.max(work + 0.5 * budget), rest)),
            passes if !marches => {
                let is_gentle = is_unusable && passes == 1 && self.space().posed.has_viscosity;
                // Each further pass ends with an estimate, which may show that the long budget is not needed.
                let limit = limit.min(work + 2.0 * budget);
                (left > 0.3 * budget && (!tally.is_stuck || is_gentle))
                    .then(|| Pass { is_gentle, ..pass(false, tolerance, limit, rest) })
            }
            passes => {
                let limit = if passes == 1 { limit.max(work + 0.6 * budget) } else { limit };
                let needed = tally.windows as f64 * (error / tolerance).powf(0.4).max(2.0);
                let windows = needed
                    .min(
                        WINDOWS_PER_BUDGET * (limit - work) / budget
                            * root.min(self.goal.in_budgets()),
                    )
                    .max(1.0)
                    .ceil();
                let is_paid = passes == 1
                    || limit - work > 1.2 * tally.cost && (!tally.is_stuck || is_unusable);
                let target = 0.5 * tolerance / windows.sqrt();
                is_paid
                    .then(|| Pass { may_cut: true, ..pass(false, target, limit, rest / windows) })
            }
        }
    }

    pub(super) fn long_limit(&self) -> f64 {
        LONG * self.goal.work()
    }

    pub(super) fn conclude(&mut self, outcome: Outcome) {
        let (piece, series) = match outcome {
            Outcome::Going => return,
            Outcome::Cut => (None, None),
            Outcome::Accepted(piece) => (Some(piece), None),
            Outcome::GivenUp(piece, is_costly) => {
                (piece, Some(if is_costly { Series::Costly } else { Series::Unsuited }))
            }
        };
        self.state.attempt = None;
        self.state.pieces.extend(piece.map(|piece| *piece));
        let is_whole = !self.state.pieces.is_empty() && self.stretch().is_none();
        let Some(pass) = self.state.pass.take_if(|_| is_whole || series.is_some()) else { return };
        let pieces = std::mem::take(&mut self.state.pieces);
        let was_complete = self.series() == Series::Complete;
        let (tally, before) = (&mut self.state.tally, Total::of(&self.state.best).worst());
        if pass.is_series {
            // A series that has covered the range keeps its standing if a stricter one fails.
            tally.series = series.filter(|_| !was_complete).unwrap_or(Series::Complete);
            tally.series_passes += 1;
        } else {
            tally.network_passes += 1;
            tally.windows = pieces.len() - self.state.prefix.len();
        }
        tally.aim = self.goal.aim();
        (tally.cost, tally.target) = (self.state.work - pass.started, pass.target);
        let error = if is_whole { Total::of(&pieces).worst() } else { f64::INFINITY };
        tally.is_stuck = error > 0.7 * before && (pass.is_series || tally.network_passes > 1);
        if is_whole && (error < before || self.state.best.is_empty()) {
            self.state.best = pieces;
        } else if !is_whole && self.left_by(&pieces) < self.left_by(&self.state.prefix) {
            self.state.prefix = pieces;
        }
    }
}
