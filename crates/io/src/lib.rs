//! Data files: tables, arrays, grids and atomic structures. Not public API.
//!
//! It knows tensors, and nothing of models or training.

pub mod files;
pub mod formats;
pub mod spelling;

use tritonia_core::Error;

/// An error of the kind `Invalid` for what a decoder or an encoder has refused, with its message
/// and with it as the source.
#[cold]
pub fn invalid(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(&cause).caused_by(cause)
}
