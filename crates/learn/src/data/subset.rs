//! A part of a data set.

use smallvec::SmallVec;
use tritonia_core::{Result, ensure};

use crate::data::{Batch, Dataset, check_samples};

/// Some samples of another data set, numbered afresh. `D` may be a reference or an `Arc`.
#[derive(Clone, Debug)]
pub struct Subset<D> {
    whole: D,
    samples: Vec<usize>,
}

impl<D: Dataset> Subset<D> {
    /// These samples of `whole`, in this order.
    pub fn new(whole: D, samples: impl IntoIterator<Item = usize>) -> Result<Self> {
        let samples: Vec<usize> = samples.into_iter().collect();
        ensure!(!samples.is_empty(), "the subset is empty: it needs at least one sample");
        check_samples(&samples, whole.len())?;
        Ok(Self { whole, samples })
    }

    /// The numbers that its samples have in the whole data set.
    pub fn samples(&self) -> &[usize] {
        &self.samples
    }

    fn in_whole(&self, samples: &[usize]) -> Result<SmallVec<[usize; 64]>> {
        check_samples(samples, self.len())?;
        Ok(samples.iter().map(|&sample| self.samples[sample]).collect())
    }
}

impl<D: Dataset> Dataset for Subset<D> {
    fn len(&self) -> usize {
        self.samples.len()
    }

    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        self.whole.batch(&self.in_whole(samples)?)
    }

    fn refill(&self, samples: &[usize], batch: &mut Batch) -> Result<()> {
        self.whole.refill(&self.in_whole(samples)?, batch)
    }

    fn shape_class(&self, sample: usize) -> usize {
        self.samples.get(sample).map_or(0, |&sample| self.whole.shape_class(sample))
    }

    fn original_number(&self, sample: usize) -> usize {
        self.samples.get(sample).map_or(sample, |&sample| self.whole.original_number(sample))
    }
}
