//! A step through a grid with enough channels for the convolutions whose vectors lie along them.

use tritonia_core::{Convolution, Pad, Padding, Result};

use super::Generator;
use crate::random_graphs::labelled::Labelled;

impl Generator {
    /// Scales the features by what a layer makes of their mean. A grid for each row would take the
    /// interpreter too long.
    pub(super) fn many_channels(&mut self, x: Labelled) -> Result<Labelled> {
        let (x, features) = self.with_features(x);
        let (channels, is_depthwise) = (8 * self.between(1, 2), self.one_in(2));
        let (groups, taps) = if is_depthwise { (channels, 5) } else { (1, 3) };
        let shape = [self.between(1, 2), channels, self.between(7, 8), 8];
        let mean = x
            .tensor
            .mean_over((0..x.axes.len() as isize - 1).collect::<Vec<_>>())
            .reshape([1, features]);
        let cells = shape.iter().product();
        let grid = mean.matmul(&self.weights(features, cells)).sin().reshape(shape);
        let mode = self.pick(&[Pad::ZERO, Pad::Circular, Pad::Reflect]);
        let options = Convolution::new().padding(Padding::Same).padding_mode(mode).groups(groups);
        let weights = self.parameter(&[channels, channels / groups, taps, taps], 0.2);
        let grid = grid.conv(&weights, &options).tanh().reshape([1, cells]);
        Ok(x.with(&x.tensor * grid.matmul(&self.weights(cells, features)).cos()))
    }
}
