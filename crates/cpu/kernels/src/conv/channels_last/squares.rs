//! Transposing between planes of cells and cells of channels, a square of vectors at a time.

use super::Vectors;
use crate::cache::prefetch_line;
use crate::microkernels::{Matrix, pin_in_register, transpose};
use crate::simd::{Float, MAX_LANES, Vector, VectorTask};

/// A run of cells that is contiguous in the plane of each channel, and a matrix of the same cells
/// whose entries are each the vectors of all channels.
#[derive(Clone, Copy)]
pub struct Run<T> {
    pub vectors: Vectors,
    pub planes: Matrix<T>,
    pub cells: Matrix<T>,
    pub rows: usize,
    pub columns: usize,
}

impl<T: Float> Run<T> {
    /// Fills the cells from the planes, and their spare lanes with zeros.
    ///
    /// # Safety
    /// Both are valid, and nothing else uses the cells.
    pub unsafe fn gather(&self) {
        self.vectors.isa.dispatch(Transfer::<T, true>(self));
    }

    /// Fills the planes from the cells. Returns their largest magnitude, rounded down to a power
    /// of two: infinity if any is not finite.
    ///
    /// # Safety
    /// Both are valid, and nothing else uses this run of the planes.
    pub unsafe fn scatter(&self) -> f64 {
        self.vectors.isa.dispatch(Transfer::<T, false>(self))
    }
}

struct Transfer<'a, T, const GATHER: bool>(&'a Run<T>);

impl<T: Float, const GATHER: bool> VectorTask<T> for Transfer<'_, T, GATHER> {
    type Output = f64;

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) -> f64 {
        let (run, mut largest) = (*self.0, V::zero());
        for first in (0..run.vectors.channels).step_by(V::LANES) {
            let run = Run {
                vectors: run.vectors.of(run.vectors.channels - first),
                planes: run.planes.at(first, 0),
                cells: run.cells.shifted(first as isize),
                ..run
            };
            largest = largest.greater_or(if run.rows * run.columns >= V::LANES {
                Self::squares::<V, false>(run)
            } else {
                Self::squares::<V, true>(run)
            });
        }
        if GATHER { 0.0 } else { largest.fold(V::greater_or).to_f64() }
    }
}

impl<T: Float, const GATHER: bool> Transfer<'_, T, GATHER> {
    /// Moves one vector of channels. The last square overlaps the one before, so only a run that
    /// is shorter than a vector needs masks.
    #[inline(always)]
    fn squares<V: Vector<Element = T>, const MASKED: bool>(run: Run<T>) -> V {
        let Run { vectors: Vectors { channels, .. }, planes, cells, rows, columns } = run;
        let (len, mut largest) = (rows * columns, V::zero());
        let (mask, mut cursor) = (V::mask_first(len), Cursor::new(cells, columns, 0));
        for mut start in (0..len).step_by(V::LANES) {
            if !MASKED && start + V::LANES > len {
                start = len - V::LANES;
                cursor = Cursor::new(cells, columns, start);
            }
            let (mut plane, mut square) = (planes.at(0, start), [V::zero(); MAX_LANES]);
            // SAFETY: the square, less what the mask and the tests leave out, is within the run.
            unsafe {
                for (index, vector) in square.iter_mut().enumerate().take(V::LANES) {
                    if GATHER && index < channels {
                        *vector = match MASKED {
                            true => V::read_masked(mask, plane.start),
                            false => V::read(plane.start),
                        };
                        plane = next_plane::<V>(plane);
                    } else if !GATHER && (!MASKED || index < len) {
                        *vector = V::read(cursor.next());
                        let magnitude = vector.and(V::splat(T::INFINITY));
                        largest = pin_in_register(largest.greater_or(magnitude), V::LANES);
                    }
                }
                transpose(&mut square);
                // Or the compiler moves each shuffle down to the test that needs it, and spills.
                for vector in square.iter_mut().take(V::LANES) {
                    *vector = pin_in_register(*vector, V::LANES);
                }
                for (index, vector) in square.iter().enumerate().take(V::LANES) {
                    if GATHER && (!MASKED || index < len) {
                        vector.write(cursor.next());
                    } else if !GATHER && index < channels {
                        match MASKED {
                            true => vector.write_masked(mask, plane.start),
                            false => vector.write(plane.start),
                        }
                        plane = next_plane::<V>(plane);
                    }
                }
            }
        }
        largest
    }
}

/// Also fetches ahead in this plane: there are too many for the processor to follow.
#[inline(always)]
fn next_plane<V: Vector>(plane: Matrix<V::Element>) -> Matrix<V::Element> {
    const BYTES_AHEAD: usize = 192;
    prefetch_line(plane.start.wrapping_byte_add(BYTES_AHEAD));
    plane.at(1, 0)
}

/// Visits the entries of a matrix in row-major order.
struct Cursor<T> {
    next: *mut T,
    step: isize,
    /// The step from the last entry of a row.
    wrap: isize,
    columns: usize,
    left_in_row: usize,
}

impl<T: Copy> Cursor<T> {
    #[inline(always)]
    fn new(matrix: Matrix<T>, columns: usize, first: usize) -> Self {
        let (row, column) =
            if first < columns { (0, first) } else { (first / columns, first % columns) };
        Self {
            next: matrix.at(row, column).start,
            step: matrix.column,
            wrap: matrix.row - (columns as isize - 1) * matrix.column,
            columns,
            left_in_row: columns - column,
        }
    }

    #[inline(always)]
    fn next(&mut self) -> *mut T {
        let (entry, ends_row) = (self.next, self.left_in_row == 1);
        self.next = entry.wrapping_offset(if ends_row { self.wrap } else { self.step });
        self.left_in_row = if ends_row { self.columns } else { self.left_in_row - 1 };
        entry
    }
}
