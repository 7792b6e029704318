//! The state of a run in a checkpoint: its structure as JSON, and its long lists of numbers as one
//! tensor, which the JSON points into.

use serde_json::{Value, json};
use tritonia_core::{Error, Result, Tensor};
use tritonia_learn::train::Checkpoint;

use super::control::State;

const STRUCTURE: &str = "the state of the solver";
const NUMBERS: &str = "numbers";
/// The key of what stands for a list: its length. The lists follow each other in the tensor.
const SPAN: &str = "$length";
const SHORTEST: usize = 16;

fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => entries.values_mut().collect(),
        _ => Vec::new(),
    }
}

fn take_out(value: &mut Value, numbers: &mut Vec<f64>) {
    match value
        .as_array()
        .filter(|items| items.len() >= SHORTEST && items.iter().all(Value::is_f64))
    {
        Some(items) => {
            let span = json!({ SPAN: items.len() });
            numbers.extend(items.iter().filter_map(Value::as_f64));
            *value = span;
        }
        None => children(value).into_iter().for_each(|child| take_out(child, numbers)),
    }
}

fn put_back(value: &mut Value, numbers: &mut &[f64]) -> Option<()> {
    let Some(span) = value.get(SPAN) else {
        return children(value).into_iter().try_for_each(|child| put_back(child, numbers));
    };
    *value = numbers.split_off(..usize::try_from(span.as_u64()?).ok()?)?.into();
    Some(())
}

pub(super) fn save(state: &State, checkpoint: &mut Checkpoint) -> Result<()> {
    let (mut value, mut numbers) =
        (serde_json::to_value(state).map_err(tritonia_io::invalid)?, Vec::new());
    take_out(&mut value, &mut numbers);
    checkpoint.set_setting(STRUCTURE, &value.to_string());
    checkpoint.set_tensor(NUMBERS, Tensor::vector(&numbers));
    Ok(())
}

/// Whether a run without stages has written it.
pub(in crate::pde) fn is_adaptive(checkpoint: &Checkpoint) -> bool {
    checkpoint.setting(STRUCTURE).is_some()
}

pub(super) fn damaged() -> Error {
    Error::new(format_args!("{STRUCTURE} is damaged"))
}

pub(super) fn load(checkpoint: &Checkpoint) -> Result<State> {
    let text = checkpoint.setting(STRUCTURE).ok_or_else(damaged)?;
    let mut value: Value = serde_json::from_str(text).map_err(|_| damaged())?;
    put_back(&mut value, &mut &checkpoint.tensor(NUMBERS)?.to_vec()?[..]).ok_or_else(damaged)?;
    serde_json::from_value(value).map_err(|_| damaged())
}
