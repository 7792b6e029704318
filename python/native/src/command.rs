//! The `tritonia` command.

use std::ffi::OsString;
use std::io::{self, Write};
use std::panic;

use pyo3::prelude::*;

/// The status with which a Rust program ends after a panic.
const PANICKED: u8 = 101;

/// Runs the command for these words, the first of which is its name, and gives the exit status.
#[pyfunction]
pub fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = panic::catch_unwind(|| tritonia::cli::run(words)).unwrap_or(PANICKED);
        // A Rust program does this as it ends, and ignores a failure too.
        let _ = io::stdout().flush();
        status
    })
}
