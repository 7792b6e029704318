//! Reading a pipe for several arrays, although it gives its contents only once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use tritonia_core::Result;

use crate::files;

static KEPT: OnceLock<Mutex<BTreeMap<PathBuf, Vec<u8>>>> = OnceLock::new();

/// Keeps what each pipe gives from now on. That suits a command, but not a program that may read
/// a named pipe again for new data.
pub fn keep() {
    KEPT.get_or_init(Mutex::default);
}

/// As [`files::read`], but a pipe that is kept gives the same each time.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let Some(kept) = KEPT.get().filter(|_| !path.is_file()) else { return files::read(path) };
    let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
    let name = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if let Some(bytes) = kept.get(&name) {
        return Ok(bytes.clone());
    }
    let bytes = files::read(path)?;
    Ok(kept.entry(name).or_insert(bytes).clone())
}
