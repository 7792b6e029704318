//! Normalisations and dropout. All work in their input's type, whatever `stash_type` allows.

use tritonia_core::{Axes, DType, Result, Tensor, ensure};
use tritonia_formulas::along;
use tritonia_learn::nn::{Role, batch_moments, moments};

use super::helpers::{signed, with_channel_bias};
use crate::onnx::import::interpreter::Rule::{Many, One, Special};
use crate::onnx::import::interpreter::{Call, Interpreter, OnnxNode, OperatorTable, Value};

pub(super) const OPERATORS: OperatorTable = &[
    ("BatchNormalization", Special(batch_norm)),
    ("Dropout", Special(dropout)),
    ("GroupNormalization", One(group_norm)),
    ("InstanceNormalization", One(instance_norm)),
    ("LayerNormalization", Many(layer_norm)),
    ("LpNormalization", One(unit_length)),
    ("RMSNormalization", One(rms_norm)),
];

fn inverse_deviation(n: &Call, variance: &Tensor) -> Result<Tensor> {
    Ok(1.0 / (variance + n.float_or("epsilon", 1e-5)?).sqrt())
}

/// Over the axes from `first` on.
fn standardised(n: &Call, x: &Tensor, first: usize) -> Result<Tensor> {
    let (mean, variance) = moments(x, signed(first..x.rank()));
    Ok((x - mean) * inverse_deviation(n, &variance)?)
}

/// Scales and shifts axis 1 by inputs 1 and 2.
fn per_channel(n: &Call, x: &Tensor) -> Result<Tensor> {
    Ok(with_channel_bias(x * along(&n.input(1)?, 1, x.rank()), n, 2))
}

fn instance_norm(n: &Call) -> Result<Tensor> {
    per_channel(n, &standardised(n, &n.input(0)?, 2)?)
}

fn group_norm(n: &Call) -> Result<Tensor> {
    let (x, groups) = (n.input(0)?, *n.required("num_groups", OnnxNode::int)?);
    let grouped = x.reshape([x.dim(0), groups.into(), x.flatten(1).dim(1) / groups]);
    let grouped = standardised(n, &grouped, 2)?;
    // Opset 18 has a scale for each group, and later ones for each channel.
    match n.input(1)?.dim(0) == x.dim(1) {
        true => per_channel(n, &grouped.reshape(x.dims())),
        false => Ok(per_channel(n, &grouped)?.reshape(x.dims())),
    }
}

fn layer_norm(n: &Call) -> Result<Vec<Tensor>> {
    let x = n.input(0)?;
    let (mean, variance) = moments(&x, signed(n.axis(-1, x.rank())?..x.rank()));
    let inverse = inverse_deviation(n, &variance)?;
    let scaled = (x - &mean) * &inverse * n.input(1)?;
    let y = match n.optional(2) {
        Some(bias) => scaled + bias,
        None => scaled,
    };
    Ok(vec![y, mean, inverse])
}

fn rms_norm(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let power = x.square().mean_over(Axes::keep(signed(n.axis(-1, x.rank())?..x.rank())));
    Ok(x * inverse_deviation(n, &power)? * n.input(1)?)
}

fn unit_length(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let axis = Axes::keep(n.axis(-1, x.rank())? as isize);
    let length = match n.int_or("p", 2)? {
        1 => x.abs().sum_over(axis),
        2 => x.norm_over(axis),
        other => return n.refuse(format!("the order {other}")),
    };
    Ok(x / length.equal(0).select(1, &length))
}

fn batch_norm(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    if n.int_or("spatial", 1)? == 0 {
        return n.refuse("`spatial = 0`");
    }
    let x = n.input(0)?;
    let channels =
        |input| Ok::<_, tritonia_core::Error>(along(&n.input(input)?.cast(x.dtype()), 1, x.rank()));
    let normalised = |mean: &Tensor, variance: &Tensor| -> Result<Value> {
        let scale = channels(1)? * inverse_deviation(n, variance)?;
        Ok(Value::Tensor((&x - mean) * scale + channels(2)?))
    };
    // Before opset 14, asking for the new statistics is what selects training.
    if !n.flag("training_mode")? && !n.wants(1) {
        return Ok(vec![normalised(&channels(3)?, &channels(4)?)?]);
    }
    let [mean, variance, _] = batch_moments(&x);
    let mut outputs = vec![normalised(&along(&mean, 1, x.rank()), &along(&variance, 1, x.rank()))?];
    let momentum = n.float_or("momentum", 0.9)?;
    for (input, batch) in [(3, &mean), (4, &variance)] {
        let old = n.input(input)?;
        let new = &old * momentum + batch.cast(old.dtype()) * (1.0 - momentum);
        if let Some(buffer) =
            interpreter.param(n, input).filter(|param| param.role() == Role::Buffer)
        {
            interpreter.cx.update(buffer, new.clone());
        }
        outputs.push(Value::Tensor(new));
    }
    outputs.extend([mean, variance].map(Value::Tensor));
    Ok(outputs)
}

/// Drops only if the file asks for it, and then only in training, so that predictions repeat.
fn dropout(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    let x = n.input(0)?;
    let all = Tensor::ones(x.dims(), DType::Bool);
    let Some(active) = n.optional(2).filter(|_| n.constant(2) != Some(0.0)) else {
        return Ok(vec![Value::Tensor(x), Value::Tensor(all)]);
    };
    let valid = n.constant(1).is_none_or(|ratio| (0.0..1.0).contains(&ratio));
    ensure!(valid, "the ratio must be at least 0 and less than 1");
    let half = || Tensor::full([0usize; 0], 0.5, x.dtype());
    let ratio = active.select(n.optional(1).unwrap_or_else(half).cast(x.dtype()), 0);
    let kept = interpreter.cx.by_mode(
        |cx| Ok(cx.random_uniform(&x.dims(), x.dtype()).greater_equal(&ratio)),
        |_| Ok(all),
    )?;
    let y =
        interpreter.cx.by_mode(|_| Ok(kept.select(&x / (1.0 - &ratio), 0)), |_| Ok(x.clone()))?;
    Ok(vec![Value::Tensor(y), Value::Tensor(kept)])
}
