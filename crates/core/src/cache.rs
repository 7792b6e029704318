//! Keeps what recent recordings were compiled to.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tritonia_ir::fork::PerProcess;

use crate::Result;

const MOST_PLANS: usize = 512;
/// About two million recorded operations.
const MOST_KEY_WORDS: usize = 16 << 20;

/// All that a plan depends on, spelled out rather than hashed, so that a match is exact.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(Vec<u64>);

impl Hasher for Key {
    fn finish(&self) -> u64 {
        unreachable!("a key is compared whole")
    }

    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.write_u64(u64::from_le_bytes(word));
        }
    }

    fn write_u32(&mut self, value: u32) {
        self.0.push(value.into());
    }

    fn write_u64(&mut self, value: u64) {
        self.0.push(value);
    }

    fn write_usize(&mut self, value: usize) {
        self.0.push(value as u64);
    }
}

impl Key {
    /// With room for a graph of so many nodes.
    pub(crate) fn with_room(nodes: usize) -> Self {
        Self(Vec::with_capacity(8 + 12 * nodes))
    }

    pub(crate) fn of_sizes(sizes: &[usize]) -> Self {
        Self(sizes.iter().map(|&size| size as u64).collect())
    }
}

/// Forgets the entries that have gone unused the longest.
pub(crate) struct Cache<T>(PerProcess<Mutex<Entries<T>>>);

struct Entries<T> {
    /// With the time of last use.
    plans: FxHashMap<Key, (Arc<T>, u64)>,
    clock: u64,
    key_words: usize,
}

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self { plans: FxHashMap::default(), clock: 0, key_words: 0 }
    }
}

impl<T> Entries<T> {
    fn get(&mut self, key: &Key) -> Option<Arc<T>> {
        self.clock += 1;
        let (compiled, last_use) = self.plans.get_mut(key)?;
        *last_use = self.clock;
        Some(Arc::clone(compiled))
    }

    fn insert(&mut self, key: Key, compiled: Arc<T>) {
        while self.plans.len() >= MOST_PLANS || self.key_words > MOST_KEY_WORDS {
            let oldest = self.plans.values().map(|&(_, last_use)| last_use).min();
            self.plans.retain(|_, &mut (_, last_use)| Some(last_use) != oldest);
            self.key_words = self.plans.keys().map(|key| key.0.len()).sum();
        }
        self.key_words += key.0.len();
        self.plans.insert(key, (compiled, self.clock));
    }
}

impl<T> Cache<T> {
    pub(crate) const fn new() -> Self {
        Self(PerProcess::new())
    }

    /// What is kept under `key`, or else what `make` gives, without holding up other threads.
    pub(crate) fn get_or_make(&self, key: Key, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(known) = self.0.lock().get(&key) {
            return Ok(known);
        }
        let made = Arc::new(make()?);
        self.0.lock().insert(key, Arc::clone(&made));
        Ok(made)
    }

    pub(crate) fn clear(&self) {
        *self.0.lock() = Entries::default();
    }
}
