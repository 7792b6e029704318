//! A job as its user has stated it, and which kind of job that is.

use std::path::{Path, PathBuf};

use tritonia_core::{DType, Result, checked, ensure};
use tritonia_io::files;
use tritonia_io::files::guard::{self, InputFiles};

use crate::potential::PotentialSettings;
use crate::results::{Destination, Reached, RunKind};
use crate::settings::{Entry, Section, Value, float_type};
use crate::sources::Examples;
use crate::{data, design, pde};

/// What messages call a job, or a part of one, that comes from no file.
const UNNAMED: &str = "job";

const KEYS: [&str; 9] =
    ["dtype", "seed", "data", "model", "train", "optimiser", "inverse_design", "potential", "pde"];

/// A fit to data or graphs, a potential, a PDE or an inverse design, with the keys of a job file.
///
/// Its keys are checked when it runs. Cloning it copies no arrays.
///
/// ```
/// use tritonia::job::Job;
/// use tritonia::{DType, Rng};
///
/// let x = Rng::new(0).normal([64, 1], DType::F32);
/// let mut job = Job::from_text("model.layers = { kind = 'linear', outputs = 1 }")?;
/// job.set("data.targets", 2.0 * &x + 1.0)?;
/// job.set("data.inputs", x)?;
/// job.set("optimiser", "lbfgs")?;
/// job.set("train.epochs", 20)?;
/// let report = job.run()?;
/// assert!(report.ending().is_usable() && report.metrics().get("loss").unwrap() < 1e-8);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Job {
    root: Entry,
    /// What its paths are relative to.
    pub(crate) folder: PathBuf,
    /// Its own file, which no run may replace.
    pub(crate) files: InputFiles,
}

/// A job whose keys have all been checked.
pub(crate) enum Settings {
    Fit(Box<data::FitSettings>),
    Potential(Box<PotentialSettings>),
    Pde(Box<pde::PdeSettings>),
    Design(Box<design::SearchSettings>),
}

impl Job {
    /// Reads a TOML file. The job's paths are relative to the folder of that file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        guard::watch(&InputFiles::default(), || {
            let root = Entry::parse(&files::read_text(path)?, &path.display().to_string())?;
            Ok(Self { root, folder: path.parent().unwrap_or(path).into(), files: guard::inputs() })
        })
    }

    /// Reads TOML. The job's paths are relative to the working folder.
    pub fn from_text(text: &str) -> Result<Self> {
        Entry::parse(&files::text(text.as_bytes()), UNNAMED).map(Self::without_file)
    }

    /// Takes a table of values. The job's paths are relative to the working folder.
    pub fn from_value(table: Value) -> Result<Self> {
        ensure!(matches!(table, Value::Table(_)), "a job must be a table of keys");
        Entry::of_value(table, String::new(), UNNAMED).map(Self::without_file)
    }

    fn without_file(root: Entry) -> Self {
        Self { root, folder: PathBuf::new(), files: InputFiles::default() }
    }

    /// Replaces or adds one key, such as `train.epochs` or `model.layers.0.outputs`.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        self.root.set(key, value.into(), UNNAMED)
    }

    /// The same from `KEY=VALUE`, as `--set` takes it. A value that is not TOML is a word.
    pub fn set_from_text(&mut self, setting: &str) -> Result<()> {
        self.root.set_from_text(setting)
    }

    /// Finds mistakes in the keys. It opens no files but those of a PDE.
    pub fn check(&self) -> Result<()> {
        guard::watch(&self.files, || checked(|| self.settings().map(drop)))
    }

    /// The first inputs and any targets, on which a host can trace a model or a loss of its own. They
    /// are in `dtype`, or else in the job's.
    #[doc(hidden)]
    pub fn examples(&self, dtype: Option<DType>) -> Result<Examples> {
        let read = |job: &Section| {
            job.only(&KEYS)?;
            ensure!(
                job.child("potential").or(job.child("pde")).is_none(),
                Argument: "a potential or a PDE has no samples to trace a function on: give it a program"
            );
            let dtype = dtype.or(float_type(job)?).unwrap_or(DType::F32);
            match job.child("inverse_design") {
                Some(_) => design::examples(job, &self.folder, dtype),
                None => data::examples(job, &self.folder, dtype),
            }
        };
        guard::watch(&self.files, || checked(|| self.root.table(read)))
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        self.root.table(|job| Settings::read(job, &self.folder))
    }
}

impl Settings {
    fn read(job: &Section, folder: &Path) -> Result<Self> {
        job.only(&KEYS)?;
        Ok(if job.child("potential").is_some() {
            Self::Potential(Box::new(PotentialSettings::read(job, folder)?))
        } else if let Some(table) = job.child("pde") {
            Self::Pde(Box::new(pde::read(job, table, folder)?))
        } else if job.child("inverse_design").is_some() {
            Self::Design(Box::new(design::read(job, folder)?))
        } else {
            Self::Fit(Box::new(data::read(job, folder)?))
        })
    }

    pub fn kind(&self) -> RunKind {
        match self {
            Self::Fit(_) => RunKind::Fit,
            Self::Potential(_) => RunKind::Potential,
            Self::Pde(_) => RunKind::Pde,
            Self::Design(_) => RunKind::Design,
        }
    }

    pub fn run(self, destination: &mut Destination) -> Result<Reached> {
        match self {
            Self::Fit(job) => data::run(*job, destination),
            Self::Potential(job) => job.run(destination),
            Self::Pde(job) => pde::run(*job, destination),
            Self::Design(job) => design::run(&job, destination),
        }
    }
}
