//! Energies and their derivatives, as tensors.
//!
//! The energy depends on the atoms only through the vectors along the edges. So one gradient, by
//! those, gives both the forces and the derivative by a strain, and the cell never enters a plan.

use tritonia_core::internal::{Mode, with_fixed_shape, with_mode};
use tritonia_core::{DType, Result, Tensor, bail, compile, value_and_grad};
use tritonia_io::formats::elements;
use tritonia_learn::nn::{Context, Model};

use super::Potential;
use super::repulsion::Core;
use super::uncertainty::coordination;

/// All in f64.
pub(super) struct Response {
    /// `[atoms]`.
    pub energies: Tensor,
    /// `[atoms, 3]`.
    pub forces: Tensor,
    /// The derivative of the energy by each edge's vector, `[edges, 3]`.
    pub slopes: Tensor,
    /// `[atoms]`, and 0 unless the potential is calibrated.
    pub uncertainties: Tensor,
}

impl Potential {
    /// Takes atomic numbers, edges and their vectors. Where the mask `counted` is false, an atom's
    /// energy is taken as 0.
    pub(super) fn respond(
        &self,
        [numbers, edges, vectors]: [&Tensor; 3],
        counted: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Response> {
        let (species, elements) = (self.species(numbers), self.elements());
        let offsets = Tensor::vector(&Vec::from_iter(self.offsets.values().copied()));
        let offsets = with_fixed_shape(offsets).take(0, &species);
        let on_end = |x: &Tensor, row| x.scatter_add(0, &edges.at(0, row), numbers.dim(0));

        let energy = |vectors: &Tensor| {
            let core = self.core([&species, edges, vectors]);
            let seen = core.as_ref().map_or(vectors, |core| &core.vectors);
            let (learned, features) = self.learned(&species, edges, seen, cx)?;
            let all =
                core.iter().fold(learned, |sum, core| sum + on_end(&core.energies, 1)) + offsets;
            let energies = counted.map_or(all.clone(), |counted| counted.select(&all, 0));
            let strangeness = core.map(|core| on_end(&core.strangeness, 1));
            let uncertainties = match self.uncertainty.as_ref().zip(features) {
                Some((own, features)) => {
                    let counts = coordination([numbers, edges, vectors], self.cutoff);
                    own.of(&elements, [&species, &features, &counts], strangeness)?
                }
                None => energies.zeros_like(),
            };
            Ok((energies.sum(), energies, uncertainties))
        };
        // Forces are a prediction. A step that trains on them takes a gradient of its own.
        let ((_, energies, uncertainties), slopes) =
            with_mode(Mode::Inference, || value_and_grad(vectors, energy))?;
        let forces = on_end(&slopes, 1) - on_end(&slopes, 0);
        Ok(Response { energies, forces, slopes, uncertainties })
    }

    /// The energies, the uncertainties and the slopes, for a block's inputs and its mask of counted atoms.
    pub(super) fn block_results(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let graph = [&inputs[0], &inputs[1], &inputs[2]];
        let response = self.respond(graph, Some(&inputs[3]), &mut Context::inference())?;
        Ok(vec![response.energies, response.uncertainties, response.slopes])
    }

    /// For each atom, 1 and then the features of the last layer, in f64.
    pub(super) fn features(&self, [numbers, edges, vectors]: [&Tensor; 3]) -> Result<Tensor> {
        compile(|| {
            let inputs = [self.species(numbers), edges.clone(), vectors.clone()];
            let features = self.network.run(&inputs)?[1].cast(DType::F64);
            Ok(Tensor::concat([&features.slice(1, ..1).ones_like(), &features], 1))
        })
    }

    /// Each atom's place among the elements.
    fn species(&self, numbers: &Tensor) -> Tensor {
        // An unknown element gets a place beyond the last, which no runtime takes for another's.
        let mut places = [self.offsets.len() as i64; elements::COUNT];
        self.offsets.keys().zip(0..).for_each(|(&number, place)| places[number] = place);
        with_fixed_shape(Tensor::vector(&places)).take(0, numbers)
    }

    fn core(&self, inputs: [&Tensor; 3]) -> Option<Core> {
        Some(self.repulsion.as_ref()?.apply((&self.elements(), self.cutoff), inputs))
    }

    /// What each atom has beyond its offset, in f64. For an isolated element, that is the network's
    /// value less its value for a lone atom. With it come the last layer's features, if the network gives them.
    fn learned(
        &self,
        species: &Tensor,
        edges: &Tensor,
        vectors: &Tensor,
        cx: &mut Context,
    ) -> Result<(Tensor, Option<Tensor>)> {
        let mut network = |species| -> Result<_> {
            let outputs = self.network.call(&[species, edges.clone(), vectors.clone()], cx)?;
            Ok((outputs[0].cast(DType::F64), outputs.get(1).cloned()))
        };
        if self.isolated.is_empty() {
            return network(species.clone());
        }
        // A lone atom of each element joins the others, with no edges.
        let (atoms, count) = (species.dim(0), self.offsets.len());
        let (all, features) =
            network(Tensor::concat([species, &Tensor::arange(count, DType::I64)], 0))?;
        let own = all.slice_by(0, 0, atoms.clone(), 1);
        let features = features.map(|all| all.slice_by(0, 0, atoms.clone(), 1));
        let lone = all.take(0, &(species + Tensor::from_dim(atoms, DType::I64)));
        // Two rows may round differently, and a lone atom's energy is to be exact.
        let binding = neighbour_counts(species, edges).equal(0).select(0, &own - lone);
        let flags = Vec::from_iter(self.offsets.keys().map(|key| self.isolated.contains(key)));
        Ok((
            with_fixed_shape(Tensor::vector(&flags)).take(0, species).select(binding, own),
            features,
        ))
    }
}

/// How many edges each of the `atoms` receives, in f64.
pub(super) fn neighbour_counts(atoms: &Tensor, edges: &Tensor) -> Tensor {
    let receivers = edges.at(0, 1);
    receivers.cast(DType::F64).ones_like().scatter_add(0, &receivers, atoms.dim(0))
}

impl Response {
    /// `-dE/dε` of all the atoms together, `[3, 3]`.
    pub fn virial(&self, vectors: &Tensor) -> Tensor {
        -symmetric(&vectors.transpose().matmul(&self.slopes))
    }
}

/// The part of a derivative by a deformation that belongs to the strain. The rest is a torque,
/// which only rounding makes.
fn symmetric(matrices: &Tensor) -> Tensor {
    (matrices + matrices.transpose()) * 0.5
}

/// For a batch of structures: the energies `[structures]`, the same per atom, the forces
/// `[atoms, 3]` and the stresses `[structures, 3, 3]`.
impl Model for Potential {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let [numbers, edges, vectors, members, sizes, volumes] = inputs else {
            bail!(Shape: "a potential takes the batches of `Potential::dataset`");
        };
        cx.compile(|cx| {
            let Response { energies, forces, slopes, .. } =
                self.respond([numbers, edges, vectors], None, cx)?;
            let by_structure = |values: &Tensor| values.scatter_add(0, members, sizes.dim(0));
            let by_atom = vectors.outer(&slopes).scatter_add(0, &edges.at(0, 1), numbers.dim(0));
            let stresses = symmetric(&by_structure(&by_atom)) / volumes.unsqueeze(1).unsqueeze(2);
            let energies = by_structure(&energies);
            Ok(vec![energies.clone(), energies / sizes, forces, stresses])
        })
    }
}
