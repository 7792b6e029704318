//! The network's arrays for one block, and the compiled plans that run on them.

use tritonia_core::graph::Op;
use tritonia_core::internal::{elements, is_on_a_device, prepare};
use tritonia_core::{Device, Prepared, Result, Tensor, compile, device, memory, threads};
use tritonia_models::program::Body;
use tritonia_neighbours::vector::Vector;

use super::Potential;

/// The edges in a block of a local model, for each thread. Its arrays then stay in cache.
const LOCAL_EDGES: usize = 4000;
/// A deeper model computes the shells around a block twice, so it takes this share of the memory
/// limit, up to this many bytes.
const DEEP_MEMORY: (f64, f64) = (0.125, 2e9);
/// Sizes change slowly in a simulation, so it seldom meets more.
const MOST_PLANS: usize = 48;

#[derive(Default)]
pub(super) struct Arrays {
    pub numbers: Vec<i64>,
    /// The senders, which the receivers join before a run.
    pub edges: Vec<i64>,
    pub receivers: Vec<i64>,
    pub vectors: Vec<Vector>,
    pub counted: Vec<bool>,
    pub energies: Vec<f64>,
    pub uncertainties: Vec<f64>,
    pub slopes: Vec<Vector>,
}

impl Arrays {
    pub fn clear(&mut self) {
        [&mut self.numbers, &mut self.edges, &mut self.receivers].into_iter().for_each(Vec::clear);
        self.vectors.clear();
        self.counted.clear();
    }

    /// Fills up to so many atoms and edges. The new edges are at the cut-off, and on the last atom.
    fn pad(&mut self, [atoms, edges]: [usize; 2], cutoff: f64) {
        self.numbers.resize(atoms, self.numbers[0]);
        self.counted.resize(atoms, false);
        self.vectors.resize(edges, [cutoff, 0.0, 0.0]);
        self.receivers.resize(edges, atoms as i64 - 1);
        self.edges.resize(edges, atoms as i64 - 1);
        self.edges.extend_from_slice(&self.receivers);
        self.energies.resize(atoms, 0.0);
        self.uncertainties.resize(atoms, 0.0);
        self.slopes.resize(edges, [0.0; 3]);
    }

    /// With a last atom for the padding, and no length of 1, which would get a plan of its own.
    fn least_sizes(&self) -> [usize; 2] {
        [self.numbers.len() + 1, self.vectors.len().max(2)]
    }

    fn tensors(&self) -> [Tensor; 4] {
        let edges = Tensor::vector(&self.edges).reshape([2, self.vectors.len()]);
        let (numbers, counted) = (Tensor::vector(&self.numbers), Tensor::vector(&self.counted));
        [numbers, edges, Tensor::matrix(&self.vectors), counted]
    }

    /// Records the potential for this block alone.
    pub fn run(&mut self, potential: &Potential) -> Result<()> {
        self.pad(self.least_sizes(), potential.cutoff);
        let inputs = self.tensors();
        let results = compile(|| potential.block_results(&inputs))?;
        let places =
            [&mut self.energies[..], &mut self.uncertainties, self.slopes.as_flattened_mut()];
        (places.into_iter().zip(&results))
            .try_for_each(|(place, result)| elements(result).map(|own| place.copy_from_slice(own)))
    }
}

/// The plans of one potential, for a few sizes that blocks are padded to.
#[derive(Default)]
pub(super) struct Plans(Vec<(([usize; 2], Device), Prepared)>);

/// The next of 16 sizes between two powers of 2. A power of 2 itself would crowd a few sets of the cache.
fn rounded_up(size: usize, least_step: usize) -> usize {
    let step = (size.next_power_of_two() / 32).max(least_step);
    size.next_multiple_of(step) + if size > 512 { 16 } else { 0 }
}

impl Plans {
    /// Allocates nothing for a size that it has met.
    pub fn run(&mut self, potential: &Potential, arrays: &mut Arrays) -> Result<()> {
        let [atoms, edges] = arrays.least_sizes();
        let sizes = [rounded_up(atoms, 2), rounded_up(edges, 16)];
        arrays.pad(sizes, potential.cutoff);
        let key = (sizes, device()?);
        match self.0.iter().position(|(own, _)| *own == key) {
            Some(found) => self.0[..=found].rotate_right(1),
            None => {
                let plan = prepare(&arrays.tensors(), |inputs| potential.block_results(inputs))?;
                self.0.truncate(MOST_PLANS - 1);
                self.0.insert(0, (key, plan));
            }
        }
        let Arrays { numbers, edges, vectors, counted, energies, uncertainties, slopes, .. } =
            arrays;
        self.0[0].1.run_slices(
            &[
                numbers[..].into(),
                edges[..].into(),
                vectors.as_flattened().into(),
                counted[..].into(),
            ],
            &mut [
                (&mut energies[..]).into(),
                (&mut uncertainties[..]).into(),
                slopes.as_flattened_mut().into(),
            ],
        )
    }
}

impl Potential {
    /// How many edges a block's core may have.
    pub(super) fn edges_in_block(&self) -> Result<usize> {
        let bytes = (memory::limit()? * DEEP_MEMORY.0).min(DEEP_MEMORY.1);
        let most = (bytes / *self.edge_bytes.get_or_init(|| self.bytes_per_edge())) as usize;
        let cached = LOCAL_EDGES * threads()?;
        Ok(if self.depth == 1 && !is_on_a_device() { most.min(cached) } else { most }.max(1))
    }

    /// Roughly: the results of the network's products and sums, and as much again for their gradients.
    fn bytes_per_edge(&self) -> f64 {
        const NEIGHBOURS: usize = 32;
        let Body::Recorded(recording) = self.network.body() else { return 1e4 };
        let nodes = recording.function().graph().nodes.iter().filter(|node| {
            matches!(node.op, Op::MatMul | Op::SparseProduct(_) | Op::Gather(_) | Op::Scatter(..))
        });
        let growth = |ty: &tritonia_core::graph::Type| {
            ty.bytes_at(&[2, 2 * NEIGHBOURS]).saturating_sub(ty.bytes_at(&[1, NEIGHBOURS]))
        };
        let bytes: usize = nodes.flat_map(|node| &node.types).map(growth).sum();
        200.0 + 2.0 * bytes as f64 / NEIGHBOURS as f64
    }
}
