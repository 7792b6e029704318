//! One call of `solve`, as a task for the driver: steps on all the points, and new points between them.

use tritonia_core::internal::elements;
use tritonia_core::{DType, Result, Tensor};
use tritonia_learn::nn::{Context, Forward, Gradients, Model, Module, Param};
use tritonia_learn::train::driver::divergence::{DIVERGENCE_FACTOR, is_above};
use tritonia_learn::train::driver::{Stages, Task};
use tritonia_learn::train::{Ending, History, Outcome, Ranks};

use super::adaptive::{Judgement, staged};
use super::collocation::Collocation;
use super::loss::{Evaluation, Loss, PointResiduals};
use super::network::Network;
use super::scales::scales;
use super::setup::Setup;

const STEPS_PER_ROW: u64 = 50;
/// How far balancing may move a weight from the one that it was given, in either direction.
const BALANCE_LIMIT: f64 = 1e4;

pub(super) struct Run<'a> {
    pub setup: &'a Setup,
    ranks: Ranks,
    loss: Loss,
    scales: Vec<f64>,
    pub flat: Flat<'a>,
    pub collocation: Collocation,
    /// The steps of all stages.
    pub steps: u64,
    /// How often points have been drawn again, and the steps since.
    pub round: u64,
    pub steps_in_round: u64,
    pub judgement: Option<Judgement>,
}

/// All trainable values as one vector of f64, which is what the optimisers step. As a model, it
/// maps `[points, variables]` to `[points, fields]`.
#[derive(Clone, Module)]
pub(super) struct Flat<'a> {
    parameters: Param,
    #[module(skip)]
    setup: &'a Setup,
}

impl Flat<'_> {
    fn values(&self) -> Result<&[f64]> {
        elements(self.parameters.value())
    }

    pub fn network(&self) -> Result<Network> {
        self.setup.network_with(self.parameters.value())
    }
}

impl Forward for Flat<'_> {
    fn forward(&self, points: &Tensor, _: &mut Context) -> Result<Tensor> {
        self.network()?.fields(&self.setup.system, points)
    }
}

impl<'a> Run<'a> {
    pub fn new(setup: &'a Setup, ranks: &Ranks) -> Result<Self> {
        let (system, network) = (&setup.system, &setup.network);
        let sampler = setup.sampler(network, ranks);
        let mut sets = sampler.first()?;
        let scales = scales(system, network, &sets)?;
        sampler.weigh_causally(&mut sets[0], &scales)?;
        let collocation = Collocation { sets, weights: system.terms().map(|t| t.weight).collect() };
        let parameters = Param::new(network.flat_parameters()?.cast(DType::F64));
        Ok(Self {
            setup,
            ranks: ranks.clone(),
            loss: Loss::new(setup, &scales, &collocation, ranks)?,
            scales,
            flat: Flat { parameters, setup },
            collocation,
            steps: 0,
            round: 0,
            steps_in_round: 0,
            judgement: None,
        })
    }

    fn resample(&mut self) -> Result<()> {
        let network = self.flat.network()?;
        let sampler = self.setup.sampler(&network, &self.ranks);
        (self.round, self.steps_in_round) = (self.round + 1, 0);
        self.collocation.sets = sampler.adapted(self.round, &self.scales)?;
        sampler.weigh_causally(&mut self.collocation.sets[0], &self.scales)?;
        if self.setup.balances { self.balance() } else { Ok(()) }
    }

