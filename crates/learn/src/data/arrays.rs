//! The data set of one array for each input and target.

use tritonia_core::{Result, Tensor, bail, ensure};

use super::{Batch, Dataset, Source, numbered};

/// A data set whose inputs and targets are arrays, `[samples, ...]` each.
///
/// ```
/// use tritonia::Tensor;
/// use tritonia::data::{Arrays, Dataset, split};
///
/// let x = Tensor::matrix(&[[0.0, 1.0], [2.0, 3.0], [4.0, 5.0], [6.0, 7.0]]);
/// let y = Tensor::vector(&[1.0, 5.0, 9.0, 13.0]);
/// let data = Arrays::new([x], [y])?;
/// let (training, validation) = split(&data, 0.25, 7)?;
/// assert_eq!(validation.len(), 1);
/// assert_eq!(training.batch(&[2, 0])?.inputs[0].shape(), [2, 2]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Arrays {
    inputs: Vec<Source>,
    targets: Vec<Source>,
    weights: Option<Source>,
    /// Each sample's shape class, or nothing if all are alike.
    classes: Vec<usize>,
}

impl Arrays {
    /// A data set in memory. All tensors have the same number of samples, which is not 0.
    pub fn new(
        inputs: impl IntoIterator<Item = Tensor>,
        targets: impl IntoIterator<Item = Tensor>,
    ) -> Result<Self> {
        Self::from_sources(inputs.into_iter().map(Into::into), targets.into_iter().map(Into::into))
    }

    /// A data set whose arrays may lie in files, or have samples of unequal sizes.
    pub fn from_sources(
        inputs: impl IntoIterator<Item = Source>,
        targets: impl IntoIterator<Item = Source>,
    ) -> Result<Self> {
        let (inputs, targets) = (inputs.into_iter().collect(), targets.into_iter().collect());
        Self { inputs, targets, weights: None, classes: Vec::new() }.checked()
    }

    /// Adds weights for the loss: `[samples]`, or one for each element of the target.
    pub fn with_weights(self, weights: impl Into<Source>) -> Result<Self> {
        Self { weights: Some(weights.into()), ..self }.checked()
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.inputs.iter().chain(&self.targets).chain(&self.weights)
    }

    /// What messages call the source at this position of [`Arrays::sources`].
    fn label(&self, position: usize, source: &Source) -> String {
        let role = match position.checked_sub(self.inputs.len()) {
            None => format!("input {}", position + 1),
            Some(target) if target < self.targets.len() => format!("target {}", target + 1),
            Some(_) => "the weight array".to_owned(),
        };
        source.name().map_or(role.clone(), |name| format!("{role} ({name})"))
    }

    fn checked(mut self) -> Result<Self> {
        let Some(first) = self.inputs.first() else { bail!("a data set needs an input") };
        for (position, source) in self.sources().enumerate() {
            let label = self.label(position, source);
            ensure!(!source.is_empty(), Shape: "{label} holds no samples along a first axis");
            ensure!(
                source.len() == first.len(),
                Shape: "{label} has {} samples, but {} has {}",
                source.len(),
                self.label(0, first),
                first.len()
            );
        }
        if self.sources().any(Source::is_ragged) {
            let shapes = |sample| self.sources().map(|s| s.shape_of(sample)).collect::<Vec<_>>();
            self.classes = numbered((0..self.len()).map(shapes));
        }
        Ok(self)
    }
}

impl Dataset for Arrays {
    fn len(&self) -> usize {
        self.inputs[0].len()
    }

    fn batch(&self, samples: &[usize]) -> Result<Batch> {
        let take = |source: &Source| source.take(samples);
        Ok(Batch {
            inputs: self.inputs.iter().map(take).collect::<Result<_>>()?,
            targets: self.targets.iter().map(take).collect::<Result<_>>()?,
            weights: self.weights.as_ref().map(take).transpose()?,
        })
    }

    fn refill(&self, samples: &[usize], batch: &mut Batch) -> Result<()> {
        let Batch { inputs, targets, weights } = batch;
        let own = (self.inputs.len(), self.targets.len(), self.weights.is_some());
        if own != (inputs.len(), targets.len(), weights.is_some()) {
            return self.batch(samples).map(|new| *batch = new);
        }
        let tensors = inputs.iter_mut().chain(targets).chain(weights);
        self.sources().zip(tensors).try_for_each(|(source, tensor)| source.refill(samples, tensor))
    }

    fn shape_class(&self, sample: usize) -> usize {
        self.classes.get(sample).copied().unwrap_or(0)
    }
}
