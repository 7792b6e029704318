//! Decides what to do next: which functions to fit in which window, when to judge them, and when to stop.
//!
//! A run is a list of passes, each of which covers the whole range of time with pieces. It keeps the
//! best. A step is one draw of points with some iterations on them, or one estimate. Between steps,
//! [`State`] is all there is, and costs are counted in work, so a seed fixes a run.

mod network;
mod passes;
mod series;
mod total;

pub(super) use passes::USABLE;
use serde::{Deserialize, Serialize};
pub(super) use total::Total;
use tritonia_core::{Result, Rng};
use tritonia_learn::optim::marquardt::{Iterate, Marquardt};

use super::basis::{Basis, Function, Space};
use super::estimate::{Estimator, Piece};
use super::fit::Fit;
use super::noise::{self, Factors};
use super::plans::Plans;
use super::points::{self, Densities, Draw};
use super::{Goal, sizes};
use passes::{Pass, Tally};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct State {
    pub steps: u64,
    pub work: f64,
    /// The best pass so far, if one has ended.
    pub best: Vec<Piece>,
    /// Those of this pass so far, in the order in which they were solved.
    pieces: Vec<Piece>,
    /// The windows that a series has solved before it gave up.
    prefix: Vec<Piece>,
    pass: Option<Pass>,
    attempt: Option<Attempt>,
    tally: Tally,
    densities: Densities,
    /// The loss of each term of the user's, as the last step has left it.
    pub losses: Vec<f64>,
    pub is_homogeneous: bool,
}

/// The work on one window.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
struct Attempt {
    function: Function,
    damping: f64,
    factors: Factors,
    /// Rows for each parameter.
    oversampling: f64,
    /// The work at which it began, and at which it must end.
    started: f64,
    limit: f64,
    /// The steps since it began, and since its basis or its window last changed.
    steps: u32,
    steps_unchanged: u32,
    /// The defect after each step of a network, or at each size of a series.
    defects: Vec<f64>,
    /// The error by the last estimate, if there has been one.
    last_error: Option<f64>,
    /// How often its window has been cut for amplifying errors too much.
    cuts: u32,
    /// What one iteration has cost.
    iteration_work: f64,
    next: Next,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
enum Next {
    #[default]
    Fit,
    Estimate,
    /// An estimate, whatever it shows.
    Finish,
}

/// How a step of fitting has gone.
struct Round {
    /// The defects on new points before it, and on the same after it.
    first: f64,
    last: f64,
    /// Whether more iterations would gain little.
    is_settled: bool,
}

/// From the number of iterations and the last two iterates: none to go on, or whether the fit has settled.
type IsEnough<'a> = dyn Fn(u32, [&Iterate; 2], &Fit, &Marquardt) -> Option<bool> + 'a;

pub(super) struct Controller<'a> {
    pub plans: Plans<'a>,
    pub goal: &'a Goal,
    pub state: State,
}

impl State {
    /// The functions that stand for the solution now, and the pieces that have estimates.
    pub fn functions(&self) -> Vec<&Function> {
        let pieces = if self.best.is_empty() { &self.pieces } else { &self.best };
        let unfinished =
            self.attempt.iter().filter(|_| self.best.is_empty()).map(|own| &own.function);
        pieces.iter().map(|own| &own.function).chain(unfinished).collect()
    }

    /// The function that is being fitted, or else the last.
    pub fn latest(&self) -> Option<&Function> {
        let last = self.pieces.last().or(self.best.last()).map(|own| &own.function);
        self.attempt.as_ref().map(|own| &own.function).or(last)
    }

    /// Whether a run could have left it, as far as lengths tell.
    pub fn is_sound(&self, space: &Space) -> bool {
        let posed = &space.posed;
        let is_whole = |Function { basis, frame, parameters }: &Function| {
            let Basis { degrees, room, widths } = basis;
            let sizes = degrees.iter().chain(room).chain(widths);
            sizes.clone().all(|size| (1..=parameters.len()).contains(size))
                && degrees.len() == room.len()
                && [0, posed.variables()].contains(&room.len())
                && room.len() + widths.len() > 0
                && room.iter().map(|&own| own as f64).product::<f64>() <= parameters.len() as f64
                && space.length(basis) == parameters.len()
                && [frame.offsets.len(), frame.scales.len()] == [posed.fields(); 2]
        };
        let is_sound = |own: &Piece| {
            is_whole(&own.function)
                && is_whole(&own.enriched)
                && !own.errors.is_empty()
                && own.errors.iter().all(|errors| errors.len() == own.enriched.parameters.len())
                && own.fields.len() == posed.fields()
                && own.residuals.len() == posed.system.terms().count()
                && own.unknowns.len() == posed.system.unknowns.len()
        };
        let lengths = |factors: &Factors| Vec::from_iter(factors.iter().map(Vec::len));
        let fits = |own: &Attempt| {
            is_whole(&own.function)
                && lengths(&own.factors) == lengths(&noise::first_factors(posed))
        };
        [&self.best, &self.pieces, &self.prefix].into_iter().flatten().all(is_sound)
            && self.attempt.iter().all(|own| fits(own) && self.pass.is_some())
            && self.latest().is_some()
            && self.losses.len() == posed.system.terms().count()
            && points::are_sound(posed, &self.densities)
    }
}

