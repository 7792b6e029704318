//! The cards that map one vector to another: dense, operator and recurrent layers.

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_learn::nn::{
    Activation, Context, GridOperator, Linear, Model, Module, Recurrent, RecurrentState,
};

use super::assembly::{Value, filled};
use super::card::{Card, Part};

/// The width that `key` declares, which must be that of `x`.
pub(super) fn input_width(card: &Card, key: &str, x: &Value) -> Result<usize> {
    let width = card.keys.size(key)?;
    ensure!(x.row() == [width], "`{key}` is {width}, but its input has the shape {:?}", x.row());
    Ok(width)
}

pub(super) fn dense(card: &Card, x: &Value) -> Result<Linear> {
    let (n, m) = (input_width(card, "NUM_INPUTS", x)?, card.keys.size("NUM_OUTPUTS")?);
    let mut parts = vec![Part::matrix("weight", [m, n])];
    parts.extend(card.biases(&["bias"], m)?);
    let blueprint = Linear::blueprint(m).bias(card.keys.flag("USE_BIAS")?);
    filled(&blueprint, &[x], card.parameters("WEIGHTS", parts)?)
}

pub(super) const OPERATORS: [&str; 6] = [
    "NEURAL_OPERATOR",
    "FIXED_LNO",
    "DYNAMIC_LNO",
    "SPECTRAL_FILTER",
    "ORTHOGONAL_NOP",
    "ORTHOGONAL_ATTENTION",
];

pub(super) fn operator(card: &Card, x: &Value) -> Result<GridOperator> {
    let keys = &card.keys;
    let (n, m) = (input_width(card, "NUM_INPUTS", x)?, keys.size("NUM_OUTPUTS")?);
    let matrix = |name, shape: [usize; 2]| Part::matrix(format!("kernel.{name}"), shape);
    let vector = |name, length| Part::array(format!("kernel.{name}"), [length]);
    let dense = Part::matrix("dense.weight", [m, n]);
    let (blueprint, mut parts) = match card.kind.as_str() {
        "NEURAL_OPERATOR" => (GridOperator::mean(m), vec![dense, vector("weight", m)]),
        "FIXED_LNO" => {
            let k = keys.size("NUM_MODES")?;
            (GridOperator::fixed_exponentials(m, k), vec![matrix("mixing", [k, k]), dense])
        }
        "DYNAMIC_LNO" => {
            let k = keys.size("NUM_MODES")?;
            let parts = vec![vector("rates", k), vector("gains", k), dense];
            (GridOperator::learned_exponentials(m, k), parts)
        }
        "SPECTRAL_FILTER" => {
            let k = keys.size("NUM_MODES")?;
            (GridOperator::cosine_filter(m, k), vec![vector("gains", k), dense])
        }
        "ORTHOGONAL_NOP" => {
            let k = keys.size("NUM_BASIS")?;
            let parts = vec![matrix("mixing", [k, k]), matrix("basis", [n, k]), dense];
            (GridOperator::orthogonal_basis(m, k), parts)
        }
        _ => {
            let (k, d) = (keys.size("NUM_BASIS")?, keys.size("KEY_DIM")?);
            ensure!(d == k, "`KEY_DIM` is {d}, but must equal `NUM_BASIS`, which is {k}");
            let parts = vec![
                matrix("query", [k, n]),
                matrix("key", [k, n]),
                matrix("value", [m, n]),
                matrix("basis", [n, k]),
                dense,
            ];
            (GridOperator::gated_basis(m, k), parts)
        }
    };
    parts.extend(card.biases(&["dense.bias"], m)?);
    filled(&blueprint.bias(keys.flag("USE_BIAS")?), &[x], card.parameters("WEIGHTS", parts)?)
}

/// One step of a recurrent card, before its activation. It takes the input, then the state.
#[derive(Clone, Debug, Module)]
pub(super) struct Step {
    cell: Recurrent,
}

impl Model for Step {
    fn call(&self, inputs: &[Tensor], _: &mut Context) -> Result<Vec<Tensor>> {
        let [x, state] = inputs else { bail!("takes an input and a state") };
        let next = self.cell.step(x, &RecurrentState::new(state.clone(), None))?;
        Ok(vec![next.hidden().clone()])
    }
}

pub(super) fn recurrent(card: &Card, x: &Value) -> Result<Step> {
    let (n, h) = (input_width(card, "INPUT_SIZE", x)?, card.keys.size("HIDDEN_SIZE")?);
    let mut parts =
        vec![Part::matrix("input.weight", [h, n]), Part::matrix("hidden.weight", [h, h])];
    parts.extend(card.biases(&["input.bias", "hidden.bias"], h)?);
    let blueprint = Recurrent::elman(h, Activation::Identity).bias(card.keys.flag("USE_BIAS")?);
    Ok(Step { cell: filled(&blueprint, &[x], card.parameters("WEIGHTS", parts)?)? })
}
