//! Convolution and pooling.

use tritonia_core::{
    Convolution, DType, Dim, Pad, Padding, Result, Tensor, Window, bail, ensure, jvp,
};

use super::helpers::{signed, with_channel_bias};
use crate::onnx::import::interpreter::Rule::{Many, One};
use crate::onnx::import::interpreter::lengths::fix;
use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable};

pub(super) const OPERATORS: OperatorTable = &[
    ("AveragePool", One(average_pool)),
    ("Conv", One(convolve)),
    ("ConvTranspose", One(convolve_transposed)),
    ("GlobalAveragePool", One(|n| Ok(n.input(0)?.avg_pool(&Window::global())))),
    ("GlobalMaxPool", One(|n| Ok(n.input(0)?.max_pool(&Window::global())))),
    ("MaxPool", Many(max_pool)),
];

/// The attributes that all sliding windows have, for each spatial axis.
struct Geometry {
    lengths: Vec<Dim>,
    spans: Vec<Dim>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
}

/// Where `auto_pad` puts an odd cell.
#[derive(Clone, Copy, PartialEq)]
enum Odd {
    Before,
    After,
}

impl Geometry {
    fn new(n: &Call, x: &Tensor, taps: &[Dim]) -> Result<Self> {
        let count = taps.len();
        let fits = count > 0 && x.rank() == count + 2;
        ensure!(
            fits,
            "a window of {taps:?} does not fit [batch, channels, lengths..] {:?}",
            x.dims()
        );
        let (strides, dilations) =
            (n.sizes_or("strides", count, 1)?, n.sizes_or("dilations", count, 1)?);
        let spans =
            taps.iter().zip(&dilations).map(|(taps, &step)| (taps - 1) * step + 1).collect();
        Ok(Self { lengths: x.dims().split_off(2), spans, strides, dilations })
    }

    fn of_weights(n: &Call, x: &Tensor, weight: &Tensor) -> Result<(Self, Convolution)> {
        let geometry = Self::new(n, x, weight.dims().get(2..).unwrap_or_default())?;
        let Ok(groups) = usize::try_from(n.int_or("group", 1)?) else {
            bail!("`group` must not be negative");
        };
        let options = Convolution::new().groups(groups).stride(geometry.strides.clone());
        let options = options.dilation(geometry.dilations.clone());
        Ok((geometry, options))
    }

    fn padding(&self, n: &Call) -> Result<Padding> {
        let same = |axis: usize, odd| {
            let (length, stride) = (&self.lengths[axis], self.strides[axis]);
            shared(fix(&((length - 1) / stride * stride + &self.spans[axis] - length)), odd)
        };
        let widths = match automatic(n)? {
            Some(odd) => (0..self.lengths.len()).map(|axis| same(axis, odd)).collect(),
            None => explicit(n, self.lengths.len())?,
        };
        Ok(Padding::Widths(widths.into()))
    }
}

fn automatic(n: &Call) -> Result<Option<Odd>> {
    match n.text_or("auto_pad", "NOTSET")? {
        "NOTSET" | "VALID" | "" => Ok(None),
        "SAME_UPPER" => Ok(Some(Odd::After)),
        "SAME_LOWER" => Ok(Some(Odd::Before)),
        other => n.refuse(format!("the padding `{other}`")),
    }
}

fn explicit(n: &Call, axes: usize) -> Result<Vec<(usize, usize)>> {
    let pads = n.sizes_or("pads", 2 * axes, 0)?;
    Ok((0..axes).map(|axis| (pads[axis], pads[axes + axis])).collect())
}

/// Shares the cells, if there are any, between the two ends.
fn shared(cells: i64, odd: Odd) -> (usize, usize) {
    let cells = cells.max(0) as usize;
    let before = if odd == Odd::Before { cells.div_ceil(2) } else { cells / 2 };
    (before, cells - before)
}

