//! Moving cells between a grid and a patch, through the boundary of each axis.

use super::patch::Axis;
use crate::microkernels::{Loop, StridedCopy};
use crate::simd::Float;
use crate::{Boundary, InstructionSet};

/// Which way cells move. Each is the adjoint of the other.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// Fills the patch from the grid.
    Gather,
    /// Adds the patch to the grid.
    Scatter,
}

/// Nested loops that step from the grid to the patch, kept on the stack whatever the rank.
#[derive(Clone, Copy)]
struct Nest<'a> {
    inner: Loop,
    outer: Option<&'a Nest<'a>>,
}

impl Nest<'_> {
    /// The nest with one more loop inside, merged with the innermost if they join up.
    #[inline]
    fn around(&self, inner: Loop) -> Nest<'_> {
        let (Loop { count, from, to }, span) = (self.inner, inner.count as isize);
        if inner.count == 1 {
            *self
        } else if count == 1 || (from, to) == (span * inner.from, span * inner.to) {
            Nest { inner: Loop { count: count * inner.count, ..inner }, outer: self.outer }
        } else {
            Nest { inner, outer: Some(self) }
        }
    }
}

/// Splits a block's patch into boxes that are evenly spaced in the grid too, and moves each.
pub struct Walk {
    pub isa: InstructionSet,
    pub direction: Direction,
    pub block: usize,
}

impl Walk {
    /// # Safety
    /// Both arrays are valid for the `channels`, and nothing else uses the cells that are written.
    pub unsafe fn run<T: Float>(&self, axes: &[Axis], channels: Loop, grid: *mut T, patch: *mut T) {
        self.visit(axes, Some(grid), patch, Nest { inner: channels, outer: None });
    }

    /// `grid` is `None` where the cells are zero padding.
    fn visit<T: Float>(&self, axes: &[Axis], grid: Option<*mut T>, patch: *mut T, nest: Nest<'_>) {
        if grid.is_none() && self.direction == Direction::Scatter {
            return;
        }
        let Some((axis, later)) = axes.split_first() else {
            return self.move_box(grid, patch, nest);
        };
        let Axis { sweep, pitch, grid_pitch, .. } = *axis;
        let outputs = axis.cut.range(self.block);
        let cells = outputs.len() + axis.halo;
        let along = |count, step: usize| Loop { count, from: step as isize, to: pitch as isize };
        let Some(grid) = grid else {
            let phases = Loop { count: axis.phases, from: 0, to: axis.phase_pitch as isize };
            let nest = Nest { inner: Loop { from: 0, ..nest.inner }, ..nest };
            return self.visit(later, None, patch, nest.around(phases).around(along(cells, 0)));
        };
        for phase in 0..axis.phases {
            let first = sweep.position(outputs.start, phase);
            let cells_before = |position: isize| {
                let distance = (position - first).max(0) as usize;
                cells.min(if sweep.stride == 1 {
                    distance
                } else {
                    distance.div_ceil(sweep.stride)
                })
            };
            let inside = cells_before(0)..cells_before(sweep.length as isize);
            let visit = |cell: usize, nest: Nest<'_>| {
                let position = first + (cell * sweep.stride) as isize;
                let source = sweep.boundary.source(position, sweep.length);
                let grid = source.map(|source| grid.wrapping_add(source * grid_pitch));
                let patch = patch.wrapping_add(phase * axis.phase_pitch + cell * pitch);
                self.visit(later, grid, patch, nest);
            };
            if !inside.is_empty() {
                let (rows, row) = (nest.inner, along(inside.len(), sweep.stride * grid_pitch));
                // Rows that are as far apart in the grid as in the patch are gathered as one. What
                // that puts between them is then overwritten by the padding.
                let adjacent = (rows.from, rows.to, row.from) == (cells as isize, rows.from, 1);
                if adjacent && later.is_empty() && self.direction == Direction::Gather {
                    let inner = along((rows.count - 1) * cells + row.count, 1);
                    visit(inside.start, Nest { inner, ..nest });
                } else {
                    visit(inside.start, nest.around(row));
                }
            }
            for outside in [0..inside.start, inside.end..cells] {
                if sweep.boundary != Boundary::Zero {
                    outside.for_each(|cell| visit(cell, nest));
                } else if !outside.is_empty() {
                    visit(outside.start, nest.around(along(outside.len(), 0)));
                }
            }
        }
    }

    fn move_box<T: Float>(&self, grid: Option<*mut T>, patch: *mut T, nest: Nest<'_>) {
        let (mut loops, mut rest) = ([Loop::ONCE; 3], Some(&nest));
        for slot in loops.iter_mut().rev() {
            let Some(nest) = rest else { break };
            (*slot, rest) = (nest.inner, nest.outer);
        }
        self.repeat_transfer(grid, patch, loops, rest);
    }

    /// Runs the loops beyond the three of a [`StridedCopy`].
    fn repeat_transfer<T: Float>(
        &self,
        grid: Option<*mut T>,
        patch: *mut T,
        loops: [Loop; 3],
        rest: Option<&Nest<'_>>,
    ) {
        if let Some(&Nest { inner: Loop { count, from, to }, outer }) = rest {
            return (0..count as isize).for_each(|index| {
                let grid = grid.map(|grid| grid.wrapping_offset(index * from));
                self.repeat_transfer(grid, patch.wrapping_offset(index * to), loops, outer);
            });
        }
        let zero = T::ZERO;
        let (from, to, loops) = match (grid, self.direction) {
            (None, _) => (&raw const zero, patch, loops.map(|each| Loop { from: 0, ..each })),
            (Some(grid), Direction::Gather) => (grid.cast_const(), patch, loops),
            (Some(grid), Direction::Scatter) => {
                let reverse = |Loop { count, from, to }| Loop { count, from: to, to: from };
                (patch.cast_const(), grid, loops.map(reverse))
            }
        };
        let transfer = StridedCopy { from, to, loops, add: self.direction == Direction::Scatter };
        // SAFETY: the box is within the patch, and the boundary has mapped it into the grid.
        unsafe { transfer.run(self.isa) }
    }
}
