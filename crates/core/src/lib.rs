//! Tensors, derivatives and the compiler behind `tritonia`. Not public API.
//!
//! What is exported at the root, `tritonia` exports again. The public modules are for its use alone.

mod buffer;
mod compile;
pub mod dim;
mod dtype;
mod error;
mod function;
pub mod graph;
pub mod internal;
mod interpreter;
mod lower;
pub mod memory;
mod passes;
pub mod peers;
mod plan;
pub mod random;
mod routine;
mod settings;
mod tensor;
pub mod tensors;
mod trace;
mod transform;

pub use compile::compile;
pub use dim::Dim;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result, checked};
use function::Function;
pub use plan::prepared::{Prepared, Slice, SliceMut, Workspace};
pub use plan::profile::{Profile, profile};
pub use random::Rng;
pub use settings::{threads, with_threads};
pub use tensor::{Axes, Convolution, Operand, Pad, Padding, PerAxis, Tensor, Window};
pub use tensors::Tensors;
pub use transform::{
    Derivatives, Pullback, checkpoint, custom_jvp, derivatives, grad, grad_of, hessian, jacobian,
    jvp, laplacian, repeat, scan, value_and_grad, vjp, vmap,
};
