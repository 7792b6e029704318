//! Keeps the channels last from one convolution to the next, which is how XLA's kernels want them.
//!
//! Each value is still there with its channels on axis 1, and XLA drops the transposes that nothing reads.

use super::Emitter;
use crate::mlir::Array;

impl<'b> Emitter<'b> {
    /// Whether `x` was computed with its channels last.
    pub(super) fn is_turned(&self, x: Array<'b>) -> bool {
        self.turned.borrow().contains_key(&x.id)
    }

    pub(super) fn channels_last(&self, x: Array<'b>) -> Array<'b> {
        let known = self.turned.borrow().get(&x.id).copied();
        known.unwrap_or_else(|| x.move_axis(1, x.rank() - 1))
    }

    pub(super) fn channels_first(&self, turned: Array<'b>) -> Array<'b> {
        let x = turned.move_axis(turned.rank() - 1, 1);
        self.turned.borrow_mut().insert(x.id, turned);
        x
    }

    /// What `f` gives for `operands`, which it is given with their channels last if that `is_wanted`.
    pub(super) fn turned_if<const N: usize>(
        &self,
        is_wanted: bool,
        operands: &[Array<'b>],
        f: impl FnOnce(&[Array<'b>]) -> [Array<'b>; N],
    ) -> [Array<'b>; N] {
        if !is_wanted {
            return f(operands);
        }
        f(&Vec::from_iter(operands.iter().map(|&x| self.channels_last(x))))
            .map(|y| self.channels_first(y))
    }
}
