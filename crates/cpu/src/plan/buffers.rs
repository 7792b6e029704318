//! Lists of a kernel's operands, which a warm plan makes without allocating.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, take};
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

const ON_THE_STACK: usize = 48;

/// Slices, on the stack unless there are very many. Longer lists reuse this thread's earlier ones.
pub(crate) struct Buffers<T>(SmallVec<[T; ON_THE_STACK]>);

thread_local! {
    static SPARE_LISTS: RefCell<Vec<Vec<[usize; 2]>>> = const { RefCell::new(Vec::new()) };
}

/// The memory of `list`, emptied, for items of another type.
fn recycled<A, B>(mut list: Vec<A>) -> Vec<B> {
    const { assert!(size_of::<A>() == size_of::<B>() && align_of::<A>() == align_of::<B>()) };
    list.clear();
    let mut list = ManuallyDrop::new(list);
    // SAFETY: the memory holds no items, and has the same layout for either type.
    unsafe { Vec::from_raw_parts(list.as_mut_ptr().cast(), 0, list.capacity()) }
}

impl<T> Buffers<T> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(SmallVec::new())
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        self.extend([item]);
    }

    /// Room is made once, for as many items as the iterator says it has at least.
    #[inline(always)]
    pub(crate) fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        let mut items = items.into_iter();
        let (len, more) = (self.0.len(), items.size_hint().0);
        debug_assert_eq!(items.size_hint().1, Some(more));
        if len + more > self.0.capacity() {
            self.grow(more);
        }
        let list = self.0.as_mut_ptr();
        for at in len..len + more {
            // SAFETY: there is room for these items.
            unsafe { list.add(at).write(items.next().expect("an iterator knows its length")) };
        }
        // SAFETY: they have all been written.
        unsafe { self.0.set_len(len + more) };
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        if !self.0.spilled() {
            let mut list = recycled(SPARE_LISTS.with_borrow_mut(Vec::pop).unwrap_or_default());
            // Any spare list may be taken for the longest use next, which must not allocate.
            list.reserve(32 * ON_THE_STACK);
            list.extend(self.0.drain(..));
            self.0 = SmallVec::from_vec(list);
        }
        self.0.reserve(more);
    }

    #[cold]
    fn give_back(&mut self) {
        let list = recycled(take(&mut self.0).into_vec());
        SPARE_LISTS.with_borrow_mut(|spare| spare.push(list));
    }
}

impl<T> Drop for Buffers<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.spilled() {
            self.give_back();
        }
    }
}

impl<T> FromIterator<T> for Buffers<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut buffers = Self::new();
        buffers.extend(items);
        buffers
    }
}

impl<T> Deref for Buffers<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Buffers<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
