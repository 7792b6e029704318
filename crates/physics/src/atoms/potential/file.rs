//! A potential in a model file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Result, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::elements;
use tritonia_learn::nn::Example;
use tritonia_models::{Program, names_onnx, names_stablehlo};
use tritonia_neighbours::check_cutoff;

use super::{EXAMPLE_ATOMS, Potential, Repulsion, Uncertainty, signature};

/// The entry of the network's metadata that holds the rest.
const KEY: &str = "tritonia.potential";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredPotential {
    cutoff: f64,
    depth: usize,
    /// By atomic number.
    offsets: BTreeMap<usize, f64>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    isolated: BTreeSet<usize>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unbonded: BTreeSet<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repulsion: Option<Repulsion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uncertainty: Option<Uncertainty>,
}

impl Potential {
    /// Reads a model file that holds a potential.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let program = Program::load(&path)?;
        files::at(path.as_ref(), || match Self::from_program(&program)? {
            Some(potential) => Ok(potential),
            None => bail!("the model is not an interatomic potential"),
        })
    }

    /// Writes a model file.
    ///
    /// A name that ends in `.onnx` gets an ONNX model of one structure's `energy`, `forces`
    /// `[atoms, 3]`, `virial` `[3, 3]` and `atom_energies` `[atoms]`, all in f64. It takes:
    ///
    /// | Input | Type and shape | Meaning |
    /// |---|---|---|
    /// | `numbers` | i64 `[atoms]` | Atomic numbers |
    /// | `positions` | f64 `[atoms, 3]` | |
    /// | `edges` | i64 `[2, pairs]` | Senders, then receivers: every pair within the cut-off, both ways |
    /// | `shifts` | f64 `[pairs, 3]` | What is added to the sender's position to reach its image |
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        if names_stablehlo(path.as_ref()) {
            return self.save_stablehlo(path, &[]);
        }
        let program =
            if names_onnx(path.as_ref()) { self.on_positions() } else { self.to_program() };
        program?.save(path)
    }

    /// Writes the function that an ONNX model of it has, as [`Program::save_stablehlo`] does. The
    /// `lengths` must give those of `atoms` and `pairs`.
    pub fn save_stablehlo(&self, path: impl AsRef<Path>, lengths: &[(&str, usize)]) -> Result<()> {
        let are_given =
            ["atoms", "pairs"].iter().all(|name| lengths.iter().any(|own| own.0 == *name));
        ensure!(
            are_given,
            "StableHLO has fixed shapes: give a potential the lengths `atoms` and `pairs`"
        );
        self.on_positions()?.save_stablehlo(path, lengths)
    }

    /// The potential that a program holds, unless it is another kind of model.
    pub fn from_program(program: &Program) -> Result<Option<Self>> {
        let restore = |json: &String| -> Result<Self> {
            let StoredPotential {
                cutoff,
                depth,
                offsets,
                isolated,
                unbonded,
                repulsion,
                uncertainty,
            } = serde_json::from_str(json).map_err(tritonia_io::invalid)?;
            check_cutoff(cutoff)?;
            check_offsets(&offsets)?;
            let features = check_network(program)?;
            repulsion.iter().try_for_each(Repulsion::check)?;
            uncertainty.iter().try_for_each(|own| own.check(features))?;
            let plain = Self::of_network(program.clone(), cutoff, depth, offsets);
            Ok(Self { isolated, unbonded, repulsion, uncertainty, ..plain })
        };
        let potential = program.metadata().get(KEY).map(restore).transpose();
        potential.map_err(|error| error.within(format_args!("the metadata `{KEY}`")))
    }

    /// The network, with the cut-off and the offsets in its metadata.
    pub fn to_program(&self) -> Result<Program> {
        let Self { cutoff, depth, offsets, isolated, unbonded, repulsion, uncertainty, .. } =
            self.clone();
        let stored =
            StoredPotential { cutoff, depth, offsets, isolated, unbonded, repulsion, uncertainty };
        let mut program = self.network.clone();
        program
            .metadata_mut()
            .insert(KEY.into(), serde_json::to_string(&stored).map_err(tritonia_io::invalid)?);
        Ok(program)
    }
}

pub(super) fn check_offsets(offsets: &BTreeMap<usize, f64>) -> Result<()> {
    let is_table = offsets.keys().last().is_some_and(|&last| last < elements::COUNT);
    ensure!(is_table, "the offsets must be by atomic number");
    Ok(())
}

/// Gives the number of features of its last layer, if it gives those.
fn check_network(program: &Program) -> Result<Option<usize>> {
    let inputs = program.inputs();
    let fits = [DType::F32, DType::F64].into_iter().any(|dtype| inputs == signature(dtype));
    ensure!(fits, "the model does not take species, edges and vectors");
    let examples: Vec<_> =
        inputs.iter().map(|one| Example::new(one.shape(), one.dtype())).collect();
    let outputs = Example::outputs(program, &examples)?;
    let fits = outputs.first().is_some_and(|first| first.shape() == examples[0].shape());
    ensure!(fits && outputs.len() <= 2, "the model does not give one energy for each atom");
    match outputs.get(1).map(|own| own.shape().to_vec()).as_deref() {
        None => Ok(None),
        Some(&[EXAMPLE_ATOMS, features]) => Ok(Some(features)),
        Some(_) => bail!("the model's second output is not features for each atom"),
    }
}
