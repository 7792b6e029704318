//! Pools and their adjoints, one axis at a time.

use tritonia_ir::graph::{Graph, Node, Op, PoolAxis, PoolSpec, Reduction, Windows};

use super::{Emitter, Operand, summed};
use crate::mlir::{Array, Combiner, Element};

/// One pooled axis of an array.
#[derive(Clone, Copy)]
struct Pooled {
    axis: usize,
    input: usize,
    output: usize,
    windows: Windows,
}

impl Pooled {
    /// The width of windows that lie side by side and cover the axis.
    fn tile(self) -> Option<usize> {
        let width = self.input / self.output;
        let is_tiled = match self.windows {
            Windows::Sliding { taps, stride, dilation, before, .. } => {
                (taps, before) == (width, 0)
                    && (stride == taps || self.output == 1)
                    && dilation == 1
            }
            Windows::Adaptive => true,
        };
        (is_tiled && width * self.output == self.input).then_some(width)
    }

    /// The cells of window number `at`, and how many it has with those of the padding.
    fn cells(self, at: usize) -> (Vec<usize>, usize) {
        let Windows::Sliding { taps, stride, dilation, before, after } = self.windows else {
            let cells =
                at * self.input / self.output..((at + 1) * self.input).div_ceil(self.output);
            return (cells.clone().collect(), cells.len());
        };
        let places = (0..taps).map(|tap| at * stride + tap * dilation);
        let places = places.filter(|&place| place < before + self.input + after);
        let cells = places.clone().filter_map(|place| place.checked_sub(before));
        (cells.filter(|&cell| cell < self.input).collect(), places.count())
    }

    /// The cells of each window after the other's, filled up with the input's length, and their width.
    fn table(self) -> (Vec<usize>, usize) {
        let mut windows = Vec::from_iter((0..self.output).map(|at| self.cells(at).0));
        let width = windows.iter().map(Vec::len).fold(1, usize::max);
        windows.iter_mut().for_each(|own| own.resize(width, self.input));
        (windows.concat(), width)
    }

