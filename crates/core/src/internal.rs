//! What `tritonia` needs beyond the public surface. These are free functions, since a method would
//! become public with its type.

use std::sync::Arc;

pub use tritonia_cpu::{
    AdamLoop, NormalEquations, RankTwo, Refinement, Rows, Symmetric, instruction_sets,
    with_instruction_set,
};
pub use tritonia_ir::backend::Mode;
use tritonia_ir::buffer::Buffer;
pub use tritonia_ir::scalar::Scalar;
use tritonia_ir::storage::Storage;
pub use tritonia_ir::{Replaced, scoped};

pub use tritonia_xla::{Counts, counted, search_for_plugins_in};

pub use crate::compile::{prepare, release_caches};
pub use crate::device::{interpreted, is_on_a_device, on_the_host, with_backend};
pub use crate::function::{Function, Length};
pub use crate::gram::{Gram, Tile};
use crate::graph::{Op, Type};
pub use crate::in_place::InPlace;
pub use crate::launch::{Launch, rows_on_device, send_ahead};
pub use crate::replay::{Replay, check_in_replay};
pub use crate::routine::Routine;
use crate::tensor::Content;
pub use crate::tensor::fourier::{fourier_resampled, mode_counts};
use crate::trace::Captures;
pub use crate::trace::{is_tracing, untraced, with_mode};
pub use crate::transform::{derivatives_of, jacobian_of, pull_back, push_forward};
use crate::{DType, Dim, Element, Result, Tensor, bail, compile, ensure, trace};

/// The same tensor, whose lengths recordings take as constants. The compiler chooses better for
/// weights that it knows the size of.
pub fn with_fixed_shape(mut tensor: Tensor) -> Tensor {
    fix_shape(&mut tensor);
    tensor
}

/// Swaps two tensors, and leaves the first [`with_fixed_shape`].
pub fn swap_in_fixed(place: &mut Tensor, other: &mut Tensor) {
    std::mem::swap(place, other);
    fix_shape(place);
}

fn fix_shape(tensor: &mut Tensor) {
    if let Content::Data { fixed_shape, .. } = &mut tensor.content {
        *fixed_shape = true;
    }
}

/// The elements of a tensor that holds values, which are copied only from a device.
pub fn elements<T: Element>(tensor: &Tensor) -> Result<&[T]> {
    tensor.elements()
}

/// The same as bytes, in this machine's order.
pub fn bytes(tensor: &Tensor) -> Result<&[u8]> {
    tensor.bytes()
}

/// The same, to be changed, with only 0 or 1 for a bool. No clone of the tensor changes with it.
pub fn bytes_mut(tensor: &mut Tensor) -> Result<&mut [u8]> {
    tensor.bytes_mut()
}

/// The shape in this call. Unlike [`Tensor::shape`], it allocates nothing and leaves lengths free.
#[inline]
pub fn lengths(tensor: &Tensor) -> impl Iterator<Item = usize> {
    tensor.ty.shape.iter().map(Dim::size)
}

/// Whether two tensors have one type and, in this call, one shape.
#[inline]
pub fn are_alike(a: &Tensor, b: &Tensor) -> bool {
    a.has_type(&b.ty)
}

/// Whether a recording takes two tensors that hold values for one input.
pub fn are_same(a: &Tensor, b: &Tensor) -> bool {
    matches!((a.storage(), b.storage()), (Ok(own), Ok(other)) if Arc::ptr_eq(own, other))
        && Arc::ptr_eq(&a.ty.shape, &b.ty.shape)
}

/// A tensor from the bytes of its elements, in this machine's order.
pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
    ensure!(
        bytes.len().is_multiple_of(dtype.size()),
        Shape: "{} bytes are not whole {dtype}s",
        bytes.len()
    );
    ensure!(dtype != DType::Bool || bytes.iter().all(|&byte| byte <= 1), "a bool must be 0 or 1");
    Tensor::from_bytes(dtype, shape, bytes)
}

/// A tensor whose bytes `fill` writes in place, which spares a large array its second copy.
/// `fill` must write every byte, and only 0 or 1 for a bool.
pub fn filled(
    dtype: DType,
    shape: &[usize],
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<Tensor> {
    let size = shape.iter().try_fold(dtype.size(), |size, &length| size.checked_mul(length));
    let Some(size) = size else { bail!(OutOfMemory: "not enough memory for the shape {shape:?}") };
    let mut buffer = Buffer::new(size)?;
    fill(buffer.bytes_mut())?;
    Ok(Tensor::from_storage(dtype, shape, Storage::Host(buffer)))
}

/// The value of a length in the call being recorded. Unlike [`Dim::get`] it leaves the length
/// free, so it is for checks and messages, never for what gets recorded.
pub fn current(dim: &Dim) -> i64 {
    dim.current
}

/// A check of values that also holds in compiled steps and saved programs. It gives true, of rank
/// 0, or fails when it is computed, so let the result depend on it.
///
/// It fails at the first false element of the vector `valid`. In `message`, `{0}` is that position,
/// and `{1}`, `{2}`, ... are `details` there: i64s of the same length, or of rank 0.
pub fn check_all(valid: &Tensor, message: &str, details: &[&Tensor]) -> Result<Tensor> {
    let operands: Vec<_> = std::iter::once(valid).chain(details.iter().copied()).collect();
    compile(|| Ok(trace::apply(Op::Check(message.into()), &operands).min()))
}

/// Applies one operation of a recording, checking its operands.
pub fn apply(op: Op, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    ensure!(!matches!(op, Op::Input(..)), "an input is not an operation");
    compile(|| Ok(trace::apply_all(op, operands).into_vec()))
}

/// Whether the recorded `y` does not depend on `x`, though both depend on one input. Its derivative
/// by `x` is then zero, which is seldom what was meant.
pub fn bypasses(y: &Tensor, x: &Tensor) -> bool {
    let [y, x] = [y, x].map(trace::value_of);
    trace::with_graph(|graph| {
        let [of_y, of_x] = [y, x].map(|value| graph.ancestors(&[value], 0));
        let is_shared = |index: &usize| {
            matches!(graph.nodes[*index].op, Op::Input(..)) && of_y.binary_search(index).is_ok()
        };
        of_y.binary_search(&x.node()).is_err() && of_x.iter().any(is_shared)
    })
}

/// A module of StableHLO that computes `f` for inputs of these types, with what it captures built in.
pub fn stablehlo(
    inputs: &[(DType, Vec<usize>)],
    f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
) -> Result<String> {
    let input = |(dtype, shape): &(DType, Vec<usize>)| trace::input(Type::new(*dtype, shape));
    let recording =
        trace::record(Captures::Fixed, || f(&Vec::from_iter(inputs.iter().map(input))))?;
    let weights = recording.captured.iter().map(|own| own.storage().map(Arc::as_ref));
    let graph = crate::compile::lowered(&recording)?;
    tritonia_xla::export(&graph, &recording.lengths.sizes, &weights.collect::<Result<Vec<_>>>()?)
}
