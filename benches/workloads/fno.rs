//! A Fourier neural operator (Li et al., 2021) on `[batch, rows, columns, channels]`.
//!
//! Few modes are kept, so each transform is a product with part of the Fourier matrix.

use std::f64::consts::TAU;

use tritonia::DType::F32;
use tritonia::loss::mse;
use tritonia::nn::{Activation, Context, Forward, Linear, Module, Param, Sequential};
use tritonia::{Result, Rng, Tensor};

use crate::{Step, training};

const GRID: usize = 32;
const WIDTH: usize = 32;
const MODES: usize = 8;

#[derive(Clone, Debug, Module)]
struct FourierLayer {
    /// `[2, modes kept in all, width, width]`: real parts, then imaginary ones.
    weight: Param,
    local: Linear,
    /// From columns to (part, mode), and back.
    by_columns: [Param; 2],
    /// From (row, part) to (part, mode), and back.
    by_rows: [Param; 2],
}

/// The real matrix of multiplying by `exp(-i angle)`: from part `from` to part `to`.
fn rotation(frequency: f64, position: usize, to: usize, from: usize) -> f64 {
    let (sin, cos) = (TAU * frequency * position as f64 / GRID as f64).sin_cos();
    [[cos, sin], [-sin, cos]][to][from]
}

/// A transform, and its transpose with each mode scaled, which inverts it.
fn transform(
    shape: [usize; 2],
    entry: impl Fn(usize, usize) -> f64,
    scale: impl Fn(usize) -> f64,
) -> Result<[Param; 2]> {
    let entries: Vec<_> =
        (0..shape[0] * shape[1]).map(|at| entry(at / shape[1], at % shape[1])).collect();
    let matrix = Tensor::new(&entries, shape)?;
    let inverse = matrix.transpose()
        * Tensor::vector(&(0..shape[0]).map(scale).collect::<Vec<_>>())
        / GRID as f64;
    Ok([matrix, inverse].map(|matrix| Param::constant(matrix.cast(F32))))
}

impl FourierLayer {
    fn new(rng: &mut Rng) -> Result<Self> {
        let by_columns = transform(
            [2 * MODES, GRID],
            |mode, column| rotation((mode % MODES) as f64, column, mode / MODES, 0),
            // Every mode but the first also stands for its conjugate.
            |mode| if mode % MODES == 0 { 1.0 } else { 2.0 },
        )?;
        let signed = |mode: usize| ((mode + MODES) % (2 * MODES)) as f64 - MODES as f64;
        let by_rows = transform(
            [4 * MODES, 2 * GRID],
            |mode, row| rotation(signed(mode), row / 2, mode / (2 * MODES), row % 2),
            |_| 1.0,
        )?;
        let weight =
            Param::new(rng.normal([2, 2 * MODES * MODES, WIDTH, WIDTH], F32) / WIDTH as f64);
        Ok(Self { weight, local: Linear::new(WIDTH, WIDTH, F32, rng)?, by_columns, by_rows })
    }
}

impl Forward for FourierLayer {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let per_sample = |x: Tensor, shape: &[usize]| {
            x.reshape([x.dim(0)].into_iter().chain(shape.iter().map(Into::into)))
        };
        let half = per_sample(self.by_columns[0].value().matmul(x), &[2 * GRID, MODES * WIDTH]);
        let spectrum =
            per_sample(self.by_rows[0].value().matmul(&half), &[2, 2 * MODES * MODES, WIDTH]);
        let [real, imaginary] = [0, 1].map(|part| spectrum.at(1, part).swap_axes(0, 1));
        let [a, b] = [0, 1].map(|part| self.weight.value().at(0, part));
        let mixed =
            [real.matmul(&a) - imaginary.matmul(&b), real.matmul(&b) + imaginary.matmul(&a)];
        let mixed = per_sample(
            Tensor::stack(&mixed.map(|part| part.swap_axes(0, 1)), 1),
            &[4 * MODES, MODES * WIDTH],
        );
        let half = per_sample(self.by_rows[1].value().matmul(&mixed), &[GRID, 2 * MODES, WIDTH]);
        Ok(Activation::GeluTanh
            .apply(&(self.by_columns[1].value().matmul(&half) + self.local.forward(x, cx)?)))
    }
}

pub fn step(rng: &mut Rng) -> Result<Step> {
    let mut model = Sequential::new().then(Linear::new(3, WIDTH, F32, rng)?);
    for _ in 0..4 {
        model = model.then(FourierLayer::new(rng)?);
    }
    let model = model.then(Linear::new(WIDTH, 1, F32, rng)?);
    let (x, y) = (rng.normal([16, GRID, GRID, 3], F32), rng.normal([16, GRID, GRID, 1], F32));
    training(model, move |model, cx| mse(&model.forward(&x, cx)?, &y))
}
