//! The size of this processor's cache.

use std::sync::LazyLock;

/// Common on server cores, and used where the processor does not say.
const USUAL_LEVEL_2_BYTES: usize = 1 << 20;

/// The bytes of one core's second-level cache.
pub fn level_2_cache_bytes() -> usize {
    static BYTES: LazyLock<usize> =
        LazyLock::new(|| reported().filter(|&bytes| bytes > 0).unwrap_or(USUAL_LEVEL_2_BYTES));
    *BYTES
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
