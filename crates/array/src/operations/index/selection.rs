//! NumPy's indexing, as a chain of views and then at most one gather.

use tritonia_core::internal::{current, elements, untraced};
use tritonia_core::{DType, Dim, Result, Tensor, bail, ensure};

use crate::argument::Argument;
use crate::argument::read;
use crate::call::{Call, LONGEST_AXIS};
use crate::operations::create::positions_between;
use crate::operations::shape::{merged, order_moving};
use crate::promotion::{Kind, common_type};

/// One item of an index.
pub(super) enum Item<'a> {
    NewAxis,
    Ellipsis,
    Position(Dim),
    Slice(&'a [Option<Dim>; 3]),
    Indices(Tensor),
    Mask(Tensor),
}

impl<'a> Item<'a> {
    pub fn new(c: &Call, argument: &'a Argument) -> Result<Self> {
        Ok(match argument {
            Argument::None => Self::NewAxis,
            Argument::Ellipsis => Self::Ellipsis,
            Argument::Slice(parts) => Self::Slice(parts),
            Argument::Flag(flag) => Self::Mask(Tensor::new(&[*flag], [])?),
            Argument::List(items) if items.is_empty() => Self::Indices(Tensor::vector::<i64>(&[])),
            _ => match (argument.whole(), common_type([argument], Kind::Bool)) {
                (Ok(position), _) => Self::Position(position),
                (_, Ok(DType::I64)) => Self::Indices(c.cast(argument, DType::I64)?),
                (_, Ok(DType::Bool)) => Self::Mask(c.cast(argument, DType::Bool)?),
                _ => bail!(
                    Index: "an index holds integers, slices, None, ... and arrays of integers or \
                    bools, not {argument}"
                ),
            },
        })
    }

    /// How many of the array's axes it takes.
    fn axes(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Mask(mask) => mask.rank(),
            _ => 1,
        }
    }

    fn is_advanced(&self) -> bool {
        matches!(self, Self::Position(_) | Self::Indices(_) | Self::Mask(_))
    }
}

pub(super) enum View {
    Span { axis: isize, start: Dim, count: Dim, step: isize },
    Reshape(Vec<Dim>),
    Permute(Vec<isize>),
}

impl View {
    pub fn of(&self, x: &Tensor) -> Tensor {
        match self {
            Self::Span { axis, start, count, step } => x.slice_by(*axis, start, count, *step),
            Self::Reshape(shape) => x.reshape(shape),
            Self::Permute(order) => x.permute(order.iter().copied()),
        }
    }
}

/// The elements of an array that an index picks.
pub(super) struct Selection {
    pub views: Vec<View>,
    /// An axis of the last view, and positions on it.
    pub gather: Option<(isize, Tensor)>,
    /// Whether it may pick an element twice.
    pub may_repeat: bool,
}

impl Selection {
    pub fn new(c: &Call, x: &Tensor, index: &[Argument]) -> Result<Self> {
        let items = index.iter().map(|it| Item::new(c, it)).collect::<Result<Vec<_>>>()?;
        let (own, taken) = (x.dims(), items.iter().map(Item::axes).sum::<usize>());
        let ellipses = items.iter().filter(|item| matches!(item, Item::Ellipsis)).count();
        ensure!(ellipses <= 1, Index: "an index can have only one ellipsis");
        ensure!(taken <= own.len(), Index: "{taken} indices are too many for the shape {own:?}");

        // `shape` is what the spans leave, with an axis for each array in the index.
        let (mut views, mut shape, mut arrays, mut axis) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for item in &items {
            match item {
                Item::NewAxis => shape.push(1.into()),
                Item::Ellipsis => {
                    shape.extend_from_slice(&own[axis..][..own.len() - taken]);
                    axis += own.len() - taken;
                }
                Item::Position(at) => views.push(position(c, axis, at, &own[axis])?),
                Item::Slice(parts) => {
                    let (start, count, step) = slice(c, parts, &own[axis])?;
                    shape.push(count.clone());
                    if count != own[axis] || step != 1 || !start.is(0) {
                        views.push(View::Span { axis: axis as isize, start, count, step });
                    }
                }
                Item::Indices(indices) => {
                    arrays.push((shape.len() as isize, from_start(indices, &own[axis])));
                    shape.push(own[axis].clone());
                }
                Item::Mask(mask) => {
                    let covered = &own[axis..][..mask.rank()];
                    ensure_covers(mask, covered)?;
                    arrays.push((shape.len() as isize, Tensor::vector(&true_positions(mask)?)));
                    shape.push(Dim::product(covered));
                }
            }
            axis += item.axes();
        }
        shape.extend_from_slice(&own[axis..]);
        views.push(View::Reshape(shape.clone()));

        let may_repeat = items.iter().any(|item| matches!(item, Item::Indices(_)));
        let runs = items.chunk_by(|a, b| a.is_advanced() == b.is_advanced());
        let are_adjacent = runs.filter(|run| run[0].is_advanced()).count() == 1;
        let mut selection = Self { views, gather: None, may_repeat };
        if !arrays.is_empty() {
            selection.gather_by(&arrays, shape, are_adjacent)?;
        }
        Ok(selection)
    }

