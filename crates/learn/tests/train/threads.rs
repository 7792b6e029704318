//! Several ranks, as threads that add their values through channels.

use std::fmt::Debug;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use tritonia::train::Communicator;
use tritonia::{Error, Result, with_threads};

/// Only a fault in the trainer makes a rank wait this long.
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Thread {
    pub rank: usize,
    to: Vec<Sender<Vec<f64>>>,
    from: Vec<Receiver<Vec<f64>>>,
}

impl Communicator for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.to.len()
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.to.iter().try_for_each(|to| to.send(values.to_vec())).map_err(Error::new)?;
        values.fill(0.0);
        for from in &self.from {
            let terms = from.recv_timeout(TIMEOUT).map_err(Error::new)?;
            assert_eq!(terms.len(), values.len());
            values.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        Ok(())
    }
}

/// What `body` gives on each of `size` ranks. A panic is an error.
pub fn on_ranks<T: Send>(size: usize, body: impl Fn(Thread) -> Result<T> + Sync) -> Vec<Result<T>> {
    let mut ranks: Vec<_> =
        (0..size).map(|rank| Thread { rank, to: Vec::new(), from: Vec::new() }).collect();
    for pair in 0..size * size {
        let (to, from) = channel();
        ranks[pair / size].to.push(to);
        ranks[pair % size].from.push(from);
    }
    thread::scope(|scope| {
        let start = |rank| scope.spawn(|| with_threads(1, || body(rank)));
        let threads: Vec<_> = ranks.into_iter().map(start).collect();
        threads.into_iter().map(|each| each.join().unwrap_or(Err(Error::new("panic")))).collect()
    })
}

/// The same, where all ranks must end with the same bits.
pub fn agreed<T: Send + PartialEq + Debug>(
    size: usize,
    body: impl Fn(Thread) -> Result<T> + Sync,
) -> T {
    let mut ends: Vec<_> = on_ranks(size, body).into_iter().map(Result::unwrap).collect();
    assert!(ends.iter().all(|end| *end == ends[0]), "the ranks have drifted apart: {ends:?}");
    ends.remove(0)
}
