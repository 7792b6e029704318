//! Functions of each element.

use std::f64::consts::{LOG10_E, TAU};

use super::operators::broadcasting;
use crate::graph::{Binary, Comparison, Op, Unary};
use crate::trace::{apply, operation};
use crate::{DType, Operand, Tensor};

/// Whole powers up to this become products, which are faster than `pow` and as accurate.
const LARGEST_UNROLLED_POWER: f64 = 16.0;

macro_rules! unary_functions {
    ($($(#[$doc:meta])* $name:ident => $op:ident;)*) => {$(
        $(#[$doc])*
        #[must_use]
        #[track_caller]
        pub fn $name(&self) -> Tensor {
            self.unary(stringify!($name), Unary::$op)
        }
    )*};
}

macro_rules! binary_functions {
    ($($(#[$doc:meta])* $name:ident($a:ident, $b:ident) => $op:expr, $operands:expr;)*) => {$(
        $(#[$doc])*
        #[must_use]
        #[track_caller]
        pub fn $name(&self, other: impl Operand) -> Tensor {
            let ($a, $b) = (self, &other.beside(self.dtype()));
            broadcasting(stringify!($name), $op, $operands)
        }
    )*};
}

impl Tensor {
    #[track_caller]
    pub(crate) fn unary(&self, name: &'static str, op: Unary) -> Tensor {
        operation(name, || apply(Op::Unary(op), &[self]))
    }

    unary_functions! {
        /// The absolute value, with slope 0 at 0.
        abs => Abs;
        /// -1, 0 or 1.
        sign => Sign;
        /// Rounds down.
        floor => Floor;
        /// Rounds up.
        ceil => Ceil;
        /// Rounds to the nearest integer, ties to even.
        round => Round;
        /// The square root.
        sqrt => Sqrt;
        /// `e^x`.
        exp => Exp;
        /// `e^x - 1`, accurate near 0.
        expm1 => Expm1;
        /// The natural logarithm.
        log => Log;
        /// `log(1 + x)`, accurate near 0.
        log1p => Log1p;
        /// The sine.
        sin => Sin;
        /// The cosine.
        cos => Cos;
        /// The tangent.
        tan => Tan;
        /// The inverse tangent.
        atan => Atan;
        /// The hyperbolic sine.
        sinh => Sinh;
        /// The hyperbolic cosine.
        cosh => Cosh;
        /// The hyperbolic tangent.
        tanh => Tanh;
        /// `1 / (1 + e^-x)`.
        sigmoid => Sigmoid;
        /// `log(1 + e^x)`, accurate in both tails.
        softplus => Softplus;
        /// The error function.
        erf => Erf;
        /// `1 - erf(x)`, accurate for large `x`.
        erfc => Erfc;
    }

    binary_functions! {
        /// The larger of the two, or NaN if either is. A tie shares the gradient equally.
        maximum(a, b) => Op::Binary(Binary::Max), [a, b];
        /// The smaller of the two, or NaN if either is. A tie shares the gradient equally.
        minimum(a, b) => Op::Binary(Binary::Min), [a, b];
        /// The angle of the point `(other, self)`, from -π to π.
        atan2(a, b) => Op::Binary(Binary::Atan2), [a, b];
        /// The mask of `self == other`.
        equal(a, b) => Op::Compare(Comparison::Equal), [a, b];
        /// The mask of `self != other`.
        not_equal(a, b) => Op::Compare(Comparison::NotEqual), [a, b];
        /// The mask of `self < other`.
        less(a, b) => Op::Compare(Comparison::Less), [a, b];
        /// The mask of `self <= other`.
        less_equal(a, b) => Op::Compare(Comparison::LessOrEqual), [a, b];
        /// The mask of `self > other`.
        greater(a, b) => Op::Compare(Comparison::Less), [b, a];
        /// The mask of `self >= other`.
        greater_equal(a, b) => Op::Compare(Comparison::LessOrEqual), [b, a];
    }

    /// The same values in another type. Floats round towards zero; anything but 0 is true.
    #[must_use]
    #[track_caller]
    pub fn cast(&self, dtype: DType) -> Tensor {
        if dtype == self.dtype() {
            return self.clone();
        }
        operation("cast", || apply(Op::Cast(dtype), &[self]))
    }

    /// Of a mask: `if_true` where it is set, else `if_false`. Two plain numbers give f64.
    ///
    /// The branch not taken still passes its derivative times zero, so keep that finite.
    #[must_use]
    #[track_caller]
    pub fn select(&self, if_true: impl Operand, if_false: impl Operand) -> Tensor {
        let (if_true, if_false) = if if_true.number().is_some() {
            let if_false = if_false.beside(DType::F64);
            (if_true.beside(if_false.dtype()), if_false)
        } else {
            let if_true = if_true.beside(DType::F64);
            let if_false = if_false.beside(if_true.dtype());
            (if_true, if_false)
        };
        broadcasting("select", Op::Select, [self, &if_true, &if_false])
    }

    /// `x * x`.
    #[must_use]
    #[track_caller]
    pub fn square(&self) -> Tensor {
        self.operation("square", |x| x * x)
    }

    /// `x` to the power `exponent`. For a number raised to a tensor, start from [`Tensor::scalar`].
    #[must_use]
    #[track_caller]
    pub fn pow(&self, exponent: impl Operand) -> Tensor {
        match exponent.number() {
            Some(power) if power.fract() == 0.0 && power.abs() <= LARGEST_UNROLLED_POWER => {
                self.operation("pow", |x| x.whole_power(power as i32))
            }
            Some(0.5) => self.sqrt(),
            _ => {
                let exponent = exponent.beside(self.dtype());
                broadcasting("pow", Op::Binary(Binary::Pow), [self, &exponent])
            }
        }
    }

    fn whole_power(&self, power: i32) -> Tensor {
        match power {
            ..0 => (1.0 / self).whole_power(-power),
            0 => self.ones_like(),
            1 => self.clone(),
            _ if power % 2 == 0 => self.whole_power(power / 2).square(),
            _ => self.whole_power(power - 1) * self,
        }
    }

    /// The logarithm to base 10.
    #[must_use]
    #[track_caller]
    pub fn log10(&self) -> Tensor {
        self.operation("log10", |x| x.log() * LOG10_E)
    }

    /// `max(x, 0)`, with slope 0 at 0.
    #[must_use]
    #[track_caller]
    pub fn relu(&self) -> Tensor {
        self.operation("relu", |x| x.less_equal(0).select(0, x))
    }

    /// The nearest value from `low` to `high`. The slope is 1 on that range, ends included.
    #[must_use]
    #[track_caller]
    pub fn clamp(&self, low: impl Operand, high: impl Operand) -> Tensor {
        let (low, high) = (low.beside(self.dtype()), high.beside(self.dtype()));
        self.operation("clamp", |x| {
            let raised = x.less(&low).select(&low, x);
            raised.greater(&high).select(&high, raised)
        })
    }

    /// The density at `x` of the normal distribution with this mean and standard deviation.
    #[must_use]
    #[track_caller]
    pub fn gaussian(&self, mean: impl Operand, deviation: impl Operand) -> Tensor {
        let (mean, deviation) = (mean.beside(self.dtype()), deviation.beside(self.dtype()));
        self.operation("gaussian", |x| {
            (-0.5 * ((x - mean) / &deviation).square()).exp() / (deviation * TAU.sqrt())
        })
    }

    /// The mask of elements that are neither infinite nor NaN.
    #[must_use]
    #[track_caller]
    pub fn is_finite(&self) -> Tensor {
        self.operation("is_finite", |x| {
            if x.dtype().is_float() { x.abs().less(f64::INFINITY) } else { x.equal(x) }
        })
    }

    /// The same values, through which no derivative passes.
    #[must_use]
    #[track_caller]
    pub fn stop_gradient(&self) -> Tensor {
        operation("stop_gradient", || apply(Op::StopGradient, &[self]))
    }
}
