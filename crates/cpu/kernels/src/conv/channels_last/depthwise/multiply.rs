//! The arithmetic of a depthwise block.
//!
//! A tile is a few outputs along the last axis, in registers. Each cell that it loads serves several
//! adjacent taps.

use std::ops::Range;

use crate::conv::channels_last::tiling::{Block, Tiling};
use crate::conv::channels_last::window::Window;
use crate::microkernels::even_piece;
use crate::simd::{Float, Vector, VectorTask};

/// The outputs of a tile: enough sums to keep the multipliers busy.
pub const TILE: usize = 8;
/// The most adjacent taps that are applied at once, whose weights fit in registers beside a tile.
const MOST_TAPS: usize = 5;

/// A block, and its vectors in scratch.
pub struct Operands<'a, T> {
    pub tiling: &'a Tiling,
    pub block: Block,
    pub seen: Window,
    pub covered: Window,
    pub weights: *mut T,
    pub inputs: *mut T,
    pub outputs: *mut T,
}

/// Writes the outputs from the weights or, with `GRADIENT`, adds to the weights from the outputs.
pub struct Multiply<'a, T, const GRADIENT: bool>(pub &'a Operands<'a, T>);

impl<T: Float, const GRADIENT: bool> VectorTask<T> for Multiply<'_, T, GRADIENT> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let Operands { tiling, ref block, ref seen, weights, inputs, outputs, .. } = *self.0;
        // Missing axes come first, with one output and one tap.
        let (mut rows, mut taps, mut pitches, mut steps) = ([1; 3], [1; 3], [0; 3], [0; 3]);
        for (index, axis) in tiling.0.iter().enumerate() {
            let at = 3 - tiling.0.len() + index;
            (rows[at], taps[at]) = (block.groups[index].len(), axis.sweep.taps);
            pitches[at] = seen.pitch(index) * V::LANES;
            steps[at] = axis.sweep.dilation * pitches[at];
        }
        let (phases, chunk) = (steps[2] / V::LANES, even_piece(taps[2], MOST_TAPS));
        let mut outputs = outputs;
        for (plane, row) in pairs(0..rows[0], 0..rows[1]) {
            let inputs = inputs.wrapping_add(plane * pitches[0] + row * pitches[1]);
            for (group, phase) in pairs(0..rows[2], 0..phases) {
                let first = group * TILE * steps[2] + phase * V::LANES;
                let (outputs, mut weights) = (outputs.wrapping_add(first), weights);
                let mut tile = [V::zero(); TILE];
                // SAFETY: the tile is within the outputs' window, and its taps within the inputs'.
                unsafe {
                    for (index, output) in tile.iter_mut().enumerate().filter(|_| GRADIENT) {
                        *output = V::read(outputs.add(index * steps[2]));
                    }
                    for (outer, inner) in pairs(0..taps[0], 0..taps[1]) {
                        let mut cells = inputs.add(first + outer * steps[0] + inner * steps[1]);
                        let mut left = taps[2];
                        while left > 0 {
                            let (count, line) = (left.min(chunk), (cells, steps[2]));
                            match count {
                                1 => Self::apply::<V, 1>(&mut tile, line, weights),
                                2 => Self::apply::<V, 2>(&mut tile, line, weights),
                                3 => Self::apply::<V, 3>(&mut tile, line, weights),
                                4 => Self::apply::<V, 4>(&mut tile, line, weights),
                                _ => Self::apply::<V, MOST_TAPS>(&mut tile, line, weights),
                            }
                            (cells, weights) =
                                (cells.add(count * steps[2]), weights.add(count * V::LANES));
                            left -= count;
                        }
                    }
                    for (index, output) in tile.iter().enumerate().filter(|_| !GRADIENT) {
                        output.write(outputs.add(index * steps[2]));
                    }
                }
            }
            outputs = outputs.wrapping_add(rows[2] * TILE * steps[2]);
        }
    }
}

impl<T: Float, const GRADIENT: bool> Multiply<'_, T, GRADIENT> {
    /// Joins a tile to `TAPS` adjacent taps, through cells that are `step` apart.
    #[inline(always)]
    unsafe fn apply<V: Vector<Element = T>, const TAPS: usize>(
        tile: &mut [V; TILE],
        (cells, step): (*mut T, usize),
        weights: *mut T,
    ) {
        let mut terms = [V::zero(); TAPS];
        for (tap, term) in terms.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the cells and the weights.
            unsafe {
                let place = weights.add(tap * V::LANES);
                // A gradient's terms are added up apart from its long sum, which then rounds less.
                let mut weight = if GRADIENT { V::zero() } else { V::read(place) };
                for (index, output) in tile.iter_mut().enumerate() {
                    let cell = V::read(cells.add((tap + index) * step));
                    match GRADIENT {
                        true => weight = cell.mul_add(*output, weight),
                        false => *output = cell.mul_add(weight, *output),
                    }
                }
                *term = weight;
            }
        }
        // Stores come last, or the compiler would load each cell again for each tap.
        for (tap, &term) in terms.iter().enumerate().filter(|_| GRADIENT) {
            let sum = weights.wrapping_add(tap * V::LANES);
            // SAFETY: as above.
            unsafe { (V::read(sum) + term).write(sum) };
        }
    }
}

/// Each pair of indices, in row-major order. `inner` is not empty.
#[inline(always)]
fn pairs(outer: Range<usize>, inner: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    let mut next = (outer.start, inner.start);
    std::iter::from_fn(move || {
        let (row, column) = next;
        next = if column + 1 < inner.end { (row, column + 1) } else { (row + 1, inner.start) };
        (row < outer.end).then_some((row, column))
    })
}
