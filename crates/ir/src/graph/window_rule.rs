//! Shape rules of padding, convolution and pooling.

use super::shapes_match;
use super::{Boundary, ConvAxis, ConvPart, ConvSpec, Margin, PoolAxis, PoolSpec, Type, Windows};
use crate::{Dim, Result, bail, ensure};

/// Keeps the kernels' position arithmetic far from overflow.
const WIDEST: usize = 1 << 24;

/// Adds the margins, or with a `sign` of -1 removes them.
pub(super) fn pad(margins: &[Margin], x: &Type, sign: i64) -> Result<Type> {
    ensure!(margins.len() == x.rank(), "{} margins do not fit {:?}", margins.len(), x.shape);
    let lengths = margins.iter().zip(x.shape.iter()).enumerate().map(|(axis, (margin, length))| {
        let Margin { before, after, boundary } = margin;
        ensure!(before.current >= 0 && after.current >= 0, "widths must not be negative");
        let padded = length + (before + after) * sign;
        let nothing_to_copy = length.current == 0 && padded.current > 0;
        ensure!(
            *boundary == Boundary::Zero || !nothing_to_copy,
            "axis {axis} of {:?} is empty, so only constant padding can fill it",
            x.shape
        );
        Ok(padded)
    });
    Ok(Type::new(x.dtype, lengths.collect::<Result<Vec<_>>>()?))
}

fn check_steps(stride: usize, dilation: usize) -> Result<()> {
    let allowed = [stride, dilation].iter().all(|step| (1..=WIDEST).contains(step));
    ensure!(allowed, "stride and dilation must be from 1 to 2^24, not {stride} and {dilation}");
    Ok(())
}

pub(super) fn conv(part: ConvPart, spec: &ConvSpec, a: &Type, b: &Type) -> Result<Type> {
    for (number, axis) in spec.axes.iter().enumerate() {
        check_steps(axis.stride, axis.dilation)?;
        ensure!(axis.taps.current > 0, "the kernel is empty along spatial axis {number}");
        ensure!((0..=WIDEST as i64).contains(&axis.before.current), "padding is out of range");
        ensure!(
            axis.output.current > 0 && axis.input.current > 0,
            "a kernel that spans {} does not fit spatial axis {number}, of length {}",
            (&axis.taps - 1) * axis.dilation + 1,
            axis.input
        );
    }
    ensure!(spec.groups.current > 0, "there must be at least one group");
    let ([a0, a1, _, ..], [b0, b1, _, ..]) = (&*a.shape, &*b.shape) else {
        bail!("{:?} and {:?} each need two axes and then the spatial ones", a.shape, b.shape);
    };
    let groups = &spec.groups;
    let (batch, per_group, filters) = match part {
        ConvPart::Output | ConvPart::Input => (a0, b1.clone(), b0),
        ConvPart::Weight => (a0, a1 / groups, b1),
    };
    let even = filters.current % groups.current == 0;
    ensure!(even, "{filters} filters do not divide into {groups} groups");
    let with_axes = |leading: [Dim; 2], length: fn(&ConvAxis) -> &Dim| {
        Type::new(a.dtype, leading.iter().chain(spec.axes.iter().map(length)))
    };
    let input = with_axes([batch.clone(), &per_group * groups], |axis| &axis.input);
    let weight = with_axes([filters.clone(), per_group], |axis| &axis.taps);
    let output = with_axes([batch.clone(), filters.clone()], |axis| &axis.output);
    let (first, second, result) = match part {
        ConvPart::Output => (input, weight, output),
        ConvPart::Input => (output, weight, input),
        ConvPart::Weight => (input, output, weight),
    };
    ensure!(
        first.matches(a) && second.matches(b),
        "the input {:?} does not fit the weights {:?}, which need {:?}",
        a.shape,
        b.shape,
        first.shape
    );
    Ok(result)
}

pub(super) fn pool(spec: &PoolSpec, x: &Type) -> Result<Type> {
    replace_last_axes(spec, x, |axis| (&axis.input, &axis.output))
}

pub(super) fn unpool(spec: &PoolSpec, x: &Type) -> Result<Type> {
    replace_last_axes(spec, x, |axis| (&axis.output, &axis.input))
}

fn replace_last_axes(
    spec: &PoolSpec,
    x: &Type,
    from_to: fn(&PoolAxis) -> (&Dim, &Dim),
) -> Result<Type> {
    ensure!(!spec.axes.is_empty(), "there is no axis to pool");
    for (number, axis) in spec.axes.iter().enumerate() {
        if let Windows::Sliding { taps, stride, dilation, before, after } = axis.windows {
            check_steps(stride, dilation)?;
            ensure!((1..=WIDEST).contains(&taps), "a window cannot have {taps} cells");
            ensure!(before.max(after) <= WIDEST, "padding is out of range");
        }
        ensure!(
            axis.output.current > 0 && axis.input.current > 0,
            "no window fits pooled axis {number} of {:?}",
            x.shape
        );
    }
    let (from, to): (Vec<Dim>, Vec<Dim>) =
        spec.axes.iter().map(from_to).map(|(from, to)| (from.clone(), to.clone())).unzip();
    let (kept, pooled) = x.shape.split_at(x.rank().saturating_sub(from.len()));
    ensure!(shapes_match(pooled, &from), "{:?} does not end in the pooled axes {from:?}", x.shape);
    Ok(Type::new(x.dtype, kept.iter().chain(&to)))
}
