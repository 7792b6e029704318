//! Descriptions of where a kernel finds its elements.

use smallvec::SmallVec;

use crate::{Boundary, Windows};

/// An array laid over a buffer: element `i` is at `offset + Σ i[axis] * strides[axis]`.
///
/// Counts are in elements. A stride is zero along a broadcast axis, negative along a reversed one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct View {
    pub offset: usize,
    pub strides: SmallVec<[isize; 6]>,
}

impl View {
    /// The row-major array of this shape.
    pub fn dense(shape: &[usize]) -> Self {
        let mut strides = SmallVec::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis] as isize;
        }
        Self { offset: 0, strides }
    }

    /// One past the last element of an array of this shape, or 0 if it has none.
    ///
    /// # Panics
    /// If it reaches before the start of its buffer.
    pub(crate) fn end<'a>(&self, shape: impl IntoIterator<Item = &'a usize>) -> usize {
        let (mut first, mut last) = (self.offset as isize, self.offset as isize);
        for (&length, stride) in shape.into_iter().zip(&self.strides) {
            let Some(steps) = length.checked_sub(1) else { return 0 };
            let reach = steps as isize * stride;
            (first, last) = (first + reach.min(0), last + reach.max(0));
        }
        assert!(first >= 0, "a view reaches before its buffer");
        last as usize + 1
    }
}

/// One padded axis: output `i` is the input seen at position `i - before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PadAxis {
    pub input: usize,
    pub output: usize,
    pub before: usize,
    pub boundary: Boundary,
}

/// One axis of a convolution: tap `t` of output `i` sees `i * stride + t * dilation - before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct ConvAxis {
    pub input: usize,
    pub output: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub boundary: Boundary,
}

/// A cross-correlation of `[batch, channels, inputs...]` with `[filters, channels / groups,
/// taps...]` into `[batch, filters, outputs...]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct ConvShape {
    pub batch: usize,
    pub channels: usize,
    pub filters: usize,
    pub groups: usize,
    pub axes: SmallVec<[ConvAxis; 3]>,
}

/// One pooled axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PoolAxis {
    pub input: usize,
    pub output: usize,
    pub windows: Windows,
}

/// A pool of `[planes, inputs...]` into `[planes, outputs...]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PoolShape {
    pub planes: usize,
    pub axes: SmallVec<[PoolAxis; 3]>,
    /// Whether an average counts padding among its cells.
    pub count_padding: bool,
}
