//! This processor's cache: its size, and hints to it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Common on server cores, and used where the processor does not say.
const USUAL_LEVEL_2_BYTES: usize = 1 << 20;

/// The bytes of one core's second-level cache.
pub fn level_2_cache_bytes() -> usize {
    // No lock, which a forked child could find held for ever.
    static BYTES: AtomicUsize = AtomicUsize::new(0);
    if BYTES.load(Relaxed) == 0 {
        BYTES.store(reported().filter(|&bytes| bytes > 0).unwrap_or(USUAL_LEVEL_2_BYTES), Relaxed);
    }
    BYTES.load(Relaxed)
}

pub(crate) const LINE_BYTES: usize = 64;

/// Asks for `bytes` from `start` on, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(start: *const T, bytes: usize) {
    let mut done = 0;
    while done < bytes {
        prefetch_line(start.wrapping_byte_add(done));
        done += LINE_BYTES;
    }
}

/// The same for the line at `address`.
#[inline(always)]
pub(crate) fn prefetch_line<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address is harmless.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(target_arch = "x86_64")]
fn reported() -> Option<usize> {
    let cache = raw_cpuid::CpuId::new().get_cache_parameters()?.find(|cache| cache.level() == 2)?;
    Some(
        cache.associativity()
            * cache.physical_line_partitions()
            * cache.coherency_line_size()
            * cache.sets(),
    )
}

#[cfg(not(target_arch = "x86_64"))]
fn reported() -> Option<usize> {
    None
}
