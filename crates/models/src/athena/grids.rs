//! The cards that work on channels over a grid: convolution, pooling, padding and batch norm.

use tritonia_core::{Pad, Padding, Result, Tensor, Window, bail, ensure};
use tritonia_io::formats::text::excerpt;
use tritonia_learn::nn::{BatchNorm, Conv, PadAxes, Pool};

use super::assembly::{FLOAT, Value, filled};
use super::card::{Card, Keys, Part};

/// The card's number of spatial axes, which must be that of `x`.
pub(super) fn axes(card: &Card, x: &Value) -> Result<usize> {
    let (axes, row) = (card.family().1, x.row());
    ensure!(row.len() == axes + 1, "needs channels and {axes} spatial axes, not the shape {row:?}");
    Ok(axes)
}

fn margins(keys: &Keys, axes: usize) -> Result<(Vec<(usize, usize)>, Pad)> {
    let mode = match keys.text("METHOD")? {
        "same" | "zero" | "constant" | "const" | "full" | "valid" | "none" => Pad::ZERO,
        "circular" | "circ" => Pad::Circular,
        "reflection" | "reflect" | "refl" => Pad::Reflect,
        "replication" | "replicate" | "repl" | "copy" => Pad::Replicate,
        other => bail!("unknown padding `METHOD` {}", excerpt(other)),
    };
    Ok((keys.per_axis("PADDING", axes)?.into_iter().map(|width| (width, width)).collect(), mode))
}

pub(super) fn pad(card: &Card, x: &Value) -> Result<PadAxes> {
    let (widths, mode) = margins(&card.keys, axes(card, x)?)?;
    Ok(PadAxes::new(widths, mode))
}

pub(super) fn conv(card: &Card, x: &Value) -> Result<Conv> {
    let (keys, axes) = (&card.keys, axes(card, x)?);
    let (filters, kernel) = (keys.size("NUM_FILTERS")?, keys.per_axis("KERNEL_SIZE", axes)?);
    let mut blueprint = Conv::blueprint(filters, &kernel)
        .stride(keys.per_axis("STRIDE", axes)?)
        .dilation(keys.per_axis("DILATION", axes)?);
    if keys.has("PADDING") || keys.has("METHOD") {
        let (widths, mode) = margins(keys, axes)?;
        blueprint = blueprint.padding(Padding::Widths(widths.into())).padding_mode(mode);
    }
    // athena stores and applies the bias whatever `USE_BIAS` says.
    let shape = [&[filters, x.row()[0]], &kernel[..]].concat();
    let parts = vec![Part::array("weight", shape), Part::array("bias", [filters])];
    filled(&blueprint, &[x], card.parameters("WEIGHTS", parts)?)
}

pub(super) fn pool(card: &Card, x: &Value, kind: fn(Window) -> Pool) -> Result<Pool> {
    let (keys, axes) = (&card.keys, axes(card, x)?);
    Ok(kind(Window::new(keys.per_axis("POOL_SIZE", axes)?).stride(keys.per_axis("STRIDE", axes)?)))
}

pub(super) fn batch_norm(card: &Card, x: &Value) -> Result<BatchNorm> {
    let keys = &card.keys;
    let (channels, given) = (keys.size("NUM_CHANNELS")?, x.row()[0]);
    ensure!(channels == given, "`NUM_CHANNELS` is {channels}, but its input has {given}");
    let mut parameters = card.parameters("GAMMA", vec![Part::array("weight", [channels])])?;
    parameters.extend(card.parameters("BETA", vec![Part::array("bias", [channels])])?);
    // athena predicts with the statistics that it started from, and saves only their initialisers.
    for (path, key) in [
        ("running_mean", "MOVING_MEAN_INITIALISER"),
        ("running_var", "MOVING_VARIANCE_INITIALISER"),
    ] {
        let value = match keys.text(key)? {
            "zeros" => 0.0,
            "ones" => 1.0,
            other => bail!(
                "the running statistics are not stored, and `{key}` is {}, from which they \
                 cannot be made again: only `zeros` and `ones` can",
                excerpt(other)
            ),
        };
        parameters.push((path.into(), Tensor::full([channels], value, FLOAT)));
    }
    let mut blueprint = BatchNorm::blueprint().epsilon(keys.real("EPSILON")?);
    // athena's momentum is the share that is kept. Its default, 0, would keep one batch alone.
    let kept = keys.real("MOMENTUM")?;
    if kept != 0.0 {
        blueprint = blueprint.momentum(1.0 - kept);
    }
    filled(&blueprint, &[x], parameters)
}
