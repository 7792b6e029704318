//! Steps through sequences: attention, and norms over rows that are longer than a loop's blocks.

use tritonia_core::{Axes, DType, Dim, Result, Tensor};

use super::Generator;
use crate::random_graphs::labelled::{Labelled, length};

impl Generator {
    /// A free length, which the compiler must take to be large.
    fn free(&mut self, size: usize) -> Dim {
        self.draws.normal([size], DType::F64).dim(0)
    }

    /// Scales the features by what `layer` makes of them. It takes `[rows, features]` and gives
    /// `[rows, width]`. If it is `large`, it gets their mean alone, to spare the interpreter.
    fn gated(
        &mut self,
        x: Labelled,
        large: bool,
        layer: impl FnOnce(&mut Self, &Tensor, usize) -> (Tensor, usize),
    ) -> Labelled {
        let (x, features) = self.with_features(x);
        let rows = length(&x.axes[..x.axes.len() - 1].concat());
        let flat = x.tensor.reshape([rows, features.into()]);
        let input = if large { flat.mean_over(Axes::keep(0)) } else { flat.clone() };
        let (output, width) = layer(self, &input, features);
        let gate = output.matmul(&self.weights(width, features)).cos();
        x.with((flat * gate).reshape(x.tensor.dims()))
    }

    pub(super) fn attention(&mut self, x: Labelled) -> Result<Labelled> {
        let (large, heads) = (self.one_in(8), self.between(1, 2));
        let tokens = if large { 260 } else { self.between(2, 4) };
        Ok(self.gated(x, large, |this, x, features| {
            let mixed = x.matmul(&this.weights(features, tokens * 3 * heads * 2)).sin();
            let shape = [x.dim(0), this.free(tokens), 3.into(), heads.into(), 2.into()];
            let all = mixed.reshape(shape).permute([2, 0, 3, 1, 4]);
            let mut scores = all.at(0, 0).matmul(&(all.at(0, 1).transpose() * 1.3));
            if this.one_in(2) {
                scores += this.parameter(&[heads, 1, tokens], 1.0);
            }
            let weights =
                if this.one_in(4) { (-scores.square()).exp() } else { scores.softmax(-1) };
            (weights.matmul(&all.at(0, 2)).mean_over(2).flatten(1), heads * 2)
        }))
    }

    pub(super) fn group_norm(&mut self, x: Labelled) -> Result<Labelled> {
        let (cells, groups) = (self.pick(&[9, 130, 600, 1100]), self.between(1, 2));
        Ok(self.gated(x, cells > 9, |this, x, features| {
            let grid =
                x.matmul(&this.weights(features, 4 * cells)).reshape([-1, 4, cells as isize]);
            let grouped = (grid + this.parameter(&[4, 1], 1.0)).reshape([
                x.dim(0),
                groups.into(),
                (-1).into(),
            ]);
            let centred = &grouped - grouped.mean_over(Axes::keep(2));
            let scale = 1.0 / (centred.square().mean_over(Axes::keep(2)) + 0.1).sqrt();
            let z =
                (centred * scale).reshape([-1, 4, cells as isize]) * this.parameter(&[4, 1], 1.0);
            ((&z * (-&z).erfc()).mean_over(2), 4)
        }))
    }
}
