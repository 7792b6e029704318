//! Numbers as messages and pictures show them.

use std::ops::Range;

/// `value` with this many `digits` after its first. Sizes outside `plain` get an exponent.
pub fn rounded(value: f64, digits: usize, plain: Range<f64>) -> String {
    let rounded: f64 = format!("{value:.digits$e}").parse().unwrap_or(value);
    match rounded == 0.0 || plain.contains(&rounded.abs()) {
        true => rounded.to_string(),
        false => format!("{rounded:e}"),
    }
}

/// A number in a message.
pub fn shown(value: f64) -> String {
    rounded(value, 4, 1e-4..1e7)
}
