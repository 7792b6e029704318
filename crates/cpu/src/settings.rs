//! How plans run: on how many threads, and with which instructions.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::Arc;

use tritonia_ir::environment::variable;
use tritonia_ir::fork::PerProcess;
use tritonia_ir::{Error, Result, scoped};
use tritonia_kernels::{InstructionSet, Team};

use crate::pools::SharedPool;

const THREADS_VARIABLE: &str = "TRITONIA_THREADS";
const SIMD_VARIABLE: &str = "TRITONIA_SIMD";
/// Where a job is told its share of a node: by OpenMP's convention, and by Slurm, PBS, Torque, Grid
/// Engine and LSF. A scheduler does not always bind the job to that share.
const SHARE_VARIABLES: [&str; 7] = [
    "OMP_NUM_THREADS",
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "PBS_NUM_PPN",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
];
const MOST_THREADS: usize = 1024;

// What the calling thread has chosen. `None` leaves it to the environment.
thread_local! {
    static THREADS: Cell<Option<usize>> = const { Cell::new(None) };
    static INSTRUCTION_SET: Cell<Option<InstructionSet>> = const { Cell::new(None) };
}

/// Runs `body` with the tensor work of this thread spread over `count` threads, itself included.
///
/// Results have the same bits for any count. The count is held to the range from 1 to 1024.
pub fn with_threads<T>(count: usize, body: impl FnOnce() -> T) -> T {
    scoped(&THREADS, Some(count.clamp(1, MOST_THREADS)), body)
}

/// The names of the instruction sets that this processor runs, from `scalar` to the best.
pub fn instruction_sets() -> Vec<&'static str> {
    InstructionSet::available().iter().map(|isa| isa.name()).collect()
}

/// Runs `body` with the kernels of one of the [`instruction_sets`], and panics for any other name.
pub fn with_instruction_set<T>(name: &str, body: impl FnOnce() -> T) -> T {
    scoped(&INSTRUCTION_SET, Some(named(name).expect("the processor runs this set")), body)
}

fn named(name: &str) -> Option<InstructionSet> {
    InstructionSet::available().into_iter().find(|isa| isa.name() == name)
}

/// The number of threads in use: that of [`with_threads`], or else the variable
/// `TRITONIA_THREADS`, or else one for each core that the process may use, up to what
/// `OMP_NUM_THREADS` or a scheduler allows.
pub fn threads() -> Result<usize> {
    static DEFAULT: PerProcess<Result<usize>> = PerProcess::new();
    let read = || {
        let Some(text) = variable(THREADS_VARIABLE) else {
            let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
            return Ok(share_of(cores, variable));
        };
        text.parse().ok().filter(|count| (1..=MOST_THREADS).contains(count)).ok_or_else(|| {
            Error::new(format_args!(
                "{THREADS_VARIABLE} must be from 1 to {MOST_THREADS}, not `{text}`"
            ))
        })
    };
    THREADS.get().map_or_else(|| DEFAULT.get_or_make(|_| read()).clone(), Ok)
}

fn share_of(cores: usize, variable: impl Fn(&str) -> Option<String>) -> usize {
    // OpenMP lists a count for each level of nesting.
    let share = |name| variable(name)?.split(',').next()?.trim().parse().ok().map(NonZero::get);
    SHARE_VARIABLES.into_iter().filter_map(share).fold(cores.min(MOST_THREADS), usize::min)
}

pub(crate) fn instruction_set() -> Result<InstructionSet> {
    static DEFAULT: PerProcess<Result<InstructionSet>> = PerProcess::new();
    let read = || {
        let Some(name) = variable(SIMD_VARIABLE) else { return Ok(InstructionSet::best()) };
        named(&name).ok_or_else(|| {
            let names = instruction_sets().join(", ");
            Error::new(format_args!("{SIMD_VARIABLE} is `{name}`, but this processor runs {names}"))
        })
    };
    INSTRUCTION_SET.get().map_or_else(|| DEFAULT.get_or_make(|_| read()).clone(), Ok)
}

/// The pool for the current number of threads.
pub(crate) fn pool() -> Result<Arc<SharedPool>> {
    threads().map(SharedPool::of)
}

/// Runs `body` with the team of that pool. One thread needs none, and so takes no lock.
pub(crate) fn with_team<T>(body: impl FnOnce(Team) -> Result<T>) -> Result<T> {
    match threads()? {
        1 => body(Team::serial()),
        threads => body(SharedPool::of(threads).team()),
    }
}

#[cfg(test)]
mod tests {
    use super::share_of;

    #[test]
    fn the_default_count_of_threads_keeps_to_a_scheduler_s_share() {
        let count = |set: &[(&str, &str)]| {
            share_of(64, |name| Some(set.iter().find(|(own, _)| *own == name)?.1.to_owned()))
        };
        assert_eq!(count(&[]), 64);
        assert_eq!(count(&[("SLURM_CPUS_ON_NODE", "16"), ("SLURM_CPUS_PER_TASK", "4")]), 4);
        assert_eq!(count(&[("NSLOTS", "256")]), 64);
        assert_eq!(count(&[("OMP_NUM_THREADS", "8,2")]), 8);
        assert_eq!(count(&[("OMP_NUM_THREADS", "0"), ("NCPUS", "all")]), 64);
    }
}
