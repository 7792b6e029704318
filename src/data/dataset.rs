//! What training needs of any data.

use std::sync::Arc;

use tritonia_core::ensure;

use crate::{Result, Tensor};

/// Some samples of a data set, ready for a model and a loss.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The model's inputs in the order it takes them, usually `[samples, ...]` each.
    pub inputs: Vec<Tensor>,
    /// One target for each of the model's outputs.
    pub targets: Vec<Tensor>,
    /// How much each sample counts in the loss, `[samples]`, or each element of the target.
    pub weights: Option<Tensor>,
}

/// Samples that are numbered from 0 and can be fetched in any order.
pub trait Dataset {
    /// The number of samples.
    fn len(&self) -> usize;

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// These samples, in this order. They must all have the same [`Dataset::shape_class`].
    fn batch(&self, samples: &[usize]) -> Result<Batch>;

    /// A number that is equal for samples that may share a batch, such as grids of one size.
    fn shape_class(&self, _sample: usize) -> usize {
        0
    }

    /// The number by which messages name a sample: that in the whole data set, before any split.
    fn original_number(&self, sample: usize) -> usize {
        sample
    }
}

macro_rules! datasets_behind {
    ($($pointer:ty),*) => {$(
        impl<D: Dataset + ?Sized> Dataset for $pointer {
            fn len(&self) -> usize {
                D::len(self)
            }

            fn batch(&self, samples: &[usize]) -> Result<Batch> {
                D::batch(self, samples)
            }

            fn shape_class(&self, sample: usize) -> usize {
                D::shape_class(self, sample)
            }

            fn original_number(&self, sample: usize) -> usize {
                D::original_number(self, sample)
            }
        }
    )*};
}

datasets_behind!(&D, Box<D>, Arc<D>);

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
}

impl<D: Dataset> Dataset for Subset<D> {
    fn len(&self) -> usize {
        self.samples.len()
    }

    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        check_samples(samples, self.len())?;
        self.whole.batch(&samples.iter().map(|&sample| self.samples[sample]).collect::<Vec<_>>())
    }

    fn shape_class(&self, sample: usize) -> usize {
        self.samples.get(sample).map_or(0, |&sample| self.whole.shape_class(sample))
    }

    fn original_number(&self, sample: usize) -> usize {
        self.samples.get(sample).map_or(sample, |&sample| self.whole.original_number(sample))
    }
}

/// Refuses sample numbers that a data set of `len` samples does not have.
pub(crate) fn check_samples(samples: &[usize], len: usize) -> Result<()> {
    for &sample in samples {
        ensure!(sample < len, "there is no sample {sample} among {len}, which count from 0");
    }
    Ok(())
}

/// Gives equal keys equal numbers, from 0 in the order of first appearance.
pub(super) fn numbered<K: Ord>(keys: impl IntoIterator<Item = K>) -> Vec<usize> {
    let mut numbers = std::collections::BTreeMap::new();
    let number = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    keys.into_iter().map(number).collect()
}
