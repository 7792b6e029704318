//! A plan bound to lengths, ready to run.

use std::ops::Range;

use tritonia_kernels::{Disjoint, Kernel, Outcome, Reads, Team, Writes};

use super::arena::Placement;
use super::buffers::Buffers;
use super::{Instruction, Layout, Plan, StorageClass, profile};

struct Place {
    class: StorageClass,
    bytes: Range<usize>,
}

/// A kernel, with the numbers of places that it reads and writes.
struct Call {
    kernel: Box<dyn Kernel>,
    reads: usize,
    writes: usize,
}

/// Kernels in order. Its scratch is the arena, followed by the kernels' own scratch.
pub(crate) struct Bound {
    calls: Vec<Call>,
    /// For each call in turn, what it reads and then what it writes.
    places: Vec<Place>,
    arena_bytes: usize,
    /// `scratch_bytes(1)`, kept since every call asks for it and some last under a microsecond.
    serial_bytes: usize,
}

impl Plan {
    pub(crate) fn bind(&self, sizes: &[usize]) -> Bound {
        self.bind_placed(sizes, &self.place(sizes))
    }

    pub(super) fn bind_placed(&self, sizes: &[usize], placement: &Placement) -> Bound {
        let whole = |slot: usize| {
            let (start, len) = placement.extents[slot];
            Place { class: self.slots[slot].class, bytes: start..start + len }
        };
        let exact = |operand: &Layout| {
            let (slot, len) = (whole(operand.slot), operand.ty.bytes_at(sizes));
            let skipped = if len == 0 { 0 } else { operand.offset.at(sizes) as usize };
            let start = slot.bytes.start + skipped * operand.ty.dtype.size();
            Place { bytes: start..start + len, ..slot }
        };
        let mut calls = Vec::with_capacity(self.instructions.len());
        let count = self.instructions.iter().map(|it| it.operands.len() + it.results.len()).sum();
        let mut places = Vec::with_capacity(count);
        for instruction @ Instruction { kind, operands, results, .. } in &self.instructions {
            if results.iter().all(|&slot| placement.extents[slot].1 == 0) {
                continue;
            }
            let read = |it: &Layout| if kind.reads_views() { whole(it.slot) } else { exact(it) };
            places.extend(operands.iter().map(read));
            places.extend(results.iter().map(|&slot| whole(slot)));
            let kernel =
                profile::timed(self, instruction, sizes, || self.kernel(instruction, sizes));
            calls.push(Call { kernel, reads: operands.len(), writes: results.len() });
        }
        let bound = Bound { calls, places, arena_bytes: placement.arena_bytes, serial_bytes: 0 };
        Bound { serial_bytes: bound.bytes_for(1), ..bound }
    }
}

impl Bound {
    fn bytes_for(&self, threads: usize) -> usize {
        self.arena_bytes
            + self.calls.iter().map(|call| call.kernel.scratch_bytes(threads)).max().unwrap_or(0)
    }
}

impl Kernel for Bound {
    fn scratch_bytes(&self, threads: usize) -> usize {
        if threads == 1 { self.serial_bytes } else { self.bytes_for(threads) }
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (arena, scratch) = scratch.split_at_mut(self.arena_bytes);
        let arena = Disjoint::new(arena);
        // Not collected: the list is large and inline, and moving it costs the shortest plans 5%.
        let mut results = Buffers::new();
        results.extend(outputs.iter_mut().map(|output| Disjoint::new(output)));
        let memory = |place: &Place| match place.class {
            StorageClass::Output(number) => &results[number],
            _ => &arena,
        };
        let (mut reads, mut writes) = (Buffers::new(), Buffers::new());
        let mut places = self.places.iter();
        for call in &self.calls {
            reads.extend(places.by_ref().take(call.reads).map(|place| match place.class {
                StorageClass::Input(number) => &inputs[number][place.bytes.clone()],
                // SAFETY: a slot is written by one call, before any reads it, and its space is not
                // given to another until the last of those has returned.
                _ => unsafe { memory(place).shared_part(place.bytes.clone()) },
            }));
            // SAFETY: a call's results are placed while its operands and each other are live, so
            // they overlap none of them. The slices of earlier calls are gone.
            writes.extend(
                places
                    .by_ref()
                    .take(call.writes)
                    .map(|place| unsafe { memory(place).part(place.bytes.clone()) }),
            );
            call.kernel.run(&reads, &mut writes, scratch, team)?;
            reads.clear();
            writes.clear();
        }
        Ok(())
    }
}
