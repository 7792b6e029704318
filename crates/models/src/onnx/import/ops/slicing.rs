//! Operators that shorten or lengthen axes.

use tritonia_core::internal::current;
use tritonia_core::{DType, Dim, Pad, Result, Tensor, bail, ensure};

use crate::onnx::import::interpreter::Rule::{Many, One};
use crate::onnx::import::interpreter::lengths::{LONGEST_AXIS, fix, is_negative, manageable};
use crate::onnx::import::interpreter::{Call, OperatorTable};

pub(super) const OPERATORS: OperatorTable =
    &[("Pad", One(pad)), ("SequenceAt", One(part)), ("Slice", One(slice)), ("Split", Many(split))];

fn slice(n: &Call) -> Result<Tensor> {
    let mut x = n.input(0)?;
    let (Some(starts), Some(ends)) = (n.list("starts", 1)?, n.list("ends", 2)?) else {
        bail!("the starts or the ends are missing");
    };
    let count = starts.len();
    let axes = n.axes(3, x.rank())?.unwrap_or_else(|| (0..count).collect());
    let steps = if n.given(4).is_some() { n.setting::<i64>(4)? } else { vec![1; count] };
    let equal = [ends.len(), axes.len(), steps.len()] == [count; 3];
    ensure!(equal, "the starts, ends, axes and steps differ in number");
    for (i, step) in steps.into_iter().enumerate() {
        ensure!(step != 0, "the step must not be 0");
        let (axis, step) = (axes[i] as isize, step.clamp(-LONGEST_AXIS, LONGEST_AXIS));
        let length = manageable(x.dim(axis));
        let (start, end) = if step > 0 {
            (position(&starts[i], &length, 0, 0), position(&ends[i], &length, 0, 0))
        } else {
            (position(&starts[i], &length, 0, -1), position(&ends[i], &length, -1, -1))
        };
        let kept = ((&start - end) / step * -1).max(0);
        x = x.slice_by(axis, start, kept, step as isize);
    }
    Ok(x)
}

/// `at`, counted from the end if negative, and brought within `first..=length + last`.
fn position(at: &Dim, length: &Dim, first: i64, last: i64) -> Dim {
    let last = length + last;
    match (at.known(), is_negative(at)) {
        (Some(LONGEST_AXIS..), _) => last,
        (Some(at), _) if at <= -LONGEST_AXIS => last.min(first),
        (_, Some(false)) => at.min(last),
        (_, Some(true)) => (at + length).max(first).min(last),
        (_, None) => {
            let wraps = (at * -1).max(0).min(1);
            (at + wraps * length).max(first).min(last)
        }
    }
}

fn split(n: &Call) -> Result<Vec<Tensor>> {
    let x = n.input(0)?;
    let axis = n.axis(0, x.rank())? as isize;
    let (length, count) = (manageable(x.dim(axis)), n.outputs.len());
    let sizes = n.list("split", 1)?.unwrap_or_else(|| {
        let size = (&length + count - 1) / count;
        let last = &length - &size * count.saturating_sub(1);
        (1..count).map(|_| size.clone()).chain([last]).collect()
    });
    let mut start = Dim::from(0);
    let mut parts = Vec::new();
    for size in &sizes {
        parts.push(x.slice_by(axis, &start, size, 1));
        start = start + size;
    }
    let fits = sizes.len() == count && start.matches(&length);
    ensure!(fits, "{sizes:?} does not split a length of {length} into {count} parts");
    Ok(parts)
}

