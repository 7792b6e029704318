//! Descriptions of where a kernel finds its elements.

use smallvec::SmallVec;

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
}

/// What lies beyond the ends of an axis holding `a b c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Boundary {
    /// `0 0 | a b c`
    Zero,
    /// `b c | a b c`
    Circular,
    /// `c b | a b c`
    Reflect,
    /// `a a | a b c`
    Replicate,
    /// `b a | a b c`
    Symmetric,
}

impl Boundary {
    /// The element of an axis of `length` that is seen at `position`, however far outside.
    #[inline]
    pub fn source(self, position: isize, length: usize) -> Option<usize> {
        let length = length as isize;
        if (0..length).contains(&position) {
            return Some(position as usize);
        }
        let folded = match self {
            _ if length == 0 => return None,
            Self::Zero => return None,
            Self::Circular => position.rem_euclid(length),
            Self::Replicate => position.clamp(0, length - 1),
            Self::Reflect => {
                let phase = position.rem_euclid((2 * length - 2).max(1));
                phase.min(2 * length - 2 - phase)
            }
            Self::Symmetric => {
                let phase = position.rem_euclid(2 * length);
                phase.min(2 * length - 1 - phase)
            }
        };
        Some(folded as usize)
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

/// Which cells of an axis each output of a pool covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Windows {
    /// Tap `t` of output `i` is at `i * stride + t * dilation - before`. In ceil mode the last
    /// window may reach past the `after` cells of padding; taps out there never count.
    Sliding { taps: usize, stride: usize, dilation: usize, before: usize, after: usize },
    /// Output `i` covers `floor(i * input / output)..ceil((i + 1) * input / output)`.
    Adaptive,
}

/// One pooled axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PoolAxis {
    pub input: usize,
    pub output: usize,
    pub windows: Windows,
}
