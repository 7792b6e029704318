//! Linear models.

use tritonia_core::{Result, Tensor};

use super::{classified, labels, numbers, opposed, rows, samples, transformed};
use crate::onnx::import::interpreter::Rule::{Many, One};
use crate::onnx::import::interpreter::{Call, OperatorTable};

pub(super) const OPERATORS: OperatorTable =
    &[("LinearClassifier", Many(classify)), ("LinearRegressor", One(regress))];

fn scores(n: &Call, count: usize) -> Result<Tensor> {
    let x = samples(n, 0)?;
    let products = x.matmul(&rows(n, "coefficients", count, x.dtype())?.transpose());
    match n.floats("intercepts")? {
        Some([_, ..]) => Ok(products + numbers(n, "intercepts", x.dtype())?),
        _ => Ok(products),
    }
}

fn regress(n: &Call) -> Result<Tensor> {
    transformed(n, &scores(n, n.int_or("targets", 1)?.max(0) as usize)?)
}

fn classify(n: &Call) -> Result<Vec<Tensor>> {
    let labels = labels(n, "classlabels_ints")?;
    match (n.floats("intercepts")?, labels.len()) {
        (Some([_]), 2) => classified(n, &labels, &opposed(&scores(n, 1)?)),
        (_, classes) => classified(n, &labels, &scores(n, classes)?),
    }
}
