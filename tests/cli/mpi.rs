//! Jobs under `mpirun`. `.ci/mpi` sets up its environment.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use tritonia::nn::Module;
use tritonia::train::{Checkpoint, Communicator, Mpi};

use crate::folder::{DIVERGED, Folder, INTERRUPTED, JOB, UNCONVERGED, assert_close, succeeded};

/// A job that hangs is ended after this many seconds, with another status than a failed one's.
const TIME_LIMIT: &str = "120";
const TIMED_OUT: i32 = 110;

fn launcher(ranks: usize) -> Command {
    let mut command = Command::new("mpirun");
    command.args(["--oversubscribe", "--timeout", TIME_LIMIT, "-n", &ranks.to_string()]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn mpirun(folder: &Folder, ranks: usize, line: &str) -> Command {
    let mut command = launcher(ranks);
    command.arg(env!("CARGO_BIN_EXE_tritonia")).args(line.split_whitespace());
    command.current_dir(folder.path(""));
    command
}

#[track_caller]
fn run(folder: &Folder, ranks: usize, line: &str) -> String {
    succeeded(mpirun(folder, ranks, line).output().unwrap())
}

/// What a job that must fail says.
#[track_caller]
fn complaint(job: Child) -> String {
    let output = job.wait_with_output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!matches!(output.status.code(), Some(0 | TIMED_OUT)), "{}: {message}", output.status);
    message
}

#[track_caller]
fn assert_same_weights(folder: &Folder, run: &str, other: &str) {
    let (found, expected) = (folder.model(run), folder.model(other));
    found.visit(&mut |path, own| {
        assert_close(own.value(), &expected.parameter(path).unwrap(), 1e-10);
    });
}

/// Batches of 13, 13 and 1, with batch norm and dropout.
fn uneven_job() -> Folder {
    let folder = Folder::with_regression();
    let job = JOB
        .replace("[model]", "validation = 0.2\ntest = 0.125\n[model]")
        .replace("\"tanh\" },", "\"tanh\" }, 'batch_norm', { kind = 'dropout', rate = 0.2 },")
        .replace("batch_size = 8", "batch_size = 13\nmetrics = 'mae'");
    folder.write("job.toml", job);
    folder
}

#[test]
fn ranks_find_the_same_design_and_one_reports() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first");
    folder.write("design.toml", crate::endings::DESIGN);
    let alone = folder.run("train design.toml --out 1");
    assert_eq!(run(&folder, 2, "train design.toml --out 2"), alone.replace("in 1", "in 2"));
    assert!(folder.bytes("2/design.npy") == folder.bytes("1/design.npy"));
}

#[test]
fn any_number_of_ranks_ends_at_the_same_weights_and_one_reports() {
    let folder = uneven_job();
    let alone = folder.run("train job.toml --out 1");
    for ranks in [2, 3] {
        let printed = run(&folder, ranks, &format!("train job.toml --out {ranks}"));
        assert_eq!(printed, alone.replace("are in 1", &format!("are in {ranks}")));
        assert_same_weights(&folder, &ranks.to_string(), "1");
    }
}

/// Batch norm's all-reduces cut the step into several programs.
#[tritonia_testing::device_test]
fn ranks_on_devices_end_at_the_weights_of_one_cpu() {
    let (folder, device) = (uneven_job(), env::var("TRITONIA_TEST_DEVICE").unwrap());
    folder.run("train job.toml --out 1");
    let output = mpirun(&folder, 2, &format!("train job.toml --out 2 --device {device}")).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    assert_same_weights(&folder, "2", "1");
}

#[test]
fn a_differential_equation_is_solved_alike_and_resumed_on_other_ranks() {
    let folder = Folder::with_job(
        "dtype = 'f64'\nmodel.hidden = 6\ntrain = { points = 31, resample_every = 4 }
        optimiser.kind = 'adam'
        [pde]\nvariables = { x = [0, 1] }\nfields.u = 'x*N'\nequation = 'u_x = cos(x)'",
    );
    folder.ends("train job.toml --out 1 --set train.steps=12", UNCONVERGED);
    let run = |ranks, settings| {
        let line = format!("train job.toml --out run {settings}");
        let output = mpirun(&folder, ranks, &line).output().unwrap();
        assert_eq!(output.status.code(), Some(UNCONVERGED));
        String::from_utf8(output.stdout).unwrap()
    };
    run(3, "--set train.steps=6");
    let printed = run(2, "--set train.steps=12 --resume");
    assert_eq!(printed.matches("Results are in").count(), 1);
    assert_same_weights(&folder, "run", "1");
}

