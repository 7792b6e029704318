//! Shared state that a forked child can go on using.
//!
//! A child has only the thread that forked, so a lock that another thread held is never released,
//! and a `LazyLock` that another was filling is never filled. Nothing here waits on either.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// Differs between a process and its forked children, once any [`PerProcess`] has a value.
#[inline]
pub fn generation() -> usize {
    GENERATION.load(Relaxed)
}

#[cfg(unix)]
fn count_forks() {
    use std::sync::atomic::{AtomicBool, Ordering::Release};
    static COUNTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }
    // Threads that race here both register, and a fork that counts twice does no harm.
    if !COUNTING.load(Acquire) {
        // SAFETY: the handler only adds to an atomic, which a child may do straight after a fork.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        COUNTING.store(status == 0, Release);
    }
}

/// A value that is made at its first use in each process. A child never drops its parent's.
pub struct PerProcess<T> {
    /// The value of the first process to use it. It lies here, so that a static leaves nothing allocated.
    first: OnceLock<T>,
    /// The generation of that process, the only one that may wait for `first`.
    owner: AtomicUsize,
    /// The value of the latest of its descendants.
    latest: AtomicPtr<Stamped<T>>,
}

const NO_OWNER: usize = usize::MAX;

struct Stamped<T> {
    generation: usize,
    value: T,
}

impl<T> PerProcess<T> {
    /// Without a value yet.
    pub const fn new() -> Self {
        let (owner, latest) = (AtomicUsize::new(NO_OWNER), AtomicPtr::new(null_mut()));
        Self { first: OnceLock::new(), owner, latest }
    }

    /// This process's value, or else what `make` gives, which is shown an ancestor's if there is
    /// one. Threads that race may each run `make`, and all get the same result.
    #[inline]
    pub fn get_or_make(&self, make: impl FnOnce(Option<&T>) -> T) -> &T {
        match self.first.get() {
            Some(own) if self.owner.load(Relaxed) == generation() => own,
            _ => self.new_or_in_child(make),
        }
    }

    #[cold]
    fn new_or_in_child(&self, make: impl FnOnce(Option<&T>) -> T) -> &T {
        #[cfg(unix)]
        count_forks();
        let owner = self.owner.compare_exchange(NO_OWNER, generation(), AcqRel, Acquire);
        if owner.err().is_none_or(|owner| owner == generation()) {
            return self.first.get_or_init(|| make(None));
        }
        let seen = self.latest.load(Acquire);
        // SAFETY: a value that was published is freed only when `self` is dropped.
        let value = match unsafe { seen.as_ref() } {
            Some(own) if own.generation == generation() => return &own.value,
            inherited => make(inherited.map(|it| &it.value).or(self.first.get())),
        };
        let new = Box::into_raw(Box::new(Stamped { generation: generation(), value }));
        let winner = self.latest.compare_exchange(seen, new, AcqRel, Acquire).err().unwrap_or(new);
        if winner != new {
            // SAFETY: it came from a box just now, and no other thread has seen it.
            drop(unsafe { Box::from_raw(new) });
        }
        // SAFETY: it was published, so it lives as long as `self`.
        unsafe { &(*winner).value }
    }
}

impl<T: Default> PerProcess<Mutex<T>> {
    /// Locks a cache. A child takes over its parent's, or starts afresh if that was in use.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let own = self.get_or_make(|inherited| {
            let unused = inherited.and_then(|mutex| mutex.try_lock().ok());
            Mutex::new(unused.map_or_else(T::default, |mut cache| std::mem::take(&mut *cache)))
        });
        own.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if *self.owner.get_mut() != generation() {
            std::mem::forget(std::mem::take(&mut self.first));
        }
        let latest = *self.latest.get_mut();
        // SAFETY: the pointer came from a box, and nothing borrows from `self` any more. An
        // ancestor's value is left alone, since the fork may have caught it half changed.
        unsafe {
            if latest.as_ref().is_some_and(|it| it.generation == generation()) {
                drop(Box::from_raw(latest));
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_child_takes_over_a_free_cache_and_replaces_a_locked_one() {
        let [free, locked] = [const { PerProcess::<Mutex<usize>>::new() }; 2];
        *free.lock() = 7;
        let mut held = locked.lock();
        *held = 8;
        let mut status = -1;
        // SAFETY: the child only uses the two caches, and leaves without running destructors.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(20);
                libc::_exit(i32::from((*free.lock(), *locked.lock()) != (7, 0)));
            }
            assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child);
        }
        assert_eq!((status, *free.lock(), *held), (0, 7, 8));
    }
}
