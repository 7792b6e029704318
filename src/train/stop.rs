//! Requests to stop, from outside the loop.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::Throttle;

/// A cluster's file system is too slow to ask at every step.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// Watches for a request to stop: a flag that a signal handler sets, or a file such as `STOPCAR`.
#[derive(Clone, Debug)]
pub struct Stop {
    flags: Vec<Arc<AtomicBool>>,
    files: Vec<PathBuf>,
    looks: Throttle,
}

impl Default for Stop {
    fn default() -> Self {
        Self { flags: Vec::new(), files: Vec::new(), looks: Throttle::new(LOOK_INTERVAL) }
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

    /// Stops when this file exists, unless all that it does is to set `LSTOP` or `LABORT` to false.
    #[must_use]
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Whether to stop now. It is cheap enough for every step.
    ///
    /// A file that asks is removed, so that the run can be resumed.
    pub fn requested(&mut self) -> bool {
        if self.flags.iter().any(|flag| flag.load(Ordering::Relaxed)) {
            return true;
        }
        if !self.looks.due() {
            return false;
        }
        let asking = self.files.iter().find(|path| asks_to_stop(path));
        // A file that cannot be removed has still asked.
        asking.map(fs::remove_file).is_some()
    }
}

fn asks_to_stop(path: &Path) -> bool {
    let Ok(bytes) = fs::read(path) else { return path.is_file() };
    let text = String::from_utf8_lossy(&bytes).to_ascii_uppercase();
    let lines = text.lines().filter_map(|line| line.split(['#', '!']).next());
    let mut values = lines.flat_map(|line| line.split('=').skip(1)).peekable();
    let is_false = |value: &str| value.trim_start().trim_start_matches('.').starts_with('F');
    values.peek().is_none() || !values.all(is_false)
}
