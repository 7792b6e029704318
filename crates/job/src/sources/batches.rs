//! Goes through a data set in its own order.

use tritonia_core::Result;
use tritonia_core::internal::bytes;
use tritonia_learn::data::Dataset;

/// Batches of small samples grow to this size, which makes the cost of a call negligible.
const BATCH_BYTES: usize = 256 << 10;

/// How many samples to take at a time, where nothing else decides it.
pub fn economical_batch(data: &dyn Dataset) -> Result<usize> {
    if data.is_empty() {
        return Ok(1);
    }
    let inputs = data.batch(&[0])?.inputs;
    let size: usize = inputs.iter().map(|input| Ok(bytes(input)?.len())).sum::<Result<_>>()?;
    Ok((BATCH_BYTES / size.max(1)).max(1))
}

/// All samples, in runs of one shape with at most `batch_size` each.
pub fn batches(data: &dyn Dataset, batch_size: usize) -> Vec<Vec<usize>> {
    let all: Vec<_> = (0..data.len()).collect();
    let alike = all.chunk_by(|&a, &b| data.shape_class(a) == data.shape_class(b));
    alike.flat_map(|alike| alike.chunks(batch_size)).map(<[usize]>::to_vec).collect()
}
