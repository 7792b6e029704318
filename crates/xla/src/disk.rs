//! Compiled programs on disk. The folder is only a cache, so whatever fails here costs a compilation.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;

use tritonia_ir::environment::variable;

const ENDING: &str = "pjrt";
const MOST_BYTES: u64 = 2 << 30;

/// A file holds its whole key, so that a match is exact, then the program, then a sum of that.
pub struct Disk {
    folder: PathBuf,
    /// All that a program depends on, apart from its text.
    setting: String,
    trimmed: Once,
}

fn sum(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    hasher.finish()
}

impl Disk {
    /// In `TRITONIA_CACHE`, unless that is `off`, or else among the user's caches.
    pub fn new(setting: String) -> Option<Self> {
        let caches = || {
            let stated = variable("XDG_CACHE_HOME").map(PathBuf::from);
            Some(stated.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("tritonia"))
        };
        let folder = match variable("TRITONIA_CACHE") {
            Some(folder) => (folder != "off").then(|| folder.into()),
            None => caches(),
        };
        Some(Self { folder: folder?.join("programs"), setting, trimmed: Once::new() })
    }

    fn key_and_path(&self, text: &str) -> (String, PathBuf) {
        let key = format!("{}\n{}\n{text}", self.setting, text.len());
        let path = self.folder.join(format!("{:016x}.{ENDING}", sum(key.as_bytes())));
        (key, path)
    }

    pub fn read(&self, text: &str) -> Option<Vec<u8>> {
        let (key, path) = self.key_and_path(text);
        let bytes = fs::read(&path).ok()?;
        let (program, stated) = bytes.strip_prefix(key.as_bytes())?.split_last_chunk()?;
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        (sum(program) == u64::from_le_bytes(*stated)).then(|| program.to_vec())
    }

    pub fn write(&self, text: &str, program: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        self.trimmed.call_once(|| drop(trim(&self.folder, MOST_BYTES)));
        let (key, path) = self.key_and_path(text);
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[key.as_bytes(), program, &sum(program).to_le_bytes()].concat())?;
        file.persist(path).map(drop).map_err(Into::into)
    }
}

/// Removes the programs that have gone unused the longest.
fn trim(folder: &Path, mut room: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if let (true, Ok(facts)) = (path.extension() == Some(ENDING.as_ref()), path.metadata()) {
            files.push((facts.modified()?, facts.len(), path));
        }
    }
    files.sort();
    for (_, bytes, path) in files.into_iter().rev() {
        room = room.saturating_sub(bytes);
        if room == 0 {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_program_of_the_same_setting_is_found() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let disk = |setting: &str| Disk {
            folder: folder.path().into(),
            setting: setting.into(),
            trimmed: Once::new(),
        };
        let (own, other) = (disk("one"), disk("two"));
        own.write("text", b"program")?;
        assert_eq!(own.read("text").as_deref(), Some(&b"program"[..]));
        assert_eq!((own.read("tex"), other.read("text")), (None, None));

        let path = own.key_and_path("text").1;
        let whole = fs::read(&path)?;
        fs::write(&path, &whole[..whole.len() - 1])?;
        assert_eq!(own.read("text"), None);

        File::open(&path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        own.write("next", b"program")?;
        fs::write(folder.path().join("notes"), [0; 99])?;
        trim(folder.path(), whole.len() as u64 + 1)?;
        assert!(
            !path.exists() && own.read("next").is_some() && folder.path().join("notes").exists()
        );
        Ok(())
    }
}
