//! Checks of a layer's input, with messages in the layer's own terms.

use std::fmt::Debug;

use tritonia_core::{Dim, Result, Tensor, ensure};

/// Requires `[.., features]`.
pub(super) fn expect_features(x: &Tensor, features: impl Into<Dim>) -> Result<()> {
    let features = features.into();
    let fits = x.rank() > 0 && x.dim(-1).matches(&features);
    ensure!(fits, Shape: "needs {features} features on the last axis, not shape {:?}", x.dims());
    Ok(())
}

/// Requires `[batch, channels, ..]`.
pub(super) fn expect_channels(x: &Tensor, channels: impl Into<Dim>) -> Result<()> {
    let channels = channels.into();
    let fits = x.rank() > 1 && x.dim(1).matches(&channels);
    ensure!(fits, Shape: "needs [batch, channels, ..] with {channels} channels, not {:?}", x.dims());
    Ok(())
}

/// The lengths of `[batch, channels, lengths..]`, of which there must be one or more.
pub(super) fn spatial_lengths(x: &Tensor) -> Result<Vec<Dim>> {
    ensure!(x.rank() > 2, Shape: "needs [batch, channels, lengths..], not {:?}", x.dims());
    Ok(x.dims().split_off(2))
}

/// One entry for each spatial axis, from as many or from one that they share.
pub(super) fn for_each_axis<T: Copy + Debug>(
    entries: &[T],
    axes: usize,
    what: &str,
) -> Result<Vec<T>> {
    let all = if let [shared] = entries { vec![*shared; axes] } else { entries.to_vec() };
    ensure!(
        all.len() == axes,
        Shape: "{what} {entries:?} does not suit an input with {axes} spatial axes"
    );
    Ok(all)
}

/// `[channels]` shaped to broadcast against `x`, `[batch, channels, ..]`.
pub(super) fn per_channel(values: &Tensor, x: &Tensor) -> Tensor {
    values.reshape([values.count()].into_iter().chain((2..x.rank()).map(|_| 1.into())))
}
