//! Learning-rate schedules.

use std::f64::consts::PI;

use tritonia_core::{Result, bail, ensure};

use super::rules::check_size;

/// How the learning rate changes with time, which counts finished steps or epochs from 0.
///
/// A closure from the base rate and the time to the rate is one too.
pub trait Schedule: Send {
    /// The rate at `time`, where it would be `base` without this schedule.
    fn rate(&self, base: f64, time: u64) -> f64;

    /// Refuses bad settings.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Is told the loss after each epoch: the validation loss, if there is one.
    fn observe(&mut self, loss: f64) {
        let _ = loss;
    }

    /// As [`Schedule::observe`], which it calls by default, but is also told its `base` rate.
    fn observe_at(&mut self, base: f64, loss: f64) {
        let _ = base;
        self.observe(loss);
    }

    /// Whether the losses observed mean that a trainer should stop.
    #[doc(hidden)]
    fn has_ended(&self) -> bool {
        false
    }

    /// What a checkpoint must keep of the losses observed.
    fn state(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Takes back what [`Schedule::state`] gave.
    fn restore(&mut self, state: &[f64]) -> Result<()> {
        ensure!(state.is_empty(), "it was saved with another schedule");
        Ok(())
    }
}

impl<F: Fn(f64, u64) -> f64 + Send> Schedule for F {
    fn rate(&self, base: f64, time: u64) -> f64 {
        self(base, time)
    }
}

/// `base * factor^floor(time / period)`: PyTorch's `ExponentialLR` and `StepLR`.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "StepLR")]
pub struct Exponential {
    factor: f64,
    period: u64,
}

impl Exponential {
    /// Multiplies the rate by `factor` after each step or epoch.
    pub fn new(factor: f64) -> Self {
        Self { factor, period: 1 }
    }

    /// Does so only once in each `period`, in a staircase.
    #[must_use]
    pub fn every(self, period: u64) -> Self {
        Self { period, ..self }
    }
}

impl Schedule for Exponential {
    fn rate(&self, base: f64, time: u64) -> f64 {
        base * self.factor.powf((time / self.period.max(1)) as f64)
    }

    fn check(&self) -> Result<()> {
        ensure!(self.period > 0, "the schedule's period must be at least 1");
        check_size("the schedule's factor", self.factor)
    }
}

/// `base / (1 + decay * time)^power`.
#[derive(Clone, Copy, Debug)]
pub struct Inverse {
    decay: f64,
    power: f64,
}

impl Inverse {
    /// With a power of 1.
    pub fn new(decay: f64) -> Self {
        Self { decay, power: 1.0 }
    }

    /// Sets the power.
    #[must_use]
    pub fn power(self, power: f64) -> Self {
        Self { power, ..self }
    }
}

impl Schedule for Inverse {
    fn rate(&self, base: f64, time: u64) -> f64 {
        base / (1.0 + self.decay * time as f64).powf(self.power)
    }

    fn check(&self) -> Result<()> {
        check_size("the schedule's decay", self.decay)?;
        check_size("the schedule's power", self.power)
    }
}

/// Half a cosine from the base rate down to a floor, where it then stays.
#[derive(Clone, Copy, Debug)]
pub struct Cosine {
    length: u64,
    floor: f64,
}

impl Cosine {
    /// Reaches 0 after `length` steps or epochs.
    pub fn new(length: u64) -> Self {
        Self { length, floor: 0.0 }
    }

    /// Ends at this rate instead.
    #[must_use]
    pub fn floor(self, floor: f64) -> Self {
        Self { floor, ..self }
    }
}

impl Schedule for Cosine {
    fn rate(&self, base: f64, time: u64) -> f64 {
        let angle = PI * time.min(self.length) as f64 / self.length as f64;
        self.floor + (base - self.floor) * (1.0 + angle.cos()) / 2.0
    }

    fn check(&self) -> Result<()> {
        ensure!(self.length > 0, "the cosine schedule's length must be at least 1");
        check_size("the schedule's floor", self.floor)
    }
}

/// Rises in a line to the base rate: `base * min(1, (time + 1) / length)`.
#[derive(Clone, Copy, Debug)]
pub struct WarmUp(u64);

impl WarmUp {
    /// Reaches the base rate after `length` steps or epochs.
    pub fn new(length: u64) -> Self {
        Self(length)
    }
}

impl Schedule for WarmUp {
    fn rate(&self, base: f64, time: u64) -> f64 {
        base * ((time + 1) as f64 / self.0 as f64).min(1.0)
    }
}

/// Lowers the rate when the loss stops falling: PyTorch's `ReduceLROnPlateau`.
#[derive(Clone, Copy, Debug)]
pub struct Plateau {
    factor: f64,
    patience: u64,
    threshold: f64,
    floor: f64,
    epsilon: f64,
    best: f64,
    waited: u64,
    scale: f64,
}

impl Default for Plateau {
    fn default() -> Self {
        let best = f64::INFINITY;
        Self {
            factor: 0.1,
            patience: 10,
            threshold: 1e-4,
            floor: 0.0,
            epsilon: 1e-8,
            best,
            waited: 0,
            scale: 1.0,
        }
    }
}

impl Plateau {
    /// With a factor of 0.1, a patience of 10, a threshold of 1e-4, an epsilon of 1e-8 and no floor.
    pub fn new() -> Self {
        Self::default()
    }

