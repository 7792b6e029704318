//! Arithmetic on vectors in space.

#![allow(missing_docs)]

pub type Vector = [f64; 3];

#[inline]
pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline]
pub fn length(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

#[inline]
pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline]
pub fn sum(a: Vector, b: Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[inline]
pub fn difference(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline]
pub fn scaled(a: Vector, factor: f64) -> Vector {
    [a[0] * factor, a[1] * factor, a[2] * factor]
}

/// The sum of the rows of `basis`, each times its factor.
#[inline]
pub fn combination(factors: Vector, basis: &[Vector; 3]) -> Vector {
    sum(
        sum(scaled(basis[0], factors[0]), scaled(basis[1], factors[1])),
        scaled(basis[2], factors[2]),
    )
}

#[inline]
pub fn determinant([a, b, c]: [Vector; 3]) -> f64 {
    dot(a, cross(b, c))
}

/// Its product with a position is the fractional coordinate along this row of `basis`.
#[inline]
pub fn dual(basis: [Vector; 3], axis: usize) -> Vector {
    scaled(cross(basis[(axis + 1) % 3], basis[(axis + 2) % 3]), 1.0 / determinant(basis))
}
