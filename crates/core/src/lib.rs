//! The tensors, transforms and derivative rules behind `tritonia`. Not public API.
//!
//! What is exported at the root, `tritonia` exports again. The public modules are for its use alone.

mod cache;
mod compile;
mod device;
mod function;
mod gram;
mod in_place;
pub mod internal;
mod launch;
mod lower;
pub mod peers;
pub mod random;
mod replay;
mod routine;
mod setters;
mod solvers;
mod tensor;
pub mod tensors;
mod trace;
mod traced;
mod transform;

pub use compile::compile;
pub use device::{Device, device, set_device, with_device};
use function::Function;
pub use random::Rng;
pub use solvers::{
    Iteration, StepControl, dense as linalg, fixed_point, linear_solve, odeint, while_loop,
};
pub use tensor::{
    Axes, Convolution, Factor, Operand, Pad, Padding, PerAxis, Tensor, TensorProduct, Window,
};
pub use tensors::Tensors;
pub use traced::Traced;
pub use transform::{
    Derivatives, Pullback, checkpoint, custom_jvp, derivatives, grad, grad_of, hessian, jacobian,
    jvp, laplacian, repeat, scan, value_and_grad, vjp, vmap,
};
pub use tritonia_cpu::{
    Prepared, Profile, Slice, SliceMut, Workspace, profile, release_memory, threads, with_threads,
};
use tritonia_ir::scalar;
pub use tritonia_ir::{
    DType, Dim, Element, Error, ErrorKind, Result, bail, checked, dim, ensure, graph, memory,
};
