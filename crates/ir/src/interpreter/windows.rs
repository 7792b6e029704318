//! Padding, pooling and convolution, straight from their definitions.

use super::array::{Array, flat, indices};
use crate::graph::{Binary, ConvPart, ConvSpec, Margin, Op, PoolAxis, PoolSpec, Windows};
use crate::scalar::{self, Scalar};

/// `out` has the result's type and shape, and holds zeros.
pub(super) fn linear(op: &Op, x: &[&Array], mut out: Array, sizes: &[usize]) -> Array {
    let source = |margins: &[Margin], padded: &[usize], shape: &[usize]| -> Option<Vec<usize>> {
        let axes = margins.iter().zip(padded).zip(shape);
        axes.map(|((m, &at), &length)| {
            m.boundary.source(at as isize - m.before.at(sizes) as isize, length)
        })
        .collect()
    };
    let dtype = out.dtype;
    let share = |value, cells: usize| {
        scalar::cast(Scalar::F64(scalar::to_f64(value) / cells as f64), dtype)
    };
    match op {
        Op::Pad(margins) => {
            let zero = scalar::cast(Scalar::I64(0), dtype);
            return out.filled(|index| {
                source(margins, index, &x[0].shape).map_or(zero, |from| x[0].get(&from))
            });
        }
        Op::Unpad(margins) => {
            for index in indices(&x[0].shape) {
                if let Some(to) = source(margins, &index, &out.shape) {
                    out.combine(&to, Binary::Add, x[0].get(&index));
                }
            }
        }
        Op::AveragePool(spec) => {
            for index in indices(&out.shape) {
                let (cells, count) = window(spec, &index, sizes);
                cells.iter().for_each(|cell| {
                    out.combine(&index, Binary::Add, share(x[0].get(cell), count))
                });
            }
        }
        Op::AverageUnpool(spec) => {
            for index in indices(&x[0].shape) {
                let (cells, count) = window(spec, &index, sizes);
                cells.iter().for_each(|cell| {
                    out.combine(cell, Binary::Add, share(x[0].get(&index), count))
                });
            }
        }
        Op::Conv(part, spec) => conv(*part, spec, x, &mut out, sizes),
        _ => unreachable!("{op:?} is not in a lowered graph"),
    }
    out
}

/// The real cells along one axis of window number `at`, and how many an average counts.
fn axis_window(
    axis: &PoolAxis,
    at: usize,
    count_padding: bool,
    sizes: &[usize],
) -> (Vec<usize>, usize) {
    let (input, output) = (axis.input.at(sizes) as usize, axis.output.at(sizes) as usize);
    let Windows::Sliding { taps, stride, dilation, before, after } = axis.windows else {
        let cells = at * input / output..((at + 1) * input).div_ceil(output);
        return (cells.clone().collect(), cells.len());
    };
    let padded =
        (0..taps).map(|tap| at * stride + tap * dilation).filter(|&p| p < before + input + after);
    let real: Vec<_> =
        padded.clone().filter_map(|p| p.checked_sub(before)).filter(|&p| p < input).collect();
    let count = if count_padding { padded.count() } else { real.len() };
    (real, count)
}

/// The input's indices within the window of output `index`, and how many an average counts.
fn window(spec: &PoolSpec, index: &[usize], sizes: &[usize]) -> (Vec<Vec<usize>>, usize) {
    let (plane, position) = index.split_at(index.len() - spec.axes.len());
    spec.axes.iter().zip(position).fold((vec![plane.to_vec()], 1), |(cells, count), (axis, &at)| {
        let (along, counted) = axis_window(axis, at, spec.count_padding, sizes);
        let longer =
            cells.iter().flat_map(|cell| along.iter().map(|&p| [cell.as_slice(), &[p]].concat()));
        (longer.collect(), count * counted)
    })
}

pub(super) fn max_pool(
    spec: &PoolSpec,
    x: &Array,
    mut outputs: Vec<Array>,
    sizes: &[usize],
) -> Vec<Array> {
    let first = x.shape.len() - spec.axes.len();
    for (at, index) in indices(&outputs[0].shape).enumerate() {
        let better = |best: Vec<usize>, next: Vec<usize>| {
            if scalar::beats(x.get(&next), x.get(&best)) { next } else { best }
        };
        let winner = window(spec, &index, sizes).0.into_iter().reduce(better);
        let lowest = scalar::cast(Scalar::F64(f64::NEG_INFINITY), x.dtype);
        outputs[0].values[at] = winner.as_ref().map_or(lowest, |cell| x.get(cell));
        outputs[1].values[at] =
            Scalar::I64(winner.map_or(0, |cell| flat(&cell[first..], &x.shape[first..])) as i64);
    }
    outputs
}

/// All three parts walk the same products, and differ in which of the three arrays they write.
fn conv(part: ConvPart, spec: &ConvSpec, x: &[&Array], out: &mut Array, sizes: &[usize]) {
    let (weight_shape, output_shape) = match part {
        ConvPart::Output => (x[1].shape.clone(), out.shape.clone()),
        ConvPart::Input => (x[1].shape.clone(), x[0].shape.clone()),
        ConvPart::Weight => (out.shape.clone(), x[1].shape.clone()),
    };
    let filters_per_group = weight_shape[0] / spec.groups.at(sizes) as usize;
    for output in indices(&output_shape) {
        for tap in indices(&weight_shape[1..]) {
            let cell =
                spec.axes.iter().zip(&output[2..]).zip(&tap[1..]).map(|((axis, at), tap)| {
                    let position =
                        (at * axis.stride + tap * axis.dilation) as i64 - axis.before.at(sizes);
                    axis.boundary.source(position as isize, axis.input.at(sizes) as usize)
                });
            let Some(cell) = cell.collect::<Option<Vec<_>>>() else { continue };
            let channel = output[1] / filters_per_group * weight_shape[1] + tap[0];
            let input = [&[output[0], channel], cell.as_slice()].concat();
            let weight = [&[output[1]], tap.as_slice()].concat();
            let (a, b, to) = match part {
                ConvPart::Output => (&input[..], &weight[..], &output[..]),
                ConvPart::Input => (&output[..], &weight[..], &input[..]),
                ConvPart::Weight => (&input[..], &output[..], &weight[..]),
            };
            out.combine(to, Binary::Add, scalar::binary(Binary::Mul, x[0].get(a), x[1].get(b)));
        }
    }
}
