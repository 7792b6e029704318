//! Each thread's own way to the models that it uses, so that a warm call checks its handle without
//! writing to memory that other threads read.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tritonia::Result;

use crate::model::{MODELS, Model};
use crate::worker::Worker;

/// With more calling threads than this, some share a seat, and may find it cold.
const COUNT: usize = 512;

static SEATS: [Seat; COUNT] = [const { Seat(Mutex::new(None)) }; COUNT];
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

/// One thread's place, on cache lines of its own.
#[repr(align(128))]
struct Seat(Mutex<Option<Visits>>);

/// By handle. A visit is out of its place during a call, and the place goes when the model is freed.
type Visits = FxHashMap<usize, Option<Box<Visit>>>;

struct Visit {
    worker: Worker,
    /// Last, since the end of the last model gives back what workers have used.
    model: Arc<Model>,
}

impl Seat {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Option<Visits>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn take(&self, handle: *const Model) -> Result<Box<Visit>> {
        let mut visits = self.lock();
        if let Some(visit) = place(&mut visits, handle).and_then(Option::take) {
            return Ok(visit);
        }
        // Under the lock, so that `vacate` comes either before the search or after the new place.
        let model = MODELS.get(handle)?;
        visits.get_or_insert_default().insert(handle.addr(), None);
        Ok(Box::new(Visit { worker: Worker::default(), model }))
    }
}

#[inline]
fn place(visits: &mut Option<Visits>, handle: *const Model) -> Option<&mut Option<Box<Visit>>> {
    visits.as_mut()?.get_mut(&handle.addr())
}

/// Runs `body` with a model and this thread's worker for it.
#[inline]
pub fn visit(
    handle: *const Model,
    body: impl FnOnce(&Model, &mut Worker) -> Result<()>,
) -> Result<()> {
    thread_local! {
        static SEAT: usize = THREADS_SEEN.fetch_add(1, Relaxed) % COUNT;
    }
    let seat = &SEATS[SEAT.with(|&seat| seat)];
    let mut visit = seat.take(handle)?;
    let outcome = body(&visit.model, &mut visit.worker);
    if let Some(place) = place(&mut seat.lock(), handle) {
        *place = Some(visit);
    }
    outcome
}

/// Drops what every thread keeps for a handle that is no longer live. It waits for no call.
pub fn vacate(handle: *const Model) {
    for seat in SEATS.iter().take(THREADS_SEEN.load(Relaxed)) {
        let mut visits = seat.lock();
        visits.take_if(|visits| {
            visits.remove(&handle.addr());
            visits.is_empty()
        });
    }
}
