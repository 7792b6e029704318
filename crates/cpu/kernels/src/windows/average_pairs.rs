//! The commonest average pool, and its adjoint, in one pass: windows that cut the grid into equal
//! parts, and are two cells long on the last axis.

use super::blocks::{Real, add, for_blocks, load, load_pairs, scale, store, store_pairs};
use super::items_per_task;
use super::spans::AxisSpans;
use crate::kernel::{elements, elements_mut};
use crate::{InstructionSet, Kernel, PoolAxis, from_fn};

/// The most rows in a window. Each is a stream that the processor has to follow.
const MOST_ROWS: usize = 4;

pub(super) struct PairedWindows {
    /// A *slab* is the cells of one window along the first axis.
    slabs: usize,
    slab_len: usize,
    /// The windows of a pooled row.
    row_len: usize,
    /// Where the windows of each pooled row start in a slab.
    origins: Vec<usize>,
    /// Where each row of a window starts, from its first.
    rows: Vec<usize>,
}

impl PairedWindows {
    pub(super) fn new(planes: usize, axes: &[PoolAxis]) -> Option<Self> {
        let (last, outer) = axes.split_last().filter(|(_, outer)| !outer.is_empty())?;
        if last.input != 2 * last.output
            || !axes.iter().all(|&it| AxisSpans::new(it).is_partition())
        {
            return None;
        }
        let taps = |axis: &PoolAxis| axis.input / axis.output;
        if outer.iter().map(taps).product::<usize>() > MOST_ROWS {
            return None;
        }
        let (mut origins, mut rows, mut stride) = (vec![0], vec![0], last.input);
        let repeated = |offsets: &[usize], count: usize, step: usize| -> Vec<usize> {
            (0..count).flat_map(|at| offsets.iter().map(move |offset| at * step + offset)).collect()
        };
        for axis in outer[1..].iter().rev() {
            origins = repeated(&origins, axis.output, taps(axis) * stride);
            rows = repeated(&rows, taps(axis), stride);
            stride *= axis.input;
        }
        Some(Self {
            rows: repeated(&rows, taps(&outer[0]), stride),
            slabs: planes * outer[0].output,
            slab_len: taps(&outer[0]) * stride,
            row_len: last.output,
            origins,
        })
    }

    fn pooled_slab_len(&self) -> usize {
        self.origins.len() * self.row_len
    }

    fn average<T: Real, const ROWS: usize>(
        &self,
        isa: InstructionSet,
        cells: &[T],
        means: &mut [T],
    ) {
        let rows: [usize; ROWS] = std::array::from_fn(|row| self.rows[row]);
        let (origins, row_len, weight) = (&self.origins[..], self.row_len, T::share(2 * ROWS));
        let slabs = cells.chunks(self.slab_len).zip(means.chunks_mut(self.pooled_slab_len()));
        isa.vectorize(
            #[inline(always)]
            move || {
                for (cells, means) in slabs {
                    for (origin, means) in origins.iter().zip(means.chunks_exact_mut(row_len)) {
                        for_blocks!(row_len, |at, N| {
                            const CELLS: usize = 2 * N;
                            let mut sum = load::<T, CELLS>(cells, origin + 2 * at);
                            for row in &rows[1..] {
                                sum = add(sum, load(cells, origin + row + 2 * at));
                            }
                            let [even, odd] = load_pairs::<T, N>(&sum, 0);
                            store(means, at, scale(add(even, odd), weight));
                        });
                    }
                }
            },
        );
    }

    fn spread<T: Real, const ROWS: usize>(
        &self,
        isa: InstructionSet,
        means: &[T],
        cells: &mut [T],
    ) {
        let rows: [usize; ROWS] = std::array::from_fn(|row| self.rows[row]);
        let (origins, row_len, weight) = (&self.origins[..], self.row_len, T::share(2 * ROWS));
        let slabs = cells.chunks_mut(self.slab_len).zip(means.chunks(self.pooled_slab_len()));
        isa.vectorize(
            #[inline(always)]
            move || {
                for (cells, means) in slabs {
                    for (origin, means) in origins.iter().zip(means.chunks_exact(row_len)) {
                        for_blocks!(row_len, |at, N| {
                            let shares = scale(load::<T, N>(means, at), weight);
                            let mut pairs = [T::ZERO; 2 * N];
                            store_pairs(&mut pairs, 0, [shares; 2]);
                            for row in rows {
                                store(cells, origin + row + 2 * at, pairs);
                            }
                        });
                    }
                }
            },
        );
    }

    pub(super) fn kernel<T: Real>(self, isa: InstructionSet, adjoint: bool) -> Box<dyn Kernel> {
        let (cells, means) = (self.slab_len, self.pooled_slab_len());
        let (from, to) = if adjoint { (means, cells) } else { (cells, means) };
        let work = match (adjoint, self.rows.len()) {
            (false, 1) => Self::average::<T, 1>,
            (false, 2) => Self::average::<T, 2>,
            (false, 3) => Self::average::<T, 3>,
            (false, _) => Self::average::<T, MOST_ROWS>,
            (true, 1) => Self::spread::<T, 1>,
            (true, 2) => Self::spread::<T, 2>,
            (true, 3) => Self::spread::<T, 3>,
            (true, _) => Self::spread::<T, MOST_ROWS>,
        };
        let slabs = items_per_task::<T>(cells);
        from_fn(move |inputs, outputs, team| {
            let input = elements(inputs[0], self.slabs * from);
            let output = elements_mut(outputs[0], self.slabs * to);
            team.run_chunks(output, slabs * to, |task, output, _| {
                work(&self, isa, &input[task * slabs * from..], output);
            });
            Ok(())
        })
    }
}
