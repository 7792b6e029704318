//! No command loses an earlier run or its own input.

use std::collections::BTreeMap;
use std::fs;

use crate::endings::{DESIGN, WILD};
use crate::folder::{DIVERGED, Folder, INTERRUPTED, ended};
use crate::resuming::{ENDLESS, assert_same_results, started_in};

const EVENTS: &str = "--set train.tensorboard=true";

/// The files of a run, with their contents.
fn files(folder: &Folder, run: &str) -> BTreeMap<String, Vec<u8>> {
    let places = [folder.path(run), folder.path(run).join("tensorboard")];
    let entries = places.iter().flat_map(fs::read_dir).flatten().flatten();
    let read = |entry: fs::DirEntry| {
        Some((entry.file_name().into_string().unwrap(), fs::read(entry.path()).ok()?))
    };
    entries.filter_map(read).collect()
}

#[test]
fn an_overwrite_that_fails_or_diverges_leaves_the_earlier_run_whole() {
    let folder = Folder::with_regression();
    folder.run(&format!("train job.toml --out run {EVENTS}"));
    let (before, line) = (files(&folder, "run"), "train job.toml --out run --overwrite");
    folder.refuses(&format!("{line} --set model.layers.1.outputs=2"), &["shape"]);
    assert!(files(&folder, "run") == before && !folder.path("run/replacement").exists());
    for rate in ["3", "1e200"] {
        let wild = format!("{line} {EVENTS} {WILD} --set optimiser.learning_rate={rate}");
        assert!(folder.ends(&wild, DIVERGED).contains("replacement"));
        assert!(files(&folder, "run") == before);
        assert_eq!(folder.metrics("run/replacement")["ending"], "diverged");
    }
    folder.run("train job.toml --out run --resume --set train.epochs=4");
    assert_eq!(folder.metric("run", "epochs"), 4.0);
    folder.run(line);
    assert!(!folder.path("run/replacement").exists() && !folder.path("run/tensorboard").exists());
}

#[test]
fn an_overwrite_that_is_stopped_or_killed_can_be_resumed() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out run");
    for seed in [1, 2] {
        let (before, line) = (files(&folder, "run"), format!("train job.toml --set seed={seed}"));
        let endless = format!("{line} --out run --overwrite {ENDLESS}");
        let mut child = started_in(&folder, "run/replacement", &endless);
        let second = folder.command("train job.toml --out run --overwrite").output().unwrap();
        if seed == 1 {
            folder.write("run/STOPCAR", "");
            ended(child.wait_with_output().unwrap(), INTERRUPTED);
        } else {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        assert!(String::from_utf8_lossy(&second.stderr).contains("another run is writing"));
        assert!(files(&folder, "run") == before);
        folder.refuses("train job.toml --out run --resume", &["seed", "unfinished --overwrite"]);

        let path = folder.path("run/replacement/checkpoint.safetensors");
        let saved = tritonia::train::Checkpoint::load(path).unwrap().unwrap();
        let line = format!("{line} --set train.epochs={}", saved.history().unwrap().len() + 2);
        folder.run(&format!("{line} --out run --resume"));
        folder.run(&format!("{line} --out whole --overwrite"));
        assert_same_results(&folder, "run", "whole");
        assert!(!folder.path("run/replacement/history.csv").exists());
    }
}

#[test]
fn a_folder_never_mixes_two_runs() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first");
    folder.write("design.toml", DESIGN);
    folder.write(
        "pde.toml",
        "model.hidden = [2]\ntrain = { points = 8, steps = 50 }\noptimiser = 'lbfgs'
        pde = { fields = 'u', equation = 'u = 1', variables.x = [0, 1], reference.u = '1' }",
    );
    folder.write("run/notes.txt", "mine");
    let jobs = [&format!("job.toml {EVENTS}"), "design.toml", "pde.toml", "job.toml"];
    for (number, job) in jobs.into_iter().enumerate() {
        folder.run(&format!("train {job} --out {number}"));
        folder.run(&format!("train {job} --out run --overwrite"));
        folder.write(&format!("{number}/notes.txt"), "mine");
        let [found, expected] = ["run", &number.to_string()].map(|run| {
            let names = files(&folder, run).into_keys();
            Vec::from_iter(names.map(|name| name.replace(char::is_numeric, "")))
        });
        assert_eq!(found, expected);
    }
    folder.run("predict run/model.safetensors x.npy -o run/prediction.npy");
    folder.run("train job.toml --out run --overwrite");
    assert!(folder.path("run/prediction.npy").exists());
}

#[test]
fn resuming_loses_no_finished_model() {
    let folder = Folder::with_regression();
    let line = "train job.toml --out run --resume --set optimiser.kind=sgd";
    folder.run(line);
    let before = files(&folder, "run");
    folder.ends(&format!("{line} {WILD} --set train.epochs=9"), DIVERGED);
    assert!(files(&folder, "run/before_resume") == before);

    fs::remove_file(folder.path("run/before_resume/checkpoint.safetensors")).unwrap();
    folder.refuses("train job.toml --out run/before_resume --resume", &["no checkpoint"]);
    assert!(folder.bytes("run/before_resume/model.safetensors") == before["model.safetensors"]);
}

#[test]
fn no_command_replaces_its_own_input() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first");
    folder.run("convert x.npy x.csv");
    folder.write("table/history.csv", folder.bytes("x.csv"));
    folder.write("job/metrics.json", folder.bytes("job.toml"));
    folder.write("design.toml", DESIGN);
    folder.run("train design.toml --out design");
    fs::hard_link(folder.path("x.npy"), folder.path("hard.npy")).unwrap();
    let model = "first/model.safetensors";
    let mut cases = vec![
        (format!("predict {model} x.csv -o ./first/../x.csv"), "x.csv"),
        (format!("predict {model} x.npy -o hard.npy"), "x.npy"),
        (format!("predict {model} x*.npy -o x.npy"), "x.npy"),
        (format!("grad {model} x.npy --upstream y.npy -o y.npy"), "y.npy"),
        ("convert x.csv x.csv --columns 1".into(), "x.csv"),
        (format!("convert {model} {model}"), model),
        ("train job.toml --out table --set data.inputs=table/history.csv".into(), "table/history.csv"),
        ("train job/metrics.json --out job --overwrite".into(), "job/metrics.json"),
        (format!("train job.toml --out first --overwrite --set model={{file='{model}'}}"), model),
        ("train design.toml --out first --overwrite".into(), model),
        (
            "train design.toml --out design --overwrite --set inverse_design.start=design/design.npy"
                .into(),
            "design/design.npy",
        ),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("x.npy", folder.path("soft.npy")).unwrap();
        cases.push(("convert x.npy soft.npy".into(), "x.npy"));
        cases.push(("convert soft.npy x.npy".into(), "x.npy"));
    }
    for (line, input) in cases {
        let before = folder.bytes(input);
        folder.refuses(&line, &["this input would be lost"]);
        assert!(folder.bytes(input) == before, "{line}");
    }
    folder.refuses(&format!("predict {model} x.npy -o new.npy -o ./new.npy"), &["are one file"]);
    folder.run("train job.toml --out .");
    folder.run("train job.toml --out . --overwrite");
}
