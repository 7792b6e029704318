//! The writer, and what the tests run and compare its models with.

use tritonia::{DType, Program, Result, Tensor};

pub use crate::checks::{assert_says, saved_and_loaded, through_file};
use crate::checks::{assert_within, values};
pub use crate::writer::*;

pub fn first(program: &Program, x: &Tensor) -> Result<Tensor> {
    Ok(program.run(std::slice::from_ref(x))?.remove(0))
}

/// The numbers from 1 on, in this shape.
pub fn counting(shape: &[usize]) -> Tensor {
    (Tensor::arange(shape.iter().product::<usize>(), DType::F64) + 1).reshape(shape)
}

#[track_caller]
pub fn assert_holds(found: &Tensor, shape: &[usize], expected: &[f64]) {
    assert_eq!(found.shape(), shape);
    assert_within("values", &values(found), expected, 1e-13);
}