fn convolve(n: &Call) -> Result<Tensor> {
    let (x, weight) = (n.input(0)?, n.input(1)?);
    let (geometry, options) = Geometry::of_weights(n, &x, &weight)?;
    Ok(with_channel_bias(x.conv(&weight, &options.padding(geometry.padding(n)?)), n, 2))
}

fn convolve_transposed(n: &Call) -> Result<Tensor> {
    let (x, weight) = (n.input(0)?, n.input(1)?);
    let (Geometry { lengths, spans, strides, .. }, options) = Geometry::of_weights(n, &x, &weight)?;
    let count = lengths.len();
    let (mut trimmed, mut added) = (explicit(n, count)?, n.sizes_or("output_padding", count, 0)?);
    let odd = automatic(n)?;
    let wanted: Option<Vec<Dim>> = match n.ints("output_shape")? {
        // Some files include the batch and the channels.
        Some(shape) if shape.len() >= count => {
            Some(shape[shape.len() - count..].iter().map(Dim::from).collect())
        }
        Some(shape) => bail!("the output shape {shape:?} does not have {count} axes"),
        None => odd.map(|_| lengths.iter().zip(&strides).map(|(n, stride)| n * stride).collect()),
    };
    for (axis, wanted) in wanted.into_iter().flatten().enumerate() {
        let excess =
            fix(&((&lengths[axis] - 1) * strides[axis] + &spans[axis] + added[axis] - wanted));
        trimmed[axis] = shared(excess, odd.unwrap_or(Odd::Before));
        added[axis] = added[axis].saturating_add(excess.min(0).unsigned_abs() as usize);
    }
    // `output_padding` first restores cells that `pads` trimmed. Any further ones are zeros.
    let (mut zeros, mut late) = (Vec::new(), Vec::new());
    for (axis, ((before, after), added)) in (2..).zip(trimmed.iter_mut().zip(added)) {
        zeros.push((0, added.saturating_sub(*after)));
        // Trimming the front first could leave nothing to add the zeros to.
        if added > *after && *before > 0 {
            late.push((axis, std::mem::take(before)));
        }
        *after = after.saturating_sub(added);
    }
    let y = x.conv_transpose(&weight, &options.padding(Padding::Widths(trimmed.into())));
    let mut y = y.pad_axes(&zeros, Pad::ZERO);
    for (axis, before) in late {
        y = y.slice_by(axis, before, y.dim(axis) - before, 1);
    }
    Ok(with_channel_bias(y, n, 2))
}

fn window(n: &Call, x: &Tensor) -> Result<Window> {
    let taps = n.sizes_or("kernel_shape", n.required("kernel_shape", OnnxNode::ints)?.len(), 1)?;
    let geometry = Geometry::new(n, x, &taps.iter().map(Dim::from).collect::<Vec<_>>())?;
    let ceil = n.flag("ceil_mode")? && automatic(n)?.is_none();
    let window = Window::new(taps).padding(geometry.padding(n)?).ceil(ceil);
    Ok(window.stride(geometry.strides).dilation(geometry.dilations))
}

fn average_pool(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    Ok(x.avg_pool(&window(n, &x)?.count_padding(n.flag("count_include_pad")?)))
}

fn max_pool(n: &Call) -> Result<Vec<Tensor>> {
    let x = n.input(0)?;
    let (window, wide) = (window(n, &x)?, x.cast(DType::F64));
    let maxima = if x.dtype().is_float() { &x } else { &wide }.max_pool(&window).cast(x.dtype());
    if !n.wants(1) {
        return Ok(vec![maxima]);
    }
    let mut order = signed(0..x.rank());
    if n.flag("storage_order")? {
        order[2..].reverse();
    }
    let stored: Vec<Dim> = order.iter().map(|&axis| x.dim(axis)).collect();
    let positions =
        Tensor::arange(Dim::product(&stored), DType::F64).reshape(stored).permute(order);
    // The tangent of a maximum is that of the winning cell, so a JVP along the positions gives the
    // indices.
    let (_, winners) = jvp(&wide, &positions, |x| Ok(x.max_pool(&window)))?;
    Ok(vec![maxima, winners.cast(DType::I64)])
}
