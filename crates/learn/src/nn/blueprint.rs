//! Layers that are described first, and built once the shapes of their inputs are known.

use std::fmt::{self, Debug};
use std::rc::Rc;

use tritonia_core::internal::{Function, Length, current, untraced};
use tritonia_core::{DType, Result, Rng, Tensor, bail, checked, ensure};

use super::sizing::{if_it_fits, is_sizing};
use super::{Context, Model, Module, Param};

/// The shape and type of an input, batch axis included, for building layers and summaries.
///
/// A layer takes only the lengths that its parameters need, so the others stay free.
#[doc(alias = "TensorSpec", alias = "ShapeDtypeStruct")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    shape: Vec<usize>,
    dtype: DType,
}

impl Example {
    /// An input of this shape and type.
    pub fn new(shape: impl AsRef<[usize]>, dtype: DType) -> Self {
        Self { shape: shape.as_ref().to_vec(), dtype }
    }

    /// The lengths of the axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The last length of `[batch, .., features]`.
    pub fn features(&self) -> Result<usize> {
        let [_, .., features] = self.shape[..] else {
            bail!(Shape: "needs [batch, .., features], not {self}")
        };
        Ok(features)
    }

    /// The second length of `[batch, channels, ..]`.
    pub fn channels(&self) -> Result<usize> {
        let [_, channels, ..] = self.shape[..] else {
            bail!(Shape: "needs [batch, channels, ..], not {self}")
        };
        Ok(channels)
    }

    /// What `model` gives for such inputs, found without computing anything.
    pub fn outputs(model: &(impl Model + ?Sized), inputs: &[Self]) -> Result<Vec<Self>> {
        let of = |inputs: &[Tensor]| {
            Ok(model.call(inputs, &mut Context::inference())?.iter().map(Self::from).collect())
        };
        if is_sizing() {
            // The parameters belong to the recording that is under way.
            let zeros = |input: &Self| Tensor::zeros(&input.shape, input.dtype);
            return checked(|| of(&inputs.iter().map(zeros).collect::<Vec<_>>()));
        }
        let fixed = |input: &Self| input.shape.iter().copied().map(Length::Fixed).collect();
        let inputs: Vec<_> = inputs.iter().map(|input| (input.dtype, fixed(input))).collect();
        let mut outputs = Vec::new();
        Function::trace(&inputs, |inputs| {
            outputs = of(inputs)?;
            Ok(Vec::new())
        })?;
        Ok(outputs)
    }
}

impl From<&Tensor> for Example {
    fn from(tensor: &Tensor) -> Self {
        let shape = tensor.dims().iter().map(|length| current(length) as usize).collect();
        Self { shape, dtype: tensor.dtype() }
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.shape)
    }
}

/// A layer's options, without the sizes that follow from its input.
///
/// A finished layer is its own blueprint, so networks take either.
#[doc(alias = "config", alias = "builder", alias = "lazy")]
pub trait Blueprint {
    /// The layer that this describes.
    type Layer: Model;

    /// Makes the layer for such inputs, with new parameters of type `dtype`.
    ///
    /// [`Blueprint::build`] and networks call it twice: first with parameters that hold no values,
    /// so that a model too large for memory is refused before it is allocated.
    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Self::Layer>;

    /// [`Blueprint::build_for`] one input of type `dtype`. `shape` includes a batch of any length.
    fn build(
        &self,
        shape: impl AsRef<[usize]>,
        dtype: DType,
        rng: &mut Rng,
    ) -> Result<Self::Layer> {
        guarded(self, &[Example::new(shape, dtype)], dtype, rng)
    }
}

/// Builds a layer so that its parameters hold values and its failures are errors.
fn guarded<B: Blueprint + ?Sized>(
    blueprint: &B,
    inputs: &[Example],
    dtype: DType,
    rng: &mut Rng,
) -> Result<B::Layer> {
    ensure!(dtype.is_float(), "parameters are f32 or f64, not {dtype}");
    if_it_fits(rng, |rng| {
        let mut build = || checked(|| blueprint.build_for(inputs, dtype, rng));
        if is_sizing() { build() } else { untraced(build) }
    })
}

impl<L: Model + Clone> Blueprint for L {
    type Layer = L;

    fn build_for(&self, _: &[Example], _: DType, _: &mut Rng) -> Result<L> {
        Ok(self.clone())
    }
}

/// What a network can hold: any model that is `Clone`, `Debug`, `Send` and `Sync`.
pub trait Layer: Model + Clone + Debug + Send + Sync + 'static {}

impl<L: Model + Clone + Debug + Send + Sync + 'static> Layer for L {}

trait Erased: std::any::Any + Model + Debug + Send + Sync {
    fn cloned(&self) -> Box<dyn Erased>;
}

impl<L: Layer> Erased for L {
    fn cloned(&self) -> Box<dyn Erased> {
        Box::new(self.clone())
    }
}

/// The name of a type, without its module or its arguments.
fn short_name<T>() -> &'static str {
    let full = std::any::type_name::<T>();
    let path = full.split_once('<').map_or(full, |(path, _)| path);
    path.rsplit_once("::").map_or(path, |(_, name)| name)
}

/// A layer of a type that is chosen at run time.
pub struct AnyLayer {
    layer: Box<dyn Erased>,
    kind: &'static str,
}

impl AnyLayer {
    /// Hides the type of `layer`.
    pub fn new<L: Layer>(layer: L) -> Self {
        match (&layer as &dyn std::any::Any).downcast_ref::<Self>() {
            Some(hidden) => hidden.clone(),
            None => Self { layer: Box::new(layer), kind: short_name::<L>() },
        }
    }

    /// The layer, if it has this type.
    #[doc(hidden)]
    pub fn downcast_ref<L: Layer>(&self) -> Option<&L> {
        (&*self.layer as &dyn std::any::Any).downcast_ref()
    }

    pub(super) fn kind(&self) -> &'static str {
        self.kind
    }
}

impl Clone for AnyLayer {
    fn clone(&self) -> Self {
        Self { layer: self.layer.cloned(), kind: self.kind }
    }
}

impl Debug for AnyLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layer.fmt(f)
    }
}

impl Module for AnyLayer {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.layer.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.layer.visit_mut(visitor);
    }

    fn is_pure(&self) -> bool {
        self.layer.is_pure()
    }
}

impl Model for AnyLayer {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        self.layer.call(inputs, cx)
    }
}

type Constructor = dyn Fn(&[Example], DType, &mut Rng) -> Result<AnyLayer>;

/// A blueprint of a type that is chosen at run time, as from a file.
#[derive(Clone)]
pub struct AnyBlueprint {
    constructor: Rc<Constructor>,
    kind: &'static str,
}

impl AnyBlueprint {
    /// Hides the type of `blueprint`.
    pub fn new<B: Blueprint<Layer: Layer> + 'static>(blueprint: B) -> Self {
        if let Some(hidden) = (&blueprint as &dyn std::any::Any).downcast_ref::<Self>() {
            return hidden.clone();
        }
        let constructor = move |inputs: &[Example], dtype, rng: &mut Rng| {
            guarded(&blueprint, inputs, dtype, rng).map(AnyLayer::new)
        };
        Self { constructor: Rc::new(constructor), kind: short_name::<B::Layer>() }
    }

    pub(super) fn kind(&self) -> &'static str {
        self.kind
    }
}

impl Blueprint for AnyBlueprint {
    type Layer = AnyLayer;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<AnyLayer> {
        (self.constructor)(inputs, dtype, rng)
    }
}

impl Debug for AnyBlueprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)
    }
}
