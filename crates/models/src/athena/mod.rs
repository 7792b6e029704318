//! Networks saved by athena 2.1.1, as text or as ONNX-like JSON.
//!
//! Both readers give a list of cards, which are then assembled from our own layers.

mod activation;
mod assembly;
mod card;
mod graphs;
mod grids;
mod json;
mod text;
mod vectors;
mod wiring;

use std::path::Path;

use tritonia_core::{Result, checked};
use tritonia_io::files;

use crate::Program;
use wiring::InitialState;

/// Whether a file starts as one of athena's does.
pub(super) fn recognises(bytes: &[u8]) -> bool {
    let head = files::text(&bytes[..bytes.len().min(1024)]);
    json::recognises(&head) || text::recognises(&head)
}

/// The network in a file's contents. Recurrent cards take one step from a state of zeros.
pub(super) fn decode(bytes: &[u8]) -> Result<Program> {
    program(bytes, InitialState::Zero)
}

/// Loads an athena network so that its recurrent layers can be stepped on.
///
/// The program is that of [`Program::load`], with one more input and one more
/// output for each recurrent card, in the file's order: its state, `[batch, size]`, before and
/// after the step. athena starts from zeros.
///
/// ```no_run
/// use tritonia::formats::load_athena_with_state;
/// use tritonia::{DType, Tensor};
///
/// let network = load_athena_with_state("network.txt")?;
/// let mut state = Tensor::zeros([1, network.inputs()[1].shape()[1]], DType::F32);
/// for bit in [1.0, 0.0, 1.0] {
///     let outputs = network.run(&[Tensor::matrix(&[[bit]]), state])?;
///     println!("{}", outputs[0]);
///     state = outputs[1].clone();
/// }
/// # Ok::<(), tritonia::Error>(())
/// ```
pub fn load_athena_with_state(path: impl AsRef<Path>) -> Result<Program> {
    let path = path.as_ref();
    let bytes = files::read(path)?;
    files::at(path, || program(&bytes, InitialState::Carried))
}

fn program(bytes: &[u8], memory: InitialState) -> Result<Program> {
    let contents = files::text(bytes);
    let read = if json::recognises(&contents) { json::cards } else { text::cards };
    checked(|| wiring::program(&read(&contents)?, memory))
}
