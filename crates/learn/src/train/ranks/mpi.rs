//! The communicator on MPI.

use std::thread::{self, ThreadId};

use mpi::collective::SystemOperation;
use mpi::environment::{self, Threading, Universe};
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives as _, FromRaw as _};
use tritonia_core::{Result, bail, ensure};

use super::Communicator;

/// MPI counts in 32 bits, and a piece is copied before it is sent.
const MOST_VALUES: usize = 1 << 22;

/// A [`Communicator`] on MPI. It needs the feature `mpi`.
///
/// It works on a duplicate of the communicator that it is made from, so its messages never meet
/// yours. Drop it before you finalise MPI. To use one for several trainers, put it in an `Arc`.
///
/// MPI is called only from the thread that made this. On another, a run that uses it fails, and
/// dropping it frees nothing.
pub struct Mpi {
    /// The duplicate, and then what finalises MPI if this started it. They are dropped in order.
    handles: Option<(SimpleCommunicator, Option<Universe>)>,
    owner: ThreadId,
    rank: usize,
    size: usize,
}

// SAFETY: the handles are used and dropped only on the thread that made them.
unsafe impl Send for Mpi {}
// SAFETY: as above.
unsafe impl Sync for Mpi {}

impl Drop for Mpi {
    fn drop(&mut self) {
        if thread::current().id() != self.owner {
            std::mem::forget(self.handles.take());
        }
    }
}

impl Mpi {
    fn new(ranks: SimpleCommunicator, universe: Option<Universe>) -> Self {
        let (rank, size) = (ranks.rank() as usize, ranks.size() as usize);
        Self { handles: Some((ranks, universe)), owner: thread::current().id(), rank, size }
    }

    /// All the ranks of the job, which must all call this.
    ///
    /// Unless your program has started MPI, this starts it, and finalises it when it is dropped.
    pub fn world() -> Result<Self> {
        ensure!(!environment::is_finalized(), "MPI has been finalised, and cannot start again");
        let started = mpi::initialize_with_threading(Threading::Funneled);
        let ranks = SimpleCommunicator::world().duplicate();
        Ok(Self::new(ranks, started.map(|(universe, _)| universe)))
    }

    /// The ranks of your own communicator, which must all call this.
    ///
    /// The handle is Fortran's, which has the same type in every MPI library: `MPI_Comm_c2f(comm)`
    /// in C, and `comm%MPI_VAL` with `mpi_f08`.
    ///
    /// # Safety
    /// `handle` must stand for a live intra-communicator, or for `MPI_COMM_NULL`, which is an error.
    pub unsafe fn from_fortran_handle(handle: i32) -> Result<Self> {
        let is_running = environment::is_initialized() && !environment::is_finalized();
        ensure!(is_running, "MPI is not running: call `MPI_Init` first");
        // SAFETY: MPI is running, and the caller vouches for the handle. The duplicate is a live
        // communicator that nothing else owns, as `from_raw` requires.
        let ranks = unsafe {
            let (given, mut own) = (ffi::RSMPI_Comm_f2c(handle), ffi::RSMPI_COMM_NULL);
            ensure!(given != own, "the communicator is `MPI_COMM_NULL`");
            let status = ffi::MPI_Comm_dup(given, &mut own);
            ensure!(status == 0, "`MPI_Comm_dup` has failed with the code {status}");
            // The `mpi` crate reads no status, so a failure must not return to it.
            ffi::MPI_Comm_set_errhandler(own, ffi::RSMPI_ERRORS_ARE_FATAL);
            SimpleCommunicator::from_raw(own)
        };
        Ok(Self::new(ranks, None))
    }

    /// The name of this rank's machine.
    pub fn machine() -> Result<String> {
        environment::processor_name().map_err(tritonia_core::Error::new)
    }
}

impl Communicator for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        let is_owner = thread::current().id() == self.owner;
        let Some((ranks, _)) = self.handles.as_ref().filter(|_| is_owner) else {
            bail!(Argument: "an `Mpi` works only on the thread that made it: make it where the run is");
        };
        for piece in values.chunks_mut(MOST_VALUES) {
            ranks.all_reduce_into(&piece.to_vec()[..], piece, SystemOperation::sum());
        }
        Ok(())
    }
}
