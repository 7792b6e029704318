//! The values behind the handles of the trace that this thread is recording.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tritonia::nn::Context;
use tritonia::{Error, ErrorKind, Result, Tensor, checked};
use tritonia_array::Argument;
use tritonia_core::internal::Replaced;
use tritonia_core::{bail, ensure};

use super::Handle;
use super::procedure::Callback;
use super::weights::Weights;
use crate::call::guarded;

const OUTSIDE: &str = "a tensor is used outside the procedure that made it, or has no value yet";

#[derive(Clone)]
pub(super) enum Value {
    Argument(Argument),
    Procedure(Callback),
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Argument(Argument::Array(tensor))
    }
}

pub(super) struct Session {
    values: BTreeMap<Handle, Value>,
    /// The first.
    error: Option<Error>,
    pub context: Context,
    pub weights: Weights,
}

thread_local! {
    static SESSION: RefCell<Option<Box<Session>>> = const { RefCell::new(None) };
}

/// No handle is given out twice, so one from an earlier trace or another thread finds nothing.
static NEXT: AtomicU64 = AtomicU64::new(1);

/// Runs `body` in a new session.
pub(super) fn open<T>(
    context: Context,
    body: impl FnOnce() -> Result<T>,
) -> Result<(T, Box<Session>)> {
    let new =
        Session { values: BTreeMap::new(), error: None, context, weights: Weights::default() };
    let session = Replaced::new(&SESSION, Some(new.into()));
    Ok((body()?, session.finish()))
}

pub(super) fn is_open() -> bool {
    SESSION.with_borrow(Option::is_some)
}

/// `action` must not call the caller's code.
pub(super) fn with<T>(action: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    SESSION.with_borrow_mut(|session| match session {
        Some(session) => action(session),
        None => bail!(Argument: "tensors exist only inside a procedure that is being traced"),
    })
}

/// The first error of the session, if it has had one.
pub(super) fn so_far() -> Result<()> {
    with(|session| session.error.clone().map_or(Ok(()), Err))
}

/// Runs `body`, and then ends the handles that it has made.
pub(super) fn scoped<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let first = NEXT.load(Relaxed);
    let result = body();
    with(|session| Ok(session.values.split_off(&first)))?;
    result
}

pub(super) fn handle(value: Value) -> Result<Handle> {
    let handle = NEXT.fetch_add(1, Relaxed);
    with(|session| Ok(session.values.insert(handle, value))).map(|_| handle)
}

pub(super) fn value(handle: Handle) -> Result<Value> {
    let found = with(|session| Ok(session.values.get(&handle).cloned()))?;
    found.ok_or_else(|| Error::of(ErrorKind::Argument, OUTSIDE))
}

pub(super) fn argument(handle: Handle) -> Result<Argument> {
    match value(handle)? {
        Value::Argument(argument) => Ok(argument),
        Value::Procedure(_) => bail!(Argument: "expected a tensor, not a procedure"),
    }
}

pub(super) fn arguments(handles: &[Handle]) -> Result<Vec<Argument>> {
    handles.iter().copied().map(argument).collect()
}

/// A plain number becomes a tensor of rank 0.
pub(super) fn as_tensor(argument: &Argument) -> Result<Tensor> {
    ensure!(!matches!(argument, Argument::List(_)), Argument: "expected one tensor, not {argument}");
    tritonia_array::apply("asarray", std::slice::from_ref(argument))
}

pub(super) fn tensor(handle: Handle) -> Result<Tensor> {
    as_tensor(&argument(handle)?)
}

pub(super) fn tensors(handles: &[Handle]) -> Result<Vec<Tensor>> {
    handles.iter().copied().map(tensor).collect()
}

/// The boundary of a call inside a procedure. Its error is kept for the end of the trace.
fn attempt<T>(body: impl FnOnce() -> Result<T>) -> Option<T> {
    let mut result = None;
    guarded(|| {
        so_far()?;
        let outcome = checked(body).map(|value| result = Some(value));
        with(|session| {
            session.error = session.error.take().or(outcome.clone().err());
            outcome
        })
    });
    result
}

pub(super) fn giving(body: impl FnOnce() -> Result<Value>) -> Handle {
    attempt(|| handle(body()?)).unwrap_or(0)
}

pub(super) fn measuring(body: impl FnOnce() -> Result<i64>) -> i64 {
    attempt(body).unwrap_or(-1)
}
