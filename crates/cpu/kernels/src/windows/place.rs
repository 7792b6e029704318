//! Strided copies into a dense output: concatenation, the adjoints of slices, and transposes.

use std::cmp::Reverse;
use std::slice;

use smallvec::SmallVec;

use super::blocks::{Bits, copy_row, for_blocks};
use super::{TASK_BYTES, for_bits, items_per_task};
use crate::kernel::{elements, elements_mut};
use crate::microkernels::{Matrix, copy_matrix};
use crate::simd::Float;
use crate::{
    Disjoint, ElementType, InstructionSet, Kernel, Outcome, Reads, Team, View, Writes, from_fn,
};

/// An array that [`place`] copies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Its shape.
    pub shape: SmallVec<[usize; 6]>,
    /// Where it lies in its input.
    pub from: View,
    /// Where it goes in the output. No two elements, of this piece or another, go to one place.
    pub to: View,
}

/// Copies input `i` as `pieces[i]` says, and zeroes what the pieces leave uncovered.
///
/// # Panics
/// If a piece reaches outside the output, or before the start of its input.
pub fn place(element: ElementType, output_len: usize, pieces: &[Piece]) -> Box<dyn Kernel> {
    let covered: usize = pieces.iter().map(|piece| piece.shape.iter().product::<usize>()).sum();
    let copy = |piece| PieceCopy::new(piece, element.size(), output_len);
    let transfers = pieces.iter().map(copy).collect();
    let place = Place {
        isa: InstructionSet::best(),
        output_len,
        has_gaps: covered < output_len,
        transfers,
    };
    for_bits!(element, |T| from_fn(
        move |inputs, outputs, team| place.run::<T>(inputs, outputs, team)
    ))
}

/// The side of the squares that a copy is cut into where it cannot go by whole rows.
const TILE: usize = 64;
/// From this side, a transposition is faster in whole vectors than in squares of four.
const VECTOR_SIDE: usize = 12;
/// The cost of an element in such a copy, where one in a whole row costs 1.
const STRIDED_COST: usize = 4;

/// An axis of a piece, with its strides in the input and in the output.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    from: isize,
    to: isize,
}

/// A piece, with its axes merged and in the order that copies fastest.
struct PieceCopy {
    /// At least two.
    axes: SmallVec<[Axis; 4]>,
    from: usize,
    to: usize,
    input_len: usize,
    /// The axis that tasks share out, and the cells of it that each takes.
    split: usize,
    cells_per_task: usize,
    tasks: usize,
}

impl PieceCopy {
    fn new(piece: &Piece, element_size: usize, output_len: usize) -> Self {
        let Piece { shape, from, to } = piece;
        let len: usize = shape.iter().product();
        assert!(to.end(shape) <= output_len, "a piece reaches past the output");
        let mut axes: SmallVec<[Axis; 4]> = (0..shape.len())
            .map(|at| Axis { len: shape[at], from: from.strides[at], to: to.strides[at] })
            .filter(|axis| axis.len > 1)
            .collect();
        axes.sort_unstable_by_key(|axis| Reverse(axis.to.abs()));
        axes.dedup_by(|inner, outer| {
            let len = inner.len as isize;
            let merges = (outer.from, outer.to) == (inner.from * len, inner.to * len);
            if merges {
                *outer = Axis { len: outer.len * inner.len, ..*inner };
            }
            merges
        });
        while axes.len() < 2 {
            axes.insert(0, Axis { len: 1, from: 1, to: 1 });
        }
        // The axis that is contiguous in the input goes beside the one that is in the output.
        let last = axes.len() - 1;
        if axes[last].from.abs() > 1
            && let Some(at) = axes[..last].iter().position(|axis| axis.from == 1)
        {
            axes[at..last].rotate_left(1);
        }
        let slowness = if axes[last].from == 1 { 1 } else { STRIDED_COST };
        let wanted = (len * element_size * slowness / TASK_BYTES).max(1);
        // Cuts of the last two axes leave whole tiles.
        let grain = |at: usize| {
            if at + 1 == last && axes[last].from == 1 || at + 1 < last { 1 } else { TILE }
        };
        let cuts = |at: usize| axes[at].len.div_ceil(grain(at));
        let split = (0..=last).min_by_key(|&at| Reverse(cuts(at).min(wanted).min(16))).unwrap_or(0);
        let cells_per_task = cuts(split).div_ceil(wanted) * grain(split);
        let tasks = if len == 0 { 0 } else { axes[split].len.div_ceil(cells_per_task) };
        let input_len = from.end(shape);
        Self { axes, from: from.offset, to: to.offset, input_len, split, cells_per_task, tasks }
    }
}

