//! A convolution and its two adjoints, each as one of XLA's, which pads only with zeros.

use tritonia_ir::graph::{Boundary, ConvAxis, ConvPart, ConvSpec};

use super::margins::Extension;
use super::{Emitter, Operand};
use crate::mlir::{Array, Type, integers, list};

/// One spatial axis of XLA's convolution.
struct Window {
    stride: usize,
    zeros: [i64; 2],
    /// Of the first operand, and of the second.
    dilations: [usize; 2],
}

impl<'b> Emitter<'b> {
    /// What an axis is extended by before the convolution, and the zeros that this then adds. Cells
    /// at the end that no window sees count as negative zeros.
    fn ends(&self, axis: usize, own: &ConvAxis) -> (Extension, [i64; 2]) {
        let [length, output, taps, before] =
            [&own.input, &own.output, &own.taps, &own.before].map(|own| self.room(own));
        let reach = (output - 1) * own.stride + (taps - 1) * own.dilation + 1;
        let after = reach as i64 - (before + length) as i64;
        let cells =
            if own.boundary == Boundary::Zero { [0; 2] } else { [before, after.max(0) as usize] };
        let zeros = [(before - cells[0]) as i64, after - cells[1] as i64];
        (Extension { axis, length, cells, boundary: own.boundary }, zeros)
    }

    pub(super) fn convolution(
        &self,
        part: ConvPart,
        spec: &ConvSpec,
        operands: [Operand<'_, 'b>; 2],
        shape: &[usize],
    ) -> Array<'b> {
        let [a, b] = operands.map(|own| own.0);
        if a.shape().contains(&0) || b.shape().contains(&0) {
            return self.builder.full(0.0, &Type(a.element(), shape.to_vec()));
        }
        let ends = Vec::from_iter((1..).zip(&spec.axes).map(|(axis, own)| self.ends(axis, own)));
        let (axes, groups) = (spec.axes.iter().zip(&ends), self.room(&spec.groups));
        let extended =
            |x| ends.iter().fold(self.channels_last(x), |x, (extension, _)| extension.pad(x));
        let mut turned = [&shape[..1], &shape[2..], &shape[1..2]].concat();
        match part {
            ConvPart::Output => {
                let windows = axes.map(|(own, &(_, zeros))| Window {
                    stride: own.stride,
                    zeros,
                    dilations: [1, own.dilation],
                });
                let roles = ["b, _, f", "o, i, _", "b, _, f"];
                self.channels_first(self.convolve(
                    [extended(a), b],
                    roles,
                    windows,
                    [groups, 1],
                    &turned,
                ))
            }
            ConvPart::Weight => {
                let [x, dy] = operands.map(|own| self.masked(own, &[0], 0.0));
                let windows = axes.map(|(own, &(_, zeros))| Window {
                    stride: own.dilation,
                    zeros,
                    dilations: [1, own.stride],
                });
                let (operands, roles) =
                    ([extended(x), self.channels_last(dy)], ["f, _, b", "i, _, o", "f, b, _"]);
                self.convolve(operands, roles, windows, [1, groups], shape)
            }
            ConvPart::Input => {
                let windows = axes.map(|(own, (_, zeros))| {
                    let span = ((self.room(&own.taps) - 1) * own.dilation) as i64;
                    let zeros = zeros.map(|zeros| span - zeros);
                    Window { stride: 1, zeros, dilations: [own.stride, own.dilation] }
                });
                let (filters, channels) = (b.length(0) / groups, b.length(1));
                let by_group =
                    b.reverse(2..b.rank()).regroup(0..1, &[groups, filters]).move_axis(0, 1);
                let kernel = by_group.regroup(1..3, &[groups * channels]);
                ends.iter().for_each(|(own, _)| turned[own.axis] += own.cells[0] + own.cells[1]);
                let (operands, roles) =
                    ([self.channels_last(a), kernel], ["b, _, f", "i, o, _", "b, _, f"]);
                let dx = self.convolve(operands, roles, windows, [groups, 1], &turned);
                self.channels_first(
                    ends.iter().rev().fold(dx, |dx, (extension, _)| extension.unpad(dx)),
                )
            }
        }
    }

    /// `roles` names the axes of each operand and of the result, with `_` for the spatial ones. `groups`
    /// are those of the features and of the batch.
    fn convolve(
        &self,
        operands: [Array<'b>; 2],
        roles: [&str; 3],
        windows: impl Iterator<Item = Window>,
        groups: [usize; 2],
        shape: &[usize],
    ) -> Array<'b> {
        let (windows, precision) = (Vec::from_iter(windows), self.precision());
        let [a, b, result] =
            roles.map(|roles| format!("[{}]", roles.replace('_', &list(0..windows.len()))));
        let attributes = format!(
            "window_strides = {}, padding = dense<[{}]> : tensor<{}x2xi64>, lhs_dilation = {}, \
             rhs_dilation = {}, dimension_numbers = #stablehlo.conv<{a}x{b}->{result}>, \
             feature_group_count = {} : i64, batch_group_count = {} : i64, precision_config = \
             [#stablehlo<precision {precision}>, #stablehlo<precision {precision}>]",
            integers(windows.iter().map(|own| own.stride)),
            list(windows.iter().map(|own| format!("{:?}", own.zeros))),
            windows.len(),
            integers(windows.iter().map(|own| own.dilations[0])),
            integers(windows.iter().map(|own| own.dilations[1])),
            groups[0],
            groups[1]
        );
        let ty = Type(operands[0].element(), shape.to_vec());
        self.builder.apply(("convolution", &attributes), &operands, ty)
    }
}
