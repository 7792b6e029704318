//! Limits on gradients.

use tritonia_core::{DType, Result, Tensor, ensure};

/// A change to the gradients before the penalties and the update.
///
/// A closure with the signature of [`Clip::clip`] is one too.
pub trait Clip: Send {
    /// Changes the gradients of all trainable parameters, keeping their shapes.
    fn clip(&self, gradients: &mut [Tensor]) -> Result<()>;

    /// Whether it is known only to record, and always the same, so that a step may be replayed.
    #[doc(hidden)]
    fn is_pure(&self) -> bool {
        false
    }
}

impl<F: Fn(&mut [Tensor]) -> Result<()> + Send> Clip for F {
    fn clip(&self, gradients: &mut [Tensor]) -> Result<()> {
        self(gradients)
    }
}

/// Keeps each element of the gradients within a range.
#[derive(Clone, Copy, Debug)]
pub struct ClipValue {
    low: f64,
    high: f64,
}

impl ClipValue {
    /// From `-limit` to `limit`.
    pub fn new(limit: f64) -> Self {
        Self::between(-limit, limit)
    }

    /// From `low` to `high`.
    pub fn between(low: f64, high: f64) -> Self {
        Self { low, high }
    }
}

impl Clip for ClipValue {
    fn clip(&self, gradients: &mut [Tensor]) -> Result<()> {
        let Self { low, high } = *self;
        ensure!(low < high, "cannot clip gradients to the range from {low} to {high}");
        gradients.iter_mut().for_each(|gradient| *gradient = gradient.clamp(low, high));
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Scales all gradients by one factor, so that their joint Euclidean norm stays within a limit.
#[derive(Clone, Copy, Debug)]
pub struct ClipNorm(f64);

impl ClipNorm {
    /// Keeps the norm at or below `limit`.
    pub fn new(limit: f64) -> Self {
        Self(limit)
    }
}

/// What PyTorch adds to the norm before it divides by it.
const NORM_GUARD: f64 = 1e-6;

impl Clip for ClipNorm {
    fn clip(&self, gradients: &mut [Tensor]) -> Result<()> {
        ensure!(self.0 > 0.0, "the largest gradient norm must be positive, not {}", self.0);
        // In f64, since the squares of gradients that need clipping can overflow f32.
        let squares = gradients.iter().map(|gradient| gradient.cast(DType::F64).square().sum());
        let Some(total) = squares.reduce(|a, b| a + b) else { return Ok(()) };
        let factor = (self.0 / (total.sqrt() + NORM_GUARD)).minimum(1);
        gradients.iter_mut().for_each(|gradient| *gradient *= factor.cast(gradient.dtype()));
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}
