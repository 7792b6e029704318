//! A box of a padded grid, copied so that the channels of each cell are contiguous.

use std::ops::Range;

use smallvec::SmallVec;

use super::Vectors;
use super::squares::Run;
use crate::Boundary;
use crate::microkernels::{Loop, Matrix, StridedCopy};
use crate::simd::Float;

/// `cells` positions from `start` on, along an axis of `length` real cells.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: isize,
    pub cells: usize,
    pub length: usize,
    pub boundary: Boundary,
}

impl Span {
    /// The cells that are not padding.
    fn inside(self) -> Range<usize> {
        let before = |position: isize| ((position - self.start).max(0) as usize).min(self.cells);
        before(0)..before(self.length as isize)
    }

    fn outside(self) -> impl Iterator<Item = usize> {
        let inside = self.inside();
        (0..inside.start).chain(inside.end..self.cells)
    }

    fn source(self, cell: usize) -> Option<usize> {
        self.boundary.source(self.start + cell as isize, self.length)
    }
}

/// A box, whose copy is the dense `[cells..., padded channels]`.
pub struct Window(pub SmallVec<[Span; 3]>);

impl Window {
    pub fn cells(&self) -> usize {
        cells(&self.0)
    }

    /// The cells between neighbours along an axis of the copy.
    pub fn pitch(&self, axis: usize) -> usize {
        cells(&self.0[axis + 1..])
    }

    /// The cells that transposing is paid for: a run ends with a whole square.
    pub fn transposed_cells(&self, lanes: usize) -> usize {
        let row = self.0[self.0.len() - 1];
        let is_whole = row.inside().len() == row.length;
        let (runs, run) = self.0.split_at(self.0.len().saturating_sub(1 + usize::from(is_whole)));
        cells(runs) * cells(run).next_multiple_of(lanes)
    }

    /// Fills the copy, padding included, from the planes of some channels.
    ///
    /// # Safety
    /// Both are valid, and nothing else uses the copy.
    pub unsafe fn gather<T: Float>(&self, vectors: Vectors, planes: Matrix<T>, copy: *mut T) {
        Walk { vectors, gathers: true, largest: 0.0 }.visit(&self.0, planes, copy);
    }

    /// Writes the real cells to the planes, for a window whose padding is zeros. Returns as
    /// [`Run::scatter`] does.
    ///
    /// # Safety
    /// Both are valid, and nothing else uses these cells of the planes.
    pub unsafe fn scatter<T: Float>(
        &self,
        vectors: Vectors,
        planes: Matrix<T>,
        copy: *mut T,
    ) -> f64 {
        let mut walk = Walk { vectors, gathers: false, largest: 0.0 };
        walk.visit(&self.0, planes, copy);
        walk.largest
    }
}

fn cells(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.cells).product()
}

/// Cuts a window into runs, and moves each.
struct Walk {
    vectors: Vectors,
    gathers: bool,
    largest: f64,
}

impl Walk {
    fn visit<T: Float>(&mut self, spans: &[Span], planes: Matrix<T>, copy: *mut T) {
        let (span, later) = (spans[0], &spans[1..]);
        if later.is_empty() {
            return self.rows(span, 1, planes, copy);
        }
        let grid_pitch: usize = later.iter().map(|span| span.length).product();
        let (pitch, inside) = (cells(later) * self.vectors.padded(), span.inside());
        // Whole rows follow each other in the grid, so they make one run.
        let is_one_run = matches!(later, [row] if row.inside().len() == row.length);
        for cell in 0..span.cells {
            let copy = copy.wrapping_add(cell * pitch);
            match span.source(cell).map(|source| planes.at(0, source * grid_pitch)) {
                Some(planes) if !is_one_run || !inside.contains(&cell) => {
                    self.visit(later, planes, copy);
                }
                Some(planes) if cell == inside.start => {
                    self.rows(later[0], inside.len(), planes, copy);
                }
                None if self.gathers => self.fill(None, Matrix::rows(copy, 0), [1, pitch]),
                _ => {}
            }
        }
    }

    /// Moves consecutive rows. Several must each hold all their real cells.
    fn rows<T: Float>(&mut self, span: Span, rows: usize, planes: Matrix<T>, copy: *mut T) {
        let (vectors, inside, width) = (self.vectors, span.inside(), self.vectors.padded());
        let cells =
            Matrix { start: copy, row: (span.cells * width) as isize, column: width as isize };
        let run = |first: usize, cell: usize, columns: usize| Run {
            vectors,
            planes: planes.at(0, first),
            cells: cells.at(0, cell),
            rows,
            columns,
        };
        let first = span.start.max(0) as usize;
        // SAFETY: these cells are in both the grid and the window.
        unsafe {
            match self.gathers {
                _ if inside.is_empty() => {}
                true => run(first, inside.start, inside.len()).gather(),
                false => {
                    let largest = run(first, inside.start, inside.len()).scatter();
                    self.largest = self.largest.max(largest);
                }
            }
        }
        if !self.gathers {
            return;
        }
        if span.boundary == Boundary::Zero {
            for side in [0..inside.start, inside.end..span.cells] {
                self.fill(None, cells.at(0, side.start), [rows, side.len() * width]);
            }
            return;
        }
        for cell in span.outside() {
            match span.source(cell) {
                // SAFETY: the boundary has mapped the cell into the only row.
                Some(source) if !(first..first + inside.len()).contains(&source) => unsafe {
                    run(source, cell, 1).gather();
                },
                source => {
                    let twin = source.map(|source| cells.at(0, source - first + inside.start));
                    self.fill(twin, cells.at(0, cell), [rows, width]);
                }
            }
        }
    }

    /// Fills the start of some rows of the copy, from another part of them or with zeros.
    fn fill<T: Float>(&self, from: Option<Matrix<T>>, to: Matrix<T>, [rows, len]: [usize; 2]) {
        let mut zero = T::ZERO;
        let zeros = Matrix { start: &raw mut zero, row: 0, column: 0 };
        let from = from.map_or(zeros, |from| Matrix { column: 1, ..from });
        let loops = [
            Loop::ONCE,
            Loop { count: rows, from: from.row, to: to.row },
            Loop { count: len, from: from.column, to: 1 },
        ];
        if len > 0 {
            // SAFETY: both are within the copy, and apart.
            unsafe {
                StridedCopy { from: from.start, to: to.start, loops, add: false }
                    .run(self.vectors.isa);
            }
        }
    }
}