impl<'a> Controller<'a> {
    /// Reads the sizes of the fields off the problem, and makes the first function.
    pub fn new(plans: Plans<'a>, goal: &'a Goal) -> Result<Self> {
        let posed = &plans.space.posed;
        let losses = vec![0.0; posed.system.terms().count()];
        let state = State { densities: points::uniform(posed), losses, ..State::default() };
        let mut controller = Self { plans, goal, state };
        controller.begin().map(|()| controller)
    }

    fn space(&self) -> &'a Space {
        self.plans.space
    }

    fn rng(&self) -> Rng {
        Rng::new(self.goal.seed).stream(self.state.steps)
    }

    pub fn is_done(&self) -> bool {
        self.state.attempt.is_none() && self.next_pass().is_none()
    }

    pub fn is_with_series(&self) -> bool {
        self.state.pass.as_ref().is_some_and(|pass| pass.is_series)
    }

    /// Gives the loss.
    pub fn step(&mut self) -> Result<f64> {
        self.begin()?;
        let (Some(mut attempt), Some(mut pass)) =
            (self.state.attempt.clone(), self.state.pass.clone())
        else {
            return Ok(self.state.losses.iter().sum());
        };
        let outcome = match (attempt.next, pass.is_series) {
            (Next::Fit, true) => self.fit_series(&mut attempt, &mut pass)?,
            (Next::Fit, false) => self.fit_network(&mut attempt, &mut pass)?,
            (_, is_series) => {
                let piece = self.estimate(&attempt)?;
                attempt.steps_unchanged = 0;
                match is_series {
                    true => self.judge_series(piece, &mut attempt, &mut pass),
                    false => self.judge_network(piece, &mut attempt, &mut pass),
                }
            }
        };
        (self.state.steps, attempt.steps) = (self.state.steps + 1, attempt.steps + 1);
        (self.state.attempt, self.state.pass) = (Some(attempt), Some(pass));
        self.conclude(outcome);
        // So that a solution can be made between any two steps.
        if self.state.pass.is_some() || self.state.best.is_empty() {
            self.begin()?;
        }
        Ok(self.state.losses.iter().sum())
    }

    /// Starts the next pass and its next window, if there is need.
    fn begin(&mut self) -> Result<()> {
        if self.state.pass.is_none() {
            self.state.pass = self.next_pass();
            let is_series = self.state.pass.as_ref().is_none_or(|pass| pass.is_series);
            self.state.pieces = if is_series { Vec::new() } else { self.state.prefix.clone() };
        }
        if let (None, Some(pass)) = (&self.state.attempt, self.state.pass.clone()) {
            let attempt = match pass.is_series {
                true => self.begin_series(self.window(pass.span))?,
                false => self.begin_network(&pass)?,
            };
            self.state.attempt = Some(attempt);
        }
        Ok(())
    }

    fn attempt(&self, function: Function, damping: f64, oversampling: f64) -> Attempt {
        let (factors, started) = (noise::first_factors(&self.space().posed), self.state.work);
        Attempt { function, damping, factors, oversampling, started, ..Attempt::default() }
    }

    /// A constant of the size that the problem suggests, with a little added if it is nonlinear.
    fn first_function(&mut self, basis: Basis, window: [f64; 2]) -> Result<Function> {
        let (space, rng) = (self.space(), &mut self.rng().stream(u64::MAX));
        self.plans.charge_for(&Basis::default(), &basis);
        let guess = sizes::guess(&mut self.plans, &basis, window, true)?;
        self.state.is_homogeneous = guess.is_homogeneous;
        let mut function = space.moved(&space.constant(guess.frame), basis, Some(rng));
        if !space.posed.is_linear || !function.basis.widths.is_empty() {
            space.perturb(&mut function, rng);
        }
        Ok(function)
    }

    /// The piece that ends where this window starts, unless the conditions are given there.
    fn earlier(&self, window: [f64; 2]) -> Option<&Piece> {
        self.space().posed.time.as_ref().filter(|time| time.legs[0][0] != window[0])?;
        self.state.pieces.last()
    }

    /// The largest scale of each output in the windows so far, and the largest size of each field.
    fn peaks(&self) -> [Vec<f64>; 2] {
        let largest = |of: &dyn Fn(&Piece, usize) -> f64| {
            let of_field = |n| self.state.pieces.iter().map(|own| of(own, n)).fold(0.0, f64::max);
            (0..self.space().posed.fields()).map(of_field).collect()
        };
        [largest(&|own, n| own.function.frame.scales[n]), largest(&|own, n| own.fields[n].size)]
    }

    fn pay(&mut self) {
        self.state.work += std::mem::take(&mut self.plans.work);
    }

    /// Draws points, and takes iterations on them.
    fn fit(
        &mut self,
        attempt: &mut Attempt,
        mut marquardt: Marquardt,
        adaptive_share: f64,
        is_enough: &IsEnough,
    ) -> Result<Round> {
        let (space, mut rng, [peaks, _]) = (self.space(), self.rng(), self.peaks());
        let (Function { basis, frame, .. }, oversampling) =
            (&attempt.function, attempt.oversampling);
        let draw =
            Draw { space, basis, window: frame.window, oversampling, points: self.goal.points };
        let batches = draw.all(&self.state.densities, &rng.stream(0))?;
        let earlier = self.earlier(frame.window).map(|piece| piece.function.clone());
        let fit = &mut Fit::new(
            &mut self.plans,
            attempt.function.clone(),
            batches,
            earlier.as_ref(),
            &attempt.factors,
            false,
        )?;
        // With the unknowns held at first, the fields reach the solution that is nearest to the guesses.
        let is_held = !space.posed.system.unknowns.is_empty() && self.state.steps == 0;
        fit.columns.drain(..if is_held { space.posed.system.unknowns.len() } else { 0 });
        let mut now = Iterate::at(fit.position(), fit)?;
        fit.allow_refining(&now.residuals);
        let (first, work, mut count) = (fit.defect(&now.residuals), fit.plans.work, 0);
        let (is_settled, has_factor) = loop {
            count += 1;
            let Some(next) = marquardt.step(&now, fit)? else { break (true, false) };
            let verdict = is_enough(count, [&now, &next], fit, &marquardt);
            now = next;
            if let Some(is_settled) = verdict {
                break (is_settled, true);
            }
        };
        let mut is_weighed = true;
        if has_factor {
            self.state.densities = fit.adapted(&now.residuals, adaptive_share, &mut rng)?;
            is_weighed = noise::reweigh(fit, &now.residuals, &mut attempt.factors, &mut rng)?;
        }
        let mut function = fit.function_at(&now.x);
        sizes::remeasure(fit, &mut function, &peaks)?;
        let each = fit.spans.iter().zip(&space.posed.system.groups).flat_map(|(span, group)| {
            let (own, count) = (&now.residuals[span.clone()], group.terms.len());
            (0..count).map(move |n| {
                own.iter().skip(n).step_by(count).fold(0.0, |sum, x| sum + x * x).min(1e300)
            })
        });
        self.state.losses = each.collect();
        let last = fit.defect(&now.residuals).min(1e150);
        attempt.iteration_work = (fit.plans.work - work) / f64::from(count);
        (attempt.function, attempt.damping) = (function, marquardt.damping);
        attempt.steps_unchanged += 1;
        self.pay();
        Ok(Round { first, last, is_settled: is_settled && is_weighed && !is_held })
    }

    fn estimate(&mut self, attempt: &Attempt) -> Result<Piece> {
        let ([_, peaks], rng) = (&self.peaks(), self.rng());
        let earlier = self.earlier(attempt.function.frame.window).cloned();
        let (factors, densities) = (&attempt.factors, &mut self.state.densities);
        let estimator = Estimator { earlier: earlier.as_ref(), factors, densities, peaks, rng };
        let piece = estimator.piece(&mut self.plans, &attempt.function)?;
        self.pay();
        Ok(piece)
    }

    /// The error to aim at in a window: the pass's, or a small part of what noise leaves anyway.
    fn target(pass: &Pass, piece: &Piece) -> f64 {
        let noise = piece.fields.iter().map(|own| own.noise / own.size).fold(0.0, f64::max);
        pass.target.max(0.03 * noise)
    }
}
