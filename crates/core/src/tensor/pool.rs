//! Average and max pooling, for any number of spatial axes.

use std::sync::Arc;

use crate::graph::{Op, PoolAxis, PoolSpec, Windows};
use crate::trace::{apply, require};
use crate::{Dim, Pad, Padding, PerAxis, Tensor};

/// The windows of a pool over `[batch, channels, lengths..]`.
///
/// Options default as in PyTorch: the stride is the window's size, and there is no padding.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Window {
    size: PerAxis<usize>,
    adaptive: bool,
    stride: PerAxis<usize>,
    dilation: PerAxis<usize>,
    padding: Padding,
    mode: PerAxis<Pad>,
    ceil: bool,
    count_padding: bool,
}

impl Window {
    /// Sliding windows of this size.
    pub fn new(size: impl Into<PerAxis<usize>>) -> Self {
        let size = size.into();
        Self {
            stride: size.clone(),
            size,
            adaptive: false,
            dilation: 1.into(),
            padding: Padding::Valid,
            mode: Pad::ZERO.into(),
            ceil: false,
            count_padding: true,
        }
    }

    /// Windows that stretch to give this many outputs for any input. They take no other option.
    pub fn adaptive(outputs: impl Into<PerAxis<usize>>) -> Self {
        Self { adaptive: true, ..Self::new(outputs) }
    }

    /// One window over each whole channel. The spatial axes stay, with length 1.
    pub fn global() -> Self {
        Self::adaptive(1)
    }

    crate::setters! {
        /// The distance between windows: less than their size for overlaps, more for gaps.
        pub fn stride(stride: impl Into<PerAxis<usize>>) { stride: stride.into() }
        /// The distance between a window's cells.
        pub fn dilation(dilation: impl Into<PerAxis<usize>>) { dilation: dilation.into() }
        /// How much to pad.
        pub fn padding(padding: impl Into<Padding>) { padding: padding.into() }
        /// What to pad with. The default, [`Pad::ZERO`], never wins a maximum; other modes act as data.
        pub fn padding_mode(mode: impl Into<PerAxis<Pad>>) { mode: mode.into() }
        /// Whether to keep a last window that hangs over the end, provided it starts within the data.
        pub fn ceil(ceil: bool) { ceil }
        /// Whether an average counts zero padding among its cells, as it does unless set.
        pub fn count_padding(count_padding: bool) { count_padding }
    }

    /// Records the pool of `x` that `op` makes.
    fn pool(&self, x: &Tensor, op: fn(Arc<PoolSpec>) -> Op) -> Tensor {
        require!(x.rank() > 2, "needs [batch, channels, lengths..], not {:?}", x.ty.shape);
        let sizes = self.size.for_axes(x.rank() - 2, "the window");
        let (x, axes) = if self.adaptive {
            (x.clone(), self.stretched(x, &sizes))
        } else {
            self.sliding(x, &sizes)
        };
        apply(op(Arc::new(PoolSpec { axes, count_padding: self.count_padding })), &[&x])
    }

    fn stretched(&self, x: &Tensor, outputs: &[usize]) -> Vec<PoolAxis> {
        require!(*self == Self::adaptive(self.size.clone()), Invalid: "adaptive windows take no options");
        let axis = |(input, output): (&Dim, &usize)| PoolAxis {
            input: input.clone(),
            output: output.into(),
            windows: Windows::Adaptive,
        };
        x.ty.shape[2..].iter().zip(outputs).map(axis).collect()
    }

    /// `x` with the padding that acts as data, and the windows over it.
    fn sliding(&self, x: &Tensor, sizes: &[usize]) -> (Tensor, Vec<PoolAxis>) {
        let count = sizes.len();
        let strides = self.stride.for_axes(count, "the stride");
        let dilations = self.dilation.for_axes(count, "the dilation");
        let modes = self.mode.for_axes(count, "the padding mode");
        let span = |i: usize| (Dim::from(sizes[i]) - 1) * dilations[i] + 1;
        let spans: Vec<_> =
            (0..count).map(|i| (x.ty.shape[2 + i].clone(), span(i), strides[i])).collect();
        let mut as_data = self.padding.widths(&spans);
        let axes = (spans.iter().zip(&mut as_data).enumerate())
            .map(|(i, ((length, span, stride), widths))| {
                let (before, after) = (widths.0.get(), widths.1.get());
                let mut last_start = Dim::from(before) + after - span;
                if self.ceil {
                    last_start =
                        (&last_start + stride - 1).min(Dim::from(before) - 1).max(last_start);
                }
                let output = (length + last_start) / stride + 1;
                let (input, before, after) = if modes[i] == Pad::ZERO {
                    *widths = (0.into(), 0.into());
                    (length.clone(), before, after)
                } else {
                    (length + &widths.0 + &widths.1, 0, 0)
                };
                let (taps, stride, dilation) = (sizes[i], *stride, dilations[i]);
                PoolAxis {
                    input,
                    output,
                    windows: Windows::Sliding { taps, stride, dilation, before, after },
                }
            })
            .collect();
        (x.padded(2, &as_data, &modes), axes)
    }
}

impl Tensor {
    /// The mean of each window of `[batch, channels, lengths..]`.
    #[must_use]
    #[track_caller]
    pub fn avg_pool(&self, window: &Window) -> Tensor {
        self.operation("avg_pool", |x| window.pool(x, Op::AveragePool))
    }

    /// The maximum of each window of `[batch, channels, lengths..]`. The first of a tie takes
    /// the gradient.
    #[must_use]
    #[track_caller]
    pub fn max_pool(&self, window: &Window) -> Tensor {
        self.operation("max_pool", |x| window.pool(x, Op::MaxPool))
    }
}
