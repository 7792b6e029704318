//! The tensors that a model owns.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tritonia_core::Tensor;
use tritonia_core::internal::{swap_in_fixed, with_fixed_shape};

/// What changes a [`Param`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// An optimiser, by its gradient.
    Trainable,
    /// Its layer, through [`Context::update`](super::Context::update), as with running statistics.
    Buffer,
    /// Nothing. A frozen parameter has this role too.
    Constant,
}

/// Differs from every other. It tells a parameter from all others, its clones included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity(u64);

impl Identity {
    pub(crate) fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A tensor that belongs to a model and is saved with it.
///
/// A clone starts equal and then trains on its own. To share weights, call one layer twice.
#[doc(alias = "Parameter")]
pub struct Param {
    value: Tensor,
    role: Role,
    frozen: bool,
    pub(crate) identity: Identity,
    /// Of the optimiser's update that wrote the value, which so knows how large that can be.
    mark: Option<Identity>,
    /// For resuming old checkpoints, where this parameter was a constant or shared another's
    /// tensor: the path to read its value from if its own is absent. If that is absent too, it
    /// keeps its value.
    #[doc(hidden)]
    pub stand_in: Option<Arc<str>>,
    /// The paths of duplicates that the ONNX importer tied to it. An old checkpoint may still hold
    /// them.
    #[doc(hidden)]
    pub twins: Option<Arc<[String]>>,
}

impl Param {
    /// A trainable parameter.
    pub fn new(value: Tensor) -> Self {
        Self::with_role(value, Role::Trainable)
    }

    /// State that its layer updates, such as a running mean.
    pub fn buffer(value: Tensor) -> Self {
        Self::with_role(value, Role::Buffer)
    }

    /// A value that training leaves alone.
    pub fn constant(value: Tensor) -> Self {
        Self::with_role(value, Role::Constant)
    }

    /// A parameter with any role, as a loader needs.
    #[doc(hidden)]
    pub fn with_role(value: Tensor, role: Role) -> Self {
        let (value, identity) = (with_fixed_shape(value), Identity::fresh());
        Self { value, role, frozen: false, identity, mark: None, stand_in: None, twins: None }
    }

    /// The tensor.
    pub fn value(&self) -> &Tensor {
        &self.value
    }

    /// Replaces the tensor with any other. [`Module::set_parameter`](super::Module::set_parameter)
    /// also checks the shape.
    pub fn set(&mut self, value: Tensor) {
        (self.value, self.mark) = (with_fixed_shape(value), None);
    }

    /// Takes `value` with its `mark`, and gives back the tensor and the mark that it had.
    #[inline]
    pub(crate) fn swap(&mut self, value: &mut Tensor, mark: Option<Identity>) -> Option<Identity> {
        swap_in_fixed(&mut self.value, value);
        std::mem::replace(&mut self.mark, mark)
    }

    /// What changes this parameter.
    pub fn role(&self) -> Role {
        if self.frozen { Role::Constant } else { self.role }
    }

    /// Whether its role is [`Role::Trainable`].
    pub fn is_trainable(&self) -> bool {
        self.role() == Role::Trainable
    }

    /// Whether it would train if it were unfrozen.
    #[doc(hidden)]
    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    /// Makes a trainable parameter constant, or undoes that. Other roles stay as they are.
    #[doc(hidden)]
    pub fn set_frozen(&mut self, frozen: bool) {
        self.frozen = frozen && self.role == Role::Trainable;
    }

    /// The number of elements.
    pub(super) fn count(&self) -> usize {
        self.value.shape().iter().product()
    }
}

impl Clone for Param {
    fn clone(&self) -> Self {
        let (value, stand_in) = (self.value.clone(), self.stand_in.clone());
        Self { value, identity: Identity::fresh(), stand_in, twins: self.twins.clone(), ..*self }
    }
}

impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}{:?}", self.role(), self.value.dtype(), self.value.shape())
    }
}
