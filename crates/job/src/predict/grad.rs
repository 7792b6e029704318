//! Derivatives of a model by its input.

use tritonia_core::internal::current;
use tritonia_core::{DType, Result, Tensor, bail, ensure, grad};
use tritonia_learn::data::Source;
use tritonia_models::{Input, Program};

use super::Prediction;
use super::inputs::{Feeding, Inputs, Part, check_layout};
use crate::settings::Value;
use crate::sources::{DataNotes, Origin, Reading};

/// Each order may double the work.
const HIGHEST_ORDER: usize = 12;

/// Which gradient [`Predictor::grad`](super::Predictor::grad) takes: that of `sum(W * model(x))`.
///
/// By default `W` is ones, and the output and the input are the model's first.
///
/// ```
/// let hessian_times_v = tritonia::job::Derivative::new().of("energy").along("v.npy");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Derivative {
    of: Option<String>,
    by: Option<String>,
    upstream: Option<Value>,
    along: Vec<Value>,
}

impl Derivative {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    tritonia_core::setters! {
        /// Names the output to differentiate.
        pub fn of(output: impl Into<String>) { of: Some(output.into()) }
        /// Names the input to differentiate by.
        pub fn by(input: impl Into<String>) { by: Some(input.into()) }
        /// Sets `W`: a file or an array, in the shape of the output.
        pub fn upstream(weights: impl Into<Value>) { upstream: Some(weights.into()) }
    }

    /// Replaces the gradient `g` with that of `sum(V * g)`, for this file or array `V`. Each call
    /// adds an order.
    pub fn along(mut self, direction: impl Into<Value>) -> Self {
        self.along.push(direction.into());
        self
    }

    /// Of `program`, whose inputs are read as those of `model`.
    pub(super) fn evaluate(
        &self,
        model: &Program,
        program: &Program,
        origins: &[Origin],
        feeding: &Feeding,
    ) -> Result<Prediction> {
        let by = position("input", program.inputs().iter().map(Input::name), self.by.as_deref())?;
        let of =
            position("output", program.outputs().iter().map(|name| &**name), self.of.as_deref())?;
        let input = &program.inputs()[by];
        ensure!(
            input.dtype().is_float(),
            "input `{input}` has no gradient: name another with --by"
        );

        let origin = |value: &Value| Origin::new(value.clone(), "a value in memory".into());
        let upstream = self.upstream.as_ref().map(origin).transpose()?;
        let along = self.along.iter().map(origin).collect::<Result<Vec<_>>>()?;
        check_layout(&feeding.picks, origins.iter().chain(&upstream).chain(&along))?;
        let inputs = Inputs::open(model, origins, feeding)?;
        let notes = DataNotes::of(model)?;
        let weights = |flag, origin: Origin, like: Option<&Reading>| {
            let reading = like.map(Reading::for_weights).unwrap_or_default();
            let values = origin.whole(&reading.with_layout(&feeding.picks), DType::F64);
            values.map(|values| Weights { name: format!("{flag} {origin}"), values })
        };
        let upstream =
            upstream.map(|w| weights("--upstream", w, notes.targets.get(of))).transpose()?;
        ensure!(along.len() < HIGHEST_ORDER, "derivatives go up to order {HIGHEST_ORDER}");
        let along = along.into_iter().map(|v| weights("--along", v, notes.inputs.get(by)));
        let along = along.collect::<Result<Vec<_>>>()?;

        inputs.predict(|batch, part| {
            let model = |x: &Tensor| {
                let mut batch = batch.to_vec();
                batch[by] = x.clone();
                let y = inputs.guarded(&batch, |batch| program.run(batch))?.swap_remove(of);
                let (name, dtype) = (&program.outputs()[of], y.dtype());
                ensure!(dtype.is_float(), "output `{name}` is {dtype}, which has no gradient");
                upstream.as_ref().map_or(Ok(y.sum()), |weights| weights.dot(&y, part))
            };
            Ok(vec![derivative(&batch[by], &model, &along, part)?])
        })
    }
}

fn derivative(
    x: &Tensor,
    f: &dyn Fn(&Tensor) -> Result<Tensor>,
    along: &[Weights],
    part: Option<Part>,
) -> Result<Tensor> {
    grad(x, |x| match along.split_last() {
        Some((direction, earlier)) => direction.dot(&derivative(x, f, earlier, part)?, part),
        None => f(x),
    })
}

fn position<'a>(
    what: &str,
    names: impl Iterator<Item = &'a str>,
    name: Option<&str>,
) -> Result<usize> {
    let names: Vec<_> = names.collect();
    match names.iter().position(|own| name.is_none_or(|name| name == *own)) {
        Some(position) => Ok(position),
        None => bail!("the model has no such {what}: its {what}s are {names:?}"),
    }
}

/// The `W` or a `V` of a [`Derivative`].
struct Weights {
    name: String,
    values: Tensor,
}

impl Weights {
    /// `sum(self * y)`, where `y` may be of only a part of the samples.
    fn dot(&self, y: &Tensor, part: Option<Part>) -> Result<Tensor> {
        let given = self.values.shape();
        let mut wanted: Vec<_> = y.dims().iter().map(|dim| current(dim) as usize).collect();
        if let (Some(part), Some(samples)) = (part, wanted.first_mut()) {
            *samples = part.total;
        }
        let mut axes = given.iter().rev().zip(wanted.iter().rev());
        ensure!(
            given.len() <= wanted.len() && axes.all(|(given, wanted)| [1, *wanted].contains(given)),
            "{} has the shape {given:?}, but needs {wanted:?}",
            self.name
        );
        let values = match part.filter(|_| given.len() == wanted.len() && given.first() != Some(&1))
        {
            Some(part) => Source::from(self.values.clone()).take(part.samples)?,
            None => self.values.clone(),
        };
        Ok((y * values.cast(y.dtype())).sum())
    }
}
