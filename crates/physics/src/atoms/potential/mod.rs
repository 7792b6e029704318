//! A network of atomic energies, with all that turns it into energies, forces and stress.

mod evaluate;
mod evaluator;
mod file;
mod reference_energies;
mod response;

use std::collections::BTreeSet;

pub use evaluate::Prediction;
pub use evaluator::Evaluator;
use tritonia_core::{DType, Result, Rng, bail, ensure};
use tritonia_io::formats::elements;
use tritonia_learn::nn::{Model, Module, Param, only};
use tritonia_models::{Input, Program};

use super::offsets::{self, Offsets};
use super::structure::in_structure;
use super::{Architecture, Structure, Structures};

/// An interatomic potential. Threads may share it, and one compiled plan serves any number of atoms.
///
/// An atom's energy is its element's offset plus what the network gives. Only the network has the
/// potential's type: distances, offsets and all sums over atoms are in f64.
///
/// As a [`Model`] it takes the batches of [`Potential::dataset`], and is trained for an
/// [`Objective`](super::Objective).
#[doc(alias = "MLIP", alias = "force_field")]
#[derive(Clone, Debug)]
pub struct Potential {
    network: Program,
    cutoff: f64,
    depth: usize,
    offsets: Offsets,
    /// The elements for which the network's value for a lone atom is taken off.
    isolated: BTreeSet<usize>,
    /// The elements that training has shown only as isolated atoms.
    unbonded: BTreeSet<usize>,
    /// Whether its parameters are still those that it was made with.
    is_new: bool,
}

impl Potential {
    /// An untrained potential for the elements of the `training` structures. Its offsets are fitted
    /// to their energies by least squares, or are those of [isolated atoms](Structure::isolated), and
    /// its network is scaled to their forces.
    pub fn new<'a>(
        architecture: &(impl Architecture + ?Sized),
        training: impl IntoIterator<Item = &'a Structure>,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<Self> {
        ensure!(dtype.is_float(), "a potential is f32 or f64, not {dtype}");
        let (training, cutoff) = (Vec::from_iter(training), architecture.cutoff());
        let (mut atoms, mut edges) = (0, 0);
        for (index, structure) in training.iter().enumerate().filter(|(_, one)| one.is_bonded()) {
            edges += in_structure(index, || structure.neighbours(cutoff))?.len();
            atoms += structure.len();
        }
        ensure!(atoms > 0, "there are no atoms to make a potential for");
        let fixed = offsets::isolated(training.iter().copied())?;
        let training = Vec::from_iter(training.into_iter().filter(|one| one.is_bonded()));
        let energies = Vec::from_iter(training.iter().map(|&one| (one, one.energy)));
        let offsets = offsets::fitted(&energies, &fixed);
        let scale = offsets::scale(&training, &offsets);
        let (species, neighbours) = (offsets.len(), edges as f64 / atoms as f64);
        let build = |rng: &mut Rng| architecture.build(species, neighbours, dtype, rng);
        let network = tritonia_learn::nn::if_it_fits(rng, build)?;
        let network = Program::trace_with(&network, &signature(dtype), |network, inputs, cx| {
            let outputs = network.call(inputs, cx)?;
            let energies = only(&outputs).ok().filter(|only| only.dims() == inputs[0].dims());
            let Some(energies) = energies else {
                bail!("the network must give one tensor, [atoms]")
            };
            Ok(vec![energies * scale])
        })?;
        let network = network.name_outputs(["energies"])?;
        let (depth, isolated) = (architecture.depth(), BTreeSet::from_iter(fixed.into_keys()));
        let unbonded = isolated.clone();
        let mut potential =
            Self { network, cutoff, depth, offsets, isolated, unbonded, is_new: true };
        potential.meet(training);
        Ok(potential)
    }

    /// The distance within which atoms are neighbours.
    pub fn cutoff(&self) -> f64 {
        self.cutoff
    }

    /// The number of rounds of messages. An atom's energy depends on atoms up to this many cut-offs
    /// away.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The type that the network computes in.
    pub fn dtype(&self) -> DType {
        self.network.inputs()[2].dtype()
    }

    /// The atomic numbers of the elements that it knows, in rising order.
    pub fn elements(&self) -> Vec<usize> {
        self.offsets.keys().copied().collect()
    }

    /// These structures as data to train or test this potential on, without any whose weights are
    /// all 0.
    pub fn dataset(&self, structures: impl IntoIterator<Item = Structure>) -> Result<Structures> {
        let mut structures = Vec::from_iter(structures);
        for (index, one) in structures.iter().enumerate().filter(|(_, one)| one.counts()) {
            in_structure(index, || {
                self.check_elements(one.numbers())?;
                Structures::check_geometry(one, self.cutoff)
            })?;
        }
        structures.retain(Structure::counts);
        Ok(Structures::unchecked(structures, self.cutoff))
    }

    /// Refuses atoms of an element that it was not trained on.
    #[doc(hidden)]
    pub fn check_elements(&self, numbers: &[usize]) -> Result<()> {
        numbers.iter().zip(1..).try_for_each(|(&number, atom)| {
            self.check_known(number).map_err(|error| error.within(format_args!("atom {atom}")))
        })?;
        if numbers.len() > 1 { self.check_bonded(numbers) } else { Ok(()) }
    }

    fn check_bonded(&self, numbers: &[usize]) -> Result<()> {
        match self.unbonded.iter().find(|number| numbers.contains(number)) {
            Some(&number) => bail!(
                "the potential was not trained on {}, other than as an isolated atom",
                elements::symbol(number as f64)
            ),
            None => Ok(()),
        }
    }

    fn check_known(&self, number: usize) -> Result<()> {
        let symbol = |&number: &usize| elements::symbol(number as f64);
        ensure!(
            self.offsets.contains_key(&number),
            "the potential was not trained on {}: its elements are {}",
            symbol(&number),
            self.offsets.keys().map(symbol).collect::<Vec<_>>().join(", ")
        );
        Ok(())
    }
}

/// The inputs of an [`Architecture`]'s network.
fn signature(dtype: DType) -> [Input; 3] {
    [atoms_input("species"), edges_input(), per_edge_input("vectors", dtype)]
}

const EXAMPLE_ATOMS: usize = 10;
const EXAMPLE_EDGES: usize = 50;

fn atoms_input(name: &str) -> Input {
    Input::new(name, [EXAMPLE_ATOMS], DType::I64).free(0, "atoms")
}

fn edges_input() -> Input {
    Input::new("edges", [2, EXAMPLE_EDGES], DType::I64).free(1, "pairs")
}

fn per_edge_input(name: &str, dtype: DType) -> Input {
    Input::new(name, [EXAMPLE_EDGES, 3], dtype).free(0, "pairs")
}

impl Module for Potential {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.network.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.is_new = false;
        self.network.visit_mut(visitor);
    }

    fn freeze(&mut self, path: &str) -> Result<()> {
        self.network.freeze(path)
    }

    fn unfreeze(&mut self, path: &str) -> Result<()> {
        self.network.unfreeze(path)
    }

    fn set_dtype(&mut self, dtype: DType) -> Result<()> {
        self.network.set_dtype(dtype)
    }
}
