//! The optimiser: its settings, its clocks and its memory.

mod memory;
mod on_device;
mod replay;
mod saved;
mod search;
mod step;
mod update;

use std::fmt;

use memory::Memory;
pub(crate) use replay::Replays;
use tritonia_core::internal::Routine;
use tritonia_core::{Result, Rng, Tensor, bail};
use update::Overwriting;

use super::{Clip, Method, Regulariser, Rule, Schedule};
use crate::nn::{Context, Identity};

/// What a schedule counts.
#[derive(Clone, Copy)]
enum Clock {
    Steps,
    Epochs,
}

enum Algorithm {
    /// Is given one gradient, and is compiled into the step.
    Rule(Box<dyn Rule>),
    Method(Box<dyn Method>),
}

impl Algorithm {
    fn rule(&self) -> Result<&dyn Rule> {
        match self {
            Self::Rule(rule) => Ok(rule.as_ref()),
            Self::Method(_) => bail!("a line search evaluates the loss itself: use `step`"),
        }
    }
}

/// Moves a model's trainable parameters down a loss, one compiled step at a time.
///
/// A step clips the gradients, adds the regularisers', decays the parameters and applies the rule,
/// in that order. Only the rule is on by default. One made from a [`QuasiNewton`](super::QuasiNewton) searches along a
/// line instead.
///
/// ```
/// use tritonia::nn::{Forward, Linear};
/// use tritonia::optim::{Adam, ClipNorm, Cosine, Optimiser};
/// use tritonia::{DType, Rng, Tensor, loss};
///
/// let x = Tensor::matrix(&[[0.0], [1.0], [2.0]]);
/// let y = 2.0 * &x - 1.0;
/// let mut model = Linear::new(1, 1, DType::F64, &mut Rng::new(0))?;
/// let mut optimiser = Optimiser::new(Adam::new(), 0.1).clip(ClipNorm::new(1.0)).schedule(Cosine::new(300));
/// let mut error = f64::INFINITY;
/// for _ in 0..300 {
///     error = optimiser.step(&mut model, |model, cx| loss::mse(&model.forward(&x, cx)?, &y))?;
/// }
/// assert!(error < 1e-6);
/// # Ok::<(), tritonia::Error>(())
/// ```
pub struct Optimiser {
    algorithm: Algorithm,
    base_rate: f64,
    /// A base rate set during the run. Unlike the settings, it belongs in a checkpoint.
    rate_override: Option<f64>,
    decay: f64,
    clips: Vec<Box<dyn Clip>>,
    regularisers: Vec<Box<dyn Regulariser>>,
    /// Stands for the clips and the regularisers, in a recording that holds them.
    adjustments: Identity,
    schedules: Vec<(Clock, Box<dyn Schedule>)>,
    seed: u64,
    steps: u64,
    epochs: u64,
    memory: Memory,
    overwriting: Option<Overwriting>,
    /// Any other update by the rule, which would otherwise be most of what a step records.
    routine: Routine,
    /// On a device: the parameters and their state before the last step, whose memory the next one takes.
    spares: Vec<Tensor>,
}

impl Optimiser {
    /// Follows `rule` at this learning rate.
    pub fn new(rule: impl Rule + 'static, learning_rate: f64) -> Self {
        Self::with_algorithm(Algorithm::Rule(Box::new(rule)), learning_rate)
    }

    fn with_algorithm(algorithm: Algorithm, learning_rate: f64) -> Self {
        Self {
            algorithm,
            base_rate: learning_rate,
            rate_override: None,
            decay: 0.0,
            clips: Vec::new(),
            regularisers: Vec::new(),
            adjustments: Identity::fresh(),
            schedules: Vec::new(),
            seed: 0,
            steps: 0,
            epochs: 0,
            memory: Memory::default(),
            overwriting: None,
            routine: Routine::default(),
            spares: Vec::new(),
        }
    }

    /// Adds a limit on the gradients. Several apply in the order given.
    #[must_use]
    pub fn clip(mut self, clip: impl Clip + 'static) -> Self {
        self.clips.push(Box::new(clip));
        Self { adjustments: Identity::fresh(), ..self }
    }

    /// Adds a penalty on the parameters.
    #[must_use]
    pub fn regularise(mut self, regulariser: impl Regulariser + 'static) -> Self {
        self.regularisers.push(Box::new(regulariser));
        Self { adjustments: Identity::fresh(), ..self }
    }

    tritonia_core::setters! {
        /// Multiplies each parameter by `1 - rate * decay` at each step. PyTorch's AdamW is
        /// [`Adam`](super::Adam) with a decay of 0.01.
        pub fn decoupled_decay(decay: f64) { decay }
        /// Sets the seed of shuffling and of the model's random draws. The default is 0.
        pub fn seed(seed: u64) { seed }
    }

    /// Adds a schedule that counts steps. Each schedule takes the rate of the one before as its base.
    #[must_use]
    pub fn schedule(mut self, schedule: impl Schedule + 'static) -> Self {
        self.schedules.push((Clock::Steps, Box::new(schedule)));
        self
    }

    /// Adds a schedule that counts epochs, which [`Optimiser::end_epoch`] marks.
    #[must_use]
    pub fn epoch_schedule(mut self, schedule: impl Schedule + 'static) -> Self {
        self.schedules.push((Clock::Epochs, Box::new(schedule)));
        self
    }

    /// The rate of the next step, after the schedules.
    pub fn learning_rate(&self) -> f64 {
        self.rate_after(self.schedules.len())
    }

    /// The rate after only the first so many schedules.
    fn rate_after(&self, schedules: usize) -> f64 {
        let base = self.rate_override.unwrap_or(self.base_rate);
        self.schedules[..schedules].iter().fold(base, |rate, (clock, schedule)| match clock {
            Clock::Steps => schedule.rate(rate, self.steps),
            Clock::Epochs => schedule.rate(rate, self.epochs),
        })
    }

    /// Changes the rate that the schedules start from.
    pub fn set_learning_rate(&mut self, rate: f64) {
        self.rate_override = Some(rate);
    }

    /// The number of steps that have succeeded.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The number of epochs that have ended.
    pub fn epochs(&self) -> u64 {
        self.epochs
    }

    /// Marks the end of an epoch, and shows its loss to the schedules.
    pub fn end_epoch(&mut self, loss: f64) {
        self.epochs += 1;
        for number in 0..self.schedules.len() {
            let base = self.rate_after(number);
            self.schedules[number].1.observe_at(base, loss);
        }
    }

    /// Whether a schedule has brought the run to its end.
    pub(crate) fn has_settled(&self) -> bool {
        self.schedules.iter().any(|(_, schedule)| schedule.has_ended())
    }

    /// The training context of the next step, for gradients that go to [`Optimiser::apply`].
    pub fn context(&self) -> Context {
        self.contexts()()
    }

    /// Makes that context as often as needed, without borrowing the optimiser.
    pub(crate) fn contexts(&self) -> impl Fn() -> Context + use<> {
        let (seed, step) = (self.seed, self.steps);
        move || Context::training(seed, step)
    }

    /// A generator for shuffling or sampling in this epoch, which a resumed run gets again.
    pub fn epoch_rng(&self) -> Rng {
        // The streams from 0 up belong to the steps.
        Rng::new(self.seed).stream(u64::MAX).stream(self.epochs)
    }
}

impl fmt::Debug for Optimiser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Optimiser").field("rule", &self.rule_name()))
            .field("learning_rate", &self.learning_rate())
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}
