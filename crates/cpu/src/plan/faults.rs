//! Runs tasks that may fail, and reports the same failure on any number of threads.

use std::sync::{Mutex, PoisonError};

use tritonia_kernels::{Fault, Outcome, Team};

/// As [`Team::run_with_scratch`]. Gives the fault of the earliest task that has one.
pub(super) fn try_tasks(
    team: Team<'_>,
    tasks: usize,
    (scratch, per_worker): (&mut [u8], usize),
    work: impl Fn(usize, &mut [u8]) -> Outcome + Sync,
) -> Outcome {
    let earliest = Mutex::new(None::<(usize, Fault)>);
    team.run_with_scratch(tasks, scratch, per_worker, |task, scratch| {
        if let Err(fault) = work(task, scratch) {
            let mut earliest = earliest.lock().unwrap_or_else(PoisonError::into_inner);
            *earliest = earliest.take().filter(|&(other, _)| other < task).or(Some((task, fault)));
        }
    });
    earliest.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), |it| Err(it.1))
}
