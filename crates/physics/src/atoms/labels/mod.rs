//! Structures with their labels, from extended XYZ.

mod census;
mod names;
mod pairs;
mod stresses;

use std::path::Path;

pub use census::Census;
pub use names::Quantity;
use names::{FoundLabel, LabelNames, has_value};
pub use stresses::check_stresses;
use tritonia_core::{Result, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::Frame;
use tritonia_io::formats::xyz::{self, MemoryUse};

use super::Structure;

/// The keys that weigh all the labels of a frame, in NEP and in MACE.
const WEIGHT_NAMES: [&str; 2] = ["weight", "config_weight"];

/// What an extended XYZ file calls the labels to read. At first, none is read.
///
/// A frame may lack any label, but one that every frame of a file lacks is an error. Where a frame
/// lacks a usual name such as `forces` or `stress`, another stands in: `force`, `REF_forces`,
/// `virial` and so on.
///
/// Keys such as `weight`, `config_weight` and `config_energy_weight` give a structure its
/// [weights](Structure::with_weights). A single atom with `config_type=IsolatedAtom` is
/// [isolated](Structure::isolated).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Labels {
    /// Of the energy, the forces and the stress.
    names: [LabelNames; 3],
    /// Whether every frame may lack each.
    optional: [bool; 3],
    weights: Weights,
    ignores_isolation: bool,
}

#[derive(Clone, Debug, Default)]
enum Weights {
    #[default]
    Usual,
    Key(String),
    None,
}

impl Labels {
    /// No labels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the total energy from this key.
    pub fn energy(self, key: impl Into<String>) -> Self {
        self.only(Quantity::Energy, key.into())
    }

    /// Reads the forces from this column.
    pub fn forces(self, column: impl Into<String>) -> Self {
        self.only(Quantity::Forces, column.into())
    }

    /// Reads the stress from this key: 9 numbers, or 6 in the order xx, yy, zz, yz, xz, xy.
    pub fn stress(self, key: impl Into<String>) -> Self {
        self.only(Quantity::Stress, key.into())
    }

    /// As [`Labels::stress`], from a key that holds `-stress * volume`.
    pub fn virial(self, key: impl Into<String>) -> Self {
        self.only(Quantity::Virial, key.into())
    }

    /// Reads the weight of a whole frame from this key, in place of `weight` and `config_weight`.
    pub fn weights(self, key: impl Into<String>) -> Self {
        Self { weights: Weights::Key(key.into()), ..self }
    }

    /// Reads no weights.
    pub fn unweighted(self) -> Self {
        Self { weights: Weights::None, ..self }
    }

    fn only(mut self, quantity: Quantity, name: String) -> Self {
        self.names[quantity.place()] = LabelNames::default();
        self.also(quantity, &[name])
    }

    /// Reads a label under these names too, or under all the usual ones if there are none.
    #[doc(hidden)]
    pub fn also(mut self, quantity: Quantity, names: &[String]) -> Self {
        self.names[quantity.place()].add(quantity, names);
        self
    }

    /// Lets every frame lack a label.
    #[doc(hidden)]
    pub fn optional(mut self, quantity: Quantity) -> Self {
        self.optional[quantity.place()] = true;
        self
    }

    /// Takes every frame alike: without weights, and none as an isolated atom.
    #[doc(hidden)]
    pub fn alike(self) -> Self {
        Self { ignores_isolation: true, ..self.unweighted() }
    }

