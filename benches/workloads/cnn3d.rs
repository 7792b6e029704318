//! The periodic 3-D network, which the benchmark of ranks times too.

use tritonia::DType::F32;
use tritonia::nn::{Activation, Blueprint, Conv, Flatten, Linear, Pool, Sequential};
use tritonia::{Pad, Padding, Result, Rng, Tensor, Window};

/// The model, a batch and its targets.
pub fn problem(
    taps: [usize; 3],
    scale: usize,
    rng: &mut Rng,
) -> Result<(Sequential, Tensor, Tensor)> {
    let (x, y) = (rng.normal([8, 1, 32 * scale, 32, 32], F32), rng.normal([8, 1], F32));
    let mut layers = Sequential::blueprint();
    for filters in [8, 16] {
        let conv =
            Conv::blueprint(filters, taps).padding(Padding::Same).padding_mode(Pad::Circular);
        layers = layers.then(conv).then(Activation::Relu).then(Pool::Average(Window::new(2)));
    }
    let model = layers.then(Flatten).then(Linear::blueprint(1)).build(x.shape(), F32, rng)?;
    Ok((model, x, y))
}
