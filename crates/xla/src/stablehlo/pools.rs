//! Pools and their adjoints, one axis at a time.

use tritonia_ir::Dim;
use tritonia_ir::graph::{Graph, Node, Op, PoolAxis, PoolSpec, Reduction, Value, Windows};

use super::{Emitter, summed};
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

/// As [`Array::first_max`], for labels that rise along each axis. A few cells are compared in turn,
/// which makes one pass that XLA can vectorise.
fn first_max<'b>(cells: [Array<'b>; 2], axes: &[usize]) -> [Array<'b>; 2] {
    const MOST_IN_TURN: usize = 27;
    if axes.iter().map(|&axis| cells[0].length(axis)).product::<usize>() > MOST_IN_TURN {
        return cells[0].first_max(axes, cells[1]);
    }
    axes.iter().rev().fold(cells, |cells, &axis| {
        let cell = |at| cells.map(|own| own.slice(axis, at, 1, 1));
        (1..cells[0].length(axis)).map(cell).fold(cell(0), |best, next| {
            let stays = next[0].is("LE", best[0]) | best[0].is_nan();
            [0, 1].map(|part| stays.select(best[part], next[part]))
        })
    })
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
    /// The pooled axes of an array of this `rank`, which has its channels last if it `is_turned`.
    fn pooled(&self, spec: &PoolSpec, rank: usize, is_turned: bool) -> Vec<Pooled> {
        let pooled = |(axis, own): (usize, &PoolAxis)| {
            let (input, output) = (self.room(&own.input), self.room(&own.output));
            Pooled { axis, input, output, windows: own.windows }
        };
        (rank - spec.axes.len() - usize::from(is_turned)..).zip(&spec.axes).map(pooled).collect()
    }

    /// What `f` gives for `x` and its pooled axes, with the channels where `x` was computed with them.
    fn pool<const N: usize>(
        &self,
        spec: &PoolSpec,
        x: Array<'b>,
        f: impl FnOnce(Array<'b>, &[Pooled]) -> [Array<'b>; N],
    ) -> [Array<'b>; N] {
        let is_turned = self.is_turned(x) && x.rank() == spec.axes.len() + 2;
        self.turned_if(is_turned, &[x], |x| f(x[0], &self.pooled(spec, x[0].rank(), is_turned)))
    }

    pub(super) fn average_pool(&self, spec: &PoolSpec, x: Array<'b>) -> Array<'b> {
        self.pool(spec, x, |x, axes| {
            let sums = |x| axes.iter().fold(x, |x, own| own.sums(x));
            [summed(x, longest(axes), |x| averaged(sums(x), axes, spec.count_padding))]
        })[0]
    }

    pub(super) fn average_unpool(&self, spec: &PoolSpec, y: Array<'b>) -> Array<'b> {
        self.pool(spec, y, |y, axes| {
            let shares = |y| axes.iter().rev().fold(y, |y, own| own.shares(y));
            [summed(y, longest(axes), |y| shares(averaged(y, axes, spec.count_padding)))]
        })[0]
    }

    /// Each cell's flat position within the pooled `axes` of an array of this `rank`.
    fn cell_numbers(&self, axes: &[Pooled], rank: usize) -> Array<'b> {
        let plane = Vec::from_iter(axes.iter().map(|own| own.input));
        let count = plane.iter().product::<usize>();
        let element = if count < i32::MAX as usize { Element::I32 } else { Element::I64 };
        self.builder.iota(&[count], 0).cast(element).reshape(&plane).along(axes[0].axis, rank)
    }

    pub(super) fn max_pool(&self, spec: &PoolSpec, x: Array<'b>) -> [Array<'b>; 2] {
        self.pool(spec, x, |x, axes| {
            let unfolded = |x, fill| axes.iter().rev().fold(x, |x, own| own.unfolded(x, fill));
            let (mut shape, mut within) = (x.shape(), Vec::new());
            for (earlier, own) in axes.iter().enumerate() {
                shape[own.axis] = own.output;
                within.push(own.axis + earlier + 1);
            }
            let numbers = unfolded(self.cell_numbers(axes, x.rank()), f64::INFINITY);
            let [best, cell] = first_max([unfolded(x, f64::NEG_INFINITY), numbers], &within);
            let cell = cell.is("NE", f64::INFINITY).select(cell, 0).cast(Element::I64);
            [best, cell.broadcast(&best.shape())].map(|own| own.reshape(&shape))
        })
    }

    /// A scatter to the maxima of windows that lie side by side, as a choice within each of them.
    /// `earlier` gives the values before `node`.
    pub(super) fn unpooled(
        &self,
        (graph, earlier): (&Graph, &dyn Fn(Value) -> Array<'b>),
        node: &Node,
    ) -> Option<Array<'b>> {
        let Op::Scatter(Reduction::Sum, axis, _) = node.op else { return None };
        let [values, cells] = [0, 1].map(|at| graph.unshaped(node.operands[at]));
        let (Op::MaxPool(spec), 1) = (&graph[cells].op, cells.output()) else { return None };
        let (pooled, result) = (graph.type_of(cells), &node.types[0]);
        let plane = Dim::product(spec.axes.iter().map(|own| &own.input));
        let leading = &pooled.shape[..pooled.rank() - spec.axes.len()];
        let is_by_plane = axis == leading.len()
            && *result.shape == [leading, &[plane]].concat()
            && graph.type_of(node.operands[1]).shape == graph.type_of(node.operands[0]).shape;
        if !is_by_plane
            || self.pooled(spec, pooled.rank(), false).iter().any(|own| own.tile().is_none())
        {
            return None;
        }
        let is_alike = graph.type_of(values).shape == pooled.shape;
        let values = earlier(if is_alike { values } else { node.operands[0] })
            .reshape(&earlier(cells).shape());
        let is_turned = self.is_turned(earlier(cells)) && leading.len() == 2;
        let [spread] = self.turned_if(is_turned, &[values, earlier(cells)], |x| {
            let axes = self.pooled(spec, pooled.rank(), is_turned);
            let numbers = self.cell_numbers(&axes, pooled.rank());
            let in_windows = |y: Array<'b>| {
                let split = |y: Array<'b>, own: &Pooled| {
                    y.regroup(
                        own.axis..own.axis + 1,
                        &[own.output, y.length(own.axis) / own.output],
                    )
                };
                axes.iter().rev().fold(y, split)
            };
            let is_winner = in_windows(x[1].cast(numbers.element())).is("EQ", in_windows(numbers));
            let mut shape = x[0].shape();
            axes.iter().for_each(|own| shape[own.axis] = own.input);
            [is_winner.select(in_windows(x[0]), 0).reshape(&shape)]
        });
        Some(spread.reshape(&self.type_of(result).1))
    }
}
