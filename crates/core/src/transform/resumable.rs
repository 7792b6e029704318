//! A recording that can be added to after its closure has returned.

use std::sync::Arc;

use crate::trace::{Captures, is_tracing};
use crate::{Function, Result, Tensor, Tensors, checked, compile};

/// Traced values that outlive the call that made them.
#[derive(Clone)]
pub(super) enum Resumable {
    /// An outer transform is still recording.
    Open(Vec<Tensor>),
    /// There was none, so each use replays the recording on what it captured.
    Closed(Arc<(Function, Vec<Tensor>)>),
}

impl Resumable {
    pub(super) fn new(body: impl FnOnce() -> Result<Vec<Tensor>>) -> Result<Self> {
        if is_tracing() {
            return checked(body).map(Self::Open);
        }
        Ok(Self::Closed(Arc::new(Function::record(Captures::Free, body)?)))
    }

    pub(super) fn resume<T: Tensors>(
        &self,
        body: impl FnOnce(&[Tensor]) -> Result<T>,
    ) -> Result<T> {
        compile(|| match self {
            Self::Open(values) => body(values),
            Self::Closed(closed) => body(&closed.0.call(&closed.1)?),
        })
    }
}
