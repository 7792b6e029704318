//! Structures as a data set.

use tritonia_core::ensure;

use super::neighbours::EdgeList;
use super::structure::in_structure;
use super::{Neighbours, Potential, Structure};
use crate::dataset::{Batch, Dataset, check_samples};
use crate::{Result, Tensor};

/// Structures of any sizes for a [`Trainer`](crate::train::Trainer), from [`Potential::dataset`].
///
/// Neighbours are found anew for each batch. That takes far less time than the network does, and
/// the lists would take far more memory than the atoms do.
#[derive(Clone, Debug)]
pub struct Structures {
    structures: Vec<Structure>,
    cutoff: f64,
}

impl Structures {
    /// For structures that pass both of the checks here.
    pub(crate) fn unchecked(structures: Vec<Structure>, cutoff: f64) -> Self {
        Self { structures, cutoff }
    }

    pub(crate) fn check_geometry(structures: &[Structure], cutoff: f64) -> Result<()> {
        check_each(structures, |structure| {
            ensure!(!structure.is_empty(), "there are no atoms");
            structure.neighbours(cutoff).map(drop)
        })
    }

    pub(crate) fn check_elements(structures: &[Structure], potential: &Potential) -> Result<()> {
        check_each(structures, |structure| potential.check_elements(structure.numbers()))
    }

    /// The structures, in order.
    pub fn structures(&self) -> &[Structure] {
        &self.structures
    }
}

fn check_each(all: &[Structure], check: impl Fn(&Structure) -> Result<()>) -> Result<()> {
    all.iter().enumerate().try_for_each(|(index, one)| in_structure(index, || check(one)))
}

impl Dataset for Structures {
    fn len(&self) -> usize {
        self.structures.len()
    }

    /// The targets are those of a [`Potential`]'s outputs, with NaN for what is not known.
    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        check_samples(samples, self.len())?;
        let chosen = || samples.iter().map(|&sample| &self.structures[sample]);
        let (mut numbers, mut members, mut edges) = (Vec::new(), Vec::new(), EdgeList::default());
        let (mut forces, mut stresses) = (Vec::new(), Vec::new());
        for (structure, member) in chosen().zip(0i64..) {
            let found = Neighbours::find(structure.positions(), structure.cell(), self.cutoff)?;
            for (pair, vector) in found.iter() {
                edges.push(pair.map(|atom| atom + numbers.len()), vector);
            }
            numbers.extend_from_slice(structure.numbers());
            members.resize(numbers.len(), member);
            forces.extend(structure.forces.iter().flatten());
            forces.resize(numbers.len(), [f64::NAN; 3]);
            let has_volume = structure.cell().volume().is_some();
            stresses.extend(if has_volume { structure.stress } else { [[f64::NAN; 3]; 3] });
        }
        let each =
            |value: fn(&Structure) -> f64| Tensor::vector(&Vec::from_iter(chosen().map(value)));
        let mut inputs = graph_inputs(&numbers, edges.tensors()).to_vec();
        inputs.extend([
            Tensor::vector(&members),
            each(|one| one.len() as f64),
            each(|one| one.cell().volume().unwrap_or(1.0)),
        ]);
        let targets = vec![
            each(|one| one.energy),
            each(|one| one.energy / one.len() as f64),
            Tensor::matrix(&forces),
            Tensor::new(stresses.as_flattened(), [samples.len(), 3, 3])?,
        ];
        Ok(Batch::new(inputs, targets))
    }
}

/// The atomic numbers, the edges and their vectors.
pub(super) fn graph_inputs(numbers: &[usize], [edges, vectors]: [Tensor; 2]) -> [Tensor; 3] {
    let numbers = Vec::from_iter(numbers.iter().map(|&number| number as i64));
    [Tensor::vector(&numbers), edges, vectors]
}
