//! Update rules, as PyTorch defines them.

use tritonia_core::internal::AdamLoop;
use tritonia_core::{DType, Result, Tensor, ensure};

/// How one parameter moves, given its gradient. Implement it to add an optimiser.
///
/// [`Rule::update`] is recorded once for each shape of parameter, so every number that changes from
/// step to step must reach it through [`Rule::factors`].
pub trait Rule: Send {
    /// A name by which a checkpoint of another rule is recognised.
    fn name(&self) -> &str;

    /// How many tensors of state each parameter has. They start as zeros of its shape.
    fn slots(&self) -> usize;

    /// The numbers that a parameter's update number `step`, counted from 1, needs. By default, the
    /// rate alone. This is also the place to refuse bad settings.
    fn factors(&self, rate: f64, step: u64) -> Result<Vec<f64>> {
        let _ = step;
        Ok(vec![rate])
    }

    /// Advances `state`, and returns what to subtract from the parameter. `factors` have rank 0.
    fn update(
        &self,
        parameter: &Tensor,
        gradient: &Tensor,
        state: &mut [Tensor],
        factors: &[Tensor],
    ) -> Tensor;

    /// For a rule that treats all elements alike, whatever their parameter: its factors, with zeros
    /// after them. Parameters are then updated as one vector, and in place.
    #[doc(hidden)]
    fn elementwise_factors(&self, _rate: f64, _step: u64) -> Result<Option<[f64; 2]>> {
        Ok(None)
    }

    /// For a rule whose state is not zeros of the parameter's shape: what it is.
    #[doc(hidden)]
    fn first_state(&self, _parameter: &Tensor) -> Option<Vec<Tensor>> {
        None
    }

    /// How many of the first slots have the parameter's shape.
    #[doc(hidden)]
    fn slots_like_parameter(&self) -> usize {
        self.slots()
    }

    /// Changes the state after a parameter's update number `step`, in ways that no recording can.
    #[doc(hidden)]
    fn renew(&self, _state: &mut [Tensor], _step: u64) -> Result<()> {
        Ok(())
    }

    /// For [`Adam`] alone: the constants of the loop that computes its update in this type.
    #[doc(hidden)]
    fn adam_loop(&self, _dtype: DType) -> Option<AdamLoop> {
        None
    }
}

/// The first so many of a rule's [`Rule::elementwise_factors`].
fn first_factors(rule: &impl Rule, count: usize, rate: f64, step: u64) -> Result<Vec<f64>> {
    Ok(rule.elementwise_factors(rate, step)?.into_iter().flatten().take(count).collect())
}

pub(super) fn check_memory(name: &str, value: f64) -> Result<()> {
    ensure!((0.0..1.0).contains(&value), "{name} must be at least 0 and below 1, not {value}");
    Ok(())
}

pub(super) fn check_size(name: &str, value: f64) -> Result<()> {
    ensure!(value.is_finite() && value >= 0.0, "{name} must be 0 or more, not {value}");
    Ok(())
}

/// The smallest normal number. The sums of a parameter whose gradient stays 0, as behind a dead
/// ReLU, decay below it and stick there, and arithmetic on such numbers is many times slower.
fn smallest_normal(dtype: DType) -> f64 {
    if dtype == DType::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
}

/// A smaller sum of gradients could give a subnormal product with a learning rate.
fn negligible(dtype: DType) -> f64 {
    1e8 * smallest_normal(dtype)
}

/// Added to a square, it keeps a sum of squares just above the subnormals.
fn floor(dtype: DType) -> f64 {
    2.0 * smallest_normal(dtype)
}

/// `memory * sum + gradient`, or 0 where that is [`negligible`].
pub(super) fn decaying_sum(sum: &Tensor, gradient: &Tensor, memory: f64) -> Tensor {
    let sum = sum * memory + gradient;
    sum.abs().less(negligible(sum.dtype())).select(0, sum)
}

