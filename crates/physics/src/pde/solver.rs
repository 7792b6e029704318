//! The solver and its settings.

use tritonia_core::{Result, Rng, Tensor, ensure};
use tritonia_learn::nn::Module;
use tritonia_learn::optim::{Optimiser, Stall};
use tritonia_learn::train::{Communicator, CsvLog, Outcome, Ranks, RunOptions, run_options};

use super::domain::{positions, values};
use super::network::Network;
use super::run::Run;
use super::sampling::{Sampler, Sampling, check_count, inside};
use super::smoothness::Smoothness;
use super::system::System;
use super::{Architecture, Problem, Solution, Text, Verdict};

/// Trains a network to solve a [`Problem`]. The [module](super) has an example.
///
/// The loss is the sum, over equations and conditions, of the weight times the mean squared
/// residual. Each residual is first divided by a scale that makes it the same in any units.
pub struct Solver {
    pub(super) problem: Problem,
    pub(super) system: System,
    /// As it is before training.
    pub(super) network: Network,
    pub(super) seed: u64,
    pub(super) sampling: Sampling,
    pub(super) resample_every: u64,
    pub(super) balances: bool,
    /// Each optimiser with its steps.
    pub(super) stages: Vec<(Optimiser, u64)>,
    pub(super) log: Option<CsvLog>,
    pub(super) options: RunOptions,
    pub(super) ranks: Ranks,
    /// These are of the last run.
    pub(super) trained: Option<Network>,
    pub(super) verdict: Option<Verdict>,
}

impl Solver {
    /// Reads and checks the problem, and makes its network. Add at least one [`Solver::stage`].
    pub fn new(problem: &Problem, architecture: &Architecture) -> Result<Self> {
        let system = System::new(problem)?;
        let network = Network::new(architecture, &system)?;
        Smoothness { problem, system: &system, network: &network }.check(architecture)?;
        Ok(Self {
            network,
            problem: problem.clone(),
            system,
            seed: architecture.seed,
            sampling: Sampling { points: 2000, candidates: 8, causal: None },
            resample_every: 250,
            balances: false,
            stages: Vec::new(),
            log: None,
            options: RunOptions::default(),
            ranks: Ranks::default(),
            trained: None,
            verdict: None,
        })
    }

    /// Adds so many steps of an optimiser, each over all the points.
    #[must_use]
    pub fn stage(mut self, optimiser: impl Into<Optimiser>, steps: u64) -> Self {
        self.stages.push((optimiser.into(), steps));
        self
    }

    /// How many points the equations are enforced at. The default is 2000.
    #[must_use]
    pub fn points(mut self, points: usize) -> Self {
        self.sampling.points = points;
        self
    }

    /// Draws new points after this many steps, or never for 0. The default is 250.
    #[must_use]
    pub fn resample_every(self, steps: u64) -> Self {
        Self { resample_every: steps, ..self }
    }

    /// Chooses new points by their residuals among this many times as many. The default is 8, and
    /// 1 spreads them evenly.
    #[must_use]
    pub fn candidates(mut self, per_point: usize) -> Self {
        self.sampling.candidates = per_point;
        self
    }

    /// With each draw, moves the weights of the terms towards gradients of one size.
    #[must_use]
    pub fn balance(self, balances: bool) -> Self {
        Self { balances, ..self }
    }

    /// With each draw, weighs points by `exp(-tolerance * loss at earlier times)`, where the loss
    /// is summed over 32 intervals of the variable `time`.
    pub fn causal(mut self, time: impl Into<Text>, tolerance: f64) -> Result<Self> {
        let time = positions(&[time.into()], &self.system.domain.variables)?[0];
        ensure!((0.0..f64::INFINITY).contains(&tolerance), "the tolerance cannot be {tolerance}");
        self.sampling.causal = Some((time, tolerance));
        Ok(self)
    }

    /// Keeps the history in a file as the run goes.
    #[must_use]
    pub fn log(self, log: CsvLog) -> Self {
        Self { log: Some(log), ..self }
    }