    /// One structure for each frame of a file. Stresses that do not go with the energies and forces,
    /// by their unit or their sign, are refused.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<Structure>> {
        let (path, mut census, mut structures) = (path.as_ref(), Census::new(self), Vec::new());
        xyz::read_each(path, &mut MemoryUse::default(), |frame, memory_use| {
            let structure = census.read(&frame)?;
            memory_use.add(structure.bytes())?;
            structures.push(structure);
            Ok(())
        })?;
        files::at(path, || census.check_all().and_then(|()| check_stresses(&structures)))?;
        Ok(structures)
    }

    /// A frame's structure, its labels as they were found, and the keys that weigh them.
    fn of_frame<'a>(&self, frame: &'a Frame) -> Result<LabelledFrame<'a>> {
        let mut structure = Structure::from_frame(frame)?;
        let volume = structure.cell().volume();
        let [energy, forces, stress] = self.names.each_ref().map(|names| names.find(frame, volume));
        let found = [energy?, forces?, stress?];
        let [energy, forces, stress] = &found;
        if let Some(energy) = energy {
            structure = structure.with_energy(energy.values[0])?;
        }
        if let Some(forces) = forces {
            structure = structure.with_forces(forces.values.as_chunks().0)?;
        } else if let Some(name) = self.names[1].first().filter(|_| frame.undeclared >= 3) {
            bail!(
                "nothing says what the numbers after the positions are: if they are forces, add \
                 `Properties=species:S:1:pos:R:3:{name}:R:3` to the comment line"
            );
        }
        if let Some(stress) = stress.as_ref().filter(|_| volume.is_some()) {
            let row = |row: usize| std::array::from_fn(|column| stress.values[3 * row + column]);
            structure = structure.with_stress(std::array::from_fn(row))?;
        }

        let mut weight_names = Vec::new();
        if frame.len() == 1 && self.names[0].first().is_some() && self.marks_isolation(frame) {
            ensure!(!structure.energy.is_nan(), "this isolated atom has no energy");
            structure = Structure::isolated(structure.numbers()[0], structure.energy)?;
            // Its energy is taken whatever its weight, as in MACE.
            weight_names.extend(frame.keys().filter(|key| key.to_lowercase().contains("weight")));
        } else {
            let [energy, forces, stress] = self.weights_in(frame, &found, &mut weight_names)?;
            structure = structure.with_weights(energy, forces, stress)?;
        }
        Ok((structure, found, weight_names))
    }

    /// MACE writes `IsolatedAtom`, and GAP `isolated_atom`.
    fn marks_isolation(&self, frame: &Frame) -> bool {
        let is_mark =
            |kind: &str| kind.replace(['_', ' '], "").eq_ignore_ascii_case("IsolatedAtom");
        !self.ignores_isolation && frame.text("config_type").is_some_and(is_mark)
    }

    /// The weight of each label: that of the frame times its own.
    fn weights_in<'a>(
        &self,
        frame: &'a Frame,
        found: &[Option<FoundLabel>; 3],
        used: &mut Vec<&'a str>,
    ) -> Result<[f64; 3]> {
        let whole = match &self.weights {
            Weights::None => return Ok([1.0; 3]),
            Weights::Usual => weight(frame, &WEIGHT_NAMES, used)?,
            Weights::Key(key) => weight(frame, &[key], used)?,
        };
        let mut weights = [whole.unwrap_or(1.0); 3];
        for label in found.iter().flatten() {
            let mut own = label.quantity.weight_names().map(|names| weight(frame, names, used));
            let own = own.find_map(Result::transpose).transpose()?;
            weights[label.quantity.place()] *= own.unwrap_or(1.0);
        }
        Ok(weights)
    }
}

type LabelledFrame<'a> = (Structure, [Option<FoundLabel<'a>>; 3], Vec<&'a str>);

/// The weight under any of these names, which must agree.
fn weight<'a>(frame: &'a Frame, names: &[&str], used: &mut Vec<&'a str>) -> Result<Option<f64>> {
    let is_named = |key: &str| names.iter().any(|name| name.eq_ignore_ascii_case(key));
    let mut first = None;
    for (key, text) in frame.entries().filter(|(key, text)| is_named(key) && has_value(text)) {
        let weight = match Frame::numbers_in(key, text)?[..] {
            [only] if only >= 0.0 && only.is_finite() => only,
            ref other => bail!("the weight `{key}` must be one number of 0 or more, not {other:?}"),
        };
        let (name, other) = *first.get_or_insert((key, weight));
        ensure!(weight == other, "the weights `{name}` and `{key}` disagree: {other} and {weight}");
        used.push(key);
    }
    Ok(first.map(|(_, weight)| weight))
}
