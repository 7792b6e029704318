//! The assertions that the crates' test programs share.

#![allow(dead_code, reason = "each program uses some of them")]

pub mod plain;

use tritonia::{DType, Program, Result, Tensor};

pub fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.cast(DType::F64).to_vec().expect("the tensor holds values")
}

/// Each value is within `tolerance` of the expected one, relatively where that exceeds 1.
#[track_caller]
pub fn assert_within(what: &str, found: &[f64], expected: &[f64], tolerance: f64) {
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(close);
    assert!(agree, "{what}: found {found:?}, expected {expected:?}");
}

/// It is an error whose message has all of these parts.
#[track_caller]
pub fn assert_says<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("no error, instead of one that says {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}\nlacks {parts:?}");
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, words: &str) {
    assert_says(result, &[words]);
}

/// The program after a trip through a file whose name ends in `extension`.
pub fn through_file(program: &Program, extension: &str) -> Result<Program> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model").with_extension(extension);
    program.save(&path)?;
    Program::load(path)
}

pub fn saved_and_loaded(program: &Program) -> Result<Program> {
    through_file(program, "safetensors")
}
