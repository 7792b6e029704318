//! Solves whose derivatives come from the equation, and not from the steps that have solved it.

use crate::graph::{Literal, Method, Solver, Transform};
use crate::scalar::Scalar;
use crate::trace::transforms::record;
use crate::trace::{lift, placeholder};
use crate::{DType, Result, Tensor, compile, setters};

/// The options of [`linear_solve`] and [`fixed_point`].
#[derive(Clone, Copy, Debug)]
pub struct Iteration {
    tolerance: Option<f64>,
    steps: usize,
    positive_definite: bool,
}

impl Default for Iteration {
    fn default() -> Self {
        Self::new()
    }
}

impl Iteration {
    /// The defaults.
    pub fn new() -> Self {
        Self { tolerance: None, steps: 10_000, positive_definite: false }
    }

    setters! {
        /// The residual at which to stop, relative to the right side, or for a fixed point to the
        /// solution. The default is 1e-5 in f32 and 1e-10 in f64.
        pub fn tolerance(tolerance: f64) { tolerance: Some(tolerance) }
        /// The most steps, 10,000 unless set.
        pub fn steps(steps: usize) { steps }
        /// Says that the operator of a linear solve is symmetric and positive definite, so that
        /// conjugate gradients take the place of BiCGStab.
        pub fn positive_definite(positive_definite: bool) { positive_definite }
    }

    fn solve(
        self,
        name: &str,
        method: Method,
        given: &Tensor,
        f: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let default = if given.dtype() == DType::F32 { 1e-5 } else { 1e-10 };
        let tolerance = Literal(Scalar::F64(self.tolerance.unwrap_or(default)));
        let transform = Transform::Implicit(Solver { method, tolerance, steps: self.steps });
        compile(|| {
            let x = placeholder(lift(given).ty);
            let result = f(&x)?;
            Ok(record(name, transform, &[&[x, given.clone(), result]])?.remove(0))
        })
    }
}

/// The `x` of `operator(x) = b`, for a linear operator that is never formed as a matrix.
///
/// `x` has the shape of `b`, and all of it is one system: use [`vmap`](crate::vmap) for several.
/// Derivatives of any order, by `b` and by what `operator` captures, are further solves, and store no
/// steps. A solve that does not converge is an error.
pub fn linear_solve(
    b: &Tensor,
    options: Iteration,
    operator: impl FnOnce(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let method =
        if options.positive_definite { Method::ConjugateGradients } else { Method::BiCgStab };
    options.solve("linear_solve", method, b, operator)
}

/// The `x` of `x = f(x)`, found by applying `f` again and again from `guess`.
///
/// Derivatives of any order, by what `f` captures, are linear solves at the solution, and store no
/// steps. An iteration that does not converge is an error.
pub fn fixed_point(
    guess: &Tensor,
    options: Iteration,
    f: impl FnOnce(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    options.solve("fixed_point", Method::FixedPoint, guess, f)
}
