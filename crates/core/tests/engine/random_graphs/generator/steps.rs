//! The steps that a random model is made of. Each takes one value to the next.

use tritonia_core::internal::current;
use tritonia_core::{
    Axes, Convolution, DType, Dim, Pad, Padding, Result, Tensor, Window, checkpoint, grad, jvp,
    scan, vmap,
};

use super::{Generator, WIDEST};
use crate::random_graphs::labelled::{Axis, Labelled, length, row_size, size};

type Step = fn(&mut Generator, Labelled) -> Result<Labelled>;

/// Those that are listed twice are drawn twice as often.
pub const STEPS: &[Step] = &[
    Generator::activation,
    Generator::combination,
    Generator::combination,
    Generator::rearrangement,
    Generator::rearrangement,
    Generator::rearrangement,
    Generator::reinterpretation,
    Generator::linear,
    Generator::linear,
    Generator::linear,
    Generator::scale_and_bias,
    Generator::field,
    Generator::einsum,
    Generator::einsum,
    Generator::reduction,
    Generator::attention,
    Generator::group_norm,
    Generator::along_an_axis,
    Generator::pairs_of_rows,
    Generator::lookup,
    Generator::messages,
    Generator::tensor_product,
    Generator::recurrence,
    Generator::gated_cell,
    Generator::solver,
    Generator::matrices,
    Generator::iteration,
    Generator::windows,
    Generator::windows,
    Generator::many_channels,
    Generator::transformed_layer,
    Generator::derivatives,
    Generator::equation,
];

impl Generator {
    fn activation(&mut self, x: Labelled) -> Result<Labelled> {
        let (t, choice) = (&x.tensor, self.choices.below(7));
        self.has_kinks |= choice >= 5;
        Ok(x.with(match choice {
            0 => t.tanh(),
            1 => t.sin() * 1.5,
            2 => t.sigmoid() * t,
            3 => (t.square() + 1).log(),
            4 => -t,
            5 => (t - 0.123).relu(),
            _ => t.greater(0.123).select(t.cos(), t.stop_gradient() * t),
        }))
    }

    fn combination(&mut self, x: Labelled) -> Result<Labelled> {
        let (a, b) = (&x.tensor, self.any().arranged(&x.axes).tensor);
        Ok(x.with(match self.choices.below(4) {
            0 => a + b,
            1 => a - b * 0.5,
            2 => a * b.cos(),
            _ => a / (b.square() + 1),
        }))
    }

    fn rearrangement(&mut self, x: Labelled) -> Result<Labelled> {
        if self.one_in(2) {
            return Ok(x.arranged(&self.layout(x.factors())));
        }
        let mut order: Vec<_> = (0..x.axes.len()).collect();
        self.choices.shuffle(&mut order);
        let axes = order.iter().map(|&axis| x.axes[axis].clone()).collect();
        Ok(Labelled { tensor: x.tensor.permute(order.iter().map(|&axis| axis as isize)), axes })
    }

    /// A plain reshape, such as from `[time, rows]` to `[rows, time]`, which mixes the rows.
    fn reinterpretation(&mut self, x: Labelled) -> Result<Labelled> {
        Ok(x.regrouped(self.layout(x.factors())))
    }

    pub(super) fn linear(&mut self, x: Labelled) -> Result<Labelled> {
        let (x, inputs) = self.with_features(x);
        let room = (WIDEST * inputs / row_size(&x.factors())).clamp(2, 12);
        let outputs = self.between(1, room);
        let mut y = x.tensor.matmul(&self.weights(inputs, outputs));
        if self.one_in(2) {
            y += self.parameter(&[outputs], 0.5);
        }
        let y = if self.one_in(3) { y } else { y.tanh() };
        Ok(x.with_axis(y, x.axes.len() - 1, self.fixed(outputs)))
    }

