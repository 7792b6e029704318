//! Energies and their derivatives, as tensors.
//!
//! The energy depends on the atoms only through the vectors along the edges. So one gradient, by
//! those, gives both the forces and the derivative by a strain, and the cell never enters a plan.

use tritonia_core::internal::{Mode, with_fixed_shape, with_mode};
use tritonia_core::{DType, Result, Tensor, bail, value_and_grad};
use tritonia_io::formats::elements;
use tritonia_learn::nn::{Context, Model};

use super::Potential;

/// All in f64.
pub(super) struct Response {
    /// `[atoms]`.
    pub energies: Tensor,
    /// `[atoms, 3]`.
    pub forces: Tensor,
    /// The derivative of the energy by each edge's vector, `[edges, 3]`.
    pub slopes: Tensor,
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
        // An unknown element gets a place beyond the last, which no runtime takes for another's.
        let mut places = [self.offsets.len() as i64; elements::COUNT];
        self.offsets.keys().zip(0..).for_each(|(&number, place)| places[number] = place);
        let species = with_fixed_shape(Tensor::vector(&places)).take(0, numbers);
        let offsets = Tensor::vector(&Vec::from_iter(self.offsets.values().copied()));
        let offsets = with_fixed_shape(offsets).take(0, &species);

        let energy = |vectors: &Tensor| {
            let all = self.learned(species, edges, vectors, cx)? + offsets;
            let energies = counted.map_or(all.clone(), |counted| counted.select(&all, 0));
            Ok((energies.sum(), energies))
        };
        // Forces are a prediction. A step that trains on them takes a gradient of its own.
        let ((_, energies), slopes) =
            with_mode(Mode::Inference, || value_and_grad(vectors, energy))?;
        let on_end = |row| slopes.scatter_add(0, &edges.at(0, row), numbers.dim(0));
        Ok(Response { energies, forces: on_end(1) - on_end(0), slopes })
    }

    /// What each atom has beyond its offset, in f64. For an isolated element, that is the network's
    /// value less its value for a lone atom.
    fn learned(
        &self,
        species: Tensor,
        edges: &Tensor,
        vectors: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let mut network = |species| -> Result<_> {
            Ok(self.network.call(&[species, edges.clone(), vectors.clone()], cx)?[0]
                .cast(DType::F64))
        };
        if self.isolated.is_empty() {
            return network(species);
        }
        // A lone atom of each element joins the others, with no edges.
        let (atoms, count) = (species.dim(0), self.offsets.len());
        let all = network(Tensor::concat([&species, &Tensor::arange(count, DType::I64)], 0))?;
        let own = all.slice_by(0, 0, atoms.clone(), 1);
        let lone = all.take(0, &(&species + Tensor::from_dim(atoms.clone(), DType::I64)));
        // Two rows may round differently, and a lone atom's energy is to be exact.
        let receivers = edges.at(0, 1);
        let neighbours = receivers.cast(DType::F64).ones_like().scatter_add(0, &receivers, atoms);
        let binding = neighbours.equal(0).select(0, &own - lone);
        let flags = Vec::from_iter(self.offsets.keys().map(|key| self.isolated.contains(key)));
        Ok(with_fixed_shape(Tensor::vector(&flags)).take(0, &species).select(binding, own))
    }
}

impl Response {
    /// `-dE/dε` of all the atoms together, `[3, 3]`.
    pub fn virial(&self, vectors: &Tensor) -> Tensor {
        -symmetric(&vectors.transpose().matmul(&self.slopes))
    }

    /// Each atom's part of that, `[atoms, 3, 3]`: half of every edge that it is an end of.
    pub fn atom_virials(&self, edges: &Tensor, vectors: &Tensor) -> Tensor {
        let by_edge = vectors.outer(&self.slopes);
        let on_end = |row| by_edge.scatter_add(0, &edges.at(0, row), self.energies.dim(0));
        symmetric(&(on_end(0) + on_end(1))) * -0.5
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
            let Response { energies, forces, slopes } =
                self.respond([numbers, edges, vectors], None, cx)?;
            let by_structure = |values: &Tensor| values.scatter_add(0, members, sizes.dim(0));
            let by_atom = vectors.outer(&slopes).scatter_add(0, &edges.at(0, 1), numbers.dim(0));
            let stresses = symmetric(&by_structure(&by_atom)) / volumes.unsqueeze(1).unsqueeze(2);
            let energies = by_structure(&energies);
            Ok(vec![energies.clone(), energies / sizes, forces, stresses])
        })
    }
}
