//! Everything that a run needs to go on, in one file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tritonia_core::{Error, Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::tensor_file::TensorFile;
use tritonia_io::formats::version::{self, WRITER};

use super::History;
use crate::nn::{Module, Param};
use crate::optim::Optimiser;

/// The layout is that of version 1. The version also tells how the run's job was read.
pub(crate) const VERSION: u64 = 2;
const HEADER_KEY: &str = "tritonia.checkpoint";

const MODEL: &str = "model/";
const OPTIMISER: &str = "optimiser/";
const OWN: &str = "own/";
const HISTORY: &str = "history";

/// Only text is kept here. Numbers are tensors, which keep every bit, NaN included.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Header {
    version: u64,
    written_by: String,
    rule: String,
    history_columns: Vec<String>,
    settings: BTreeMap<String, String>,
}

/// A run at one moment: weights, running statistics, the optimiser with its schedules and seed, the
/// history, and any tensors of your own. A run that is restored from it goes on bit for bit.
///
/// [`Trainer::checkpoint`](super::Trainer::checkpoint) keeps one for you. By hand:
///
/// ```no_run
/// # use tritonia::{Result, nn::Linear, optim::Optimiser, train::Checkpoint};
/// # fn take_a_step(_: &mut Linear, _: &mut Optimiser) -> Result<()> { Ok(()) }
/// # fn run(mut model: Linear, mut optimiser: Optimiser) -> Result<()> {
/// if let Some(checkpoint) = Checkpoint::load("run.checkpoint")? {
///     checkpoint.restore(&mut model, &mut optimiser)?;
/// }
/// while optimiser.steps() < 10_000 {
///     take_a_step(&mut model, &mut optimiser)?;
///     if optimiser.steps() % 500 == 0 {
///         Checkpoint::new(&model, &optimiser).save("run.checkpoint")?;
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Checkpoint {
    header: Header,
    tensors: BTreeMap<String, Tensor>,
}

impl Checkpoint {
    /// The present state of a model and its optimiser. It copies no tensor.
    pub fn new(model: &impl Module, optimiser: &Optimiser) -> Self {
        let header = Header {
            version: VERSION,
            written_by: WRITER.into(),
            rule: optimiser.rule_name().into(),
            ..Header::default()
        };
        let state = optimiser.saved_state().into_iter();
        let tensors = state.map(|(name, tensor)| (format!("{OPTIMISER}{name}"), tensor)).collect();
        let mut checkpoint = Self { header, tensors };
        checkpoint.set_weights(MODEL, model);
        checkpoint
    }

    /// Keeps a tensor of your own, such as a set of collocation points.
    pub fn set_tensor(&mut self, name: &str, tensor: Tensor) {
        self.tensors.insert(format!("{OWN}{name}"), tensor);
    }

    /// What [`Checkpoint::set_tensor`] was given.
    pub fn tensor(&self, name: &str) -> Result<&Tensor> {
        let missing = || Error::new(format_args!("the checkpoint has no tensor `{name}`"));
        self.tensors.get(&format!("{OWN}{name}")).ok_or_else(missing)
    }

    /// The same, if it has the shape and the type of `like`.
    #[doc(hidden)]
    pub fn tensor_like(&self, name: &str, like: &Tensor) -> Result<Tensor> {
        let tensor = self.tensor(name)?;
        let fits = tensor.dtype() == like.dtype() && tensor.shape() == like.shape();
        ensure!(fits, "its `{name}` are damaged");
        Ok(tensor.clone())
    }

    /// Keeps a history.
    pub fn set_history(&mut self, history: &History) {
        let cells = (0..history.len()).flat_map(|row| history.row(row).map(|(_, value)| value));
        self.tensors.insert(HISTORY.into(), Tensor::vector(&cells.collect::<Vec<_>>()));
        self.header.history_columns = history.names().map(str::to_owned).collect();
    }

    /// What [`Checkpoint::set_history`] was given, or else an empty history.
    pub fn history(&self) -> Result<History> {
        let cells = self.tensors.get(HISTORY).map_or(Ok(Vec::new()), Tensor::to_vec::<f64>)?;
        let names = &self.header.history_columns;
        ensure!(cells.len().is_multiple_of(names.len()), "the checkpoint's history is damaged");
        Ok(History::of_rows(names, &cells))
    }

    /// Notes something that a resumed run must not change.
    pub fn set_setting(&mut self, name: &str, value: &str) {
        self.header.settings.insert(name.into(), value.into());
    }

