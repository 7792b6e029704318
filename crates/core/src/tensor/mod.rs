//! The tensor type and its operations.

mod axes;
mod conv;
mod create;
mod display;
mod einsum;
mod elementwise;
pub(crate) mod fourier;
mod index;
mod linalg;
mod operators;
mod order;
mod pad;
mod per_axis;
mod pool;
mod reduce;
pub(crate) mod solving;
pub(crate) mod sparse;
mod structure;

use std::sync::Arc;

pub use axes::Axes;
pub use conv::{Convolution, Padding};
pub(crate) use operators::IntoTensor;
pub use operators::Operand;
pub use pad::Pad;
pub use per_axis::PerAxis;
pub use pool::Window;
pub use sparse::{Factor, TensorProduct};
use tritonia_ir::buffer::Buffer;
use tritonia_ir::storage::Storage;

use crate::graph::{Type, Value};
use crate::trace::{self, operation};
use crate::{DType, Dim, Element, Result, bail, ensure, scalar};

/// An immutable array of any rank, row-major and cheap to clone.
///
/// Outside a transform, an operation runs at once. Inside one it is recorded, and its result is
/// *traced*: it has a type and a shape, but no values to read.
///
/// Operands broadcast as in NumPy. A number takes the tensor's type; two tensors of different
/// types are an error. Axes count from 0, or from the end if negative.
///
/// # Panics
/// An operation given wrong shapes or types panics with a message and the caller's line. Inside a
/// transform or [`checked`](crate::checked), it becomes that call's error instead.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) ty: Type,
    pub(crate) content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Data { storage: Arc<Storage>, fixed_shape: bool },
    Traced { trace: u64, value: Value },
}

impl Tensor {
    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.ty.dtype
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.ty.rank()
    }

    /// The lengths of the axes as numbers. In a model, prefer [`Tensor::dims`], which keeps them free.
    pub fn shape(&self) -> Vec<usize> {
        self.ty.shape.iter().map(Dim::get).collect()
    }

    /// The lengths of the axes.
    pub fn dims(&self) -> Vec<Dim> {
        trace::lift(self).ty.shape.to_vec()
    }

    /// The length of one axis.
    #[track_caller]
    pub fn dim(&self, axis: isize) -> Dim {
        trace::lift(self).ty.shape[self.axis(axis)].clone()
    }

    /// The number of elements.
    pub fn count(&self) -> Dim {
        trace::lift(self).ty.count()
    }

    /// Whether this tensor was recorded inside a transform, and so has no values to read.
    pub fn is_traced(&self) -> bool {
        matches!(self.content, Content::Traced { .. })
    }

    /// The elements in row-major order. `T` must be the tensor's own type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Ok(self.elements()?.to_vec())
    }

    /// The only element, of whichever type, as an `f64`.
    pub fn item(&self) -> Result<f64> {
        ensure!(self.ty.count().current == 1, Shape: "`item` needs one element, not {}", self.ty);
        Ok(scalar::to_f64(scalar::read(self.dtype(), self.bytes()?, 0)))
    }

    /// Waits until a device has computed it, as timing needs. Reading its values waits too.
    #[doc(alias = "block_until_ready", alias = "synchronize")]
    pub fn wait(&self) -> Result<()> {
        self.storage()?.device_array().map_or(Ok(()), |array| array.wait())
    }

    pub(crate) fn elements<T: Element>(&self) -> Result<&[T]> {
        ensure!(self.dtype() == T::DTYPE, Shape: "cannot read {} as {}: use `cast`", self.ty, T::DTYPE);
        Ok(T::values(self.bytes()?))
    }

    /// The elements in the host's memory.
    #[inline]
    pub(crate) fn bytes(&self) -> Result<&[u8]> {
        self.storage()?.bytes()
    }

    /// The same, to be changed. If a clone or a device shares them they are copied first, so that
    /// nobody else sees a tensor change.
    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        let is_own = |storage: &Arc<_>| {
            Arc::strong_count(storage) == 1 && matches!(**storage, Storage::Host(_))
        };
        if !is_own(self.storage()?) {
            self.copy_storage()?;
        }
        let Content::Data { storage, .. } = &mut self.content else {
            unreachable!("it has storage")
        };
        match Arc::get_mut(storage) {
            Some(Storage::Host(buffer)) => Ok(buffer.bytes_mut()),
            _ => unreachable!("the elements are on the host, and this tensor's alone"),
        }
    }

    #[cold]
    fn copy_storage(&mut self) -> Result<()> {
        let storage = Arc::new(Storage::Host(Buffer::copy_of(self.bytes()?)?));
        self.content = Content::Data { storage, fixed_shape: self.has_fixed_shape() };
        Ok(())
    }

    /// Whether it has this type in this call, whatever the formulas of the lengths.
    #[inline]
    pub(crate) fn has_type(&self, Type { dtype, shape }: &Type) -> bool {
        let own = &self.ty.shape;
        let are_equal = || own.iter().zip(shape.iter()).all(|(a, b)| a.current == b.current);
        self.ty.dtype == *dtype
            && (Arc::ptr_eq(own, shape) || own.len() == shape.len() && are_equal())
    }

    #[inline]
    pub(crate) fn storage(&self) -> Result<&Arc<Storage>> {
        match &self.content {
            Content::Data { storage, .. } => Ok(storage),
            Content::Traced { .. } => bail!(
                "cannot read the values of a traced tensor {}: return it from the closure first",
                self.ty
            ),
        }
    }

    pub(crate) fn from_storage(dtype: DType, shape: &[usize], storage: Storage) -> Self {
        Self::of_type(Type::new(dtype, shape), storage)
    }

    pub(crate) fn of_type(ty: Type, storage: Storage) -> Self {
        Self { ty, content: Content::Data { storage: Arc::new(storage), fixed_shape: false } }
    }

    pub(crate) fn has_fixed_shape(&self) -> bool {
        matches!(self.content, Content::Data { fixed_shape: true, .. })
    }

    /// The shape in this call, without pinning it.
    pub(crate) fn sizes(&self) -> Vec<usize> {
        self.ty.shape.iter().map(Dim::size).collect()
    }

    /// An [`operation`] on this tensor, which `body` receives with its free lengths.
    #[track_caller]
    pub(crate) fn operation(&self, name: &'static str, body: impl FnOnce(&Self) -> Self) -> Self {
        operation(name, || body(&trace::lift(self)))
    }
}
