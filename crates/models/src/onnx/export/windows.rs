//! Padding, convolution and pooling, where ONNX's own operators say the same at every size.

use tritonia_core::Dim;
use tritonia_core::graph::{
    Boundary, ConvAxis, ConvPart, ConvSpec, Margin, PoolAxis, PoolSpec, Type, Windows,
};

use super::emit::{Exporter, OnnxValue};
use super::geometry::{end_padding, ends_with, is_empty, reach};
use crate::onnx::nodes::{Attribute, node};

/// Runtimes pool over no more axes than this.
const MOST_POOLED_AXES: usize = 3;

type Attributes = Vec<(&'static str, Attribute)>;

impl Exporter {
    pub(super) fn pad(&mut self, margins: &[Margin], ty: &Type, x: &str) -> Option<String> {
        let padded = margins.iter().zip(ty.shape.iter()).filter(|(margin, _)| !is_empty(margin));
        let mut modes = padded.map(|(margin, length)| pad_mode(margin, length));
        let Some(first) = modes.next() else { return Some(x.into()) };
        let mode = first.filter(|_| modes.all(|other| other == first))?;
        let (before, after): (Vec<_>, Vec<_>) =
            margins.iter().map(|margin| (margin.before.clone(), margin.after.clone())).unzip();
        let widths = self.builder.lengths(&[before, after].concat());
        Some(self.builder.add(node("Pad", [x, &widths], [("mode", Attribute::Text(mode))])))
    }

    pub(super) fn conv(&mut self, part: ConvPart, spec: &ConvSpec, x: &[String]) -> Option<String> {
        let mut attributes = vec![("group", Attribute::Int(spec.groups.known()?))];
        let (op_type, after) = match part {
            ConvPart::Output => ("Conv", each(&spec.axes, end_padding)?),
            ConvPart::Input => {
                // What the windows cover beyond the result, or with a minus sign leave uncovered.
                let excess = each(&spec.axes, |axis| {
                    let excess = (reach(axis) - &axis.before - &axis.input).known()?;
                    (-excess < axis.stride as i64).then_some(excess)
                })?;
                let uncovered = excess.iter().map(|excess| (-excess).max(0)).collect();
                attributes.push(("output_padding", Attribute::Ints(uncovered)));
                ("ConvTranspose", excess.into_iter().map(|excess| excess.max(0)).collect())
            }
            ConvPart::Weight => return None,
        };
        let pads_with_zeros = |(axis, &after): (&ConvAxis, &i64)| {
            axis.boundary == Boundary::Zero || (axis.before.is(0) && after == 0)
        };
        if !spec.axes.iter().zip(&after).all(pads_with_zeros) {
            return None;
        }
        attributes.extend(window_attributes(&spec.axes, after)?);
        Some(self.builder.add(node(op_type, x, attributes)))
    }

    pub(super) fn average_pool(&mut self, spec: &PoolSpec, ty: &Type, x: &str) -> Option<String> {
        let global = |axis: &PoolAxis| axis.windows == Windows::Adaptive && axis.output.is(1);
        if ty.rank() == spec.axes.len() + 2 && spec.axes.iter().all(global) {
            return Some(self.builder.plain("GlobalAveragePool", [x]));
        }
        let padded = |axis: &PoolAxis| matches!(axis.windows, Windows::Sliding { before, after, .. } if before + after > 0);
        let counted = spec.count_padding && spec.axes.iter().any(padded);
        let mut attributes = pool_attributes(spec, ty, counted)?;
        attributes.push(("count_include_pad", Attribute::Int(counted.into())));
        Some(self.builder.add(node("AveragePool", [x], attributes)))
    }

    pub(super) fn max_pool(&mut self, spec: &PoolSpec, x: &OnnxValue) -> Option<Vec<String>> {
        let attributes = pool_attributes(spec, &x.ty, false)?;
        let x = self.whole(x);
        let mut outputs = self.builder.add_all(node("MaxPool", [x], attributes), 2);
        // ONNX counts positions through the whole tensor, and we within each channel.
        let cells = Dim::product(spec.axes.iter().map(|axis| &axis.input));
        let cells = self.builder.size(&cells);
        outputs[1] = self.builder.plain("Mod", [&outputs[1], &cells]);
        Some(outputs)
    }
}

fn each(axes: &[ConvAxis], value: impl Fn(&ConvAxis) -> Option<i64>) -> Option<Vec<i64>> {
    axes.iter().map(value).collect()
}

/// Runtimes wrap or reflect only once, which must be enough at every size.
fn pad_mode(margin: &Margin, length: &Dim) -> Option<&'static str> {
    let spare = || Some(length.known()? - margin.before.known()?.max(margin.after.known()?));
    match margin.boundary {
        Boundary::Zero => Some("constant"),
        Boundary::Replicate => Some("edge"),
        Boundary::Circular => (spare()? >= 0).then_some("wrap"),
        Boundary::Reflect => (spare()? > 0).then_some("reflect"),
        Boundary::Symmetric => None,
    }
}

fn window_attributes(axes: &[ConvAxis], after: Vec<i64>) -> Option<Attributes> {
    let mut attributes = vec![
        ("pads", Attribute::Ints([each(axes, |axis| axis.before.known())?, after].concat())),
        ("strides", Attribute::Ints(each(axes, |axis| Some(axis.stride as i64))?)),
        ("dilations", Attribute::Ints(each(axes, |axis| Some(axis.dilation as i64))?)),
    ];
    attributes.extend(
        each(axes, |axis| axis.taps.known()).map(|taps| ("kernel_shape", Attribute::Ints(taps))),
    );
    Some(attributes)
}

/// Ceil mode becomes more padding, since opsets and runtimes disagree on it. That is possible
/// unless padding is `counted` among a window's cells.
fn pool_attributes(spec: &PoolSpec, ty: &Type, counted: bool) -> Option<Attributes> {
    if ty.rank() != spec.axes.len() + 2 || spec.axes.len() > MOST_POOLED_AXES {
        return None;
    }
    let axes = spec.axes.iter().map(|pooled| {
        let (taps, stride, dilation, before, after) = match pooled.windows {
            Windows::Sliding { taps, stride, dilation, before, after } => {
                (taps, stride, dilation, before, after)
            }
            Windows::Adaptive => {
                let (input, output) =
                    (pooled.input.known()? as usize, pooled.output.known()? as usize);
                input.is_multiple_of(output).then_some((input / output, input / output, 1, 0, 0))?
            }
        };
        let (input, output) = (pooled.input.clone(), pooled.output.clone());
        let boundary = Boundary::Zero;
        let axis = ConvAxis {
            input,
            output,
            taps: taps.into(),
            stride,
            dilation,
            before: before.into(),
            boundary,
        };
        let exact = Some(after as i64).filter(|&after| ends_with(&axis, after));
        let after = if counted { exact? } else { exact.or_else(|| end_padding(&axis))? };
        // Runtimes refuse padding as wide as the window.
        (before.max(after as usize) < taps).then_some((axis, after))
    });
    let (axes, after): (Vec<_>, _) = axes.collect::<Option<_>>()?;
    window_attributes(&axes, after)
}
