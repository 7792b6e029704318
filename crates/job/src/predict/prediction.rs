//! What a model gives for data, and how that is written.

use std::path::Path;

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_io::files::guard::{self, InputFiles};
use tritonia_io::formats::{Frame, write_array, write_xyz, xyz};

use super::fields::Fields;
use super::labels::Labels;
use crate::sources::extension;

/// What each file gets of a potential in turn, unless it is an XYZ file.
const ARRAYS: [&str; 3] = ["energy", "forces", "stress"];

/// The results of a [`Predictor`](super::Predictor), whose example reads one.
#[derive(Clone, Debug, Default)]
pub struct Prediction {
    pub(super) arrays: Vec<Tensor>,
    pub(super) frames: Vec<Frame>,
    pub(super) fields: Option<Fields>,
    pub(super) labels: Labels,
    pub(super) warnings: Vec<String>,
    /// Those of the model and of its inputs.
    pub(super) files: InputFiles,
}

impl Prediction {
    /// The model's outputs and then any spreads, or the one gradient. A potential gives frames instead.
    pub fn arrays(&self) -> &[Tensor] {
        &self.arrays
    }

    /// With a grid, a mesh or coordinates: `[points, variables]`, and whether each is in the domain.
    pub fn points(&self) -> Option<(&Tensor, &[bool])> {
        self.fields.as_ref().map(|own| (&own.points, &own.inside[..]))
    }

    /// A potential's frames, with `energy`, `forces`, `energies` and, if periodic, `stress`.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Which samples cannot be trusted: those that are not finite, or far from the training data.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes an array to each `.npy`, `.csv`, `.tsv` or `.nc` file in turn. A table has a header, NetCDF
    /// has the input's coordinates, and both have any spread beside the output. Those of a potential are its
    /// energy, forces and stress, and an `.xyz` file gets its frames. With a grid, a mesh or
    /// coordinates, each file gets all of a PDE's fields, and may be a `.vtu`. It refuses to replace the
    /// file of the model or of an input.
    pub fn save(&self, paths: &[impl AsRef<Path>]) -> Result<()> {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        guard::watch(&self.files, || guard::reserve_distinct(&paths))?;
        if let Some(fields) = &self.fields {
            return paths.iter().try_for_each(|path| fields.save(path, &self.arrays[0]));
        }
        if !self.frames.is_empty() {
            return self.save_frames(&paths);
        }
        let (wanted, count) = (paths.len(), self.arrays.len());
        ensure!(wanted <= count, "{wanted} files are named for {count} outputs");
        paths.iter().enumerate().try_for_each(|(output, path)| match &*extension(path) {
            "csv" | "tsv" if self.labels.knows(output) => {
                self.labels.write_table(path, &self.arrays, output)
            }
            "nc" if self.labels.knows(output) => {
                self.labels.write_netcdf(path, &self.arrays, output)
            }
            _ => write_array(path, &self.arrays[output]),
        })
    }

    fn save_frames(&self, out: &[&Path]) -> Result<()> {
        let all = &self.frames;
        let mut names = ARRAYS.into_iter();
        let without_stress = all.iter().position(|frame| frame.text("stress").is_none());
        let mut array = |path: &Path| match (names.next(), without_stress) {
            (Some("stress"), Some(at)) => {
                bail!("{}: frame {} is not periodic, so it has no stress", path.display(), at + 1)
            }
            (Some(name), _) => files::at(path, || xyz::array(all, Some(name))),
            (None, _) => bail!("too many files are named for the outputs {ARRAYS:?}"),
        };
        let is_xyz = |path| ["xyz", "extxyz"].contains(&&*extension(path));
        let arrays = out.iter().map(|path| (!is_xyz(path)).then(|| array(path)).transpose());
        for (path, array) in out.iter().zip(arrays.collect::<Result<Vec<_>>>()?) {
            array.map_or_else(|| write_xyz(path, all), |values| write_array(path, &values))?;
        }
        Ok(())
    }
}
