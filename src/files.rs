//! Reading and writing whole files. Every error names the path.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use tritonia_core::ensure;
use tritonia_core::memory::{self, Bytes};

use crate::{Error, Result};

/// Contents are held twice while they are read: as bytes, and as what those stand for.
const COPIES: f64 = 2.0;
/// Compressed contents may be this large, or else this many times the size of their file.
const ALWAYS_UNPACKED: f64 = 1e9;
const HIGHEST_COMPRESSION: f64 = 100.0;

/// Runs `body`, and puts the path before the message of its error.
pub(crate) fn at<T>(path: &Path, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.within(path.display()))
}

/// The contents of a file, decompressed if it is gzipped.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    at(path, || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        check_size(size as f64)?;
        // A pipe tells no size, so the bytes are counted as well.
        let mut bytes = Vec::with_capacity(size as usize);
        file.take((memory::limit()? / COPIES + 1.0) as u64).read_to_end(&mut bytes)?;
        check_size(bytes.len() as f64)?;
        if bytes.starts_with(&[0x1f, 0x8b]) { gunzip(&bytes) } else { Ok(bytes) }
    })
}

fn gunzip(packed: &[u8]) -> Result<Vec<u8>> {
    let (most, mut bytes) = (most_unpacked(packed.len())?, Vec::new());
    if let Err(cause) = MultiGzDecoder::new(packed).take(most as u64 + 1).read_to_end(&mut bytes) {
        let place = format!("cannot decompress beyond byte {} of the contents", bytes.len());
        return Err(Error::new(cause).within(place));
    }
    check_unpacked(packed.len(), bytes.len() as f64).map(|()| bytes)
}

/// Refuses contents of so many bytes if they cannot be read within the memory.
pub(crate) fn check_size(bytes: f64) -> Result<()> {
    memory::ensure_fits(COPIES * bytes, format_args!("reading {}", Bytes(bytes)))
}

fn most_unpacked(packed: usize) -> Result<f64> {
    Ok(ALWAYS_UNPACKED.max(HIGHEST_COMPRESSION * packed as f64).min(memory::limit()? / COPIES))
}

/// Refuses a compressed file of `packed` bytes that would grow to `unpacked` or more.
pub(crate) fn check_unpacked(packed: usize, unpacked: f64) -> Result<()> {
    let most = most_unpacked(packed)?;
    ensure!(
        unpacked <= most,
        "its {packed} bytes unpack to more than {}, which is the limit for a compressed file of \
         that size with {} of memory: unpack it first, or split it",
        Bytes(most),
        Bytes(memory::limit()?)
    );
    Ok(())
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
        let prefix = draft_prefix(&target);
        let draft = tempfile::Builder::new()
            .prefix(&prefix)
            .make_in(folder, |name| File::create_new(name))?;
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

/// What the drafts of one file start with. Its own name may be too long to be part of theirs.
fn draft_prefix(path: &Path) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    format!(".tritonia-draft-{:08x}-", checksum.sum())
}

/// Removes what killed writers of `path` have left beside it. No other may be writing it now.
pub(crate) fn remove_drafts(path: &Path) {
    let Ok(target) = path.canonicalize().or_else(|_| std::path::absolute(path)) else { return };
    let prefix = draft_prefix(&target);
    let entries = fs::read_dir(target.parent().unwrap_or(&target)).into_iter().flatten().flatten();
    for draft in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix)) {
        // Another rank may have been first, and a draft that stays does no harm.
        let _ = fs::remove_file(draft.path());
    }
}
