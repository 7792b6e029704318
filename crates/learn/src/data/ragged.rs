//! Samples that each have a tensor or a file of their own, and so a size of their own.

use std::path::PathBuf;

use tritonia_core::{DType, Error, ErrorKind, Result, Tensor, bail, ensure, internal, threads};
use tritonia_io::files::guard::Scope;

use super::Loader;
use super::source::stacked;

pub(super) struct Ragged {
    samples: Vec<RaggedSample>,
    /// Reads the samples that are not kept.
    loader: Loader,
}

struct RaggedSample {
    path: Option<PathBuf>,
    dtype: DType,
    shape: Vec<usize>,
    kept: Option<Tensor>,
}

impl RaggedSample {
    fn new(path: Option<PathBuf>, values: Tensor, keep: bool) -> Self {
        Self { path, dtype: values.dtype(), shape: values.shape(), kept: keep.then_some(values) }
    }
}

impl Ragged {
    pub(super) fn in_memory(samples: impl IntoIterator<Item = Tensor>) -> Result<Self> {
        let samples =
            samples.into_iter().map(|values| RaggedSample::new(None, values, true)).collect();
        Self { samples, loader: Loader::default() }.checked()
    }

    /// Reads every file once, so that a bad one stops the run at its start, and caches the first
    /// that fit the budget. An epoch reads each sample once, so no other choice would give more
    /// cache hits.
    pub(super) fn from_files(paths: &[PathBuf], loader: &Loader) -> Result<Self> {
        let mut samples = Vec::new();
        for paths in paths.chunks(threads()?) {
            for (path, values) in paths.iter().zip(in_parallel(paths, |path| loader.sample(path))?)
            {
                let keep = loader.reserve(internal::bytes(&values)?.len());
                samples.push(RaggedSample::new(Some(path.clone()), values, keep));
            }
        }
        Self { samples, loader: loader.clone() }.checked()
    }

    fn checked(self) -> Result<Self> {
        let Some(first) = self.samples.first() else { bail!("the list of samples is empty") };
        let alike = |other: &RaggedSample| {
            other.dtype == first.dtype && other.shape.len() == first.shape.len()
        };
        if let Some(odd) = self.samples.iter().position(|other| !alike(other)) {
            bail!(Shape: "{}: samples need one type and rank", self.contrast(odd, 0));
        }
        Ok(self)
    }

    fn contrast(&self, one: usize, other: usize) -> String {
        let [one, other] = [one, other].map(|number| {
            let RaggedSample { path, dtype, shape, .. } = &self.samples[number];
            match path {
                Some(path) => format!("{} is {dtype} {shape:?}", path.display()),
                None => format!("sample {number} is {dtype} {shape:?}"),
            }
        });
        format!("{one}, but {other}")
    }

    pub(super) fn len(&self) -> usize {
        self.samples.len()
    }

    pub(super) fn shape_of(&self, sample: usize) -> &[usize] {
        &self.samples[sample].shape
    }

    pub(super) fn kept(&self, sample: usize) -> Option<&Tensor> {
        self.samples[sample].kept.as_ref()
    }

    pub(super) fn take(&self, samples: &[usize]) -> Result<Tensor> {
        let first = samples.first().copied().unwrap_or(0);
        let RaggedSample { dtype, shape, .. } = &self.samples[first];
        if let Some(&odd) = samples.iter().find(|&&other| self.shape_of(other) != shape) {
            bail!(Shape: "{}: they cannot share a batch", self.contrast(odd, first));
        }
        let samples = || samples.iter().map(|&sample| &self.samples[sample]);
        let missing: Vec<_> =
            samples().filter(|sample| sample.kept.is_none()).flat_map(|s| &s.path).collect();
        let read = in_parallel(&missing, |path| {
            let values = self.loader.sample(path)?;
            let unchanged = values.dtype() == *dtype && values.shape() == *shape;
            ensure!(unchanged, "{} has changed since it was first read", path.display());
            Ok(values)
        })?;
        let mut read = read.iter();
        let values = samples().filter_map(|sample| sample.kept.as_ref().or_else(|| read.next()));
        stacked(*dtype, shape, values.map(internal::bytes).collect::<Result<Vec<_>>>()?.into_iter())
    }
}

/// Reads the items on all threads, in order. The error is that of the first item to have one.
fn in_parallel<T: Sync>(
    items: &[T],
    read: impl Fn(&T) -> Result<Tensor> + Sync,
) -> Result<Vec<Tensor>> {
    let files = Scope::current();
    let read_share =
        |share: &[T]| files.enter(|| share.iter().map(&read).collect::<Result<Vec<_>>>());
    let mut shares = items.chunks(items.len().div_ceil(threads()?).max(1));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(|| read_share(share))).collect();
        let mut all = read_share(own)?;
        for other in others {
            all.extend(
                other
                    .join()
                    .map_err(|_| Error::of(ErrorKind::Internal, "a reading thread failed"))??,
            );
        }
        Ok(all)
    })
}
