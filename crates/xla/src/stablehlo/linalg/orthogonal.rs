//! QR by Householder's reflections, and eigenvalues and singular values by Jacobi's rotations.

use super::{diagonal, identity, norms, reordered, to_unit, transposed};
use crate::mlir::{Array, Combiner, Element};

const SWEEPS: usize = 60;
/// A vector with a smaller square, beside elements of order 1, has no direction to trust.
const NEGLIGIBLE: f64 = 1e-120;

type Results<'b> = (Vec<Array<'b>>, Option<Array<'b>>);

fn reflected<'b>(a: Array<'b>, normal: Array<'b>) -> Array<'b> {
    a - normal * (normal * a).sum(1) * 2
}

pub fn qr(a: Array<'_>) -> [Array<'_>; 2] {
    let (builder, n) = (a.builder, a.length(2));
    let [r, normals] = builder.steps(n, [a, a], |k, [r, normals]| {
        let column = r.at(2, k);
        let rows = column.positions(1);
        let x = rows.is("GE", k).select(column, 0);
        let x = x * to_unit(x.abs().max(1));
        let normal = x + rows.is("EQ", k).select(norms(x).signed_as(x.at(1, k)), 0);
        let normal = norms(normal).is("NE", 0).select(normal / norms(normal), 0);
        [reflected(r, normal), normals.with_part(2, k, normal)]
    });
    let [q] = builder.steps(n, [identity(a)], |step, [q]| {
        [reflected(q, normals.at(2, builder.integer(n as i64 - 1) - step))]
    });
    let r = r.slice(1, 0, n, 1);
    [q, r.positions(1).is("LE", r.positions(2)).select(r, 0)]
}

/// The first half of an axis, and the second. Their positions are the pairs that a round turns.
fn halves(a: Array<'_>, axis: usize) -> [Array<'_>; 2] {
    let half = a.length(axis) / 2;
    [0, half].map(|first| a.slice(axis, first, half, 1))
}

/// Turns each pair along `axis`, and then moves all but one position round a ring. After one round
/// less than there are positions, each has met every other and is back in its place.
fn turned<'b>(a: Array<'b>, axis: usize, [cos, sin]: [Array<'b>; 2]) -> Array<'b> {
    let ([x, y], half) = (halves(a, axis), a.length(axis) / 2);
    let ring = Vec::from_iter((1..half).chain((half..2 * half).rev()));
    let mut sources = vec![0; 2 * half];
    ring.iter().zip(ring.iter().cycle().skip(1)).for_each(|(&from, &to)| sources[to] = from);
    Array::concat(&[cos * x - sin * y, sin * x + cos * y], axis)
        .gather(axis, a.builder.indices(sources))
}

/// The cosine and the sine that make the `overlap` of two vectors with these `squares` 0, where it `turns`.
fn rotation<'b>(squares: [Array<'b>; 2], overlap: Array<'b>, turns: Array<'b>) -> [Array<'b>; 2] {
    let cot = (squares[1] - squares[0]) / (overlap * 2);
    let tan =
        turns.select((cot.filled(1.0) / (cot.abs() + (cot * cot + 1).sqrt())).signed_as(cot), 0);
    let cos = tan.filled(1.0) / (tan * tan + 1).sqrt();
    [cos, cos * tan]
}

/// Sweeps until no pair of columns turns. A `round` gives the next matrix, its rotation and where it
/// has turned. The results are the matrix, the product of the rotations, and whether they never ended.
fn sweeps<'b>(
    a: Array<'b>,
    round: impl FnOnce(Array<'b>) -> (Array<'b>, [Array<'b>; 2], Array<'b>),
) -> [Array<'b>; 3] {
    let (builder, count, n) = (a.builder, a.length(0), a.length(2));
    let vectors = identity(builder.number(0.0, Element::F64).broadcast(&[count, n, n]));
    let goes_on = builder.number(1.0, Element::Bool);
    let none = goes_on.filled(0.0).broadcast(&[count, 1, 1]);
    let last = builder.repeat((SWEEPS, Some(3)), &[a, vectors, none, goes_on], |_, own| {
        let [a, vectors, has_turned] =
            builder.steps(n - 1, [own[0], own[1], none], |_, [a, vectors, has_turned]| {
                let (a, rotation, turns) = round(a);
                [a, turned(vectors, 2, rotation), has_turned | turns.max(2)]
            });
        vec![a, vectors, has_turned, has_turned.reduce_all(Combiner::Max)]
    });
    [last[0], last[1], last[2]]
}

/// With elements of order 1 and an even length along these `axes`, and the factor that it has got.
/// What is added is 0, so it never turns.
fn prepared<'b>(a: Array<'b>, axes: &[usize]) -> (Array<'b>, Array<'b>) {
    let unit = to_unit(a.abs().reduce(Combiner::Max, &[1, 2]));
    let even = |a: Array<'b>, &axis: &usize| {
        a.spread(axis, [0, 1], a.length(axis).next_multiple_of(2), 0.0)
    };
    (axes.iter().fold(a * unit, even), unit)
}

pub fn eigh(a: Array<'_>) -> Results<'_> {
    let (n, (a, unit)) = (a.length(1), prepared(a, &[1, 2]));
    let [a, vectors, is_refused] = sweeps(a, |a| {
        let (squares, upper) = (halves(transposed(diagonal(a)), 2), halves(a, 1)[0]);
        let overlap = transposed(diagonal(halves(upper, 2)[1]));
        let turns = overlap.abs().is("GT", f64::EPSILON);
        let rotation = rotation(squares, overlap, turns);
        let a = turned(turned(a, 2, rotation), 1, rotation.map(transposed));
        ((a + transposed(a)) * 0.5, rotation, turns)
    });
    let values = transposed(diagonal(a)).slice(2, 0, n, 1);
    let order = values.arg_sort(2);
    (
        vec![reordered(values, 2, order) / unit, reordered(vectors.slice(1, 0, n, 1), 2, order)],
        Some(is_refused),
    )
}

pub fn svd(a: Array<'_>) -> Results<'_> {
    if a.length(1) < a.length(2) {
        let (mut results, is_refused) = svd(transposed(a));
        results.reverse();
        return (results, is_refused);
    }
    let (n, tolerance) = (a.length(2), 2.0 * f64::EPSILON * (a.length(1) as f64).sqrt());
    let (a, unit) = prepared(a, &[2]);
    let [a, v, is_refused] = sweeps(a, |a| {
        let [x, y] = halves(a, 2);
        let (squares, overlap) = ([x, y].map(|own| (own * own).sum(1)), (x * y).sum(1));
        let turns = overlap.abs().is("GT", (squares[0] * squares[1]).sqrt() * tolerance)
            & squares[0].zip("minimum", squares[1]).is("GT", NEGLIGIBLE);
        let rotation = rotation(squares, overlap, turns);
        (turned(a, 2, rotation), rotation, turns)
    });
    let order = (-norms(a)).slice(2, 0, n, 1).arg_sort(2);
    let a = reordered(a, 2, order);
    // This gives a direction to the columns that have none, too.
    let [q, r] = qr(a);
    let u = q.signed_as(transposed(diagonal(r)));
    (vec![u, norms(a) / unit, reordered(v.slice(1, 0, n, 1), 2, order)], Some(is_refused))
}
