//! Version stamps, by which the Fortran module detects a stale copy of a network.
//!
//! Fortran can copy a variable bit for bit, so that two variables hold one handle. Each change of a
//! model gives a new stamp to the model and to the variable that made the change. A variable with
//! an older stamp stands for weights that no longer exist.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::call::guarded;
use crate::handle::STEP;
use crate::model::{MODELS, Model};
use crate::worker_cache::with_worker;

/// The latest stamp of any handle in each hash bucket. A variable that is as new as its bucket is
/// up to date, so most calls need not look their model up.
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
        // The variable is stamped first: a thread that is predicting with it must never see it
        // older than its model.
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