    pub(super) fn scale_and_bias(&mut self, x: Labelled) -> Result<Labelled> {
        let [scale, bias] = [(); 2].map(|()| {
            let kept = |axis: &Axis| size(axis).filter(|_| self.choices.below(2) == 0).unwrap_or(1);
            let shape: Vec<_> = x.axes.iter().map(kept).collect();
            self.parameter(&shape, 1.0)
        });
        Ok(x.with(&x.tensor * scale + bias))
    }

    /// A parameter for each element. Its length is a number, which equals a product of free ones.
    fn field(&mut self, x: Labelled) -> Result<Labelled> {
        let (t, count) = (&x.tensor, x.tensor.count());
        let field = self.parameter(&[current(&count) as usize], 1.0);
        Ok(x.with(match self.choices.below(3) {
            0 => field.broadcast_to([count]).reshape(t.dims()) * t,
            1 => (&field * t.flatten(0)).sin().reshape(t.dims()),
            _ => (t.flatten(0).sin() + field).reshape(t.dims()),
        }))
    }

    /// One batched product of two values, as an `einsum` is imported. It may sum over the batch.
    fn einsum(&mut self, a: Labelled) -> Result<Labelled> {
        let (mut batch, mut rows, mut inner) = (Vec::new(), Vec::new(), Vec::new());
        let (b, mut factors) = (self.any(), a.factors());
        self.choices.shuffle(&mut factors);
        let mut columns: Vec<_> = b.factors();
        columns.retain(|factor| !factors.contains(factor));
        columns.retain(|factor| factor.size.is_some() || a.batch().is_none());
        columns.truncate(1);
        for factor in factors {
            match (b.factors().contains(&factor), self.choices.below(5)) {
                (false, _) => rows.push(factor),
                (true, 0 | 1) => batch.push(factor),
                (true, 2) if factor.size.is_some() => rows.push(factor),
                (true, _) => inner.push(factor),
            }
        }
        let batch = self.layout(batch);
        let with = |last: [&Axis; 2]| [batch.clone(), last.map(Axis::clone).into()].concat();
        let left = a.arranged(&with([&rows, &inner])).tensor;
        let right = match self.one_in(2) {
            true => b.arranged(&with([&inner, &columns])).tensor,
            false => b.arranged(&with([&columns, &inner])).tensor.transpose(),
        };
        let product = left.matmul(&right) / length(&inner);
        Ok(Labelled { tensor: product.sin(), axes: with([&rows, &columns]) })
    }

    fn reduction(&mut self, x: Labelled) -> Result<Labelled> {
        let (t, axis) = (&x.tensor, self.choices.below(x.axes.len()) as isize);
        let choice = self.choices.below(5);
        self.has_kinks |= choice == 0;
        Ok(match choice {
            0 => x.with(t - t.max_over(Axes::keep(axis))),
            1 => x.with(t.softmax(axis) * t.dim(axis) - 1),
            2 => {
                let centred = t - t.mean_over(Axes::keep(axis));
                x.with(&centred / (centred.square().mean_over(Axes::keep(axis)) + 0.1).sqrt())
            }
            _ if x.axes.len() == 1 => x.with(t * t.mean().cos()),
            _ => {
                let mut axes = x.axes.clone();
                axes.remove(axis as usize);
                Labelled { tensor: t.mean_over(axis), axes }
            }
        })
    }

    /// Shifts and mixes the positions of any axis, also of one that holds the batch.
    fn along_an_axis(&mut self, x: Labelled) -> Result<Labelled> {
        let at = self.choices.below(x.axes.len());
        let (t, axis, is_short) = (&x.tensor, at as isize, size(&x.axes[at]).is_some());
        let mode = self.pick(&[Pad::ZERO, Pad::Circular, Pad::Replicate, Pad::Constant(0.5)]);
        Ok(x.with(match self.choices.below(7) {
            0 => t.flip(axis),
            1 => Tensor::concat([&t.slice(axis, 1..).sin(), &t.slice(axis, ..1)], axis),
            2 => t.pad(axis, (1, 0), mode).slice(axis, ..-1) + t,
            3 => t * t.slice(axis, -1..).cos(),
            4 if is_short => t.cumulative_sum(axis) * 0.5,
            5 if is_short => t.rfft(axis).sin().irfft(axis, t.dim(axis)),
            _ => {
                let mut shape = vec![Dim::from(1); t.rank()];
                shape[at] = t.dim(axis);
                t * (Tensor::arange(t.dim(axis), DType::F64) / t.dim(axis)).reshape(shape).cos()
            }
        }))
    }

