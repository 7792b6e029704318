//! Strided copies: packing, transposing, and gathering or scattering the cells of a grid.

use super::Matrix;
use super::shuffle::{even_lanes, transpose};
use crate::InstructionSet;
use crate::cache::prefetch_line;
use crate::simd::{Float, MAX_LANES, Vector, VectorTask};

/// One loop of a [`StridedCopy`]: its count, and the step that it takes on each side.
#[derive(Clone, Copy)]
pub struct Loop {
    pub count: usize,
    pub from: isize,
    pub to: isize,
}

impl Loop {
    pub const ONCE: Self = Self { count: 1, from: 0, to: 0 };
}

/// Three nested loops, outermost first, that copy elements or add them to what is there.
pub struct StridedCopy<T> {
    pub from: *const T,
    pub to: *mut T,
    pub loops: [Loop; 3],
    pub add: bool,
}

impl<T: Float> StridedCopy<T> {
    /// # Safety
    /// The loops reach only valid elements, and those written are not read, here or elsewhere.
    #[inline]
    pub unsafe fn run(&self, isa: InstructionSet) {
        isa.dispatch(self);
    }

    #[inline(always)]
    fn for_each_row(&self, row: impl Fn(*const T, *mut T)) {
        let Self { mut from, mut to, loops: [planes, rows, _], .. } = *self;
        for _ in 0..planes.count {
            for index in 0..rows.count as isize {
                row(from.wrapping_offset(index * rows.from), to.wrapping_offset(index * rows.to));
            }
            (from, to) = (from.wrapping_offset(planes.from), to.wrapping_offset(planes.to));
        }
    }
}

impl<T: Float> VectorTask<T> for &StridedCopy<T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let Loop { count, from: from_step, to: to_step } = self.loops[2];
        let mask = V::mask_first(count % V::LANES);
        macro_rules! rows {
            (|$from:ident, $to:ident| $body:expr) => {
                self.for_each_row(
                    #[inline(always)]
                    // SAFETY: each body touches only the `count` elements of its row.
                    |$from, $to| unsafe { $body },
                )
            };
        }
        // A row's last vector is moved back to overlap the one before, which needs no mask.
        let (whole, last) = (count / V::LANES, count.saturating_sub(V::LANES));
        match (self.add, from_step, to_step) {
            (false, 1, 1) if whole == 0 => {
                rows!(|from, to| V::read_masked(mask, from).write_masked(mask, to));
            }
            (false, 0, 1) if whole == 0 => rows!(|from, to| V::splat(*from).write_masked(mask, to)),
            (false, 1, 1) => rows!(|from, to| {
                let mut at = 0;
                while at < last {
                    V::read(from.add(at)).write(to.add(at));
                    at += V::LANES;
                }
                V::read(from.add(last)).write(to.add(last));
            }),
            (false, 0, 1) => rows!(|from, to| {
                let value = V::splat(*from);
                (0..whole).for_each(|index| value.write(to.add(index * V::LANES)));
                value.write(to.add(last));
            }),
            (false, 2, 1) if V::LANES > 1 => rows!(|from, to| {
                for at in (0..count).step_by(V::LANES) {
                    let (from, len) = (from.add(2 * at), 2 * (count - at) - 1);
                    let masks = [V::mask_first(len), V::mask_first(len.saturating_sub(V::LANES))];
                    let evens = even_lanes([
                        V::read_masked(masks[0], from),
                        V::read_masked(masks[1], from.wrapping_add(V::LANES)),
                    ]);
                    write_first(evens, count - at, to.add(at));
                }
            }),
            (true, 1, 1) => rows!(|from, to| {
                for at in (0..whole).map(|index| index * V::LANES) {
                    (V::read(to.add(at)) + V::read(from.add(at))).write(to.add(at));
                }
                let (from, to) = (from.add(whole * V::LANES), to.add(whole * V::LANES));
                (V::read_masked(mask, to) + V::read_masked(mask, from)).write_masked(mask, to);
            }),
            (false, ..) => rows!(|from, to| for at in 0..count as isize {
                *to.offset(at * to_step) = *from.offset(at * from_step);
            }),
            (true, ..) => rows!(|from, to| for at in 0..count as isize {
                *to.offset(at * to_step) += *from.offset(at * from_step);
            }),
        }
    }
}

