//! Sums, extremes and running sums along axes.

mod accumulate;
mod passes;
mod rows;
mod scan;

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::kernel::{elements, elements_mut};
use crate::{ElementType, InstructionSet, Kernel, Outcome, Reads, Reduction, Team, Writes};
pub use accumulate::accumulate;
use passes::{FindPass, Pass, PassLoop, plain_pass};
pub(crate) use rows::{RowLoop, row_loop};
pub use scan::{arg_max, cumulative_sum};

/// The input elements that are worth handing to another thread.
const TASK_ELEMENTS: usize = 1 << 15;
/// How many terms an accumulator takes before it starts afresh, which bounds rounding error.
pub(crate) const RUN_TERMS: usize = 64;

/// The kernel that reduces the dense array of `shape` over `axes`.
///
/// # Panics
/// For a sum of booleans.
pub fn reduce(
    isa: InstructionSet,
    element: ElementType,
    reduction: Reduction,
    shape: &[usize],
    axes: &[usize],
) -> Box<dyn Kernel> {
    use Reduction::{Max, Min, Sum};
    let lanes = isa.lanes_and_registers::<f32>().0;
    let passes = plan(shape, axes, lanes);
    match (element, reduction) {
        (ElementType::F32, _) => boxed::<f32>(passes, isa.dispatch(FindPass(reduction))),
        (ElementType::F64, _) => boxed::<f64>(passes, isa.dispatch(FindPass(reduction))),
        (ElementType::I64, Sum) => boxed(passes, plain_pass!(0, i64::wrapping_add)),
        (ElementType::I64, Max) => boxed(passes, plain_pass!(i64::MIN, i64::max)),
        (ElementType::I64, Min) => boxed(passes, plain_pass!(i64::MAX, i64::min)),
        (ElementType::Bool, Max) => boxed(passes, plain_pass!(0, u8::max)),
        (ElementType::Bool, Min) => boxed(passes, plain_pass!(1, u8::min)),
        (ElementType::Bool, Sum) => panic!("booleans have no sum"),
    }
}

type Passes = SmallVec<[Pass; 3]>;

/// Passes that each shorten the longest run of reduced axes, until none is left.
fn plan(shape: &[usize], axes: &[usize], lanes: usize) -> Passes {
    let mut groups: SmallVec<[(usize, bool); 6]> =
        shape.iter().enumerate().map(|(axis, &len)| (len, axes.contains(&axis))).collect();
    let size = |groups: &[(usize, bool)]| groups.iter().map(|group| group.0).product::<usize>();
    let len = size(&groups);
    let mut passes = Passes::new();
    if len > 0 {
        loop {
            groups.retain(|group| group.0 > 1);
            groups.dedup_by(|next, group| {
                group.0 *= if next.1 == group.1 { next.0 } else { 1 };
                next.1 == group.1
            });
            let reduced = (0..groups.len()).filter(|&at| groups[at].1);
            let Some(at) = reduced.max_by_key(|&at| groups[at].0) else { break };
            let (outer, inner) = (size(&groups[..at]), size(&groups[at + 1..]));
            // Narrow rows are taken several at a time, as one that fills the vectors.
            let narrow = (2..2 * lanes).contains(&inner) && groups[at].0 >= RUN_TERMS * lanes / 2;
            let side_by_side =
                if narrow { lanes.min(1 << groups[at].0.trailing_zeros()) } else { 1 };
            let (length, inner) = (groups[at].0 / side_by_side, inner * side_by_side);
            let chunk = RUN_TERMS * if inner == 1 { 4 * lanes } else { 2 };
            let chunks = length.div_ceil(chunk);
            groups[at].0 = chunks * side_by_side;
            passes.push(Pass { outer, length, inner, chunk, chunks });
        }
    }
    if passes.is_empty() {
        // Each result has one term, or none.
        groups.retain(|group| !group.1);
        passes.push(Pass {
            outer: 1,
            length: len.min(1),
            inner: size(&groups),
            chunk: 1,
            chunks: 1,
        });
    }
    passes
}

fn boxed<T: Pod + Send + Sync>(passes: Passes, run: PassLoop<T>) -> Box<dyn Kernel> {
    Box::new(Reduce { passes, run })
}

/// Every pass but the last leaves its results in scratch, one after another.
struct Reduce<T> {
    passes: Passes,
    run: PassLoop<T>,
}

impl<T: Pod + Send + Sync> Kernel for Reduce<T> {
    fn scratch_bytes(&self, _threads: usize) -> usize {
        self.passes.iter().rev().skip(1).map(|pass| pass.results() * size_of::<T>()).sum()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let mut from = inputs[0];
        let (mut spare, mut output) = (scratch, &mut *outputs[0]);
        for (number, pass) in self.passes.iter().enumerate() {
            let room = if number + 1 == self.passes.len() { &mut output } else { &mut spare };
            let to;
            (to, *room) = std::mem::take(room).split_at_mut(pass.results() * size_of::<T>());
            let terms = pass.outer * pass.length * pass.inner;
            self.run_pass(pass, elements(from, terms), elements_mut(to, pass.results()), team);
            from = to;
        }
        Ok(())
    }
}

impl<T: Send + Sync> Reduce<T> {
    fn run_pass(&self, pass: &Pass, from: &[T], to: &mut [T], team: Team<'_>) {
        if team.threads() > 1 && from.len() >= 2 * TASK_ELEMENTS {
            let results = TASK_ELEMENTS / pass.chunk.min(pass.length);
            let results = results.next_multiple_of(pass.inner.min(results));
            team.run_chunks(to, results, |task, to, _| (self.run)(pass, from, task * results, to));
        } else if !to.is_empty() {
            (self.run)(pass, from, 0, to);
        }
    }
}
