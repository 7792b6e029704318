//! Axis lengths that stay free while a function is recorded.

pub mod assumptions;
pub mod expr;
pub mod solve;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Div, Mul, Sub};

use expr::{Arithmetic, Expr, Symbol};

/// The length of an axis: a number, or inside a transform a formula in the inputs' lengths.
///
/// Computing with `Dim`s, rather than with `usize`s, lets one recording serve every batch or grid
/// size. Division rounds down. `==` holds only for lengths that are equal at every size.
#[derive(Clone)]
pub struct Dim {
    /// The value in the call being recorded. Cached plans serve other values, so whatever runs
    /// after recording may check it, but must never choose by it.
    #[doc(hidden)]
    pub current: i64,
    #[doc(hidden)]
    pub expr: Expr,
}

impl Dim {
    /// The length as a number. A saved program then accepts only this length.
    pub fn get(&self) -> usize {
        assumptions::pin(self);
        self.size()
    }

    /// The larger of two lengths.
    #[must_use]
    pub fn max(&self, other: impl Into<Dim>) -> Dim {
        self.at_least(&other.into())
    }

    /// The smaller of two lengths.
    #[must_use]
    pub fn min(&self, other: impl Into<Dim>) -> Dim {
        (self * -1).max(other.into() * -1) * -1
    }

    #[doc(hidden)]
    #[inline]
    pub fn symbol(symbol: Symbol, current: usize) -> Self {
        Self { current: current as i64, expr: Expr::Symbol(symbol) }
    }

    #[doc(hidden)]
    #[inline]
    pub fn size(&self) -> usize {
        self.current.max(0) as usize
    }

    #[doc(hidden)]
    #[inline]
    pub fn known(&self) -> Option<i64> {
        match self.expr {
            Expr::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Whether this is `value` at every size.
    #[doc(hidden)]
    #[inline]
    pub fn is(&self, value: i64) -> bool {
        self.known() == Some(value)
    }

    /// Whether the two are equal in this call; if so, the recording comes to rely on it.
    #[doc(hidden)]
    #[inline]
    pub fn matches(&self, other: &Dim) -> bool {
        let equal = self.current == other.current;
        if equal && self != other {
            assumptions::equate(self, other);
        }
        equal
    }

    /// Whether this is at least `other` in this call. The recording comes to rely on the answer.
    #[doc(hidden)]
    pub fn is_at_least(&self, other: &Dim) -> bool {
        let holds = self.current >= other.current;
        let (larger, smaller) = if holds { (self, other.clone()) } else { (other, self + 1) };
        larger.max(smaller).matches(larger);
        holds
    }

    #[doc(hidden)]
    #[inline]
    pub fn exact_quotient(&self, divisor: &Dim) -> Option<Dim> {
        let expr = self.expr.exact_quotient(&divisor.expr)?;
        Some(Self { current: self.current.over(&divisor.current), expr })
    }

    #[doc(hidden)]
    #[inline]
    pub fn product<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Dim {
        dims.into_iter().fold(Dim::from(1), |product, dim| product * dim)
    }

    /// The value for these lengths of the symbols.
    #[doc(hidden)]
    #[inline]
    pub fn at(&self, sizes: &[usize]) -> i64 {
        match self.expr {
            Expr::Constant(value) => value,
            _ => self.expr.evaluate(&|symbol| sizes.get(symbol as usize).map_or(-1, |&n| n as i64)),
        }
    }
}

impl Arithmetic for Dim {
    #[inline]
    fn constant(value: i64) -> Self {
        Self { current: value, expr: Expr::Constant(value) }
    }

    fn plus(&self, other: &Self) -> Self {
        Self { current: self.current.plus(&other.current), expr: self.expr.plus(&other.expr) }
    }

    fn times(&self, other: &Self) -> Self {
        Self { current: self.current.times(&other.current), expr: self.expr.times(&other.expr) }
    }

    fn over(&self, other: &Self) -> Self {
        Self { current: self.current.over(&other.current), expr: self.expr.over(&other.expr) }
    }

    fn at_least(&self, other: &Self) -> Self {
        Self { current: self.current.max(other.current), expr: self.expr.at_least(&other.expr) }
    }
}

impl PartialEq for Dim {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.expr == other.expr
    }
}

impl Eq for Dim {}

impl Hash for Dim {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.expr.hash(state);
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.current.fmt(f)
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<&Dim> for Dim {
    #[inline]
    fn from(dim: &Dim) -> Self {
        dim.clone()
    }
}

macro_rules! dim_from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Dim {
            #[inline]
            fn from(value: $integer) -> Self {
                Self::constant(i64::try_from(value).unwrap_or(i64::MAX))
            }
        }

        impl From<&$integer> for Dim {
            #[inline]
            fn from(value: &$integer) -> Self {
                Self::from(*value)
            }
        }
    )*};
}

dim_from_integers!(usize, isize, i32, i64);

macro_rules! dim_operators {
    ($($operator:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl<T: Into<Dim>> $operator<T> for &Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                let ($a, $b) = (self, &other.into());
                $result
            }
        }

        impl<T: Into<Dim>> $operator<T> for Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                (&self).$method(other)
            }
        }
    )*};
}

dim_operators! {
    Add add |a, b| a.plus(b);
    Sub sub |a, b| a.plus(&b.times(&Dim::constant(-1)));
    Mul mul |a, b| a.times(b);
    Div div |a, b| a.over(b);
}
