//! The format version in the metadata of a model file or a checkpoint.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tritonia_core::{Result, ensure};

/// This release, as files name their writer.
pub const WRITER: &str = concat!("Tritonia ", env!("CARGO_PKG_VERSION"));

/// Read before the rest, which a newer version may lay out differently.
#[derive(Deserialize)]
struct Heading {
    version: u64,
    written_by: Option<String>,
}

/// Parses the metadata under `key`, unless its version is above the `newest` that we know.
pub fn parse<T: DeserializeOwned>(json: &str, key: &str, newest: u64) -> Result<T> {
    let in_metadata = |error| crate::invalid(error).within(format_args!("the metadata `{key}`"));
    let Heading { version, written_by } = serde_json::from_str(json).map_err(in_metadata)?;
    ensure!(
        version <= newest,
        "the file has format version {version}{}, but {WRITER} reads only up to version {newest}: \
         update Tritonia",
        written_by.map(|writer| format!(", from {writer}")).unwrap_or_default()
    );
    serde_json::from_str(json).map_err(in_metadata)
}
