//! Aligned memory for tensors, recycled so that a training loop takes no page faults.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::fork::PerProcess;
use crate::memory::Claim;
use crate::storage::DeviceArray;
use crate::{Error, ErrorKind, Result};

/// Of every buffer, in bytes: a cache line.
pub const ALIGNMENT: usize = 64;
/// The allocator keeps smaller blocks by itself, and returns larger ones to the system.
const SMALLEST_RECYCLED: usize = 32 << 10;
const MOST_RECYCLED_BYTES: usize = 128 << 20;
const MOST_RECYCLED_BLOCKS: usize = 512;
/// A larger block is kept for reuse only while its size keeps coming back, as a loop's results do.
pub const LARGE_BYTES: usize = MOST_RECYCLED_BYTES / 2;
const MOST_LARGE_BLOCKS: usize = 16;
/// How long a large block may lie unused.
pub const LARGE_KEPT_FOR: Duration = Duration::from_secs(10);
const HUGE_PAGE: usize = 2 << 20;

/// Memory from the allocator, and the aligned part of it.
#[derive(Default)]
struct Block {
    memory: Box<[u8]>,
    start: usize,
    room: usize,
    /// Whether a block this large was freed and is now needed again, as in a loop. If so it is kept.
    recurs: bool,
}

impl Block {
    /// The system supplies zeroed pages as they are first written, so on the threads that write them.
    fn new(room: usize) -> Option<Self> {
        let alignment = if room >= HUGE_PAGE { HUGE_PAGE } else { ALIGNMENT };
        let mut memory = bytemuck::try_zeroed_slice_box::<u8>(room.checked_add(alignment)?).ok()?;
        let start = memory.as_ptr().align_offset(alignment);
        ask_for_huge_pages(&mut memory[start..][..room - room % HUGE_PAGE]);
        Some(Self { memory, start, room, recurs: false })
    }
}

/// Huge pages spare address translations, and spread evenly over the second-level cache.
fn ask_for_huge_pages(pages: &mut [u8]) {
    if !pages.is_empty() {
        #[cfg(target_os = "linux")]
        // SAFETY: the advice changes no contents, and a refusal does no harm.
        unsafe {
            libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE)
        };
    }
}

fn suits(room: usize, len: usize) -> bool {
    (len..=len.saturating_add(len / 4)).contains(&room)
}

/// Freed blocks, oldest first.
#[derive(Default)]
struct Spares {
    blocks: VecDeque<Block>,
    bytes: usize,
    /// Those above [`LARGE_BYTES`], with the time when each was freed.
    large: Vec<(Block, Instant)>,
    /// The sizes of the latest large blocks that went back to the system, to tell when one recurs.
    released: VecDeque<usize>,
}

fn spares() -> MutexGuard<'static, Spares> {
    static SPARES: PerProcess<Mutex<Spares>> = PerProcess::new();
    SPARES.lock()
}

/// Gives back the freed blocks that are kept for reuse.
pub fn drop_spares() {
    *spares() = Spares::default();
}

impl Spares {
    fn take(&mut self, len: usize) -> Option<Block> {
        if len > LARGE_BYTES {
            let found = self.large.iter().position(|(block, _)| suits(block.room, len));
            if found.is_none() {
                // A new block follows, and idle ones must not add to the peak.
                self.large.clear();
            }
            return Some(self.large.swap_remove(found?).0);
        }
        self.large.retain(|(_, freed)| freed.elapsed() < LARGE_KEPT_FOR);
        let block = self.blocks.iter().rposition(|block| suits(block.room, len))?;
        self.blocks.remove(block).inspect(|block| self.bytes -= block.room)
    }

    fn keep(&mut self, block: Block) {
        if block.room <= LARGE_BYTES {
            self.bytes += block.room;
            self.blocks.push_back(block);
            while self.bytes > MOST_RECYCLED_BYTES || self.blocks.len() > MOST_RECYCLED_BLOCKS {
                self.bytes -= self.blocks.pop_front().map_or(0, |old| old.room);
            }
        } else if block.recurs && self.large.len() < MOST_LARGE_BLOCKS {
            self.large.push((block, Instant::now()));
        } else {
            self.released.truncate(MOST_LARGE_BLOCKS - 1);
            self.released.push_front(block.room);
        }
    }
}

/// Bytes that start on a cache line.
#[derive(Default)]
pub struct Buffer {
    block: Block,
    len: usize,
    _claim: Claim,
    /// A copy on a device, until the bytes change.
    twin: Mutex<Option<Arc<dyn DeviceArray>>>,
}

impl Buffer {
    /// A buffer whose contents are left over from earlier use.
    pub fn new(len: usize) -> Result<Self> {
        let (mut recurs, _claim) = (false, Claim::new(len)?);
        if len >= SMALLEST_RECYCLED {
            let mut spares = spares();
            if let Some(block) = spares.take(len) {
                return Ok(Self { block, len, _claim, twin: Mutex::default() });
            }
            recurs = spares.released.iter().any(|&room| suits(room, len));
        }
        let block = Block::new(len).ok_or_else(|| {
            let gigabytes = len as f64 / 1e9;
            Error::of(
                ErrorKind::OutOfMemory,
                format_args!("not enough memory for {gigabytes:.1} GB"),
            )
        })?;
        Ok(Self { block: Block { recurs, ..block }, len, _claim, twin: Mutex::default() })
    }

    /// A buffer that holds a copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::new(bytes.len())?;
        buffer.bytes_mut().copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Returns the memory to the system, where a drop might keep it for reuse.
    pub fn free(mut self) {
        self.len = 0;
    }

    /// The contents.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.block.memory[self.block.start..][..self.len]
    }

    /// The contents, to be written.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        *self.twin.get_mut().unwrap_or_else(PoisonError::into_inner) = None;
        &mut self.block.memory[self.block.start..][..self.len]
    }

    /// The copy that a device was last given of these contents.
    pub fn twin(&self) -> Option<Arc<dyn DeviceArray>> {
        self.twin.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Keeps such a copy for as long as the contents last.
    pub fn set_twin(&self, twin: Arc<dyn DeviceArray>) {
        *self.twin.lock().unwrap_or_else(PoisonError::into_inner) = Some(twin);
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.len >= SMALLEST_RECYCLED {
            spares().keep(std::mem::take(&mut self.block));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_block_is_kept_only_while_its_size_comes_back() {
        let (mut spares, len) = (Spares::default(), LARGE_BYTES + 1);
        spares.keep(Block::new(len).unwrap());
        assert!(spares.large.is_empty() && spares.released == [len]);
        let again = || Block { recurs: true, ..Block::new(len).unwrap() };
        spares.keep(again());
        assert!(spares.take(len).is_some());
        spares.keep(again());
        assert!(spares.take(2 * len).is_none() && spares.large.is_empty());
    }

    #[test]
    fn buffers_of_any_length_start_on_a_line() {
        for len in [0, 1, 100, SMALLEST_RECYCLED, HUGE_PAGE + 3] {
            let buffer = Buffer::new(len).unwrap();
            assert_eq!((buffer.bytes().len(), buffer.bytes().as_ptr().addr() % 64), (len, 0));
        }
    }
}
