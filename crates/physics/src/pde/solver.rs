//! The solver and its settings.

use std::sync::{Arc, OnceLock};

use tritonia_core::{DType, Result, Rng, Tensor, bail, ensure};
use tritonia_learn::nn::{Context, Forward, Module};
use tritonia_learn::optim::{GaussNewton, Optimiser, Stall};
use tritonia_learn::train::driver::{self, Driver};
use tritonia_learn::train::{CsvLog, Outcome};

use super::adaptive::{self, Goal, Posed, Space, Stitched};
use super::architecture::Choices;
use super::collocation::read;
use super::domain::{positions, values};
use super::expression::Tree;
use super::judge::Judgement;
use super::network::Network;
use super::run::Run;
use super::sampling::{Sampling, check_count, inside};
use super::setup::Setup;
use super::smoothness::Smoothness;
use super::system::{Site, System, Term};
use super::{Architecture, Problem, Solution, Text, Verdict};

/// About how many points a step without stages evaluates.
const POINTS_PER_STEP: u64 = 10_000;
/// The most parameters of a network whose widths are given, in a run without stages.
const MOST_ADAPTED: usize = 4000;

/// Solves a [`Problem`], and estimates the error. The [module](super) has an example.
///
/// It finds the fields' scales, the network, the points and any windows of time by itself, and trains
/// by Gauss-Newton. With a [`Solver::stage`], it trains one network by that optimiser instead.
///
/// With a [`Solver::communicator`], the ranks share the points.
pub struct Solver {
    setup: Setup,
    choices: Choices,
    driver: Driver<'static>,
    budget: Option<f64>,
    /// Whether the user has set the points, and anything else that only stages use.
    has_points: bool,
    is_tuned: bool,
    space: OnceLock<Arc<Space>>,
    /// These are of the last run.
    trained: Option<Trained>,
    judgement: Option<Judgement>,
}

enum Trained {
    Staged(Network),
    Adaptive(Stitched),
}

impl Solver {
    /// Reads and checks the problem.
    pub fn new(problem: &Problem, architecture: &Architecture) -> Result<Self> {
        let system = System::new(problem)?;
        let setup = Setup {
            network: Network::new(architecture, &system)?,
            problem: problem.clone(),
            system,
            seed: architecture.choices.seed,
            sampling: Sampling { points: 2000, candidates: 8, causal: None },
            resample_every: 250,
            balances: false,
            tolerance: None,
        };
        let solver = Self {
            setup,
            choices: architecture.choices.clone(),
            driver: Driver::default(),
            budget: None,
            has_points: false,
            is_tuned: false,
            space: OnceLock::new(),
            trained: None,
            judgement: None,
        };
        solver.check_smoothness(true).map(|()| solver)
    }