    /// Merges the axes that `arrays` index into one. As in NumPy, it takes their place if nothing
    /// stood between them in the index, and otherwise comes first.
    fn gather_by(
        &mut self,
        arrays: &[(isize, Tensor)],
        shape: Vec<Dim>,
        are_adjacent: bool,
    ) -> Result<()> {
        let axes: Vec<_> = arrays.iter().map(|(axis, _)| *axis).collect();
        let first = if are_adjacent { axes[0] } else { 0 };
        let order = order_moving(shape.len(), &axes, &Vec::from_iter((first..).take(axes.len())));
        let arranged: Vec<_> = order.iter().map(|&axis| shape[axis as usize].clone()).collect();
        if !are_adjacent {
            self.views.push(View::Permute(order));
        }
        self.views.push(View::Reshape(merged(&arranged, first as usize, axes.len())));
        let flat = match arrays {
            [(_, indices)] => indices.clone(),
            _ => flat_positions(arrays, &shape)?,
        };
        self.gather = Some((first, flat));
        Ok(())
    }

    pub fn read(&self, x: Tensor) -> Tensor {
        let viewed = self.views.iter().fold(x, |x, view| view.of(&x));
        match &self.gather {
            Some((axis, indices)) => viewed.take(*axis, indices),
            None => viewed,
        }
    }
}

fn flat_positions(arrays: &[(isize, Tensor)], shape: &[Dim]) -> Result<Tensor> {
    let flat = tritonia_core::checked(|| {
        Ok(arrays.iter().fold(Tensor::zeros([0usize; 0], DType::I64), |flat, (axis, indices)| {
            let length = &shape[*axis as usize];
            // Looking them up makes one that is out of range an error, not a place in another row.
            flat * length + Tensor::arange(length, DType::I64).take(0, indices)
        }))
    });
    flat.or_else(|_| {
        let shapes: Vec<_> = arrays.iter().map(|(_, indices)| indices.dims()).collect();
        bail!(Index: "index arrays of the shapes {shapes:?} do not broadcast")
    })
}

fn position(c: &Call, axis: usize, at: &Dim, length: &Dim) -> Result<View> {
    let exists = (-current(length)..current(length)).contains(&current(at));
    ensure!(exists, Index: "{at} is out of bounds for axis {axis}, of length {length}");
    let start = counted_from_start(c, at, length);
    Ok(View::Span { axis: axis as isize, start, count: 1.into(), step: 1 })
}

fn counted_from_start(c: &Call, at: &Dim, length: &Dim) -> Dim {
    let at = c.freed(at.clone());
    if at.is_at_least(&0.into()) { at } else { at + length }
}

/// The start, the count and the step.
///
/// Only an end that is now beyond the axis gets a formula that clamps it. The others stay plain,
/// since the shape rule refuses lengths at which the span does not exist.
fn slice(
    c: &Call,
    [start, stop, step]: &[Option<Dim>; 3],
    length: &Dim,
) -> Result<(Dim, Dim, isize)> {
    let step = step.as_ref().map_or(1, read).clamp(-LONGEST_AXIS, LONGEST_AXIS);
    ensure!(step != 0, "the step of a slice must not be 0");
    let (low, high) =
        if step > 0 { (0.into(), length.clone()) } else { (Dim::from(-1), length - 1) };
    let end = |given: &Option<Dim>, default: &Dim| {
        let Some(given) = given else { return default.clone() };
        match counted_from_start(c, given, length) {
            at if current(&at) < current(&low) => at.max(&low),
            at if current(&at) > current(&high) => at.min(&high),
            at => at,
        }
    };
    let (first, last) = if step > 0 { (&low, &high) } else { (&high, &low) };
    let start = end(start, first);
    let count = positions_between(&start, &end(stop, last), step);
    Ok((if count.is(0) { 0.into() } else { start }, count, step as isize))
}

/// Counts negative indices from the end. One that is out of range stays as the error will show it.
pub(super) fn from_start(indices: &Tensor, length: &Dim) -> Tensor {
    if elements::<i64>(indices).is_ok_and(|values| values.iter().all(|&at| at >= 0)) {
        return indices.clone();
    }
    let wrapped = indices + length;
    (indices.less(0) & wrapped.greater_equal(0)).select(wrapped, indices)
}

pub(super) fn ensure_covers(mask: &Tensor, axes: &[Dim]) -> Result<()> {
    let own = mask.dims();
    let fits = own.len() == axes.len() && own.iter().zip(axes).all(|(a, b)| a.matches(b));
    ensure!(fits, Index: "a mask of the shape {own:?} does not fit axes of the lengths {axes:?}");
    Ok(())
}

/// In the flattened array.
pub(super) fn true_positions(x: &Tensor) -> Result<Vec<i64>> {
    ensure!(
        !x.is_traced(),
        Argument: "the shape of the result depends on the values of a traced mask: use `where`, or \
        pass the positions in"
    );
    let mask = untraced(|| x.cast(DType::Bool));
    Ok((0..).zip(elements::<bool>(&mask)?).filter(|(_, set)| **set).map(|(at, _)| at).collect())
}
