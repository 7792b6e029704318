//! Writes small networks as athena does, and does their arithmetic in plain loops.

use tempfile::NamedTempFile;
use tritonia::{Program, Result, Rng, Tensor};

pub use crate::checks::plain::{dot, softmax};
pub use crate::checks::{saved_and_loaded, values};

const SETTINGS: &str = "NETWORK_SETTINGS\n   EPOCH = 3\n   OPTIMISER: sgd\n      NAME = sgd\n   \
                        END OPTIMISER\nEND NETWORK_SETTINGS\n";

/// A card, whose lines are separated by `; ` in `body`.
pub fn card(kind: &str, sources: &str, body: &str) -> String {
    format!("{kind} || [ {sources} ]\n   {}\nEND {kind}\n", body.replace("; ", "\n   "))
}

pub fn input(shape: &str) -> String {
    card("INPUT", "", &format!("INPUT_SHAPE = {shape}; USE_GRAPH_INPUT = F"))
}

pub fn block(name: &str, values: &[f64]) -> String {
    let line = |five: &[f64]| five.iter().map(|value| format!("{value:16.8E}")).collect::<String>();
    format!("{name}\n{}\nEND {name}", values.chunks(5).map(line).collect::<Vec<_>>().join("\n"))
}

pub fn weights(parts: &[&[f64]]) -> String {
    block("WEIGHTS", &parts.concat())
}

pub fn activation(name: &str) -> String {
    format!("ACTIVATION; name = {name}; END ACTIVATION")
}

/// A dense card without a bias.
pub fn dense(source: &str, inputs: usize, matrix: &[f64]) -> String {
    let sizes = format!("NUM_INPUTS = {inputs}; NUM_OUTPUTS = {}", matrix.len() / inputs);
    card("FULL", source, &format!("{sizes}; USE_BIAS = F; {}", weights(&[matrix])))
}

pub fn network(cards: &[String]) -> String {
    format!("{SETTINGS}{}", cards.concat())
}

pub fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    file
}

pub fn load(contents: impl AsRef<[u8]>) -> Result<Program> {
    Program::load(file(contents))
}

#[track_caller]
pub fn assert_refused(contents: impl AsRef<[u8]>, fragments: &[&str]) {
    crate::checks::assert_says(load(contents), fragments);
}

pub fn tensor(values: &[f64], shape: &[usize]) -> Tensor {
    Tensor::new(values, shape).unwrap()
}

/// What a network of these cards gives for one sample of this shape.
pub fn predict(cards: &[String], x: &[f64], shape: &[usize]) -> Tensor {
    let x = tensor(x, &[&[1], shape].concat());
    load(network(cards)).unwrap().run(&[x]).unwrap().remove(0)
}

#[track_caller]
pub fn assert_close(found: &Tensor, expected: &[f64]) {
    crate::checks::assert_within("values", &values(found), expected, 2e-5);
}

/// Lists of numbers from -1 to 1, of these lengths.
pub fn draws<const N: usize>(lengths: [usize; N]) -> [Vec<f64>; N] {
    let mut rng = Rng::new(11);
    lengths.map(|length| (0..length).map(|_| 2.0 * rng.fraction() - 1.0).collect())
}

/// A matrix that is stored by columns, times `x`.
pub fn product(matrix: &[f64], x: &[f64]) -> Vec<f64> {
    let rows = matrix.len() / x.len();
    (0..rows).map(|i| x.iter().enumerate().map(|(j, x)| matrix[j * rows + i] * x).sum()).collect()
}

pub fn sum(terms: &[&[f64]]) -> Vec<f64> {
    (0..terms[0].len()).map(|i| terms.iter().map(|term| term[i]).sum()).collect()
}

pub fn map(x: &[f64], f: impl Fn(f64) -> f64) -> Vec<f64> {
    x.iter().copied().map(f).collect()
}

pub fn signature(program: &Program) -> Vec<String> {
    program.inputs().iter().map(ToString::to_string).collect()
}
