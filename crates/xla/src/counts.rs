//! How much a thread has compiled and copied.

use std::cell::Cell;

/// What [`counted`] finds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Programs that were compiled, or found on disk.
    pub programs: usize,
    /// Bytes copied to the device.
    pub uploaded: usize,
    /// Bytes copied from it.
    pub downloaded: usize,
    /// Arrays whose memory a program was given for its results.
    pub donated: usize,
}

thread_local! {
    static COUNTS: Cell<Counts> = Cell::default();
}

pub(crate) fn count(change: impl FnOnce(&mut Counts)) {
    let mut counts = COUNTS.get();
    change(&mut counts);
    COUNTS.set(counts);
}

/// What `body` gives, and what it does on this thread's devices.
pub fn counted<T>(body: impl FnOnce() -> T) -> (T, Counts) {
    COUNTS.take();
    (body(), COUNTS.get())
}