/// One part of a `SplitToSequence`, whose inputs and attributes the node has been given, followed by
/// the position.
fn part(n: &Call) -> Result<Tensor> {
    let (x, position) = (n.input(0)?, n.single::<i64>(2)?);
    let axis = n.axis(0, x.rank())? as isize;
    let length = manageable(x.dim(axis));
    let missing = |count| format!("a sequence of {count} has no position {position}");
    let sizes = if n.given(1).is_some() { n.lengths(1)? } else { vec![1.into()] };
    if n.optional(1).is_some_and(|sizes| sizes.rank() > 0) {
        let total = |sizes: &[Dim]| sizes.iter().fold(Dim::from(0), |sum, size| sum + size);
        ensure!(total(&sizes).matches(&length), "{sizes:?} does not split {length}");
        let count = sizes.len() as i64;
        ensure!((-count..count).contains(&position), "{}", missing(count));
        let at = position.rem_euclid(count) as usize;
        return Ok(x.slice_by(axis, total(&sizes[..at]), &sizes[at], 1));
    }
    let size = sizes[0].min(LONGEST_AXIS);
    ensure!(size.known().is_none_or(|size| size > 0), "the size of a part must be positive");
    let count = (&length + &size - 1) / &size;
    let most = current(&count);
    ensure!((-most..most).contains(&position), "{}", missing(most));
    let start = if position < 0 { count + position } else { position.into() } * &size;
    // Never empty, so that a position beyond the end is reported at other sizes too.
    let part = x.slice_by(axis, &start, size.min(length - &start).max(1), 1);
    let keeps_axis = n.given(1).is_some() || n.int_or("keepdims", 1)? != 0;
    Ok(if keeps_axis { part } else { part.at(axis, 0) })
}

fn pad(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let Some(pads) = n.list("pads", 1)? else { bail!("the pads are missing") };
    let axes = n.axes(3, x.rank())?.unwrap_or_else(|| (0..x.rank()).collect());
    ensure!(pads.len() == 2 * axes.len(), "{} axes cannot take the pads {pads:?}", axes.len());
    let mut widths = vec![(Dim::from(0), Dim::from(0)); x.rank()];
    for (i, &axis) in axes.iter().enumerate() {
        widths[axis] = (pads[i].clone(), pads[axes.len() + i].clone());
    }
    let mode = match n.text_or("mode", "constant")? {
        "constant" => return Ok(cropped(filled(n, &x, &widths)?, &widths)),
        "reflect" => Pad::Reflect,
        "edge" => Pad::Replicate,
        "wrap" => Pad::Circular,
        other => return n.refuse(format!("the mode `{other}`")),
    };
    Ok(lengthened(&cropped(x, &widths), &widths, mode))
}

fn filled(n: &Call, x: &Tensor, widths: &[(Dim, Dim)]) -> Result<Tensor> {
    Ok(match n.optional(2) {
        Some(fill) if n.constant(2) != Some(0.0) => {
            let inside = lengthened(&Tensor::ones(x.dims(), DType::Bool), widths, Pad::ZERO);
            inside.select(lengthened(x, widths, Pad::ZERO), fill.reshape([0usize; 0]))
        }
        _ => lengthened(x, widths, Pad::Constant(n.float_or("value", 0.0)?)),
    })
}

/// Applies the positive widths: in one operation, unless they follow free lengths.
fn lengthened(x: &Tensor, widths: &[(Dim, Dim)], mode: Pad) -> Tensor {
    let widths = widths.iter().map(|(before, after)| (before.max(0), after.max(0)));
    if widths.clone().all(|(before, after)| before.known().and(after.known()).is_some()) {
        let fixed = widths.map(|(before, after)| (fix(&before) as usize, fix(&after) as usize));
        return x.pad_axes(&fixed.skip_while(|&pair| pair == (0, 0)).collect::<Vec<_>>(), mode);
    }
    (0..).zip(widths).fold(x.clone(), |x, (axis, pair)| x.pad(axis, pair, mode))
}

/// Applies the negative widths.
fn cropped(x: Tensor, widths: &[(Dim, Dim)]) -> Tensor {
    (0..).zip(widths).fold(x, |x, (axis, (before, after))| {
        let (front, back) = ((before * -1).max(0), (after * -1).max(0));
        match (&front + &back).known() {
            Some(0) => x,
            _ => x.slice_by(axis, &front, x.dim(axis) - &front - back, 1),
        }
    })
}
