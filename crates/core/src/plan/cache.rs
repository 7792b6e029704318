//! Keeps the plans of recent recordings, and runs them.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tritonia_kernels::{Kernel, Level};

use super::{Bound, Plan, fault_error, profile};
use crate::buffer::Buffer;
use crate::graph::Graph;
use crate::passes::optimise;
use crate::trace::Recording;
use crate::{Result, Tensor, settings};

const MOST_PLANS: usize = 512;
/// About two million recorded operations.
const MOST_KEY_WORDS: usize = 16 << 20;
/// Enough for full, last and validation batches; any other size is bound afresh.
const MOST_BINDINGS: usize = 8;

/// All that a plan depends on, spelled out rather than hashed, so that a match is exact.
#[derive(Default, PartialEq, Eq, Hash)]
struct Key(Vec<u64>);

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
    fn new(recording: &Recording, level: Level) -> Self {
        let graph = &recording.graph;
        let mut key = Self(Vec::with_capacity(12 * graph.nodes.len()));
        (level, graph.nodes.len(), &graph.outputs, &recording.equalities).hash(&mut key);
        graph.nodes.iter().for_each(|node| (&node.op, &node.operands).hash(&mut key));
        key
    }
}

pub(super) struct Compiled {
    plan: Plan,
    /// The latest first.
    bindings: Mutex<Vec<(Vec<usize>, Arc<Bound>)>>,
}

#[derive(Default)]
struct Cache {
    /// With the time of last use.
    plans: FxHashMap<Key, (Arc<Compiled>, u64)>,
    clock: u64,
    key_words: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    fn get(&mut self, key: &Key) -> Option<Arc<Compiled>> {
        self.clock += 1;
        let (compiled, last_use) = self.plans.get_mut(key)?;
        *last_use = self.clock;
        Some(Arc::clone(compiled))
    }

    fn insert(&mut self, key: Key, compiled: Arc<Compiled>) {
        while self.plans.len() >= MOST_PLANS || self.key_words > MOST_KEY_WORDS {
            let oldest = self.plans.values().map(|&(_, last_use)| last_use).min();
            self.plans.retain(|_, &mut (_, last_use)| Some(last_use) != oldest);
            self.key_words = self.plans.keys().map(|key| key.0.len()).sum();
        }
        self.key_words += key.0.len();
        self.plans.insert(key, (compiled, self.clock));
    }
}

/// Runs `recording`. `lower` gives its lowered graph, and is called only if there is no plan yet.
pub(crate) fn run(
    recording: &Recording,
    lower: impl FnOnce() -> Result<Graph>,
) -> Result<Vec<Tensor>> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    let level = settings::level()?;
    let key = Key::new(recording, level);
    let cached = lock(&CACHE).get(&key);
    let compiled = match cached {
        Some(compiled) => compiled,
        None => {
            let compiled = Arc::new(Compiled::new(&lower()?, level));
            lock(&CACHE).insert(key, Arc::clone(&compiled));
            compiled
        }
    };
    compiled.run(&recording.captured, &recording.sizes)
}

impl Compiled {
    pub(super) fn new(lowered: &Graph, level: Level) -> Self {
        Self { plan: Plan::new(&optimise(lowered), level), bindings: Mutex::default() }
    }

    fn bound(&self, sizes: &[usize]) -> Arc<Bound> {
        if profile::is_active() {
            return Arc::new(self.plan.bind(sizes));
        }
        let mut bindings = lock(&self.bindings);
        let position =
            bindings.iter().position(|(bound_to, _)| bound_to == sizes).unwrap_or_else(|| {
                bindings.truncate(MOST_BINDINGS - 1);
                bindings.push((sizes.to_vec(), Arc::new(self.plan.bind(sizes))));
                bindings.len() - 1
            });
        bindings[..=position].rotate_right(1);
        Arc::clone(&bindings[0].1)
    }

    pub(super) fn run(&self, inputs: &[Tensor], sizes: &[usize]) -> Result<Vec<Tensor>> {
        thread_local! {
            /// Kept at its largest size, so that a warm plan touches no new page.
            static WORKSPACE: Cell<Buffer> = Cell::default();
        }
        let types = &self.plan.outputs;
        let mut outputs =
            types.iter().map(|ty| Buffer::new(ty.bytes_at(sizes))).collect::<Result<Vec<_>>>()?;
        let (bound, pool) = (self.bound(sizes), settings::pool()?);
        let needed = bound.scratch_bytes(pool.team().threads());
        let mut workspace = WORKSPACE.take();
        if workspace.bytes().len() < needed {
            drop(workspace);
            workspace = Buffer::new(needed)?;
        }
        let reads =
            inputs.iter().map(|input| Ok(input.buffer()?.bytes())).collect::<Result<Vec<_>>>()?;
        let mut writes: Vec<_> = outputs.iter_mut().map(Buffer::bytes_mut).collect();
        let outcome = bound.run(&reads, &mut writes, workspace.bytes_mut(), pool.team());
        WORKSPACE.set(workspace);
        outcome.map_err(fault_error)?;
        let tensors = outputs.into_iter().zip(types);
        Ok(tensors
            .map(|(buffer, ty)| Tensor::from_buffer(ty.dtype, &ty.shape_at(sizes), buffer.into()))
            .collect())
    }
}
