//! A potential in a model file, and as ONNX.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Result, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::elements;
use tritonia_learn::nn::Example;
use tritonia_models::{Input, Program, names_onnx};
use tritonia_neighbours::check_cutoff;

use super::{EXAMPLE_ATOMS, Potential, atoms_input, edges_input, per_edge_input, signature};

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
        let program =
            if names_onnx(path.as_ref()) { self.on_positions() } else { self.to_program() };
        program?.save(path)
    }

    /// The potential that a program holds, unless it is another kind of model.
    pub fn from_program(program: &Program) -> Result<Option<Self>> {
        let restore = |json: &String| {
            let StoredPotential { cutoff, depth, offsets, isolated, unbonded } =
                serde_json::from_str(json).map_err(tritonia_io::invalid)?;
            check_cutoff(cutoff)?;
            let is_table = offsets.keys().last().is_some_and(|&last| last < elements::COUNT);
            ensure!(is_table, "the offsets must be by atomic number");
            check_network(program)?;
            let network = program.clone();
            Ok(Self { network, cutoff, depth, offsets, isolated, unbonded, is_new: false })
        };
        let potential = program.metadata().get(KEY).map(restore).transpose();
        potential.map_err(|error| error.within(format_args!("the metadata `{KEY}`")))
    }

    /// The network, with the cut-off and the offsets in its metadata.
    pub fn to_program(&self) -> Result<Program> {
        let Self { network: mut program, cutoff, depth, offsets, isolated, unbonded, .. } =
            self.clone();
        let stored = StoredPotential { cutoff, depth, offsets, isolated, unbonded };
        program
            .metadata_mut()
            .insert(KEY.into(), serde_json::to_string(&stored).map_err(tritonia_io::invalid)?);
        Ok(program)
    }

    /// The whole potential, for a runtime that knows nothing of offsets and forces.
    fn on_positions(&self) -> Result<Program> {
        let inputs = [
            atoms_input("numbers"),
            Input::new("positions", [EXAMPLE_ATOMS, 3], DType::F64).free(0, "atoms"),
            edges_input(),
            per_edge_input("shifts", DType::F64),
        ];
        let whole = Program::trace_with(self, &inputs, |potential, inputs, cx| {
            let [numbers, positions, edges, shifts] = [0, 1, 2, 3].map(|number| &inputs[number]);
            let end = |row| positions.take(0, &edges.at(0, row));
            let vectors = end(0) - end(1) + shifts;
            let response = potential.respond([numbers, edges, &vectors], None, cx)?;
            // An atom whose place is not finite is in no pair, and would pass for a lone one.
            let zero_or_nan = (positions.sum() + shifts.sum()) * 0.0;
            let virial = response.virial(&vectors);
            let outputs = [response.energies.sum(), response.forces, virial, response.energies];
            Ok(outputs.map(|output| output + &zero_or_nan).into())
        })?;
        whole.name_outputs(["energy", "forces", "virial", "atom_energies"])
    }
}

fn check_network(program: &Program) -> Result<()> {
    let inputs = program.inputs();
    let fits = [DType::F32, DType::F64].into_iter().any(|dtype| inputs == signature(dtype));
    ensure!(fits, "the model does not take species, edges and vectors");
    let examples: Vec<_> =
        inputs.iter().map(|one| Example::new(one.shape(), one.dtype())).collect();
    let outputs = Example::outputs(program, &examples)?;
    let fits = matches!(&outputs[..], [only] if only.shape() == examples[0].shape());
    ensure!(fits, "the model does not give one energy for each atom");
    Ok(())
}
