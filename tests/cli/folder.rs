//! A scratch folder to run the command in.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tritonia::formats::{ReadOptions, read_array, write_array};
use tritonia::nn::Module;
use tritonia::{DType, Program, Rng, Tensor};

/// Fits the data of [`Folder::with_regression`].
pub const JOB: &str = r#"dtype = "f64"
[data]
inputs = "x.npy"
targets = "y.npy"
[model]
layers = [
    { kind = "linear", outputs = 8, activation = "tanh" },
    { kind = "linear", outputs = 1 },
]
[train]
loss = "mse"
epochs = 3
batch_size = 8
[optimiser]
kind = "adam"
learning_rate = 0.01
"#;

/// The exit statuses of a run whose result cannot be used.
pub const INTERRUPTED: i32 = 3;
pub const DIVERGED: i32 = 4;
pub const UNCONVERGED: i32 = 5;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With this text in `job.toml`.
    pub fn with_job(job: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write("job.toml", job);
        folder
    }

    /// With `job.toml`, `x.npy`, `[40, 3]`, and `y.npy`, which is the sum of each row.
    pub fn with_regression() -> Self {
        let (folder, x) = (Self::with_job(JOB), random(0, [40, 3]));
        folder.save("y.npy", &x.sum_over(1).unsqueeze(1));
        folder.save("x.npy", &x);
        folder
    }

    /// Writes `a.xyz`, a molecule of hydrogen, and the job `a.toml`, which fits this `potential` to it.
    pub fn write_hydrogen(&self, potential: &str) {
        let keys = "energy=1 Properties=species:S:1:pos:R:3:forces:R:3";
        self.write("a.xyz", format!("2\n{keys}\nH 0 0 0 0 0 1\nH 0 0 1 0 0 -1\n"));
        self.write(
            "a.toml",
            format!("data.frames = 'a.xyz'\npotential = {{ cutoff = 2, {potential} }}"),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn save(&self, name: &str, values: &Tensor) {
        write_array(self.path(name), values).unwrap();
    }

    pub fn array(&self, name: &str) -> Tensor {
        read_array(self.path(name), &ReadOptions::new()).unwrap()
    }

    /// What a command that has nothing to warn of writes to `-o found.npy`.
    #[track_caller]
    pub fn result(&self, line: &str) -> Tensor {
        self.run(&format!("{line} -o found.npy"));
        self.array("found.npy")
    }

    /// The same for one that succeeds with a warning, which holds each of `parts`.
    #[track_caller]
    pub fn warned(&self, line: &str, parts: &[&str]) -> Tensor {
        self.complains(&format!("{line} -o found.npy"), 0, "warning: ", parts);
        self.array("found.npy")
    }

    /// The result of `predict` with the model in `run`.
    #[track_caller]
    pub fn predict(&self, arguments: &str) -> Tensor {
        self.result(&format!("predict run/model.safetensors {arguments}"))
    }

    pub fn metrics(&self, run: &str) -> Value {
        serde_json::from_slice(&self.bytes(&format!("{run}/metrics.json"))).unwrap()
    }

    pub fn metric(&self, run: &str, name: &str) -> f64 {
        self.metrics(run)[name].as_f64().unwrap_or_else(|| panic!("{run} has no `{name}`"))
    }

    pub fn history(&self, run: &str, column: &str) -> Vec<f64> {
        let options = ReadOptions::new().columns([column]);
        read_array(self.path(run).join("history.csv"), &options).unwrap().to_vec().unwrap()
    }

    pub fn model(&self, run: &str) -> Program {
        Program::load(self.path(run).join("model.safetensors")).unwrap()
    }

    pub fn parameter(&self, run: &str, path: &str) -> Tensor {
        self.model(run).parameter(path).unwrap()
    }

    /// `line` is split at blanks.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tritonia"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.env("TRITONIA_THREADS", "1");
        command
    }

    /// Starts a command, whose output is kept.
    pub fn spawn(&self, line: &str) -> Child {
        let mut command = self.command(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Trains `job.toml` into `out`, with these `KEY=VALUE`s.
    #[track_caller]
    pub fn train(&self, out: &str, settings: &str) {
        self.run(&format!("train job.toml --overwrite --out {out}{}", flags(settings)));
    }

    /// As [`Folder::refuses`], for `job.toml` with these `KEY=VALUE`s.
    #[track_caller]
    pub fn refuses_settings(&self, settings: &str, parts: &[&str]) {
        self.refuses(&format!("train job.toml{}", flags(settings)), parts);
    }

    /// Runs a command that must succeed with nothing on standard error, and gives what it prints.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        succeeded(self.command(line).output().unwrap())
    }

    /// The same for a command that must end with this status.
    #[track_caller]
    pub fn ends(&self, line: &str, status: i32) -> String {
        ended(self.command(line).output().unwrap(), status)
    }

    /// Runs a command that must fail with one line, which holds each of `parts`.
    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        let message = self.complains(line, 1, "error: ", parts);
        assert!(message.lines().count() == 1, "{message}");
    }

    #[track_caller]
    fn complains(&self, line: &str, status: i32, start: &str, parts: &[&str]) -> String {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(status) && message.starts_with(start),
            "`{line}`: {message}"
        );
        for part in parts {
            assert!(message.contains(part), "`{line}` does not say `{part}`, but: {message}");
        }
        message
    }
}

pub fn flags(settings: &str) -> String {
    settings.split_whitespace().map(|setting| format!(" --set {setting}")).collect()
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    ended(output, 0)
}

#[track_caller]
pub fn ended(output: Output, status: i32) -> String {
    let [printed, complaint] =
        [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    let is_expected = output.status.code() == Some(status) && complaint.is_empty();
    assert!(is_expected, "{}: {complaint}{printed}", output.status);
    printed
}

/// A file of the folder that a `shared_test` needs.
pub fn shared(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("TRITONIA_SHARED").unwrap()).join(name)
}

pub fn random(seed: u64, shape: impl AsRef<[usize]>) -> Tensor {
    Rng::new(seed).normal(shape, DType::F64)
}

#[track_caller]
pub fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(found.shape(), expected.shape());
    let error = (found.cast(DType::F64) - expected.cast(DType::F64)).abs().max().item().unwrap();
    assert!(error <= tolerance, "off by {error}:\n{found}\nis not\n{expected}");
}