    /// The relative error to aim at, instead of 1e-6. A run whose estimate stays above it is
    /// unconverged, which otherwise takes 1e-2.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.setup.tolerance = Some(tolerance);
        self
    }

    /// A factor on the work that a run without stages may spend. The default is 1.
    #[must_use]
    pub fn budget(self, factor: f64) -> Self {
        Self { budget: Some(factor), ..self }
    }

    /// Adds so many steps of an optimiser, each over all the points.
    #[must_use]
    pub fn stage(mut self, optimiser: impl Into<Optimiser>, steps: u64) -> Self {
        self.driver.stages.all.push((optimiser.into(), steps.try_into().unwrap_or(usize::MAX)));
        self
    }

    /// How many points the equations are enforced at. With stages the default is 2000.
    #[must_use]
    pub fn points(mut self, points: usize) -> Self {
        (self.setup.sampling.points, self.has_points) = (points, true);
        self
    }

    /// Draws new points after this many steps, or never for 0. The default is 250.
    #[must_use]
    pub fn resample_every(mut self, steps: u64) -> Self {
        (self.setup.resample_every, self.is_tuned) = (steps, true);
        self
    }

    /// Chooses new points by their residuals among this many times as many. The default is 8, and
    /// 1 spreads them evenly.
    #[must_use]
    pub fn candidates(mut self, per_point: usize) -> Self {
        (self.setup.sampling.candidates, self.is_tuned) = (per_point, true);
        self
    }

    /// With each draw, moves the weights of the terms towards gradients of one size.
    #[must_use]
    pub fn balance(mut self, balances: bool) -> Self {
        (self.setup.balances, self.is_tuned) = (balances, true);
        self
    }

    /// With each draw, weighs points by `exp(-tolerance * loss at earlier times)`, where the loss
    /// is summed over 32 intervals of the variable `time`.
    pub fn causal(mut self, time: impl Into<Text>, tolerance: f64) -> Result<Self> {
        let time = positions(&[time.into()], &self.setup.system.domain.variables)?[0];
        ensure!((0.0..f64::INFINITY).contains(&tolerance), "the tolerance cannot be {tolerance}");
        (self.setup.sampling.causal, self.is_tuned) = (Some((time, tolerance)), true);
        Ok(self)
    }

    /// Keeps the history in a file as the run goes.
    #[must_use]
    pub fn log(self, log: CsvLog) -> Self {
        self.callback(log)
    }

    driver::builders!('static);

    /// Makes every check that comes before the first step, and gives the solution as it is then.
    pub fn untrained(&self) -> Result<Solution> {
        self.check()?;
        let (setup, ranks) = (&self.setup, &self.driver.ranks);
        if self.has_stages() {
            setup.sampler(&setup.network, ranks).first()?;
            return self.solution(&Trained::Staged(setup.network.clone()));
        }
        // Ranks that have not begun to run together cannot share the work.
        let (space, goal) = (self.space()?, self.goal());
        self.solution(&Trained::Adaptive(
            adaptive::Run::new(setup, &space, &goal, &Default::default())?.solution()?,
        ))
    }

    /// Solves the problem. The history has `step`, `loss`, each term's mean square after `loss_`, and
    /// each unknown after `learned_`. It has a row for every step, or with stages for every 50.
    ///
    /// A line search that stalls gets new points, and ends its stage if those do not help.
    ///
    /// Look at [`Outcome::ending`] before using the solution. It is `Unconverged` or `Diverged` if
    /// [`Solver::verdict`] has found a fault.
    pub fn solve(&mut self) -> Result<(Solution, Outcome)> {
        self.driver.ranks.clone().together(|| {
            self.check()?;
            self.judgement = None;
            let (trained, outcome) =
                if self.has_stages() { self.run_stages() } else { self.adapt() }?;
            let solution = self.solution(&trained)?;
            self.trained = Some(trained);
            Ok((solution, outcome))
        })
    }

    fn run_stages(&mut self) -> Result<(Trained, Outcome)> {
        let is_fresh = self.driver.stages.all.iter().all(|(optimiser, _)| optimiser.steps() == 0);
        ensure!(is_fresh, "the optimisers have been used: make a new solver");
        let mut run = Run::new(&self.setup, &self.driver.ranks)?;
        let outcome = self.driver.run(&mut run)?;
        self.judgement = run.judgement;
        Ok((Trained::Staged(run.flat.network()?), outcome))
    }

    fn adapt(&mut self) -> Result<(Trained, Outcome)> {
        let (space, goal) = (self.space()?, self.goal());
        let mut run = adaptive::Run::new(&self.setup, &space, &goal, &self.driver.ranks)?;
        // The driver counts steps by an optimiser, and a checkpoint names one.
        self.driver.stages.all.push((GaussNewton::new().into(), usize::MAX));
        let outcome = self.driver.run(&mut run);
        self.driver.stages.all.clear();
        self.judgement = run.judgement.take();
        Ok((Trained::Adaptive(run.solution()?), outcome?))
    }

    fn has_stages(&self) -> bool {
        !self.driver.stages.all.is_empty()
    }

    /// Whether only stages can do what the settings ask.
    #[doc(hidden)]
    pub fn needs_stages(&self) -> bool {
        let is_large =
            self.setup.network.parameter_count() > MOST_ADAPTED && !self.choices.is_open();
        self.is_tuned || self.choices.needs_stages() || is_large
    }

    fn space(&self) -> Result<Arc<Space>> {
        if let Some(space) = self.space.get() {
            return Ok(space.clone());
        }
        let posed = Posed::new(&self.setup.problem, &self.setup.system, false)?;
        Ok(self.space.get_or_init(|| Space::new(posed, &self.choices).into()).clone())
    }

    fn goal(&self) -> Goal {
        let Setup { seed, sampling, tolerance, .. } = &self.setup;
        Goal {
            tolerance: *tolerance,
            budget: self.budget.unwrap_or(1.0),
            seed: *seed,
            points: self.has_points.then_some(sampling.points),
            widths: self.choices.widths().map(<[usize]>::to_vec),
            is_open: self.choices.is_open() && !self.has_points,
        }
    }

    fn solution(&self, trained: &Trained) -> Result<Solution> {
        let Setup { problem, system, .. } = &self.setup;
        match trained {
            Trained::Staged(own) => {
                Solution::new(problem, own, own.unknowns(system), own.dtype, |own, points| {
                    own.fields(system, points)
                })
            }
            Trained::Adaptive(own) => {
                Solution::new(problem, own, own.unknowns(), DType::F64, |own, points| {
                    own.forward(points, &mut Context::inference())
                })
            }
        }
    }

    /// How well the last run has met the problem. An interrupted one is not judged.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.judgement.as_ref().map(|own| &own.verdict)
    }

    /// The estimate of the solution less the truth at `[points, variables]`, as `[points, fields]`. Where
    /// noise in measurements adds to it, it is the size of that.
    pub fn estimated_errors(&self, points: &Tensor) -> Result<Tensor> {
        let Some(Judgement { findings, space, .. }) = &self.judgement else {
            bail!("no run has been judged")
        };
        let (coordinates, fields) = (self.coordinates(points)?, &self.setup.system.fields);
        let columns = match &findings.rival {
            Some(rival) => {
                let better = read(|| rival.columns(fields, &points.cast(DType::F64)))?;
                let less = |(own, better): (Vec<f64>, Vec<f64>)| {
                    own.iter().zip(better).map(|(a, b)| a - b).collect()
                };
                self.values(fields, points)?.into_iter().zip(better).map(less).collect()
            }
            None => findings.errors(space, &coordinates)?,
        };
        Ok(Tensor::new(&columns.concat(), [columns.len(), columns[0].len()])?.transpose())
    }

    /// In how many windows of time the last run has solved the problem, if it has been judged.
    pub fn windows(&self) -> Option<usize> {
        self.judgement.as_ref().map(|own| own.findings.windows())
    }

    /// Each equation's residual at `[points, variables]`, after the last run. With many variables,
    /// the network is much quicker to differentiate than the program of its solution.
    #[doc(hidden)]
    pub fn residuals(&self, points: &Tensor) -> Result<Vec<(String, Vec<f64>)>> {
        let terms = &self.setup.system.groups[0].terms;
        let trees = Vec::from_iter(terms.iter().map(|term| term.residual.clone()));
        Ok(terms.iter().map(Term::title).zip(self.values(&trees, points)?).collect())
    }

    /// For each condition on each part of the boundary: its text and the part, `[points, variables]`
    /// there, and its residuals after the last run.
    #[doc(hidden)]
    pub fn condition_residuals(&self, count: usize) -> Result<Vec<(String, Tensor, Vec<f64>)>> {
        let (system, mut all) = (&self.setup.system, Vec::new());
        for group in &system.groups {
            let Site::Boundary { parts, .. } = &group.site else { continue };
            let trees = group
                .terms
                .iter()
                .map(|term| &term.residual)
                .chain(group.filter.iter().map(|own| &own.0));
            let trees = Vec::from_iter(trees.cloned());
            for part in parts {
                let rows = inside(system.domain.boundary(part.as_str(), &mut Rng::new(0)), count)?;
                let rows = Tensor::new(&rows.concat(), [rows.len(), rows[0].len()])?;
                let (mut columns, points) = (
                    self.values(&trees, &rows)?,
                    rows.slice_by(1, 0, system.domain.variables.len(), 1),
                );
                let holds = columns.split_off(group.terms.len()).pop();
                for (term, mut values) in group.terms.iter().zip(columns) {
                    values
                        .iter_mut()
                        .zip(holds.iter().flatten())
                        .filter(|own| *own.1 == 0.0)
                        .for_each(|own| *own.0 = f64::NAN);
                    all.push((
                        format!("{} on {}", term.title(), part.as_str()),
                        points.clone(),
                        values,
                    ));
                }
            }
        }
        Ok(all)
    }

    fn values(&self, trees: &[Tree], rows: &Tensor) -> Result<Vec<Vec<f64>>> {
        match &self.trained {
            Some(Trained::Staged(network)) => network.values(&self.setup.system, trees, rows),
            Some(Trained::Adaptive(model)) => read(|| model.columns(trees, rows)),
            None => self.setup.network.values(&self.setup.system, trees, rows),
        }
    }

    /// At how many points the equations are evaluated in so many steps.
    #[doc(hidden)]
    pub fn work(&self, steps: u64) -> u64 {
        steps.saturating_mul(if self.has_stages() {
            self.setup.sampling.points as u64
        } else {
            POINTS_PER_STEP
        })
    }

    /// Why the last stage could go no further, if it could not.
    pub fn stall(&self) -> Option<Stall> {
        self.driver.stages.all.last()?.0.stall()
    }

    /// `[points, variables]`, spread evenly over the domain, and not those of training. A cloud may
    /// have fewer than `count`.
    pub fn sample(&self, count: usize) -> Result<Tensor> {
        check_count(count, "the points")?;
        let draws = self.setup.system.domain.interior(&mut Rng::new(u64::MAX));
        let rows = inside(draws, count)?;
        Tensor::new(&rows.concat(), [rows.len(), rows[0].len()])
    }

    /// Whether each row of `[points, variables]` is in the domain, or near a cloud's points.
    pub fn contains(&self, points: &Tensor) -> Result<Vec<bool>> {
        let domain = &self.setup.system.domain;
        Ok(self
            .coordinates(points)?
            .chunks(domain.variables.len())
            .map(|own| domain.contains(own))
            .collect())
    }

    fn coordinates(&self, points: &Tensor) -> Result<Vec<f64>> {
        let (count, shape) = (self.setup.system.domain.variables.len(), points.shape());
        ensure!(
            matches!(shape[..], [_, own] if own == count),
            "needs [points, {count}], not {shape:?}"
        );
        values(points)
    }

    fn check_smoothness(&self, has_interfaces: bool) -> Result<()> {
        let Setup { problem, system, network, .. } = &self.setup;
        let values = &|trees: &[Tree], rows: &Tensor| network.values(system, trees, rows);
        Smoothness { problem, system, values, dtype: network.dtype, has_interfaces }
            .check(&self.choices)
    }

    fn check(&self) -> Result<()> {
        let (setup, ranks) = (&self.setup, &self.driver.ranks);
        for (name, value) in [("tolerance", setup.tolerance), ("budget", self.budget)] {
            let value = value.unwrap_or(1.0);
            ensure!(
                value > 0.0 && value.is_finite(),
                "the {name} must be a positive number, not {value}"
            );
        }
        if !self.has_stages() {
            ensure!(
                !self.needs_stages(),
                "the solver has no stages, which it needs for f32, for layers of your own or none, for more than \
                 {MOST_ADAPTED} parameters, and for \
                 `resample_every`, `candidates`, `balance` and `causal`"
            );
            setup.sampler(&setup.network, ranks).even()?;
            return self.driver.check(1);
        }
        ensure!(
            self.budget.is_none(),
            "a budget is for a run without stages, whose steps are its budget"
        );
        ensure!(
            setup.resample_every > 0 || !setup.balances && setup.sampling.causal.is_none(),
            "balanced and causal weights change with the points, so those must be resampled"
        );
        let parts = setup.system.groups.iter().flat_map(|group| match &group.site {
            Site::Boundary { parts, .. } => &parts[..],
            _ => &[],
        });
        if let Some(part) =
            parts.into_iter().find(|part| setup.system.domain.is_inner(part.as_str()))
        {
            return Err(part.error(format_args!(
                "`{part}` lies within the domain, where a network with stages cannot have a kink: leave out \
                 the optimiser and its steps"
            )));
        }
        self.check_smoothness(false)?;
        self.driver.check(setup.network.parameter_count())
    }
}
