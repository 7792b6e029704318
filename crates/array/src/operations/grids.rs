//! Padding, convolution and pooling.

use tritonia_core::internal::current;
use tritonia_core::{Convolution, Pad, Padding, Result, Tensor, Window, bail, ensure};

use crate::argument::Argument;
use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::One;
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    (
        "avg_pool",
        One(|c| Ok(c.operand(0, Kind::Float)?.avg_pool(&window(c)?.count_padding(c.flag(7)?)))),
    ),
    ("conv", One(|c| convolve(c, Tensor::conv))),
    ("conv_transpose", One(|c| convolve(c, Tensor::conv_transpose))),
    ("max_pool", One(|c| Ok(c.operand(0, Kind::Float)?.max_pool(&window(c)?)))),
    ("pad", One(pad)),
];

/// By NumPy's name, or by PyTorch's.
fn mode(argument: &Argument) -> Result<Pad> {
    let name = if let Argument::Text(name) = argument { name.as_str() } else { "" };
    Ok(match name {
        "constant" | "zeros" => Pad::ZERO,
        "edge" | "replicate" => Pad::Replicate,
        "reflect" => Pad::Reflect,
        "symmetric" => Pad::Symmetric,
        "wrap" | "circular" => Pad::Circular,
        _ => bail!("the mode is constant, edge, reflect, symmetric or wrap, not {argument}"),
    })
}

/// What comes before and after each axis, from one value, one pair, or either for each axis.
fn sides(argument: &Argument, rank: usize) -> Result<Vec<[&Argument; 2]>> {
    let is_nested = argument.items().iter().any(|item| matches!(item, Argument::List(_)));
    let axes = if is_nested { argument.items() } else { std::slice::from_ref(argument) };
    let fits = axes.len() == rank || axes.len() == 1;
    ensure!(fits, Shape: "{} pairs do not fit an array of {rank} axes", axes.len());
    let pairs = axes.iter().cycle().take(rank).map(|axis| match axis.items() {
        [both] => Ok([both, both]),
        [before, after] => Ok([before, after]),
        _ => bail!(Shape: "expected a number, or a pair for before and after, not {axis}"),
    });
    pairs.collect()
}

/// `x, widths, mode, constants`
fn pad(c: &Call) -> Result<Tensor> {
    let (mut x, mode) = (c.array(0)?, mode(c.get(2))?);
    let (widths, constants) = (sides(c.get(1), x.rank())?, sides(c.get(3), x.rank())?);
    let is_zero =
        |constant: &&Argument| constant.number().map_or(!c.has(3), |number| number == 0.0);
    for (axis, ([before, after], constants)) in (0..).zip(widths.into_iter().zip(constants)) {
        let widths = (c.checked_length(before.whole()?)?, c.checked_length(after.whole()?)?);
        if widths.0.is(0) && widths.1.is(0) {
            continue;
        }
        let can_extend = mode == Pad::ZERO || current(&x.dim(axis)) > 0;
        ensure!(can_extend, Shape: "only a constant can extend axis {axis}, which is empty");
        x = if mode != Pad::ZERO || constants.iter().all(is_zero) {
            x.pad(axis, widths, mode)
        } else {
            let block = |constant, width| -> Result<Tensor> {
                let mut shape = x.dims();
                shape[axis as usize] = width;
                Ok(c.cast(constant, x.dtype())?.broadcast_to(shape))
            };
            Tensor::concat(
                [&block(constants[0], widths.0)?, &x, &block(constants[1], widths.1)?],
                axis,
            )
        };
    }
    Ok(x)
}

fn sizes(argument: &Argument) -> Result<Vec<usize>> {
    let sizes = argument.wholes()?;
    let fit = sizes.iter().all(|size| (0..=i32::MAX.into()).contains(&current(size)));
    ensure!(fit, "sizes must be from 0 to 2^31, not {sizes:?}");
    Ok(sizes.iter().map(|size| size.get()).collect())
}

/// A name, a width, or for each axis a width or a pair.
fn padding(argument: &Argument) -> Result<Padding> {
    let pair = |axis: &Argument| match sizes(axis)?[..] {
        [both] => Ok((both, both)),
        [before, after] => Ok((before, after)),
        _ => bail!("the padding of an axis is a width or a pair of widths, not {axis}"),
    };
    Ok(match argument {
        Argument::Text(name) if name == "valid" => Padding::Valid,
        Argument::Text(name) if name == "same" => Padding::Same,
        Argument::Text(name) if name == "full" => Padding::Full,
        Argument::Text(_) => bail!("the padding is valid, same, full or widths, not {argument}"),
        _ => Padding::Widths(argument.items().iter().map(pair).collect::<Result<Vec<_>>>()?.into()),
    })
}

fn modes(argument: &Argument) -> Result<Vec<Pad>> {
    argument.items().iter().map(mode).collect()
}

/// `x, weight, stride, padding, dilation, modes, groups, output padding`
fn convolve(c: &Call, f: fn(&Tensor, &Tensor, &Convolution) -> Tensor) -> Result<Tensor> {
    let [x, weight] = c.operands([0, 1], Kind::Float)?;
    let groups = c.integer(6, 1)?;
    ensure!(groups > 0, "there must be at least one group, not {groups}");
    let options = Convolution::new()
        .stride(sizes(c.get(2))?)
        .padding(padding(c.get(3))?)
        .dilation(sizes(c.get(4))?)
        .padding_mode(modes(c.get(5))?)
        .groups(groups as usize)
        .output_padding(if c.has(7) { sizes(c.get(7))? } else { vec![0] });
    Ok(f(&x, &weight, &options))
}

/// Of `x, size, stride, padding, dilation, modes, whether a last window may hang over`.
fn window(c: &Call) -> Result<Window> {
    Ok(Window::new(sizes(c.get(1))?)
        .stride(sizes(c.get(if c.has(2) { 2 } else { 1 }))?)
        .padding(padding(c.get(3))?)
        .dilation(sizes(c.get(4))?)
        .padding_mode(modes(c.get(5))?)
        .ceil(c.flag(6)?))
}
