//! Products of vectors and matrices.

use crate::graph::{Op, Shape};
use crate::trace::{apply, lift, require};
use crate::{Dim, Tensor};

impl Tensor {
    /// The matrix product, as NumPy's: `[.., m, k]` by `[.., k, n]` gives `[.., m, n]`.
    ///
    /// Leading axes broadcast. A vector counts as a row on the left and as a column on the right.
    #[must_use]
    #[track_caller]
    pub fn matmul(&self, other: &Tensor) -> Tensor {
        self.operation("matmul", |a| {
            let b = &lift(other);
            let inner = (a.ty.shape.last(), b.ty.shape.get(b.rank().saturating_sub(2)));
            let fits = matches!(inner, (Some(left), Some(right)) if left.matches(right));
            require!(fits, "cannot multiply {:?} by {:?}", a.ty.shape, b.ty.shape);
            match (a.rank(), b.rank()) {
                (2, 2) => apply(Op::MatMul, &[a, b]),
                (_, 1) => a.matmul(&b.unsqueeze(1)).squeeze(-1),
                (_, 2) => a.times_shared_matrix(b),
                (1, _) => a.unsqueeze(0).matmul(b).squeeze(-2),
                _ => a.times_batch(b),
            }
        })
    }

    /// One tall product, rather than many small ones.
    fn times_shared_matrix(&self, matrix: &Tensor) -> Tensor {
        let (rows, inner) = self.ty.shape.split_at(self.rank() - 1);
        let tall = self.reshaped([Dim::product(rows), inner[0].clone()].into());
        let product = apply(Op::MatMul, &[&tall, matrix]);
        product.reshaped(rows.iter().chain(&matrix.ty.shape[1..]).cloned().collect())
    }

    fn times_batch(&self, other: &Tensor) -> Tensor {
        let batches = [self, other].map(|x| Shape::from(&x.ty.shape[..x.rank() - 2]));
        let batch = Tensor::joint_shape(&batches);
        let [a, b] =
            [self, other].map(|x| x.expanded(&[&batch, &x.ty.shape[x.rank() - 2..]].concat()));
        apply(Op::MatMul, &[&a, &b])
    }

    /// The scalar product along the last axis: `[.., n]` with `[.., n]` gives `[..]`.
    #[must_use]
    #[track_caller]
    pub fn dot(&self, other: &Tensor) -> Tensor {
        self.operation("dot", |a| {
            let fits = a.dim(-1).matches(&other.dim(-1));
            require!(fits, "the last axes of {:?} and {:?} differ", a.ty.shape, other.ty.shape);
            (a * other).sum_over(-1)
        })
    }

    /// The outer product of the last axes: `[.., m]` with `[.., n]` gives `[.., m, n]`.
    #[must_use]
    #[track_caller]
    pub fn outer(&self, other: &Tensor) -> Tensor {
        self.operation("outer", |a| a.unsqueeze(-1) * other.unsqueeze(-2))
    }
}
