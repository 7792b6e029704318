//! Views of slots, so that broadcasts, transposes and slices move no data.

use tritonia_ir::Dim;
use tritonia_ir::graph::{Op, Type};
use tritonia_kernels::View;

/// A value, as it lies in a slot. The offset and strides count elements.
#[derive(Clone)]
pub(super) struct Layout {
    pub(super) slot: usize,
    pub(super) ty: Type,
    pub(super) offset: Dim,
    strides: Vec<Dim>,
}

fn dense_strides(shape: &[Dim]) -> Vec<Dim> {
    let mut strides = vec![Dim::from(1); shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = &strides[axis] * &shape[axis];
    }
    strides
}

impl Layout {
    pub(super) fn dense(slot: usize, ty: &Type) -> Self {
        Self { slot, ty: ty.clone(), offset: 0.into(), strides: dense_strides(&ty.shape) }
    }

    /// The length and stride of each axis that may have more than one position.
    fn long_axes(&self) -> impl Iterator<Item = (&Dim, &Dim)> {
        self.ty.shape.iter().zip(&self.strides).filter(|(length, _)| !length.is(1))
    }

    /// Whether the elements lie in row-major order without gaps, from the offset on.
    pub(super) fn is_dense(&self) -> bool {
        let dense = Self::dense(self.slot, &self.ty);
        self.long_axes().eq(dense.long_axes())
    }

    /// Whether neighbours along `axis` are neighbours in memory.
    pub(super) fn is_contiguous_along(&self, axis: usize) -> bool {
        self.strides[axis].is(1) || self.ty.shape[axis].is(1)
    }

    /// Whether the axis that is contiguous is not the last, and both may fill vectors.
    pub(super) fn is_transposed(&self) -> bool {
        let is_long = |length: &Dim| length.known().is_none_or(|length| length >= 8);
        let axes: Vec<_> = self.long_axes().collect();
        axes.split_last().is_some_and(|(&(length, stride), others)| {
            let is_contiguous = |&(length, stride): &(&Dim, &Dim)| stride.is(1) && is_long(length);
            is_long(length) && !stride.is(0) && others.iter().any(is_contiguous)
        })
    }

    /// The layout of the view `op`, of type `ty`. `None` if it needs a dense copy first.
    pub(super) fn viewed(&self, op: &Op, ty: &Type) -> Option<Self> {
        let mut view = Self { ty: ty.clone(), ..self.clone() };
        match op {
            Op::Broadcast(_) => {
                let repeated = view
                    .strides
                    .iter_mut()
                    .zip(self.ty.shape.iter())
                    .filter(|(_, length)| length.is(1));
                repeated.for_each(|(stride, _)| *stride = 0.into());
            }
            Op::Transpose(order) => {
                view.strides = order.iter().map(|&axis| self.strides[axis].clone()).collect()
            }
            Op::Slice(span) => {
                view.offset = &self.offset + &span.start * &self.strides[span.axis];
                view.strides[span.axis] = &self.strides[span.axis] * span.step;
            }
            _ if self.is_dense() => view.strides = dense_strides(&ty.shape),
            _ => view.strides = self.regrouped_strides(&ty.shape)?,
        }
        Some(view)
    }

    /// Strides for a reshape that only splits axes, or merges axes that lie one within the other.
    fn regrouped_strides(&self, shape: &[Dim]) -> Option<Vec<Dim>> {
        let mut runs = Vec::<(Dim, Dim)>::new();
        for (length, stride) in self.long_axes() {
            match runs.last_mut() {
                Some(run) if run.1 == length * stride => *run = (&run.0 * length, stride.clone()),
                _ => runs.push((length.clone(), stride.clone())),
            }
        }
        let mut strides = vec![Dim::from(0); shape.len()];
        for (axis, length) in shape.iter().enumerate().rev().filter(|(_, length)| !length.is(1)) {
            let (remaining, stride) = runs.pop()?;
            let remaining = remaining.exact_quotient(length)?;
            runs.extend((!remaining.is(1)).then(|| (remaining, &stride * length)));
            strides[axis] = stride;
        }
        runs.is_empty().then_some(strides)
    }

    pub(super) fn view_at(&self, sizes: &[usize]) -> View {
        // An empty slice may start anywhere, also outside its slot.
        let empty = self.ty.shape.iter().any(|length| length.at(sizes) == 0);
        View {
            offset: if empty { 0 } else { self.offset.at(sizes) as usize },
            strides: self.strides.iter().map(|stride| stride.at(sizes) as isize).collect(),
        }
    }
}
