//! The solver and its settings.

use tritonia_core::{Result, Rng, Tensor, ensure};
use tritonia_learn::nn::Module;
use tritonia_learn::optim::{Optimiser, Stall};
use tritonia_learn::train::driver::{self, Driver};
use tritonia_learn::train::{CsvLog, Outcome};

use super::domain::{positions, values};
use super::network::Network;
use super::run::Run;
use super::sampling::{Sampling, check_count, inside};
use super::setup::Setup;
use super::smoothness::Smoothness;
use super::system::System;
use super::{Architecture, Problem, Solution, Text, Verdict};

/// Trains a network to solve a [`Problem`]. The [module](super) has an example.
///
/// The loss is the sum, over equations and conditions, of the weight times the mean squared
/// residual. Each residual is first divided by a scale that makes it the same in any units.
///
/// With a [`Solver::communicator`], the ranks share the points.
pub struct Solver {
    setup: Setup,
    driver: Driver<'static>,
    /// These are of the last run.
    trained: Option<Network>,
    verdict: Option<Verdict>,
}

impl Solver {
    /// Reads and checks the problem, and makes its network. Add at least one [`Solver::stage`].
    pub fn new(problem: &Problem, architecture: &Architecture) -> Result<Self> {
        let system = System::new(problem)?;
        let network = Network::new(architecture, &system)?;
        Smoothness { problem, system: &system, network: &network }.check(architecture)?;
        let setup = Setup {
            network,
            problem: problem.clone(),
            system,
            seed: architecture.seed,
            sampling: Sampling { points: 2000, candidates: 8, causal: None },
            resample_every: 250,
            balances: false,
        };
        Ok(Self { setup, driver: Driver::default(), trained: None, verdict: None })
    }

    /// Adds so many steps of an optimiser, each over all the points.
    #[must_use]
    pub fn stage(mut self, optimiser: impl Into<Optimiser>, steps: u64) -> Self {
        self.driver.stages.all.push((optimiser.into(), steps.try_into().unwrap_or(usize::MAX)));
        self
    }

    /// How many points the equations are enforced at. The default is 2000.
    #[must_use]
    pub fn points(mut self, points: usize) -> Self {
        self.setup.sampling.points = points;
        self
    }

    /// Draws new points after this many steps, or never for 0. The default is 250.
    #[must_use]
    pub fn resample_every(mut self, steps: u64) -> Self {
        self.setup.resample_every = steps;
        self
    }

    /// Chooses new points by their residuals among this many times as many. The default is 8, and
    /// 1 spreads them evenly.
    #[must_use]
    pub fn candidates(mut self, per_point: usize) -> Self {
        self.setup.sampling.candidates = per_point;
        self
    }

    /// With each draw, moves the weights of the terms towards gradients of one size.
    #[must_use]
    pub fn balance(mut self, balances: bool) -> Self {
        self.setup.balances = balances;
        self
    }

    /// With each draw, weighs points by `exp(-tolerance * loss at earlier times)`, where the loss
    /// is summed over 32 intervals of the variable `time`.
    pub fn causal(mut self, time: impl Into<Text>, tolerance: f64) -> Result<Self> {
        let time = positions(&[time.into()], &self.setup.system.domain.variables)?[0];
        ensure!((0.0..f64::INFINITY).contains(&tolerance), "the tolerance cannot be {tolerance}");
        self.setup.sampling.causal = Some((time, tolerance));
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
        self.setup.sampler(&self.setup.network, &self.driver.ranks).first()?;
        Solution::new(&self.setup.problem, &self.setup.system, &self.setup.network)
    }

    /// Runs the stages. The history has a row for every 50 steps, with `step`, `loss`, each term's
    /// mean square after `loss_`, and each unknown after `learned_`.
    ///
    /// A line search that stalls gets new points, and ends its stage if those do not help.
    ///
    /// Look at [`Outcome::ending`] before using the solution. It is `Unconverged` or `Diverged` if
    /// [`Solver::verdict`] has found a fault.
    pub fn solve(&mut self) -> Result<(Solution, Outcome)> {
        self.driver.ranks.clone().together(|| {
            self.check()?;
            let is_fresh =
                self.driver.stages.all.iter().all(|(optimiser, _)| optimiser.steps() == 0);
            ensure!(is_fresh, "the optimisers have been used: make a new solver");
            self.verdict = None;
            let mut run = Run::new(&self.setup, &self.driver.ranks)?;
            let outcome = self.driver.run(&mut run)?;
            let network = run.flat.network()?;
            let solution = Solution::new(&self.setup.problem, &self.setup.system, &network)?;
            (self.trained, self.verdict) = (Some(network), run.verdict);
            Ok((solution, outcome))
        })
    }

    /// How well the last run has met the problem. An interrupted one is not judged.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref()
    }

    /// Each equation's residual at `[points, variables]`, after the last run. With many variables,
    /// the network is much quicker to differentiate than the program of its solution.
    #[doc(hidden)]
    pub fn residuals(&self, points: &Tensor) -> Result<Vec<Vec<f64>>> {
        let (network, system) =
            (self.trained.as_ref().unwrap_or(&self.setup.network), &self.setup.system);
        let trees = system.groups[0].terms.iter().map(|term| &term.residual);
        super::collocation::read(|| network.columns(system, trees, points, points.shape()[1]))
    }

    /// At how many points the equations are evaluated in so many steps.
    #[doc(hidden)]
    pub fn work(&self, steps: u64) -> u64 {
        steps.saturating_mul(self.setup.sampling.points as u64)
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
        let (domain, shape) = (&self.setup.system.domain, points.shape());
        let count = domain.variables.len();
        ensure!(
            matches!(shape[..], [_, own] if own == count),
            "needs [points, {count}], not {shape:?}"
        );
        Ok(values(points)?.chunks(count).map(|point| domain.contains(point)).collect())
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.driver.stages.all.is_empty(), "the solver has no stages");
        ensure!(
            self.setup.resample_every > 0
                || !self.setup.balances && self.setup.sampling.causal.is_none(),
            "balanced and causal weights change with the points, so those must be resampled"
        );
        self.driver.check(self.setup.network.parameter_count())
    }
}
