//! Keeps a command from replacing its own input. A program that uses the library is not watched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tritonia_core::{Result, bail};

use super::writing::Target;

/// Equal for all names of one file, links included.
#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

#[derive(Default)]
struct Names {
    inputs: BTreeMap<Identity, PathBuf>,
    outputs: BTreeMap<Identity, PathBuf>,
}

/// Global, since files are opened on any thread and deep within the readers. `None` when not
/// watching.
static NAMES: Mutex<Option<Names>> = Mutex::new(None);

fn names() -> MutexGuard<'static, Option<Names>> {
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, a file is refused if it is both read and [`reserve`]d, in either order.
pub fn watch() {
    *names() = Some(Names::default());
}

/// Stops watching, once all inputs have been opened: a run may then read its own checkpoint.
pub fn release() {
    *names() = None;
}

/// Names files that the command may replace or remove.
pub fn reserve(outputs: &[PathBuf]) -> Result<()> {
    let mut names = names();
    let Some(names) = names.as_mut() else { return Ok(()) };
    for output in outputs {
        let Some(identity) = identity(output) else { continue };
        if let Some(input) = names.inputs.get(&identity) {
            return super::at(input, || refuse(output));
        }
        names.outputs.insert(identity, output.clone());
    }
    Ok(())
}

/// Refuses outputs of which one would replace another.
pub fn check_distinct(outputs: &[PathBuf]) -> Result<()> {
    let mut targets = BTreeMap::new();
    for output in outputs {
        if let Ok(Target::File(target)) = Target::of(output)
            && let Some(other) = targets.insert(target, output)
        {
            let (one, other) = (other.display(), output.display());
            bail!("{one} and {other} are one file: give each output its own");
        }
    }
    Ok(())
}

pub(super) fn note_input(path: &Path) -> Result<()> {
    if let Some(names) = names().as_mut()
        && let Some(identity) = identity(path)
    {
        if let Some(output) = names.outputs.get(&identity) {
            return refuse(output);
        }
        names.inputs.insert(identity, path.into());
    }
    Ok(())
}

fn refuse(output: &Path) -> Result<()> {
    bail!(
        "this input would be lost, since it is also the output {}: write elsewhere",
        output.display()
    )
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
