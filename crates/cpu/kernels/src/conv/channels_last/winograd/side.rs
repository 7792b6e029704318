//! The sources or the targets of a block, on their way between the grid and the points.

use std::ops::Range;

use super::pass::Map;
use super::transform::Transform;
use crate::cache::LINE_BYTES;
use crate::conv::channels_last::Vectors;
use crate::conv::channels_last::guard::Watch;
use crate::conv::channels_last::tiling::{Block, TiledAxis, Tiling};
use crate::conv::channels_last::window::Window;
use crate::microkernels::Matrix;
use crate::simd::Float;

/// The planes of some channels in every sample.
#[derive(Clone, Copy)]
pub struct Grid<T> {
    /// Those of the first sample.
    pub planes: Matrix<T>,
    /// The planes of a whole sample.
    pub per_sample: usize,
}

impl<T: Copy> Grid<T> {
    /// Without so many of its first channels.
    pub fn skip(self, channels: usize) -> Self {
        Self { planes: self.planes.at(channels, 0), ..self }
    }

    fn sample(self, sample: usize) -> Matrix<T> {
        self.planes.at(sample * self.per_sample, 0)
    }
}

pub struct Side {
    window: Window,
    transform: Transform,
    map: Map,
    samples: Range<usize>,
    /// Those of each sample.
    tiles: usize,
}

/// The channels that go through a window at once: a cache line, so that it stays in the L1 cache.
const fn line<T>() -> usize {
    LINE_BYTES / size_of::<T>()
}

impl Side {
    pub fn sources(tiling: &Tiling, block: &Block) -> Self {
        let (window, samples) = (tiling.inputs(block), block.samples.clone());
        let transform = Transform::new(tiling, block, &window, TiledAxis::inputs);
        Self { window, transform, map: Map::Inputs, samples, tiles: tiling.tiles_in(block) }
    }

    pub fn targets(tiling: &Tiling, block: &Block) -> Self {
        let (window, samples) = (tiling.outputs(block), block.samples.clone());
        let transform = Transform::new(tiling, block, &window, |axis| axis.outputs);
        Self { window, transform, map: Map::Evaluate, samples, tiles: tiling.tiles_in(block) }
    }

    pub fn tiles(&self) -> usize {
        self.samples.len() * self.tiles
    }

    /// The elements of scratch that either direction needs.
    pub fn scratch<T>(&self) -> usize {
        (self.window.cells() + self.transform.spare_cells()) * line::<T>()
    }

    fn split<T>(&self, scratch: *mut T) -> [*mut T; 2] {
        [scratch, scratch.wrapping_add(self.window.cells() * line::<T>())]
    }

    /// Fills `values`, which is `[points, tiles]` of `vectors`.
    ///
    /// # Safety
    /// All three arrays are valid, and nothing else uses `values` or `scratch`.
    pub unsafe fn spread<T: Float>(
        &self,
        vectors: Vectors,
        grid: Grid<T>,
        values: Matrix<T>,
        scratch: *mut T,
    ) {
        for (index, sample) in self.samples.clone().enumerate() {
            for (first, vectors) in vectors.pieces(line::<T>()) {
                let values = values.at(0, index * self.tiles).shifted(first as isize);
                // SAFETY: these are some of the channels that the caller vouches for.
                unsafe {
                    self.window.gather(vectors, grid.skip(first).sample(sample), scratch);
                    self.transform.run(self.map, vectors, self.split(scratch), values);
                }
            }
        }
    }

    /// The adjoint, for the targets.
    ///
    /// # Safety
    /// All three arrays are valid, and nothing else uses the block's cells or `scratch`.
    pub unsafe fn collect<T: Float>(
        &self,
        vectors: Vectors,
        (grid, watch): (Grid<T>, Watch),
        values: Matrix<T>,
        scratch: *mut T,
    ) {
        for (index, sample) in self.samples.clone().enumerate() {
            for (first, vectors) in vectors.pieces(line::<T>()) {
                let values = values.at(0, index * self.tiles).shifted(first as isize);
                // SAFETY: these are some of the channels that the caller vouches for.
                let largest = unsafe {
                    self.transform.run(Map::Collect, vectors, self.split(scratch), values);
                    self.window.scatter(vectors, grid.skip(first).sample(sample), scratch)
                };
                watch.report(sample, largest);
            }
        }
    }
}
