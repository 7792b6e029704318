//! Seeded fuzzing, which the tests of each reader share. `docs/limits.md` says how to run it longer.
// Each test program uses a part, and only those of the root crate know the feature `cli`.
#![allow(dead_code, unused_imports, unexpected_cfgs)]

mod isolation;
mod mutation;
mod protobuf;

use std::path::Path;

pub use isolation::{cases, isolated, peak_bytes, seed_files};
pub use mutation::{INTEGERS, bytes, json, pick, text};
pub use protobuf::protobuf;
use tritonia::nn::{Context, Model};
use tritonia::{Program, Result, Tensor, checked};

/// Larger inputs would only make the run slow.
const MOST_ELEMENTS: f64 = 1e5;

/// Does with a loaded model what a user would: saves, exports, runs and differentiates it.
pub fn exercise(program: &Program, folder: &Path) -> Result<()> {
    if program.save(folder.join("saved")).is_ok() {
        Program::load(folder.join("saved")).expect("what is saved can be loaded");
    }
    let _ = program.save(folder.join("saved.onnx"));
    let count = |shape: &[usize]| shape.iter().map(|&length| length.max(1) as f64).product::<f64>();
    if program.inputs().iter().any(|input| count(input.shape()) > MOST_ELEMENTS) {
        return Ok(());
    }
    checked(|| {
        let inputs =
            program.inputs().iter().map(|input| Tensor::ones(input.shape(), input.dtype()));
        let inputs: Vec<_> = inputs.collect();
        let outputs = program.run(&inputs)?;
        assert_eq!(outputs.len(), program.outputs().len());
        let Some(first) = outputs.iter().position(|output| output.dtype().is_float()) else {
            return Ok(());
        };
        let loss = |inputs: &Vec<Tensor>, cx: &mut Context| {
            Ok(program.call(inputs, cx)?[first].square().sum())
        };
        let by = inputs.iter().position(|input| input.dtype().is_float());
        let by_input = |x: &Tensor| {
            let mut inputs = inputs.clone();
            by.iter().for_each(|&by| inputs[by] = x.clone());
            loss(&inputs, &mut Context::inference())
        };
        by.map_or(Ok(()), |by| tritonia::grad(&inputs[by], by_input).map(drop))
    })
}

/// Runs the command in `folder`, and says whether it succeeded. It must not fail in any other way
/// than with a message.
#[cfg(feature = "cli")]
pub fn command(line: &str, folder: &Path) -> bool {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tritonia"));
    command.args(line.split_whitespace()).current_dir(folder);
    let (status, message) =
        isolation::finish(&mut command, &folder.join("log"), isolation::PATIENCE, || 0);
    let is_refusal = status.code() == Some(1) && message.starts_with("error: ");
    let has_ended = matches!(status.code(), Some(0 | 4 | 5));
    assert!(has_ended || is_refusal, "`{line}` ends with {status}: {message}");
    !is_refusal
}
