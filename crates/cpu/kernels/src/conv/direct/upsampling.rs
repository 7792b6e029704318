//! The adjoint in the input where the taps tile it: a transposed convolution as wide as its stride.
//!
//! Each cell has one tap, so a piece of `dy` gives all its cells by one product, whose rows are the
//! channels' taps. The rows are then interleaved into `dx`.

use std::marker::PhantomData;
use std::ops::Range;

use super::correlation::Inputs;
use super::patch::OffsetTable;
use super::{Lengths, volume};
use crate::kernel::elements_mut;
use crate::microkernels::{
    Matrix, Product, RowStarts, Schedule, Strided, copy_matrix, even_piece, interleave, odd_lines,
    piece, whole_lines, write_first,
};
use crate::simd::{Float, Vector, VectorTask};
use crate::{ConvAxis, ConvShape, InstructionSet, Kernel, Outcome, Reads, Team, Writes};

/// The points of a piece of `dy`, and the rows of a product, whose result stays in the L1 cache.
const POINTS: usize = 192;
const ROWS: usize = 24;

pub fn suits(shape: &ConvShape) -> bool {
    let tiles = |axis: &ConvAxis| {
        (axis.stride, axis.dilation, axis.before) == (axis.taps, 1, 0)
            && axis.input == axis.output * axis.taps
    };
    shape.axes.iter().all(tiles) && shape.axes.iter().any(|axis| axis.taps > 1)
}

pub struct Upsampling<T> {
    isa: InstructionSet,
    shape: ConvShape,
    /// The points of a piece, and the channels of a product.
    points: usize,
    channels: usize,
    /// Where each row of taps lies in `dx`, from the first.
    tap_rows: Vec<isize>,
    schedule: Schedule,
    lengths: Lengths,
    element: PhantomData<T>,
}

impl<T: Float> Upsampling<T> {
    pub fn new(isa: InstructionSet, shape: &ConvShape, lengths: Lengths) -> Self {
        let (plane, taps) = (volume(shape, |axis| axis.output), volume(shape, |axis| axis.taps));
        let (points, channels) = (whole_lines(even_piece(plane, POINTS)), ROWS.div_ceil(taps));
        let (mut table, mut pitch) = (OffsetTable::new(), 1);
        for pair in shape.axes.windows(2).rev() {
            pitch *= pair[1].input;
            table.repeat(pair[0].taps, |tap| (tap * pitch) as isize);
        }
        let items = shape.batch * shape.groups * plane.div_ceil(points);
        let scratch = (shape.filters / shape.groups + channels * taps) * odd_lines(points);
        let schedule = Schedule::new(items, points * lengths[1] / shape.groups, scratch);
        let (shape, tap_rows) = (shape.clone(), table.0);
        Self { isa, shape, points, channels, tap_rows, schedule, lengths, element: PhantomData }
    }

    /// Writes the cells of some points of one group. All three matrices start at that group.
    unsafe fn compute(&self, [dy, weights, dx]: [Matrix<T>; 3], points: Range<usize>, own: *mut T) {
        let ConvShape { channels, filters, groups, .. } = self.shape;
        let (filters, taps) = (filters / groups, volume(&self.shape, |axis| axis.taps));
        let packed = Matrix::rows(own, odd_lines(self.points));
        let products = packed.at(filters, 0);
        // SAFETY: scratch holds a piece of `dy`.
        unsafe { copy_matrix(self.isa, dy.at(0, points.start), packed, [filters, points.len()]) };
        for first in (0..channels / groups).step_by(self.channels) {
            let channels = self.channels.min(channels / groups - first);
            let product = Product {
                a: weights.at(0, first * taps).start,
                a_rows: RowStarts::Every(1),
                b: packed.start,
                steps: Strided { count: filters, a: weights.row, b: packed.row },
                addend: None,
                out: products,
                rows: channels * taps,
                columns: points.len(),
            };
            // SAFETY: scratch also holds the result.
            unsafe { product.run(self.isa) };
            let (dx, points) = (dx.at(first, 0), points.clone());
            self.isa.dispatch(Interleaving { kernel: self, products, dx, channels, points });
        }
    }

