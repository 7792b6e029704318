//! Convolution and transposed convolution, for any number of spatial axes.

use std::sync::Arc;

use crate::graph::{ConvAxis, ConvPart, ConvSpec, Op};
use crate::trace::{apply, lift, require};
use crate::{Dim, Pad, PerAxis, Tensor};

/// How much a convolution or a pool pads each spatial axis.
///
/// A number, an array of numbers, or an array of `(before, after)` pairs converts into this.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Padding {
    /// None: every window lies within the data.
    Valid,
    /// Enough for `ceil(length / stride)` outputs. An odd cell goes after the data.
    Same,
    /// Enough for every window that touches the data.
    Full,
    /// `(before, after)`.
    Widths(PerAxis<(usize, usize)>),
}

impl From<usize> for Padding {
    fn from(width: usize) -> Self {
        [width].into()
    }
}

impl<const N: usize> From<[usize; N]> for Padding {
    fn from(widths: [usize; N]) -> Self {
        widths.map(|width| (width, width)).into()
    }
}

impl<const N: usize> From<[(usize, usize); N]> for Padding {
    fn from(widths: [(usize, usize); N]) -> Self {
        Self::Widths(widths.into())
    }
}

impl Padding {
    /// `(before, after)` for each axis, given its length, its windows' span and their stride.
    pub(super) fn widths(&self, axes: &[(Dim, Dim, usize)]) -> Vec<(Dim, Dim)> {
        let explicit = match self {
            Self::Widths(widths) => widths.for_axes(axes.len(), "the padding"),
            _ => vec![(0, 0); axes.len()],
        };
        let one_axis = |((length, span, stride), (before, after)): (&(Dim, Dim, usize), _)| {
            require!(*stride > 0, Invalid: "the stride must be at least 1");
            match self {
                Self::Valid | Self::Widths(_) => (Dim::from(before), Dim::from(after)),
                Self::Full => (span - 1, span - 1),
                Self::Same => {
                    let total = ((length - 1) / stride * stride + span - length).max(0);
                    (&total / 2, &total - &total / 2)
                }
            }
        };
        axes.iter().zip(explicit).map(one_axis).collect()
    }
}

/// The options of [`Tensor::conv`] and [`Tensor::conv_transpose`].
///
/// By default the stride, the dilation and the number of groups are 1, with no padding.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Convolution {
    stride: PerAxis<usize>,
    dilation: PerAxis<usize>,
    padding: Padding,
    mode: PerAxis<Pad>,
    groups: usize,
    output_padding: PerAxis<usize>,
}

impl Default for Convolution {
    fn default() -> Self {
        Self {
            stride: 1.into(),
            dilation: 1.into(),
            padding: Padding::Valid,
            mode: Pad::ZERO.into(),
            groups: 1,
            output_padding: 0.into(),
        }
    }
}

impl Convolution {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    crate::setters! {
        /// The distance between windows.
        pub fn stride(stride: impl Into<PerAxis<usize>>) { stride: stride.into() }
        /// The distance between the kernel's taps.
        pub fn dilation(dilation: impl Into<PerAxis<usize>>) { dilation: dilation.into() }
        /// How much to pad.
        pub fn padding(padding: impl Into<Padding>) { padding: padding.into() }
        /// What to pad with: zeros unless set.
        pub fn padding_mode(mode: impl Into<PerAxis<Pad>>) { mode: mode.into() }
        /// Splits channels and filters into this many independent groups.
        pub fn groups(groups: usize) { groups }
        /// Extra cells at the far end of a transposed convolution's result. Less than the stride.
        pub fn output_padding(cells: impl Into<PerAxis<usize>>) { output_padding: cells.into() }
    }

