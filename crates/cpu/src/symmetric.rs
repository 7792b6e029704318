//! The dense matrix of a quasi-Newton method, which is updated in place and so is not a tensor.

use tritonia_ir::Result;

use crate::settings;

/// The change of a matrix `H` to `scale H + left[0] right[0]' + left[1] right[1]'`, which must be
/// symmetric.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct RankTwo {
    pub scale: f64,
    pub left: [Vec<f64>; 2],
    pub right: [Vec<f64>; 2],
}

impl RankTwo {
    /// Leaves a matrix with `size` rows as it is.
    pub fn none(size: usize) -> Self {
        let zeros = [vec![0.0; size], vec![0.0; size]];
        Self { scale: 1.0, left: zeros.clone(), right: zeros }
    }
}

/// A symmetric matrix of f64s.
pub struct Symmetric(tritonia_kernels::Symmetric);

impl Symmetric {
    /// The identity with `size` rows, at least 1.
    pub fn identity(size: usize) -> Self {
        Self(tritonia_kernels::Symmetric::identity(size))
    }

    /// The matrix whose [`Symmetric::stored`] this is, if it is that long.
    pub fn from_stored(size: usize, stored: &[f64]) -> Option<Self> {
        tritonia_kernels::Symmetric::from_stored(size, stored).map(Self)
    }

    /// The elements, in an order that is the same on every machine.
    pub fn stored(&self) -> &[f64] {
        self.0.stored()
    }

    /// Applies `update`, and gives the new matrix times each of `vectors`, in one pass on the
    /// threads that a plan would have.
    pub fn update_and_multiply(
        &mut self,
        update: &RankTwo,
        vectors: [&[f64]; 2],
    ) -> Result<[Vec<f64>; 2]> {
        let RankTwo { scale, left: [a, b], right: [c, d] } = update;
        let (isa, pool) = (settings::instruction_set()?, settings::pool()?);
        Ok(self.0.update_and_multiply((*scale, [a, b, c, d]), vectors, isa, pool.team()))
    }
}
