//! Convolutions that keep the channels apart, so that each lane has a stencil of its own.
//!
//! A tile is a few outputs along the last axis, in registers. Each cell that it loads serves several
//! adjacent taps.

use std::marker::PhantomData;
use std::ops::Range;

use super::guard::{Guarded, Watch, Watched};
use super::squares::Run;
use super::tiling::{Block, Cuts, TiledAxis, Tiling};
use super::window::Window;
use super::{Stencil, Vectors};
use crate::kernel::elements_mut;
use crate::microkernels::{MANY_TASKS, Matrix, Schedule, SplitK, even_piece, operand, piece};
use crate::simd::{Float, Vector, VectorTask};
use crate::{ConvPart, ConvShape, InstructionSet, Kernel, Outcome, Reads, Team, Writes};

/// The outputs of a tile: enough sums to keep the multipliers busy.
const TILE: usize = 8;
/// The most adjacent taps that are applied at once, whose weights fit in registers beside a tile.
const MOST_TAPS: usize = 5;
/// The tiles of a block. Its window stays in the L2 cache, and is mostly not halo.
const BLOCK_TILES: usize = 288;
/// What transposing a value in and out costs, in multiply-adds.
const TRANSPOSE_WORK: usize = 14;

/// A stencil with one source and one target in each group.
pub struct Depthwise<T> {
    stencil: Stencil,
    tiling: Tiling,
    cuts: Cuts,
    channels: Vectors,
    element: PhantomData<T>,
}

impl<T: Float> Depthwise<T> {
    /// `None` for another kind of stencil, or where direct convolution is faster.
    pub fn plan(isa: InstructionSet, stencil: Stencil) -> Option<Self> {
        // Of a direct multiply-add, which loads an unaligned vector, and of its share of the patch.
        const DIRECT_WORK: usize = 3;
        if (stencil.sources, stencil.targets) != (1, 1) {
            return None;
        }
        let last = stencil.sweeps.len() - 1;
        let axes = stencil.sweeps.iter().enumerate();
        let axes = axes.map(|(axis, &sweep)| TiledAxis {
            sweep,
            outputs: if axis == last { TILE } else { 1 },
        });
        let (tiling, channels) = (Tiling(axes.collect()), Vectors::new::<T>(isa, stencil.groups));
        let cuts = tiling.cuts(1, BLOCK_TILES);
        let (block, taps) = (cuts.block(0), stencil.taps());
        let cells = tiling.inputs(&block).cells() + tiling.outputs(&block).cells();
        let work = tiling.tiles() * TILE * taps + cuts.count() * cells * TRANSPOSE_WORK / 2;
        let direct = stencil.volume(|sweep| sweep.outputs) * taps * DIRECT_WORK;
        let gains = work * channels.padded() < direct * channels.channels;
        gains.then_some(Self { stencil, tiling, cuts, channels, element: PhantomData })
    }

    pub fn build(self, isa: InstructionSet, part: ConvPart, shape: &ConvShape) -> Box<dyn Kernel> {
        let (terms, work, scratch) = (self.terms(), self.block_work(), self.scratch());
        if part != ConvPart::Weight {
            let schedule = Schedule::new(self.channels.count() * terms, work, scratch);
            return Box::new(Correlation { plan: self, schedule });
        }
        let part_terms =
            terms.div_ceil(MANY_TASKS.div_ceil(self.channels.count()).next_power_of_two());
        let parts = terms.div_ceil(part_terms);
        let schedule = Schedule::new(self.channels.count() * parts, part_terms * work, scratch);
        let split = SplitK { isa, schedule, parts, len: self.stencil.weights() };
        // The zeros that fill the last tile of a row would turn an infinite cell into NaN.
        let fast = Box::new(WeightGradient { plan: self, part_terms, split });
        Box::new(Guarded::new::<T>(fast, isa, part, shape))
    }

    /// The blocks of all samples.
    fn terms(&self) -> usize {
        self.stencil.batch * self.cuts.count()
    }

    fn block_work(&self) -> usize {
        let outputs = self.tiling.outputs(&self.cuts.block(0)).cells();
        outputs * self.channels.lanes * (self.stencil.taps() + TRANSPOSE_WORK)
    }

    /// A worker holds a vector for each tap, then for each cell of both windows.
    fn scratch(&self) -> usize {
        let block = self.cuts.block(0);
        let cells = self.tiling.inputs(&block).cells() + self.tiling.outputs(&block).cells();
        (self.stencil.taps() + cells) * self.channels.lanes
    }

    /// The first channel of a vector, and its channels.
    fn vector(&self, index: usize) -> (usize, Vectors) {
        let channels = piece(index, self.channels.lanes, self.channels.channels);
        (channels.start, self.channels.of(channels.len()))
    }

