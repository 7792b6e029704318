//! Pools of any geometry, one axis at a time, by a table of each window's cells.

use tritonia_core::graph::{PoolAxis, PoolSpec, Windows};
use tritonia_core::{DType, Dim, Tensor};

use super::{along, count_to};

/// The windows along one axis. Tables are `[outputs, taps]`.
struct Cells {
    axis: isize,
    /// The rank of the pooled tensor.
    rank: usize,
    /// Moved onto the data where they are not `real`.
    positions: Tensor,
    real: Tensor,
    counted: Tensor,
}

impl Cells {
    fn of_each_axis(spec: &PoolSpec, x: &Tensor) -> impl DoubleEndedIterator<Item = Self> {
        let (rank, first) = (x.rank(), x.rank() - spec.axes.len());
        spec.axes.iter().enumerate().map(move |(number, pooled)| {
            let PoolAxis { input, output, windows } = pooled;
            let window = count_to(output).unsqueeze(1);
            let (positions, real, counted) = match *windows {
                Windows::Sliding { taps, stride, dilation, before, after } => {
                    let positions =
                        window * stride as i64 + count_to(taps) * dilation as i64 - before as i64;
                    let real = positions.greater_equal(0) & positions.less(input);
                    let counted = if spec.count_padding {
                        positions.less(input + after)
                    } else {
                        real.clone()
                    };
                    (positions, real, counted)
                }
                Windows::Adaptive => {
                    let widest = ((input + output - 1) / output + 1).min(input);
                    let positions = &window * input / output + count_to(widest);
                    let real = positions.less(((window + 1) * input + (output - 1)) / output);
                    (positions, real.clone(), real)
                }
            };
            let positions = positions.maximum(0).minimum(input - 1);
            Self { axis: (first + number) as isize, rank, positions, real, counted }
        })
    }

    /// `windows` has the axis as `[outputs, taps]`, or broadcasts to that.
    fn real_or(&self, windows: &Tensor, otherwise: f64) -> Tensor {
        along(&self.real, self.axis as usize, self.rank + 1).select(windows, otherwise)
    }

    fn sizes(&self, dtype: DType) -> Tensor {
        along(&self.counted.sum_over(1).maximum(1).cast(dtype), self.axis as usize, self.rank)
    }
}

pub(super) fn average(spec: &PoolSpec, x: &Tensor) -> Tensor {
    Cells::of_each_axis(spec, x).fold(x.clone(), |x, cells| {
        let windows = cells.real_or(&x.take(cells.axis, &cells.positions), 0.0);
        windows.sum_over(cells.axis + 1) / cells.sizes(x.dtype())
    })
}

pub(super) fn average_adjoint(spec: &PoolSpec, upstream: &Tensor) -> Tensor {
    Cells::of_each_axis(spec, upstream).zip(&spec.axes).fold(
        upstream.clone(),
        |x, (cells, pooled)| {
            let shares = (&x / cells.sizes(x.dtype())).unsqueeze(cells.axis + 1);
            let positions = cells.positions.flatten(0);
            let mut shape = x.dims();
            shape[cells.axis as usize] = positions.dim(0);
            cells.real_or(&shares, 0.0).reshape(shape).scatter_add(
                cells.axis,
                &positions,
                &pooled.input,
            )
        },
    )
}

/// The maxima and their positions. Starting at the last axis lets the first of a tie win.
pub(super) fn maxima(spec: &PoolSpec, x: &Tensor) -> Vec<Tensor> {
    let plane = &x.dims()[x.rank() - spec.axes.len()..];
    let origins = count_to(Dim::product(plane)).reshape(plane).broadcast_to(x.dims());
    Cells::of_each_axis(spec, x).rev().fold(vec![x.clone(), origins], |best, cells| {
        let taps = cells.axis + 1;
        let windows = cells.real_or(&best[0].take(cells.axis, &cells.positions), f64::NEG_INFINITY);
        let winners = windows.arg_max(taps).unsqueeze(taps);
        let origins = best[1].take(cells.axis, &cells.positions).take_along(taps, &winners);
        vec![windows.max_over(taps), origins.squeeze(taps)]
    })
}
