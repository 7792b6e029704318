//! The solver and its settings.

mod checks;
mod results;

use std::sync::{Arc, OnceLock};

use tritonia_core::{DType, Result, ensure};
use tritonia_learn::nn::{Context, Forward, Module};
use tritonia_learn::optim::{GaussNewton, Optimiser};
use tritonia_learn::train::driver::{self, Driver};
use tritonia_learn::train::{CsvLog, Outcome};

use super::adaptive::{self, Goal, Judgement, Posed, Space, Stitched};
use super::architecture::Choices;
use super::domain::positions;
use super::network::Network;
use super::run::Run;
use super::sampling::Sampling;
use super::setup::Setup;
use super::system::System;
use super::{Architecture, Problem, Solution, Text};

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
    most_steps: u64,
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
            most_steps: u64::MAX,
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

    /// After so many steps, a run without stages only finishes the windows of its pass.
    #[doc(hidden)]
    #[must_use]
    pub fn most_steps(self, most_steps: u64) -> Self {
        Self { most_steps, ..self }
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
            steps: self.most_steps,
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
}
