//! The thread pools that are kept between calls.

use std::sync::{Arc, Mutex};

use tritonia_ir::fork::{PerProcess, generation};
use tritonia_kernels::{Pool, Team};

const MOST_POOLS: usize = 4;

static POOLS: PerProcess<Mutex<Vec<Arc<SharedPool>>>> = PerProcess::new();

/// A pool, which a forked child neither uses nor joins: its threads stayed in the parent.
pub(crate) struct SharedPool {
    pool: Option<Pool>,
    pub(crate) threads: usize,
    generation: usize,
}

impl SharedPool {
    /// The pool for this many threads. The last few are kept alive.
    pub(crate) fn of(threads: usize) -> Arc<Self> {
        let mut pools = POOLS.lock();
        if let Some(pool) = pools.iter().find(|it| it.threads == threads && !it.is_inherited()) {
            return Arc::clone(pool);
        }
        let pool = Some(Pool::new(threads));
        pools.truncate(MOST_POOLS - 1);
        pools.insert(0, Arc::new(Self { pool, threads, generation: generation() }));
        Arc::clone(&pools[0])
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.generation != generation()
    }

    pub(crate) fn team(&self) -> Team<'_> {
        self.pool.as_ref().filter(|_| !self.is_inherited()).map_or(Team::serial(), Pool::team)
    }
}

impl Drop for SharedPool {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.pool.take());
        }
    }
}

/// Ends the threads of each pool that is not in use.
pub fn drop_pools() {
    *POOLS.lock() = Vec::new();
}
