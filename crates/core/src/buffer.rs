//! Aligned memory for tensors, recycled so that a training loop takes no page faults.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

pub(crate) const ALIGNMENT: usize = 64;
/// The allocator keeps smaller blocks by itself, and returns larger ones to the system.
const SMALLEST_RECYCLED: usize = 32 << 10;
const MOST_RECYCLED_BYTES: usize = 128 << 20;
const MOST_RECYCLED_BLOCKS: usize = 512;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; ALIGNMENT]);

// SAFETY: a line is plain bytes, and its size equals its alignment, so it has no padding.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Line {}

/// Freed blocks, oldest first.
struct Spares {
    blocks: VecDeque<Vec<Line>>,
    bytes: usize,
}

fn spares() -> MutexGuard<'static, Spares> {
    static SPARES: Mutex<Spares> = Mutex::new(Spares { blocks: VecDeque::new(), bytes: 0 });
    SPARES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn drop_spares() {
    *spares() = Spares { blocks: VecDeque::new(), bytes: 0 };
}

impl Spares {
    fn take(&mut self, lines: usize) -> Option<Vec<Line>> {
        let fits = |block: &Vec<Line>| (lines..=lines + lines / 4).contains(&block.len());
        let block = self.blocks.remove(self.blocks.iter().rposition(fits)?)?;
        self.bytes -= size_of_val(block.as_slice());
        Some(block)
    }

    fn keep(&mut self, block: Vec<Line>) {
        self.bytes += size_of_val(block.as_slice());
        self.blocks.push_back(block);
        while self.bytes > MOST_RECYCLED_BYTES || self.blocks.len() > MOST_RECYCLED_BLOCKS {
            self.bytes -= self.blocks.pop_front().map_or(0, |old| size_of_val(old.as_slice()));
        }
    }
}

/// Bytes that start on a cache line.
#[derive(Default)]
pub struct Buffer {
    lines: Vec<Line>,
    len: usize,
}

impl Buffer {
    /// A buffer whose contents are left over from earlier use.
    pub fn new(len: usize) -> Result<Self> {
        let count = len.div_ceil(ALIGNMENT);
        if len >= SMALLEST_RECYCLED
            && let Some(lines) = spares().take(count)
        {
            return Ok(Self { lines, len });
        }
        let mut lines = Vec::new();
        lines.try_reserve_exact(count).map_err(|_| {
            Error::new(format_args!("not enough memory for {:.1} GB", len as f64 / 1e9))
        })?;
        lines.resize(count, Line([0; ALIGNMENT]));
        Ok(Self { lines, len })
    }

    /// The contents.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }

    /// The contents, to be written.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if (SMALLEST_RECYCLED..=MOST_RECYCLED_BYTES / 2).contains(&self.len) {
            spares().keep(std::mem::take(&mut self.lines));
        }
    }
}
