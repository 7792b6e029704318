//! Watches the files of one run or call: no output replaces an input, and a pipe is read only once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tritonia_core::{Result, bail};

use super::writing::Target;

/// Equal for all names of one file, links included.
#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

/// Files that have been read: the absolute path of each, and its name in messages. They go by path,
/// since a later file may get the identity of one that has been removed.
#[derive(Clone, Debug, Default)]
pub struct InputFiles(BTreeMap<PathBuf, PathBuf>);

#[derive(Default)]
struct Seen {
    inputs: InputFiles,
    outputs: BTreeMap<Identity, PathBuf>,
    pipes: BTreeMap<PathBuf, Vec<u8>>,
    is_released: bool,
}

/// What a thread reports its files to. Outside [`watch`] that is nothing.
#[derive(Clone, Default)]
pub struct Scope(Option<Arc<Mutex<Seen>>>);

thread_local!(static SCOPE: RefCell<Scope> = RefCell::default());

impl Scope {
    /// This thread's, for the threads that read on its behalf to enter.
    pub fn current() -> Self {
        SCOPE.with_borrow(Self::clone)
    }

    /// Runs `body` in this scope, and then goes back to the one before, even after a panic.
    pub fn enter<T>(&self, body: impl FnOnce() -> T) -> T {
        struct Outer(Scope);
        impl Drop for Outer {
            fn drop(&mut self) {
                SCOPE.set(std::mem::take(&mut self.0));
            }
        }
        let _outer = Outer(SCOPE.replace(self.clone()));
        body()
    }
}

fn with_seen<T>(body: impl FnOnce(&mut Seen) -> T) -> Option<T> {
    Scope::current().0.map(|seen| body(&mut seen.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Runs `body`, within which a file is refused if it is both read and [`reserve`]d, in either
/// order. Those in `inputs` count as read.
pub fn watch<T>(inputs: &InputFiles, body: impl FnOnce() -> T) -> T {
    let seen = Seen { inputs: inputs.clone(), ..Seen::default() };
    Scope(Some(Arc::new(seen.into()))).enter(body)
}

/// The files that have been read so far within [`watch`].
pub fn inputs() -> InputFiles {
    with_seen(|seen| seen.inputs.clone()).unwrap_or_default()
}

/// Stops watching, once all inputs have been opened: a run may then read its own checkpoint.
pub fn release() {
    with_seen(|seen| seen.is_released = true);
}

/// Names files that may be replaced or removed.
pub fn reserve(outputs: &[impl AsRef<Path>]) -> Result<()> {
    let outputs = outputs.iter().map(AsRef::as_ref);
    let reserve = |seen: &mut Seen| {
        seen.outputs.extend(outputs.filter_map(|path| Some((identity(path)?, path.into()))));
        seen.inputs.0.iter().try_for_each(|(path, name)| super::at(name, || seen.check(path)))
    };
    with_seen(reserve).unwrap_or(Ok(()))
}

/// As [`reserve`], and refuses outputs of which one would replace another.
pub fn reserve_distinct(outputs: &[impl AsRef<Path>]) -> Result<()> {
    let mut targets = BTreeMap::new();
    for output in outputs.iter().map(AsRef::as_ref) {
        if let Ok(Target::File(target)) = Target::of(output)
            && let Some(other) = targets.insert(target, output)
        {
            let (one, other) = (other.display(), output.display());
            bail!("{one} and {other} are one file: give each output its own");
        }
    }
    reserve(outputs)
}

pub(super) fn note_input(path: &Path) -> Result<()> {
    let note = |seen: &mut Seen| {
        if seen.is_released {
            return Ok(());
        }
        seen.inputs.0.insert(std::path::absolute(path).unwrap_or_default(), path.into());
        seen.check(path)
    };
    with_seen(note).unwrap_or(Ok(()))
}

/// As [`read`](super::read), but within [`watch`] a pipe gives the same each time, so that it can
/// serve for several arrays.
pub fn read_repeatably(path: &Path) -> Result<Vec<u8>> {
    if path.is_file() {
        return super::read(path);
    }
    let name = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if let Some(bytes) = with_seen(|seen| seen.pipes.get(&name).cloned()).flatten() {
        return Ok(bytes);
    }
    let bytes = super::read(path)?;
    with_seen(|seen| (!seen.is_released).then(|| seen.pipes.insert(name, bytes.clone())));
    Ok(bytes)
}

impl Seen {
    fn check(&self, input: &Path) -> Result<()> {
        let Some(output) = identity(input).and_then(|own| self.outputs.get(&own)) else {
            return Ok(());
        };
        let output = output.display();
        bail!("this input would be lost, since it is also the output {output}: write elsewhere")
    }
}

/// Only a plain file has an identity here, since a terminal may well be both read and written.
fn identity(path: &Path) -> Option<Identity> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        metadata.map(|metadata| (metadata.dev(), metadata.ino()))
    }
    #[cfg(not(unix))]
    metadata.and(path.canonicalize().ok())
}
