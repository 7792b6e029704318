//! What all kinds of handle have in common.
//!
//! A handle has the type of a pointer, but is only a number that is looked up, and that is never
//! given out again. So one that has been freed is an error, and leads to no memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tritonia::{Error, ErrorKind, Result, checked, with_threads};
use tritonia_core::ensure;
use tritonia_core::internal::{release_caches, untraced};

use crate::call::{Status, guarded, non_null};

/// The difference between consecutive handles, which keeps them aligned as C expects of pointers.
pub(crate) const STEP: usize = 16;

static LIVE_HANDLES: AtomicUsize = AtomicUsize::new(0);

/// Counts the live handles. When the last goes, the library releases its caches and threads. It
/// must be a handle's last field, so that the others are dropped before that.
pub struct LiveHandle(());

impl LiveHandle {
    pub fn new() -> Self {
        LIVE_HANDLES.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for LiveHandle {
    fn drop(&mut self) {
        if LIVE_HANDLES.fetch_sub(1, Relaxed) == 1 {
            release_caches();
        }
    }
}

/// The live handles of one kind. A call holds an `Arc`, so another thread may free the handle
/// meanwhile.
pub struct Handles<T> {
    kind: &'static str,
    live: RwLock<FxHashMap<usize, Arc<T>>>,
}

impl<T> Handles<T> {
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, live: RwLock::new(FxHashMap::with_hasher(FxBuildHasher)) }
    }

    /// Makes a handle, on the calling thread alone, and gives it to the caller.
    pub fn create(
        &self,
        place: Option<&mut *mut T>,
        name: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Status {
        self.create_on_all_threads(place, name, || with_threads(1, || checked(make)))
    }

    /// The same, on as many threads as the process may use.
    pub fn create_on_all_threads(
        &self,
        place: Option<&mut *mut T>,
        name: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Status {
        // All kinds share the counter, so that a potential is never taken for a model.
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 20);
        guarded(|| {
            let place = non_null(place, name)?;
            *place = std::ptr::null_mut();
            // If `make` fails and no handle is live, this releases what it has cached.
            let _live = LiveHandle::new();
            let made = Arc::new(untraced(|| checked(make))?);
            let number = NEXT.fetch_add(STEP, Relaxed);
            self.live.write().unwrap_or_else(PoisonError::into_inner).insert(number, made);
            *place = std::ptr::without_provenance_mut(number);
            Ok(())
        })
    }

    pub fn get(&self, handle: *const T) -> Result<Arc<T>> {
        let kind = self.kind;
        ensure!(!handle.is_null(), Argument: "`{kind}` is null");
        let live = self.live.read().unwrap_or_else(PoisonError::into_inner);
        let stale = || {
            Error::of(ErrorKind::Argument, format_args!("`{kind}` has been freed, or is no {kind}"))
        };
        live.get(&handle.addr()).cloned().ok_or_else(stale)
    }

    /// Ends a handle, if it is live.
    pub fn remove(&self, handle: *const T) -> Option<Arc<T>> {
        let mut live = self.live.write().unwrap_or_else(PoisonError::into_inner);
        let removed = live.remove(&handle.addr());
        if live.is_empty() {
            live.shrink_to_fit();
        }
        removed
    }
}

pub fn thread_count(count: i32) -> Result<usize> {
    ensure!((1..=1024).contains(&count), Argument: "the threads must be from 1 to 1024, not {count}");
    Ok(count as usize)
}
