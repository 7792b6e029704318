//! The memory that each calling thread keeps for the intermediate values of its plans.

use std::cell::Cell;
use std::mem::take;
use std::time::Instant;

use tritonia_ir::Result;
use tritonia_ir::buffer::{Buffer, LARGE_BYTES, LARGE_KEPT_FOR, drop_spares};

thread_local! {
    static WORKSPACE: Cell<ThreadWorkspace> = Cell::default();
}

/// It stays at its largest size, so that a warm plan touches no new page, unless it is large and
/// has been mostly unused for a while.
#[derive(Default)]
struct ThreadWorkspace {
    buffer: Buffer,
    /// The first of the latest run of calls that each needed less than half of a large buffer.
    oversized_since: Option<Instant>,
}

impl ThreadWorkspace {
    fn fit(&mut self, needed: usize) -> Result<()> {
        let held = self.buffer.bytes().len();
        if held <= LARGE_BYTES || needed >= held / 2 {
            self.oversized_since = None;
        } else if self.oversized_since.get_or_insert_with(Instant::now).elapsed() > LARGE_KEPT_FOR {
            *self = Self::default();
        }
        if self.buffer.bytes().len() < needed {
            // The old one goes first, so that the two do not add up.
            *self = Self::default();
            self.buffer = Buffer::new(needed)?;
        }
        Ok(())
    }
}

impl Drop for ThreadWorkspace {
    fn drop(&mut self) {
        // A smaller one joins the bounded store of freed buffers, for the next thread.
        if self.buffer.bytes().len() > LARGE_BYTES {
            take(&mut self.buffer).free();
        }
    }
}

/// Runs `body` on at least `bytes` of this thread's workspace.
pub(crate) fn with_workspace<T>(bytes: usize, body: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
    let mut workspace = WORKSPACE.take();
    workspace.fit(bytes)?;
    let result = body(workspace.buffer.bytes_mut());
    WORKSPACE.set(workspace);
    Ok(result)
}

/// Gives back the memory that is kept only to make later calls faster: this thread's workspace for
/// intermediate values, and the freed buffers that all threads share. Compiled plans stay.
///
/// A thread gives its workspace back by itself when it ends, or when it has used less than half of
/// one above 64 MB for ten seconds of calls. Call this before a thread goes idle after large work.
pub fn release_memory() {
    // A thread that is ending has dropped it already.
    let _ = WORKSPACE.try_with(Cell::take);
    drop_spares();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_workspace_lasts_only_while_it_is_needed() -> Result<()> {
        let (mut workspace, large) = (ThreadWorkspace::default(), 2 * LARGE_BYTES);
        let mut held_after = |waits: bool, needed| {
            if waits && let Some(since) = &mut workspace.oversized_since {
                *since -= 2 * LARGE_KEPT_FOR;
            }
            workspace.fit(needed).map(|()| workspace.buffer.bytes().len())
        };
        for (waits, needed) in [(false, large), (true, 8), (false, 8), (true, large), (true, 8)] {
            assert_eq!(held_after(waits, needed)?, large);
        }
        assert_eq!(held_after(true, 8)?, 8);
        Ok(())
    }
}
