//! Each thread's own way to the models that it uses, so that a warm call checks its handle without
//! writing to memory that other threads read.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tritonia::Result;

use crate::model::{MODELS, Model};
use crate::worker::Worker;

/// With more calling threads than this, some share a shard, and may find it cold.
const COUNT: usize = 512;

static SHARDS: [Shard; COUNT] = [const { Shard(Mutex::new(None)) }; COUNT];
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

/// One thread's slot, on cache lines of its own.
#[repr(align(128))]
struct Shard(Mutex<Option<Entries>>);

/// By handle. A entry is out of its slot during a call, and the slot goes when the model is freed.
type Entries = FxHashMap<usize, Option<Box<Entry>>>;

struct Entry {
    worker: Worker,
    /// Last, since the end of the last model gives back what workers have used.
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
        // Under the lock, so that `evict` comes either before the search or after the new slot.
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
