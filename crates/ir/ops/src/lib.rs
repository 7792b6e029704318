//! The names of the operations, which graphs and kernels share. Not public API.
//!
//! They are a crate of their own so that the kernels, which take longest to build, wait for no other.

mod element;
mod linalg;
mod spatial;

pub use element::{Binary, Comparison, ElementType, Reduction, Scalar, Step, Unary};
pub use linalg::Linalg;
pub use spatial::{Boundary, ConvPart, Fourier, Windows};
