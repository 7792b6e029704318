//! Stopping, resuming and replacing runs.

use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use crate::folder::{Folder, INTERRUPTED, ended, succeeded};

pub const ENDLESS: &str = "--set train.epochs=1e9 --set train.checkpoint_every=3";

/// Everything that has a state: dropout, running statistics, a schedule, best weights and a shuffle.
const STATEFUL: &str = r#"
[data]
inputs = { file = "x.npy", scaling = "standard" }
targets = "y.npy"
validation = 0.2
[model]
layers = [
    { kind = "linear", outputs = 8 },
    { kind = "batch_norm", activation = "tanh" },
    { kind = "dropout", rate = 0.2 },
    { kind = "linear", outputs = 1 },
]
[train]
epochs = 40
batch_size = 5
checkpoint_every = 1
metrics = "mae"
early_stopping = { patience = 1000 }
[optimiser]
learning_rate = 0.01
schedule = ["cosine", { kind = "plateau", patience = 2 }]
"#;

pub fn assert_same_results(folder: &Folder, run: &str, other: &str) {
    for file in ["model.safetensors", "history.csv", "metrics.json"] {
        let [found, expected] = [run, other].map(|run| folder.bytes(&format!("{run}/{file}")));
        assert!(found == expected, "{file} differs");
    }
}

/// Starts a run, and waits until it has written a checkpoint of its own.
pub fn started(folder: &Folder, line: &str) -> Child {
    started_in(folder, "run", line)
}

pub fn started_in(folder: &Folder, run: &str, line: &str) -> Child {
    let checkpoint = || std::fs::read(folder.path(run).join("checkpoint.safetensors")).ok();
    let before = checkpoint();
    let mut child = folder.spawn(line);
    while checkpoint() == before && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_micros(200));
    }
    child
}

/// Waits for a run into `run` that has been told to stop, and gives what it prints.
#[track_caller]
pub fn interrupted(folder: &Folder, child: Child) -> String {
    let printed = ended(child.wait_with_output().unwrap(), INTERRUPTED);
    assert!(printed.contains("--resume"), "{printed}");
    assert_eq!(folder.metrics("run")["ending"], "interrupted");
    printed
}

#[test]
fn an_earlier_run_is_replaced_only_on_request() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out run");
    let first = folder.bytes("run/model.safetensors");
    folder.refuses("train job.toml --out run --set seed=1", &["earlier run", "--overwrite"]);
    folder.refuses("train job.toml --out run --set seed=1 --resume", &["seed"]);
    folder.run("train job.toml --out run --resume");
    assert!(folder.bytes("run/model.safetensors") == first);
    folder.run("train job.toml --out run --set seed=1 --overwrite");
    assert!(folder.bytes("run/model.safetensors") != first);
}

#[test]
fn a_finished_run_can_be_lengthened() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out whole --set train.epochs=5");
    folder.run("train job.toml --out run --resume");
    folder.run("train job.toml --out run --resume --set train.epochs=5 --threads 2");
    assert_same_results(&folder, "run", "whole");
}

#[cfg(unix)]
#[test]
fn each_signal_saves_the_model_and_a_second_run_keeps_out() {
    let folder = Folder::with_regression();
    let line = "train job.toml --out run --resume --set train.checkpoint_every=3";
    for name in ["INT", "TERM", "USR1", "USR2"] {
        let child = started(&folder, &format!("{line} --set train.epochs=1e9"));
        let second = folder.command(line).output().unwrap();
        let kill = format!("kill -s {name} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(interrupted(&folder, child).contains(&format!("by SIG{name}")));
        assert!(String::from_utf8_lossy(&second.stderr).contains("another run is writing"));
        folder.run("predict run/model.safetensors x.npy -o y.csv");
    }
    let epochs = format!("--set train.epochs={}", folder.metric("run", "epochs") + 2.0);
    folder.run(&format!("{line} {epochs}"));
    folder.run(&format!("train job.toml --out whole {epochs}"));
    assert_same_results(&folder, "run", "whole");
}

#[cfg(unix)]
#[test]
fn a_run_killed_fifty_times_ends_with_the_same_weights() {
    use std::os::unix::process::ExitStatusExt;

    let folder = Folder::with_regression();
    folder.write("job.toml", STATEFUL);
    folder.run("train job.toml --out whole");
    let (line, mut rng, mut kills) =
        ("train job.toml --out run --resume", tritonia::Rng::new(0), 0);
    while kills < 50 {
        // Most kills land among steps and checkpoints. The rest land while the run starts.
        let mut child = match rng.below(5) {
            0 => folder.spawn(line),
            _ => started(&folder, line),
        };
        sleep(Duration::from_micros(rng.below(20_000) as u64));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        if output.status.signal().is_some() {
            kills += 1;
        } else {
            succeeded(output);
            assert_same_results(&folder, "run", "whole");
            std::fs::remove_dir_all(folder.path("run")).unwrap();
        }
    }
    folder.run(line);
    assert_same_results(&folder, "run", "whole");
}
