//! Residuals of differential equations: coefficients that vary, and derivatives of high order.

use tritonia_core::{Result, Tensor, derivatives};

use super::Generator;
use crate::random_graphs::labelled::Labelled;

const WIDTH: usize = 3;
const HIGHEST_ORDER: usize = 4;

impl Generator {
    /// A weighted sum of partial derivatives of a small network, whose points are the rows of `x`.
    pub(super) fn equation(&mut self, x: Labelled) -> Result<Labelled> {
        let (x, variables) = self.with_features(x);
        let points = x.tensor.reshape([-1, variables as isize]);
        let fields = self.between(1, 2);
        let [first, second, last] = [(variables, WIDTH), (WIDTH, WIDTH), (WIDTH, fields)]
            .map(|(inputs, outputs)| self.weights(inputs, outputs));
        let activation: fn(Tensor) -> Tensor =
            self.pick(&[|z: Tensor| z.tanh(), |z: Tensor| z.sin(), |z: Tensor| z.sigmoid() * z]);
        let skips = self.one_in(3);
        let u = derivatives(&points, |x| {
            let below = activation(x.matmul(&first));
            let above = activation(below.matmul(&second));
            Ok(if skips { above + below } else { above }.matmul(&last))
        })?;
        let field = self.choices.below(fields) as isize;
        let of_field = |all: Tensor| all.slice(1, field..=field);
        let mut residual = of_field(u.value()?);
        for _ in 0..self.between(2, 3) {
            let order = self.between(1, HIGHEST_ORDER);
            let by: Vec<_> = (0..order).map(|_| self.choices.below(variables.min(2))).collect();
            let term = of_field(u.partial(&by)?) * 0.3f64.powi(order as i32);
            residual += match self.choices.below(5) {
                0 => term,
                1 => term * self.parameter(&[], 1.0),
                2 => term * points.slice(1, ..1).cos(),
                3 => term * u.value()?.slice(1, ..1),
                _ => term / (points.slice(1, -1..).square() + 1),
            };
        }
        Ok(x.with((residual + points).sin().reshape(x.tensor.dims())))
    }
}
