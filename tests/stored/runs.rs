//! Runs of each format version. Each has a job, and a folder with a checkpoint from part of the way,
//! and the model, history and predictions that its writer got by going on from it.
//!
//! The part before the checkpoint had other first weights or rates, so starting anew does not pass.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use tritonia::nn::{Module, Param};
use tritonia::optim::{Optimiser, Sgd};
use tritonia::train::Checkpoint;
use tritonia::{Result, Tensor};

use crate::folder::{Folder, UNCONVERGED};
use crate::support::{Stored, assert_reproduces, fixture, of_version};

/// Other instruction sets round differently, and training magnifies that.
const TOLERANCE: f64 = 1e-7;
/// Those that the checkpoint of the run `windows` has taken.
const WINDOWS_STEPS: usize = 10;
const TABLE: &str = "table.csv";

/// The version and the name of each run, and the files that it predicts from.
pub const RUNS: [(u8, &str, &str); 23] = [
    (1, "trainer", TABLE),
    (1, "sgd", TABLE),
    (1, "adamw", TABLE),
    (1, "rmsprop", TABLE),
    (1, "adagrad", TABLE),
    (1, "lbfgs", TABLE),
    (1, "bfgs", TABLE),
    (1, "broyden", TABLE),
    (1, "graph", "vertices.csv edges.csv"),
    (1, "pde", "points.csv"),
    (1, "potential", "frames.xyz"),
    (1, "categories", TABLE),
    (1, "further", TABLE),
    (1, "tied", TABLE),
    (1, "grids", "LOCPOT_*"),
    (2, "noted", TABLE),
    (2, "further", TABLE),
    (2, "grids", "LOCPOT_*"),
    (2, "pde", "points.csv"),
    (2, "potential", "frames.xyz"),
    (2, "ace", "frames.xyz"),
    (2, "surrogate", "waves.nc --steps 3"),
    (2, "windows", "places.csv"),
];

/// The jobs and their data, with this run's checkpoint in `run` and its other files in `stored`.
pub fn copy_run(version: u8, name: &str, to: &std::path::Path) {
    // A later version adds its files to those of the first.
    let own = of_version(version);
    let folders = [(fixture(""), to.into()), (own.clone(), to.into())];
    for (from, to) in folders.into_iter().chain([(own.join(name), to.join("stored"))]) {
        fs::create_dir_all(&to).unwrap();
        for file in fs::read_dir(from).unwrap().flatten().filter(|file| file.path().is_file()) {
            fs::copy(file.path(), to.join(file.file_name())).unwrap();
        }
    }
    fs::create_dir_all(to.join("run")).unwrap();
    fs::rename(to.join("stored/checkpoint.safetensors"), to.join("run/checkpoint.safetensors"))
        .unwrap();
}

fn with_run(version: u8, name: &str) -> Folder {
    let folder = Folder::new();
    copy_run(version, name, &folder.path(""));
    folder
}

#[track_caller]
fn assert_same_history(folder: &Folder, what: &str) {
    let losses = |run| Tensor::vector(&folder.history(run, "loss"));
    assert_reproduces(&losses("run"), &losses("stored"), TOLERANCE, what);
}

/// The path of each key, also within the JSON that metadata holds as text.
fn keys(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    found.insert(path.into());
    match value {
        // `coverage` looks into the graph.
        Value::Object(_) if path == "/body" => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| keys(field, &format!("{path}/{key}"), found))
        }
        Value::Array(items) => items.iter().for_each(|item| keys(item, path, found)),
        Value::String(text) if text.starts_with('{') => {
            keys(&serde_json::from_str(text).unwrap(), path, found)
        }
        _ => {}
    }
}

fn names(file: &Stored, with_tensors: bool) -> BTreeSet<String> {
    let mut found = file.tensors.keys().filter(|_| with_tensors).cloned().collect();
    keys(&file.document, "", &mut found);
    found
}

