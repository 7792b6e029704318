//! Requests to stop, from outside the loop.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use super::Throttle;

/// A cluster's file system is too slow to ask at every step.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The time and the size of a file. It is compared with its own earlier ones, since a file server's
/// clock may differ from ours.
type Stamp = (Option<SystemTime>, u64);

/// Watches for a request to stop: a flag that a signal handler sets, or a file such as `STOPCAR`.
#[derive(Clone, Debug)]
pub struct Stop {
    flags: Vec<Arc<AtomicBool>>,
    /// Each with what was there when it was named, or when it last asked.
    files: Vec<(PathBuf, Option<Stamp>)>,
    polls: Throttle,
}

impl Default for Stop {
    fn default() -> Self {
        Self { flags: Vec::new(), files: Vec::new(), polls: Throttle::new(POLL_INTERVAL) }
    }
}

impl Stop {
    /// Watches nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops when `flag` is true.
    #[must_use]
    pub fn flag(mut self, flag: Arc<AtomicBool>) -> Self {
        self.flags.push(flag);
        self
    }

    /// Stops when this file is made or changed, unless all that it does is to set `LSTOP` or
    /// `LABORT` to false. A file that is there already does not ask, and none is ever removed.
    #[must_use]
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let earlier = stamp(&path);
        self.files.push((path, earlier));
        self
    }

    /// Also watches what `other` does.
    pub fn extend(&mut self, other: Self) {
        self.flags.extend(other.flags);
        self.files.extend(other.files);
    }

    /// Whether to stop now. It is cheap enough for every step. A file asks once for each change.
    pub fn requested(&mut self) -> bool {
        if self.flags.iter().any(|flag| flag.load(Ordering::Relaxed)) {
            return true;
        }
        self.polls.due() && self.asking_file().is_some()
    }

    #[doc(hidden)]
    pub fn asking_file(&mut self) -> Option<&Path> {
        self.files.iter_mut().find_map(|(path, earlier)| {
            let now = stamp(path);
            let has_changed = std::mem::replace(earlier, now) != now;
            (has_changed && asks_to_stop(path)).then_some(path.as_path())
        })
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok(), metadata.len()))
}

fn asks_to_stop(path: &Path) -> bool {
    let Ok(bytes) = fs::read(path) else { return path.is_file() };
    let text = String::from_utf8_lossy(&bytes).to_ascii_uppercase();
    let lines = text.lines().filter_map(|line| line.split(['#', '!']).next());
    let mut values = lines.flat_map(|line| line.split('=').skip(1)).peekable();
    let is_false = |value: &str| value.trim_start().trim_start_matches('.').starts_with('F');
    values.peek().is_none() || !values.all(is_false)
}