    /// The weights of a vector of channels, and their place at the start of `own`.
    fn weights(&self, index: usize, weights: *mut T, own: *mut T) -> Run<T> {
        let ((first, vectors), taps) = (self.vector(index), self.stencil.taps());
        let mut cells = Matrix { start: own, row: 0, column: vectors.lanes as isize };
        if self.stencil.is_adjoint {
            cells = Matrix { column: -cells.column, ..cells.at(0, taps - 1) };
        }
        let planes = Matrix::rows(weights, taps).at(first, 0);
        Run { vectors, planes, cells, rows: 1, columns: taps }
    }

    /// Gathers the sources of a term. Returns its sweep, and the plane of its first channel.
    unsafe fn start(
        &self,
        vector: usize,
        term: usize,
        source: Matrix<T>,
        own: *mut T,
    ) -> (Sweep<'_, T>, usize) {
        let ((first, vectors), blocks) = (self.vector(vector), self.cuts.count());
        let block = self.cuts.block(term % blocks);
        let (seen, covered) = (self.tiling.inputs(&block), self.tiling.outputs(&block));
        let inputs = own.wrapping_add(self.stencil.taps() * vectors.lanes);
        let outputs = inputs.wrapping_add(seen.cells() * vectors.lanes);
        let plane = term / blocks * self.channels.channels + first;
        // SAFETY: the scratch was sized for the largest block.
        unsafe { seen.gather(vectors, source.at(plane, 0), inputs) };
        let tiling = &self.tiling;
        (Sweep { tiling, block, seen, covered, weights: own, inputs, outputs }, plane)
    }
}

/// The arithmetic of one block, on vectors in scratch.
struct Sweep<'a, T> {
    tiling: &'a Tiling,
    block: Block,
    seen: Window,
    covered: Window,
    weights: *mut T,
    inputs: *mut T,
    outputs: *mut T,
}

/// Writes the outputs from the weights or, with `GRADIENT`, adds to the weights from the outputs.
struct Multiply<'a, T, const GRADIENT: bool>(&'a Sweep<'a, T>);

impl<T: Float, const GRADIENT: bool> VectorTask<T> for Multiply<'_, T, GRADIENT> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let Sweep { tiling, ref block, ref seen, weights, inputs, outputs, .. } = *self.0;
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

/// The output, or the input's gradient.
struct Correlation<T> {
    plan: Depthwise<T>,
    schedule: Schedule,
}

impl<T: Float> Kernel for Correlation<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.schedule.scratch(threads) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (plan, stencil) = (&self.plan, &self.plan.stencil);
        let (source, target) = (stencil.source(inputs[0]), stencil.target_mut(outputs[0]));
        let weights = Matrix::rows(operand::<T>(inputs[1], stencil.weights()), 0);
        let scratch = elements_mut(scratch, self.schedule.scratch(team.threads()));
        let (blocks, count) = (plan.cuts.count(), plan.channels.count());
        self.schedule.run(team, scratch, |item, own| {
            // In the order of memory: samples, then channels, then blocks.
            let (vector, term) =
                (item / blocks % count, item / (blocks * count) * blocks + item % blocks);
            let weights = plan.weights(vector, weights.at(0, 0).start, own);
            // SAFETY: every buffer's length is checked above, and items write different outputs.
            unsafe {
                weights.gather();
                let (sweep, plane) = plan.start(vector, term, source, own);
                weights.vectors.isa.dispatch(Multiply::<T, false>(&sweep));
                sweep.covered.scatter(weights.vectors, target.at(plane, 0), sweep.outputs);
            }
        });
        Ok(())
    }
}

struct WeightGradient<T> {
    plan: Depthwise<T>,
    part_terms: usize,
    split: SplitK,
}

impl<T: Float> Watched for WeightGradient<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.split.scratch(threads) * size_of::<T>()
    }

    fn run(
        &self,
        inputs: [&[u8]; 2],
        out: &mut [u8],
        scratch: &mut [u8],
        team: Team,
        watch: Watch,
    ) {
        let (plan, stencil) = (&self.plan, &self.plan.stencil);
        let (x, dy) = (stencil.source(inputs[0]), stencil.target(inputs[1]));
        self.split.run(out, scratch, team, |item, parts, own: *mut T| {
            let (part, vector) = (item / plan.channels.count(), item % plan.channels.count());
            let sums = plan.weights(vector, parts.start(part), own);
            // SAFETY: every buffer's length is checked, and items write different weights or parts.
            unsafe {
                own.write_bytes(0, stencil.taps() * sums.vectors.lanes);
                for term in piece(part, self.part_terms, plan.terms()) {
                    let (sweep, plane) = plan.start(vector, term, x, own);
                    sweep.covered.gather(sums.vectors, dy.at(plane, 0), sweep.outputs);
                    sums.vectors.isa.dispatch(Multiply::<T, true>(&sweep));
                }
                watch.report(0, sums.scatter());
            }
        });
    }
}
