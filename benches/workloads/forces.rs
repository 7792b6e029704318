//! A message-passing potential, trained on energies and on their derivatives.

use tritonia::DType::{F32, I64};
use tritonia::loss::mse;
use tritonia::nn::{Activation, Context, Embedding, Forward, Linear, Module, Sequential};
use tritonia::{Axes, Result, Rng, Tensor, value_and_grad};

use crate::networks::dense_stack;
use crate::{Step, training};

const MOLECULES: usize = 16;
const ATOMS_EACH: usize = 32;
const NEIGHBOURS: usize = 16;
const CENTRES: usize = 16;
const WIDTH: usize = 64;
const LAYERS: usize = 3;

#[derive(Clone, Module)]
struct Potential {
    embed: Embedding,
    filters: Vec<Sequential>,
    updates: Vec<Sequential>,
    head: Linear,
}

#[derive(Clone)]
struct Molecules {
    species: Tensor,
    source: Tensor,
    target: Tensor,
}

impl Potential {
    fn energies(
        &self,
        molecules: &Molecules,
        positions: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let Molecules { species, source, target } = molecules;
        let centres = Tensor::linspace(0.0, 5.0, CENTRES, F32);
        let offsets = positions.take(0, source) - positions.take(0, target);
        let distance = offsets.square().sum_over(Axes::keep(1)).sqrt();
        let basis = (-4.0 * (distance - centres).square()).exp();
        let mut h = self.embed.forward(species, cx)?;
        for (filter, update) in self.filters.iter().zip(&self.updates) {
            let messages = h.take(0, source) * filter.forward(&basis, cx)?;
            h = &h + update.forward(&messages.scatter_add(0, target, h.dim(0)), cx)?;
        }
        Ok(self
            .head
            .forward(&h, cx)?
            .reshape([h.dim(0) / ATOMS_EACH, ATOMS_EACH.into()])
            .sum_over(1))
    }
}

pub fn step(scale: usize, rng: &mut Rng) -> Result<Step> {
    let atoms = scale * MOLECULES * ATOMS_EACH;
    let mut stacks = |inputs| -> Result<Vec<_>> {
        (0..LAYERS)
            .map(|_| dense_stack(&[inputs, WIDTH, WIDTH], Activation::Swish(1.0), F32, rng))
            .collect()
    };
    let (filters, updates) = (stacks(CENTRES)?, stacks(WIDTH)?);
    let (embed, head) = (Embedding::new(8, WIDTH, F32, rng)?, Linear::new(WIDTH, 1, F32, rng)?);
    let targets = (0..atoms * NEIGHBOURS).map(|edge| edge / NEIGHBOURS);
    let neighbour = |atom: usize| {
        atom / ATOMS_EACH * ATOMS_EACH + (atom + 1 + rng.below(ATOMS_EACH - 1)) % ATOMS_EACH
    };
    let sources: Vec<_> = targets.map(neighbour).map(|atom| atom as i64).collect();
    let molecules = Molecules {
        species: rng.integers([atoms], 8),
        source: Tensor::vector(&sources),
        target: Tensor::arange(atoms * NEIGHBOURS, I64) / NEIGHBOURS as i64,
    };
    let positions = rng.uniform([atoms, 3], 0.0, 3.0, F32);
    let true_energies = rng.normal([scale * MOLECULES], F32);
    let true_forces = rng.normal([atoms, 3], F32);
    let batch = (molecules.clone(), positions.clone(), true_energies.clone(), true_forces.clone());
    let step = training(Potential { embed, filters, updates, head }, move |model, cx| {
        let (molecules, positions, true_energies, true_forces) = &batch;
        let ((_, energies), slopes) = value_and_grad(positions, |positions| {
            let energies = model.energies(molecules, positions, cx)?;
            Ok((energies.sum(), energies))
        })?;
        Ok(mse(&energies, true_energies)? + mse(&-slopes, true_forces)?)
    });
    Ok(step?.with_inputs(&[
        ("species", &molecules.species),
        ("source", &molecules.source),
        ("target", &molecules.target),
        ("positions", &positions),
        ("true_energy", &true_energies),
        ("true_forces", &true_forces),
    ]))
}
