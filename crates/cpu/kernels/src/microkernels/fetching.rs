//! Tiles that ask the cache for one line at each step.
//!
//! A burst of prefetches stalls once the processor's few slots for misses are taken. At this pace
//! they are free, so a product can fetch its next operands from memory while it computes.

use super::outer::Steps;
use super::{Matrix, Product, Strided};
use crate::InstructionSet;
use crate::cache::{LINE_BYTES, prefetch_line};
use crate::simd::{Float, Vector, VectorTask};

/// Evenly spaced runs of memory, which need not be valid.
#[derive(Clone, Copy)]
pub struct Runs {
    start: *const u8,
    pitch: isize,
    lines: usize,
    count: usize,
}

impl Runs {
    pub const NONE: Self = Self { start: std::ptr::null(), pitch: 0, lines: 1, count: 0 };

    /// The rows or the columns of a matrix, whichever are contiguous.
    pub fn of<T>(matrix: Matrix<T>, [rows, columns]: [usize; 2]) -> Self {
        let (pitch, count, len) = match (matrix.row, matrix.column) {
            _ if rows == 0 || columns == 0 => return Self::NONE,
            (pitch, 1) if columns > 1 => (pitch, rows, columns),
            (1, pitch) => (pitch, columns, rows),
            _ => return Self::NONE,
        };
        let (start, pitch) =
            (matrix.start.cast_const().cast::<u8>(), pitch * size_of::<T>() as isize);
        let straddles = (start.addr() | pitch.unsigned_abs()) % LINE_BYTES > 0;
        let lines = (len * size_of::<T>()).div_ceil(LINE_BYTES) + usize::from(straddles);
        Self { start, pitch, lines, count }
    }

    fn skip(&mut self, runs: usize) {
        self.start = self.start.wrapping_offset(runs as isize * self.pitch);
        self.count = self.count.saturating_sub(runs);
    }
}

#[derive(Clone, Copy)]
struct Fetching {
    steps: Strided,
    runs: Runs,
}

impl Steps for Fetching {
    #[inline(always)]
    fn offsets(self) -> impl Iterator<Item = (isize, isize)> {
        let Runs { mut start, pitch, lines, .. } = self.runs;
        let (mut done, len) = (0, lines * LINE_BYTES);
        self.steps.offsets().inspect(
            #[inline(always)]
            move |_| {
                prefetch_line(start.wrapping_add(done));
                done += LINE_BYTES;
                if done == len {
                    (start, done) = (start.wrapping_offset(pitch), 0);
                }
            },
        )
    }
}

struct Task<'a, 'b, T>(&'a Product<'b, T, Strided>, &'a mut [Runs]);

impl<T: Float> Product<'_, T, Strided> {
    /// Computes the first rows while it fetches, and uses up, what is `ahead`. Gives their number,
    /// which is zero unless the columns are one widest panel.
    ///
    /// # Safety
    /// As for [`Product::run`].
    pub unsafe fn run_fetching(&self, isa: InstructionSet, ahead: &mut [Runs]) -> usize {
        isa.dispatch(Task(self, ahead))
    }
}

impl<T: Float> VectorTask<T> for Task<'_, '_, T> {
    type Output = usize;

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) -> usize {
        if const { V::REGISTERS >= 32 } { self.tiles::<V, 6, 4>() } else { self.tiles::<V, 4, 3>() }
    }
}

impl<T: Float> Task<'_, '_, T> {
    #[inline(always)]
    fn tiles<V: Vector<Element = T>, const TALL: usize, const WIDE: usize>(self) -> usize {
        let Self(&Product { a, a_rows, b, steps, addend, out, rows, columns }, ahead) = self;
        let mut done = 0;
        for runs in ahead.iter_mut().filter(|_| columns.div_ceil(V::LANES) == WIDE) {
            while runs.count > 0 && done + TALL <= rows {
                let whole_runs = (steps.count / runs.lines).max(1);
                let steps = Fetching { steps, runs: *runs };
                let product = Product { a, a_rows, b, steps, addend, out, rows, columns };
                product.tiles::<V, TALL, WIDE, false>(done..done + TALL, 0..columns);
                runs.skip(whole_runs);
                done += TALL;
            }
        }
        done
    }
}
