//! Scalings of inputs and targets, which become part of the saved model.

mod scaling;
mod statistics;

pub use scaling::Fitted;
pub use scaling::Scaling;
use tritonia_core::{DType, Result, Tensor, compile, ensure};

use super::numbered;
use crate::data::Dataset;
use crate::nn::{Context, Model, Module, Param};
use statistics::Statistics;

/// [`Scaling`]s for a model's inputs and targets, with the statistics of a training set.
///
/// Give it to [`Trainer::preprocessing`](super::Trainer::preprocessing), and save the trained model
/// from [`Preprocessing::around`]. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Preprocessing {
    inputs: Vec<Option<Fitted>>,
    targets: Vec<Option<Fitted>>,
}

impl Preprocessing {
    /// Reads `data` once, if a scaling needs its statistics. Scaled tensors will have type `dtype`.
    ///
    /// Inputs and targets beyond the ends of the lists stay as they are. The statistics leave out
    /// NaN, and targets whose weight is 0.
    pub fn fit(
        data: &dyn Dataset,
        inputs: &[Scaling],
        targets: &[Scaling],
        dtype: DType,
    ) -> Result<Self> {
        ensure!(dtype.is_float(), "scaled data is f32 or f64, not {dtype}");
        let start = |scalings: &[Scaling]| scalings.iter().copied().map(Statistics::new).collect();
        let (mut of_inputs, mut of_targets): (Vec<_>, Vec<_>) = (start(inputs), start(targets));
        if inputs.iter().chain(targets).any(Scaling::needs_data) {
            for sample in 0..data.len() {
                let batch = data.batch(&[sample])?;
                observe("input", &mut of_inputs, &batch.inputs, None)
                    .and_then(|()| {
                        observe("target", &mut of_targets, &batch.targets, batch.weights.as_ref())
                    })
                    .map_err(|error| {
                        error.within(format_args!("sample {}", data.original_number(sample)))
                    })?;
            }
        }
        let finish = |what: &str, all: Vec<Statistics>| {
            let finish = |(number, statistics): (usize, Statistics)| {
                statistics.finish(dtype).map_err(numbered(what, number))
            };
            all.into_iter().enumerate().map(finish).collect::<Result<_>>()
        };
        Ok(Self { inputs: finish("input", of_inputs)?, targets: finish("target", of_targets)? })
    }

    /// Raw inputs as the model takes them.
    pub fn scale_inputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        apply("input", &self.inputs, inputs, Fitted::scale)
    }

    /// Raw targets as the model is to predict them.
    pub fn scale_targets(&self, targets: &[Tensor]) -> Result<Vec<Tensor>> {
        apply("target", &self.targets, targets, Fitted::scale)
    }

    /// The model's outputs in the targets' units.
    pub fn restore_outputs(&self, outputs: &[Tensor]) -> Result<Vec<Tensor>> {
        apply("output", &self.targets, outputs, Fitted::restore)
    }

    /// `model`, taking raw inputs and giving outputs in the targets' units.
    pub fn around<M: Model>(&self, model: M) -> Preprocessed<M> {
        Preprocessed { model, preprocessing: self.clone() }
    }
}

fn check_count(what: &str, scalings: usize, tensors: usize) -> Result<()> {
    ensure!(scalings <= tensors, "there are {scalings} scalings for {tensors} {what}s");
    Ok(())
}

fn observe(
    what: &str,
    all: &mut [Statistics],
    tensors: &[Tensor],
    weights: Option<&Tensor>,
) -> Result<()> {
    check_count(what, all.len(), tensors.len())?;
    all.iter_mut().zip(tensors).enumerate().try_for_each(|(number, (statistics, tensor))| {
        statistics.observe(tensor, weights).map_err(numbered(what, number))
    })
}

fn apply(
    what: &str,
    all: &[Option<Fitted>],
    tensors: &[Tensor],
    change: fn(&Fitted, &Tensor) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    check_count(what, all.len(), tensors.len())?;
    let one = |(number, tensor): (usize, &Tensor)| match all.get(number) {
        Some(Some(fitted)) => compile(|| change(fitted, tensor)).map_err(numbered(what, number)),
        _ => Ok(tensor.clone()),
    };
    tensors.iter().enumerate().map(one).collect()
}

/// A model inside its [`Preprocessing`]. Its parameters keep their paths, and
/// `Program::trace` stores the statistics as constants.
#[derive(Clone, Debug)]
pub struct Preprocessed<M> {
    model: M,
    preprocessing: Preprocessing,
}

impl<M: Module> Module for Preprocessed<M> {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.model.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.model.visit_mut(visitor);
    }

    fn is_pure(&self) -> bool {
        self.model.is_pure()
    }
}

impl<M: Model> Model for Preprocessed<M> {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let outputs = self.model.call(&self.preprocessing.scale_inputs(inputs)?, cx)?;
        self.preprocessing.restore_outputs(&outputs)
    }
}

/// For training a stored model further.
#[doc(hidden)]
impl Preprocessing {
    pub fn from_fitted(inputs: Vec<Option<Fitted>>, targets: Vec<Option<Fitted>>) -> Self {
        Self { inputs, targets }
    }

    pub fn of_input(&self, position: usize) -> Option<&Fitted> {
        self.inputs.get(position)?.as_ref()
    }

    pub fn of_target(&self, position: usize) -> Option<&Fitted> {
        self.targets.get(position)?.as_ref()
    }

    /// These scalings, and those of `other` for the targets that have none.
    pub fn with_targets_of(&self, other: &Self) -> Self {
        let target = |position| self.of_target(position).or(other.of_target(position)).cloned();
        let count = self.targets.len().max(other.targets.len());
        Self { inputs: self.inputs.clone(), targets: (0..count).map(target).collect() }
    }

    /// These scalings for a model whose one target is its first input at a later time.
    pub fn with_target_as_input(self) -> Self {
        Self { targets: vec![self.of_input(0).cloned()], ..self }
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.inputs.iter().chain(&self.targets).all(Option::is_none)
    }
}