    /// Splits the batch into pairs, works on each pair, and merges them again.
    fn pairs_of_rows(&mut self, x: Labelled) -> Result<Labelled> {
        let (rows, weights) = (self.batches[0].clone(), self.weights(2, 2));
        let mut others = x.factors();
        others.retain(|factor| factor.size.is_some());
        let x = x.arranged(&[vec![rows.clone()], others]);
        let twice = Tensor::concat([&x.tensor, &x.tensor.sin()], 0);
        let pairs = match self.one_in(2) && current(&rows.length) % 2 == 0 {
            true => x.tensor.reshape([&rows.length / 2, 2.into(), x.tensor.dim(1)]),
            false => twice.reshape([rows.length.clone(), 2.into(), x.tensor.dim(1)]),
        };
        let mixed = pairs.transpose().matmul(&weights).tanh().transpose();
        let merged = mixed.reshape([-1, 1]).reshape([(-1).into(), x.tensor.dim(1)]);
        let picks = Tensor::arange(&rows.length, DType::I64);
        Ok(x.with(merged.take(0, &picks)))
    }

    fn lookup(&mut self, x: Labelled) -> Result<Labelled> {
        let (x, features) = self.with_features(x);
        let (t, last) = (&x.tensor, x.axes.len() - 1);
        let (leading, count) = (&t.dims()[..last], self.between(2, 9));
        Ok(match self.choices.below(4) {
            0 => {
                let table = self.parameter(&[count, features], 1.0);
                x.with(table.take(0, &self.indices(leading, &count.into())) * t.cos())
            }
            1 => {
                let picks = self.indices(&[count.into()], &features.into());
                x.with_axis(t.take(-1, &picks), last, self.fixed(count))
            }
            2 => x.with(t.take_along(-1, &self.indices(&t.dims(), &features.into()))),
            _ => {
                let segments = self.indices(&leading[..1], &count.into());
                let sums = t.scatter_add(0, &segments, count) / t.dim(0);
                x.with((sums * 3).sin().take(0, &segments) + t)
            }
        })
    }

    /// From vertices to edges, or back: a second batch, of another length.
    fn messages(&mut self, x: Labelled) -> Result<Labelled> {
        let from = x.batch().unwrap_or(self.batches[0].clone());
        let to = self.batches[usize::from(from == self.batches[0])].clone();
        let mut others = x.factors();
        others.retain(|factor| *factor != from);
        let mut axes = self.layout(others);
        let at = if self.one_in(4) { axes.len() } else { 0 };
        axes.insert(at, vec![from.clone()]);
        let x = x.arranged(&axes);
        let moved = if from == self.batches[0] {
            let [a, b] =
                [(); 2].map(|()| self.indices(std::slice::from_ref(&to.length), &from.length));
            x.tensor.take(at as isize, &a) * x.tensor.take(at as isize, &b).cos()
        } else {
            x.tensor.scatter_add(at as isize, &self.indices(&[from.length], &to.length), &to.length)
        };
        Ok(x.with_axis(moved, at, to))
    }

