//! The memory that frames take, which for small ones is many times that of their text.

use tritonia_core::memory::{self, Bytes};
use tritonia_core::{Result, ensure};

use crate::formats::Frame;
use crate::formats::atoms::frame::{Property, Value};

/// A word of a column with the block that holds it.
pub(super) const WORD_BYTES: usize = size_of::<String>() + SMALLEST_BLOCK;
/// A key or a column without its values, in a list that is half full.
pub(super) const NAME_BYTES: usize = 2 * size_of::<(String, Property)>() + SMALLEST_BLOCK;
const SMALLEST_BLOCK: usize = 32;

/// The bytes that have been kept so far, of one file or several.
#[derive(Clone, Copy, Default)]
pub struct Held(f64);

impl Held {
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

    #[doc(hidden)]
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.check(bytes as f64)?;
        self.0 += bytes as f64;
        Ok(())
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.0 -= bytes as f64;
    }

    /// Adds a frame to a list.
    #[doc(hidden)]
    pub fn keep(&mut self, frame: Frame, frames: &mut Vec<Frame>) -> Result<()> {
        self.add(bytes_of(&frame))?;
        frames.push(frame);
        Ok(())
    }
}

/// What an allocator takes for so many bytes.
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
    // A list of frames may be only half full.
    2 * size_of::<Frame>() + words(&frame.species) + list(&frame.positions) + keys + columns
}
