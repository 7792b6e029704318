//! Four Fourier layers (Li et al., 2021) on `[batch, rows, columns, channels]`.

use tritonia::DType::F32;
use tritonia::loss::mse;
use tritonia::nn::{Activation, Blueprint, FourierLayer, Linear, Sequential};
use tritonia::{Result, Rng};

use crate::Step;
use crate::networks::supervised;

const GRID: usize = 32;
const WIDTH: usize = 32;
const MODES: usize = 8;

pub fn step(scale: usize, rng: &mut Rng) -> Result<Step> {
    let mut layers = Sequential::blueprint().then(Linear::blueprint(WIDTH));
    for _ in 0..4 {
        let fourier = FourierLayer::blueprint(WIDTH, MODES).channels_last(true);
        layers = layers.then(fourier).then(Activation::GeluTanh);
    }
    let [x, y] = [3, 1].map(|channels| rng.normal([16 * scale, GRID, GRID, channels], F32));
    let model = layers.then(Linear::blueprint(1)).build(x.shape(), F32, rng)?;
    supervised(model, mse, [x, y])
}