    /// A recurrent layer, whose input layer works on `[time * rows]`.
    fn recurrence(&mut self, x: Labelled) -> Result<Labelled> {
        let mut rows = x.factors();
        let (features, time) = (self.take_fixed(&mut rows), self.take_fixed(&mut rows));
        let x = x.arranged(&[vec![time], rows, vec![features.clone()]]);
        let width = self.between(2, 5);
        let items = x.tensor.matmul(&self.weights(features.size.unwrap(), width));
        let (weights, first) = (self.weights(width, width), self.parameter(&[width], 1.0));
        let first = first.broadcast_to([items.dim(1), width.into()]);
        let (last, all) = scan(&first, &items, |state, item| {
            let next = (state.matmul(&weights) + item).tanh();
            Ok((next.clone(), next * state))
        })?;
        let all = x.with_axis(all, 2, self.fixed(width));
        Ok(if self.one_in(2) { Labelled { tensor: last, axes: all.axes[1..].into() } } else { all })
    }

    /// A convolution and a pool, whose samples may be the batch merged with another axis.
    fn windows(&mut self, x: Labelled) -> Result<Labelled> {
        let mut samples = x.factors();
        let (cells, channels) = (self.take_fixed(&mut samples), self.take_fixed(&mut samples));
        if row_size(&samples) == 1 && self.one_in(2) {
            samples.push(self.fixed(2));
        }
        self.choices.shuffle(&mut samples);
        let x = x.arranged(&[samples, vec![channels.clone()], vec![cells]]);
        let (filters, mode) = (self.between(1, 4), self.pick(&[Pad::ZERO, Pad::Circular]));
        let options = Convolution::new().padding(Padding::Same).padding_mode(mode);
        let channels = channels.size.unwrap();
        let y = match self.one_in(4) {
            true => {
                x.tensor.conv_transpose(&self.parameter(&[channels, filters, 2], 0.5), &options)
            }
            false => x.tensor.conv(&self.parameter(&[filters, channels, 3], 0.5), &options),
        };
        let (y, choice) = (y + self.parameter(&[filters, 1], 0.5), self.choices.below(4));
        let window = Window::new(3).stride(1).padding(1);
        self.has_kinks |= choice == 0;
        let y = match choice {
            0 => y.relu().max_pool(&window),
            1 => y.tanh().avg_pool(&window) * y.avg_pool(&Window::global()).cos(),
            _ => y.tanh(),
        };
        Ok(x.with_axis(y, 1, self.fixed(filters)))
    }

    fn transformed_layer(&mut self, x: Labelled) -> Result<Labelled> {
        let (x, features) = self.with_features(x);
        let weights = self.weights(features, features);
        let layer = |x: &Tensor| Ok(x.matmul(&weights).sin() - x.mean_over(0) * 0.5);
        let mapped = self.one_in(2);
        Ok(x.with(if mapped { vmap(&x.tensor, layer)? } else { checkpoint(&x.tensor, layer)? }))
    }

    /// A force, or a residual with first and second derivatives, of a network of two layers.
    fn derivatives(&mut self, x: Labelled) -> Result<Labelled> {
        let (x, features) = self.with_features(x);
        let [first, second] = [self.weights(features, 3), self.weights(3, features)];
        let turned = x.axes.len() > 2 && self.one_in(2);
        let turn = |x: Tensor| if turned { x.swap_axes(0, 1) } else { x };
        let network = |x: &Tensor| turn(turn(x.matmul(&first).tanh()).matmul(&second));
        if self.one_in(2) {
            return Ok(x.with(grad(&x.tensor, |x| Ok(network(x).sin().sum()))?));
        }
        let [a, b] =
            [(); 2].map(|()| self.parameter(&[features], 0.7).broadcast_to(x.tensor.dims()));
        let slope = |x: &Tensor, along| Ok(jvp(x, along, |x| Ok(network(x)))?.1);
        let curvature = |along| jvp(&x.tensor, along, |x| slope(x, along)).map(|both| both.1);
        let residual = curvature(&a)? + curvature(&b)? * 0.3 - slope(&x.tensor, &a)?;
        Ok(x.with(residual.tanh()))
    }
}