#[test]
fn ranks_share_a_differential_equation_that_has_no_settings() {
    let folder = Folder::with_job(
        "[pde]\nvariables.t = [0, 30]\nfields = 'u'\nequation = 'u_t = u*cos(t)'
        conditions = [{ on = 't_min', equation = 'u = 1' }]\nreference.u = 'exp(sin(t))'",
    );
    let network = "--set model.hidden=[8,8] --set pde.variables.t=[0,2] --set pde.tolerance=1e-7";
    for (out, settings) in [("series", ""), ("network", network)] {
        let line = format!("train job.toml --out {out} {settings}");
        assert!(mpirun(&folder, 2, &line).output().unwrap().status.success(), "{out}");
        assert!(folder.metric(out, "relative_l2") < 1e-6, "{out}");
    }
}

#[test]
fn a_mistake_is_said_once() {
    let folder = uneven_job();
    folder.write("taken", "");
    for (line, words) in [("--set data.inputs=none.npy", "none.npy"), ("--out taken", "rank 0")] {
        let job = mpirun(&folder, 3, &format!("train job.toml {line}")).spawn().unwrap();
        let message = complaint(job);
        assert!(message.matches("error: ").count() == 1 && message.contains(words), "{message}");
    }
}

/// Starts a job that does not end, and waits for its first checkpoint.
fn endless(folder: &Folder, ranks: usize) -> Child {
    let line = "train job.toml --out run --set train.epochs=1000000 --set train.checkpoint_every=4";
    let mut job = mpirun(folder, ranks, line).spawn().unwrap();
    while !folder.path("run/checkpoint.safetensors").exists() {
        assert!(job.try_wait().unwrap().is_none(), "{}", complaint(job));
        thread::sleep(Duration::from_millis(5));
    }
    job
}

/// Goes on from the checkpoint for some epochs, and compares with a run that never stopped.
#[track_caller]
fn assert_resumes(folder: &Folder, ranks: usize) {
    let checkpoint = Checkpoint::load(folder.path("run/checkpoint.safetensors"));
    let epochs = checkpoint.unwrap().unwrap().history().unwrap().len() + 2;
    let train = format!("train job.toml --set train.epochs={epochs} --out");
    run(folder, ranks, &format!("{train} run --resume"));
    folder.run(&format!("{train} whole"));
    assert_same_weights(folder, "run", "whole");
}

#[test]
fn a_stop_file_ends_all_ranks() {
    let folder = uneven_job();
    let job = endless(&folder, 2);
    folder.write("STOPCAR", "");
    let output = job.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(INTERRUPTED));
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches("Stopped").count(), 1);
    assert_resumes(&folder, 3);
}

#[test]
fn every_rank_of_a_run_that_diverges_exits_with_its_status() {
    let folder = uneven_job();
    for rate in ["30", "1e200"] {
        let settings = format!("--set optimiser.kind=sgd --set optimiser.learning_rate={rate}");
        let line = format!("\"$0\" train job.toml --out {rate} {settings}; echo status $?");
        let mut command = launcher(3);
        command.args(["sh", "-c", &line, env!("CARGO_BIN_EXE_tritonia")]);
        let printed = succeeded(command.current_dir(folder.path("")).output().unwrap());
        assert_eq!(printed.matches(&format!("status {DIVERGED}")).count(), 3, "{printed}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_rank_ends_the_job_with_a_message() {
    let folder = uneven_job();
    let job = endless(&folder, 3);
    let tasks = fs::read_dir(format!("/proc/{}/task", job.id())).unwrap();
    let children = tasks.map(|task| fs::read_to_string(task.unwrap().path().join("children")));
    let ranks: String = children.map(Result::unwrap).collect();
    let kill = format!("kill -KILL {}", ranks.split_whitespace().last().unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    let message = complaint(job);
    assert!(message.contains("signal 9"), "{message}");
    assert_resumes(&folder, 2);
}

/// Runs itself again on three ranks, of which the first and the last form a communicator.
#[test]
fn a_caller_passes_a_communicator_of_its_own() {
    use mpi::topology::Color;
    use mpi::traits::{AsRaw, Communicator as _};

    if env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        let mut command = launcher(3);
        command.arg(env::current_exe().unwrap()).arg("a_caller_passes_a_communicator");
        assert_eq!(succeeded(command.output().unwrap()).matches("1 passed").count(), 3);
        return;
    }
    let universe = mpi::initialize().unwrap();
    let rank = universe.world().rank();
    let own = universe.world().split_by_color(Color::with_value(rank % 2)).unwrap();
    // SAFETY: `own` is a live intra-communicator.
    let part = unsafe { Mpi::from_fortran_handle(mpi::ffi::RSMPI_Comm_c2f(own.as_raw())) }.unwrap();
    let mut values = [f64::from(rank), 1.0];
    part.sum(&mut values).unwrap();
    assert_eq!(values, if rank == 1 { [1.0, 1.0] } else { [2.0, 2.0] });

    drop(Mpi::world().unwrap());
    assert!(!mpi::environment::is_finalized(), "MPI is the caller's to finalise");
}
