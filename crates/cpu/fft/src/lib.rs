//! Fourier transforms of one line, of any length. Not public API.
//!
//! `rustfft` is generic, so it is compiled where it is used. Here that happens once, beside the
//! other kernels rather than with them.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice_mut};
use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftNum, FftPlanner};
use tritonia_ops::Fourier;

/// A planned transform.
pub trait Line<T>: Send + Sync {
    /// The elements of scratch that [`Line::run`] needs.
    fn scratch(&self) -> usize;

    /// Transforms `input`, which it may spoil.
    ///
    /// # Panics
    /// If a slice does not have the planned length.
    fn run(&self, input: &mut [T], output: &mut [T], scratch: &mut [T]);
}

/// Plans a transform of at least one point.
pub fn plan_f32(kind: Fourier, points: usize) -> Box<dyn Line<f32>> {
    Box::new(Planned::new(kind, points))
}

/// Plans a transform of at least one point.
pub fn plan_f64(kind: Fourier, points: usize) -> Box<dyn Line<f64>> {
    Box::new(Planned::new(kind, points))
}

enum Planned<T> {
    Complex(Arc<dyn Fft<T>>),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

impl<T: FftNum> Planned<T> {
    /// A planner's choices depend on what it has planned before, so each is used once.
    fn new(kind: Fourier, points: usize) -> Self {
        match kind {
            Fourier::Forward => Self::Complex(FftPlanner::new().plan_fft_forward(points)),
            Fourier::Backward => Self::Complex(FftPlanner::new().plan_fft_inverse(points)),
            Fourier::FromReal => Self::FromReal(RealFftPlanner::new().plan_fft_forward(points)),
            Fourier::ToReal => Self::ToReal(RealFftPlanner::new().plan_fft_inverse(points)),
        }
    }
}

impl<T: FftNum + Pod> Line<T> for Planned<T> {
    fn scratch(&self) -> usize {
        2 * match self {
            Self::Complex(plan) => plan.get_outofplace_scratch_len(),
            Self::FromReal(plan) => plan.get_scratch_len(),
            Self::ToReal(plan) => plan.get_scratch_len(),
        }
    }

    fn run(&self, input: &mut [T], output: &mut [T], scratch: &mut [T]) {
        let scratch: &mut [Complex<T>] = cast_slice_mut(scratch);
        match self {
            Self::Complex(plan) => {
                let (input, output) = (cast_slice_mut(input), cast_slice_mut(output));
                plan.process_outofplace_with_scratch(input, output, scratch);
                Ok(())
            }
            Self::FromReal(plan) => {
                plan.process_with_scratch(input, cast_slice_mut(output), scratch)
            }
            Self::ToReal(plan) => {
                input[1] = T::zero();
                if output.len().is_multiple_of(2) {
                    input[output.len() + 1] = T::zero();
                }
                plan.process_with_scratch(cast_slice_mut(input), output, scratch)
            }
        }
        .expect("the slices have the planned lengths");
    }
}
