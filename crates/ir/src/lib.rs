//! Tritonia's graphs: operations, lengths, shape rules, storage, and the interface of a back end.
//! Not public API.

pub mod backend;
pub mod buffer;
pub mod dim;
mod dtype;
pub mod environment;
pub mod error;
pub mod fork;
pub mod graph;
pub mod interpreter;
pub mod memory;
pub mod peers;
pub mod scalar;
mod scoped;
pub mod storage;
pub mod verify;

pub use dim::Dim;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result, checked};
pub use scoped::{Replaced, scoped};
