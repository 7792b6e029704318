//! One input or target of a data set, wherever its samples lie.

use std::fmt;
use std::iter::{once, repeat_n};
use std::sync::Arc;

use tritonia_core::{DType, Result, Tensor, internal};
use tritonia_io::formats::variables::Series;

use super::mapped::Mapped;
use super::ragged::Ragged;
use crate::data::check_samples;

/// The samples of one input or target. Cheap to clone.
///
/// Make one from a tensor `[samples, ...]` with `into`, or from files with a
/// [`Loader`](super::Loader).
#[derive(Clone)]
pub struct Source {
    name: Option<String>,
    store: Store,
}

#[derive(Clone)]
pub(super) enum Store {
    Memory(Tensor),
    Mapped(Arc<Mapped>),
    Ragged(Arc<Ragged>),
    /// Variables that are read when asked for.
    Series(Arc<Series>),
    /// One sample that stands for so many, and whether a batch repeats it.
    Shared(Tensor, usize, bool),
}

impl From<Tensor> for Source {
    fn from(samples: Tensor) -> Self {
        Self::new(Store::Memory(samples))
    }
}

impl Source {
    pub(super) fn new(store: Store) -> Self {
        Self { name: None, store }
    }

    /// One tensor for each sample. They have one type and rank, and any sizes.
    pub fn from_samples(samples: impl IntoIterator<Item = Tensor>) -> Result<Self> {
        Ok(Self::new(Store::Ragged(Arc::new(Ragged::in_memory(samples)?))))
    }

    /// One `sample`, without a batch axis, that all of so many `samples` share: a mask, say.
    pub fn shared(sample: Tensor, samples: usize) -> Self {
        Self::new(Store::Shared(sample, samples, true))
    }

    /// The same, but a batch has it once, on a first axis of length 1. The model broadcasts it, as a
    /// [`DeepOnet`](crate::nn::DeepOnet) does with its points.
    pub fn broadcast(sample: Tensor, samples: usize) -> Self {
        Self::new(Store::Shared(sample, samples, false))
    }

    /// Gives `read` the type, the shape and the bytes of one sample, which are not copied if they
    /// are in memory.
    #[doc(hidden)]
    pub fn with_sample<T>(
        &self,
        sample: usize,
        read: impl FnOnce(DType, &[usize], &[u8]) -> T,
    ) -> Result<T> {
        check_samples(&[sample], self.len())?;
        if let Store::Memory(all) = &self.store {
            let samples = [sample];
            let bytes = self.rows(all, &samples)?.next().unwrap_or_default();
            return Ok(read(all.dtype(), &all.shape()[1..], bytes));
        }
        if let Store::Ragged(ragged) = &self.store
            && let Some(kept) = ragged.kept(sample)
        {
            return Ok(read(kept.dtype(), &kept.shape(), internal::bytes(kept)?));
        }
        let batch = self.take(&[sample])?;
        Ok(read(batch.dtype(), &batch.shape()[1..], internal::bytes(&batch)?))
    }

    /// Sets what messages call it. A [`Loader`](super::Loader) gives it the file's name.
    #[must_use]
    pub fn named(self, name: impl fmt::Display) -> Self {
        Self { name: Some(name.to_string()), ..self }
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        match &self.store {
            Store::Memory(tensor) => internal::lengths(tensor).next().unwrap_or(0),
            Store::Mapped(mapped) => mapped.len(),
            Store::Ragged(ragged) => ragged.len(),
            Store::Series(series) => series.count(),
            Store::Shared(_, samples, _) => *samples,
        }
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// These samples as one tensor, `[samples.len(), ...]`. They must have equal shapes.
    pub fn take(&self, samples: &[usize]) -> Result<Tensor> {
        check_samples(samples, self.len())?;
        match &self.store {
            Store::Memory(tensor) => {
                let shape = tensor.shape();
                stacked(
                    tensor.dtype(),
                    shape.get(1..).unwrap_or_default(),
                    self.rows(tensor, samples)?,
                )
            }
            Store::Mapped(mapped) => mapped.take(samples),
            Store::Ragged(ragged) => ragged.take(samples),
            Store::Series(series) => series.take(samples),
            Store::Shared(one, _, repeats) => {
                let copies =
                    repeat_n(internal::bytes(one)?, if *repeats { samples.len() } else { 1 });
                stacked(one.dtype(), &one.shape(), copies)
            }
        }
    }

    /// [`Source::take`], in the memory of an earlier `batch` where that fits, or else on a device.
    pub(super) fn refill(&self, samples: &[usize], batch: &mut Tensor) -> Result<()> {
        let fits = |all: &Tensor| {
            let shape = once(samples.len()).chain(internal::lengths(all).skip(1));
            all.dtype() == batch.dtype() && shape.eq(internal::lengths(batch))
        };
        match &self.store {
            Store::Memory(all) if fits(all) => {
                check_samples(samples, self.len())?;
                match internal::rows_on_device(all, samples)? {
                    Some(rows) => *batch = rows,
                    None => join(self.rows(all, samples)?, internal::bytes_mut(batch)?),
                }
            }
            _ => *batch = self.take(samples)?,
        }
        Ok(())
    }

    /// The bytes of these samples of `all`, which is this source's tensor.
    fn rows<'a>(
        &self,
        all: &'a Tensor,
        samples: &'a [usize],
    ) -> Result<impl ExactSizeIterator<Item = &'a [u8]> + use<'a>> {
        let bytes = internal::bytes(all)?;
        let size = bytes.len() / self.len().max(1);
        Ok(samples.iter().map(move |&sample| &bytes[sample * size..][..size]))
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub(super) fn is_ragged(&self) -> bool {
        matches!(self.store, Store::Ragged(_))
    }

    /// The shape of a sample, if the samples can differ in it.
    #[doc(hidden)]
    pub fn shape_of(&self, sample: usize) -> Option<&[usize]> {
        match &self.store {
            Store::Ragged(ragged) => Some(ragged.shape_of(sample)),
            _ => None,
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).field("len", &self.len()).finish()
    }
}

/// Joins the bytes of samples of one `shape` along a new first axis.
pub(super) fn stacked<'a>(
    dtype: DType,
    shape: &[usize],
    samples: impl ExactSizeIterator<Item = &'a [u8]>,
) -> Result<Tensor> {
    internal::filled(dtype, &[&[samples.len()], shape].concat(), |batch| {
        join(samples, batch);
        Ok(())
    })
}

fn join<'a>(samples: impl Iterator<Item = &'a [u8]>, batch: &mut [u8]) {
    for (position, sample) in samples.enumerate() {
        batch[position * sample.len()..][..sample.len()].copy_from_slice(sample);
    }
}
