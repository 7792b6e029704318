//! Energies and their derivatives, as tensors.
//!
//! The energy depends on the atoms only through the vectors along the edges. So one gradient, by
//! those, gives both the forces and the derivative by a strain, and the cell never enters a plan.

use tritonia_core::bail;
use tritonia_core::internal::with_fixed_shape;

use super::Potential;
use crate::formats::elements;
use crate::nn::{Context, Model};
use crate::{DType, Result, Tensor, value_and_grad};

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

        let ((_, energies), slopes) = value_and_grad(vectors, |vectors| {
            let learned = self.network.call(&[species, edges.clone(), vectors.clone()], cx)?;
            let all = learned[0].cast(DType::F64) + offsets;
            let energies = counted.map_or(all.clone(), |counted| counted.select(&all, 0));
            Ok((energies.sum(), energies))
        })?;
        let on_end = |row| slopes.scatter_add(0, &edges.at(0, row), numbers.dim(0));
        Ok(Response { energies, forces: on_end(1) - on_end(0), slopes })
    }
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
            bail!("a potential takes the batches of `Potential::dataset`");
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