/// `memory * sum + gradient^2`, with its [`floor`].
fn decaying_squares(sum: &Tensor, gradient: &Tensor, memory: f64) -> Tensor {
    sum * memory + (gradient.square() + floor(sum.dtype()))
}

/// Gradient descent, with optional momentum. PyTorch's default rate is 0.001.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sgd {
    momentum: f64,
    nesterov: bool,
}

impl Sgd {
    /// Plain descent.
    pub fn new() -> Self {
        Self::default()
    }

    tritonia_core::setters! {
        /// Descends along `v = momentum * v + gradient`.
        pub fn momentum(momentum: f64) { momentum }
        /// Looks ahead: descends along `gradient + momentum * v`.
        pub fn nesterov(nesterov: bool) { nesterov }
    }
}

impl Rule for Sgd {
    fn name(&self) -> &str {
        "sgd"
    }

    fn slots(&self) -> usize {
        usize::from(self.momentum != 0.0)
    }

    fn factors(&self, rate: f64, step: u64) -> Result<Vec<f64>> {
        first_factors(self, 1, rate, step)
    }

    fn elementwise_factors(&self, rate: f64, _: u64) -> Result<Option<[f64; 2]>> {
        check_size("momentum", self.momentum)?;
        ensure!(!self.nesterov || self.momentum > 0.0, "nesterov needs a momentum above 0");
        Ok(Some([rate, 0.0]))
    }

    fn update(
        &self,
        _: &Tensor,
        gradient: &Tensor,
        state: &mut [Tensor],
        rate: &[Tensor],
    ) -> Tensor {
        let [velocity] = state else { return gradient * &rate[0] };
        *velocity = decaying_sum(velocity, gradient, self.momentum);
        match self.nesterov {
            true => (&*velocity * self.momentum + gradient) * &rate[0],
            false => &*velocity * &rate[0],
        }
    }
}

/// Adam, after Kingma and Ba (2015). PyTorch's default rate is 0.001.
///
/// With [`Optimiser::decoupled_decay`](super::Optimiser::decoupled_decay) it is AdamW.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "AdamW")]
pub struct Adam {
    betas: (f64, f64),
    epsilon: f64,
}

impl Default for Adam {
    fn default() -> Self {
        Self { betas: (0.9, 0.999), epsilon: 1e-8 }
    }
}

impl Adam {
    /// With betas of 0.9 and 0.999, and an epsilon of 1e-8.
    pub fn new() -> Self {
        Self::default()
    }

    tritonia_core::setters! {
        /// The shares that the averages of the gradient and of its square keep at each step.
        pub fn betas(first: f64, second: f64) { betas: (first, second) }
        /// What is added to the root of the mean square.
        pub fn epsilon(epsilon: f64) { epsilon }
    }
}

impl Rule for Adam {
    fn name(&self) -> &str {
        "adam"
    }

    fn slots(&self) -> usize {
        2
    }

    fn factors(&self, rate: f64, step: u64) -> Result<Vec<f64>> {
        first_factors(self, 2, rate, step)
    }

    /// The state holds sums. Dividing each by the total weight of its terms gives the bias-corrected
    /// average, and those divisions move into the rate and epsilon, so they cost nothing per element.
    fn elementwise_factors(&self, rate: f64, step: u64) -> Result<Option<[f64; 2]>> {
        check_memory("the first beta", self.betas.0)?;
        check_memory("the second beta", self.betas.1)?;
        check_size("epsilon", self.epsilon)?;
        let total_weight = |beta: f64| (1.0 - beta.powf(step as f64)) / (1.0 - beta);
        let root = total_weight(self.betas.1).sqrt();
        Ok(Some([rate * root / total_weight(self.betas.0), self.epsilon * root]))
    }

