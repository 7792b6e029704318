//! The loop of one call of `solve`.

use std::time::Instant;

use tritonia_core::internal::elements;
use tritonia_core::{DType, Error, Result, Tensor};
use tritonia_learn::nn::{Gradients, Module, Param};
use tritonia_learn::optim::check_loss;
use tritonia_learn::train::rise::{FAR, is_above};
use tritonia_learn::train::{Callback, Ending, History, Outcome};

use super::collocation::Collocation;
use super::loss::{Evaluation, Loss};
use super::network::Network;
use super::scales::scales;
use super::{Solution, Solver, Verdict};

const STEPS_PER_ROW: u64 = 50;
/// How far balancing may move a weight from the one that it was given, in either direction.
const BALANCE_LIMIT: f64 = 1e4;

pub(super) struct Run<'a> {
    pub solver: &'a mut Solver,
    loss: Loss,
    scales: Vec<f64>,
    /// What a resumed run must not change.
    pub settings: Vec<(&'static str, String)>,
    pub state: State,
    /// Of the step whose loss was not finite.
    overflow: Option<Error>,
}

/// All trainable values as one vector of f64, which is what the optimisers step.
#[derive(Clone, Module)]
pub(super) struct Flat {
    parameters: Param,
}

/// What changes as the run goes, beside the optimisers.
pub(super) struct State {
    pub flat: Flat,
    pub collocation: Collocation,
    pub history: History,
    pub stage: usize,
    /// The steps of all stages.
    pub steps: u64,
    /// How often points have been drawn again, and the steps since.
    pub round: u64,
    pub steps_in_round: u64,
}

impl Flat {
    fn values(&self) -> Result<&[f64]> {
        elements(self.parameters.value())
    }
}

impl<'a> Run<'a> {
    pub fn new(solver: &'a mut Solver) -> Result<Self> {
        let (system, network) = (&solver.system, &solver.network);
        let mut sets = solver.sampler(network).first()?;
        let scales = scales(system, network, &sets)?;
        solver.sampler(network).weigh_causally(&mut sets[0], &scales)?;
        let collocation = Collocation { sets, weights: system.terms().map(|t| t.weight).collect() };
        let loss = Loss::new(system, network, &scales, &collocation, &solver.ranks)?;
        let flat = Flat { parameters: Param::new(network.flat_parameters()?.cast(DType::F64)) };
        let history = History::new();
        let state =
            State { flat, collocation, history, stage: 0, steps: 0, round: 0, steps_in_round: 0 };
        let mut run = Self { solver, loss, scales, settings: Vec::new(), state, overflow: None };
        run.open_checkpoint()?;
        run.solver.ranks.agree_on_run(&run.settings, run.state.steps).map(|()| run)
    }

    pub fn complete(mut self) -> Result<(Solution, Outcome)> {
        // The checkpoint comes before the last row, which a run that went on would not have.
        let ending = self.train().and_then(|ending| {
            self.save()?;
            if self.state.history.last("step") != Some(self.state.steps as f64) {
                self.record()?;
            }
            Ok(ending)
        });
        let logged = self.solver.log.iter_mut().try_for_each(|log| log.finish(&self.state.history));
        let ending = ending.and_then(|ending| logged.map(|()| ending))?;
        let network = self.network()?;
        let ending =
            if ending == Ending::Interrupted { ending } else { self.judge(&network, ending)? };
        let solution = Solution::new(&self.solver.problem, &self.solver.system, &network)?;
        self.solver.trained = Some(network);
        Ok((solution, Outcome::new(ending, self.state.history, self.state.steps)))
    }

    /// How a run ends whose stages have come to this `ending`.
    fn judge(&mut self, network: &Network, ending: Ending) -> Result<Ending> {
        let mut verdict = Verdict::new(&self.solver.problem, &self.solver.sampler(network))?;
        if let Some(error) = &self.overflow {
            verdict.faults.insert(0, error.to_string());
        }
        // Ranks on unlike processors might round to different sides of a limit.
        let has_faults = self.solver.ranks.any(!verdict.faults.is_empty())?;
        self.solver.verdict = Some(verdict);
        if !has_faults || ending == Ending::Diverged {
            return Ok(ending);
        }
        let State { flat, collocation, .. } = &self.state;
        let untrained = self.solver.network.flat_parameters()?.cast(DType::F64).to_vec()?;
        let start = self.loss.evaluate(&untrained, collocation)?.loss;
        let end = self.loss.evaluate(flat.values()?, collocation)?.loss;
        Ok(if is_above(end, start, FAR) { Ending::Diverged } else { Ending::Unconverged })
    }