    /// With the axes `[windows, cells]` in place of this one.
    fn unfolded(self, x: Array<'_>, fill: f64) -> Array<'_> {
        let (axis, (table, width)) = (self.axis, self.table());
        let cells = match self.tile() {
            Some(_) => x,
            None => {
                x.spread(axis, [0, 1], self.input + 1, fill).gather(axis, x.builder.indices(table))
            }
        };
        cells.regroup(axis..axis + 1, &[self.output, width])
    }

    /// Each window's element of `y` in all of its cells, for windows of this `width` side by side.
    fn repeated(self, y: Array<'_>, width: usize) -> Array<'_> {
        let y = y.regroup(self.axis + 1..self.axis + 1, &[1]);
        let cells = y.broadcast(&y.shape_with(self.axis + 1, width));
        cells.regroup(self.axis..self.axis + 2, &[self.output * width])
    }

    fn sums(self, x: Array<'_>) -> Array<'_> {
        match self.windows {
            Windows::Sliding { taps, stride, dilation, before, .. } if self.tile().is_none() => {
                let reach = (self.output - 1) * stride + (taps - 1) * dilation + 1;
                let zeros = [before, reach.saturating_sub(before + self.input)];
                x.window_sums(self.axis, [taps, stride, dilation], zeros).slice(
                    self.axis,
                    0,
                    self.output,
                    1,
                )
            }
            _ => self
                .unfolded(x, 0.0)
                .sum(self.axis + 1)
                .reshape(&x.shape_with(self.axis, self.output)),
        }
    }

    /// The adjoint of [`Pooled::sums`].
    fn shares(self, y: Array<'_>) -> Array<'_> {
        match (self.tile(), self.windows) {
            (Some(width), _) => self.repeated(y, width),
            (None, Windows::Sliding { taps, stride, dilation, before, .. }) => {
                let span = (taps - 1) * dilation;
                let places = [span as i64 - before as i64, stride as i64];
                let spread = y.spread(self.axis, places, self.input + span, 0.0);
                spread.window_sums(self.axis, [taps, 1, dilation], [0; 2])
            }
            (None, Windows::Adaptive) => {
                let (table, width) = self.table();
                let cells = self.repeated(y, width);
                cells.scatter(Combiner::Sum, self.axis, y.builder.indices(table), self.input)
            }
        }
    }
}

/// About the most cells that a window has along one axis.
fn longest(axes: &[Pooled]) -> usize {
    axes.iter().map(|own| own.cells(own.output / 2).1).max().unwrap_or(0)
}

/// Each sum over the number of its cells.
fn averaged<'b>(sums: Array<'b>, axes: &[Pooled], counts_padding: bool) -> Array<'b> {
    let (mut usual, mut all) = (1.0, sums.builder.number(1.0, sums.element()));
    for own in axes {
        let count =
            |(cells, padded): (Vec<_>, usize)| if counts_padding { padded } else { cells.len() };
        let counts = Vec::from_iter((0..own.output).map(|at| count(own.cells(at)).max(1) as f64));
        match counts.iter().all(|count| *count == counts[0]) {
            true => usual *= counts[0],
            false => {
                all = all * sums.builder.reals(counts, sums.element()).along(own.axis, sums.rank())
            }
        }
    }
    sums / (all * usual)
}

impl<'b> Emitter<'b> {
    fn pooled(&self, spec: &PoolSpec, rank: usize) -> Vec<Pooled> {
        let pooled = |(axis, own): (usize, &PoolAxis)| {
            let (input, output) = (self.room(&own.input), self.room(&own.output));
            Pooled { axis, input, output, windows: own.windows }
        };
        (rank - spec.axes.len()..).zip(&spec.axes).map(pooled).collect()
    }

    pub(super) fn average_pool(&self, spec: &PoolSpec, x: Array<'b>) -> Array<'b> {
        let axes = self.pooled(spec, x.rank());
        let sums = |x| axes.iter().fold(x, |x, own| own.sums(x));
        summed(x, longest(&axes), |x| averaged(sums(x), &axes, spec.count_padding))
    }

    pub(super) fn average_unpool(&self, spec: &PoolSpec, y: Array<'b>) -> Array<'b> {
        let axes = self.pooled(spec, y.rank());
        let shares = |y| axes.iter().rev().fold(y, |y, own| own.shares(y));
        summed(y, longest(&axes), |y| shares(averaged(y, &axes, spec.count_padding)))
    }

    /// Each cell's flat position within the pooled `axes` of an array of this `rank`.
    fn cell_numbers(&self, axes: &[Pooled], rank: usize) -> Array<'b> {
        let plane = Vec::from_iter(axes.iter().map(|own| own.input));
        let count = plane.iter().product::<usize>();
        let element = if count < i32::MAX as usize { Element::I32 } else { Element::I64 };
        self.builder.iota(&[count], 0).cast(element).reshape(&plane).along(axes[0].axis, rank)
    }

    pub(super) fn max_pool(&self, spec: &PoolSpec, x: Array<'b>) -> [Array<'b>; 2] {
        let axes = self.pooled(spec, x.rank());
        let unfolded = |x, fill| axes.iter().rev().fold(x, |x, own| own.unfolded(x, fill));
        let (mut shape, mut within) = (x.shape(), Vec::new());
        for (earlier, own) in axes.iter().enumerate() {
            shape[own.axis] = own.output;
            within.push(own.axis + earlier + 1);
        }
        let numbers = unfolded(self.cell_numbers(&axes, x.rank()), f64::INFINITY);
        let [best, cell] = unfolded(x, f64::NEG_INFINITY).first_max(&within, numbers);
        let cell = cell.is("NE", f64::INFINITY).select(cell, 0).cast(Element::I64);
        [best, cell].map(|own| own.reshape(&shape))
    }

    /// A scatter to the maxima of windows that lie side by side, as a choice within each of them.
    pub(super) fn unpooled(
        &self,
        graph: &Graph,
        node: &Node,
        x: &[Operand<'_, 'b>],
    ) -> Option<Array<'b>> {
        let source = graph.unshaped(node.operands[1]);
        let (Op::Scatter(Reduction::Sum, axis, _), Op::MaxPool(spec), 1) =
            (&node.op, &graph[source].op, source.output())
        else {
            return None;
        };
        let (pooled, result) =
            (self.type_of(graph.type_of(source)).1, self.type_of(&node.types[0]).1);
        let axes = self.pooled(spec, pooled.len());
        let planes =
            [&pooled[..axes[0].axis], &[axes.iter().map(|own| own.input).product()]].concat();
        let widths = axes.iter().map(|own| own.tile()).collect::<Option<Vec<_>>>()?;
        if result != planes || *axis != axes[0].axis || x[1].0.shape() != x[0].0.shape() {
            return None;
        }
        let numbers = self.cell_numbers(&axes, pooled.len());
        let [values, cells] = [x[0].0, x[1].0.cast(numbers.element())].map(|y| {
            axes.iter()
                .zip(&widths)
                .fold(y.reshape(&pooled), |y, (own, &width)| own.repeated(y, width))
        });
        Some(cells.is("EQ", numbers).select(values, 0).reshape(&result))
    }
}
