//! Reading and writing whole files. Every error names the path.

pub mod guard;
mod writing;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use tritonia_core::memory::{self, Bytes};
use tritonia_core::{Error, Result, ensure};
pub use writing::{move_to, remove, remove_drafts, write, write_with};

/// Contents are held twice while they are read: as bytes, and as what those stand for.
const COPIES: f64 = 2.0;
/// Against decompression bombs: contents may be this large, or else this many times their file.
const ALWAYS_UNPACKED: f64 = 1e9;
const HIGHEST_COMPRESSION: f64 = 100.0;

/// Runs `body`, and puts the path before the message of its error.
pub fn at<T>(path: &Path, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.within(path.display()))
}

/// Opens a file to read it. Every input comes through here, so that no run replaces one.
pub fn open(path: &Path) -> Result<File> {
    guard::note_input(path)?;
    Ok(File::open(path)?)
}

/// The contents of a file, decompressed if it is gzipped.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    at(path, || {
        let file = open(path)?;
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
        return Err(Error::from(cause).within(place));
    }
    check_unpacked(packed.len(), bytes.len() as f64).map(|()| bytes)
}

/// Refuses contents of so many bytes if they cannot be read within the memory.
pub fn check_size(bytes: f64) -> Result<()> {
    memory::ensure_fits(COPIES * bytes, format_args!("reading {}", Bytes(bytes)))
}

pub(crate) fn most_unpacked(packed: usize) -> Result<f64> {
    Ok(ALWAYS_UNPACKED.max(HIGHEST_COMPRESSION * packed as f64).min(memory::limit()? / COPIES))
}

/// Refuses a compressed file of `packed` bytes that would grow to `unpacked` or more.
pub(crate) fn check_unpacked(packed: usize, unpacked: f64) -> Result<()> {
    let most = most_unpacked(packed)?;
    ensure!(
        unpacked <= most,
        OutOfMemory: "its {packed} bytes unpack to more than {}, which is the limit for a compressed file of \
         that size with {} of memory: unpack it first, or split it",
        Bytes(most),
        Bytes(memory::limit()?)
    );
    Ok(())
}

/// The text in these bytes, without a byte-order mark and with every line ending in `\n`.
pub fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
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
pub fn read_text(path: &Path) -> Result<String> {
    Ok(text(&read(path)?).into_owned())
}

/// A file's name in lower case without `.gz`, and whether it had that ending.
pub fn plain_name(path: &Path) -> (String, bool) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.strip_suffix(".gz").map_or((name.clone(), false), |plain| (plain.to_owned(), true))
}
