//! Keeps the plans of recent recordings, and runs them.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tritonia_kernels::{InstructionSet, Kernel};

use super::template::Template;
use super::{Bound, Plan, fault_error, profile};
use crate::buffer::Buffer;
use crate::graph::Graph;
use crate::passes::optimise;
use crate::trace::Recording;
use crate::{Result, Tensor, peers, settings};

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
    fn new(recording: &Recording, isa: InstructionSet) -> Self {
        let graph = &recording.graph;
        let mut key = Self(Vec::with_capacity(12 * graph.nodes.len()));
        (isa, peers::present(), graph, &recording.equalities).hash(&mut key);
        key
    }
}

pub(super) struct Compiled {
    plan: Plan,
    /// The latest first.
    bindings: Mutex<Vec<(Vec<usize>, Arc<Bound>)>>,
}

struct Cache<T> {
    /// With the time of last use.
    plans: FxHashMap<Key, (Arc<T>, u64)>,
    clock: u64,
    key_words: usize,
}

static COMPILED: Mutex<Cache<Compiled>> = Mutex::new(Cache::new());
static TEMPLATES: Mutex<Cache<Template>> = Mutex::new(Cache::new());

thread_local! {
    /// Kept at its largest size, so that a warm plan touches no new page.
    static WORKSPACE: Cell<Buffer> = Cell::default();
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Cache<T> {
    const fn new() -> Self {
        Self { plans: FxHashMap::with_hasher(FxBuildHasher), clock: 0, key_words: 0 }
    }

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

/// What `cache` has under `key`, or else what `make` gives, without holding up other threads.
fn cached<T>(
    cache: &Mutex<Cache<T>>,
    key: Key,
    make: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    if let Some(known) = lock(cache).get(&key) {
        return Ok(known);
    }
    let made = Arc::new(make()?);
    lock(cache).insert(key, Arc::clone(&made));
    Ok(made)
}

/// Runs `recording`. `lower` gives its lowered graph, and is called only if there is no plan yet.
pub(crate) fn run(
    recording: &Recording,
    lower: impl FnOnce() -> Result<Graph>,
) -> Result<Vec<Tensor>> {
    let isa = settings::instruction_set()?;
    cached(&COMPILED, Key::new(recording, isa), || Ok(Compiled::new(&lower()?, isa)))?
        .run(&recording.captured, &recording.sizes)
}

/// The template of a recording whose first inputs are `arguments`.
pub(super) fn template(
    recording: &Recording,
    arguments: usize,
    isa: InstructionSet,
    make: impl FnOnce() -> Result<Template>,
) -> Result<Arc<Template>> {
    let mut key = Key::new(recording, isa);
    (arguments, &recording.graph.inputs).hash(&mut key);
    cached(&TEMPLATES, key, make)
}

/// Drops every plan, and this thread's workspace.
pub(crate) fn clear() {
    *lock(&COMPILED) = Cache::new();
    *lock(&TEMPLATES) = Cache::new();
    // A thread that is ending has dropped it already.
    let _ = WORKSPACE.try_with(Cell::take);
}

impl Compiled {
    pub(super) fn new(lowered: &Graph, isa: InstructionSet) -> Self {
        Self { plan: Plan::new(&optimise(lowered), isa), bindings: Mutex::default() }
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
