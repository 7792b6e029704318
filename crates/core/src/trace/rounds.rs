//! Tells apart the steps of a loop, and the items of a `vmap`, whose body is recorded only once.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use super::placeholder;
use crate::graph::Type;
use crate::{DType, Result, Tensor, checked};

static CLOCK: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// When each body that is being recorded began, and the number of its round if that is used.
    static BODIES: RefCell<Vec<(Moment, Option<Tensor>)>> = const { RefCell::new(Vec::new()) };
}

/// A point in the order in which things are recorded.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Moment(u64);

impl Moment {
    /// Later than every earlier one.
    pub fn now() -> Self {
        Self(CLOCK.fetch_add(1, Ordering::Relaxed))
    }

    /// For each loop and `vmap` that has begun since and not yet ended, the number of its step or
    /// item: an i64 of rank 0.
    pub fn rounds_since(self) -> Vec<Tensor> {
        let unknown = || placeholder(Type { dtype: DType::I64, shape: Default::default() });
        BODIES.with_borrow_mut(|bodies| {
            let later = bodies.iter_mut().filter(|(start, _)| *start > self);
            later.map(|(_, round)| round.get_or_insert_with(unknown).clone()).collect()
        })
    }
}

/// Records `body`. If it asks for the number of its round, this also gives the placeholder for that.
pub(crate) fn numbered<T>(body: impl FnOnce() -> Result<T>) -> Result<(T, Option<Tensor>)> {
    BODIES.with_borrow_mut(|bodies| bodies.push((Moment::now(), None)));
    let result = checked(body);
    let round = BODIES.with_borrow_mut(Vec::pop).and_then(|(_, round)| round);
    Ok((result?, round))
}
