//! The folder that a run writes to, and what becomes of an earlier run there.

use std::fs::{self, File, TryLockError};
use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use tritonia_core::{Error, Result, bail, ensure};
use tritonia_io::files::{self, guard};
use tritonia_learn::train::Ending;

use super::run_files::{self, CHECKPOINT, EVENTS, HISTORY, METRICS, RunKind};

/// Holds a run until it has earned the place of the earlier one.
const REPLACEMENT: &str = "replacement";
/// Gets a finished run that was resumed and then went wrong.
const BEFORE_RESUME: &str = "before_resume";

/// What is to happen to an earlier run.
#[derive(Clone, Copy, PartialEq)]
pub enum Earlier {
    Refuse,
    Resume,
    Overwrite,
}

/// As a path, it is where the run writes.
pub struct RunFolder {
    /// The one that was asked for.
    home: PathBuf,
    /// That, or its [`REPLACEMENT`].
    working: PathBuf,
    resumes: bool,
    opened: Option<Opened>,
}

struct Opened {
    /// Keeps other runs out, where the file system can.
    lock: Option<File>,
    /// The files of a finished run that is being resumed. An open file outlives its name.
    finished: Vec<(PathBuf, File)>,
}

impl Drop for Opened {
    /// Closing the file would not unlock it while a forked child has it open.
    fn drop(&mut self) {
        let _ = self.lock.as_ref().map(File::unlock);
    }
}

impl Deref for RunFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.working
    }
}

impl RunFolder {
    /// For a dry run, which is never opened.
    pub fn unchecked(home: &Path) -> Self {
        Self { home: home.into(), working: home.into(), resumes: false, opened: None }
    }

    /// Decides where a run of this kind writes, and changes nothing.
    pub fn choose(home: &Path, kind: RunKind, earlier: Earlier) -> Result<Self> {
        let (mut folder, replacement) = (Self::unchecked(home), home.join(REPLACEMENT));
        let is_pending = replacement.join(HISTORY).exists()
            && run_files::ending(&replacement) != Some(Ending::Diverged);
        let replaces = match (earlier, run_files::earlier_run(home)) {
            (_, None) => false,
            (Earlier::Refuse, Some(file)) => bail!(
                "{} is from an earlier run: pass --resume to go on with that run, --overwrite to \
                 replace it, or another --out",
                file.display()
            ),
            (Earlier::Overwrite, _) => true,
            (Earlier::Resume, _) if is_pending => true,
            (Earlier::Resume, _) if home.join(CHECKPOINT).exists() => false,
            (Earlier::Resume, Some(file)) => bail!(
                "{} is from an earlier run, which has no checkpoint to go on from: pass \
                 --overwrite to replace it, or another --out",
                file.display()
            ),
        };
        let mut outputs: Vec<_> = kind.names().map(|name| home.join(name)).collect();
        if replaces {
            outputs.extend(run_files::of_run(home).iter().map(|name| home.join(name)));
            outputs.extend(run_files::of_any_run(&replacement).map(|name| replacement.join(name)));
            folder.working = replacement;
        }
        folder.resumes = earlier == Earlier::Resume && folder.join(CHECKPOINT).exists();
        guard::reserve(&outputs).map(|()| folder)
    }

    /// Makes the folder, and finds out now rather than after the run whether it can be written to.
    pub fn open(&mut self) -> Result<()> {
        let cannot_write = |error| {
            Error::from(error).within(format_args!("cannot write to the folder {}", self.display()))
        };
        fs::create_dir_all(&self.home).map_err(cannot_write)?;
        let lock = File::open(&self.home).ok();
        ensure!(
            !matches!(lock.as_ref().map(File::try_lock), Some(Err(TryLockError::WouldBlock))),
            "another run is writing to {}: choose another --out",
            self.home.display()
        );
        let made = fs::create_dir_all(&self.working);
        made.and_then(|()| tempfile::tempfile_in(&self.working)).map_err(cannot_write)?;
        let mut finished = Vec::new();
        if !self.resumes && self.replaces() {
            self.clear_replacement()?;
            // This marks the run as begun, for `--resume`.
            files::write(&self.join(HISTORY), b"")?;
        } else if !self.resumes {
            // A run that was killed before its first checkpoint may have left some.
            run_files::events(self).try_for_each(|name| files::remove(&self.join(name)))?;
        } else if run_files::ending(self).is_some_and(Ending::is_usable) {
            let held = |name: PathBuf| File::open(self.join(&name)).ok().map(|file| (name, file));
            finished.extend(run_files::of_run(self).into_iter().filter_map(held));
        }
        self.opened = Some(Opened { lock, finished });
        Ok(())
    }

