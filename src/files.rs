//! Reading and writing whole files. Every error names the path.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::{Error, Result};

/// Runs `body`, and puts the path before the message of its error.
pub(crate) fn at<T>(path: &Path, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.within(path.display()))
}

/// The contents of a file, decompressed if it is gzipped.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    at(path, || {
        let mut file = BufReader::new(File::open(path)?);
        let mut bytes = Vec::new();
        if !file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            file.read_to_end(&mut bytes)?;
        } else if let Err(cause) = MultiGzDecoder::new(file).read_to_end(&mut bytes) {
            let place = format!("cannot decompress beyond byte {} of the contents", bytes.len());
            return Err(Error::new(cause).within(place));
        }
        Ok(bytes)
    })
}

/// The text in these bytes, without a byte-order mark and with every line ending in `\n`.
pub(crate) fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let Some((first, rest)) = text.split_once('\r') else { return text };
    let mut lines = String::with_capacity(text.len()) + first;
    for part in rest.split('\r') {
        lines.push('\n');
        lines.push_str(part.strip_prefix('\n').unwrap_or(part));
    }
    lines.into()
}

/// The [`text`] of a file, which may be gzipped.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(text(&read(path)?).into_owned())
}

/// Removes a file, if it is there.
#[cfg(feature = "cli")]
pub(crate) fn remove(path: &Path) -> Result<()> {
    at(path, || match fs::remove_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    })
}

/// Replaces a file with `bytes`, as [`write_with`] does.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes)?))
}

/// Replaces a file with what `body` writes. After an error or a crash, the old file is still whole.
pub(crate) fn write_with(
    path: &Path,
    body: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let fill = |file: &File| -> Result<()> {
        let mut writer = BufWriter::new(file);
        body(&mut writer)?;
        Ok(writer.flush()?)
    };
    let replace = || -> Result<()> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            // Renaming would put a file in place of a pipe or a device.
            return fill(&File::create(path)?);
        }
        let target = if old.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
        let folder = target.parent().unwrap_or(&target);
        // Made by `File`, since `tempfile` would hide the result from the user's group.
        let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        fill(draft.as_file())?;
        draft.as_file().sync_all()?;
        draft.persist(&target).map_err(|failure| failure.error)?;
        Ok(())
    };
    replace().map_err(|error| error.within(format_args!("cannot write {}", path.display())))
}
