//! Properties of convolution windows that hold for any value of the free lengths.

use tritonia_core::Dim;
use tritonia_core::graph::{ConvAxis, Margin};
use tritonia_core::internal::current;

pub(super) fn is_empty(margin: &Margin) -> bool {
    margin.before.is(0) && margin.after.is(0)
}

/// The cells from a kernel's first tap to its last.
pub(super) fn span(axis: &ConvAxis) -> Dim {
    (&axis.taps - 1) * axis.dilation + 1
}

/// The cells from the first window's first tap to the last window's last.
pub(super) fn reach(axis: &ConvAxis) -> Dim {
    (&axis.output - 1) * axis.stride + span(axis)
}

/// Whether this much padding after the data gives the axis its number of outputs, at every size.
pub(super) fn ends_with(axis: &ConvAxis, after: i64) -> bool {
    (&axis.input + &axis.before + after - span(axis)) / axis.stride + 1 == axis.output
}

/// A width for which [`ends_with`] holds: that before the data, if it can be.
pub(super) fn end_padding(axis: &ConvAxis) -> Option<i64> {
    let least = current(&(reach(axis) - &axis.before - &axis.input)).max(0);
    let mut widths = axis.before.known().into_iter().chain((least..).take(axis.stride));
    widths.find(|&after| ends_with(axis, after))
}
