//! Several processes that train one model.

#[cfg(feature = "mpi")]
mod mpi;
mod protocol;
mod values;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use tritonia_core::ensure;
use tritonia_core::graph::AllReduce;
use tritonia_core::peers::with_peers;

use protocol::Group;

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
use tritonia_core::Result;

/// Joins the processes, or ranks, that train one model: see
/// [`Trainer::communicator`](super::Trainer::communicator).
///
/// With the feature `mpi`, `Mpi` is one. It is called only from the thread that trains.
pub trait Communicator: Send {
    /// This rank's number, counted from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// Replaces each value with its sum over the ranks, as `MPI_Allreduce` does.
    ///
    /// All ranks call it with the same length, and must get the same bits. If a rank has died, it
    /// must fail or end the process, rather than wait.
    fn sum(&self, values: &mut [f64]) -> Result<()>;
}

impl<C: Communicator + Sync + ?Sized> Communicator for Arc<C> {
    fn rank(&self) -> usize {
        C::rank(self)
    }

    fn size(&self) -> usize {
        C::size(self)
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        C::sum(self, values)
    }
}

/// The ranks of a run. The default is this process alone, for which nothing is ever sent.
///
/// Every rank must make the same calls in the same order, inside [`Ranks::together`].
///
/// ```
/// let ranks = tritonia::train::Ranks::default();
/// assert_eq!(ranks.together(|| ranks.gather(2.5))?, [2.5]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Ranks(Option<Arc<Group>>);

impl Ranks {
    /// The processes that `communicator` joins.
    pub fn new(communicator: impl Communicator + 'static) -> Self {
        Self((communicator.size() > 1).then(|| Arc::new(Group::new(Box::new(communicator)))))
    }

    /// This rank's number, counted from 0.
    pub fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |group| group.rank())
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(1, |group| group.size())
    }

    /// Whether this is the rank that writes.
    pub fn is_first(&self) -> bool {
        self.rank() == 0
    }

    /// This rank's run of `count` items. Earlier ranks get the longer runs, and some may be empty.
    #[doc(hidden)]
    pub fn share(&self, count: usize) -> Range<usize> {
        let (each, extra) = (count / self.size(), count % self.size());
        let start = |rank: usize| rank * each + rank.min(extra);
        start(self.rank())..start(self.rank() + 1)
    }

    /// Runs `body` on each rank. If it fails or panics on any, all return one error: the others
    /// learn of it at their next exchange, so none is left waiting.
    pub fn together<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        match &self.0 {
            Some(group) => group.together(body),
            None => body(),
        }
    }

    /// Replaces each value with its sum over the ranks.
    pub fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |group| group.sum(values))
    }

    /// Whether any rank says yes.
    pub fn any(&self, yes: bool) -> Result<bool> {
        self.0.as_ref().map_or(Ok(yes), |group| group.any(yes))
    }

    /// Each rank's value, in their order.
    pub fn gather(&self, own: f64) -> Result<Vec<f64>> {
        let mut all = vec![0.0; self.size()];
        all[self.rank()] = own;
        self.sum(&mut all).map(|()| all)
    }

    /// Fails unless all ranks have the same named settings, and start after as many `steps`.
    pub(crate) fn agree_on_run(&self, settings: &[(&str, String)], steps: u64) -> Result<()> {
        let Some(group) = &self.0 else { return Ok(()) };
        for (what, own) in settings {
            let first = group.text_of_first(own)?;
            ensure!(first == *own, "{what} is {own}, but on rank 0 it is {first}");
        }
        let first = self.gather(steps as f64)?[0];
        ensure!(
            first == steps as f64,
            "it starts after step {steps}, and rank 0 after step {first}: the checkpoint must be \
             on a file system that all ranks see"
        );
        Ok(())
    }

    /// Runs `body` as this rank's part of one batch: batch norm sees all the parts, and random draws
    /// are those of the whole. A part that does not `count` adds nothing to any sum.
    pub(crate) fn as_part<T>(&self, counts: bool, body: impl FnOnce() -> T) -> T {
        if self.0.is_none() {
            return body();
        }
        let ranks = self.clone();
        let exchange = move |kind, values: &mut [f64]| {
            if !counts {
                values.fill(0.0);
            }
            match kind {
                AllReduce::Total => ranks.sum(values),
                AllReduce::Earlier => values.iter_mut().try_for_each(|value| {
                    *value = ranks.gather(*value)?[..ranks.rank()].iter().sum();
                    Ok(())
                }),
            }
        };
        with_peers(Rc::new(exchange), body)
    }
}
