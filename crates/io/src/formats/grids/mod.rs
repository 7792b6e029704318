//! Volumetric data: VASP's CHGCAR and Gaussian's cube.

pub(super) mod chgcar;
pub(super) mod cube;
pub(super) mod grid;
mod resample;
