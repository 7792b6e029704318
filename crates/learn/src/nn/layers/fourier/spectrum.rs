//! The low modes of a grid, `[batch, lengths.., channels]`, and the way back.
//!
//! A spectrum is `[batch, 2, modes in all, channels]`: real parts, then imaginary ones.

use std::f64::consts::{FRAC_PI_2, TAU};

use tritonia_core::internal::mode_counts;
use tritonia_core::{DType, Dim, Tensor};

/// Up to this many modes, a product with part of the DFT matrix is quicker than an FFT of any grid.
const MOST_DENSE_MODES: usize = 32;

/// How many modes each axis keeps. The last keeps `0..m`, since the grid is real, and the others
/// `-m..0` after those.
pub(super) fn kept(modes: &[usize]) -> Vec<usize> {
    let signs = |axis| if axis + 1 == modes.len() { 1 } else { 2 };
    modes.iter().enumerate().map(|(axis, modes)| modes.saturating_mul(signs(axis))).collect()
}

struct Axis {
    points: Dim,
    kept: usize,
    /// 1 if the values are still real when this axis is transformed, and 2 if complex. The last
    /// axis goes first.
    parts: usize,
    /// i64, `[kept]`.
    frequencies: Tensor,
    /// How many modes of the full spectrum each stands for: none if the grid is too coarse for it.
    counts: Tensor,
}

impl Axis {
    /// `exp(-i angle)` as a real matrix in f64, `[2, kept, points * parts]`.
    fn waves(&self) -> Tensor {
        let count = |length: &Dim| Tensor::arange(length, DType::F64);
        let turns = self.frequencies.cast(DType::F64).outer(&count(&self.points)) / &self.points;
        let quarters = count(&2.into()).reshape([2, 1, 1, 1]) - count(&self.parts.into());
        (turns.unsqueeze(-1) * TAU + quarters * FRAC_PI_2).cos().flatten(2)
    }

    /// `[2 kept, points * parts]`
    fn analysis(&self, dtype: DType) -> Tensor {
        self.waves().cast(dtype).reshape([(2 * self.kept).into(), &self.points * self.parts])
    }

    /// `[points * parts, 2 kept]`
    fn synthesis(&self, dtype: DType) -> Tensor {
        let shares = self.counts.cast(DType::F64).unsqueeze(1) / &self.points;
        (self.waves() * shares).cast(dtype).permute([2, 0, 1]).flatten(1)
    }

    /// The length of an FFT's result.
    fn all_modes(&self) -> Dim {
        if self.parts == 1 { &self.points / 2 + 1 } else { self.points.clone() }
    }

    /// Where an FFT has each kept mode. One that it lacks gets any place, and a count of 0.
    fn places(&self) -> Tensor {
        let places =
            self.frequencies.less(0).select(&self.frequencies + &self.points, &self.frequencies);
        places.maximum(0).minimum(self.all_modes() - 1)
    }
}

/// The transforms between one grid and its kept modes.
pub(super) struct Truncation {
    axes: Vec<Axis>,
    dense: bool,
}

impl Truncation {
    pub fn new(modes: &[usize], lengths: &[Dim]) -> Self {
        let axis = |((&modes, kept), points): ((&usize, usize), &Dim)| {
            let numbers = Tensor::arange(kept, DType::I64);
            let frequencies = numbers.less(modes as i64).select(&numbers, &numbers - kept as i64);
            let twice = &frequencies * 2;
            let (parts, counts) = if kept == modes {
                (1, mode_counts(&frequencies, points))
            } else {
                (2, (twice.less(points) & (-&twice).less_equal(points)).cast(DType::I64))
            };
            Axis { points: points.clone(), kept, parts, frequencies, counts }
        };
        Self {
            axes: modes.iter().zip(kept(modes)).zip(lengths).map(axis).collect(),
            dense: modes.iter().all(|&modes| modes <= MOST_DENSE_MODES),
        }
    }

    pub fn analyse(&self, x: &Tensor) -> Tensor {
        let (batch, channels) = (x.dim(0), x.dim(-1));
        let mut z = x.clone();
        for (number, axis) in self.axes.iter().enumerate().rev() {
            let at = number as isize + 1;
            z = if self.dense {
                let grouped = self.grouped(&z, number, &axis.points * axis.parts, &channels);
                axis.analysis(x.dtype()).matmul(&grouped)
            } else {
                if axis.parts == 1 { z.rfft(at) } else { z.fft(at) }.take(at, &axis.places())
            };
        }
        let modes = self.modes_from(0).into();
        if self.dense {
            z.reshape([batch, 2.into(), modes, channels])
        } else {
            z.reshape([batch, modes, channels, 2.into()]).permute([0, 3, 1, 2])
        }
    }

    pub fn synthesise(&self, spectrum: &Tensor) -> Tensor {
        let (dtype, channels) = (spectrum.dtype(), spectrum.dim(-1));
        let mut z = spectrum.clone();
        if !self.dense {
            let modes = self.axes.iter().map(|axis| axis.kept.into());
            let shape = [z.dim(0)].into_iter().chain(modes).chain([channels.clone(), 2.into()]);
            z = z.permute([0, 2, 3, 1]).reshape(shape);
        }
        for (number, axis) in self.axes.iter().enumerate() {
            let at = number as isize + 1;
            z = if self.dense {
                axis.synthesis(dtype).matmul(&self.grouped(
                    &z,
                    number,
                    (2 * axis.kept).into(),
                    &channels,
                ))
            } else {
                let held = axis.counts.minimum(1).cast(dtype);
                let held = (number + 2..z.rank()).fold(held, |held, _| held.unsqueeze(-1));
                let all = (z * held).scatter_add(at, &axis.places(), axis.all_modes());
                if axis.parts == 1 { all.irfft(at, &axis.points) } else { all.ifft(at) }
            };
        }
        z
    }

    /// `z` as matrices that have one axis, with its parts, as their rows. The axes before it hold
    /// points and those after it modes, so one product's result is the next one's operand in place.
    fn grouped(&self, z: &Tensor, number: usize, rows: Dim, channels: &Dim) -> Tensor {
        let before = self.axes[..number].iter().map(|axis| axis.points.clone());
        let columns = channels * self.modes_from(number + 1);
        z.reshape([z.dim(0)].into_iter().chain(before).chain([rows, columns]))
    }

    fn modes_from(&self, first: usize) -> usize {
        self.axes[first..].iter().map(|axis| axis.kept).product()
    }
}
