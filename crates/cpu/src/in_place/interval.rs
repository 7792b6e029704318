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
    #[inline]
    pub(super) fn around<const N: usize>(values: [f64; N]) -> Option<Self> {
        let above = |x: f64| match x {
            _ if x.abs() >= SMALLEST => x + ROUNDING * x.abs(),
            _ if x > 0.0 => 2.0 * SMALLEST,
            _ => 0.0,
        };
        let exact = values.into_iter().map(|x| Self { low: x, high: x }).reduce(Self::hull)?;
        let is_safe = values.iter().all(|x| x.abs() < LARGEST);
        is_safe.then(|| Self { low: -above(-exact.low), high: above(exact.high) })
    }

    #[inline]
    pub(super) fn hull(self, other: Self) -> Self {
        // Plain comparisons, since `min` and `max` take time over NaN.
        let low = if self.low < other.low { self.low } else { other.low };
        Self { low, high: if self.high > other.high { self.high } else { other.high } }
    }

    fn magnitude(self) -> f64 {
        if -self.low > self.high { -self.low } else { self.high }
    }

    /// For an operation that is monotonic in each operand.
    #[inline]
    fn corners(self, other: Self, op: impl Fn(f64, f64) -> f64) -> Option<Self> {
        let ((a, b), (c, d)) = ((self.low, self.high), (other.low, other.high));
        Self::around([op(a, c), op(a, d), op(b, c), op(b, d)])
    }
}

/// A graph as steps on intervals. It is evaluated in every update, so it holds nothing else.
pub(super) struct Proof {
    /// The interval of each input, and then of each constant and each step.
    intervals: Vec<Interval>,
    inputs: usize,
    /// Each with the positions of its operands and of its result.
    steps: Vec<(Step, [usize; 2], usize)>,
    outputs: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Step {
    Unary(Unary),
    Binary(Binary),
    Square,
    /// One operand or the other.
    Either,
}

impl Proof {
    /// There is none for a graph with a constant that is not finite, or with more than arithmetic.
    pub(super) fn new(graph: &Graph) -> Option<Self> {
        let inputs = graph.inputs.len();
        let (mut intervals, mut steps) = (vec![Interval::ZERO; inputs], Vec::new());
        let mut positions = Vec::<usize>::with_capacity(graph.nodes.len());
        for node in &graph.nodes {
            let x = |operand: usize| positions[node.operands[operand].node()];
            let next = intervals.len();
            let mut computed = |step, operands| {
                steps.push((step, operands, next));
                Ok(Interval::ZERO)
            };
            // An interval of its own, or else the position of one that it shares.
            let own = match node.op {
                Op::Input(number, _) => Err(number),
                Op::Broadcast(_) | Op::Reshape(_) => Err(x(0)),
                Op::Constant(literal) => Ok(Interval::around([scalar::to_f64(literal.0)])?),
                Op::Compare(_) => Ok(Interval { low: 0.0, high: 1.0 }),
                Op::Select => computed(Step::Either, [x(1), x(2)]),
                Op::Unary(op) => computed(Step::Unary(op), [x(0); 2]),
                Op::Binary(Binary::Mul) if x(0) == x(1) => computed(Step::Square, [x(0); 2]),
                Op::Binary(op) => computed(Step::Binary(op), [x(0), x(1)]),
                _ => return None,
            };
            intervals.extend(own);
            positions.push(own.err().unwrap_or(next));
        }
        let outputs = graph.outputs.iter().map(|output| positions[output.node()]).collect();
        Some(Self { intervals, inputs, steps, outputs })
    }

    /// Succeeds if every value is finite for operands in the interval of each `input`. It fails for
    /// an operation that no optimiser's rule needs.
    pub(super) fn attempt(&mut self, input: impl Fn(usize) -> Option<Interval>) -> Option<()> {
        for number in 0..self.inputs {
            self.intervals[number] = input(number)?;
        }
        for &(step, operands, result) in &self.steps {
            let [a, b] = operands.map(|position| self.intervals[position]);
            self.intervals[result] = match step {
                Step::Either => a.hull(b),
                Step::Square => Interval::around([0.0, a.magnitude().powi(2)])?,
                Step::Unary(Unary::Neg) => Interval { low: -a.high, high: -a.low },
                Step::Unary(Unary::Abs) => Interval { low: 0.0, high: a.magnitude() },
                Step::Unary(Unary::Sqrt) => Interval::around([a.low.sqrt(), a.high.sqrt()])?,
                Step::Binary(Binary::Add) => Interval::around([a.low + b.low, a.high + b.high])?,
                Step::Binary(Binary::Sub) => Interval::around([a.low - b.high, a.high - b.low])?,
                Step::Binary(Binary::Mul) => a.corners(b, |a, b| a * b)?,
                Step::Binary(Binary::Div) if b.low > 0.0 => a.corners(b, |a, b| a / b)?,
                Step::Unary(_) | Step::Binary(_) => return None,
            };
        }
        Some(())
    }

    /// Those of the graph's outputs, after an attempt that has succeeded.
    pub(super) fn outputs(&self) -> impl Iterator<Item = Interval> {
        self.outputs.iter().map(|&position| self.intervals[position])
    }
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
