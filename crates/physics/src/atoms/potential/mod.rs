//! A network of atomic energies, with all that turns it into energies, forces and stress.

mod blocks;
mod domain;
mod evaluate;
mod evaluator;
mod file;
mod new_elements;
mod onnx;
mod plans;
mod prediction;
mod reference_energies;
mod repulsion;
mod response;
mod uncertainty;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

pub use blocks::Adjacency;
pub use domain::Domain;
pub use evaluate::Batch;
pub use evaluator::Evaluator;
pub use prediction::Prediction;
use repulsion::Repulsion;
pub use repulsion::Units;
use tritonia_core::{DType, Result, Rng, Tensor, bail, ensure};
use tritonia_io::formats::elements;
use tritonia_learn::nn::{AnyLayer, Model, Module, Param};
use tritonia_models::{Input, Program};
use uncertainty::Uncertainty;

use super::offsets::{self, Offsets};
use super::structure::in_structure;
use super::{Architecture, Mace, Structure, Structures};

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
    repulsion: Option<Repulsion>,
    uncertainty: Option<Uncertainty>,
    /// The memory that evaluating takes for each edge, once that is known.
    edge_bytes: OnceLock<f64>,
}

impl Potential {
    /// An untrained potential for the elements of the `training` structures. Its offsets are fitted
    /// to their energies by least squares, or are those of [isolated atoms](Structure::isolated), and
    /// its network is scaled to their forces. Below their shortest distances, a
    /// [repulsive core](Potential::set_repulsion) takes over.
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
        let network = traced(&network, dtype, scale)?;
        let isolated = BTreeSet::from_iter(fixed.into_keys());
        let plain = Self::of_network(network, cutoff, architecture.depth(), offsets);
        let mut potential = Self { unbonded: isolated.clone(), isolated, is_new: true, ..plain };
        potential.set_repulsion(Units::ASE, training)?;
        Ok(potential)
    }

    fn of_network(network: Program, cutoff: f64, depth: usize, offsets: Offsets) -> Self {
        let (isolated, unbonded, is_new, repulsion, uncertainty, edge_bytes) = Default::default();
        Self {
            network,
            cutoff,
            depth,
            offsets,
            isolated,
            unbonded,
            is_new,
            repulsion,
            uncertainty,
            edge_bytes,
        }
    }

    /// A MACE in f64, from the `design` and the `weights` that the Python package takes from `mace-torch`.
    #[doc(hidden)]
    pub fn from_mace(
        design: &str,
        offsets: BTreeMap<usize, f64>,
        weights: BTreeMap<String, Tensor>,
    ) -> Result<Self> {
        file::check_offsets(&offsets)?;
        let (network, cutoff, depth) = Mace::imported(design, offsets.len(), weights)?;
        Ok(Self::of_network(traced(&network, DType::F64, 1.0)?, cutoff, depth, offsets))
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

    /// That of a symbol, if the potential was trained on its bonds.
    #[doc(hidden)]
    pub fn atomic_number(&self, symbol: &str) -> Result<usize> {
        let Some(number) = elements::atomic_number(symbol) else {
            bail!("`{}` does not name an element", symbol.escape_debug())
        };
        self.check_known(number).and_then(|()| self.check_bonded(&[number])).map(|()| number)
    }

    /// Refuses elements that it has met only as isolated atoms.
    #[doc(hidden)]
    pub fn check_bonded(&self, numbers: &[usize]) -> Result<()> {
        match self.unbonded.iter().find(|number| numbers.contains(number)) {
            Some(&number) => bail!(
                "the potential was not trained on {}, other than as an isolated atom",
                elements::symbol(number as f64)
            ),
            None => Ok(()),
        }
    }

    /// Refuses an atomic number that is not one of its elements.
    #[doc(hidden)]
    pub fn check_known(&self, number: usize) -> Result<()> {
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

/// The network as a program, whose energies are multiplied by `scale`.
fn traced(network: &AnyLayer, dtype: DType, scale: f64) -> Result<Program> {
    let program = Program::trace_with(network, &signature(dtype), |network, inputs, cx| {
        let mut outputs = network.call(inputs, cx)?;
        let atoms = inputs[0].dim(0);
        let fits = |(own, rank): (&Tensor, usize)| own.rank() == rank && own.dim(0) == atoms;
        ensure!(
            (1..=2).contains(&outputs.len()) && outputs.iter().zip(1..).all(fits),
            "the network must give one tensor, [atoms], and at most one more, [atoms, features]"
        );
        outputs[0] *= scale;
        Ok(outputs)
    })?;
    let count = program.outputs().len();
    program.name_outputs(["energies", "features"].into_iter().take(count))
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
        (self.is_new, self.uncertainty) = (false, None);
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
