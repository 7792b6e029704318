//! Whether this process is one of several that `mpirun` or `srun` has started.

use std::env;

use crate::train::Ranks;
use crate::{Error, Result};

/// Where the launchers of Open MPI, and of MPICH and its relatives, put their count.
const COUNT_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// Without those, a variable shows that there are others if it is at least this. Slurm may have
/// started only a launcher, and `mpiexec -pmi-port` and PMIx keep their count behind a socket.
const SIGNS: [(&str, usize); 5] = [
    ("SLURM_STEP_NUM_TASKS", 2),
    ("MPI_LOCALNRANKS", 2),
    ("PMI_ID", 1),
    ("PMI_RANK", 1),
    ("PMIX_RANK", 1),
];

/// These limit the threads of each rank. A scheduler's other variables are for a whole machine.
#[cfg(feature = "mpi")]
const RANK_SHARES: [&str; 2] = ["OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"];

/// The ranks of a job, and the cores that are this one's.
#[derive(Default)]
pub struct Launch {
    pub ranks: Ranks,
    pub cores: Option<usize>,
}

fn number(variable: &str) -> Option<usize> {
    env::var(variable).ok()?.parse().ok()
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some()
}

fn counted() -> Option<&'static str> {
    COUNT_VARIABLES.into_iter().find(|name| number(name).is_some())
}

/// The variable which shows that this process is not alone, with its value.
fn company() -> Option<String> {
    let signs = counted().map_or(SIGNS.to_vec(), |name| vec![(name, 2)]);
    signs.into_iter().find_map(|(name, least)| {
        number(name).filter(|&value| value >= least).map(|value| format!("{name}={value}"))
    })
}

#[cfg(not(feature = "mpi"))]
pub fn join() -> Result<Launch> {
    // Nothing here can ask the port, so only a count for this machine speaks for a lone process.
    let is_untold = is_set("PMI_PORT") && counted().is_none() && !is_set("MPI_LOCALNRANKS");
    match company().or(is_untold.then(|| "PMI_PORT".into())) {
        Some(variable) => Err(Error::new(format_args!(
            "this is one of several processes from mpirun or srun (says {variable}), but this \
             tritonia was built without MPI: install it with `--features mpi`, or pass --no-mpi \
             if each process has a job of its own"
        ))),
        None => Ok(Launch::default()),
    }
}

#[cfg(feature = "mpi")]
pub fn join() -> Result<Launch> {
    // Starting MPI takes time, and may fail outside a launcher. But without a count, only MPI can
    // tell the first rank of the others.
    let is_uncounted = counted().is_none()
        && (is_set("PMI_PORT") || is_set("PMIX_RANK") && !is_set("SLURM_STEP_NUM_TASKS"));
    if company().is_none() && !is_uncounted {
        return Ok(Launch::default());
    }
    let ranks = Ranks::new(crate::train::Mpi::world()?);
    if let Some(variable) = company().filter(|_| ranks.size() == 1) {
        return Err(Error::new(format_args!(
            "this is one of several processes (says {variable}), but MPI finds no others: start \
             tritonia with the launcher of the MPI library that it was built with"
        )));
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
    let is_per_rank = RANK_SHARES.into_iter().any(is_set);
    let bound = std::thread::available_parallelism()?.get();
    Ok(share(bound, crate::threads()?, is_per_rank, sharers))
}

/// One rank's part of the cores that it is `bound` to with others. A scheduler has `granted` at
/// most those, to each rank or to all of them together.
#[cfg(any(feature = "mpi", test))]
fn share(bound: usize, granted: usize, is_per_rank: bool, sharers: usize) -> usize {
    let own = if is_per_rank { granted } else { granted / sharers };
    own.min(bound / sharers).max(1)
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn ranks_keep_to_a_scheduler_s_share() {
        assert_eq!(share(64, 64, false, 4), 16);
        assert_eq!(share(64, 16, false, 4), 4);
        assert_eq!(share(64, 2, true, 4), 2);
        assert_eq!(share(8, 8, true, 4), 2);
        assert_eq!(share(2, 2, false, 3), 1);
    }
}
