//! What training needs of any data.

use std::sync::Arc;

use tritonia_core::{Result, Tensor, ensure};

/// Some samples of a data set, ready for a model and a loss.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The model's inputs in the order it takes them, usually `[samples, ...]` each.
    pub inputs: Vec<Tensor>,
    /// One target for each of the model's outputs.
    pub targets: Vec<Tensor>,
    /// How much each sample counts in the loss, `[samples]`, or each element of the target.
    pub weights: Option<Tensor>,
}

impl Batch {
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.inputs.iter().chain(&self.targets).chain(&self.weights)
    }

    /// A batch without weights.
    pub fn new(inputs: Vec<Tensor>, targets: Vec<Tensor>) -> Self {
        Self { inputs, targets, weights: None }
    }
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

    /// [`Dataset::batch`], in the memory of an earlier `batch` where that fits.
    #[doc(hidden)]
    fn refill(&self, samples: &[usize], batch: &mut Batch) -> Result<()> {
        *batch = self.batch(samples)?;
        Ok(())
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

            fn refill(&self, samples: &[usize], batch: &mut Batch) -> Result<()> {
                D::refill(self, samples, batch)
            }
        }
    )*};
}

datasets_behind!(&D, Box<D>, Arc<D>);

/// Refuses sample numbers that a data set of `len` samples does not have.
#[doc(hidden)]
pub fn check_samples(samples: &[usize], len: usize) -> Result<()> {
    for &sample in samples {
        ensure!(sample < len, Index: "there is no sample {sample} among {len}, which count from 0");
    }
    Ok(())
}