struct Place {
    isa: InstructionSet,
    output_len: usize,
    has_gaps: bool,
    transfers: Vec<PieceCopy>,
}

/// The same element of a piece in its input and in the output.
#[derive(Clone, Copy)]
struct Cursor<T> {
    from: *const T,
    to: *mut T,
}

impl<T> Cursor<T> {
    #[inline(always)]
    fn along(self, axis: Axis, cells: usize) -> Self {
        let cells = cells as isize;
        Self {
            from: self.from.wrapping_offset(cells * axis.from),
            to: self.to.wrapping_offset(cells * axis.to),
        }
    }
}

impl Place {
    fn run<T: Bits>(&self, inputs: Reads, outputs: Writes, team: Team) -> Outcome {
        let output = elements_mut::<T>(outputs[0], self.output_len);
        if self.has_gaps {
            team.run_chunks(output, items_per_task::<T>(1), |_, chunk, _| chunk.fill(T::zeroed()));
        }
        let output = Disjoint::new(output);
        for (transfer, input) in self.transfers.iter().zip(&inputs[..self.transfers.len()]) {
            let input = elements::<T>(input, transfer.input_len);
            team.run(transfer.tasks, &|task, _| {
                let (split, first) =
                    (transfer.axes[transfer.split], task * transfer.cells_per_task);
                let start = Cursor {
                    from: input.as_ptr().wrapping_add(transfer.from),
                    to: output.as_ptr().wrapping_add(transfer.to),
                };
                let cells = transfer.cells_per_task.min(split.len - first);
                // SAFETY: both views were checked against these lengths, no two elements of a piece
                // go to one place, and each task has its own cells of the split axis.
                unsafe { self.block(transfer, 0, cells, start.along(split, first)) };
            });
        }
        Ok(())
    }

    /// Copies the axes from `depth` on, taking only `cells` of the one that is split.
    ///
    /// # Safety
    /// These elements lie within their buffers, and nothing else touches them in the output. The
    /// functions below ask the same.
    unsafe fn block<T: Bits>(
        &self,
        transfer: &PieceCopy,
        depth: usize,
        cells: usize,
        start: Cursor<T>,
    ) {
        let axis = |at: usize| match transfer.axes[at] {
            axis if at == transfer.split => Axis { len: cells, ..axis },
            axis => axis,
        };
        let rows = axis(depth);
        if depth + 2 < transfer.axes.len() {
            for at in 0..rows.len {
                // SAFETY: this is a part of the caller's block.
                unsafe { self.block(transfer, depth + 1, cells, start.along(rows, at)) };
            }
            return;
        }
        let columns = axis(depth + 1);
        // SAFETY: the two axes are the caller's block.
        unsafe {
            match (columns.from, columns.to, columns.len) {
                (1, 1, 2) => copy_cells::<T, 2>(start, rows),
                (1, 1, 3) => copy_cells::<T, 3>(start, rows),
                (1, 1, _) => self.copy_rows(start, rows, columns.len),
                (_, 1, VECTOR_SIDE..) if rows.from == 1 && rows.len >= VECTOR_SIDE => {
                    match size_of::<T>() {
                        4 => self.transpose::<_, f32>(start, rows, columns),
                        8 => self.transpose::<_, f64>(start, rows, columns),
                        _ => copy_tiles(start, rows, columns),
                    }
                }
                _ => copy_tiles(start, rows, columns),
            }
        }
    }

