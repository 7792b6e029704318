//! Layers in a row.

use tritonia_core::{DType, Result, Rng, Tensor};

use super::{
    AnyBlueprint, AnyLayer, Blueprint, Context, Example, Forward, Layer, Model, Module, Network,
    NetworkBlueprint, Param, Summary,
};

/// Layers that each read the one before. Parameter paths start with the position: `0.weight`.
///
/// ```
/// use tritonia::nn::{Activation, Blueprint, Context, Conv, Flatten, Forward, Linear, Pool, Sequential};
/// use tritonia::{DType, Padding, Rng, Tensor, Window};
///
/// let classifier = Sequential::blueprint()
///     .then(Conv::blueprint(8, [3]).padding(Padding::Same))
///     .then(Activation::Relu)
///     .then(Pool::Max(Window::new(2)))
///     .then(Flatten)
///     .then(Linear::blueprint(10))
///     .build([1, 1, 28, 28], DType::F32, &mut Rng::new(0))?;
/// let images = Tensor::zeros([5, 1, 28, 28], DType::F32);
/// assert_eq!(classifier.forward(&images, &mut Context::inference())?.shape(), [5, 10]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sequential(Network);

impl Sequential {
    /// No layers yet. Add finished ones with [`Sequential::then`].
    pub fn new() -> Self {
        Self(Network::identity())
    }

    /// Starts to describe layers whose input sizes are to be inferred.
    pub fn blueprint() -> SequentialBlueprint {
        SequentialBlueprint(Network::blueprint(["input"]))
    }

    /// Adds a layer at the end.
    #[must_use]
    pub fn then(mut self, layer: impl Layer) -> Self {
        self.0.append(AnyLayer::new(layer));
        self
    }

    /// The layers, in order.
    pub fn layers(&self) -> impl Iterator<Item = &AnyLayer> {
        self.0.layers()
    }

    /// Each layer's output shape for such an input, and its number of parameters.
    pub fn summary(&self, input: impl Into<Example>) -> Result<Summary> {
        self.0.summary(&[input.into()])
    }
}

impl Default for Sequential {
    fn default() -> Self {
        Self::new()
    }
}

impl Module for Sequential {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.0.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.0.visit_mut(visitor);
    }

    fn is_pure(&self) -> bool {
        self.0.is_pure()
    }
}

impl Forward for Sequential {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        Ok(self.0.call(std::slice::from_ref(x), cx)?.swap_remove(0))
    }
}

/// The description of a [`Sequential`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SequentialBlueprint(NetworkBlueprint);

impl SequentialBlueprint {
    /// Adds a layer, or the blueprint of one, at the end.
    pub fn then(self, layer: impl Blueprint<Layer: Layer> + 'static) -> Self {
        Self(self.0.then(AnyBlueprint::new(layer)))
    }
}

impl Blueprint for SequentialBlueprint {
    type Layer = Sequential;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Sequential> {
        self.0.build_for(inputs, dtype, rng).map(Sequential)
    }
}
