//! Gaussian elimination with partial pivoting, and the Cholesky factor.

use super::{diagonal, is_singular, norms, probe, reordered, to_unit, transposed};
use crate::mlir::{Array, Combiner};

/// Of a matrix whose rows and columns are first scaled. All but the triangles are columns or numbers.
#[derive(Clone, Copy)]
pub struct Factors<'b> {
    triangles: Array<'b>,
    order: Array<'b>,
    /// That of the order.
    sign: Array<'b>,
    row_scales: Array<'b>,
    column_scales: Array<'b>,
}

#[derive(Clone, Copy, PartialEq)]
enum Triangle {
    UnitLower,
    Lower,
    Upper,
}

/// Divides `b` by a triangle of `a`, or by its transpose.
fn divided<'b>(b: Array<'b>, a: Array<'b>, triangle: Triangle, is_transposed: bool) -> Array<'b> {
    let attributes = format!(
        "left_side = true, lower = {}, unit_diagonal = {}, transpose_a = #stablehlo<transpose {}>",
        triangle != Triangle::Upper,
        triangle == Triangle::UnitLower,
        if is_transposed { "TRANSPOSE" } else { "NO_TRANSPOSE" }
    );
    a.builder.apply(("triangular_solve", &attributes), &[a, b], b.ty())
}

impl<'b> Factors<'b> {
    pub fn of(a: Array<'b>) -> Self {
        let row_scales = to_unit(a.abs().max(2));
        let column_scales = to_unit((a * row_scales).abs().max(1));
        let first = [
            a * row_scales * column_scales,
            row_scales.positions(1),
            row_scales.max(1).filled(1.0),
        ];
        let [triangles, order, sign] =
            a.builder.steps(a.length(1), first, |k, [a, order, sign]| {
                let (rows, columns) = (order.positions(1), a.positions(2));
                let best = rows.is("GE", k).select(a.at(2, k).abs(), -1).arg_max(1);
                let swapped = rows.is("EQ", k).select(best, rows.is("EQ", best).select(k, rows));
                let a = reordered(a, 1, swapped);
                let (row, column) = (a.at(1, k), a.at(2, k));
                let pivot = row.at(2, k);
                let factors = pivot.is("NE", 0).select(column / pivot, 0);
                let below = columns
                    .is("GT", k)
                    .select(a - factors * row, columns.is("EQ", k).select(factors, a));
                [
                    rows.is("GT", k).select(below, a),
                    reordered(order, 1, swapped),
                    best.is("EQ", k).select(sign, -sign),
                ]
            });
        Self { triangles, order, sign, row_scales, column_scales: transposed(column_scales) }
    }

    fn substituted(self, b: Array<'b>) -> Array<'b> {
        divided(
            divided(b, self.triangles, Triangle::UnitLower, false),
            self.triangles,
            Triangle::Upper,
            false,
        )
    }

    pub fn solve(self, b: Array<'b>) -> Array<'b> {
        self.substituted(reordered(b * self.row_scales, 1, self.order)) * self.column_scales
    }

    /// By one step of Hager's estimate of the inverse's norm.
    pub fn is_singular(self, epsilon: f64) -> Array<'b> {
        let (a, y) = (self.triangles, self.substituted(probe(self.triangles)));
        let signs = y.filled(1.0).signed_as(y);
        let z = divided(divided(signs, a, Triangle::Upper, true), a, Triangle::UnitLower, true);
        let is_sound = y.is_finite() & z.is_finite() & diagonal(a).is("NE", 0);
        !is_sound.reduce(Combiner::Min, &[1]) | is_singular(z.abs().max(1), epsilon, a.length(1))
    }

    /// With its sign, and the logarithm of its size.
    pub fn determinant(self) -> [Array<'b>; 3] {
        let pivots = diagonal(self.triangles);
        let scales = [self.row_scales, self.column_scales].map(|own| own.map("log").sum(1));
        let log = pivots.abs().map("log").sum(1) - scales[0] - scales[1];
        let sign = pivots.map("sign").reduce(Combiner::Product, &[1]) * self.sign;
        let sign = sign.is("NE", 0).select(sign, 0);
        // The product is the more exact, unless it has left the range of a float on the way.
        let product = (pivots / self.row_scales / self.column_scales)
            .reduce(Combiner::Product, &[1])
            * self.sign;
        let rough = sign * log.exp();
        [(product - rough).abs().is("LT", rough.abs() * 1e-10).select(product, rough), sign, log]
    }
}

pub fn cholesky(a: Array<'_>, epsilon: f64) -> (Vec<Array<'_>>, Option<Array<'_>>) {
    let scales = to_unit(diagonal(a).abs().sqrt());
    let scaled = a * scales * transposed(scales);
    let l = a.builder.apply(("cholesky", "lower = true"), &[scaled], a.ty());
    let l = l.positions(1).is("GE", l.positions(2)).select(l, 0);
    // Rounding can leave the pivots of a singular matrix positive. So estimate the inverse of the
    // matrix with a unit diagonal, by two steps of inverse iteration.
    let roots = diagonal(scaled).sqrt();
    let step = |y| {
        divided(divided(y * roots / norms(y), l, Triangle::Lower, false), l, Triangle::Lower, true)
            * roots
    };
    let is_positive = diagonal(l).is("GT", 0).reduce(Combiner::Min, &[1]);
    let is_refused = !is_positive | is_singular(norms(step(step(probe(a)))), epsilon, a.length(1));
    (vec![l / scales], Some(is_refused))
}
