//! Models and comparisons that the tests share.

use tritonia::nn::{Context, Dropout, Forward, Linear, Module, Param};
use tritonia::{DType, Input, Program, Result, Rng, Tensor};

pub use crate::checks::{assert_says, saved_and_loaded, values};

/// A user's own model, with a buffer, dropout and a tensor that is not a parameter.
#[derive(Clone, Debug, Module)]
pub struct Own {
    pub first: Linear,
    pub dropout: Dropout,
    pub last: Linear,
    pub centre: Param,
    #[module(skip)]
    pub scale: Tensor,
}

impl Own {
    pub fn new(seed: u64, dropout: f64) -> Result<Self> {
        let rng = &mut Rng::new(seed);
        Ok(Self {
            first: Linear::new(3, 5, DType::F64, rng)?,
            dropout: Dropout::new(dropout)?,
            last: Linear::new(5, 2, DType::F64, rng)?,
            centre: Param::buffer(rng.normal([3], DType::F64)),
            scale: Tensor::vector(&[1.0, 2.0, 0.5]),
        })
    }

    pub fn traced(&self) -> Result<Program> {
        Program::trace(self, &[Input::new("x", [4, 3], DType::F64).free(0, "batch")])
    }
}

impl Forward for Own {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let stored = cx.latest(&self.centre);
        let centre = cx.by_mode(|_| Ok(x.mean_over(0)), |_| Ok(stored.clone()))?;
        cx.update(&self.centre, 0.9 * stored + 0.1 * &centre);
        let hidden = self.first.forward(&((x - centre) * &self.scale), cx)?.tanh();
        self.last.forward(&self.dropout.forward(&hidden, cx)?, cx)
    }
}

pub fn samples(count: usize) -> Tensor {
    Rng::new(count as u64).normal([count, 3], DType::F64)
}

/// The tolerance is relative to the largest finite value, or to 1.
#[track_caller]
pub fn assert_close(found: &[Tensor], expected: &[Tensor], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()), "{what}");
        let (found, expected) = (values(found), values(expected));
        let scale =
            expected.iter().filter(|b| b.is_finite()).fold(1.0, |scale, b| b.abs().max(scale));
        for (a, b) in found.into_iter().zip(expected) {
            let close = a == b || (a - b).abs() <= tolerance * scale || (a.is_nan() && b.is_nan());
            assert!(close, "{what}: found {a}, expected {b}");
        }
    }
}

pub fn traced(input: Input, f: impl FnOnce(&Tensor) -> Tensor) -> Result<Program> {
    Program::trace_with(&(), &[input], |(), x, _| Ok(vec![f(&x[0])]))
}
