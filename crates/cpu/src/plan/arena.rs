//! Places slots in one block of memory, reusing the space of those that are finished with.

use std::ops::Range;

use tritonia_ir::buffer::ALIGNMENT;

use super::{Plan, StorageClass};

pub(super) fn aligned(bytes: usize) -> usize {
    bytes.next_multiple_of(ALIGNMENT)
}

/// An allocation chooses among this many holes, the last ones, so that a huge plan is placed quickly.
const HOLES_TRIED: usize = 256;

/// Best-fit allocation.
#[derive(Default)]
struct Arena {
    end: usize,
    /// In order, and never touching.
    holes: Vec<Range<usize>>,
}

impl Arena {
    fn allocate(&mut self, len: usize) -> usize {
        let tried =
            self.holes.iter().enumerate().skip(self.holes.len().saturating_sub(HOLES_TRIED));
        let best = tried.filter(|(_, hole)| hole.len() >= len).min_by_key(|(_, hole)| hole.len());
        let Some((at, &Range { start, end })) = best else {
            let last = self.holes.pop_if(|hole| hole.end == self.end);
            let start = last.map_or(self.end, |hole| hole.start);
            self.end = start + len;
            return start;
        };
        self.holes[at].start += len;
        if start + len == end {
            self.holes.remove(at);
        }
        start
    }

    fn free(&mut self, start: usize, len: usize) {
        let (end, at) = (start + len, self.holes.partition_point(|hole| hole.start < start));
        let joins_before = at > 0 && self.holes[at - 1].end == start;
        let joins_after = self.holes.get(at).is_some_and(|hole| hole.start == end);
        match (joins_before, joins_after) {
            _ if len == 0 => {}
            (true, true) => self.holes[at - 1].end = self.holes.remove(at).end,
            (true, false) => self.holes[at - 1].end = end,
            (false, true) => self.holes[at].start = start,
            (false, false) => self.holes.insert(at, start..end),
        }
    }
}

/// Where the slots lie, for some lengths of the symbols.
pub(super) struct Placement {
    /// The start of each slot within its input, output or arena, and its length, in bytes.
    pub(super) extents: Vec<(usize, usize)>,
    pub(super) arena_bytes: usize,
}

impl Plan {
    pub(super) fn place(&self, sizes: &[usize]) -> Placement {
        let mut extents: Vec<_> =
            self.slots.iter().map(|slot| (0, slot.ty.bytes_at(sizes))).collect();
        let mut arena = Arena::default();
        for instruction in &self.instructions {
            for &slot in instruction
                .results
                .iter()
                .filter(|&&slot| self.slots[slot].class == StorageClass::Arena)
            {
                extents[slot].0 = arena.allocate(aligned(extents[slot].1));
            }
            for &slot in &instruction.frees {
                arena.free(extents[slot].0, aligned(extents[slot].1));
            }
        }
        Placement { extents, arena_bytes: arena.end }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tritonia_ir::graph::Binary;

    #[test]
    fn live_blocks_never_overlap_and_freed_space_joins_up() {
        let mut bits = (0..).map(|counter| Binary::random_bits(3, counter) as usize);
        let mut below = |limit| bits.next().unwrap() % limit;
        let (mut arena, mut live) = (Arena::default(), Vec::<(usize, usize)>::new());
        for _ in 0..5000 {
            if below(40) < live.len() {
                let (start, len) = live.swap_remove(below(live.len()));
                arena.free(start, len);
                continue;
            }
            let len = below(9);
            let start = arena.allocate(len);
            assert!(
                live.iter().all(|&(other, own)| start.max(other) >= (start + len).min(other + own))
            );
            live.push((start, len));
        }
        live.into_iter().for_each(|(start, len)| arena.free(start, len));
        assert_eq!(arena.holes, [Range { start: 0, end: arena.end }]);
        assert!(arena.end < 300, "{} bytes for about 20 blocks of 4", arena.end);
    }
}
