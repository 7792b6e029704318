//! How a run ends: its `ending`, its words and its exit status.

use tritonia::Tensor;

use crate::folder::{DIVERGED, Folder, JOB, assert_close, random};
use crate::resuming::{ENDLESS, interrupted, started};

pub const WILD: &str = "--set optimiser.kind=sgd --set optimiser.learning_rate=3";

#[test]
fn a_run_that_diverges_says_so_and_keeps_what_it_has() {
    let folder = Folder::with_regression();
    let one_step = "--set train.epochs=1 --set train.batch_size=40";
    let cases = [
        (WILD.to_owned(), "has risen"),
        // The history shows only the loss from before the step.
        (format!("{one_step} --set optimiser.learning_rate=100"), "has risen"),
        // The loss is huge in the first epoch, and then stays.
        ("--set train.loss=mae --set optimiser.learning_rate=1e4".into(), "has risen"),
        ("--set optimiser.kind=sgd --set optimiser.learning_rate=1e200".into(), "step 2: the loss"),
        (format!("{WILD} --set train.epochs=500 --set dtype=f32 --set data.test=0.2"), "inf"),
    ];
    for (run, (settings, cause)) in cases.iter().enumerate() {
        let line = format!("train job.toml --out {run} {settings}");
        for line in [&line, &format!("{line} --resume")] {
            assert!(folder.ends(line, DIVERGED).contains("has diverged"), "{line}");
            let metrics = folder.metrics(&run.to_string());
            assert_eq!(metrics["ending"], "diverged");
            assert!(metrics["divergence"].as_str().unwrap().contains(cause), "{metrics}");
        }
        folder.run(&format!("inspect {run}/model.safetensors"));
    }
}

#[test]
fn a_poor_fit_is_completed() {
    let folder = Folder::with_regression();
    folder.save("y.npy", &random(1, [40, 1]));
    for settings in ["optimiser.learning_rate=0", "optimiser.learning_rate=0.2", "train.epochs=0"] {
        let line = "train job.toml --out run --overwrite --set train.batch_size=1 --set";
        folder.run(&format!("{line} {settings}"));
        assert_eq!(folder.metrics("run")["ending"], "completed");
    }
}

#[test]
fn fine_tuning_diverges_only_if_it_ruins_the_model() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first --set optimiser=broyden --set train.epochs=200");
    let line = "train job.toml --set model={file='first/model.safetensors'}";
    folder.run(&format!("{line} --out noisy"));
    assert!(folder.metric("noisy", "loss") > 1e3 * folder.metric("first", "loss"));
    folder.ends(&format!("{line} --out ruined {WILD}"), DIVERGED);
}

#[test]
fn only_a_new_stop_file_stops_and_only_the_runs_own_is_removed() {
    let folder = Folder::with_regression();
    folder
        .write("jobs/job.toml", JOB.replace("= \"x.", "= \"../x.").replace("= \"y.", "= \"../y."));
    let places = ["STOPCAR", "jobs/STOPCAR", "run/STOPCAR"];
    places.iter().for_each(|place| folder.write(place, "LSTOP = .TRUE.\n"));
    folder.run("train jobs/job.toml --out run");
    assert_eq!(folder.metric("run", "epochs"), 3.0);
    for place in places {
        assert!(folder.path(place).exists());
        let child = started(&folder, &format!("train jobs/job.toml --out run --resume {ENDLESS}"));
        folder.write("draft", "LABORT = .TRUE.\n");
        std::fs::rename(folder.path("draft"), folder.path(place)).unwrap();
        let printed = interrupted(&folder, child);
        assert!(printed.contains(&format!("Stopped by {place}")), "{printed}");
        folder.run("predict run/model.safetensors x.npy -o y.csv");
        assert_eq!(folder.path(place).exists(), place != "run/STOPCAR");
    }
}

pub const DESIGN: &str = "model.file = 'first/model.safetensors'
    optimiser = { kind = 'sgd', learning_rate = 0.01 }
    inverse_design = { start = [0.5, 0, 0], target = [2], steps = 20 }";

#[test]
fn inverse_design_has_endings_too() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first --set model.layers={kind='linear',outputs=1}");
    folder.write("design.toml", DESIGN);
    folder.run("train design.toml --out good");
    assert_eq!(folder.metrics("good")["ending"], "completed");
    for rate in ["100", "1e100"] {
        let line = format!("train design.toml --out {rate} --set optimiser.learning_rate={rate}");
        folder.ends(&line, DIVERGED);
        let best = folder.array(&format!("{rate}/design.npy"));
        assert_close(&best, &Tensor::matrix(&[[0.5, 0.0, 0.0]]), 0.0);
    }

    let mut child = folder.spawn("train design.toml --out run --set inverse_design.steps=1e9");
    while !folder.path("run").exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    folder.write("STOPCAR", "");
    interrupted(&folder, child);
    let steps = folder.metric("run", "steps") + 20.0;
    let line = format!("train design.toml --set inverse_design.steps={steps}");
    folder.run(&format!("{line} --out run --resume"));
    folder.run(&format!("{line} --out whole"));
    for file in ["design.npy", "history.csv"] {
        assert!(folder.bytes(&format!("run/{file}")) == folder.bytes(&format!("whole/{file}")));
    }
}

#[test]
fn metrics_are_written_before_the_picture() {
    let folder = Folder::with_regression();
    folder.write("run/history.png/in_the_way", "");
    let output = folder.command("train job.toml --out run").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("history.png"));
    assert_eq!(folder.metrics("run")["ending"], "completed");
}

#[cfg(not(feature = "mpi"))]
#[test]
fn launchers_that_give_no_count_are_noticed() {
    let folder = Folder::with_regression();
    let cases: [(&[_], _); 7] = [
        (&[("PMI_PORT", "host:1"), ("PMI_ID", "0")], 1),
        (&[("PMI_PORT", "host:1"), ("PMI_ID", "0"), ("MPI_LOCALNRANKS", "2")], 1),
        (&[("PMI_PORT", "host:1"), ("PMI_ID", "1"), ("MPI_LOCALNRANKS", "1")], 1),
        (&[("PMI_PORT", "host:1"), ("PMI_ID", "0"), ("MPI_LOCALNRANKS", "1")], 0),
        (&[("PMIX_RANK", "1")], 1),
        (&[("PMIX_RANK", "1"), ("SLURM_STEP_NUM_TASKS", "1")], 1),
        (&[("OMPI_COMM_WORLD_SIZE", "1"), ("SLURM_STEP_NUM_TASKS", "4")], 0),
    ];
    for (variables, status) in cases {
        let mut command = folder.command("train job.toml --dry-run");
        let output = command.envs(variables.iter().copied()).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{variables:?}");
        assert_eq!(String::from_utf8_lossy(&output.stderr).contains("without MPI"), status == 1);
    }
}
