//! Interval arithmetic, which proves that an elementwise graph gives only finite numbers.

use tritonia_ir::graph::{Binary, Graph, Op, Unary};
use tritonia_ir::scalar;

/// Below the largest f32 by more than any rounding.
const LARGEST: f64 = 1e38;
/// Anything smaller may have been rounded to zero in f32.
const SMALLEST: f64 = 2.0 * f32::MIN_POSITIVE as f64;
/// Several times the relative error of one operation in f32.
const ROUNDING: f64 = 1e-6;

/// The finite numbers from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    low: f64,
    high: f64,
}

impl Interval {
    pub(super) const ZERO: Self = Self { low: 0.0, high: 0.0 };

    /// Holds all that these exact values, and those between them, may be rounded to. There is none
    /// if one is NaN or could overflow.
    pub(super) fn around<const N: usize>(values: [f64; N]) -> Option<Self> {
        let outward = |x: f64| match x {
            _ if x.abs() >= SMALLEST => x + ROUNDING * x.abs(),
            _ if x > 0.0 => 2.0 * SMALLEST,
            _ => 0.0,
        };
        values.iter().all(|x| x.abs() < LARGEST).then(|| Self {
            low: -outward(-values.into_iter().fold(f64::INFINITY, f64::min)),
            high: outward(values.into_iter().fold(f64::NEG_INFINITY, f64::max)),
        })
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// For an operation that is monotonic in each operand.
    fn corners(self, other: Self, op: fn(f64, f64) -> f64) -> Option<Self> {
        let ((a, b), (c, d)) = ((self.low, self.high), (other.low, other.high));
        Self::around([op(a, c), op(a, d), op(b, c), op(b, d)])
    }
}

/// Fills `nodes` with the interval of each node, given that of each `input`. Gives `None` if some
/// node might not be finite, or has an operation that no optimiser's rule needs.
pub(super) fn propagate(
    graph: &Graph,
    input: impl Fn(usize) -> Option<Interval>,
    nodes: &mut Vec<Interval>,
) -> Option<()> {
    nodes.clear();
    for node in &graph.nodes {
        let x = |operand: usize| nodes[node.operands[operand].node()];
        let interval = match node.op {
            Op::Input(number, _) => input(number),
            Op::Constant(literal) => Interval::around([scalar::to_f64(literal.0)]),
            Op::Broadcast(_) | Op::Reshape(_) => Some(x(0)),
            Op::Compare(_) => Interval::around([0.0, 1.0]),
            Op::Select => Some(x(1).hull(x(2))),
            Op::Unary(Unary::Neg) => Interval::around([-x(0).low, -x(0).high]),
            Op::Unary(Unary::Abs) => Interval::around([0.0, x(0).magnitude()]),
            Op::Unary(Unary::Sqrt) => Interval::around([x(0).low.sqrt(), x(0).high.sqrt()]),
            Op::Binary(Binary::Add) => x(0).corners(x(1), |a, b| a + b),
            Op::Binary(Binary::Sub) => x(0).corners(x(1), |a, b| a - b),
            Op::Binary(Binary::Mul) if node.operands[0] == node.operands[1] => {
                Interval::around([0.0, x(0).magnitude().powi(2)])
            }
            Op::Binary(Binary::Mul) => x(0).corners(x(1), |a, b| a * b),
            Op::Binary(Binary::Div) if x(1).low > 0.0 => x(0).corners(x(1), |a, b| a / b),
            _ => None,
        };
        nodes.push(interval?);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_holds_the_roundings_of_its_ends_and_keeps_their_signs() {
        for x in [0.1, -0.1, 1e-40, -1e-40, 1e-60, 3e37, 0.0] {
            let Interval { low, high } = Interval::around([x]).unwrap();
            assert!((low..=high).contains(&x) && (low..=high).contains(&f64::from(x as f32)));
            assert!(low * x >= 0.0 && high * x >= 0.0);
        }
        for x in [f64::NAN, f64::INFINITY, -4e38] {
            assert_eq!(Interval::around([1.0, x]), None);
        }
    }
}