/// Writes the lanes below `count`, with no mask if that is all of them: masked stores can be slow.
///
/// # Safety
/// `to` is writable for those lanes.
#[inline(always)]
pub unsafe fn write_first<V: Vector>(vector: V, count: usize, to: *mut V::Element) {
    // SAFETY: the caller vouches for the lanes.
    unsafe {
        if count >= V::LANES {
            vector.write(to)
        } else {
            vector.write_masked(V::mask_first(count), to)
        }
    }
}

/// Copies `rows` by `columns` elements into a matrix whose rows are contiguous.
///
/// # Safety
/// Both matrices are valid at that size, and nothing else uses the elements of `to`.
pub unsafe fn copy_matrix<T: Float>(
    isa: InstructionSet,
    from: Matrix<T>,
    to: Matrix<T>,
    [rows, columns]: [usize; 2],
) {
    // Thinner matrices would fill too little of a transposed square.
    const THIN: usize = 4;
    if from.row == 1 && from.column != 1 && rows.min(columns) >= THIN {
        return isa.dispatch(Transposition { from, to, rows, columns });
    }
    let down = Loop { count: rows, from: from.row, to: to.row };
    let across = Loop { count: columns, from: from.column, to: 1 };
    let loops =
        if columns < THIN { [Loop::ONCE, across, down] } else { [Loop::ONCE, down, across] };
    // SAFETY: the loops cover the two matrices.
    unsafe { StridedCopy { from: from.start, to: to.start, loops, add: false }.run(isa) }
}

/// A copy from contiguous columns to contiguous rows, a square of vectors at a time.
struct Transposition<T> {
    from: Matrix<T>,
    to: Matrix<T>,
    rows: usize,
    columns: usize,
}

impl<T: Float> VectorTask<T> for Transposition<T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        if self.rows.min(self.columns) >= V::LANES {
            self.squares::<V, false>();
        } else {
            self.squares::<V, true>();
        }
    }
}

impl<T: Float> Transposition<T> {
    /// The last square along each axis overlaps the one before, so only a matrix that is thinner
    /// than a vector needs masks.
    #[inline(always)]
    fn squares<V: Vector<Element = T>, const MASKED: bool>(self) {
        let Self { from, to, rows, columns } = self;
        let (down, across) = (V::mask_first(rows), V::mask_first(columns));
        for column in (0..columns).step_by(V::LANES) {
            let column = column.min(columns.saturating_sub(V::LANES));
            for row in (0..rows).step_by(V::LANES) {
                let row = row.min(rows.saturating_sub(V::LANES));
                let (mut source, mut target) = (from.at(row, column), to.at(row, column));
                let mut square = [V::zero(); MAX_LANES];
                // SAFETY: the square, less what the masks and tests leave out, is in both matrices.
                unsafe {
                    for (index, vector) in square.iter_mut().enumerate().take(V::LANES) {
                        if !MASKED {
                            *vector = V::read(source.start);
                        } else if index < columns {
                            *vector = V::read_masked(down, source.start);
                        }
                        // Columns are too short for the processor to see the next square coming.
                        prefetch_line(source.at(0, V::LANES).start);
                        source = source.at(0, 1);
                    }
                    transpose(&mut square);
                    for (index, vector) in square.iter().enumerate().take(V::LANES) {
                        if !MASKED {
                            vector.write(target.start);
                        } else if index < rows {
                            vector.write_masked(across, target.start);
                        }
                        target = target.at(1, 0);
                    }
                }
            }
        }
    }
}