    /// Moves the elements as floats of their size, which keeps every bit.
    unsafe fn transpose<T, F: Float>(&self, start: Cursor<T>, rows: Axis, columns: Axis) {
        let from =
            Matrix { start: start.from.cast_mut().cast::<F>(), row: 1, column: columns.from };
        let to = Matrix { start: start.to.cast(), row: rows.to, column: 1 };
        for row in (0..rows.len).step_by(TILE) {
            let size = [TILE.min(rows.len - row), columns.len];
            // SAFETY: these rows lie in the caller's block.
            unsafe { copy_matrix(self.isa, from.at(row, 0), to.at(row, 0), size) };
        }
    }

    unsafe fn copy_rows<T: Bits>(&self, start: Cursor<T>, rows: Axis, len: usize) {
        self.isa.vectorize(
            #[inline(always)]
            move || {
                for Cursor { from, to } in (0..rows.len).map(|row| start.along(rows, row)) {
                    // SAFETY: the caller vouches for each row.
                    unsafe {
                        copy_row(
                            slice::from_raw_parts_mut(to, len),
                            slice::from_raw_parts(from, len),
                        )
                    };
                }
            },
        );
    }
}

/// Copies `N` adjacent elements at each cell of `axis`.
#[inline(always)]
unsafe fn copy_cells<T: Bits, const N: usize>(start: Cursor<T>, axis: Axis) {
    for Cursor { from, to } in (0..axis.len).map(|at| start.along(axis, at)) {
        // SAFETY: the caller vouches for each cell.
        unsafe { *to.cast::<[T; N]>() = *from.cast() };
    }
}

unsafe fn copy_tiles<T: Bits>(start: Cursor<T>, rows: Axis, columns: Axis) {
    for row in (0..rows.len).step_by(TILE) {
        for column in (0..columns.len).step_by(TILE) {
            let start = start.along(rows, row).along(columns, column);
            let rows = Axis { len: TILE.min(rows.len - row), ..rows };
            let columns = Axis { len: TILE.min(columns.len - column), ..columns };
            if (rows.from, columns.to) == (1, 1) && rows.len.min(columns.len) >= 4 {
                for_blocks!(rows.len, [4], |row, _ROWS| {
                    for_blocks!(columns.len, [4], |column, _COLUMNS| {
                        let square = start.along(rows, row).along(columns, column);
                        // SAFETY: the square lies in the caller's block.
                        unsafe { transpose_square(square, columns.from, rows.to) };
                    });
                });
            } else {
                let (outer, inner) =
                    if columns.len < rows.len.min(8) { (columns, rows) } else { (rows, columns) };
                for at in 0..outer.len {
                    // SAFETY: the line lies in the caller's block.
                    unsafe { copy_cells::<T, 1>(start.along(outer, at), inner) };
                }
            }
        }
    }
}

/// Transposes four rows of four elements, given the stride of the rows on each side.
#[inline(always)]
unsafe fn transpose_square<T: Bits>(square: Cursor<T>, from_stride: isize, to_stride: isize) {
    // SAFETY: the caller vouches for the four rows.
    let rows =
        [0, 1, 2, 3].map(|row| unsafe { *square.from.offset(row * from_stride).cast::<[T; 4]>() });
    for (row, cells) in (0..).zip(transposed(rows)) {
        // SAFETY: as above.
        unsafe { *square.to.offset(row * to_stride).cast() = cells };
    }
}

#[inline(always)]
fn transposed<T: Bits>(rows: [[T; 4]; 4]) -> [[T; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() == 4 {
        let [mut a, mut b, mut c, mut d] = bytemuck::cast(rows);
        // SAFETY: every x86-64 processor has SSE.
        unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
        return bytemuck::cast([a, b, c, d]);
    }
    [0, 1, 2, 3].map(|column| rows.map(|row| row[column]))
}
