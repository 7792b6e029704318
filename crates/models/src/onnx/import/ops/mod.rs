//! The operators, in tensor operations. Each file lists its own.

mod attention;
mod bits;
mod control;
mod elementwise;
mod fourier;
mod helpers;
mod index;
mod ml;
mod norm;
mod products;
mod recurrent;
mod reduce;
mod resize;
mod shape;
mod slicing;
mod torch;
mod window;

use super::interpreter::{OperatorTable, Rule};
pub(super) use torch::DOMAIN as TORCH_DOMAIN;

const TABLES: &[OperatorTable] = &[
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
        TORCH_DOMAIN => &[torch::OPERATORS],
        _ if is_standard(domain) => TABLES,
        _ => return None,
    };
    tables.iter().copied().flatten().find(|(own, _)| *own == name).copied()
}
