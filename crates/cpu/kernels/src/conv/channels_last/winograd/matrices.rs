//! The entries of the transforms, which follow from the points that polynomials are evaluated at.
//!
//! The points are 0, some pairs `±p`, and ∞, in that order. `A` and `G` both evaluate a polynomial
//! there. A row of `Bᵀ` holds the coefficients of a point's Lagrange polynomial. The rows of a pair
//! are the sum and the difference of an even and an odd part, which halves the work.

/// The most pairs of points.
pub const PAIRS: usize = 4;

/// The points of one size of transform.
#[derive(Clone, Copy)]
pub struct Points {
    pub count: usize,
    /// The factor by which the transforms raise the root mean square of the rounding error.
    pub error_growth: f64,
    pairs: [f64; PAIRS],
}

/// Pairs come with their reciprocals, at about the places that minimise the growth of error.
pub const SIZES: [Points; 4] = [
    Points { count: 4, error_growth: 1.3, pairs: [1.0, 0.0, 0.0, 0.0] },
    Points { count: 6, error_growth: 2.25, pairs: [2.0 / 3.0, 1.5, 0.0, 0.0] },
    Points { count: 8, error_growth: 4.5, pairs: [1.0, 0.5, 2.0, 0.0] },
    Points { count: 10, error_growth: 10.5, pairs: [0.4, 0.8, 1.25, 2.5] },
];

pub struct Matrices {
    /// The powers of each pair's positive point, from the zeroth.
    pub powers: [[f64; 2 * PAIRS + 1]; PAIRS],
    /// The row of `Bᵀ` for 0, over cells 0, 2 and so on.
    pub at_zero: [f64; PAIRS + 1],
    /// The row for ∞, over cells 1, 3 and so on.
    pub at_infinity: [f64; PAIRS + 1],
    /// The parts of each pair's rows, over cells 2, 4 and so on, and over cells 1, 3 and so on.
    pub even: [[f64; PAIRS]; PAIRS],
    pub odd: [[f64; PAIRS]; PAIRS],
}

impl Matrices {
    pub const fn new(points: usize) -> Self {
        let count = points / 2 - 1;
        let pairs = SIZES[count - 1].pairs.split_at(count).0;
        let mut matrices = Self {
            powers: [[1.0; 2 * PAIRS + 1]; PAIRS],
            at_zero: lagrange(pairs, 0.0).0,
            at_infinity: lagrange(pairs, 0.0).1,
            even: [[0.0; PAIRS]; PAIRS],
            odd: [[0.0; PAIRS]; PAIRS],
        };
        let mut pair = 0;
        while pair < count {
            let (point, mut term) = (pairs[pair], 0);
            // The polynomial of `±p` is `x (x ± p) / 2p²` times this one in `x²`.
            let others = lagrange(pairs, point).0;
            while term < count {
                matrices.even[pair][term] = others[term] / (2.0 * point * point);
                matrices.odd[pair][term] = others[term] / (2.0 * point);
                term += 1;
            }
            let mut power = 1;
            while power <= 2 * PAIRS {
                matrices.powers[pair][power] = matrices.powers[pair][power - 1] * point;
                power += 1;
            }
            pair += 1;
        }
        matrices
    }
}

/// The polynomial in `x²` that vanishes at all the `pairs` but `point`: scaled to be 1 there, and monic.
const fn lagrange(pairs: &[f64], point: f64) -> ([f64; PAIRS + 1], [f64; PAIRS + 1]) {
    let (mut monic, mut value, mut pair) = ([0.0; PAIRS + 1], 1.0, 0);
    monic[0] = 1.0;
    while pair < pairs.len() {
        let (root, mut term) = (pairs[pair] * pairs[pair], PAIRS);
        if pairs[pair] != point {
            while term > 0 {
                monic[term] = monic[term - 1] - root * monic[term];
                term -= 1;
            }
            monic[0] *= -root;
            value *= point * point - root;
        }
        pair += 1;
    }
    let (mut scaled, mut term) = (monic, 0);
    while term <= PAIRS {
        scaled[term] /= value;
        term += 1;
    }
    (scaled, monic)
}
