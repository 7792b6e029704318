//! Single layers, losses and optimisers from their tables, for a host that composes them itself.
//!
//! Each takes the name by which the host's user knows the part, which starts any message.

use tritonia_core::{DType, Result, Rng};
use tritonia_learn::loss::Loss;
use tritonia_learn::nn::{AnyLayer, Blueprint, Example, Initialiser};
use tritonia_learn::optim::Optimiser;

use crate::settings::{self, Entry, Length, Span, Stage, Value, WeightedLoss};

fn entry(name: &str, table: Value) -> Result<Entry> {
    Entry::of_value(table, String::new(), name)
}

/// One of `model.layers`, for such inputs.
pub fn layer(
    name: &str,
    table: Value,
    inputs: &[Example],
    dtype: DType,
    rng: &mut Rng,
) -> Result<AnyLayer> {
    let (blueprint, _) = entry(name, table)?.table(settings::layer)?;
    blueprint.build_for(inputs, dtype, rng).map_err(|error| error.within(name))
}

/// A layer's `weight_initialiser`.
pub fn initialiser(name: &str, table: Value) -> Result<Initialiser> {
    entry(name, table)?.read()
}

/// One of `train.loss`.
pub fn loss(name: &str, table: Value) -> Result<Box<dyn Loss>> {
    Ok(entry(name, table)?.read::<WeightedLoss>()?.loss)
}

/// An `optimiser`, for a run without a known end.
pub fn optimiser(name: &str, table: Value, seed: u64) -> Result<Optimiser> {
    let span = Span { key: "epochs", given: None, default: Some(1) };
    Stage::list(Some(&entry(name, table)?), span, seed)?[0].optimiser(Length::OPEN_ENDED)
}
