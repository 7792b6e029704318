//! Learned vectors for whole numbers.

use std::rc::Rc;

use tritonia_core::{DType, Result, Rng, Tensor, compile, ensure};

use crate::nn::initialiser::drawn;
use crate::nn::{
    Blueprint, Context, Example, Fans, Forward, Initialise, Initialiser, Module, Param,
};

/// Looks up a vector for each i64 index: `[..]` to `[.., features]`.
///
/// Parameter: `weight`, `[entries, features]`, which starts standard normal.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Embedding {
    weight: Param,
}

impl Embedding {
    /// A table for the indices `0..entries`.
    pub fn new(entries: usize, features: usize, dtype: DType, rng: &mut Rng) -> Result<Self> {
        Self::blueprint(entries, features).build([1], dtype, rng)
    }

    /// Describes such a table.
    pub fn blueprint(entries: usize, features: usize) -> EmbeddingBlueprint {
        let initialiser = Rc::new(Initialiser::Normal(0.0, 1.0));
        EmbeddingBlueprint { shape: [entries, features], initialiser }
    }
}

impl Forward for Embedding {
    fn forward(&self, indices: &Tensor, _: &mut Context) -> Result<Tensor> {
        ensure!(indices.dtype() == DType::I64, Shape: "needs i64 indices, not {}", indices.dtype());
        compile(|| Ok(self.weight.value().take(0, indices)))
    }
}

/// The options of an [`Embedding`].
#[derive(Clone, Debug)]
#[must_use]
pub struct EmbeddingBlueprint {
    shape: [usize; 2],
    initialiser: Rc<dyn Initialise>,
}

impl EmbeddingBlueprint {
    /// The first values of the table.
    pub fn weight_initialiser(self, values: impl Initialise + 'static) -> Self {
        Self { initialiser: Rc::new(values), ..self }
    }
}

impl Blueprint for EmbeddingBlueprint {
    type Layer = Embedding;

    fn build_for(&self, _: &[Example], dtype: DType, rng: &mut Rng) -> Result<Embedding> {
        let weight = drawn(&*self.initialiser, &self.shape, Fans::of(&self.shape), dtype, rng)?;
        Ok(Embedding { weight })
    }
}
