//! The dense matrices of Gauss-Newton, which are updated in place and so are not tensors.

use tritonia_ir::{Result, memory};
pub use tritonia_kernels::Rows;
use tritonia_kernels::Triangle;

use crate::settings;

/// `J'J` for a matrix `J` that comes some rows at a time, and the factor `R` of its damped form.
pub struct NormalEquations {
    gram: Triangle,
    factor: Triangle,
}

impl NormalEquations {
    /// For `size` unknowns, at least 1, and no rows yet.
    pub fn new(size: usize) -> Result<Self> {
        Self::check(size)?;
        Ok(Self { gram: Triangle::zeros(size), factor: Triangle::zeros(size) })
    }

    /// Refuses a size that would pass the memory limit.
    pub fn check(size: usize) -> Result<()> {
        let what = format_args!("the normal equations of {size} parameters");
        memory::ensure_fits(16.0 * Triangle::length(size) as f64, what)
    }

    /// The number of unknowns.
    pub fn size(&self) -> usize {
        self.gram.size()
    }

    /// The elements of `J'J`, to be cleared or summed over ranks.
    pub fn stored_mut(&mut self) -> &mut [f64] {
        self.gram.stored_mut()
    }

    /// The diagonal of `J'J`.
    pub fn diagonal(&self) -> Vec<f64> {
        self.gram.diagonal()
    }

    /// The diagonal of `R`.
    pub fn pivots(&self) -> Vec<f64> {
        self.factor.diagonal()
    }

    /// Adds rows of `J`, on the threads that a plan would have.
    pub fn add(&mut self, rows: Rows<'_>) -> Result<()> {
        self.gram.add(rows, settings::instruction_set()?, settings::pool()?.team());
        Ok(())
    }

    /// Finds `R'R = J'J + diag(shift)`. It is false if that is not positive definite.
    pub fn factor(&mut self, shift: &[f64]) -> Result<bool> {
        let (isa, pool) = (settings::instruction_set()?, settings::pool()?);
        Ok(self.factor.factor(&self.gram, shift, isa, pool.team()))
    }

    /// Divides `x` by `R'`.
    pub fn forward(&self, x: &mut [f64]) -> Result<()> {
        settings::instruction_set().map(|isa| self.factor.solve_transposed(x, isa))
    }

    /// Divides `x` by `R`.
    pub fn backward(&self, x: &mut [f64]) -> Result<()> {
        settings::instruction_set().map(|isa| self.factor.solve(x, isa))
    }

    /// Divides `x` by `R'R`.
    pub fn solve(&self, x: &mut [f64]) -> Result<()> {
        self.forward(x).and_then(|()| self.backward(x))
    }
}
