//! Interval arithmetic on formulas in the free lengths: their signs, and which are constant.

use tritonia_core::Dim;
use tritonia_core::dim::expr::Arithmetic;
use tritonia_core::internal::current;

/// No axis is longer. Exporters write numbers beyond it for "to the end".
pub(crate) const LONGEST_AXIS: i64 = 1 << 48;

/// How often a formula may mention free lengths.
const MOST_MENTIONS: usize = 24;

/// The number that a length is in this call, to which the trace is then tied.
pub(crate) fn fix(length: &Dim) -> i64 {
    length.get();
    current(length)
}

/// The length, or its number if the formula has grown long. Each clamped slice repeats the formula
/// of its axis, so a chain of them would otherwise grow exponentially.
pub(crate) fn manageable(length: Dim) -> Dim {
    let mut mentions = 0;
    length.expr.for_each_symbol(&mut |_| mentions += 1);
    if mentions > MOST_MENTIONS { fix(&length).into() } else { length }
}

/// Whether a length is below zero, if that is the same at every size.
pub(crate) fn is_negative(length: &Dim) -> Option<bool> {
    let Bounds(low, high) = length.expr.evaluate(&|_| Bounds(0, LONGEST_AXIS));
    (low >= 0 || high < 0).then_some(high < 0)
}

/// The lowest and the highest value of a formula.
#[derive(Clone, Copy)]
struct Bounds(i64, i64);

impl Bounds {
    /// Of a function that is monotonic in each argument.
    fn of(self, other: Self, f: fn(&i64, &i64) -> i64) -> Self {
        let corners = [self.0, self.1].map(|a| [other.0, other.1].map(|b| f(&a, &b)));
        let widened = |Self(low, high), &corner: &i64| Self(low.min(corner), high.max(corner));
        corners.as_flattened().iter().fold(Self(i64::MAX, i64::MIN), widened)
    }
}

impl Arithmetic for Bounds {
    fn constant(value: i64) -> Self {
        Self(value, value)
    }

    fn plus(&self, other: &Self) -> Self {
        self.of(*other, i64::plus)
    }

    fn times(&self, other: &Self) -> Self {
        self.of(*other, i64::times)
    }

    fn over(&self, other: &Self) -> Self {
        match *other {
            Self(1.., _) => self.of(*other, i64::over),
            // Division by zero gives zero.
            Self(0, high) => {
                let Self(low, high) = self.of(Self(1, high.max(1)), i64::over);
                Self(low.min(0), high.max(0))
            }
            _ => Self(i64::MIN, i64::MAX),
        }
    }

    fn at_least(&self, other: &Self) -> Self {
        self.of(*other, i64::at_least)
    }
}
