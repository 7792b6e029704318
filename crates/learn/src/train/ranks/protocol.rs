//! Keeps ranks in step. Each all-reduce starts with a handshake of fixed length, which a rank that
//! has failed can answer without knowing what the others were about to send.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tritonia_core::{Error, Result};

use super::Communicator;

/// The codes of collectives are compared modulo this prime, so that sums of their squares stay exact in an f64.
const CODE_MODULUS: usize = 65521;

/// What a rank is about to do. All must be about to do the same, unless one has failed.
enum Collective<'a> {
    Vote(bool),
    Sum { length: usize },
    End,
    Failure(&'a Error),
}

pub(super) struct Group {
    communicator: Mutex<Box<dyn Communicator>>,
    rank: usize,
    size: usize,
    /// The failure that all ranks know of. Nothing is sent until the outermost `together` ends.
    failure: Mutex<Option<Error>>,
    is_together: AtomicBool,
}

/// A rank that has panicked still answers the handshake.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Group {
    pub fn new(communicator: Box<dyn Communicator>) -> Self {
        let (rank, size) = (communicator.rank(), communicator.size());
        let (failure, is_together) = Default::default();
        Self { communicator: Mutex::new(communicator), rank, size, failure, is_together }
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn together<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_together.swap(true, Ordering::Relaxed) {
            return body();
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(body));
        let ended = match &outcome {
            Ok(Ok(_)) => self.handshake(Collective::End),
            Ok(Err(error)) => self.handshake(Collective::Failure(error)),
            Err(_) => self.handshake(Collective::Failure(&Error::new("it has panicked"))),
        };
        self.is_together.store(false, Ordering::Relaxed);
        locked(&self.failure).take();
        ended.and(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }

    pub fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.handshake(Collective::Sum { length: values.len() })?;
        self.remember(self.all_reduce(values))
    }

    pub fn any(&self, yes: bool) -> Result<bool> {
        self.handshake(Collective::Vote(yes))
    }

    pub fn text_of_first(&self, own: &str) -> Result<String> {
        self.text_of(0, own, |values| self.sum(values))
    }

    fn all_reduce(&self, values: &mut [f64]) -> Result<()> {
        locked(&self.communicator).sum(values)
    }

    /// Gives whether any rank has voted yes.
    fn handshake(&self, collective: Collective) -> Result<bool> {
        if let Some(failure) = locked(&self.failure).clone() {
            return Err(failure);
        }
        self.remember(self.answer(&collective))
    }

    fn remember<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| drop(locked(&self.failure).replace(error.clone())))
    }

    fn answer(&self, collective: &Collective) -> Result<bool> {
        let (code, yes, failure) = match *collective {
            Collective::End => (0, false, None),
            Collective::Vote(yes) => (1, yes, None),
            Collective::Sum { length } => ((2 + length) % CODE_MODULUS, false, None),
            Collective::Failure(error) => (0, false, Some(error)),
        };
        let code = code as f64;
        let mut sums = [failure.is_some().into(), yes.into(), code, code * code];
        self.all_reduce(&mut sums)?;
        let [failures, votes, codes, squares] = sums.map(|sum| sum as u128);
        if failures > 0 {
            return Err(self.first_failure(failure)?);
        }
        // The codes have no variance only if they are all equal.
        if codes * codes != squares * self.size() as u128 {
            return Err(Error::new(
                "the ranks are out of step: all need the same model, data, settings and callbacks",
            ));
        }
        Ok(votes > 0)
    }

    /// The error of the lowest rank that has one. It names the rank unless all have failed.
    fn first_failure(&self, own: Option<&Error>) -> Result<Error> {
        let mut failed = vec![0.0; self.size()];
        failed[self.rank()] = own.is_some().into();
        self.all_reduce(&mut failed)?;
        let first = failed.iter().take_while(|&&failed| failed == 0.0).count();
        let text = own.map(Error::to_string).unwrap_or_default();
        let sent = self.text_of(first, &text, |values| self.all_reduce(values))?;
        // Only the text is sent. A rank that has that error itself keeps its kind and source.
        let error = own.filter(|_| sent == text).cloned().unwrap_or_else(|| Error::new(sent));
        Ok(if failed.contains(&0.0) { error.within(format_args!("rank {first}")) } else { error })
    }

    /// The text that `sender` has as its `own`.
    fn text_of(
        &self,
        sender: usize,
        own: &str,
        sum: impl Fn(&mut [f64]) -> Result<()>,
    ) -> Result<String> {
        let sent = if self.rank() == sender { own } else { "" };
        let mut length = [sent.len() as f64];
        sum(&mut length)?;
        let mut bytes: Vec<_> = sent.bytes().map(f64::from).collect();
        bytes.resize(length[0] as usize, 0.0);
        sum(&mut bytes)?;
        let bytes: Vec<_> = bytes.into_iter().map(|byte| byte as u8).collect();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
