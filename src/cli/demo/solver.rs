//! A physics-informed network for Burgers' equation. It never sees the exact solution.

use std::f64::consts::PI;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::nn::{Activation, Blueprint, Context, Forward, Initialiser, Linear, Module, Sequential};
use crate::optim::{Adam, ClipNorm, Cosine, Optimiser, WarmUp};
use crate::train::History;
use crate::{DType, Error, Result, Rng, Tensor, compile, derivatives};

pub const VISCOSITY: f64 = 0.01 / PI;
pub const DTYPE: DType = DType::F32;
pub const STEPS: u64 = 8000;
const STEPS_PER_SAMPLE: u64 = 25;
const DEPTH: usize = 4;
const WIDTH: usize = 32;
const POINTS: usize = 512;
const CANDIDATES: usize = 8 * POINTS;
/// Scales x, so that weights of ordinary size can form the steep front.
const STRETCH: f64 = 4.0;

/// `u = -sin(pi x) + t (1 - x^2) (N(x, t) - N(-x, t))`. For any network `N`, it meets the conditions
/// and is odd in x, as the problem is.
#[derive(Clone, Debug, Module)]
pub struct Solution {
    network: Sequential,
}

impl Solution {
    fn new(rng: &mut Rng) -> Result<Self> {
        let linear =
            |outputs| Linear::blueprint(outputs).weight_initialiser(Initialiser::GLOROT_UNIFORM);
        let hidden = (0..DEPTH).fold(Sequential::blueprint(), |layers, _| {
            layers.then(linear(WIDTH)).then(Activation::Tanh)
        });
        Ok(Self { network: hidden.then(linear(1)).build([1, 2], DTYPE, rng)? })
    }

    /// What the equation leaves at each point, `[points, 1]`.
    fn residual(&self, points: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let u = derivatives(points, |points| self.forward(points, cx))?;
        let (u_x, u_t, u_xx) = (u.partial(&[0])?, u.partial(&[1])?, u.partial(&[0, 0])?);
        Ok(u_t + u.value()? * u_x - VISCOSITY * u_xx)
    }

    /// Draws points of positive x with the weight `|residual| / mean + 1`, so that they gather at
    /// the shock.
    fn sample(&self, rng: &mut Rng) -> Result<Tensor> {
        let candidates: Vec<_> =
            (0..CANDIDATES).map(|_| [rng.fraction(), rng.fraction()]).collect();
        let candidates = Tensor::matrix(&candidates).cast(DTYPE);
        let totals = compile(|| {
            let size =
                self.residual(&candidates, &mut Context::inference())?.abs().cast(DType::F64);
            Ok((&size / size.mean() + 1.0).cumulative_sum(0))
        })?;
        let totals = totals.to_vec::<f64>()?;
        let spacing = totals[totals.len() - 1] / POINTS as f64;
        let pick = |n| totals.partition_point(|&total| total < (n as f64 + 0.5) * spacing) as i64;
        Ok(candidates.take(0, &Tensor::vector(&(0..POINTS).map(pick).collect::<Vec<_>>())))
    }
}

impl Forward for Solution {
    fn forward(&self, points: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let (x, t) = (points.slice(1, 0..1), points.slice(1, 1..2));
        let time = 2.0 * &t - 1.0;
        let mut network = |x| self.network.forward(&Tensor::concat([&x, &time], 1), cx);
        let free = network(STRETCH * &x)? - network(-STRETCH * &x)?;
        Ok(t * (1.0 - x.square()) * free - (PI * x).sin())
    }
}

/// Trains the network, and gives its mean squared residual as it went.
pub fn solve(seed: u64) -> Result<(Solution, History)> {
    let mut rng = Rng::new(seed);
    let mut solution = Solution::new(&mut rng)?;
    let mut optimiser = Optimiser::new(Adam::new().betas(0.9, 0.99), 5e-3)
        .clip(ClipNorm(1.0))
        .schedule(WarmUp(200))
        .schedule(Cosine::new(STEPS));
    let style =
        ProgressStyle::with_template("Burgers' equation {bar:24} {percent:>3}%  loss {msg}");
    let bar = ProgressBar::new(STEPS).with_style(style.map_err(Error::new)?);
    let (bar, mut history) = (bar.with_finish(ProgressFinish::AndClear), History::new());
    while optimiser.steps() < STEPS {
        let (points, rate) = (solution.sample(&mut rng)?, optimiser.learning_rate());
        let mut loss = 0.0;
        for _ in 0..STEPS_PER_SAMPLE {
            loss += optimiser.step(&mut solution, |solution, cx| {
                Ok(solution.residual(&points, cx)?.square().mean())
            })? / STEPS_PER_SAMPLE as f64;
        }
        history.push([("step", optimiser.steps() as f64), ("learning_rate", rate), ("loss", loss)]);
        bar.set_message(format!("{loss:.2e}"));
        bar.set_position(optimiser.steps());
    }
    Ok((solution, history))
}
