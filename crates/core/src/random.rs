//! Counter-based random numbers: a draw depends only on a key and its position.

use std::f64::consts::TAU;

use crate::graph::{Binary, Op};
use crate::scalar::Scalar;
pub use crate::trace::rounds::Moment;
use crate::trace::{apply, fail, lift, operation, require};
use crate::{DType, Dim, Element, Tensor};

/// A seeded generator. The same seed gives the same draws on every machine.
///
/// Its tensors hold values, also inside a transform, where they become inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rng {
    key: i64,
    counter: i64,
}

impl Rng {
    /// The generator for this seed.
    pub fn new(seed: u64) -> Self {
        // Scrambled, so that neighbouring seeds give unrelated streams.
        Self { key: Binary::random_bits(seed as i64, -2), counter: 0 }
    }

    /// An independent generator, decided by this one's seed and `label` but not by its draws.
    #[must_use]
    pub fn stream(&self, label: u64) -> Self {
        Self::new(Binary::random_bits(!self.key, label as i64) as u64)
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.counter += 1;
        Binary::random_bits(self.key, self.counter) as u64
    }

    /// A number from 0 up to but not including 1.
    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A whole number from 0 up to but not including `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.bits()) * limit as u128) >> 64) as usize
    }

    /// Puts `items` in a random order, each order equally likely.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    /// Draws from the uniform distribution between `low` and `high`.
    #[track_caller]
    pub fn uniform(
        &mut self,
        shape: impl AsRef<[usize]>,
        low: f64,
        high: f64,
        dtype: DType,
    ) -> Tensor {
        self.floats(shape.as_ref(), dtype, |rng| low + (high - low) * rng.fraction())
    }

    /// Draws from the standard normal distribution.
    #[track_caller]
    pub fn normal(&mut self, shape: impl AsRef<[usize]>, dtype: DType) -> Tensor {
        self.floats(shape.as_ref(), dtype, |rng| {
            (-2.0 * libm::log(1.0 - rng.fraction())).sqrt() * libm::cos(TAU * rng.fraction())
        })
    }

    /// Draws i64 values from 0 up to but not including `limit`.
    #[track_caller]
    pub fn integers(&mut self, shape: impl AsRef<[usize]>, limit: usize) -> Tensor {
        self.fill(shape.as_ref(), |rng| rng.below(limit) as i64)
    }

    #[track_caller]
    fn floats(&mut self, shape: &[usize], dtype: DType, draw: impl Fn(&mut Self) -> f64) -> Tensor {
        require!(dtype.is_float(), "a continuous distribution gives f32 or f64, not {dtype}");
        match dtype {
            DType::F32 => self.fill(shape, |rng| draw(rng) as f32),
            _ => self.fill(shape, draw),
        }
    }

    #[track_caller]
    fn fill<T: Element>(&mut self, shape: &[usize], draw: impl Fn(&mut Self) -> T) -> Tensor {
        let count = shape.iter().fold(1usize, |count, &length| count.saturating_mul(length));
        let mut values = Vec::new();
        require!(values.try_reserve_exact(count).is_ok(), OutOfMemory: "not enough memory for shape {shape:?}");
        values.extend((0..count).map(|_| draw(self)));
        Tensor::new(&values, shape).unwrap_or_else(|error| fail(error))
    }
}

/// A new i64 key for each pair of a key and a counter, which broadcast. It can be recorded.
#[track_caller]
pub fn derive_keys(keys: &Tensor, counters: &Tensor) -> Tensor {
    operation("derive_keys", || {
        let (keys, counters) = (lift(keys), lift(counters));
        let shape = Tensor::joint_shape([&keys.ty.shape, &counters.ty.shape]);
        apply(Op::Binary(Binary::RandomBits), &[&keys.expanded(&shape), &counters.expanded(&shape)])
    })
}

/// For each key, a block of `shape` random i64 values: the result is `[keys' axes.., shape..]`.
#[track_caller]
fn random_bits(keys: &Tensor, shape: &[Dim]) -> Tensor {
    let counters = Tensor::arange(Dim::product(shape), DType::I64).reshape(shape);
    let keys = keys.reshape(keys.dims().into_iter().chain(shape.iter().map(|_| 1.into())));
    derive_keys(&keys, &counters)
}

/// For each key, a mask of `shape` whose elements are true with this probability.
#[track_caller]
pub fn random_mask(keys: &Tensor, shape: &[Dim], probability: f64) -> Tensor {
    let threshold = ((2.0 * probability - 1.0) * 2f64.powi(63)) as i64;
    let threshold = Tensor::literal(Scalar::I64(threshold));
    operation("random_mask", || random_bits(keys, shape).less(threshold))
}

/// For each key, a block of `shape` draws from the uniform distribution between 0 and 1.
#[track_caller]
pub fn random_fractions(keys: &Tensor, shape: &[Dim], dtype: DType) -> Tensor {
    operation("random_fractions", || random_bits(keys, shape).cast(dtype) * 2f64.powi(-64) + 0.5)
}