    run_options!();

    /// Shares the points with the other ranks of `communicator`, which must all solve the same
    /// problem. Only rank 0 writes files. A stop or an error on any rank ends the run on all.
    #[must_use]
    pub fn communicator(self, communicator: impl Communicator + 'static) -> Self {
        self.ranks(&Ranks::new(communicator))
    }

    #[doc(hidden)]
    pub fn ranks(self, ranks: &Ranks) -> Self {
        Self { ranks: ranks.clone(), ..self }
    }

    /// Makes every check that comes before the first step, and gives the solution as it is then.
    pub fn untrained(&self) -> Result<Solution> {
        self.check()?;
        self.sampler(&self.network).first()?;
        Solution::new(&self.problem, &self.system, &self.network)
    }

    /// Runs the stages. The history has a row for every 50 steps, with `step`, `loss`, each term's
    /// mean square after `loss_`, and each unknown after `learned_`.
    ///
    /// A line search that stalls gets new points, and ends its stage if those do not help.
    ///
    /// Look at [`Outcome::ending`] before using the solution. It is `Unconverged` or `Diverged` if
    /// [`Solver::verdict`] has found a fault.
    pub fn solve(&mut self) -> Result<(Solution, Outcome)> {
        self.ranks.clone().together(|| {
            self.check()?;
            let is_fresh = self.stages.iter().all(|(optimiser, _)| optimiser.steps() == 0);
            ensure!(is_fresh, "the optimisers have been used: make a new solver");
            self.verdict = None;
            self.log.take_if(|_| !self.ranks.is_first());
            Run::new(self)?.complete()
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
        let (network, system) = (self.trained.as_ref().unwrap_or(&self.network), &self.system);
        let trees = system.groups[0].terms.iter().map(|term| &term.residual);
        super::collocation::read(|| network.columns(system, trees, points, points.shape()[1]))
    }

    /// At how many points the equations are evaluated in so many steps.
    #[doc(hidden)]
    pub fn work(&self, steps: u64) -> u64 {
        steps.saturating_mul(self.sampling.points as u64)
    }

    /// Why the last stage could go no further, if it could not.
    pub fn stall(&self) -> Option<Stall> {
        self.stages.last()?.0.stall()
    }

    /// `[points, variables]`, spread evenly over the domain, and not those of training. A cloud may
    /// have fewer than `count`.
    pub fn sample(&self, count: usize) -> Result<Tensor> {
        check_count(count, "the points")?;
        let draws = self.system.domain.interior(&mut Rng::new(u64::MAX));
        let rows = inside(draws, count)?;
        Tensor::new(&rows.concat(), [rows.len(), rows[0].len()])
    }

    /// Whether each row of `[points, variables]` is in the domain, or near a cloud's points.
    pub fn contains(&self, points: &Tensor) -> Result<Vec<bool>> {
        let (domain, shape) = (&self.system.domain, points.shape());
        let count = domain.variables.len();
        ensure!(
            matches!(shape[..], [_, own] if own == count),
            "needs [points, {count}], not {shape:?}"
        );
        Ok(values(points)?.chunks(count).map(|point| domain.contains(point)).collect())
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.stages.is_empty(), "the solver has no stages");
        self.options.check()?;
        ensure!(
            self.resample_every > 0 || !self.balances && self.sampling.causal.is_none(),
            "balanced and causal weights change with the points, so those must be resampled"
        );
        let parameters = self.network.parameter_count();
        self.stages.iter().try_for_each(|(optimiser, steps)| {
            optimiser.check_run(parameters, *steps as usize, true)
        })
    }

    pub(super) fn sampler<'a>(&'a self, network: &'a Network) -> Sampler<'a> {
        let seed = self.seed;
        Sampler {
            sampling: &self.sampling,
            system: &self.system,
            network,
            seed,
            ranks: &self.ranks,
        }
    }
}

const _: () = {
    const fn is_send<T: Send>() {}
    is_send::<(Solver, Solution, tritonia_learn::train::Trainer)>();
};
