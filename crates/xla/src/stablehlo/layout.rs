//! Reshapes, slices and joins. Where padding moves the elements, they are looked up by index.

use tritonia_ir::Dim;
use tritonia_ir::graph::Span;

use super::{Emitter, Operand};
use crate::mlir::Array;

impl<'b> Emitter<'b> {
    /// The lengths as formulas in the padded symbols alone, as far as that is plain.
    fn formulas(&self, shape: &[Dim]) -> Vec<Dim> {
        let formula =
            |own: &Dim| if self.sizes.varies(own) { own.clone() } else { self.room(own).into() };
        shape.iter().map(formula).collect()
    }

    pub(super) fn reshape(&self, Operand(x, ty): Operand<'_, 'b>, to: &[Dim]) -> Array<'b> {
        let rooms = |shape: &[Dim]| Vec::from_iter(shape.iter().map(|own| self.room(own)));
        let (from, to) = (self.formulas(&ty.shape), self.formulas(to));
        // A padded axis and the fixed ones after it are one run of elements, with padding at its end.
        let runs = |shape: &[Dim]| {
            shape.iter().fold(vec![Dim::from(1)], |mut runs, own| {
                let before = if own.known().is_some() { runs.pop() } else { None };
                runs.push(before.map_or(own.clone(), |before| before * own));
                runs
            })
        };
        if runs(&from) == runs(&to) {
            return x.reshape(&rooms(&to));
        }
        let first = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let last = from[first..]
            .iter()
            .rev()
            .zip(to[first..].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let (old, new) = (&from[first..from.len() - last], &to[first..to.len() - last]);
        let (shape, zero) = (rooms(new), self.builder.integer(0));
        let mut rest =
            new.iter().enumerate().fold(zero.broadcast(&shape), |flat, (axis, length)| {
                flat * self.length(length) + self.builder.iota(&shape, axis)
            });
        let (mut places, mut stride) = (zero.broadcast(&shape), 1);
        for length in old.iter().rev() {
            places = places + rest.zip("remainder", self.length(length)) * stride;
            (rest, stride) = (rest / self.length(length), stride * self.room(length));
        }
        let merged = x.regroup(first..first + old.len(), &[stride]);
        merged.gather(first, places.reshape(&[shape.iter().product()])).reshape(&rooms(&to))
    }

    /// Whether all the room of a span lies at fixed positions of an axis of this `length`.
    fn is_fixed(&self, Span { start, len, step, .. }: &Span, length: usize) -> bool {
        let first = start.at(&self.sizes.room);
        let last = first + (self.room(len) as i64 - 1) * *step as i64;
        !self.sizes.varies(start)
            && [first, last].iter().all(|own| (0..length as i64).contains(own))
    }

    pub(super) fn slice(
        &self,
        x: Array<'b>,
        span @ Span { axis, start, len, step }: &Span,
    ) -> Array<'b> {
        if self.is_fixed(span, x.length(*axis)) {
            return x.slice(*axis, self.room(start), self.room(len), *step);
        }
        x.gather(*axis, self.builder.iota(&[self.room(len)], 0) * *step as f64 + self.length(start))
    }

    pub(super) fn unslice(&self, x: Array<'b>, span: &Span, length: &Dim) -> Array<'b> {
        let (&Span { axis, ref start, ref len, step }, room) = (span, self.room(length));
        let has_room = self.is_fixed(span, room) && x.length(axis) == self.room(len);
        if has_room && !self.sizes.varies(len) {
            return x.spread(axis, [self.room(start) as i64, step as i64], room, 0.0);
        }
        let distances = self.builder.iota(&[room], 0) - self.length(start);
        let places = distances / step as f64;
        let is_within = (places * step as f64).is("EQ", distances)
            & places.is("GE", 0)
            & places.is("LT", self.length(len));
        is_within.along(axis, x.rank()).select(x.gather(axis, places), 0)
    }

    pub(super) fn concat(&self, parts: &[Operand<'_, 'b>], axis: usize) -> Array<'b> {
        let joined = Array::concat(&Vec::from_iter(parts.iter().map(|part| part.0)), axis);
        let positions = self.builder.iota(&[joined.length(axis)], 0);
        let (mut end, mut places) = (Dim::from(0), None);
        for length in parts[..parts.len() - 1].iter().map(|part| &part.1.shape[axis]) {
            end = end + length;
            if self.sizes.varies(length) {
                let gap = self.builder.integer(self.room(length) as i64) - self.length(length);
                let shift = positions.is("GE", self.length(&end)).select(gap, 0);
                places = Some(places.unwrap_or(positions) + shift);
            }
        }
        places.map_or(joined, |places| joined.gather(axis, places))
    }
}
