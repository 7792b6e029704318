//! Rearranging, cutting and joining.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use crate::graph::{Op, Shape, Span, Type};
use crate::trace::{
    self, apply, apply_all, given_length, given_position, lift, operation, require,
};
use crate::{Dim, Tensor};

fn counted_from_start(position: isize, length: &Dim) -> Dim {
    if position < 0 { length + position } else { position.into() }
}

impl Tensor {
    /// The shape that all of `shapes` broadcast to.
    pub(crate) fn joint_shape<'a>(shapes: impl IntoIterator<Item = &'a Shape>) -> Shape {
        let join = |a: Shape, b: Shape| {
            let (long, short) = if a.len() >= b.len() { (&a, &b) } else { (&b, &a) };
            let mut joint = long.clone();
            for (axis, other) in (long.len() - short.len()..).zip(short.iter()) {
                let own = &long[axis];
                let fits = own.current == other.current || own.current == 1 || other.current == 1;
                require!(fits, "shapes {a:?} and {b:?} do not broadcast");
                if own != other && own.current == 1 && (own.is(1) || other.current != 1) {
                    Arc::make_mut(&mut joint)[axis] = other.clone();
                }
            }
            joint
        };
        shapes.into_iter().cloned().reduce(join).unwrap_or_default()
    }

    /// Records a NumPy broadcast of a traced tensor.
    pub(crate) fn expanded(&self, shape: &[Dim]) -> Tensor {
        let own = &self.ty.shape;
        require!(own.len() <= shape.len(), "cannot broadcast {own:?} to {shape:?}");
        let repeats = |from: &Dim, to: &Dim| from.current == 1 && (from.is(1) || to.current != 1);
        let ending = &shape[shape.len() - own.len()..];
        let mut pairs = own.iter().zip(ending);
        if own.len() == shape.len() && pairs.all(|(a, b)| a == b || !repeats(a, b) && a.matches(b))
        {
            return self.clone();
        }
        let aligned = own.iter().zip(ending).map(|(from, to)| match repeats(from, to) {
            true if from.matches(&1.into()) => 1.into(),
            _ => from.clone(),
        });
        let leading = std::iter::repeat_n(Dim::from(1), shape.len() - own.len());
        apply(Op::Broadcast(shape.into()), &[&self.reshaped(leading.chain(aligned).collect())])
    }

    pub(crate) fn reshaped(&self, shape: Shape) -> Tensor {
        if self.is_traced() && shape == self.ty.shape {
            return self.clone();
        }
        apply(Op::Reshape(shape), &[self])
    }

    pub(crate) fn permuted(&self, order: impl IntoIterator<Item = usize>) -> Tensor {
        apply(Op::Transpose(order.into_iter().collect()), &[self])
    }

    pub(crate) fn spanned(&self, axis: usize, start: Dim, len: Dim, step: isize) -> Tensor {
        apply(Op::Slice(Arc::new(Span { axis, start, len, step })), &[self])
    }

    /// Gives the elements the shape that `choose` makes of this tensor. Eagerly, it copies nothing.
    #[track_caller]
    fn regroup(&self, name: &'static str, choose: impl Fn(&Tensor) -> Shape) -> Tensor {
        if !trace::is_tracing() && !self.is_traced() {
            let shape = crate::checked(|| Ok(choose(self))).unwrap_or_default();
            let ty = Type::new(self.dtype(), shape.iter().map(|dim| dim.current));
            let valid = !shape.is_empty() && shape.iter().all(|dim| dim.current >= 0);
            if valid && ty.count() == self.ty.count() {
                return Tensor { ty, content: self.content.clone() };
            }
        }
        self.operation(name, |x| x.reshaped(choose(x)))
    }

    /// The same elements in another shape. One length may be -1, to take what remains.
    #[must_use]
    #[track_caller]
    pub fn reshape(&self, shape: impl IntoIterator<Item: Into<Dim>>) -> Tensor {
        let shape: Vec<Dim> = shape.into_iter().map(Into::into).collect();
        self.regroup("reshape", |x| {
            let Some(open) = shape.iter().position(|length| length.is(-1)) else {
                return shape.as_slice().into();
            };
            let (count, rest) = (x.ty.count(), Dim::product(&shape) * -1);
            let divides = rest.current > 0 && count.current % rest.current == 0;
            require!(divides, "cannot reshape {:?} to {shape:?}", x.ty.shape);
            let same_axis =
                x.ty.shape.get(open).filter(|own| own.current * rest.current == count.current);
            let mut shape = shape.clone();
            shape[open] = (count.exact_quotient(&rest))
                .or(same_axis.filter(|_| open == 0).cloned())
                .unwrap_or_else(|| count / rest);
            shape.into()
        })
    }

    /// Merges the axes from `first` on into one: `flatten(1)` gives `[batch, features]`.
    #[must_use]
    #[track_caller]
    pub fn flatten(&self, first: isize) -> Tensor {
        self.regroup("flatten", |x| {
            let (kept, merged) = x.ty.shape.split_at(x.axis_among(first, x.rank().max(1)));
            kept.iter().cloned().chain([Dim::product(merged)]).collect()
        })
    }

    /// Inserts an axis of length 1, which becomes axis `axis` of the result.
    #[must_use]
    #[track_caller]
    pub fn unsqueeze(&self, axis: isize) -> Tensor {
        self.regroup("unsqueeze", |x| {
            let mut shape = x.ty.shape.to_vec();
            shape.insert(x.axis_among(axis, x.rank() + 1), 1.into());
            shape.into()
        })
    }

    /// Removes an axis of length 1.
    #[must_use]
    #[track_caller]
    pub fn squeeze(&self, axis: isize) -> Tensor {
        self.regroup("squeeze", |x| {
            let mut shape = x.ty.shape.to_vec();
            let single = shape.remove(x.axis(axis)).matches(&1.into());
            require!(single, "axis {axis} of {:?} does not have length 1", x.ty.shape);
            shape.into()
        })
    }

    /// Repeats axes of length 1, and adds leading ones, to reach `shape`.
    #[must_use]
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl IntoIterator<Item: Into<Dim>>) -> Tensor {
        let shape: Shape = shape.into_iter().map(Into::into).collect();
        self.operation("broadcast_to", |x| {
            x.expanded(&shape.iter().map(given_length).collect::<Vec<_>>())
        })
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of this tensor.
    #[must_use]
    #[track_caller]
    pub fn permute(&self, order: impl IntoIterator<Item = isize>) -> Tensor {
        self.operation("permute", |x| x.permuted(order.into_iter().map(|axis| x.axis(axis))))
    }

    /// Exchanges two axes.
    #[must_use]
    #[track_caller]
    pub fn swap_axes(&self, first: isize, second: isize) -> Tensor {
        self.operation("swap_axes", |x| {
            let mut order: Vec<_> = (0..x.rank()).collect();
            order.swap(x.axis(first), x.axis(second));
            x.permuted(order)
        })
    }

    /// Exchanges the last two axes.
    #[must_use]
    #[track_caller]
    pub fn transpose(&self) -> Tensor {
        self.operation("transpose", |x| x.swap_axes(-2, -1))
    }

    /// A range of an axis. A negative end counts from the far end: `..n` keeps the first `n`,
    /// `-n..` keeps the last `n`, `n..` drops the first `n` and `..-n` drops the last `n`.
    #[must_use]
    #[track_caller]
    pub fn slice(&self, axis: isize, range: impl RangeBounds<isize>) -> Tensor {
        self.operation("slice", |x| {
            let length = x.dim(axis);
            let position = |at: isize| given_position(counted_from_start(at, &length));
            let start = match range.start_bound() {
                Bound::Included(&at) => position(at),
                Bound::Excluded(&at) => position(at) + 1,
                Bound::Unbounded => 0.into(),
            };
            let end = match range.end_bound() {
                Bound::Included(&at) => position(at) + 1,
                Bound::Excluded(&at) => position(at),
                Bound::Unbounded => length.clone(),
            };
            x.spanned(x.axis(axis), start.clone(), end - start, 1)
        })
    }

    /// `count` positions of an axis, `step` apart, from `start`. The step may be negative.
    #[must_use]
    #[track_caller]
    pub fn slice_by(
        &self,
        axis: isize,
        start: impl Into<Dim>,
        count: impl Into<Dim>,
        step: isize,
    ) -> Tensor {
        self.operation("slice_by", |x| {
            x.spanned(x.axis(axis), given_position(start), given_position(count), step)
        })
    }

    /// One position of an axis, without that axis. A negative position counts from the end.
    #[must_use]
    #[track_caller]
    pub fn at(&self, axis: isize, position: isize) -> Tensor {
        self.operation("at", |x| {
            let start = given_position(counted_from_start(position, &x.dim(axis)));
            x.spanned(x.axis(axis), start, 1.into(), 1).squeeze(axis)
        })
    }

    /// Reverses an axis.
    #[must_use]
    #[track_caller]
    pub fn flip(&self, axis: isize) -> Tensor {
        self.operation("flip", |x| x.slice_by(axis, x.dim(axis) - 1, x.dim(axis), -1))
    }

    /// Joins tensors along an axis that they all have.
    #[track_caller]
    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Tensor>, axis: isize) -> Tensor {
        operation("concat", || {
            let parts: Vec<_> = parts.into_iter().map(lift).collect();
            require!(!parts.is_empty(), "there is nothing to join");
            apply_all(Op::Concat(parts[0].axis(axis)), &parts).swap_remove(0)
        })
    }

    /// Joins tensors of one shape along a new axis.
    #[track_caller]
    pub fn stack<'a>(parts: impl IntoIterator<Item = &'a Tensor>, axis: isize) -> Tensor {
        operation("stack", || {
            let parts: Vec<_> = parts.into_iter().map(|part| part.unsqueeze(axis)).collect();
            Tensor::concat(&parts, axis)
        })
    }
}