    fn update(
        &self,
        _: &Tensor,
        gradient: &Tensor,
        state: &mut [Tensor],
        factors: &[Tensor],
    ) -> Tensor {
        state[0] = decaying_sum(&state[0], gradient, self.betas.0);
        state[1] = decaying_squares(&state[1], gradient, self.betas.1);
        &state[0] * &factors[0] / (state[1].sqrt() + &factors[1])
    }

    fn adam_loop(&self, dtype: DType) -> Option<AdamLoop> {
        Some(AdamLoop { betas: self.betas, negligible: negligible(dtype), floor: floor(dtype) })
    }
}

/// Divides the gradient by the root of its running mean square. PyTorch's default rate is 0.01.
#[derive(Clone, Copy, Debug)]
pub struct RmsProp {
    alpha: f64,
    epsilon: f64,
    momentum: f64,
}

impl Default for RmsProp {
    fn default() -> Self {
        Self { alpha: 0.99, epsilon: 1e-8, momentum: 0.0 }
    }
}

impl RmsProp {
    /// With an alpha of 0.99, an epsilon of 1e-8 and no momentum.
    pub fn new() -> Self {
        Self::default()
    }

    tritonia_core::setters! {
        /// The share that the mean square keeps at each step.
        pub fn alpha(alpha: f64) { alpha }
        /// What is added to the root of the mean square.
        pub fn epsilon(epsilon: f64) { epsilon }
        /// The momentum of the scaled gradient.
        pub fn momentum(momentum: f64) { momentum }
    }

    fn descent(&self) -> Sgd {
        Sgd::new().momentum(self.momentum)
    }
}

impl Rule for RmsProp {
    fn name(&self) -> &str {
        "rmsprop"
    }

    fn slots(&self) -> usize {
        1 + self.descent().slots()
    }

    fn factors(&self, rate: f64, step: u64) -> Result<Vec<f64>> {
        first_factors(self, 1, rate, step)
    }

    fn elementwise_factors(&self, rate: f64, step: u64) -> Result<Option<[f64; 2]>> {
        check_memory("alpha", self.alpha)?;
        check_size("epsilon", self.epsilon)?;
        self.descent().elementwise_factors(rate, step)
    }

    fn update(
        &self,
        value: &Tensor,
        gradient: &Tensor,
        state: &mut [Tensor],
        rate: &[Tensor],
    ) -> Tensor {
        state[0] = decaying_squares(&state[0], gradient, self.alpha);
        let scaled = gradient / (state[0].sqrt() * (1.0 - self.alpha).sqrt() + self.epsilon);
        self.descent().update(value, &scaled, &mut state[1..], rate)
    }
}

/// Divides the gradient by the root of the sum of its squares so far, after Duchi et al. (2011).
/// PyTorch's default rate is 0.01.
#[derive(Clone, Copy, Debug)]
pub struct Adagrad {
    epsilon: f64,
}

impl Default for Adagrad {
    fn default() -> Self {
        Self { epsilon: 1e-10 }
    }
}

impl Adagrad {
    /// With an epsilon of 1e-10.
    pub fn new() -> Self {
        Self::default()
    }

    /// What is added to the root of the sum.
    #[must_use]
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon }
    }
}

impl Rule for Adagrad {
    fn name(&self) -> &str {
        "adagrad"
    }

    fn slots(&self) -> usize {
        1
    }

    fn factors(&self, rate: f64, step: u64) -> Result<Vec<f64>> {
        first_factors(self, 1, rate, step)
    }

    fn elementwise_factors(&self, rate: f64, _: u64) -> Result<Option<[f64; 2]>> {
        check_size("epsilon", self.epsilon)?;
        Ok(Some([rate, 0.0]))
    }

    fn update(
        &self,
        _: &Tensor,
        gradient: &Tensor,
        state: &mut [Tensor],
        rate: &[Tensor],
    ) -> Tensor {
        state[0] += gradient.square();
        gradient * &rate[0] / (state[0].sqrt() + self.epsilon)
    }
}
