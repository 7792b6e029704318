//! The value and gradient of single operations on a large grid.

use std::hint::black_box;

use tritonia::{DType, Pad, Result, Rng, Tensor, Window, compile, vjp};

use crate::Step;

fn with_gradient(operation: fn(&Tensor) -> Tensor, scale: usize, rng: &mut Rng) -> Result<Step> {
    let x = rng.normal([4, 8, 48 * scale, 48, 48], DType::F32);
    let upstream = rng.normal(operation(&x).shape(), DType::F32);
    let inputs = (x.clone(), upstream.clone());
    let both = move || {
        compile(|| {
            let (y, pullback) = vjp(&inputs.0, |x| Ok(operation(x)))?;
            Ok((y, pullback.apply(&inputs.1)?))
        })
    };
    let again = both.clone();
    let results = move || {
        let (value, gradient) = again()?;
        Ok(vec![("value".to_owned(), value), ("gradient.0".to_owned(), gradient)])
    };
    let step =
        Step::new(move || black_box(both()).and_then(|(_, gradient)| gradient.wait()), results);
    Ok(step.with_inputs(&[("x", &x), ("upstream", &upstream)]))
}

pub fn pad3d(scale: usize, rng: &mut Rng) -> Result<Step> {
    with_gradient(|x| x.pad_axes(&[(1, 1), (2, 2), (3, 3)], Pad::Reflect), scale, rng)
}

pub fn avgpool3d(scale: usize, rng: &mut Rng) -> Result<Step> {
    with_gradient(|x| x.avg_pool(&Window::new(3).stride(2)), scale, rng)
}