    fn train(&mut self) -> Result<Ending> {
        let total = self.solver.stages.iter().fold(0, |sum, (_, steps)| steps.saturating_add(sum));
        let ranks = self.solver.ranks.clone();
        let mut bar = self.solver.options.bar(&ranks, self.state.steps, total);
        let mut last_saved = Instant::now();
        loop {
            while let Some(ending) = self.stage_ending() {
                if self.state.stage + 1 == self.solver.stages.len() {
                    return Ok(ending);
                }
                self.state.stage += 1;
            }
            if ranks.any(self.solver.options.stop.requested())? {
                return Ok(Ending::Interrupted);
            }
            let step = self.state.steps + 1;
            let loss = self.step().map_err(|error| error.within(format_args!("step {step}")))?;
            if let Some(error) = self.overflow.take() {
                self.overflow = Some(error.within(format_args!("step {step}")));
                return Ok(Ending::Diverged);
            }
            // The first replaces any checkpoint of an earlier run.
            if step == 1 || self.solver.options.checkpoint_is_due(step, last_saved) {
                self.save()?;
                last_saved = Instant::now();
            }
            let method = self.solver.stages[self.state.stage].0.rule_name();
            bar.update(step, || [format!("{method}, step {step}"), format!("loss {loss:.3e}")]);
        }
    }

    fn stage_ending(&self) -> Option<Ending> {
        let (optimiser, steps) = &self.solver.stages[self.state.stage];
        let has_new_points = self.state.steps_in_round <= 1 || self.solver.resample_every == 0;
        let is_stuck = optimiser.stall().is_some() && has_new_points;
        let stalled = is_stuck.then_some(Ending::Stalled);
        (optimiser.steps() >= *steps).then_some(Ending::Completed).or(stalled)
    }

    fn step(&mut self) -> Result<f64> {
        let is_due = (1..=self.state.steps_in_round).contains(&self.solver.resample_every);
        if is_due || self.solver.stages[self.state.stage].0.stall().is_some() {
            self.resample()?;
        }
        let State { flat, collocation, stage, steps, .. } = &mut self.state;
        let mut evaluate = |flat: &mut Flat| {
            let Evaluation { loss, gradient, .. } =
                self.loss.evaluate(flat.values()?, collocation)?;
            Ok((loss, Gradients::of_one("parameters", Tensor::vector(&gradient)), loss))
        };
        let optimiser = &mut self.solver.stages[*stage].0;
        let loss = if optimiser.searches() {
            optimiser.search(flat, evaluate)?
        } else {
            let (loss, gradients, _) = evaluate(flat)?;
            match check_loss(loss) {
                Err(error) if *steps > 0 => {
                    self.overflow = Some(error);
                    return Ok(loss);
                }
                checked => checked?,
            }
            optimiser.follow(flat, &gradients).map(|()| loss)?
        };
        self.state.steps += 1;
        self.state.steps_in_round += 1;
        if self.state.steps.is_multiple_of(STEPS_PER_ROW) || self.state.steps == 1 {
            self.record()?;
        }
        Ok(loss)
    }

    fn network(&self) -> Result<Network> {
        let mut network = self.solver.network.clone();
        network.set_flat_parameters(self.state.flat.parameters.value()).map(|()| network)
    }

    fn resample(&mut self) -> Result<()> {
        let (network, state) = (self.network()?, &mut self.state);
        let sampler = self.solver.sampler(&network);
        (state.round, state.steps_in_round) = (state.round + 1, 0);
        state.collocation.sets = sampler.adapted(state.round, &self.scales)?;
        sampler.weigh_causally(&mut state.collocation.sets[0], &self.scales)?;
        self.solver.stages[state.stage].0.objective_changed();
        if self.solver.balances { self.balance() } else { Ok(()) }
    }

    /// Moves each weight halfway, in its logarithm, to where its term's gradient is as long as the
    /// first equation's, times the weight that it was given (after Wang, Teng and Perdikaris, 2021).
    fn balance(&mut self) -> Result<()> {
        let State { flat, collocation, .. } = &mut self.state;
        let (mut alone, mut lengths) = (collocation.clone(), Vec::new());
        for term in 0..alone.weights.len() {
            alone.weights.fill(0.0);
            alone.weights[term] = 1.0;
            let gradient = self.loss.evaluate(flat.values()?, &alone)?.gradient;
            lengths.push(gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt());
        }
        let terms = collocation.weights.iter_mut().zip(self.solver.system.terms());
        for ((weight, term), length) in terms.zip(&lengths) {
            let ratio = lengths[0] / length;
            if ratio.is_normal() {
                *weight =
                    (*weight * term.weight * ratio.clamp(BALANCE_LIMIT.recip(), BALANCE_LIMIT))
                        .sqrt();
            }
        }
        Ok(())
    }

    fn record(&mut self) -> Result<()> {
        let (system, State { flat, collocation, steps, .. }) = (&self.solver.system, &self.state);
        let Evaluation { loss, terms, .. } = self.loss.evaluate(flat.values()?, collocation)?;
        let mut row = vec![("step".to_owned(), *steps as f64), ("loss".into(), loss)];
        if terms.len() > 1 {
            row.extend(system.terms().map(|term| format!("loss_{}", term.name)).zip(terms));
        }
        if !system.unknowns.is_empty() {
            for (unknown, value) in system.unknowns.iter().zip(self.network()?.unknowns(system)) {
                row.push((format!("learned_{}", unknown.name), value.item()?));
            }
        }
        self.state.history.push(row);
        self.solver.log.iter_mut().try_for_each(|log| log.keep_up(&self.state.history))
    }
}
