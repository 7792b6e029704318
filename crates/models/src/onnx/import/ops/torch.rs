//! What a PyTorch module needs in order to train as it does there. These operators are in graphs
//! that come straight from a module, and no file that we write holds them.

use tritonia_core::{Result, Tensor};

use crate::onnx::import::interpreter::Rule::{Map, Special};
use crate::onnx::import::interpreter::{Call, Interpreter, OperatorTable, Value};

pub(crate) const DOMAIN: &str = "tritonia.torch";

pub(super) const OPERATORS: OperatorTable = &[
    ("Bernoulli", Special(bernoulli)),
    ("RandomNormalLike", Special(normal)),
    ("RandomUniformLike", Special(uniform)),
    ("StopGradient", Map(Tensor::stop_gradient)),
];

fn bernoulli(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    let chance = n.input(0)?;
    let draws = interpreter.cx.random_uniform(&chance.dims(), chance.dtype());
    Ok(vec![Value::Tensor(draws.less(&chance).cast(chance.dtype()))])
}

fn normal(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    let (like, mean, scale) = (n.input(0)?, n.float_or("mean", 0.0)?, n.float_or("scale", 1.0)?);
    let draws = interpreter.cx.random_normal(&like.dims(), like.dtype());
    Ok(vec![Value::Tensor(draws * scale + mean)])
}

fn uniform(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    let (like, low, high) = (n.input(0)?, n.float_or("low", 0.0)?, n.float_or("high", 1.0)?);
    let draws = interpreter.cx.random_uniform(&like.dims(), like.dtype());
    Ok(vec![Value::Tensor(draws * (high - low) + low)])
}
