//! Elementary functions of vectors.

use crate::simd::{Float, Vector};

/// Applies a function of `f64` to each lane.
#[inline(always)]
fn by_lane<V: Vector>(x: V, function: fn(f64) -> f64) -> V {
    let mut lanes = [V::Element::ZERO; 16];
    x.store(&mut lanes);
    for lane in &mut lanes[..V::LANES] {
        *lane = V::Element::from_f64(function(lane.to_f64()));
    }
    V::load(&lanes)
}

#[inline(always)]
pub fn sign<V: Vector>(x: V) -> V {
    V::select(V::zero().less(x.abs()), x.and(V::constant(-0.0)).or(V::constant(1.0)), x)
}

macro_rules! by_lane {
    ($($name:ident: $function:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<V: Vector>(x: V) -> V {
            by_lane(x, $function)
        }
    )*};
}

by_lane! {
    exp: libm::exp;
    expm1: libm::expm1;
    log: libm::log;
    log1p: libm::log1p;
    erf: libm::erf;
    erfc: libm::erfc;
    sigmoid: |x| libm::exp(x.min(0.0)) / (1.0 + libm::exp(-x.abs()));
    softplus: |x| x.max(0.0) + libm::log1p(libm::exp(-x.abs()));
}

#[inline(always)]
pub fn tanh_and_slope<V: Vector>(x: V) -> [V; 2] {
    [by_lane(x, libm::tanh), by_lane(x, |x| libm::cosh(x).recip().powi(2))]
}

#[inline(always)]
pub fn sin_and_cos<V: Vector>(x: V) -> [V; 2] {
    [by_lane(x, libm::sin), by_lane(x, libm::cos)]
}
