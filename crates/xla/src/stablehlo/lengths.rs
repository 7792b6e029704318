//! The lengths of axes: the room that they have, and how much of it counts in a run.

use tritonia_ir::Dim;
use tritonia_ir::graph::Type;

use super::{Emitter, Operand};
use crate::mlir::{self, Array, Element};

impl<'b> Emitter<'b> {
    pub(super) fn room(&self, length: &Dim) -> usize {
        length.at(&self.sizes.room) as usize
    }

    pub(super) fn type_of(&self, ty: &Type) -> mlir::Type {
        mlir::Type(ty.dtype.into(), ty.shape_at(&self.sizes.room).to_vec())
    }

    /// Its value in a run, as an i64 of rank 0.
    pub(super) fn length(&self, length: &Dim) -> Array<'b> {
        if !self.sizes.varies(length) {
            return self.builder.integer(length.at(&self.sizes.room));
        }
        let mut told = self.lengths.borrow_mut();
        let found = told.iter().position(|(own, _)| own == length).unwrap_or_else(|| {
            told.push((length.clone(), self.builder.declare(mlir::Type(Element::I64, Vec::new()))));
            told.len() - 1
        });
        told[found].1
    }

    /// With `fill` in the padding of these `axes`.
    pub(super) fn masked(
        &self,
        Operand(x, ty): Operand<'_, 'b>,
        axes: &[usize],
        fill: f64,
    ) -> Array<'b> {
        let padded = axes.iter().filter(|&&axis| self.sizes.varies(&ty.shape[axis]));
        let counts = padded.map(|&axis| x.positions(axis).is("LT", self.length(&ty.shape[axis])));
        counts.reduce(|a, b| a & b).map_or(x, |counts| counts.select(x, fill))
    }
}
