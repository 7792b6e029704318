//! Per-thread caches of workers, by model handle.
//!
//! A warm call finds its model here, and so takes no lock that other threads take: the shared table
//! of handles would bounce one cache line between all calling cores.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tritonia::Result;

use crate::model::{MODELS, Model};
use crate::worker::Worker;

/// Threads get shards in turn. With more calling threads than this, some share one, and may have to
/// compile again.
const COUNT: usize = 512;

static SHARDS: [Shard; COUNT] = [const { Shard(Mutex::new(None)) }; COUNT];
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

/// One thread's cache, aligned so that no two share a cache line.
#[repr(align(128))]
struct Shard(Mutex<Option<Entries>>);

/// By handle. During a call the entry is taken out and its slot stays, unless the model is freed
/// meanwhile: the entry is then dropped, not put back.
type Entries = FxHashMap<usize, Option<Box<Entry>>>;

struct Entry {
    worker: Worker,
    /// Dropped after the worker, since freeing the last model releases the caches that workers
    /// return their memory to.
    model: Arc<Model>,
}

impl Shard {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Option<Entries>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn take(&self, handle: *const Model) -> Result<Box<Entry>> {
        let mut entries = self.lock();
        if let Some(entry) = slot(&mut entries, handle).and_then(Option::take) {
            return Ok(entry);
        }
        // Looked up under the lock, so that `evict` cannot run between the look-up and the
        // insertion.
        let model = MODELS.get(handle)?;
        entries.get_or_insert_default().insert(handle.addr(), None);
        Ok(Box::new(Entry { worker: Worker::default(), model }))
    }
}

#[inline]
fn slot(entries: &mut Option<Entries>, handle: *const Model) -> Option<&mut Option<Box<Entry>>> {
    entries.as_mut()?.get_mut(&handle.addr())
}

/// Runs `body` with a model and this thread's worker for it.
#[inline]
pub fn with_worker(
    handle: *const Model,
    body: impl FnOnce(&Model, &mut Worker) -> Result<()>,
) -> Result<()> {
    thread_local! {
        static SHARD: usize = THREADS_SEEN.fetch_add(1, Relaxed) % COUNT;
    }
    let shard = &SHARDS[SHARD.with(|&shard| shard)];
    let mut entry = shard.take(handle)?;
    let outcome = body(&entry.model, &mut entry.worker);
    if let Some(slot) = slot(&mut shard.lock(), handle) {
        *slot = Some(entry);
    }
    outcome
}

/// Drops what every thread keeps for a handle that is no longer live. It waits for no call.
pub fn evict(handle: *const Model) {
    for shard in SHARDS.iter().take(THREADS_SEEN.load(Relaxed)) {
        let mut entries = shard.lock();
        entries.take_if(|entries| {
            entries.remove(&handle.addr());
            entries.is_empty()
        });
    }
}
