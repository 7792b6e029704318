//! The memory that frames take, which for small ones is many times that of their text.

use tritonia_core::memory::{self, Bytes};
use tritonia_core::{Result, ensure};

use crate::formats::Frame;
use crate::formats::atoms::frame::{Property, Value};

/// A word of a column with the block that holds it.
pub(super) const WORD_BYTES: usize = size_of::<String>() + SMALLEST_BLOCK;
/// A key or a column without its values, doubled for the spare capacity of a vector.
pub(super) const NAME_BYTES: usize = 2 * size_of::<(String, Property)>() + SMALLEST_BLOCK;
const SMALLEST_BLOCK: usize = 32;

/// Counts the memory of the frames that have been read, from one file or several, against the
/// limit.
#[derive(Clone, Copy, Default)]
pub struct MemoryUse(f64);

impl MemoryUse {
    /// Refuses so many bytes more, if they would pass the memory limit.
    pub(super) fn check(&self, more: f64) -> Result<()> {
        let limit = memory::limit()?;
        let fits = self.0 + more <= limit;
        ensure!(
            fits,
            OutOfMemory: "not enough memory for the frames up to this one: the limit is {}",
            Bytes(limit)
        );
        Ok(())
    }

    /// Counts so many bytes more, if they fit.
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.check(bytes as f64)?;
        self.0 += bytes as f64;
        Ok(())
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.0 -= bytes as f64;
    }

    /// Adds a frame to a list.
    pub fn keep(&mut self, frame: Frame, frames: &mut Vec<Frame>) -> Result<()> {
        self.add(bytes_of(&frame))?;
        frames.push(frame);
        Ok(())
    }
}

/// What an allocator takes for so many bytes: a header of 16, and a least size.
fn block(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { (bytes + 16).max(SMALLEST_BLOCK) }
}

fn list<T>(items: &Vec<T>) -> usize {
    block(items.capacity() * size_of::<T>())
}

fn words(all: &Vec<String>) -> usize {
    list(all) + all.iter().map(|word| block(word.capacity())).sum::<usize>()
}

fn bytes_of(frame: &Frame) -> usize {
    let key = |(name, Value { text, spelling }): &(String, Value)| {
        block(name.len()) + block(text.capacity()) + block(spelling.as_deref().map_or(0, str::len))
    };
    let column = |(name, column): &(String, Property)| {
        block(name.len()) + list(&column.numbers) + words(&column.words)
    };
    let keys = list(&frame.keys) + frame.keys.iter().map(key).sum::<usize>();
    let columns = list(&frame.columns) + frame.columns.iter().map(column).sum::<usize>();
    // The vector of frames may have as much spare capacity as it has frames.
    2 * size_of::<Frame>() + words(&frame.species) + list(&frame.positions) + keys + columns
}
