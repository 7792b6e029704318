//! A thread's setting that holds for the length of a call.

use std::cell::Cell;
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
