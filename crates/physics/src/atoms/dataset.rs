//! Structures as a data set.

use std::borrow::Cow;
use std::iter::repeat_n;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tritonia_core::{Result, Tensor, ensure};
use tritonia_learn::data::{Batch, Dataset, check_samples};
use tritonia_neighbours::EdgeList;

use super::{Neighbours, Structure};

/// Structures of any sizes for a [`Trainer`](tritonia_learn::train::Trainer), from
/// [`Potential::dataset`](super::Potential::dataset).
///
/// Neighbour lists take far more memory than the atoms do, so they are kept only up to 64 MB.
/// The others are found anew for each batch.
#[derive(Clone, Debug)]
pub struct Structures {
    structures: Vec<Structure>,
    cutoff: f64,
    /// Whether some label has a weight other than 0 and 1.
    is_weighted: bool,
    kept: Vec<OnceLock<Neighbours>>,
    kept_edges: Arc<AtomicUsize>,
}

const MOST_KEPT_EDGES: usize = 8 << 20;

impl Structures {
    /// For structures whose geometry and elements are checked before they are used.
    #[doc(hidden)]
    pub fn unchecked(structures: Vec<Structure>, cutoff: f64) -> Self {
        let mut weights = structures.iter().flat_map(|structure| structure.weights);
        let is_weighted = weights.any(|weight| weight != 0.0 && weight != 1.0);
        let kept = vec![OnceLock::new(); structures.len()];
        Self { structures, cutoff, is_weighted, kept, kept_edges: Arc::default() }
    }

    /// The same structures for another cut-off, for which their geometry has been checked.
    #[doc(hidden)]
    pub fn set_cutoff(&mut self, cutoff: f64) {
        *self = Self::unchecked(std::mem::take(&mut self.structures), cutoff);
    }

    /// Refuses a structure whose neighbours cannot be found.
    #[doc(hidden)]
    pub fn check_geometry(structure: &Structure, cutoff: f64) -> Result<()> {
        ensure!(!structure.is_empty(), "there are no atoms");
        structure.neighbours(cutoff).map(drop)
    }

    /// For a batch that has so many `earlier` edges.
    fn neighbours(&self, sample: usize, earlier: usize) -> Result<Cow<'_, Neighbours>> {
        let (one, kept) = (&self.structures[sample], &self.kept[sample]);
        if let Some(kept) = kept.get().filter(|own| earlier + own.len() <= MOST_KEPT_EDGES / 8) {
            return Ok(Cow::Borrowed(kept));
        }
        let found = Neighbours::for_network(one.positions(), one.cell(), self.cutoff, earlier)?;
        // An atom takes as much as five edges, and the images of its cell as much as 80.
        let size = found.len() + 5 * one.len() + 80;
        if kept.get().is_none()
            && self.kept_edges.fetch_add(size, Relaxed) + size <= MOST_KEPT_EDGES
        {
            kept.get_or_init(|| found.clone());
        }
        Ok(Cow::Owned(found))
    }

    /// The structures, in order.
    pub fn structures(&self) -> &[Structure] {
        &self.structures
    }
}

impl Dataset for Structures {
    fn len(&self) -> usize {
        self.structures.len()
    }

    /// The targets are those of a potential's outputs, with NaN for what is not known or of weight 0.
    /// If there are other weights than 0 and 1, each target gains a last axis: its value and its weight.
    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        check_samples(samples, self.len())?;
        let chosen = || samples.iter().map(|&sample| &self.structures[sample]);
        let (mut numbers, mut members, mut edges) = (Vec::new(), Vec::new(), EdgeList::default());
        let (mut forces, mut stresses) = (Vec::<[f64; 3]>::new(), Vec::<[f64; 3]>::new());
        let (mut energies, mut per_atom) = (Vec::new(), Vec::new());
        for (&sample, member) in samples.iter().zip(0i64..) {
            let (structure, found) =
                (&self.structures[sample], self.neighbours(sample, edges.count())?);
            for (pair, vector) in found.iter() {
                edges.push(pair.map(|atom| atom + numbers.len()), vector);
            }
            numbers.extend_from_slice(structure.numbers());
            members.resize(numbers.len(), member);
            let (energy, own_forces, stress) = structure.labels();
            energies.push(energy);
            per_atom.push(energy / structure.len() as f64);
            forces.extend(own_forces);
            stresses.extend(stress);
        }
        let each =
            |value: fn(&Structure) -> f64| Tensor::vector(&Vec::from_iter(chosen().map(value)));
        let mut inputs = graph_inputs(&numbers, edges.tensors()).to_vec();
        inputs.extend([
            Tensor::vector(&members),
            each(|one| one.len() as f64),
            each(|one| one.cell().volume().unwrap_or(1.0)),
        ]);
        let target =
            |values: &[f64], shape: &[usize], label: usize, count: fn(&Structure) -> usize| {
                if !self.is_weighted {
                    return Tensor::new(values, shape);
                }
                let weights = chosen().flat_map(|one| repeat_n(one.weights[label], count(one)));
                let pairs =
                    Vec::from_iter(values.iter().zip(weights).map(|(&x, weight)| [x, weight]));
                Tensor::new(pairs.as_flattened(), [shape, &[2]].concat())
            };
        let targets = vec![
            target(&energies, &[samples.len()], 0, |_| 1)?,
            target(&per_atom, &[samples.len()], 0, |_| 1)?,
            target(forces.as_flattened(), &[forces.len(), 3], 1, |one| 3 * one.len())?,
            target(stresses.as_flattened(), &[samples.len(), 3, 3], 2, |_| 9)?,
        ];
        Ok(Batch::new(inputs, targets))
    }
}

/// The atomic numbers, the edges and their vectors.
pub(super) fn graph_inputs(numbers: &[usize], [edges, vectors]: [Tensor; 2]) -> [Tensor; 3] {
    let numbers = Vec::from_iter(numbers.iter().map(|&number| number as i64));
    [Tensor::vector(&numbers), edges, vectors]
}
