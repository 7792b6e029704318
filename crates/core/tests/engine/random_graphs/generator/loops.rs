//! Steps with loops, in the forms that the passes over loops look for.

use tritonia_core::{DType, Result, Tensor, repeat, scan};

use super::Generator;
use crate::random_graphs::labelled::Labelled;

impl Generator {
    /// A gated cell that is wide enough for its products to be stored, behind a widening layer.
    pub(super) fn gated_cell(&mut self, x: Labelled) -> Result<Labelled> {
        const WIDTH: usize = 16;
        let mut rows = x.factors();
        let (features, time) = (self.take_fixed(&mut rows), self.take_fixed(&mut rows));
        let rows = if rows.len() > 1 && self.one_in(2) { self.batches[..1].to_vec() } else { rows };
        let x = x.arranged(&[vec![time], rows, vec![features.clone()]]);
        let mut items = x.tensor.matmul(&self.weights(features.size.unwrap(), 2 * WIDTH));
        if self.one_in(2) {
            items += self.parameter(&[2 * WIDTH], 1.0);
        }
        let (weights, bias) = (self.weights(WIDTH, 2 * WIDTH), self.parameter(&[2 * WIDTH], 1.0));
        let (kind, first) = (self.choices.below(3), self.parameter(&[WIDTH], 1.0));
        let first = first.broadcast_to([items.dim(1), WIDTH.into()]);
        let gate = |all: &Tensor, number: usize| all.slice_by(-1, number * WIDTH, WIDTH, 1);
        let halves = [0, 1].map(|number| gate(&weights, number));
        let (_, all) = scan(&first, &items, |state, item| {
            let fed_back = state.matmul(&weights) + &bias;
            let [keep, new] = match kind {
                0 => [0, 1].map(|number| gate(&(item + &fed_back), number)),
                1 => {
                    [gate(item, 0) + gate(&fed_back, 0), gate(item, 1) + gate(&fed_back, 1) * state]
                }
                _ => [0, 1].map(|it| gate(item, it) + state.matmul(&halves[it]) + gate(&bias, it)),
            };
            let next = keep.sigmoid() * state + new.tanh();
            Ok((next.clone(), next))
        })?;
        Ok(x.with_axis(all.matmul(&self.weights(WIDTH, 3)), 2, self.fixed(3)))
    }

    /// Explicit steps with a small network on each cell. Beside the cells it carries a clock and a
    /// sum over all rows, which each step also gives, and which may act back on the cells.
    pub(super) fn solver(&mut self, x: Labelled) -> Result<Labelled> {
        const CELLS: usize = 16;
        let (x, features) = self.with_features(x);
        let rows = x.axes[..x.axes.len() - 1].concat();
        let x = x.arranged(&[rows, x.axes[x.axes.len() - 1].clone()]);
        let first = x.tensor.matmul(&self.weights(features, CELLS));
        let (hidden, mixes) = (self.between(3, 6), self.one_in(3));
        let (inner, outer) = (self.weights(2, hidden), self.weights(hidden, 1));
        let (bias, sum) = (self.parameter(&[hidden], 1.0), self.parameter(&[], 1.0));
        let (acts_back, start) = (self.one_in(4), (first, sum, Tensor::zeros([0; 0], DType::F64)));
        let ((last, sum, clock), sums) = repeat(self.between(2, 3), &start, |(u, sum, clock)| {
            let slope = Tensor::concat([&u.slice(1, 1..), &u.slice(1, ..1)], 1) - u;
            let layer = (Tensor::stack([u, &slope], -1).matmul(&inner) + &bias).tanh();
            let layer = if mixes { layer.softmax(-1) } else { layer };
            let flux = slope * layer.matmul(&outer).squeeze(-1).sigmoid();
            let next = u + flux * if acts_back { sum.cos() } else { clock.cos() };
            let sum = sum * 0.5 + next.sin().mean();
            Ok(((next, sum.clone(), clock + 0.1), sum))
        })?;
        let y = last.matmul(&self.weights(CELLS, features));
        Ok(x.with(y + (sum + sums.sum() * clock).sin()))
    }
}
