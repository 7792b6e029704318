//! Methods that evaluate the objective themselves, and what they may ask of it.

use std::collections::BTreeMap;
use std::fmt;

use tritonia_core::{DType, Result, Tensor, bail, compile, grad, vmap};

/// How many rows of a Jacobian are held at once.
const ROWS: usize = 128;

/// Why a line search could not move. The parameters are the best that it has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stall {
    /// The gradient is zero.
    ZeroGradient,
    /// No step lowers the loss: it is at a minimum to within rounding, or at a kink.
    NoDecrease,
    /// The loss or its gradient is NaN or infinite at even the shortest step.
    NotFinite,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ZeroGradient => "the gradient is zero",
            Self::NoDecrease => "no step lowers the loss any further",
            Self::NotFinite => "every step makes the loss or its gradient NaN or infinite",
        })
    }
}

/// A method that takes its steps on the whole of an [`Objective`], as [`QuasiNewton`](super::QuasiNewton)
/// does. [`Optimiser::from_method`](super::Optimiser::from_method) makes it an optimiser.
pub trait Method: Send {
    /// Its name in checkpoints and beside the progress bar.
    fn name(&self) -> &str;

    /// Moves `x`, the flat parameters, to a lower loss. If it cannot, it leaves `x` and has a
    /// [`Method::stall`]. All ranks must take the same step.
    fn step(&mut self, x: &mut [f64], objective: &mut Objective) -> Result<()>;

    /// Why the last step did not move, if it did not.
    fn stall(&self) -> Option<Stall>;

    /// Is told that the loss is now another function, as after drawing new points. It ends a stall.
    fn objective_changed(&mut self);

    /// Where the last step ended, if it remembers that. A model in f32 holds only the roundings,
    /// and the next step starts from these values instead.
    fn position(&self) -> &[f64] {
        &[]
    }

    /// Refuses, before it starts, a run of so many parameters and steps, with checkpoints or without.
    fn check(&self, _parameters: usize, _steps: usize, _is_saved: bool) -> Result<()> {
        Ok(())
    }

    /// All that steps have changed, by name, for a checkpoint.
    fn state(&self) -> BTreeMap<String, Tensor>;

    /// Takes back what [`Method::state`] gave. On an error, nothing may change.
    fn restore(&mut self, state: &BTreeMap<String, Tensor>) -> Result<()>;
}

type LossAndGradient<'a> = dyn FnMut(&[f64], &mut [f64]) -> Result<f64> + 'a;

/// The loss of one step, as a function of the flat parameters.
pub struct Objective<'a> {
    pub(super) loss: &'a mut LossAndGradient<'a>,
    pub(super) residuals: &'a dyn Fn() -> Result<Box<dyn Residuals + 'a>>,
}

impl<'a> Objective<'a> {
    /// The loss at `x`, over all ranks. Its gradient is written to `gradient`, of the same length.
    pub fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        (self.loss)(x, gradient)
    }

    /// The loss as a sum of squares, which a PDE's is, and a fit's with [`Mse`](crate::loss::Mse).
    /// If one rank asks, all must.
    pub fn residuals(&self) -> Result<Box<dyn Residuals + 'a>> {
        (self.residuals)()
    }
}

/// The residuals of an objective that is just one number.
pub(crate) fn no_residuals() -> Result<Box<dyn Residuals>> {
    bail!("this optimiser needs residuals, which only a PDE's solver or a trainer gives")
}

/// Residuals whose squares, over all blocks of all ranks, sum to an [`Objective`]'s loss.
///
/// They come in blocks, such as batches, so that the whole Jacobian need never be stored.
pub trait Residuals {
    /// How many blocks this rank has, which may be none.
    fn blocks(&self) -> usize;

    /// One block, as a vector of f64, for a vector of flat parameters. It is made of tensor
    /// operations, so `jacobian`, `jvp` and `vjp` can differentiate it.
    fn block(&self, block: usize, parameters: &Tensor) -> Result<Tensor>;

    /// Gives `each` the rows of a block's Jacobian, `[rows, parameters]`, some at a time and in any
    /// order. By default each row costs a backward pass over the whole block.
    fn jacobian(
        &self,
        block: usize,
        parameters: &Tensor,
        each: &mut dyn FnMut(&Tensor) -> Result<()>,
    ) -> Result<()> {
        jacobian_by_rows(&|x| self.block(block, x), parameters, each)
    }

    /// Replaces each value, such as an element of the normal equations, with its sum over the ranks.
    fn sum_over_ranks(&self, values: &mut [f64]) -> Result<()>;
}

/// [`Residuals::jacobian`], for any function that gives a vector.
pub(crate) fn jacobian_by_rows(
    block: &dyn Fn(&Tensor) -> Result<Tensor>,
    parameters: &Tensor,
    each: &mut dyn FnMut(&Tensor) -> Result<()>,
) -> Result<()> {
    let count = block(parameters)?.shape()[0];
    (0..count).step_by(ROWS).try_for_each(|first| {
        let rows = Tensor::vector(&Vec::from_iter(first as i64..count.min(first + ROWS) as i64));
        each(&compile(|| {
            let picks = rows.one_hot(count).cast(DType::F64);
            vmap(&picks, |pick| grad(parameters, |x| Ok((block(x)? * pick).sum())))
        })?)
    })
}
