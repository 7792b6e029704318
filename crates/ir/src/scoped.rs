//! A thread's setting that holds for the length of a call.

use std::cell::{Cell, RefCell};
use std::thread::LocalKey;

/// Runs `body` with `setting` at `value`. The old value comes back also when an error unwinds.
pub fn scoped<T: Copy, R>(
    setting: &'static LocalKey<Cell<T>>,
    value: T,
    body: impl FnOnce() -> R,
) -> R {
    struct Restore<T: Copy + 'static>(&'static LocalKey<Cell<T>>, T);
    impl<T: Copy> Drop for Restore<T> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(setting, setting.replace(value));
    body()
}

/// The same for a value that is not `Copy`: the old one comes back when this is dropped.
pub struct Replaced<T: 'static>(&'static LocalKey<RefCell<Option<T>>>, Option<T>);

impl<T> Replaced<T> {
    /// Puts `value` in `slot`.
    #[inline]
    pub fn new(slot: &'static LocalKey<RefCell<Option<T>>>, value: Option<T>) -> Self {
        Self(slot, slot.replace(value))
    }

    /// What the value has become.
    #[inline]
    pub fn finish(self) -> T {
        self.0.take().expect("the slot was given a value")
    }
}

impl<T> Drop for Replaced<T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1.take());
    }
}
