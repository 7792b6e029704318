//! Data files: tables, arrays, grids and atomic structures. Not public API.
//!
//! It knows tensors, and nothing of models or training.

pub mod files;
pub mod formats;
pub mod spelling;