    /// Each spatial axis as it would be with no padding, where `x` is the input.
    fn unpadded_axes(&self, x: &Tensor, weight: &Tensor) -> Vec<ConvAxis> {
        require!(
            weight.rank() > 2 && x.rank() == weight.rank(),
            "the input {:?} and the weights {:?} need one rank: two axes, then the spatial ones",
            x.ty.shape,
            weight.ty.shape
        );
        let count = x.rank() - 2;
        let strides = self.stride.for_axes(count, "the stride");
        let dilations = self.dilation.for_axes(count, "the dilation");
        let modes = self.mode.for_axes(count, "the padding mode");
        let axis = |i: usize| ConvAxis {
            input: x.ty.shape[2 + i].clone(),
            output: 0.into(),
            taps: weight.ty.shape[2 + i].clone(),
            stride: strides[i],
            dilation: dilations[i],
            before: 0.into(),
            boundary: modes[i].boundary(),
        };
        (0..count).map(axis).collect()
    }

    fn widths(&self, axes: &[ConvAxis], length: fn(&ConvAxis) -> Dim) -> Vec<(Dim, Dim)> {
        let spans: Vec<_> =
            axes.iter().map(|axis| (length(axis), span(axis), axis.stride)).collect();
        self.padding.widths(&spans)
    }

    fn op(&self, part: ConvPart, axes: Vec<ConvAxis>) -> Op {
        Op::Conv(part, Arc::new(ConvSpec { groups: self.groups.into(), axes }))
    }

    fn modes_with_fill(&self, axes: usize) -> Option<Vec<Pad>> {
        Some(self.mode.for_axes(axes, "the padding mode"))
            .filter(|modes| modes.iter().any(|mode| mode.fill().is_some()))
    }
}

fn span(axis: &ConvAxis) -> Dim {
    (&axis.taps - 1) * axis.dilation + 1
}

impl Tensor {
    /// Cross-correlates `[batch, channels, lengths..]` with `[filters, channels / groups, taps..]`,
    /// giving `[batch, filters, lengths..]`, as PyTorch does.
    #[must_use]
    #[track_caller]
    pub fn conv(&self, weight: &Tensor, options: &Convolution) -> Tensor {
        self.operation("conv", |x| {
            let weight = lift(weight);
            let mut axes = options.unpadded_axes(x, &weight);
            let widths = options.widths(&axes, |axis| axis.input.clone());
            if let Some(modes) = options.modes_with_fill(axes.len()) {
                let unpadded = options.clone().padding(Padding::Valid).padding_mode(Pad::ZERO);
                return x.padded(2, &widths, &modes).conv(&weight, &unpadded);
            }
            for (axis, (before, after)) in axes.iter_mut().zip(widths) {
                axis.output = (&axis.input + &before + after - span(axis)) / axis.stride + 1;
                axis.before = before;
            }
            apply(options.op(ConvPart::Output, axes), &[x, &weight])
        })
    }

    /// The adjoint of [`Tensor::conv`] with the same options: `[batch, channels, lengths..]` with
    /// `[channels, filters / groups, taps..]` gives `[batch, filters, lengths..]`, as in PyTorch.
    ///
    /// Padding trims the result, and a mode other than zeros folds the trimmed part back in.
    /// [`Padding::Same`] gives `length * stride` outputs.
    #[must_use]
    #[track_caller]
    pub fn conv_transpose(&self, weight: &Tensor, options: &Convolution) -> Tensor {
        self.operation("conv_transpose", |x| {
            let weight = lift(weight);
            let mut axes = options.unpadded_axes(x, &weight);
            let filled = options.modes_with_fill(axes.len()).is_some();
            require!(!filled, Invalid: "padding with a constant other than 0 has no transpose");
            let widths = options.widths(&axes, |axis| &axis.input * axis.stride);
            let extra = options.output_padding.for_axes(axes.len(), "the output padding");
            for ((axis, (before, after)), extra) in axes.iter_mut().zip(widths).zip(extra) {
                let allowed = extra < axis.stride.max(axis.dilation);
                require!(
                    allowed,
                    Invalid: "output padding {extra} must be less than the stride or dilation"
                );
                axis.output = axis.input.clone();
                axis.input = match options.padding {
                    Padding::Same => &axis.output * axis.stride,
                    _ => (&axis.output - 1) * axis.stride + span(axis) - &before - after + extra,
                };
                axis.before = before;
            }
            apply(options.op(ConvPart::Input, axes), &[x, &weight])
        })
    }
}
