//! Weights that several models have in common, since one was traced from calls of the others.
//!
//! Each model keeps a program of its own. One that changes the weights leaves them here and marks
//! the others, which fetch them before their next use. So a step copies nothing.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use smallvec::SmallVec;
use tritonia::nn::Module;
use tritonia::{Program, Tensor};

#[derive(Default)]
pub(crate) struct Shared(Mutex<Latest>);

#[derive(Default)]
struct Latest {
    changes: u64,
    /// Empty until the first change.
    values: Vec<Tensor>,
    /// The version of each model that has these weights.
    users: Vec<Weak<AtomicU64>>,
}

/// One model's hold on shared weights.
#[derive(Clone)]
pub(crate) struct Link {
    pub shared: Arc<Shared>,
    /// Where each lies in the model's state.
    pub positions: Vec<usize>,
    /// How many changes the model has seen.
    seen: u64,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Latest> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Link {
    pub fn new(positions: Vec<usize>) -> Self {
        Self { shared: Arc::default(), positions, seen: 0 }
    }

    /// The link of another model, which has the same values at these positions.
    pub fn moved_to(self, positions: Vec<usize>) -> Self {
        Self { positions, ..self }
    }

    /// Has each later change count as a new `version` of the model.
    pub fn notify(&self, version: &Arc<AtomicU64>) {
        let users = &mut self.shared.lock().users;
        users.retain(|user| user.strong_count() > 0);
        users.push(Arc::downgrade(version));
    }

    pub fn is_behind(&self) -> bool {
        self.shared.lock().changes != self.seen
    }

    fn fetch(&mut self, latest: &Latest, program: &mut Program) {
        if std::mem::replace(&mut self.seen, latest.changes) == latest.changes {
            return;
        }
        let mut position = 0;
        program.visit_mut(&mut |_, param| {
            if let Some(at) = self.positions.iter().position(|&own| own == position) {
                param.set(latest.values[at].clone());
            }
            position += 1;
        });
    }
}

/// Brings `program` up to date.
pub(crate) fn fetch(links: &mut [Link], program: &mut Program) {
    for link in links {
        link.fetch(&link.shared.clone().lock(), program);
    }
}

/// Runs `change` on an up-to-date `state`, and passes on the weights that `program` then finds in it.
pub(crate) fn changing<S, T>(
    links: &mut [Link],
    state: &mut S,
    program: fn(&mut S) -> &mut Program,
    change: impl FnOnce(&mut S) -> T,
) -> T {
    // All models lock in one order.
    links.sort_unstable_by_key(|link| Arc::as_ptr(&link.shared));
    let shared: SmallVec<[_; 8]> = links.iter().map(|link| link.shared.clone()).collect();
    let mut held: SmallVec<[_; 8]> = shared.iter().map(|shared| shared.lock()).collect();
    for (link, latest) in links.iter_mut().zip(&mut held) {
        link.fetch(latest, program(state));
        // An optimiser works in place only on tensors that nothing else holds.
        latest.values.clear();
    }
    let result = change(state);
    let program = program(state);
    for (link, latest) in links.iter_mut().zip(&mut held) {
        let values = link.positions.iter().filter_map(|&position| program.state().nth(position));
        latest.values.extend(values.map(|(_, param)| param.value().clone()));
        latest.changes += 1;
        link.seen = latest.changes;
        latest
            .users
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|user| _ = user.fetch_add(1, Release));
    }
    result
}
