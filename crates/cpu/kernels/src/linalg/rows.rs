//! Arithmetic on rows, in forms that the compiler turns into vectors.

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_lanes, a_rest), (b_lanes, b_rest)) =
        (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    let whole = if a_lanes.is_empty() { 0.0 } else { sums.iter().sum() };
    a_rest.iter().zip(b_rest).fold(whole, |sum, (a, b)| sum + a * b)
}

/// `y -= factor * x`
pub(super) fn subtract(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y -= factor * x);
}

pub(super) fn scale(y: &mut [f64], factor: f64) {
    y.iter_mut().for_each(|y| *y *= factor);
}

/// `(x, y) = (cos x - sin y, sin x + cos y)`
pub(super) fn rotate([x, y]: [&mut [f64]; 2], cos: f64, sin: f64) {
    x.iter_mut().zip(y).for_each(|(x, y)| (*x, *y) = (cos * *x - sin * *y, sin * *x + cos * *y));
}

/// Two different rows of a matrix.
pub(super) fn pair(matrix: &mut [f64], width: usize, rows: [usize; 2]) -> [&mut [f64]; 2] {
    matrix.get_disjoint_mut(rows.map(|row| row * width..(row + 1) * width)).expect("two rows")
}

pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| if value.abs() > most { value.abs() } else { most })
}

/// The power of two that brings `size` to between 1 and 2, and so rounds nothing.
pub(super) fn to_unit(size: f64) -> f64 {
    let exponent = (size.to_bits() >> 52).clamp(1, 2045);
    if size == 0.0 { 1.0 } else { f64::from_bits((2046 - exponent) << 52) }
}

/// A number from 0.5 to 1 with no pattern, for a vector that no null space is orthogonal to.
pub(super) fn probe(position: usize) -> f64 {
    let mixed = (position as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    0.5 + f64::from((mixed >> 32) as u32) / (1u64 << 33) as f64
}

/// Whether rounding could have made a singular matrix into this one, whose elements are of order
/// 1. `epsilon` is that of its elements, and each has met `updates` others in the elimination.
pub(super) fn is_singular(norm_of_inverse: f64, epsilon: f64, updates: usize) -> bool {
    let doubt = norm_of_inverse * (epsilon + 4.0 * updates as f64 * f64::EPSILON);
    doubt >= 1.0 || doubt.is_nan()
}

/// Writes the rows of `from`, in this `order`, as the columns of `to`.
pub(super) fn as_columns(
    from: &[f64],
    order: impl ExactSizeIterator<Item = usize>,
    to: &mut [f64],
) {
    let count = order.len();
    let width = to.len() / count;
    for (column, row) in order.enumerate() {
        (0..width).for_each(|at| to[at * count + column] = from[row * width + at]);
    }
}

/// Fills `order` with the positions of `keys`, from the smallest key on.
pub(super) fn rank(keys: &[f64], order: &mut [f64]) {
    order.iter_mut().enumerate().for_each(|(at, slot)| *slot = at as f64);
    order.sort_unstable_by(|&a, &b| keys[a as usize].total_cmp(&keys[b as usize]));
}

pub(super) fn identity(matrix: &mut [f64], width: usize) {
    matrix.fill(0.0);
    matrix.iter_mut().step_by(width + 1).for_each(|one| *one = 1.0);
}

/// Replaces `x` by a unit normal, or by zeros, that reflects it onto its axis number `onto`. Gives
/// its coordinate there.
pub(super) fn householder(x: &mut [f64], onto: usize) -> f64 {
    let unit = to_unit(largest(x));
    scale(x, unit);
    let image = -dot(x, x).sqrt().copysign(x[onto]);
    x[onto] -= image;
    if image != 0.0 {
        scale(x, dot(x, x).sqrt().recip());
    }
    image / unit
}

pub(super) fn reflect(x: &mut [f64], normal: &[f64]) {
    subtract(x, 2.0 * dot(normal, x), normal);
}
