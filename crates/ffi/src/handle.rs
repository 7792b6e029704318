//! What all kinds of handle have in common.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tritonia::{checked, with_threads};
use tritonia_core::internal::release_caches;

use crate::call::{Outcome, Status, given, guarded, require};

static TENANTS: AtomicUsize = AtomicUsize::new(0);

/// The last field of a handle. When no handle is left, the library gives back its memory and threads.
pub struct Tenancy(());

impl Tenancy {
    pub fn begin() -> Self {
        TENANTS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        if TENANTS.fetch_sub(1, Relaxed) == 1 {
            release_caches();
        }
    }
}

/// Makes a handle, on the calling thread alone, and gives it to the caller.
pub fn hand_over<T>(
    place: Option<&mut *mut T>,
    name: &str,
    make: impl FnOnce() -> Outcome<T>,
) -> Status {
    guarded(|| {
        let place = given(place, name)?;
        *place = std::ptr::null_mut();
        // What a failed attempt has cached goes too.
        let _tenancy = Tenancy::begin();
        *place = Box::into_raw(Box::new(with_threads(1, || checked(|| Ok(make())))??));
        Ok(())
    })
}

/// # Safety
/// `handle` is null or from [`hand_over`], and nothing uses it any more.
pub unsafe fn free<T>(handle: *mut T) {
    guarded(|| {
        // SAFETY: as the caller vouches.
        drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
        Ok(())
    });
}

pub fn thread_count(count: i32) -> Outcome<usize> {
    require!((1..=1024).contains(&count), "the threads must be from 1 to 1024, not {count}");
    Ok(count as usize)
}
