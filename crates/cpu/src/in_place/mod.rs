//! Replaces arrays with an elementwise function of themselves: all of them, or else none.
//!
//! This is an optimiser's update, which memory bounds. The arrays are overwritten as the work goes,
//! once intervals prove that every result will be finite. Where they cannot, as when a run diverges,
//! all results are kept aside and checked first.

mod chunks;
mod interval;
mod pass;

use chunks::Chunk;
use interval::{Interval, Proof};
use pass::Pass;
use rustc_hash::FxHashMap;
use tritonia_ir::backend::Mode;
use tritonia_ir::graph::Graph;
use tritonia_ir::{DType, Result};
pub use tritonia_kernels::AdamLoop;
use tritonia_kernels::{Disjoint, Team, UpdateLoops};

use crate::backend::plan;
use crate::plan::buffers::Buffers;
use crate::plan::{Bound, Plan, profile};
use crate::settings;

/// An elementwise function that is applied to many sets of arrays.
///
/// A set is some arrays that change, and one of their length that is only read.
pub struct InPlace {
    work: Work,
    /// Each holds one of the changing arrays of every set. It is empty while they are unknown.
    intervals: Vec<Interval>,
    proof: Option<Proof>,
}

/// The function, and the chunks for sets of some lengths.
struct Work {
    function: Function,
    dtype: DType,
    loops: UpdateLoops,
    /// How many arrays of a set change.
    width: usize,
    sizes: Vec<usize>,
    chunks: Vec<Chunk>,
}

enum Function {
    Adam(AdamLoop),
    /// With a binding for each size of chunk. Its results go to the workspace, and are copied back.
    Plan(Plan, FxHashMap<usize, Bound>),
}

impl InPlace {
    /// For a lowered graph in one float type. It takes the changing vectors, the one that is read
    /// and any numbers, and gives the changing ones. Symbol 0 is their length.
    ///
    /// If it is the update of `adam`, a loop of its own computes it.
    pub fn new(graph: Graph, adam: Option<AdamLoop>) -> Result<Self> {
        let function = match adam {
            Some(adam) => Function::Adam(adam),
            None => Function::Plan(plan(&graph, Mode::Training)?, FxHashMap::default()),
        };
        let (dtype, width) = (graph.inputs[0].dtype, graph.outputs.len());
        let loops = UpdateLoops::new(settings::instruction_set()?, dtype.element_type());
        let work = Work { function, dtype, loops, width, sizes: Vec::new(), chunks: Vec::new() };
        Ok(Self { work, intervals: Vec::new(), proof: Proof::new(&graph) })
    }

    /// Says that the changing arrays may not be what the last run has left.
    pub fn forget_values(&mut self) {
        self.intervals.clear();
    }

    /// Applies the function to each set, whose `changing` arrays follow one another.
    ///
    /// If the first array of some set would not be finite, nothing changes, and this gives the
    /// earliest such set.
    pub fn run<'a>(
        &mut self,
        mut changing: impl Iterator<Item = Result<&'a mut [u8]>>,
        read: impl Iterator<Item = Result<&'a [u8]>>,
        numbers: &[f64],
    ) -> Result<Option<usize>> {
        let (mut shared, mut reads) = (Buffers::new(), Buffers::new());
        changing.try_for_each(|array| array.map(|array| shared.push(Disjoint::new(array))))?;
        for array in read {
            reads.push(array?);
        }
        profile::as_one_kernel("update in place", || {
            settings::with_team(|team| self.run_on(&shared, &reads, numbers, team))
        })
    }

    fn run_on(
        &mut self,
        changing: &[Disjoint<u8>],
        read: &[&[u8]],
        numbers: &[f64],
        team: Team,
    ) -> Result<Option<usize>> {
        let Self { work, intervals, proof } = self;
        let sizes = read.iter().map(|array| array.len());
        if !sizes.clone().eq(work.sizes.iter().copied()) {
            work.lay_out(sizes.collect());
            intervals.clear();
        }
        let pass = Pass { work, changing, read, numbers, team };
        let (Some(proof), Some(of_read)) = (proof, pass.interval(work.width)) else {
            intervals.clear();
            return pass.check_and_overwrite();
        };
        let mut prove = |known: &[Interval]| {
            proof.attempt(|number| match number.checked_sub(work.width) {
                None => known.get(number).copied(),
                Some(0) => Some(of_read),
                Some(later) => Interval::around([numbers[later - 1]]),
            })
        };
        // Intervals widen with each run, until the arrays are measured again.
        let measured = || Vec::from_iter((0..work.width).map_while(|array| pass.interval(array)));
        let is_proved = prove(intervals).or_else(|| prove(&measured())).is_some();
        intervals.clear();
        if !is_proved {
            return pass.check_and_overwrite();
        }
        pass.overwrite()?;
        intervals.extend(proof.outputs());
        Ok(None)
    }
}

impl Work {
    #[cold]
    fn lay_out(&mut self, sizes: Vec<usize>) {
        (self.chunks, self.sizes) = (chunks::chunks(&sizes), sizes);
        if let Function::Plan(plan, bindings) = &mut self.function {
            bindings.clear();
            for &Chunk { bytes, .. } in &self.chunks {
                bindings.entry(bytes).or_insert_with(|| plan.bind(&[bytes / self.dtype.size()]));
            }
        }
    }
}
