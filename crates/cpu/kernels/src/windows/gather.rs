//! Picking cells of an axis by index.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::blocks::{Bits, copy_row};
use super::spans::{Tile, Tiling};
use super::{for_bits, items_per_task};
use crate::kernel::{check_indices, elements, elements_mut};
use crate::{Disjoint, ElementType, InstructionSet, Kernel, Outcome, Reads, Team, Writes};

/// How indices relate `[outer, length, inner]` to `[outer, count, inner]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexing {
    /// The product of the axes before the indexed one.
    pub outer: usize,
    /// The length of the indexed axis.
    pub length: usize,
    /// The number of indices along it.
    pub count: usize,
    /// The product of the axes after it.
    pub inner: usize,
    /// Whether the indices are `[outer, count, inner]`, and not `[count]`.
    pub per_element: bool,
}

impl Indexing {
    pub(super) fn indices(self, bytes: &[u8]) -> &[i64] {
        elements(
            bytes,
            if self.per_element { self.outer * self.count * self.inner } else { self.count },
        )
    }
}

/// An index as a `usize`, beyond any length if it is negative.
#[inline(always)]
pub(super) fn slot(index: i64) -> usize {
    usize::try_from(index as u64).unwrap_or(usize::MAX)
}

/// Picks `[outer, count, inner]` from the inputs `[x, indices]`, or reports an index out of range.
pub fn gather(isa: InstructionSet, element: ElementType, indexing: Indexing) -> Box<dyn Kernel> {
    for_bits!(element, |T| {
        let tiling =
            Tiling::new(indexing.outer, indexing.count, items_per_task::<T>(indexing.inner));
        Box::new(Gather::<T> { isa, indexing, tiling, element: PhantomData })
    })
}

struct Gather<T> {
    isa: InstructionSet,
    indexing: Indexing,
    tiling: Tiling,
    element: PhantomData<T>,
}

impl<T: Bits> Gather<T> {
    /// `None` if an index is out of range.
    fn tile(&self, input: &[T], indices: &[i64], tile: &Tile, output: &mut [T]) -> Option<()> {
        let Indexing { length, inner, per_element, .. } = self.indexing;
        let plane = tile.slices.len() * inner;
        for (at, to) in output.chunks_mut(plane).enumerate() {
            let from = &input[(tile.planes.start + at) * length * inner..][..length * inner];
            let indices = match per_element {
                true => &indices[self.tiling.elements(tile, inner)][at * plane..][..plane],
                false => &indices[tile.slices.clone()],
            };
            match inner {
                1 => short_rows::<T, 1>(from, indices, to),
                _ if per_element => self.elements(from, indices, to),
                2 => short_rows::<T, 2>(from, indices, to),
                3 => short_rows::<T, 3>(from, indices, to),
                4 => short_rows::<T, 4>(from, indices, to),
                _ => self.rows(from, indices, to),
            }?;
        }
        Some(())
    }

    fn rows(&self, from: &[T], indices: &[i64], to: &mut [T]) -> Option<()> {
        let Indexing { length, inner, .. } = self.indexing;
        self.isa.vectorize(
            #[inline(always)]
            move || {
                for (to, &index) in to.chunks_exact_mut(inner).zip(indices) {
                    let row = Some(slot(index)).filter(|&row| row < length)?;
                    copy_row(to, &from[row * inner..]);
                }
                Some(())
            },
        )
    }

    fn elements(&self, from: &[T], indices: &[i64], to: &mut [T]) -> Option<()> {
        let Indexing { length, inner, .. } = self.indexing;
        for (to, indices) in to.chunks_mut(inner).zip(indices.chunks(inner)) {
            for (column, (to, &index)) in to.iter_mut().zip(indices).enumerate() {
                let row = Some(slot(index)).filter(|&row| row < length)?;
                *to = from[row * inner + column];
            }
        }
        Some(())
    }
}

fn short_rows<T: Bits, const INNER: usize>(
    from: &[T],
    indices: &[i64],
    to: &mut [T],
) -> Option<()> {
    let from = from.as_chunks::<INNER>().0;
    for (to, &index) in to.as_chunks_mut().0.iter_mut().zip(indices) {
        *to = *from.get(slot(index))?;
    }
    Some(())
}

impl<T: Bits> Kernel for Gather<T> {
    fn run(&self, inputs: Reads, outputs: Writes, _: &mut [u8], team: Team) -> Outcome {
        let Indexing { outer, length, count, inner, .. } = self.indexing;
        let input = elements::<T>(inputs[0], outer * length * inner);
        let indices = self.indexing.indices(inputs[1]);
        let output = elements_mut::<T>(outputs[0], outer * count * inner);
        if output.is_empty() {
            return check_indices(indices, length);
        }
        let (output, failed) = (Disjoint::new(output), AtomicBool::new(false));
        team.run(self.tiling.len(), &|task, _| {
            let tile = self.tiling.tile(task);
            // SAFETY: tiles do not overlap, and each is one task.
            let output = unsafe { output.part(self.tiling.elements(&tile, inner)) };
            if self.tile(input, indices, &tile, output).is_none() {
                failed.store(true, Relaxed);
            }
        });
        // Tasks only notice that an index is out of range, so the first is looked for afterwards.
        if failed.into_inner() { check_indices(indices, length) } else { Ok(()) }
    }
}
