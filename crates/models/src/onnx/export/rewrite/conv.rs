//! Convolutions and their adjoints, as ones with fixed attributes and no padding.

use tritonia_core::graph::{Boundary, ConvAxis, ConvPart, ConvSpec, Margin, Op};
use tritonia_core::{Dim, Result, Tensor};

use super::pad::margins_from;
use super::{count_to, one};
use crate::onnx::export::geometry::{end_padding, reach, span};

pub(super) fn conv(part: ConvPart, spec: &ConvSpec, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    match part {
        ConvPart::Output => output(spec, a, b),
        ConvPart::Input => input_gradient(spec, a, b),
        ConvPart::Weight => weight_gradient(spec, a, b),
    }
}

/// A convolution like `spec` on other axes.
fn like(
    spec: &ConvSpec,
    part: ConvPart,
    axes: Vec<ConvAxis>,
    operands: [Tensor; 2],
) -> Result<Tensor> {
    one(Op::Conv(part, ConvSpec { groups: spec.groups.clone(), axes }.into()), &operands)
}

fn unpadded(axis: &ConvAxis, input: Dim) -> ConvAxis {
    ConvAxis { input, before: 0.into(), boundary: Boundary::Zero, ..axis.clone() }
}

/// Each axis's margin, up to the last cell that a window sees.
fn margin(axis: &ConvAxis) -> Margin {
    let after = (reach(axis) - &axis.before - &axis.input).max(0);
    Margin { before: axis.before.clone(), after, boundary: axis.boundary }
}

fn output(spec: &ConvSpec, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let fixed: Vec<_> = spec.axes.iter().map(end_padding).collect();
    let margins = spec.axes.iter().zip(&fixed).map(|(axis, fixed)| match fixed {
        Some(after) => Margin { after: after.into(), ..margin(axis) },
        None => margin(axis),
    });
    let margins = margins_from(2, &margins.collect::<Vec<_>>(), x);
    let mut x = one(Op::Pad(margins.into()), std::slice::from_ref(x))?;
    let mut axes = Vec::new();
    for ((axis, fixed), position) in spec.axes.iter().zip(fixed).zip(2..) {
        if fixed.is_none() {
            x = x.slice_by(position, 0, reach(axis), 1);
        }
        axes.push(unpadded(axis, x.dim(position)));
    }
    match spec.groups.known() {
        Some(_) => like(spec, ConvPart::Output, axes, [x, weight.clone()]),
        None => Ok(as_product(&spec.groups, &axes, &x, weight)),
    }
}

/// ONNX takes the number of groups as an attribute, so a free one needs a batch of products.
fn as_product(groups: &Dim, axes: &[ConvAxis], x: &Tensor, weight: &Tensor) -> Tensor {
    let (batch, filters) = (x.dim(0), weight.dim(0) / groups);
    let outputs: Vec<_> = axes.iter().map(|axis| axis.output.clone()).collect();
    let (cells, depth) = (Dim::product(&outputs), Dim::product(&weight.dims()[1..]));
    let mut windows = split(x, 1, groups);
    for (number, axis) in axes.iter().enumerate() {
        let starts = (count_to(&axis.output) * axis.stride as i64).unsqueeze(1);
        windows = windows
            .take(3 + 2 * number as isize, &(starts + count_to(&axis.taps) * axis.dilation as i64));
    }
    // From [batch, groups, channels, output, tap, output, tap..].
    let alternate = |first| (first..windows.rank() as isize).step_by(2);
    let order = [1, 0].into_iter().chain(alternate(3)).chain(alternate(2));
    let rows = windows.permute(order).reshape([groups, &(&batch * &cells), &depth]);
    let sums = rows.matmul(&weight.reshape([groups, &filters, &depth]).transpose());
    let by_filter = sums.reshape([groups, &batch, &cells, &filters]).permute([1, 0, 3, 2]);
    by_filter.reshape([batch, weight.dim(0)].into_iter().chain(outputs))
}

/// Splits an axis in two, the first of which counts the groups.
fn split(x: &Tensor, axis: usize, groups: &Dim) -> Tensor {
    let mut shape = x.dims();
    shape[axis] = &shape[axis] / groups;
    shape.insert(axis, groups.clone());
    x.reshape(shape)
}

/// Merges an axis with the next.
fn merged(x: &Tensor, axis: usize) -> Tensor {
    let mut shape = x.dims();
    let next = shape.remove(axis + 1);
    shape[axis] = &shape[axis] * next;
    x.reshape(shape)
}

/// The gradient by the padded input, folded back onto the data.
fn input_gradient(spec: &ConvSpec, upstream: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let mut padded = match spec.groups.known() {
        Some(_) => {
            let axes = spec.axes.iter().map(|axis| unpadded(axis, reach(axis))).collect();
            like(spec, ConvPart::Input, axes, [upstream.clone(), weight.clone()])?
        }
        None => with_flipped_kernel(spec, upstream, weight)?,
    };
    let margins: Vec<_> = spec.axes.iter().map(margin).collect();
    for ((axis, margin), position) in spec.axes.iter().zip(&margins).zip(2..) {
        let unseen = &margin.before + &axis.input + &margin.after - reach(axis);
        padded = padded.pad(position, (0, unseen), tritonia_core::Pad::ZERO);
    }
    one(Op::Unpad(margins_from(2, &margins, &padded).into()), &[padded])
}

/// A transposed convolution is a full one of the spread-out input.
fn with_flipped_kernel(spec: &ConvSpec, upstream: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let mut kernel = merged(&split(weight, 0, &spec.groups).swap_axes(1, 2), 0);
    let (mut spread, mut axes) = (upstream.clone(), Vec::new());
    for (axis, position) in spec.axes.iter().zip(2..) {
        let input = (&axis.output - 1) * axis.stride + 1;
        spread =
            spread.scatter_add(position, &(count_to(&axis.output) * axis.stride as i64), &input);
        kernel = kernel.flip(position);
        axes.push(ConvAxis {
            output: reach(axis),
            stride: 1,
            before: span(axis) - 1,
            ..unpadded(axis, input)
        });
    }
    like(spec, ConvPart::Output, axes, [spread, kernel])
}

/// A convolution of the input with the upstream gradient, in which samples act as channels.
fn weight_gradient(spec: &ConvSpec, x: &Tensor, upstream: &Tensor) -> Result<Tensor> {
    let axes = spec.axes.iter().map(|axis| ConvAxis {
        output: axis.taps.clone(),
        taps: axis.output.clone(),
        stride: axis.dilation,
        dilation: axis.stride,
        ..axis.clone()
    });
    let by_channel = merged(&split(x, 1, &spec.groups).swap_axes(0, 2), 1);
    Ok(like(spec, ConvPart::Output, axes.collect(), [by_channel, upstream.swap_axes(0, 1)])?
        .swap_axes(0, 1))
}
