//! Counts each thread's allocations and bytes, and the process's live blocks above 64 MB.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

thread_local! {
    pub static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    /// The bytes that this thread holds, and the most that it has held.
    pub static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

fn hold(change: isize) {
    let (now, peak) = HELD.get();
    let now = now.saturating_add(change);
    HELD.set((now, peak.max(now)));
}

pub static LARGE_BLOCKS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it only counts, and leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        hold(layout.size() as isize);
        LARGE_BLOCKS.fetch_add(usize::from(layout.size() > 64 << 20), SeqCst);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        hold(-(layout.size() as isize));
        LARGE_BLOCKS.fetch_sub(usize::from(layout.size() > 64 << 20), SeqCst);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;
