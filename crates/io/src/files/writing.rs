//! Replacing a file all at once or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tritonia_core::{Result, bail};

/// The longest chain of symbolic links that is followed, as in Linux.
const MOST_LINKS: usize = 40;

/// Where bytes go that are written to a name.
pub(super) enum Target {
    /// A plain file, which may not exist yet.
    File(PathBuf),
    /// A pipe or a device.
    Stream,
    /// One of the process's own, such as standard output.
    #[cfg(unix)]
    Descriptor(std::os::fd::RawFd),
}

impl Target {
    /// Follows links one by one, since the last may lead to no file yet.
    pub(super) fn of(path: &Path) -> Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..=MOST_LINKS {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                bail!(Io: "it is a folder");
            };
            let folder = folder.canonicalize()?;
            #[cfg(unix)]
            if let Ok(number) = name.to_string_lossy().parse()
                && Path::new("/dev/fd").canonicalize().is_ok_and(|own| own == folder)
                && path.exists()
            {
                return Ok(Self::Descriptor(number));
            }
            match fs::read_link(&path) {
                Ok(next) => path = folder.join(next),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Stream),
                Err(_) => return Ok(Self::File(folder.join(name))),
            }
        }
        bail!(Io: "its links lead in a circle")
    }
}

/// Replaces a file with `bytes`, as [`write_with`] does.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes)?))
}

/// Replaces a file with what `body` writes, gzipped if the name ends in `.gz`. After an error or a
/// crash, the old file is still whole.
pub fn write_with(path: &Path, body: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &File| -> Result<()> {
        if !path.as_os_str().as_encoded_bytes().to_ascii_lowercase().ends_with(b".gz") {
            return buffered(file, body);
        }
        let mut compressed = GzEncoder::new(file, Compression::default());
        buffered(&mut compressed, body)?;
        Ok(compressed.try_finish()?)
    };
    let written = Target::of(path).and_then(|target| match target {
        Target::File(target) => replace(&target, fill),
        // Renaming would put a file in place of the pipe or the device.
        Target::Stream => fill(&File::create(path)?),
        #[cfg(unix)]
        Target::Descriptor(number) => {
            // Opening it by name would empty a log, or lose the shell's place in it.
            // SAFETY: the descriptor is open, since `/dev/fd` lists it, and is only duplicated.
            let own = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
            fill(&own.try_clone_to_owned()?.into())
        }
    });
    written.map_err(|error| error.within(format_args!("cannot write {}", path.display())))
}

fn buffered(file: impl Write, body: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut writer = BufWriter::new(file);
    body(&mut writer)?;
    Ok(writer.flush()?)
}

fn replace(target: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    // Made by `File`, since `tempfile` would hide the result from the user's group.
    let draft = tempfile::Builder::new()
        .prefix(&draft_prefix(target))
        .make_in(target.parent().unwrap_or(target), |name| File::create_new(name))?;
    inherit_access(draft.as_file(), target)?;
    fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    draft.persist(target).map_err(|failure| failure.error)?;
    Ok(())
}

/// Gives `file` the owner, the group and the permissions of the one that it is to replace.
fn inherit_access(file: &File, old: &Path) -> io::Result<()> {
    let Ok(old) = fs::metadata(old) else { return Ok(()) };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only a member may pass a file to a group, and only root to another owner.
        let _ = fchown(file, None, Some(old.gid()));
        let _ = fchown(file, Some(old.uid()), None);
    }
    file.set_permissions(old.permissions())
}

/// Moves a file to `path`, with the same result as if it had been written there.
pub fn move_to(from: &Path, path: &Path) -> Result<()> {
    let mut file = super::at(from, || Ok(File::open(from)?))?;
    if let Ok(Target::File(target)) = Target::of(path)
        && inherit_access(&file, &target).and_then(|()| fs::rename(from, &target)).is_ok()
    {
        return Ok(());
    }
    // A link may lead to another file system.
    write_with(path, |copy| Ok(io::copy(&mut file, copy).map(drop)?))?;
    remove(from)
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    super::at(path, || match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    })
}

/// The prefix of the temporary files (drafts) that are renamed to `path`. It has a checksum of the
/// name, which itself may be too long to be part of another.
fn draft_prefix(path: &Path) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    format!(".tritonia-draft-{:08x}-", checksum.sum())
}

/// Removes what killed writers of `path` have left beside it. No other may be writing it now.
pub fn remove_drafts(path: &Path) {
    let Ok(Target::File(target)) = Target::of(path) else { return };
    let prefix = draft_prefix(&target);
    let entries = fs::read_dir(target.parent().unwrap_or(&target)).into_iter().flatten().flatten();
    for draft in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix)) {
        // Another rank may have been first, and a draft that stays does no harm.
        let _ = fs::remove_file(draft.path());
    }
}