    /// Moves each weight halfway, in its logarithm, to where its term's gradient is as long as the
    /// first equation's, times the weight that it was given (after Wang, Teng and Perdikaris, 2021).
    fn balance(&mut self) -> Result<()> {
        let (mut alone, mut lengths) = (self.collocation.clone(), Vec::new());
        for term in 0..alone.weights.len() {
            alone.weights.fill(0.0);
            alone.weights[term] = 1.0;
            let gradient = self.loss.evaluate(self.flat.values()?, &alone)?.gradient;
            lengths.push(gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt());
        }
        let terms = self.collocation.weights.iter_mut().zip(self.setup.system.terms());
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

    /// Adds a row for the present parameters, and gives its loss.
    fn add_row(&mut self, history: &mut History) -> Result<f64> {
        let system = &self.setup.system;
        let Evaluation { loss, terms, .. } =
            self.loss.evaluate(self.flat.values()?, &self.collocation)?;
        let mut row = vec![("step".to_owned(), self.steps as f64), ("loss".into(), loss)];
        if terms.len() > 1 {
            row.extend(system.terms().map(|term| format!("loss_{}", term.name)).zip(terms));
        }
        if !system.unknowns.is_empty() {
            let values = self.flat.network()?.unknowns(system);
            for (unknown, value) in system.unknowns.iter().zip(values) {
                row.push((format!("learned_{}", unknown.name), value.item()?));
            }
        }
        history.push(row);
        Ok(loss)
    }
}

impl Task for Run<'_> {
    fn model(&mut self) -> &mut dyn Model {
        &mut self.flat
    }

    fn epochs(&self) -> usize {
        self.steps as usize
    }

    fn step(&mut self, stages: &mut Stages) -> Result<f64> {
        let optimiser = stages.optimiser_mut();
        let is_due = (1..=self.steps_in_round).contains(&self.setup.resample_every);
        if is_due || optimiser.stall().is_some() {
            self.resample()?;
            optimiser.objective_changed();
        }
        let (setup, scales, collocation, ranks) =
            (self.setup, &self.scales[..], &self.collocation, &self.ranks);
        let evaluate = |flat: &mut Flat| {
            let Evaluation { loss, gradient, .. } =
                self.loss.evaluate(flat.values()?, collocation)?;
            Ok((loss, Gradients::by_path([("parameters".into(), Tensor::vector(&gradient))]), loss))
        };
        let residuals = || Ok(Box::new(PointResiduals { setup, scales, collocation, ranks }) as _);
        let loss;
        (self.flat, loss) = optimiser.step_by(&self.flat, evaluate, residuals)?;
        (self.steps, self.steps_in_round) = (self.steps + 1, self.steps_in_round + 1);
        Ok(loss)
    }

    fn record(&mut self, _: &mut Stages, history: &mut History) -> Result<Option<f64>> {
        let is_due = self.steps.is_multiple_of(STEPS_PER_ROW) || self.steps == 1;
        is_due.then(|| self.add_row(history)).transpose()
    }

    /// A line search that stalls gets new points first.
    fn early_ending(&self, stages: &Stages, _: &History) -> Option<Ending> {
        let has_new_points = self.steps_in_round <= 1 || self.setup.resample_every == 0;
        stages.optimiser().stall().filter(|_| has_new_points).map(|_| Ending::Stalled)
    }

    fn close(&mut self, history: &mut History) -> Result<()> {
        if history.last("step") != Some(self.steps as f64) {
            self.add_row(history)?;
        }
        Ok(())
    }

    fn judge(&mut self, outcome: &Outcome) -> Result<(Ending, Option<String>)> {
        let (setup, network) = (self.setup, self.flat.network()?);
        let (space, findings) = staged::estimate(setup, &network, &self.ranks)?;
        let values = |trees: &[_], rows: &Tensor| network.values(&setup.system, trees, rows);
        let judgement = Judgement::new(setup, space.into(), findings, &values)?;
        let faults = &mut self.judgement.insert(judgement).verdict.faults;
        if let Some(overflow) = outcome.divergence() {
            faults.insert(0, overflow.into());
        }
        // Ranks on unlike processors might round to different sides of a limit.
        let has_faults = self.ranks.any(!faults.is_empty())?;
        if !has_faults || outcome.ending() == Ending::Diverged {
            return Ok((outcome.ending(), None));
        }
        let untrained = self.setup.network.flat_parameters()?.cast(DType::F64).to_vec()?;
        let start = self.loss.evaluate(&untrained, &self.collocation)?.loss;
        let end = self.loss.evaluate(self.flat.values()?, &self.collocation)?.loss;
        let has_risen = is_above(end, start, DIVERGENCE_FACTOR);
        Ok((if has_risen { Ending::Diverged } else { Ending::Unconverged }, None))
    }
}
