//! Elementary functions and activations, which take integers as float64.

use std::f64::consts::PI;

use tritonia_core::{Result, Tensor};
use tritonia_formulas::{acos, acosh, asin, asinh, atanh};

use super::arithmetic::binary;
use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::{Direct, One};
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("acos", One(|c| unary(c, acos))),
    ("acosh", One(|c| unary(c, acosh))),
    ("asin", One(|c| unary(c, asin))),
    ("asinh", One(|c| unary(c, asinh))),
    ("atan", One(|c| unary(c, Tensor::atan))),
    ("atan2", One(|c| binary(c, Kind::Float, |y, x| y.atan2(x)))),
    ("atanh", One(|c| unary(c, atanh))),
    ("cbrt", One(|c| unary(c, cube_root))),
    ("cos", One(|c| unary(c, Tensor::cos))),
    ("cosh", One(|c| unary(c, Tensor::cosh))),
    ("deg2rad", One(|c| unary(c, |x| x * (PI / 180.0)))),
    ("erf", One(|c| unary(c, Tensor::erf))),
    ("erfc", One(|c| unary(c, Tensor::erfc))),
    ("exp", One(|c| unary(c, Tensor::exp))),
    ("exp2", One(|c| unary(c, |x| power_of(2.0, x)))),
    ("expm1", One(|c| unary(c, Tensor::expm1))),
    ("gaussian", One(|c| c.operands([0, 1, 2], Kind::Float).map(|[x, m, d]| x.gaussian(m, d)))),
    ("heaviside", One(|c| binary(c, Kind::Float, |x, y| x.equal(0).select(y, x.sign().relu())))),
    ("hypot", One(|c| binary(c, Kind::Float, hypot))),
    ("log", One(|c| unary(c, Tensor::log))),
    ("log10", One(|c| unary(c, |x| logarithm(x, 10.0)))),
    ("log1p", One(|c| unary(c, Tensor::log1p))),
    ("log2", One(|c| unary(c, |x| logarithm(x, 2.0)))),
    ("logaddexp", One(|c| binary(c, Kind::Float, log_add_exp))),
    ("rad2deg", One(|c| unary(c, |x| x * (180.0 / PI)))),
    ("relu", One(|c| Ok(c.operand(0, Kind::Integer)?.relu()))),
    ("sigmoid", One(|c| unary(c, Tensor::sigmoid))),
    ("sin", One(|c| unary(c, Tensor::sin))),
    ("sinc", One(|c| unary(c, sinc))),
    ("sinh", One(|c| unary(c, Tensor::sinh))),
    ("softplus", One(|c| unary(c, Tensor::softplus))),
    ("sqrt", One(|c| unary(c, Tensor::sqrt))),
    (
        "stop_gradient",
        Direct(|c| c.array(0).map(|x| if c.is_eager { x } else { x.stop_gradient() })),
    ),
    ("tan", One(|c| unary(c, Tensor::tan))),
    ("tanh", One(|c| unary(c, Tensor::tanh))),
    ("weight_gradient", One(weight_gradient)),
];

fn unary(c: &Call, f: fn(&Tensor) -> Tensor) -> Result<Tensor> {
    c.operand(0, Kind::Float).map(|x| f(&x))
}

/// `x, weight`
fn weight_gradient(c: &Call) -> Result<Tensor> {
    let x = c.operand(0, Kind::Float)?;
    Ok(x.weight_gradient(&c.cast(c.get(1), x.dtype())?))
}

/// A step of Newton's method removes the error that the rounded exponent brings.
fn cube_root(x: &Tensor) -> Tensor {
    let root = x.abs().pow(1.0 / 3.0) * x.sign();
    let error = (&root - x / root.square()) / 3;
    root - error.is_finite().select(&error, 0).stop_gradient()
}

fn power_of(base: f64, exponent: &Tensor) -> Tensor {
    Tensor::full([0usize; 0], base, exponent.dtype()).pow(exponent)
}

/// Exact at the whole powers of `base`, where a floor would turn rounding into an error of 1.
fn logarithm(x: &Tensor, base: f64) -> Tensor {
    let y = x.log() / base.ln();
    let whole = y.round();
    let is_exact = power_of(base, &whole).equal(x) & y.is_finite();
    &y + is_exact.select(whole - &y, 0).stop_gradient()
}

/// Scaled, so that the squares neither overflow nor vanish. As for a norm, derivatives at the
/// origin are 0.
fn hypot(a: &Tensor, b: &Tensor) -> Tensor {
    let larger = a.abs().maximum(b.abs()).stop_gradient();
    let at_origin = larger.equal(0);
    let scale = at_origin.select(1, larger);
    let squares = (a / &scale).square() + (b / &scale).square();
    let length = at_origin.select(0, at_origin.select(1, squares).sqrt() * scale);
    (a.abs().equal(f64::INFINITY) | b.abs().equal(f64::INFINITY)).select(f64::INFINITY, length)
}

/// One choice orders both terms, so that derivatives of all orders are right at a tie.
fn log_add_exp(a: &Tensor, b: &Tensor) -> Tensor {
    let in_order = a.greater_equal(b);
    let (larger, smaller) = (in_order.select(a, b), in_order.select(b, a));
    let gap = (a.equal(b) & !a.is_finite()).select(0, smaller - &larger);
    larger + gap.softplus()
}

/// Near 0 a Taylor series, since the derivatives of the quotient cancel there.
fn sinc(x: &Tensor) -> Tensor {
    let angle = x * PI;
    let is_near = angle.abs().less(0.5);
    let (square, far) = (is_near.select(&angle, 0).square(), is_near.select(1, angle));
    let term = |rest: Tensor, k: i32| 1.0 - rest * &square / (2 * k * (2 * k + 1));
    is_near.select((1..=8).rev().fold(x.ones_like(), term), far.sin() / far)
}
