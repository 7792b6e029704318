//! Whether this process is one of several that `mpirun` or `srun` has started.

use std::env;

use crate::Result;
use crate::train::Ranks;

/// Where the launchers of Open MPI, of MPICH and its relatives, and of Slurm put their count.
const COUNT_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The ranks of a job, and the cores that are this one's.
#[derive(Default)]
pub struct Launch {
    pub ranks: Ranks,
    pub cores: Option<usize>,
}

/// The number of processes, and the variable that gives it.
fn declared() -> Option<(usize, &'static str)> {
    COUNT_VARIABLES.iter().find_map(|&name| Some((env::var(name).ok()?.parse().ok()?, name)))
}

#[cfg(not(feature = "mpi"))]
pub fn join() -> Result<Launch> {
    match declared() {
        Some((count @ 2.., variable)) => tritonia_core::bail!(
            "this is one of {count} processes from mpirun or srun (says {variable}), but this \
             tritonia was built without MPI: install it with `--features mpi`, or pass --no-mpi \
             if each process has a job of its own"
        ),
        _ => Ok(Launch::default()),
    }
}

#[cfg(feature = "mpi")]
pub fn join() -> Result<Launch> {
    // Starting MPI takes time, and may fail outside a launcher. PMIx alone declares no count.
    if declared().map_or_else(|| env::var_os("PMIX_RANK").is_none(), |(count, _)| count < 2) {
        return Ok(Launch::default());
    }
    let ranks = Ranks::new(crate::train::Mpi::world()?);
    if let Some((count, variable)) = declared() {
        tritonia_core::ensure!(
            ranks.size() > 1,
            "this is one of {count} processes (says {variable}), but MPI finds no others: start \
             tritonia with the launcher of the MPI library that it was built with"
        );
    }
    let cores = ranks.together(|| own_cores(&ranks))?;
    Ok(Launch { ranks, cores: Some(cores) })
}

/// The cores that this process may use, divided among the ranks that may use the same ones.
#[cfg(feature = "mpi")]
fn own_cores(ranks: &Ranks) -> Result<usize> {
    use std::hash::{DefaultHasher, Hash, Hasher};

    // Where the system does not say how ranks are bound, all on one machine share its cores.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let allowed = status.lines().find(|line| line.starts_with("Cpus_allowed_list"));
    let mut hasher = DefaultHasher::new();
    (crate::train::Mpi::machine()?, allowed).hash(&mut hasher);
    let place = (hasher.finish() >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64;
    let sharers = ranks.gather(place)?.into_iter().filter(|&other| other == place).count();
    Ok((std::thread::available_parallelism()?.get() / sharers).max(1))
}
