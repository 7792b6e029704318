//! When a loss has risen so far that a run has diverged.

/// A loss that ends this many times above its start is suspect.
pub const DIVERGENCE_FACTOR: f64 = 10.0;

/// Whether `end` is more than `factor` times `start`, or as far above a negative `start`.
pub fn is_above(end: f64, start: f64, factor: f64) -> bool {
    !end.is_finite() || end - start > (factor - 1.0) * start.abs()
}

/// Whether a loss is more than half the `blank` one, which takes no training. From a start near
/// zero, mere noise raises a loss many times over and leaves the result good.
pub(in crate::train) fn is_no_better(loss: f64, blank: f64) -> bool {
    let is_better = blank.is_finite() && loss < blank - 0.5 * blank.abs();
    !is_better
}
