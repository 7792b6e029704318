//! Scaling, encoding and selecting features.

use tritonia_core::internal::check_all;
use tritonia_core::{Axes, DType, Pad, Result, Tensor, ensure};

use super::{floating, numbers, samples, vector};
use crate::onnx::import::interpreter::Rule::{Map, One};
use crate::onnx::import::interpreter::{Attribute, Call, OnnxNode, OperatorTable};

pub(super) const OPERATORS: OperatorTable = &[
    ("ArrayFeatureExtractor", One(extract)),
    ("Binarizer", One(binarise)),
    ("FeatureVectorizer", One(join)),
    ("Imputer", One(impute)),
    ("LabelEncoder", One(encode_labels)),
    ("Normalizer", One(normalise)),
    ("OneHotEncoder", One(encode_one_hot)),
    ("Scaler", One(scale)),
    // A table with a column for each class stands for its list of dictionaries.
    ("ZipMap", Map(Tensor::clone)),
];

fn extract(n: &Call) -> Result<Tensor> {
    let (x, indices) = (n.input(0)?, n.input(1)?);
    let picked = x.take(-1, &indices.reshape([indices.count()]));
    Ok(if x.rank() == 1 { picked.unsqueeze(0) } else { picked })
}

fn binarise(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let wide = x.cast(DType::F64);
    let above = wide.greater(n.float_or("threshold", 0.0)?).cast(x.dtype());
    Ok(x.equal(&x).select(above, &x))
}

/// Each input is cut to its stated width, or filled up with zeros.
fn join(n: &Call) -> Result<Tensor> {
    n.required("inputdimensions", OnnxNode::ints)?;
    let mut parts = Vec::new();
    for (input, width) in n.sizes_or("inputdimensions", n.values.len(), 0)?.into_iter().enumerate()
    {
        let x = samples(n, input)?;
        let missing = ((x.dim(1) - width) * -1).max(0);
        parts.push(x.pad(1, (0, missing), Pad::ZERO).slice_by(1, 0, width, 1));
    }
    let is_double = parts.iter().any(|part| part.dtype() == DType::F64);
    let dtype = if is_double { DType::F64 } else { DType::F32 };
    Ok(Tensor::concat(&parts.iter().map(|part| part.cast(dtype)).collect::<Vec<_>>(), 1))
}

/// Where `a` and `b` are equal, or both NaN.
fn matching(a: &Tensor, b: &Tensor) -> Tensor {
    a.equal(b) | (a.not_equal(a) & b.not_equal(b))
}

fn impute(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    if !x.dtype().is_float() {
        let imputed = vector(n.required("imputed_value_int64s", OnnxNode::ints)?);
        return Ok(x.equal(n.int_or("replaced_value_int64", 0)?).select(imputed, &x));
    }
    let missing = Tensor::full([0usize; 0], n.float_or("replaced_value_float", 0.0)?, x.dtype());
    Ok(matching(&x, &missing).select(numbers(n, "imputed_value_floats", x.dtype())?, &x))
}

/// The keys or the values of a `LabelEncoder`.
fn entries(n: &Call, side: &str) -> Result<Tensor> {
    let given = ["tensor", "int64s", "floats"].map(|kind| n.attribute(&format!("{side}_{kind}")));
    match given.into_iter().flatten().next() {
        Some(Attribute::Tensor(tensor)) => Ok(tensor.flatten(0)),
        Some(Attribute::Ints(values)) => Ok(vector(values)),
        Some(Attribute::Floats(values)) => Ok(vector(values)),
        _ => n.refuse("encoding strings"),
    }
}

fn encode_labels(n: &Call) -> Result<Tensor> {
    let (x, keys, values) = (n.input(0)?, entries(n, "keys")?, entries(n, "values")?);
    let (count, given) = (keys.dim(0).get(), values.dim(0).get());
    ensure!(count == given, "there are {count} keys, but {given} values");
    let default = match (n.tensor("default_tensor")?, values.dtype()) {
        (Some(default), dtype) => default.cast(dtype).reshape([0usize; 0]),
        (None, DType::I64) => Tensor::from_dim(n.int_or("default_int64", -1)?, DType::I64),
        (None, dtype) => Tensor::full([0usize; 0], n.float_or("default_float", 0.0)?, dtype),
    };
    let found = matching(&x.unsqueeze(-1), &keys.cast(x.dtype()));
    Ok(found.max_over(-1).select(values.take(0, &found.arg_max(-1)), default))
}

fn normalise(n: &Call) -> Result<Tensor> {
    let (x, axis) = (floating(n.input(0)?), Axes::keep(-1));
    let size = match n.text_or("norm", "MAX")? {
        "MAX" => x.max_over(axis),
        "L1" => x.abs().sum_over(axis),
        "L2" => x.norm_over(axis),
        other => return n.refuse(format!("the norm `{other}`")),
    };
    Ok(x / size.equal(0).select(1, &size))
}

fn encode_one_hot(n: &Call) -> Result<Tensor> {
    let Some(categories) = n.ints("cats_int64s")? else { return n.refuse("encoding strings") };
    let x = n.input(0)?;
    let whole = x.cast(DType::I64);
    let mut hot = whole.unsqueeze(-1).equal(vector(categories)) & x.equal(&x).unsqueeze(-1);
    if n.int_or("zeros", 1)? == 0 {
        let [known, whole] = [hot.max_over(-1), whole].map(|x| x.reshape([x.count()]));
        hot = hot & check_all(&known, "{1} is not a category that the model knows", &[&whole])?;
    }
    Ok(hot.cast(floating(x).dtype()))
}

fn scale(n: &Call) -> Result<Tensor> {
    let x = floating(n.input(0)?);
    Ok((&x - numbers(n, "offset", x.dtype())?) * numbers(n, "scale", x.dtype())?)
}
