//! Places slots in one block of memory, reusing the space of those that are finished with.

use std::collections::{BTreeMap, BTreeSet};

use super::{Home, Plan};
use crate::buffer::ALIGNMENT;

pub(super) fn aligned(bytes: usize) -> usize {
    bytes.next_multiple_of(ALIGNMENT)
}

/// Best-fit allocation, in logarithmic time.
#[derive(Default)]
struct Arena {
    end: usize,
    hole_at: BTreeMap<usize, usize>,
    holes_by_size: BTreeSet<(usize, usize)>,
}

impl Arena {
    fn add_hole(&mut self, start: usize, len: usize) {
        if len > 0 {
            self.hole_at.insert(start, len);
            self.holes_by_size.insert((len, start));
        }
    }

    /// Removes the hole at `start`, if there is one, and gives its length.
    fn remove_hole(&mut self, start: usize) -> usize {
        let len = self.hole_at.remove(&start).unwrap_or(0);
        self.holes_by_size.remove(&(len, start));
        len
    }

    /// Where the hole that ends at `end` starts; `end` itself if there is none.
    fn hole_before(&self, end: usize) -> usize {
        let last = self.hole_at.range(..end).next_back();
        last.filter(|&(start, len)| start + len == end).map_or(end, |(&start, _)| start)
    }

    fn allocate(&mut self, len: usize) -> usize {
        let fitting = self.holes_by_size.range((len, 0)..).next().map(|&(_, start)| start);
        let start = fitting.unwrap_or_else(|| self.hole_before(self.end));
        let available = self.remove_hole(start);
        self.add_hole(start + len, available.saturating_sub(len));
        self.end = self.end.max(start + len);
        start
    }

    fn free(&mut self, start: usize, len: usize) {
        if len > 0 {
            let first = self.hole_before(start);
            let joined = self.remove_hole(first) + len + self.remove_hole(start + len);
            self.add_hole(first, joined);
        }
    }
}

/// Where the slots lie, for some lengths of the symbols.
pub(super) struct Placement {
    /// The start of each slot within its home, and its length, in bytes.
    pub(super) extents: Vec<(usize, usize)>,
    pub(super) arena_bytes: usize,
}

impl Plan {
    pub(super) fn place(&self, sizes: &[usize]) -> Placement {
        let mut extents: Vec<_> =
            self.slots.iter().map(|slot| (0, slot.ty.bytes_at(sizes))).collect();
        let mut arena = Arena::default();
        for instruction in &self.instructions {
            for &slot in
                instruction.results.iter().filter(|&&slot| self.slots[slot].home == Home::Arena)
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
    use crate::Rng;

    #[test]
    fn live_blocks_never_overlap_and_freed_space_joins_up() {
        let (mut rng, mut arena, mut live) =
            (Rng::new(3), Arena::default(), Vec::<(usize, usize)>::new());
        for _ in 0..5000 {
            if rng.below(40) < live.len() {
                let (start, len) = live.swap_remove(rng.below(live.len()));
                arena.free(start, len);
                continue;
            }
            let len = rng.below(9);
            let start = arena.allocate(len);
            assert!(
                live.iter().all(|&(other, own)| start.max(other) >= (start + len).min(other + own))
            );
            live.push((start, len));
        }
        live.into_iter().for_each(|(start, len)| arena.free(start, len));
        assert_eq!(arena.hole_at, BTreeMap::from([(0, arena.end)]));
        assert!(arena.end < 300, "{} bytes for about 20 blocks of 4", arena.end);
    }
}
