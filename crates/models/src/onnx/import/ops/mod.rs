//! The operators, in tensor operations. Each file lists its own.

mod attention;
mod bits;
mod control;
mod elementwise;
mod fourier;
mod index;
mod ml;
mod norm;
mod products;
mod recurrent;
mod reduce;
mod remainder;
mod resize;
mod shape;
mod slicing;
mod window;

use std::ops::Range;

use tritonia_core::{Dim, Result, Tensor, bail};

use super::call::Call;
use super::frame::Frame;
use super::value::Value;

#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// A function of one tensor.
    Map(fn(&Tensor) -> Tensor),
    /// A function of its inputs and attributes, with one result.
    One(fn(&Call) -> Result<Tensor>),
    /// The same, with several.
    Many(fn(&Call) -> Result<Vec<Tensor>>),
    /// Needs the mode, the state or a sub-graph, or gives what is not a plain tensor.
    Special(fn(&Call, &mut Frame) -> Result<Vec<Value>>),
}

type Table = &'static [(&'static str, Rule)];

const TABLES: &[Table] = &[
    attention::OPERATORS,
    bits::OPERATORS,
    control::OPERATORS,
    elementwise::OPERATORS,
    fourier::OPERATORS,
    index::OPERATORS,
    norm::OPERATORS,
    products::OPERATORS,
    recurrent::OPERATORS,
    reduce::OPERATORS,
    remainder::OPERATORS,
    resize::OPERATORS,
    shape::OPERATORS,
    slicing::OPERATORS,
    window::OPERATORS,
];

pub(super) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

pub(super) fn find(domain: &str, name: &str) -> Option<(&'static str, Rule)> {
    let tables = match domain {
        "ai.onnx.ml" => ml::TABLES,
        _ if is_standard(domain) => TABLES,
        _ => return None,
    };
    tables.iter().copied().flatten().find(|(own, _)| *own == name).copied()
}

impl Rule {
    pub(super) fn trace(self, call: &Call) -> Result<Vec<Tensor>> {
        match self {
            Self::Map(rule) => Ok(vec![rule(&call.input(0)?)]),
            Self::One(rule) => Ok(vec![rule(call)?]),
            Self::Many(rule) => rule(call),
            Self::Special(_) => bail!("the operator needs a frame"),
        }
    }
}

fn product(lengths: &[Dim]) -> Dim {
    lengths.iter().fold(Dim::from(1), |product, length| product * length)
}

/// The same elements in the opposite order of size. The lowest integer has no negative.
fn reversed(x: &Tensor) -> Tensor {
    if x.dtype().is_float() { -x } else { -x - 1 }
}

fn signed(axes: Range<usize>) -> Vec<isize> {
    axes.map(|axis| axis as isize).collect()
}

/// `vector`, with axes of length 1 after it so that it broadcasts along `axis` among `rank`.
fn along(vector: &Tensor, axis: usize, rank: usize) -> Tensor {
    (axis + 1..rank).fold(vector.clone(), |shaped, _| shaped.unsqueeze(-1))
}

/// `x`, plus the optional input, which has one entry per channel.
fn with_channel_bias(x: Tensor, call: &Call, input: usize) -> Tensor {
    match call.optional(input) {
        Some(bias) => &x + along(&bias, 1, x.rank()),
        None => x,
    }
}
