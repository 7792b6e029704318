//! Solving a window with a network: training it on new points again and again, and widening it when
//! it stalls, for as long as its share of the budget lasts.

use tritonia_core::Result;
use tritonia_learn::optim::marquardt::{LeastSquares, Marquardt};

use super::passes::{Outcome, Pass, USABLE};
use super::{Attempt, Controller, Next};
use crate::pde::adaptive::basis::{Basis, Function};
use crate::pde::adaptive::estimate::Piece;
use crate::pde::adaptive::fit::Fit;
use crate::pde::adaptive::knob;
use crate::pde::adaptive::points::Draw;

const DEPTH: usize = 3;
const OVERSAMPLING: [f64; 2] = [3.0, 10.0];
/// What an estimate costs, in iterations.
const ESTIMATE_COST: f64 = 5.0;
const MOST_PARAMETERS: usize = 4000;

impl Controller<'_> {
    fn first_widths(&self) -> Vec<usize> {
        let posed = &self.space().posed;
        let width = knob("WIDTH", 12.0) as usize
            + 2 * (posed.fields() - 1).min(6)
            + posed.variables().min(8)
            - 1;
        self.goal
            .widths
            .clone()
            .unwrap_or_else(|| vec![width; knob("DEPTH", DEPTH as f64) as usize])
    }

    /// Starts from whichever network that is at hand fits the window best.
    pub(super) fn begin_network(&mut self, window: [f64; 2], pass: &Pass) -> Result<Attempt> {
        let (space, middle) = (self.space(), window[0].midpoint(window[1]));
        let is_network = |own: &&Piece| !own.function.basis.widths.is_empty();
        let covers = |own: &&Piece| {
            let [from, to] = own.function.frame.window;
            (middle - from) * (middle - to) <= 0.0 && (own.local < 0.1 || !self.marches())
        };
        let (earlier, parent) =
            (self.earlier(window), self.state.best.iter().filter(is_network).find(covers));
        let mut candidates = Vec::from_iter(parent.map(|own| space.shifted(&own.function, window)));
        if let Some(Piece { function, .. }) = earlier.filter(is_network) {
            let mut repeated = function.clone();
            repeated.frame.window = window;
            candidates.extend([space.shifted(function, window), repeated]);
        }
        let earlier = earlier.map(|own| own.function.clone());
        let mut attempt = match candidates.is_empty() {
            true => {
                let basis = Basis::new(Vec::new(), self.first_widths());
                let function = self.fresh_network(basis, window, earlier.as_ref())?;
                self.attempt(function, 1e-1, OVERSAMPLING[0])
            }
            false => {
                let function = self.fittest(candidates, earlier.as_ref())?;
                self.attempt(function, knob("WARM", 1e-6), OVERSAMPLING[0])
            }
        };
        let share = (window[1] - window[0]).abs() / self.left_by(&self.state.pieces);
        attempt.limit = self.state.work + (pass.limit - self.state.work) * share.min(1.0);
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
        let mut function = space.moved(known, basis, Some(rng));
        function.frame.window = window;
        space.perturb(&mut function, rng);
        self.plans.charge_for(&Basis::default(), &function.basis);
        Ok(function)
    }

    fn fittest(
        &mut self,
        mut candidates: Vec<Function>,
        earlier: Option<&Function>,
    ) -> Result<Function> {
        let (space, mut losses) = (self.space(), Vec::new());
        let Function { basis, frame, .. } = &candidates[0];
        let draw = Draw { space, basis, window: frame.window, oversampling: 2.0, points: None };
        let batches = draw.all(&self.state.densities, &self.rng().stream(u64::MAX))?;
        let factors = crate::pde::adaptive::noise::first_factors(&space.posed);
        for own in candidates.iter().filter(|_| candidates.len() > 1) {
            let mut fit =
                Fit::new(&mut self.plans, own.clone(), batches.clone(), earlier, &factors)?;
            losses.push(fit.residuals(&fit.position())?.1);
        }
        let best = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        crate::pde::adaptive::trace(format_args!("   candidates {losses:?}"));
        Ok(candidates.swap_remove(best.unwrap_or(0)))
    }

    pub(super) fn fit_network(
        &mut self,
        attempt: &mut Attempt,
        pass: &mut Pass,
    ) -> Result<Outcome> {
        let marquardt = Marquardt {
            damping: attempt.damping,
            relief: knob("NRELIEF", 3.0),
            chords: knob("CHORDS", 6.0) as usize,
        };
        let most = knob("ITS", 6.0) as u32;
        let round = self.fit(attempt, marquardt, knob("ADAPT", 0.7), &|count, _, _, _| {
            (count == most).then_some(false)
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
        let (count, looked_back) = (attempt.defects.len(), knob("LOOK", 4.0) as usize);
        let gain = match attempt.steps_unchanged as usize > looked_back {
            true => attempt.defects[count - 1 - looked_back] / round.last,
            false => f64::INFINITY,
        };
        let left = (attempt.limit - self.state.work) / attempt.iteration_work - ESTIMATE_COST;
        let is_young = attempt.steps < knob("YOUNG", 7.0) as u32;
        let noise = 0.1
            * self.state.losses.iter().sum::<f64>().sqrt()
            * f64::from(self.space().posed.has_measurements());
        if round.last * pass.ratio <= pass.target.max(noise) && attempt.steps_unchanged >= 2 {
            attempt.next = Next::Estimate;
        } else if left < 3.0 && !is_young || self.is_hopeless(&[]) && !is_young {
            attempt.next = Next::Finish;
        } else if gain < knob("STALL", 1.35) && !self.widen(attempt, left) && gain < 1.02 {
            attempt.next = Next::Finish;
        }
        Ok(Outcome::Going)
    }

    /// Widens the network, if its widths are open and so many iterations at its size are `left`.
    fn widen(&mut self, attempt: &mut Attempt, left: f64) -> bool {
        let (space, old) = (self.space(), attempt.function.basis.clone());
        let basis = Basis::new(
            Vec::new(),
            old.widths.iter().map(|width| width + (width / 4).max(3)).collect(),
        );
        let cost = (space.length(&basis) as f64 / space.length(&old) as f64).powf(2.5);
        let is_paid = left / cost > knob("AFFORD", 60.0) && space.length(&basis) <= MOST_PARAMETERS;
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
        let is_met = piece.local <= Self::target(pass, &piece)
            || self.is_hopeless(std::slice::from_ref(&piece));
        if !is_met && attempt.next == Next::Estimate {
            attempt.next = Next::Fit;
            return Outcome::Going;
        }
        let (spent, share) = (self.state.work - attempt.started, attempt.limit - attempt.started);
        if pass.may_cut
            && piece.local > knob("CUT", 0.3) * USABLE
            && self.can_pay_for(0.5 * piece.span(), 50.0 * attempt.iteration_work)
        {
            pass.span = 0.5 * piece.span();
            return Outcome::Cut;
        }
        pass.span *= if is_met && spent < 0.4 * share { 1.4 } else { 1.0 };
        Outcome::Accepted(piece.into())
    }
}
