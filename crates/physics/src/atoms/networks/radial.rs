//! Functions of a distance that fade to 0 at a cut-off.

use std::f64::consts::PI;

use tritonia_core::{Result, Tensor, compile, ensure};

use tritonia_neighbours::check_cutoff;

/// A fall from 1 to 0 as `x`, the distance over the cut-off, goes from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Envelope {
    /// `1 - 21 x⁵ + 35 x⁶ - 15 x⁷`, after Gasteiger et al. (2020). Forces and their slopes are
    /// continuous at the cut-off.
    #[default]
    Polynomial,
    /// `(1 + cos πx) / 2`, after Behler and Parrinello (2007). Forces are continuous.
    Cosine,
    /// `(1 - x)²`, after Shapeev (2016), which gives far neighbours the least say. Forces are continuous.
    Quadratic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Bessel,
    Gaussian,
}

/// Functions that describe a distance to a network, times an [`Envelope`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RadialBasis {
    family: Family,
    cutoff: f64,
    size: usize,
    envelope: Envelope,
}

impl RadialBasis {
    /// The spherical Bessel functions `sin(nπx) / (πx)` for `n` from 1 to `size`, where `x` is the
    /// distance over the cut-off.
    pub fn bessel(cutoff: f64, size: usize) -> Result<Self> {
        Self::new(Family::Bessel, cutoff, size)
    }

    /// Gaussians of height 1, centred at `n / size` of the cut-off for `n` from 1 to `size`, with
    /// their spacing as their standard deviation.
    pub fn gaussian(cutoff: f64, size: usize) -> Result<Self> {
        Self::new(Family::Gaussian, cutoff, size)
    }

    fn new(family: Family, cutoff: f64, size: usize) -> Result<Self> {
        check_cutoff(cutoff)?;
        ensure!(size > 0, "a radial basis needs at least 1 function");
        Ok(Self { family, cutoff, size, envelope: Envelope::default() })
    }

    /// Sets how the functions fade.
    #[must_use]
    pub fn envelope(self, envelope: Envelope) -> Self {
        Self { envelope, ..self }
    }

    /// The distance from which all functions are 0.
    pub fn cutoff(&self) -> f64 {
        self.cutoff
    }

    /// The number of functions.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The functions at positive distances: `[..]` to `[.., size]`.
    pub fn expand(&self, distances: &Tensor) -> Result<Tensor> {
        ensure!(
            distances.dtype().is_float(),
            "distances are f32 or f64, not {}",
            distances.dtype()
        );
        compile(|| {
            let distances = distances.unsqueeze(-1);
            Ok(self.functions(&distances) * self.fade(&distances))
        })
    }

    /// Without the envelope: `[.., 1]` to `[.., size]`.
    pub(super) fn functions(&self, distances: &Tensor) -> Tensor {
        let orders = Tensor::arange(self.size, distances.dtype()) + 1;
        match self.family {
            Family::Bessel => {
                let angle = distances * (PI / self.cutoff);
                (&angle * orders).sin() * (1.0 / angle)
            }
            Family::Gaussian => {
                let spacings = distances * (self.size as f64 / self.cutoff) - orders;
                // The floor keeps far tails from underflowing, which is slow and may be trapped.
                (-0.5 * spacings.square()).maximum(-40).exp()
            }
        }
    }

    /// The envelope, in forms that stay accurate as it vanishes.
    pub(super) fn fade(&self, distances: &Tensor) -> Tensor {
        let x = distances / self.cutoff;
        let rest = (1.0 - &x).relu();
        match self.envelope {
            Envelope::Polynomial => {
                let factor = ((((&x * 15 + 10) * &x + 6) * &x) + 3) * &x + 1;
                rest.square() * rest * factor
            }
            Envelope::Cosine => (rest * (PI / 2.0)).sin().square(),
            Envelope::Quadratic => rest.square(),
        }
    }
}
