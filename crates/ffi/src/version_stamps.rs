//! Tells the Fortran module which of its variables still stand for their models.
//!
//! Fortran can copy a variable bit for bit. So each variable holds the stamp of its model's latest
//! change, and one whose stamp is older is a copy of weights that are gone.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::call::guarded;
use crate::handle::STEP;
use crate::model::{MODELS, Model};
use crate::worker_cache::with_worker;

/// The latest stamp among the handles that share a place here. It spares nearly every call a search.
static LATEST: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

fn latest(model: *const Model) -> &'static AtomicU64 {
    &LATEST[model.addr() / STEP % LATEST.len()]
}

/// Gives a new stamp to a variable and its model.
#[unsafe(no_mangle)]
extern "C" fn tritonia_fortran_stamp(model: *const Model, stamp: &AtomicU64) {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    guarded(|| {
        let (found, new) = (MODELS.get(model)?, NEXT.fetch_add(1, SeqCst));
        // The variable's first, since other threads may be predicting with it.
        for place in [stamp, &found.stamp, latest(model)] {
            place.fetch_max(new, SeqCst);
        }
        Ok(())
    });
}

/// Whether the model has changed since the variable got its stamp.
#[unsafe(no_mangle)]
extern "C" fn tritonia_fortran_is_outdated(model: *const Model, stamp: &AtomicU64) -> bool {
    let is_newer = |other: &AtomicU64| other.load(SeqCst) > stamp.load(SeqCst);
    let mut is_outdated = is_newer(latest(model));
    if is_outdated {
        guarded(|| {
            with_worker(model, |model, _| {
                is_outdated = is_newer(&model.stamp);
                Ok(())
            })
        });
    }
    is_outdated
}
