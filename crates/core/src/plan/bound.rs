//! A plan bound to lengths, ready to run.

use std::ops::Range;

use tritonia_kernels::{Disjoint, Fault, Kernel, Team};

use super::buffers::Buffers;
use super::{Home, Layout, Plan, profile};

struct Place {
    home: Home,
    bytes: Range<usize>,
}

struct Call {
    kernel: Box<dyn Kernel>,
    reads: Box<[Place]>,
    writes: Box<[Place]>,
}

/// Kernels in order. Its scratch is the arena, followed by the kernels' own scratch.
pub(super) struct Bound {
    calls: Vec<Call>,
    arena_bytes: usize,
    /// The scratch on one thread, which the briefest calls ask for each time.
    serial_bytes: usize,
}

impl Plan {
    pub(super) fn bind(&self, sizes: &[usize]) -> Bound {
        let placement = self.place(sizes);
        let whole = |slot: usize| {
            let (start, len) = placement.extents[slot];
            Place { home: self.slots[slot].home, bytes: start..start + len }
        };
        let exact = |operand: &Layout| {
            let (slot, len) = (whole(operand.slot), operand.ty.bytes_at(sizes));
            let skipped = if len == 0 { 0 } else { operand.offset.at(sizes) as usize };
            let start = slot.bytes.start + skipped * operand.ty.dtype.size();
            Place { bytes: start..start + len, ..slot }
        };
        let calls = (self.instructions.iter())
            .filter(|instruction| {
                instruction.results.iter().any(|&slot| placement.extents[slot].1 > 0)
            })
            .map(|instruction| Call {
                kernel: profile::timed(self, instruction, sizes, || {
                    self.kernel(instruction, sizes)
                }),
                reads: (instruction.operands.iter())
                    .map(|operand| {
                        if instruction.recipe.reads_views() {
                            whole(operand.slot)
                        } else {
                            exact(operand)
                        }
                    })
                    .collect(),
                writes: instruction.results.iter().map(|&slot| whole(slot)).collect(),
            });
        let bound =
            Bound { calls: calls.collect(), arena_bytes: placement.arena_bytes, serial_bytes: 0 };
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

    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
        team: Team<'_>,
    ) -> Result<(), Fault> {
        let (arena, scratch) = scratch.split_at_mut(self.arena_bytes);
        let arena = Disjoint::new(arena);
        // Filled in place, since moving such a list takes a twentieth of the briefest plans.
        let mut results = Buffers::new();
        results.extend(outputs.iter_mut().map(|output| Disjoint::new(output)));
        let memory = |place: &Place| match place.home {
            Home::Output(number) => &results[number],
            _ => &arena,
        };
        let (mut reads, mut writes) = (Buffers::new(), Buffers::new());
        for call in &self.calls {
            reads.extend(call.reads.iter().map(|place| match place.home {
                Home::Input(number) => &inputs[number][place.bytes.clone()],
                // SAFETY: a slot is written by one call, before any reads it, and its space is not
                // given to another until the last of those has returned.
                _ => unsafe { memory(place).shared_part(place.bytes.clone()) },
            }));
            // SAFETY: a call's results are placed while its operands and each other are live, so
            // they overlap none of them. The slices of earlier calls are gone.
            writes.extend(
                call.writes.iter().map(|place| unsafe { memory(place).part(place.bytes.clone()) }),
            );
            call.kernel.run(&reads, &mut writes, scratch, team)?;
            reads.clear();
            writes.clear();
        }
        Ok(())
    }
}
