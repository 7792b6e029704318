//! Structures with their labels, from extended XYZ.

use std::path::Path;

use tritonia_core::{bail, ensure};

use super::Structure;
use super::vector::{Vector, scaled};
use crate::formats::{Frame, read_xyz};
use crate::{DType, Result, files};

/// What an extended XYZ file calls the labels to read. At first, none is read.
///
/// A frame may lack any label, but one that every frame of a file lacks is an error.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Labels {
    energy: Option<String>,
    forces: Option<String>,
    stress: Option<String>,
    is_virial: bool,
}

impl Labels {
    /// No labels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the total energy from this key.
    pub fn energy(self, key: impl Into<String>) -> Self {
        Self { energy: Some(key.into()), ..self }
    }

    /// Reads the forces from this column.
    pub fn forces(self, column: impl Into<String>) -> Self {
        Self { forces: Some(column.into()), ..self }
    }

    /// Reads the stress from this key: 9 numbers, or 6 in the order xx, yy, zz, yz, xz, xy.
    pub fn stress(self, key: impl Into<String>) -> Self {
        Self { stress: Some(key.into()), is_virial: false, ..self }
    }

    /// As [`Labels::stress`], from a key that holds `-stress * volume`.
    pub fn virial(self, key: impl Into<String>) -> Self {
        Self { is_virial: true, ..self.stress(key) }
    }

    /// One structure for each frame of a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<Structure>> {
        let frames = read_xyz(&path)?;
        files::at(path.as_ref(), || {
            self.check_all_in(&frames)?;
            self.of_frames(&frames)
        })
    }

    /// Requires each label to be in some frame.
    pub(crate) fn check_all_in(&self, frames: &[Frame]) -> Result<()> {
        self.presence(frames).collect()
    }

    /// Requires some label to be in some frame.
    #[cfg(feature = "cli")]
    pub(crate) fn check_any_in(&self, frames: &[Frame]) -> Result<()> {
        self.presence(frames)
            .reduce(|first, next| first.or_else(|error| next.or(Err(error))))
            .unwrap_or(Ok(()))
    }

    /// For each label that no frame has, an error that lists what the first frame does have.
    fn presence(&self, frames: &[Frame]) -> impl Iterator<Item = Result<()>> {
        let key = |key: &String| {
            frames
                .iter()
                .find(|frame| frame.text(key).is_some())
                .unwrap_or(&frames[0])
                .required_text(key)
                .map(drop)
        };
        let column = |name: &String| {
            frames
                .iter()
                .find(|frame| frame.has_column(name))
                .unwrap_or(&frames[0])
                .column(name)
                .map(drop)
        };
        let stress = |name: &String| {
            key(name)?;
            let is_used =
                |frame: &Frame| frame.text(name).is_some() && frame.periodic().contains(&true);
            ensure!(frames.iter().any(is_used), "no frame with `{name}` is periodic");
            Ok(())
        };
        let each = [
            self.energy.as_ref().map(key),
            self.forces.as_ref().map(column),
            self.stress.as_ref().map(stress),
        ];
        each.into_iter().flatten()
    }

    pub(crate) fn of_frames(&self, frames: &[Frame]) -> Result<Vec<Structure>> {
        let of_frame = |(frame, number)| {
            self.of_frame(frame).map_err(|error| error.within(format_args!("frame {number}")))
        };
        frames.iter().zip(1..).map(of_frame).collect()
    }

    fn of_frame(&self, frame: &Frame) -> Result<Structure> {
        let mut structure = Structure::from_frame(frame)?;
        let is_given = |key: &&String| frame.text(key).is_some();
        if let Some(key) = self.energy.as_ref().filter(is_given) {
            structure = structure.with_energy(frame.number(key)?)?;
        }
        if let Some(name) = self.forces.as_ref().filter(|name| frame.has_column(name)) {
            let forces = frame.column(name)?;
            ensure!(forces.shape() == [frame.len(), 3], "column `{name}` needs 3 numbers an atom");
            structure = structure.with_forces(forces.cast(DType::F64).to_vec()?.as_chunks().0)?;
        }
        if let Some(key) = self.stress.as_ref().filter(is_given)
            && let Some(volume) = structure.cell().volume()
        {
            let factor = if self.is_virial { -1.0 / volume } else { 1.0 };
            structure =
                structure.with_stress(matrix(frame, key)?.map(|row| scaled(row, factor)))?;
        }
        Ok(structure)
    }
}

fn matrix(frame: &Frame, key: &str) -> Result<[Vector; 3]> {
    let numbers = frame.numbers(key)?;
    match numbers.as_chunks() {
        (&[a, b, c], []) => Ok([a, b, c]),
        (&[[xx, yy, zz], [yz, xz, xy]], []) => Ok([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]),
        _ => bail!("key `{key}` needs 6 or 9 numbers, not {}", numbers.len()),
    }
}
