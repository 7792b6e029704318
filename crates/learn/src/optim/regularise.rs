//! Penalties on parameters.

use tritonia_core::{Result, Tensor};

use super::rules::check_size;

/// A penalty on parameters, given by its gradient. It is not part of the reported loss.
///
/// A closure with the signature of [`Regulariser::gradient`] is one too.
pub trait Regulariser: Send {
    /// What to add to the gradient of the parameter at `path`, if anything.
    fn gradient(&self, path: &str, parameter: &Tensor) -> Result<Option<Tensor>>;

    /// The same penalty, on the parameters whose path is `chosen` alone.
    fn only(self, chosen: impl Fn(&str) -> bool + Send) -> impl Regulariser
    where
        Self: Sized,
    {
        move |path: &str, parameter: &Tensor| match chosen(path) {
            true => self.gradient(path, parameter),
            false => Ok(None),
        }
    }

    /// Whether it is known only to record, and always the same, so that a step may be replayed.
    #[doc(hidden)]
    fn is_pure(&self) -> bool {
        false
    }
}

impl<F: Fn(&str, &Tensor) -> Result<Option<Tensor>> + Send> Regulariser for F {
    fn gradient(&self, path: &str, parameter: &Tensor) -> Result<Option<Tensor>> {
        self(path, parameter)
    }
}

/// The penalty `strength * sum(|w|)`.
#[derive(Clone, Copy, Debug)]
pub struct L1(f64);

impl L1 {
    /// The penalty of this strength.
    pub fn new(strength: f64) -> Self {
        Self(strength)
    }
}

impl Regulariser for L1 {
    fn gradient(&self, _: &str, parameter: &Tensor) -> Result<Option<Tensor>> {
        check_size("the L1 penalty", self.0)?;
        Ok((self.0 > 0.0).then(|| parameter.sign() * self.0))
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The penalty `strength * sum(w^2) / 2`: PyTorch's `weight_decay`, outside AdamW.
#[derive(Clone, Copy, Debug)]
pub struct L2(f64);

impl L2 {
    /// The penalty of this strength.
    pub fn new(strength: f64) -> Self {
        Self(strength)
    }
}

impl Regulariser for L2 {
    fn gradient(&self, _: &str, parameter: &Tensor) -> Result<Option<Tensor>> {
        check_size("the L2 penalty", self.0)?;
        Ok((self.0 > 0.0).then(|| parameter * self.0))
    }

    fn is_pure(&self) -> bool {
        true
    }
}
