//! What the recording on this thread assumes of its lengths.

use std::cell::RefCell;

use super::Dim;
use super::expr::Symbol;
use crate::Replaced;

/// The free lengths of a recording, and what has come to depend on their values.
#[derive(Default)]
pub struct Assumptions {
    /// The value of each symbol in this call.
    pub sizes: Vec<usize>,
    /// Lengths that shape rules need to be equal.
    pub equalities: Vec<(Dim, Dim)>,
    /// Symbols whose values host code has read.
    pub pinned: Vec<Symbol>,
}

thread_local! {
    static CURRENT: RefCell<Option<Assumptions>> = const { RefCell::new(None) };
}

/// Collects this thread's assumptions, starting with none, for as long as the result lives.
pub fn collect() -> Replaced<Assumptions> {
    Replaced::new(&CURRENT, Some(Assumptions::default()))
}

/// Notes none for as long as the result lives.
pub fn ignore() -> Replaced<Assumptions> {
    Replaced::new(&CURRENT, None)
}

fn with_current<T>(action: impl FnOnce(&mut Assumptions) -> T) -> Option<T> {
    CURRENT.with_borrow_mut(|current| current.as_mut().map(action))
}

impl Assumptions {
    fn owns(&self, dim: &Dim) -> bool {
        dim.at(&self.sizes) == dim.current
    }
}

/// A new free length, which is `size` in this call.
pub fn free_dim(size: usize) -> Dim {
    let symbol = with_current(|current| {
        current.sizes.push(size);
        current.sizes.len() as Symbol - 1
    });
    Dim::symbol(symbol.expect("a function is being recorded"), size)
}

/// A length kept from another recording means nothing in this one, so it becomes a plain number.
pub fn localise(dim: &mut Dim) {
    if dim.known().is_none() && with_current(|current| current.owns(dim)) == Some(false) {
        *dim = dim.current.into();
    }
}

pub(super) fn equate(a: &Dim, b: &Dim) {
    with_current(|current| {
        if current.owns(a) && current.owns(b) {
            current.equalities.push((a.clone(), b.clone()));
        }
    });
}

pub(super) fn pin(dim: &Dim) {
    with_current(|current| {
        if current.owns(dim) {
            dim.expr.for_each_symbol(&mut |symbol| current.pinned.push(symbol));
        }
    });
}