    /// The first cell of a point.
    #[inline(always)]
    fn cell(&self, mut point: usize) -> usize {
        let (mut cell, mut pitch) = (0, 1);
        for axis in self.shape.axes.iter().rev() {
            cell += point % axis.output * axis.taps * pitch;
            (point, pitch) = (point / axis.output, pitch * axis.input);
        }
        cell
    }
}

/// Moves `products`, which is `[channels * taps, points]`, into the planes of `dx`.
struct Interleaving<'a, T> {
    kernel: &'a Upsampling<T>,
    products: Matrix<T>,
    dx: Matrix<T>,
    channels: usize,
    points: Range<usize>,
}

impl<T: Float> VectorTask<T> for Interleaving<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let Self { kernel, products, dx, channels, points } = self;
        let ConvAxis { output: row_len, taps, .. } = kernel.shape.axes[kernel.shape.axes.len() - 1];
        let mut point = points.start;
        while point < points.end {
            let len = (row_len - point % row_len).min(points.end - point);
            let (mut from, dx) =
                (products.at(0, point - points.start), dx.at(0, kernel.cell(point)));
            for channel in 0..channels {
                for &row in &kernel.tap_rows {
                    // SAFETY: these are the products and the cells of this task's points.
                    unsafe {
                        interleave_rows::<V>(
                            from,
                            [taps, len],
                            dx.at(channel, 0).shifted(row).start,
                        )
                    };
                    from = from.at(taps, 0);
                }
            }
            point += len;
        }
    }
}

/// Writes the transpose of a matrix of few `rows`, densely.
#[inline(always)]
unsafe fn interleave_rows<V: Vector>(
    from: Matrix<V::Element>,
    [rows, len]: [usize; 2],
    to: *mut V::Element,
) {
    // SAFETY: the caller vouches for both arrays, and the masks end with them.
    unsafe {
        if rows != 2 {
            for row in 0..rows {
                (0..len).for_each(|at| *to.add(at * rows + row) = *from.at(row, 0).start.add(at));
            }
            return;
        }
        for at in (0..len).step_by(V::LANES) {
            let (mask, left) = (V::mask_first(len - at), 2 * (len - at));
            let [low, high] = interleave([
                V::read_masked(mask, from.start.add(at)),
                V::read_masked(mask, from.at(1, 0).start.add(at)),
            ]);
            write_first(low, left, to.add(2 * at));
            if left > V::LANES {
                write_first(high, left - V::LANES, to.add(2 * at + V::LANES));
            }
        }
    }
}

impl<T: Float> Kernel for Upsampling<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.schedule.scratch(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let ConvShape { channels, filters, groups, .. } = self.shape;
        let (Inputs([dy, weights]), plane) =
            (Inputs::new(inputs, self.lengths), volume(&self.shape, |axis| axis.output));
        let (dy, weights) =
            (Matrix::rows(dy.start, plane), Matrix::rows(weights.start, self.lengths[1] / filters));
        let dx = elements_mut::<T>(outputs[0], self.lengths[2]).as_mut_ptr();
        let dx = Matrix::rows(dx, volume(&self.shape, |axis| axis.input));
        let scratch = elements_mut(scratch, self.schedule.scratch(team.threads()));
        let (pieces, [channels, filters]) =
            (plane.div_ceil(self.points), [channels / groups, filters / groups]);
        self.schedule.run(team, scratch, |item, own| {
            // Counted over all samples.
            let group = item / pieces;
            let arrays = [
                dy.at(group * filters, 0),
                weights.at(group % groups * filters, 0),
                dx.at(group * channels, 0),
            ];
            // SAFETY: every buffer's length is checked above, and items write different cells.
            unsafe { self.compute(arrays, piece(item % pieces, self.points, plane), own) };
        });
        Ok(())
    }
}
