//! Modules, layers and networks.

mod cases;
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

use tritonia::{DType, Result, Tensor};

fn values(x: &Tensor) -> Vec<f64> {
    x.cast(DType::F64).to_vec().unwrap()
}

/// Each element is within `tolerance` of the expected one, relatively where that exceeds 1.
#[track_caller]
fn assert_close(what: &str, actual: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(actual.shape(), expected.shape(), "{what}");
    for (a, e) in values(actual).into_iter().zip(values(expected)) {
        assert!((a - e).abs() <= tolerance * e.abs().max(1.0), "{what}: {a} is not {e}");
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}
