//! Modules, layers and networks.

mod cases;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod derivatives;
mod initialisers;
mod layers;
mod modules;
mod networks;
mod operators;
mod pairs;
mod randomness;
mod rollouts;
mod saving;

use checks::{assert_says, assert_within, saved_and_loaded, values};
use tritonia::Tensor;

#[track_caller]
fn assert_close(what: &str, actual: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(actual.shape(), expected.shape(), "{what}");
    assert_within(what, &values(actual), &values(expected), tolerance);
}
