//! Runs a test in a process of its own with little memory, so that a stack overflow or a huge
//! allocation fails that test alone, and names its case.

use std::alloc::{GlobalAlloc, Layout, System};
use std::env;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tritonia::Rng;

/// Set by a user: the number of cases, or a range such as `500..600`.
const CASES: &str = "TRITONIA_FUZZ";
/// Set by a user: a folder with further models to start from.
const SEEDS: &str = "TRITONIA_FUZZ_SEEDS";
/// Set for the child: the cases that are left.
const LEFT: &str = "TRITONIA_FUZZ_LEFT";
/// What the library is told that it has, and what the child is given before it is ended.
const MEMORY_GB: &str = "0.05";
const MOST_BYTES: usize = 400_000_000;
/// Only a run that a user asked for gives up on a case, so that no test depends on the clock.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(5);

struct Capped;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: each request is refused, or goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if HELD.load(Relaxed).saturating_add(layout.size()) > CAP.load(Relaxed) {
            return std::ptr::null_mut();
        }
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// What `body` gives, and the most bytes that it held. Only an [`isolated`] test can tell.
pub fn peak_bytes<T>(body: impl FnOnce() -> T) -> (T, usize) {
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    (body(), PEAK.load(Relaxed) - before)
}

/// The files with this name in the folders within the user's folder of seeds, if there is one.
pub fn seed_files(name: &str) -> Vec<Vec<u8>> {
    let folders = env::var_os(SEEDS).into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut paths: Vec<_> = folders.map(|folder| folder.unwrap().path().join(name)).collect();
    paths.sort();
    paths.into_iter().filter_map(|path| fs::read(path).ok()).collect()
}

fn range(text: &str) -> Range<usize> {
    let (first, end) = text.split_once("..").unwrap_or(("0", text));
    first.parse().expect("a number of cases")..end.parse().expect("a number of cases")
}

/// Runs the body of the calling test in a child, with a scratch folder.
pub fn isolated(body: impl Fn(&Path)) {
    run(0..1, |_, folder| {
        body(folder);
        true
    });
}

/// Runs so many cases, each with its own seed and an empty folder, which is kept if it fails.
/// A case says whether its input was accepted: some must be, and some must not.
pub fn cases(count: usize, case: impl FnMut(&mut Rng, &Path) -> bool) {
    let asked = env::var(CASES).ok().map(|text| range(&text));
    let all = asked.clone().unwrap_or(0..count);
    if let Some(accepted) = run(all.clone(), case) {
        println!("{accepted} of {} cases were accepted", all.len());
        assert!(asked.is_some() || (1..count).contains(&accepted), "the cases are all alike");
    }
}

/// Gives the parent the number of cases that were accepted.
fn run(all: Range<usize>, mut case: impl FnMut(&mut Rng, &Path) -> bool) -> Option<usize> {
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    let home =
        [env!("CARGO_TARGET_TMPDIR"), "fuzz", env!("CARGO_CRATE_NAME"), &test.replace("::", "-")];
    let home = PathBuf::from_iter(home);
    let (scratch, outcomes) = (home.join("current"), home.join("outcomes"));
    if let Ok(left) = env::var(LEFT) {
        CAP.store(MOST_BYTES, Relaxed);
        let mut outcomes = File::options().append(true).open(outcomes).unwrap();
        for number in range(&left) {
            fs::create_dir(&scratch).unwrap();
            let accepted = case(&mut Rng::new(number as u64), &scratch);
            fs::remove_dir_all(&scratch).unwrap();
            std::io::Write::write_all(&mut outcomes, &[accepted.into()]).unwrap();
        }
        return None;
    }

    let _ = fs::remove_dir_all(&home);
    fs::create_dir_all(&home).unwrap();
    let (mut first, mut accepted, mut failures) = (all.start, 0, Vec::new());
    while first < all.end {
        fs::write(&outcomes, []).unwrap();
        let failure = child(&test, first..all.end, &home);
        let done = fs::read(&outcomes).unwrap();
        accepted += done.iter().filter(|&&outcome| outcome == 1).count();
        first += done.len();
        if first < all.end {
            let kept = home.join(first.to_string());
            fs::rename(&scratch, &kept).unwrap_or_else(|_| panic!("no case started: {failure}"));
            failures.push(format!("{}: {failure}", kept.display()));
            first += 1;
        }
    }
    assert!(failures.is_empty(), "{} cases failed:\n{}", failures.len(), failures.join("\n"));
    Some(accepted)
}

/// Runs the test again for these cases, and tells how that ended.
fn child(test: &str, cases: Range<usize>, home: &Path) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env(LEFT, format!("{cases:?}"));
    command.envs([("TRITONIA_MEMORY_GB", MEMORY_GB), ("TRITONIA_THREADS", "1")]);
    let done = || fs::metadata(home.join("outcomes")).unwrap().len();
    // Longer than the child waits for a command of its own.
    let (status, log) = finish(&mut command, &home.join("log"), PATIENCE + PATIENCE / 5, done);
    format!("{status}: {log}")
}

/// Runs a process to its end, and gives what it wrote to standard error.
pub(super) fn finish(
    command: &mut Command,
    log: &Path,
    patience: Duration,
    progress: impl Fn() -> u64,
) -> (ExitStatus, String) {
    let mut child =
        command.stdout(Stdio::null()).stderr(File::create(log).unwrap()).spawn().unwrap();
    let (mut done, mut waited) = (0, Duration::ZERO);
    while env::var_os(CASES).is_some() && child.try_wait().unwrap().is_none() {
        thread::sleep(POLL);
        let now = progress();
        (done, waited) = (now, if now == done { waited + POLL } else { Duration::ZERO });
        if waited > patience {
            child.kill().unwrap();
        }
    }
    (child.wait().unwrap(), String::from_utf8_lossy(&fs::read(log).unwrap()).trim().into())
}
