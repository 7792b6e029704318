//! The dense matrices of Gauss-Newton, which are updated in place and so are not tensors.

use tritonia_ir::{Result, memory};
pub use tritonia_kernels::Rows;
use tritonia_kernels::{Divisor, Triangle};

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

    /// Adds a `J'J` that has been formed elsewhere, row after row.
    pub fn add_square(&mut self, square: &[f64]) {
        self.gram.add_square(square);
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

/// The normal equations of `J R^-1`, where `R'R` is `J'J` with a shift `S`. Rounding hides the singular
/// values below 1e-7 of the largest from `J'J`. These keep them, for about three times the work, as in
/// the shifted Cholesky QR of Fukaya et al. (2020).
pub struct Refinement {
    outer: Triangle,
    divisor: Divisor,
    inner: NormalEquations,
    /// On the inner factor.
    scale: f64,
}

impl Refinement {
    /// With no rows yet, for normal equations that have been factored.
    pub fn new(normal: &NormalEquations) -> Result<Self> {
        let inner = NormalEquations::new(normal.size())?;
        let divisor = Divisor::new(&normal.factor, settings::instruction_set()?);
        Ok(Self { outer: normal.factor.copy(), divisor, inner, scale: 1.0 })
    }

    /// Those of `J R^-1`.
    pub fn inner_mut(&mut self) -> &mut NormalEquations {
        &mut self.inner
    }

    /// `R^-1`, row after row.
    pub fn inverse(&mut self) -> Result<Vec<f64>> {
        let (size, isa, pool) =
            (self.inner.size(), settings::instruction_set()?, settings::pool()?);
        let identity = Vec::from_iter((0..size * size).map(|at| f64::from(at % (size + 1) == 0)));
        let (columns, weights) = (&Vec::from_iter(0..size), &vec![1.0; size]);
        let rows = Rows { values: &identity, pitch: size, columns, weights };
        let Rows { values, pitch, .. } = self.divisor.divide(rows, isa, pool.team());
        Ok(values.chunks(pitch).flat_map(|row| &row[..size]).copied().collect())
    }

    /// Adds rows of `J`.
    pub fn add(&mut self, rows: Rows<'_>) -> Result<()> {
        let (isa, pool) = (settings::instruction_set()?, settings::pool()?);
        self.inner.add(self.divisor.divide(rows, isa, pool.team()))
    }

    /// Finds a factor `F'F = J'J + share S`, for a share below 1. It is false if there is none.
    pub fn factor(&mut self, share: f64) -> Result<bool> {
        self.scale = (1.0 - share).sqrt();
        let shift = vec![share / (1.0 - share); self.inner.size()];
        Ok(share < 1.0 && self.inner.factor(&shift)?)
    }

    /// Divides `x` by `F`.
    pub fn backward(&self, x: &mut [f64]) -> Result<()> {
        x.iter_mut().for_each(|own| *own /= self.scale);
        self.inner.backward(x)?;
        settings::instruction_set().map(|isa| self.outer.solve(x, isa))
    }

    /// Divides `x` by `F'F`.
    pub fn solve(&self, x: &mut [f64]) -> Result<()> {
        self.outer.solve_transposed(x, settings::instruction_set()?);
        self.inner.forward(x)?;
        x.iter_mut().for_each(|own| *own /= self.scale);
        self.backward(x)
    }
}
