//! Multi-head attention.

use tritonia_core::{Axes, DType, Result, Rng, Tensor, bail, compile, ensure};

use super::weights::WeightOptions;
use super::{Dropout, Linear};
use crate::nn::{Blueprint, Context, Example, Fan, Forward, Initialiser, Model, Module};

/// Multi-head scaled dot-product attention (Vaswani et al., 2017) on `[batch, steps, features]`.
///
/// As a [`Model`] it takes the queries, then optionally the keys and the values, each of which
/// defaults to the one before, and last optionally a bool mask.
///
/// Parameters: those of the [`Linear`] layers `query`, `key`, `value` and `output`.
#[doc(alias = "MultiheadAttention")]
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    dropout: Dropout,
    heads: usize,
    causal: bool,
}

impl Attention {
    /// A layer with the default options. The heads share the features equally.
    pub fn new(features: usize, heads: usize, dtype: DType, rng: &mut Rng) -> Result<Self> {
        Self::blueprint(heads).build([1, 1, features], dtype, rng)
    }

    /// Describes a layer with this many heads.
    pub fn blueprint(heads: usize) -> AttentionBlueprint {
        AttentionBlueprint { heads, causal: false, dropout: 0.0, bias: true }
    }

    /// Self-attention: `x` gives the queries, the keys and the values.
    pub fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.attend(x, x, x, None, cx)
    }

    /// For `[batch, queries, features]`, a mixture of the `values`, with the shape of the queries.
    /// `keys` and `values` are `[batch, keys, ..]`.
    ///
    /// `mask` is true where a query may look: `[batch, keys]`, or `[batch, queries, keys]`, where
    /// the batch may be 1. A query that may look nowhere mixes nothing, and gives the bias.
    pub fn attend(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        mask: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        compile(|| {
            let width = self.query.weight().dim(0).get() / self.heads;
            let by_head = |name: &str, projection: &Linear, x: &Tensor| -> Result<Tensor> {
                ensure!(
                    x.rank() == 3,
                    Shape: "the {name} need [batch, steps, features], not {:?}",
                    x.dims()
                );
                let projected = projection.apply(x).map_err(|error| error.within(name))?;
                Ok(projected
                    .reshape([x.dim(0), x.dim(1), self.heads.into(), width.into()])
                    .swap_axes(1, 2))
            };
            let scaled = by_head("queries", &self.query, queries)? * (width as f64).sqrt().recip();
            let scores = scaled.matmul(&by_head("keys", &self.key, keys)?.transpose());
            let weights = match self.visible(&scores, mask)? {
                Some(visible) => masked_softmax(&scores, &visible),
                None => scores.softmax(-1),
            };
            let mixed = self.dropout.forward(&weights, cx)?.matmul(&by_head(
                "values",
                &self.value,
                values,
            )?);
            self.output.apply(&mixed.swap_axes(1, 2).flatten(2))
        })
    }

    /// A mask that broadcasts against the scores, `[batch, heads, queries, keys]`.
    fn visible(&self, scores: &Tensor, mask: Option<&Tensor>) -> Result<Option<Tensor>> {
        let given = match mask.map(|mask| (mask, mask.dtype(), mask.rank())) {
            None => None,
            Some((mask, DType::Bool, 2)) => Some(mask.unsqueeze(1).unsqueeze(1)),
            Some((mask, DType::Bool, 3)) => Some(mask.unsqueeze(1)),
            Some((mask, dtype, _)) => bail!(
                Shape: "the mask must be bool, [batch, keys] or [batch, queries, keys], not {dtype} {:?}",
                mask.dims()
            ),
        };
        let steps = |axis| Tensor::arange(scores.dim(axis), DType::I64);
        let past = self.causal.then(|| steps(-2).unsqueeze(1).greater_equal(steps(-1)));
        Ok(given.into_iter().chain(past).reduce(|both, other| both & other))
    }
}

/// The softmax over the visible part of each row, and zeros for a row that has none.
fn masked_softmax(scores: &Tensor, visible: &Tensor) -> Tensor {
    let any = visible.max_over(Axes::keep(-1));
    any.select((visible | !&any).select(scores, f64::NEG_INFINITY).softmax(-1), 0)
}

/// Queries, keys and values from one to three inputs, and the mask that may follow them.
fn roles<T>(inputs: &[T], dtype: fn(&T) -> DType) -> Result<([&T; 3], Option<&T>)> {
    let mask = inputs.last().filter(|last| dtype(last) == DType::Bool);
    match &inputs[..inputs.len() - usize::from(mask.is_some())] {
        [x] => Ok(([x, x, x], mask)),
        [queries, memory] => Ok(([queries, memory, memory], mask)),
        [queries, keys, values] => Ok(([queries, keys, values], mask)),
        other => bail!(Shape: "takes 1 to 3 inputs and perhaps a mask, not {}", other.len()),
    }
}

impl Model for Attention {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let ([queries, keys, values], mask) = roles(inputs, Tensor::dtype)?;
        Ok(vec![self.attend(queries, keys, values, mask, cx)?])
    }
}

/// The options of an [`Attention`] layer.
#[derive(Clone, Debug)]
#[must_use]
pub struct AttentionBlueprint {
    heads: usize,
    causal: bool,
    dropout: f64,
    bias: bool,
}

impl AttentionBlueprint {
    tritonia_core::setters! {
        /// Whether step `i` may look only at steps up to `i`. Unless set, it sees all.
        pub fn causal(causal: bool) { causal }
        /// Whether the projections add a bias, as they do unless set.
        pub fn bias(bias: bool) { bias }
        /// The rate at which training drops attention weights: 0 unless set.
        pub fn dropout(rate: f64) { dropout: rate }
    }
}

impl Blueprint for AttentionBlueprint {
    type Layer = Attention;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Attention> {
        let [features, keys, values] = roles(inputs, Example::dtype)?.0.map(Example::features);
        let (features, keys, values, heads) = (features?, keys?, values?, self.heads);
        let splits = heads > 0 && features.is_multiple_of(heads);
        ensure!(splits, "{features} features do not split into {heads} heads");
        // PyTorch draws three equal projections as one matrix, with three times the fan-out.
        let gain = if keys == features && values == features { 0.5f64.sqrt() } else { 1.0 };
        let inward = Initialiser::ScaledUniform(gain, Fan::Mean);
        let mut projection = |inputs, weight: &Initialiser| {
            let weights = WeightOptions::new(weight.clone(), Initialiser::ZEROS);
            let weights = WeightOptions { has_bias: self.bias, ..weights };
            Linear::with_options(inputs, features, &weights, dtype, rng)
        };
        Ok(Attention {
            query: projection(features, &inward)?,
            key: projection(keys, &inward)?,
            value: projection(values, &inward)?,
            output: projection(features, &Initialiser::DEFAULT)?,
            dropout: Dropout::new(self.dropout)?,
            heads,
            causal: self.causal,
        })
    }
}
