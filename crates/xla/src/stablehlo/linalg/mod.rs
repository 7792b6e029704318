//! Solvers and decompositions. As on the CPU they work in f64, and refuse the same matrices.
//!
//! JAX calls LAPACK and cuSOLVER for these, through code that is no part of a plug-in. Here they are
//! loops over whole batches, `[matrices, rows, columns]`.

pub mod elimination;
pub mod orthogonal;
pub mod tridiagonal;

pub use elimination::Factors;

use super::elementwise::random_bits;
use crate::mlir::{Array, Element};

/// A power of two that brings each size to between 1 and 2, and so rounds nothing.
fn to_unit(sizes: Array<'_>) -> Array<'_> {
    let exponents =
        sizes.bits().zip("shift_right_logical", 52).zip("maximum", 1).zip("minimum", 2045);
    let powers = (-exponents + 2046).zip("shift_left", 52).convert("bitcast_convert", Element::F64);
    sizes.is("NE", 0).select(powers, 1)
}

/// For each row of `like`, a number from 0.5 to 1 with no pattern: `[matrices, rows, 1]`.
fn probe(like: Array<'_>) -> Array<'_> {
    let rows = like.builder.iota(&like.shape_with(2, 1), 1);
    let bits = random_bits(rows.filled(0.0), rows).zip("shift_right_logical", 32);
    bits.cast(Element::F64) / 2f64.powi(33) + 0.5
}

/// Whether rounding could have made a singular matrix into this one, whose elements are of order 1
/// and have each met so many `updates`.
fn is_singular(norm_of_inverse: Array<'_>, epsilon: f64, updates: usize) -> Array<'_> {
    !(norm_of_inverse * (epsilon + 4.0 * updates as f64 * f64::EPSILON)).is("LT", 1)
}

fn transposed(a: Array<'_>) -> Array<'_> {
    a.transpose(&[0, 2, 1])
}

/// As a column.
fn diagonal(a: Array<'_>) -> Array<'_> {
    a.positions(1).is("EQ", a.positions(2)).select(a, 0).sum(2)
}

fn identity(like: Array<'_>) -> Array<'_> {
    like.positions(1).is("EQ", like.positions(2)).cast(Element::F64)
}

/// That of each column.
fn norms(a: Array<'_>) -> Array<'_> {
    (a * a).sum(1).sqrt()
}

/// `a` with its positions along `axis` in an `order` that is the same along the other.
fn reordered<'b>(a: Array<'b>, axis: usize, order: Array<'b>) -> Array<'b> {
    a.gather(axis, order.broadcast(&a.shape_with(axis, order.length(axis))))
}