    fn replaces(&self) -> bool {
        self.working != self.home
    }

    /// Puts the results in their place, and gives that, with words that say where they are.
    pub fn close(&self, ending: Ending) -> Result<(PathBuf, String)> {
        let (home, working) = (self.home.display(), self.display());
        let fails_alike =
            || ending != Ending::Interrupted && run_files::ending(&self.home) == Some(ending);
        if self.replaces() && !ending.is_usable() && !fails_alike() {
            let words = format!("Results are in {working}. The earlier run stays in {home}");
            return Ok((self.working.clone(), words));
        }
        let finished = self.opened.as_ref().map_or(&[][..], |opened| &opened.finished);
        let mut words = format!("Results are in {home}");
        if self.replaces() {
            self.replace_earlier_run()?;
        } else if !ending.is_usable() && ending != Ending::Interrupted && !finished.is_empty() {
            let kept = self.home.join(BEFORE_RESUME);
            keep(finished, &kept)?;
            words += &format!(". The run as it was before is in {}", kept.display());
        }
        Ok((self.home.clone(), words))
    }

    /// Tidies up after an error, and adds to its message what the user needs to know.
    pub fn abandon(&self, error: Error) -> Error {
        if !self.replaces() || self.opened.is_none() {
            return error;
        }
        if self.join(CHECKPOINT).exists() || self.join(METRICS).exists() {
            let (home, working) = (self.home.display(), self.display());
            return error.clone().reworded(format_args!(
                "{error}. {working} holds an unfinished --overwrite, which --resume goes on with: \
                 remove it to go on with the earlier run in {home}"
            ));
        }
        // The error that has ended the run matters more than one from here.
        let _ = self.clear_replacement();
        self.remove_empty_folders();
        error
    }

    fn clear_replacement(&self) -> Result<()> {
        run_files::of_any_run(self).try_for_each(|name| files::remove(&self.join(name)))
    }

    /// If this is cut short, the checkpoint and the history are still there for `--resume`.
    fn replace_earlier_run(&self) -> Result<()> {
        let mut own: Vec<_> =
            run_files::of_any_run(self).filter(|name| self.join(name).exists()).collect();
        own.sort_by_key(|name| {
            [METRICS, CHECKPOINT, HISTORY].iter().position(|&l| name == Path::new(l))
        });
        for stale in run_files::of_run(&self.home).iter().filter(|name| !own.contains(name)) {
            files::remove(&self.home.join(stale))?;
        }
        for name in own {
            let path = self.home.join(&name);
            make_parent(&path)?;
            files::move_to(&self.join(name), &path)?;
        }
        self.remove_empty_folders();
        Ok(())
    }

    /// Those that hold a file of the user's stay.
    fn remove_empty_folders(&self) {
        for folder in [&self.join(EVENTS), &self.working, &self.home.join(EVENTS)] {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// Writes the open files of a run into `folder`, in place of any run there.
fn keep(run: &[(PathBuf, File)], folder: &Path) -> Result<()> {
    run_files::of_any_run(folder).try_for_each(|name| files::remove(&folder.join(name)))?;
    for (name, file) in run {
        let path = folder.join(name);
        make_parent(&path)?;
        files::write_with(&path, |copy| Ok(io::copy(&mut &*file, copy).map(drop)?))?;
    }
    Ok(())
}

fn make_parent(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    files::at(folder, || Ok(fs::create_dir_all(folder)?))
}