    /// What [`Checkpoint::set_setting`] was given.
    #[doc(hidden)]
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.header.settings.get(name).map(String::as_str)
    }

    /// Fails unless [`Checkpoint::set_setting`] was given this value.
    pub fn check_setting(&self, name: &str, value: &str) -> Result<()> {
        let saved = self.setting(name).unwrap_or("not set");
        ensure!(
            saved == value,
            "it belongs to another run: {name} was {saved}, and is now {value}"
        );
        Ok(())
    }

    /// Replaces the file at `path`. If that fails, or the process is killed, the old file stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let header = serde_json::to_string(&self.header).map_err(tritonia_io::invalid)?;
        let metadata = BTreeMap::from([(HEADER_KEY.to_owned(), header)]);
        TensorFile { tensors: self.tensors.clone(), metadata }.write(path.as_ref())
    }

    /// Reads the file at `path`, or gives `None` if there is no such file.
    pub fn load(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Ok(None);
        }
        let file = TensorFile::read(path)?;
        files::at(path, || Self::from_file(file)).map(Some)
    }

    fn from_file(TensorFile { tensors, metadata }: TensorFile) -> Result<Self> {
        let Some(json) = metadata.get(HEADER_KEY) else { bail!("it is not a checkpoint") };
        Ok(Self { header: version::parse(json, HEADER_KEY, VERSION)?, tensors })
    }

    /// The format version and the optimiser of the checkpoint at `path`, if there is one. Only its header is read, and
    /// not through `files`, which would take it for an input that the run must not replace.
    #[doc(hidden)]
    pub fn version_and_rule_at(path: &Path) -> Option<(u64, String)> {
        let (mut file, mut length) = (File::open(path).ok()?, [0; 8]);
        file.read_exact(&mut length).ok()?;
        let header = std::io::BufReader::new(file.take(u64::from_le_bytes(length)));
        let header: serde_json::Value = serde_json::from_reader(header).ok()?;
        let json = header["__metadata__"][HEADER_KEY].as_str()?;
        version::parse::<Header>(json, HEADER_KEY, VERSION)
            .ok()
            .map(|header| (header.version, header.rule))
    }

    pub(super) fn version(&self) -> u64 {
        self.header.version
    }

    pub(super) fn set_version(&mut self, version: u64) {
        self.header.version = version;
    }

    /// Makes the folder that a run's checkpoints go to, and reads the last one if it `resumes`.
    pub(crate) fn open(path: &Path, resumes: bool) -> Result<Option<Self>> {
        if let Some(folder) = path.parent() {
            files::at(folder, || Ok(std::fs::create_dir_all(folder)?))?;
        }
        files::remove_drafts(path);
        if resumes { Self::load(path) } else { Ok(None) }
    }

    /// Puts the saved state into a model and an optimiser that were set up as the saved ones were.
    /// If they do not match, it says how, and changes neither.
    pub fn restore(&self, model: &mut impl Module, optimiser: &mut Optimiser) -> Result<()> {
        self.check_weights(MODEL, model)?;
        let (saved, own) = (&self.header.rule, optimiser.rule_name());
        ensure!(
            saved == own,
            "it belongs to another run: the optimiser was {saved}, and is now {own}"
        );
        optimiser.restore_state(&self.section(OPTIMISER))?;
        self.restore_model(model)
    }

    pub(super) fn restore_model(&self, model: &mut impl Module) -> Result<()> {
        self.restore_weights(MODEL, model)
    }

    pub(super) fn set_weights(&mut self, section: &str, model: &impl Module) {
        model.visit(&mut |path, param| {
            self.tensors.insert(format!("{section}{path}"), param.value().clone());
        });
    }

    pub(super) fn restore_weights(&self, section: &str, model: &mut impl Module) -> Result<()> {
        self.check_weights(section, model)?;
        let saved = self.section(section);
        model.visit_mut(&mut |path, param| {
            saved_value(&saved, path, param).into_iter().for_each(|value| param.set(value));
        });
        Ok(())
    }

    fn check_weights(&self, section: &str, model: &impl Module) -> Result<()> {
        let describe = |tensor: &Tensor| format!("{}{:?}", tensor.dtype(), tensor.shape());
        let saved = self.section(section);
        let (mut left, mut mismatch) = (saved.clone(), None);
        model.visit(&mut |path, param| {
            left.remove(path);
            for twin in param.twins.as_deref().unwrap_or_default() {
                left.remove(twin.as_str());
            }
            let then = saved_value(&saved, path, param).as_ref().map(describe);
            let now = describe(param.value());
            if then.as_ref() != Some(&now) {
                let then = then.as_deref().unwrap_or("absent");
                mismatch.get_or_insert(format!("`{path}` was {then}, and is now {now}"));
            }
        });
        let gone = || left.keys().next().map(|path| format!("`{path}` is no longer there"));
        mismatch
            .or_else(gone)
            .map_or(Ok(()), |how| bail!("it belongs to another model: parameter {how}"))
    }

    fn section(&self, prefix: &str) -> BTreeMap<&str, &Tensor> {
        let entries = self.tensors.iter();
        entries.filter_map(|(name, tensor)| Some((name.strip_prefix(prefix)?, tensor))).collect()
    }
}

fn saved_value(saved: &BTreeMap<&str, &Tensor>, path: &str, param: &Param) -> Option<Tensor> {
    let find = |path: &str| saved.get(path).copied();
    let stand_in = || Some(find(param.stand_in.as_deref()?).unwrap_or(param.value()));
    find(path).or_else(stand_in).cloned()
}
