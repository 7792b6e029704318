//! Moving weights between their dense array and their values at the points.

use std::ops::Range;

use super::Winograd;
use super::pass::Map;
use super::transform::Transform;
use crate::conv::channels_last::Vectors;
use crate::conv::channels_last::squares::Run;
use crate::microkernels::Matrix;
use crate::simd::Float;

/// The taps, over all sources, that are transformed at once: a few squares, which stay in the L1 cache.
const CHUNK_TAPS: usize = 80;

/// The weights that join some sources of a group to some of its targets.
pub struct Piece {
    pub group: usize,
    pub sources: Range<usize>,
    pub first_target: usize,
    pub targets: Vectors,
}

impl Winograd {
    fn chunk(&self) -> usize {
        (CHUNK_TAPS / self.stencil.taps()).max(1)
    }

    /// The elements of scratch for a piece of so many padded targets.
    pub(super) fn weight_scratch(&self, targets: usize) -> usize {
        (self.stencil.taps() + Transform::of_taps(&self.tiling).spare_cells())
            * self.chunk()
            * targets
    }

    /// With [`Map::Evaluate`], fills `values`, which is `[points, sources]` of the piece. With
    /// [`Map::Collect`], fills the piece from them, and returns as [`Run::scatter`] does.
    ///
    /// # Safety
    /// All three arrays are valid, and nothing else uses `scratch` or what is written.
    pub(super) unsafe fn transform_weights<T: Float>(
        &self,
        map: Map,
        Piece { group, sources, first_target, targets: vectors }: Piece,
        [weights, scratch]: [*mut T; 2],
        values: Matrix<T>,
    ) -> f64 {
        let (stencil, transform) = (&self.stencil, Transform::of_taps(&self.tiling));
        let (taps, mut largest) = (stencil.taps(), 0.0);
        let weights = weights.wrapping_add(group * stencil.sources * stencil.targets * taps);
        for first in sources.clone().step_by(self.chunk()) {
            let rows = self.chunk().min(sources.end - first);
            let (width, values) = (vectors.padded(), values.at(0, first - sources.start));
            // `[sources, taps]`, of a dense `[taps, sources, targets]`.
            let cells =
                Matrix { start: scratch, row: width as isize, column: (rows * width) as isize };
            let planes =
                Matrix::rows(weights, stencil.sources * taps).at(first_target, first * taps);
            let run = Run { vectors, planes, cells, rows, columns: taps };
            let (all, arrays) = (vectors.of(rows * width), [scratch, cells.at(0, taps).start]);
            // SAFETY: these weights exist, and scratch has room for them and for their passes.
            unsafe {
                if map == Map::Collect {
                    transform.run(map, all, arrays, values);
                    largest = run.scatter().max(largest);
                    continue;
                }
                if stencil.is_adjoint {
                    let reversed = Matrix { column: -cells.column, ..cells.at(0, taps - 1) };
                    for row in 0..rows {
                        let target = (first + row) * stencil.targets + first_target;
                        let planes = Matrix::rows(weights, taps).at(target, 0);
                        Run { planes, cells: reversed.at(row, 0), rows: 1, ..run }.gather();
                    }
                } else {
                    run.gather();
                }
                transform.run(map, all, arrays, values);
            }
        }
        largest
    }
}