    tritonia_core::setters! {
        /// What the rate is multiplied by.
        pub fn factor(factor: f64) { factor }
        /// How many epochs without improvement pass unanswered.
        pub fn patience(patience: u64) { patience }
        /// The share by which the loss must fall to count as an improvement.
        pub fn threshold(threshold: f64) { threshold }
        /// The rate below which it does not go.
        pub fn floor(floor: f64) { floor }
        /// The rate stays as it is unless it would fall by more than this.
        pub fn epsilon(epsilon: f64) { epsilon }
    }
}

impl Schedule for Plateau {
    fn rate(&self, base: f64, _: u64) -> f64 {
        (base * self.scale).max(self.floor.min(base))
    }

    fn check(&self) -> Result<()> {
        let factor = self.factor;
        ensure!(factor > 0.0 && factor < 1.0, "a plateau's factor must be in (0, 1), not {factor}");
        check_size("the plateau's threshold", self.threshold)?;
        check_size("the plateau's epsilon", self.epsilon)?;
        check_size("the schedule's floor", self.floor)
    }

    fn observe(&mut self, loss: f64) {
        if loss < self.best * (1.0 - self.threshold.copysign(self.best)) {
            (self.best, self.waited) = (loss, 0);
        } else if self.waited < self.patience {
            self.waited += 1;
        } else {
            (self.scale, self.waited) = (self.scale * self.factor, 0);
        }
    }

    fn observe_at(&mut self, base: f64, loss: f64) {
        let (rate, scale) = (self.rate(base, 0), self.scale);
        self.observe(loss);
        if rate - self.rate(base, 0) <= self.epsilon {
            self.scale = scale;
        }
    }

    fn state(&self) -> Vec<f64> {
        vec![self.best, self.waited as f64, self.scale]
    }

    fn restore(&mut self, state: &[f64]) -> Result<()> {
        let &[best, waited, scale] = state else { bail!("it was saved with another schedule") };
        (self.best, self.waited, self.scale) = (best, waited as u64, scale);
        Ok(())
    }
}

/// Holds the rate while the loss still gains, then lowers it along a cosine, and at 0 ends a trainer's run.
///
/// The loss has stopped gaining when its mean over the later half of the epochs so far is within 2% of
/// that over the quarter before. Cooling down takes as long as holding did: any longer only fits noise.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Settling {
    fewest_held: u64,
    most_epochs: u64,
    losses: Vec<f64>,
    /// For how many epochs the rate was held, once that is known.
    held: Option<u64>,
}

impl Settling {
    const LEAST_GAIN: f64 = 0.02;
    const WHOLE_OVER_HELD: u64 = 2;

    /// It holds the rate for some epochs at least, if it can then still end within the most.
    pub fn new(fewest_held: u64, most_epochs: u64) -> Self {
        Self { fewest_held, most_epochs, losses: Vec::new(), held: None }
    }
}

impl Schedule for Settling {
    fn rate(&self, base: f64, _: u64) -> f64 {
        let Some(held) = self.held else { return base };
        let whole = Self::WHOLE_OVER_HELD * held;
        Cosine::new(2 * (whole - held)).rate(base, 2 * (self.losses.len() as u64 - held) + 1)
    }

    fn observe(&mut self, loss: f64) {
        self.losses.push(loss);
        let count = self.losses.len();
        let mean = |losses: &[f64]| losses.iter().sum::<f64>() / losses.len() as f64;
        let has_stalled = count as u64 >= self.fewest_held
            && mean(&self.losses[count / 2..])
                > (1.0 - Self::LEAST_GAIN) * mean(&self.losses[count / 4..count / 2]);
        if has_stalled || (count as u64 + 1) * Self::WHOLE_OVER_HELD > self.most_epochs {
            self.held.get_or_insert(count as u64);
        }
    }

    fn has_ended(&self) -> bool {
        self.held.is_some_and(|held| self.losses.len() as u64 >= Self::WHOLE_OVER_HELD * held)
    }

    fn state(&self) -> Vec<f64> {
        self.losses.clone()
    }

    fn restore(&mut self, state: &[f64]) -> Result<()> {
        *self = Self::new(self.fewest_held, self.most_epochs);
        state.iter().for_each(|&loss| self.observe(loss));
        Ok(())
    }
}
