//! The domain `ai.onnx.ml`, in which scikit-learn's models are written.
//!
//! Its operators keep their numbers in attributes, so these are constants. They compute in their
//! input's precision.

mod features;
mod linear;
mod svm;
mod trees;

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{DType, Element, Result, Tensor, bail, ensure};

use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable};

pub(super) const TABLES: &[OperatorTable] =
    &[features::OPERATORS, linear::OPERATORS, svm::OPERATORS, trees::OPERATORS];

fn floating(x: Tensor) -> Tensor {
    if x.dtype().is_float() { x } else { x.cast(DType::F32) }
}

/// An input as `[samples, features]`. A vector is one sample.
fn samples(n: &Call, input: usize) -> Result<Tensor> {
    let x = floating(n.input(input)?);
    match x.rank() {
        1 => Ok(x.unsqueeze(0)),
        2 => Ok(x),
        _ => bail!("input {input} must be [samples, features], not {:?}", x.dims()),
    }
}

fn vector<T: Element>(values: &[T]) -> Tensor {
    with_fixed_shape(Tensor::vector(values))
}

/// An attribute that has no default, as a vector of this type.
fn numbers(n: &Call, name: &str, dtype: DType) -> Result<Tensor> {
    Ok(vector(n.required(name, OnnxNode::floats)?).cast(dtype))
}

/// The same as a matrix with so many rows.
fn rows(n: &Call, name: &str, count: usize, dtype: DType) -> Result<Tensor> {
    let values = n.required(name, OnnxNode::floats)?;
    let fits = count > 0 && values.len().is_multiple_of(count);
    ensure!(fits, "the {} numbers of `{name}` do not make {count} rows", values.len());
    Ok(with_fixed_shape(Tensor::new(values, [count, values.len() / count])?).cast(dtype))
}

/// The label of each class. Classes that have names are labelled by their positions.
fn labels(n: &Call, name: &str) -> Result<Vec<i64>> {
    match n.texts("classlabels_strings")?.filter(|names| !names.is_empty()) {
        Some(names) => Ok((0..names.len() as i64).collect()),
        None => Ok(n.required(name, OnnxNode::ints)?.to_vec()),
    }
}

/// The label with the highest score, and the transformed scores.
fn classified(n: &Call, labels: &[i64], scores: &Tensor) -> Result<Vec<Tensor>> {
    let columns = scores.dim(1).get();
    ensure!(columns == labels.len(), "there are {columns} scores for {} classes", labels.len());
    Ok(vec![vector(labels).take(0, &scores.arg_max(1)), transformed(n, scores)?])
}

fn transformed(n: &Call, scores: &Tensor) -> Result<Tensor> {
    match n.text_or("post_transform", "NONE")? {
        "NONE" => Ok(scores.clone()),
        "LOGISTIC" => Ok(scores.sigmoid()),
        "SOFTMAX" => Ok(scores.softmax(1)),
        other => n.refuse(format!("the transform `{other}`")),
    }
}

/// The scores of two classes from that of the second.
fn opposed(score: &Tensor) -> Tensor {
    Tensor::concat([&-score, score], 1)
}