#[test]
fn stored_models_predict_and_stored_runs_go_on_as_they_did() {
    let files = [("model.safetensors", false), ("checkpoint.safetensors", true)];
    let stored = |version, name: &str, (file, with_tensors): (&str, bool)| {
        names(&Stored::read(of_version(version).join(name).join(file)), with_tensors)
    };
    let later = RUNS.iter().filter(|run| run.0 > 1).flat_map(|&(version, name, _)| {
        files.into_iter().flat_map(move |file| stored(version, name, file))
    });
    let later: BTreeSet<_> = later.collect();
    for (version, name, inputs) in RUNS {
        let (folder, what) = (with_run(version, name), format!("{name} of version {version}"));
        // Ten steps do not solve an equation.
        let status = if name == "pde" { UNCONVERGED } else { 0 };
        // The second goes on from the checkpoint of the first, and has nothing left to do.
        for _ in 0..2 {
            folder.ends(&format!("train {name}.toml --out run --resume"), status);
        }
        for run in ["stored", "run"] {
            let found = folder.result(&format!("predict {run}/model.safetensors {inputs}"));
            let expected = folder.array("stored/predicted.npy");
            assert_reproduces(&found, &expected, TOLERANCE, &format!("{what}, {run}"));
        }
        // A solver that chooses its own steps may learn to choose others.
        if name == "windows" {
            let [then, now] = ["stored", "run"].map(|run| folder.history(run, "loss"));
            assert_eq!(then[..WINDOWS_STEPS], now[..WINDOWS_STEPS]);
        } else {
            assert_same_history(&folder, &format!("the history of {what}"));
        }

        for (file, with_tensors) in files {
            let now = names(&Stored::read(folder.path("run").join(file)), with_tensors);
            let then = stored(version, name, (file, with_tensors));
            let new: Vec<_> = now.difference(&then).filter(|key| !later.contains(*key)).collect();
            assert!(new.is_empty(), "no fixture of {name}/{file} has {new:?}");
        }
    }
}

#[test]
fn a_stored_potential_goes_on_without_the_weights_that_it_never_read() {
    let folder = with_run(1, "potential");
    let frames = fs::read_to_string(folder.path("frames.xyz")).unwrap();
    folder.write("frames.xyz", frames.replacen("energy=", "weight=0 energy=", 1));
    let printed = folder.run("train potential.toml --out run --resume");
    assert!(printed.contains("not read: `weight` in 1"), "{printed}");
    assert_same_history(&folder, "the history");
}

/// SOAP's bases magnify rounding, so its stored run has ended, and its later steps are not compared.
#[test]
fn a_stored_run_of_soap_goes_on_from_its_state() {
    let folder = with_run(2, "ace");
    folder.run("train ace.toml --out run --resume --set train.epochs=12");
    let [then, now] = ["stored", "run"].map(|run| folder.history(run, "loss"));
    assert!(now.len() == 12 && then[..] == now[..6] && now[11] < then[5], "{now:?}");
}

#[test]
fn a_checkpoint_keeps_a_users_own_tensors_settings_and_rate() -> Result<()> {
    #[derive(Clone, Module)]
    struct Point {
        position: Param,
    }
    let mut model = Point { position: Param::new(Tensor::vector(&[0.0, 0.0])) };
    let mut optimiser = Optimiser::new(Sgd::new().momentum(0.5), 1.0);
    let checkpoint = Checkpoint::load(fixture("own.safetensors"))?.unwrap();
    checkpoint.restore(&mut model, &mut optimiser)?;
    checkpoint.check_setting("mesh", "fine")?;
    assert_eq!(checkpoint.tensor("points")?.to_vec::<i64>()?, [4, 5]);
    assert_eq!(checkpoint.history()?.column("loss"), Some(&[3.0, 2.0][..]));

    // From (1, 2) with the velocity (4, 8) and the rate 0.25, along a gradient of ones.
    optimiser.step(&mut model, |model, _| Ok(model.position.value().sum()))?;
    assert_eq!((optimiser.steps(), model.position.value().to_vec::<f64>()?), (8, vec![0.25, 0.75]));
    Ok(())
}

#[test]
fn a_stored_model_keeps_the_names_ranges_and_scalings_that_it_noted() {
    let folder = with_run(2, "noted");
    let further = "--set model={file='stored/model.safetensors'} --set optimiser.learning_rate=0";
    folder.run(&format!("train noted.toml --out same {further}"));
    folder.write("cold.csv", "temperature,pressure\n77,1.5\n");
    for model in ["stored/model.safetensors", "same/model.safetensors"] {
        let found = folder.result(&format!("predict {model} {TABLE}"));
        assert_reproduces(&found, &folder.array("stored/predicted.npy"), TOLERANCE, model);
        let words = ["`temperature` is 77, against 300.1 to 349"];
        folder.warned(&format!("predict {model} cold.csv"), &words);
    }
}

#[test]
fn a_run_removes_the_drafts_of_its_checkpoint_that_a_killed_run_left() {
    let folder = with_run(1, "sgd");
    let mut checksum = flate2::Crc::new();
    checksum.update(b"checkpoint.safetensors");
    let own = format!("run/.tritonia-draft-{:08x}-abcdef", checksum.sum());
    let other = "run/.tritonia-draft-00000000-abcdef";
    [own.as_str(), other].iter().for_each(|draft| folder.write(draft, "half"));
    folder.run("train sgd.toml --out run --resume");
    assert!(!folder.path(&own).exists() && folder.path(other).exists());
}
