//! The variants of the operations along spatial axes: padding, pools, convolution and transforms.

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

/// Which of a convolution's three arrays is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConvPart {
    /// `y` from the inputs `[x, w]`.
    Output,
    /// `dx` from `[dy, w]`: the adjoint in `x`, or transposed convolution.
    Input,
    /// `dw` from `[x, dy]`: the adjoint in `w`.
    Weight,
}

/// A transform of `n` points, without a factor of `1 / n`. A complex number is two reals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fourier {
    /// `y[k] = sum(x[j] exp(-2πi jk / n))`
    Forward,
    /// The same with `+2πi`.
    Backward,
    /// The first `n / 2 + 1` modes of `Forward`, for real `x`.
    FromReal,
    /// `Backward` of the spectrum of a real signal, from those modes. It ignores the imaginary part
    /// of a mode that is its own conjugate.
    ToReal,
}

impl Fourier {
    /// The reals in a number of the input, and of the output.
    #[inline]
    pub fn parts(self) -> [usize; 2] {
        [1 + usize::from(self != Self::FromReal), 1 + usize::from(self != Self::ToReal)]
    }
}
