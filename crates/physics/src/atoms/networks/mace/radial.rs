//! MACE's functions of a distance: its basis, and the pair repulsion of some imported models.

use std::f64::consts::PI;

use serde::Deserialize;
use tritonia_core::{DType, Tensor};
use tritonia_learn::nn::{Module, Param};

use super::Design;
use crate::atoms::zbl::{COULOMB, DECAYS, screening};

/// The distance transform of Witt et al. (2023).
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Agnesi {
    a: f64,
    q: f64,
    p: f64,
}

/// ZBL as `mace-torch` has it, which fades out at the sum of the covalent radii.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Zbl {
    weights: [f64; DECAYS.len()],
    length: f64,
    exponent: f64,
    envelope_power: u8,
    scale: f64,
}

#[derive(Clone, Debug, Module)]
pub(super) struct Radial {
    frequencies: Param,
    /// Each element's covalent radius and atomic number, `[elements, 2]`, where they are needed.
    elements: Option<Param>,
    #[module(skip)]
    design: Design,
}

/// The polynomial of Gasteiger et al. (2020), as a triple root at `x = 1` times the rest.
fn envelope(x: &Tensor, power: u8) -> Tensor {
    let coefficients = (0..power).rev().map(f64::from).map(|k| (k + 1.0) * (k + 2.0) / 2.0);
    let (x, rest) = (x.minimum(1), (1.0 - x).relu());
    rest.square() * rest * coefficients.fold(x.zeros_like(), |sum, next| sum * &x + next)
}

impl Radial {
    pub fn new(design: &Design, elements: usize, dtype: DType) -> Self {
        let frequencies = (Tensor::arange(design.basis_size, dtype) + 1) * (PI / design.cutoff);
        let needs_elements = design.agnesi.is_some() || design.zbl.is_some();
        Self {
            frequencies: Param::constant(frequencies),
            elements: needs_elements.then(|| Param::constant(Tensor::ones([elements, 2], dtype))),
            design: design.clone(),
        }
    }

    /// The sum of the covalent radii at the two `ends` of each edge, and their atomic numbers.
    fn pairs(&self, ends: &[Tensor; 2]) -> Option<(Tensor, [Tensor; 2])> {
        let table = self.elements.as_ref()?.value();
        let [a, b] = ends.each_ref().map(|species| table.take(0, species));
        Some((a.slice(1, ..1) + b.slice(1, ..1), [a, b].map(|own| own.slice(1, 1..))))
    }

    /// The basis for `[edges, 1]`, and the envelope if it is left for later.
    pub fn basis(&self, lengths: &Tensor, ends: &[Tensor; 2]) -> (Tensor, Option<Tensor>) {
        let &Design { cutoff, envelope_power, fades_basis, agnesi, .. } = &self.design;
        let fade = envelope(&(lengths / cutoff), envelope_power);
        let x = match agnesi.zip(self.pairs(ends)) {
            Some((Agnesi { a, q, p }, (radii, _))) => {
                let scaled = lengths * 2 / radii;
                1.0 / (scaled.pow(q) * a / (scaled.pow(q - p) + 1) + 1)
            }
            None => lengths.clone(),
        };
        let (waves, size) = ((&x * self.frequencies.value()).sin(), (2.0 / cutoff).sqrt() / &x);
        if fades_basis { (waves * (size * fade), None) } else { (waves * size, Some(fade)) }
    }

    /// Half of each pair's energy, `[edges, 1]`.
    pub fn repulsion(&self, lengths: &Tensor, ends: &[Tensor; 2]) -> Option<Tensor> {
        let (Zbl { weights, length, exponent, envelope_power, scale }, (radii, [a, b])) =
            self.design.zbl.zip(self.pairs(ends))?;
        let reduced = lengths * (a.pow(exponent) + b.pow(exponent)) / length;
        let fade = envelope(&(lengths / radii), envelope_power);
        Some(screening(&reduced, weights) * fade * (a * b * (0.5 * COULOMB * scale) / lengths))
    }
}
