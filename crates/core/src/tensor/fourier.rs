//! Discrete Fourier transforms. A complex array is a real one with a last axis of 2.

use crate::graph::{Fourier, Op};
use crate::trace::{apply, require};
use crate::{Axes, DType, Dim, Pad, Tensor};

impl Tensor {
    /// The Fourier transform of a complex array, `[.., 2]`, over axes of any lengths, as NumPy's
    /// `fftn`. Negative axes count back from the one before the real and imaginary parts.
    #[must_use]
    #[track_caller]
    pub fn fft(&self, axes: impl Into<Axes>) -> Tensor {
        self.operation("fft", |x| x.along_each(Fourier::Forward, &x.complex_axes(&axes.into())))
    }

    /// The inverse of [`Tensor::fft`], which divides by the number of points.
    #[must_use]
    #[track_caller]
    pub fn ifft(&self, axes: impl Into<Axes>) -> Tensor {
        self.operation("ifft", |x| {
            let axes = x.complex_axes(&axes.into());
            x.along_each(Fourier::Backward, &axes).per_point(&axes)
        })
    }

    /// The Fourier transform of a real array, as NumPy's `rfftn`. The last of `axes` goes from `n`
    /// points to `n / 2 + 1` modes, and the result gains an axis of 2.
    ///
    /// ```
    /// # use tritonia_core::Tensor;
    /// let x = Tensor::vector(&[1.0, 2.0, 0.0, -1.0]);
    /// let spectrum = x.rfft(0);
    /// assert_eq!(spectrum.to_vec::<f64>()?, [2.0, 0.0, 1.0, -3.0, 0.0, 0.0]);
    /// assert_eq!(spectrum.irfft(0, 4).to_vec::<f64>()?, x.to_vec::<f64>()?);
    /// # Ok::<(), tritonia_core::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn rfft(&self, axes: impl Into<Axes>) -> Tensor {
        self.operation("rfft", |x| {
            let axes = x.distinct_axes(&axes.into(), x.rank());
            let (others, last) = axes.split_at(axes.len() - 1);
            x.along_each(Fourier::FromReal, last).along_each(Fourier::Forward, others)
        })
    }

    /// The inverse of [`Tensor::rfft`], where the last of `axes` had `length` points. On that axis
    /// it ignores the imaginary part of mode 0, and of mode `length / 2` if `length` is even.
    #[must_use]
    #[track_caller]
    pub fn irfft(&self, axes: impl Into<Axes>, length: impl Into<Dim>) -> Tensor {
        self.operation("irfft", |x| {
            let axes = x.complex_axes(&axes.into());
            let (others, last) = axes.split_at(axes.len() - 1);
            let half = x.along_each(Fourier::Backward, others);
            apply(Op::Fourier(Fourier::ToReal, last[0], length.into()), &[&half]).per_point(&axes)
        })
    }

    #[track_caller]
    fn complex_axes(&self, axes: &Axes) -> Vec<usize> {
        let complex = self.rank() > 1 && self.dim(-1).matches(&2.into());
        require!(complex, "needs a complex array, [.., 2], not {:?}", self.ty.shape);
        self.distinct_axes(axes, self.rank() - 1)
    }

    #[track_caller]
    fn distinct_axes(&self, axes: &Axes, rank: usize) -> Vec<usize> {
        let found: Vec<_> = axes.axes.iter().map(|&axis| self.axis_among(axis, rank)).collect();
        let distinct = found.iter().enumerate().all(|(at, axis)| !found[..at].contains(axis));
        require!(distinct && !found.is_empty(), "needs distinct axes, not {:?}", axes.axes);
        found
    }

    fn along_each(&self, kind: Fourier, axes: &[usize]) -> Tensor {
        let along = |x: Tensor, &axis: &usize| {
            apply(Op::Fourier(kind, axis, x.ty.shape[axis].clone()), &[&x])
        };
        axes.iter().fold(self.clone(), along)
    }

    fn per_point(&self, axes: &[usize]) -> Tensor {
        self / Dim::product(axes.iter().map(|&axis| &self.ty.shape[axis]))
    }

    /// The adjoint of a Fourier transform, applied to this tensor.
    pub(crate) fn fourier_adjoint(&self, kind: Fourier, axis: usize, points: &Dim) -> Tensor {
        let by = |kind, x: &Tensor| apply(Op::Fourier(kind, axis, points.clone()), &[x]);
        let counts = |rank| {
            let counts = mode_counts(&Tensor::arange(points / 2 + 1, DType::I64), points);
            (axis + 1..rank).fold(counts.cast(self.dtype()), |counts, _| counts.unsqueeze(-1))
        };
        match kind {
            Fourier::Forward => by(Fourier::Backward, self),
            Fourier::Backward => by(Fourier::Forward, self),
            Fourier::FromReal => by(Fourier::ToReal, &(self / counts(self.rank()))),
            Fourier::ToReal => by(Fourier::FromReal, self) * counts(self.rank() + 1),
        }
    }
}

/// How many modes of a real signal's full spectrum each of these, from 0 up, stands for: 2 with its
/// conjugate, 1 if it is its own, and 0 if the grid is too coarse for it. All are i64.
pub fn mode_counts(modes: &Tensor, points: &Dim) -> Tensor {
    let (twice, count) = (modes * 2, |mask: Tensor| mask.cast(DType::I64));
    count(twice.less_equal(points)) + count(twice.less(points) & modes.greater(0))
}

/// Fourier interpolation of a periodic axis to `outputs` points: it keeps the modes that both grids
/// have.
pub fn fourier_resampled(x: &Tensor, axis: isize, outputs: &Dim) -> Tensor {
    let inputs = &x.dim(axis);
    let shared = inputs.min(outputs) / 2 + 1;
    // The Nyquist mode of an even grid is one real mode there, and a conjugate pair on a finer one.
    let counts = |points| mode_counts(&Tensor::arange(&shared, DType::I64), points).cast(x.dtype());
    let factors = counts(inputs) / counts(outputs) * outputs / inputs;
    let factors = (axis..x.rank() as isize).fold(factors, |factors, _| factors.unsqueeze(-1));
    let kept = x.rfft(axis).slice_by(axis, 0, &shared, 1) * factors;
    kept.pad(axis, (0, outputs / 2 + 1 - shared), Pad::ZERO).irfft(axis, outputs)
}
