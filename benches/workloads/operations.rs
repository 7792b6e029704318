//! The value and gradient of single operations on a large grid.

use std::hint::black_box;

use tritonia::{DType, Pad, Result, Rng, Tensor, Window, compile, vjp};

use crate::Step;

fn with_gradient(operation: fn(&Tensor) -> Tensor, rng: &mut Rng) -> Result<Step> {
    let x = rng.normal([4, 8, 48, 48, 48], DType::F32);
    let upstream = rng.normal(operation(&x).shape(), DType::F32);
    Ok(Box::new(move || {
        black_box(compile(|| {
            let (y, pullback) = vjp(&x, |x| Ok(operation(x)))?;
            Ok((y, pullback.apply(&upstream)?))
        })?);
        Ok(())
    }))
}

pub fn pad3d(rng: &mut Rng) -> Result<Step> {
    with_gradient(|x| x.pad_axes(&[(1, 1), (2, 2), (3, 3)], Pad::Reflect), rng)
}

pub fn avgpool3d(rng: &mut Rng) -> Result<Step> {
    with_gradient(|x| x.avg_pool(&Window::new(3).stride(2)), rng)
}
