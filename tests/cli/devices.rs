//! The choice of a device, and whole jobs on the one that `TRITONIA_TEST_DEVICE` names.

use tritonia::optim::{Adam, Optimiser};
use tritonia::physics::atoms::{Cell, Objective, Painn, Potential, RadialBasis, Structure};
use tritonia::{DType, Result, Rng, Tensor, with_device};
use tritonia_core::internal::counted;
use tritonia_testing::device_test;

use crate::folder::{Folder, UNCONVERGED, assert_close, flags};
use crate::potentials;

fn device() -> String {
    std::env::var("TRITONIA_TEST_DEVICE").unwrap()
}

/// Runs a command on the device, with a cache in the folder. A plug-in may log what it likes.
#[track_caller]
fn on_device(folder: &Folder, line: &str) -> String {
    let mut command = folder.command(&format!("{line} --device {}", device()));
    let output = command.env("TRITONIA_CACHE", "cache").output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Trains `job.toml` into `run` on the CPU, and into `there` on the device.
#[track_caller]
fn assert_same_end(folder: &Folder, settings: &str, metrics: &[&str], tolerance: f64) {
    folder.train("run", settings);
    on_device(folder, &format!("train job.toml --overwrite --out there{}", flags(settings)));
    for name in metrics {
        let [found, expected] = ["there", "run"].map(|run| folder.metric(run, name));
        assert!(
            (found - expected).abs() <= tolerance * expected.abs(),
            "{name}: {found}, not {expected}"
        );
    }
}

#[test]
fn a_device_that_is_not_there_is_an_error_and_no_run() {
    let folder = Folder::with_regression();
    let refusal = |flag: &str, variables: &[(&str, &str)]| {
        let mut command = folder.command(&format!("train job.toml --out run {flag}"));
        let output = command
            .env_remove("TRITONIA_PJRT_PLUGIN")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(!output.status.success() && !folder.path("run").exists());
        String::from_utf8(output.stderr).unwrap()
    };
    for (flag, variable, words) in [
        ("--device gpu", ("PATH", ""), "cpu, cuda or xla, not `gpu`"),
        ("", ("TRITONIA_DEVICE", "tpu"), "TRITONIA_DEVICE: a device is"),
        ("--device cuda", ("PATH", ""), "pip install 'tritonia[cuda]'"),
        ("", ("TRITONIA_DEVICE", "xla"), "set TRITONIA_PJRT_PLUGIN"),
        ("--device xla", ("TRITONIA_PJRT_PLUGIN", "none.so"), "none.so, which is no file"),
        ("--device xla", ("TRITONIA_PJRT_PLUGIN", "x.npy"), "x.npy"),
    ] {
        let message = refusal(flag, &[variable]);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn stablehlo_has_the_lengths_that_are_asked_for() {
    let folder = Folder::with_regression();
    folder.train("run", "");
    folder.run("convert run/model.safetensors a.mlir --length batch=5");
    let text = String::from_utf8(folder.bytes("a.mlir")).unwrap();
    assert!(text.contains("tensor<5x3xf64>) -> (tensor<5x1xf64>"), "{text}");
    folder.refuses("convert run/model.safetensors b.mlir --length btch=5", &["`btch`", "`batch`"]);
    folder
        .refuses("convert run/model.safetensors b.onnx --length batch=5", &["only an .mlir file"]);
}

#[device_test]
fn a_data_job_ends_as_on_the_cpu_and_resumes_on_either() {
    let (folder, settings) = (Folder::with_regression(), "data.validation=0.15 train.epochs=4");
    assert_same_end(&folder, settings, &["loss", "validation_loss"], 1e-11);
    let expected = folder.predict("x.npy");
    on_device(&folder, "predict there/model.safetensors x.npy -o there.npy");
    assert_close(&folder.array("there.npy"), &expected, 1e-11);

    let train = "train job.toml --out run --set data.validation=0.15 --set train.epochs";
    on_device(&folder, &format!("{train}=1 --overwrite"));
    folder.run(&format!("{train}=3 --resume"));
    on_device(&folder, &format!("{train}=4 --resume"));
    assert_close(&folder.predict("x.npy"), &expected, 1e-11);
}

#[cfg(unix)]
#[device_test]
fn a_second_run_finds_its_programs_on_disk() {
    use std::os::unix::fs::DirEntryExt;
    let folder = Folder::with_regression();
    // A program that is compiled again gets a new file.
    let files_after_a_run = || {
        on_device(&folder, "train job.toml --out run --overwrite");
        let files = std::fs::read_dir(folder.path("cache/programs")).unwrap();
        std::collections::BTreeSet::from_iter(files.map(|file| file.unwrap().ino()))
    };
    let (first, loss) = (files_after_a_run(), folder.metric("run", "loss"));
    assert!(!first.is_empty() && files_after_a_run() == first);
    assert!((folder.metric("run", "loss") / loss - 1.0).abs() < 1e-12);
}

#[device_test]
fn a_pde_job_ends_as_on_the_cpu() {
    let folder = Folder::with_job(
        r#"[pde]
        variables.x = [0, 1]
        fields = ["u"]
        equation = "u_xx + u*u_x = sin(3*x)*(3*cos(3*x) - 9)"
        conditions = [{ on = "x_min", equation = "u = 0" }, { on = "x_max", equation = "u = sin(3)" }]"#,
    );
    folder.save("x.npy", &Tensor::linspace(0.0, 1.0, 7, DType::F64).unsqueeze(1));
    assert_same_end(&folder, "", &["parameters", "steps"], 0.0);
    assert_close(
        &folder.result("predict there/model.safetensors x.npy"),
        &folder.predict("x.npy"),
        1e-11,
    );

    // So few steps leave it unconverged.
    let train = format!("train job.toml{}", flags("dtype=f64 optimiser.kind=adam train.steps=30"));
    for (run, device) in [("brief", "cpu"), ("brief_there", &*device())] {
        let mut command = folder.command(&format!("{train} --out {run} --device {device}"));
        let output = command.env("TRITONIA_CACHE", "cache").output().unwrap();
        assert_eq!(output.status.code(), Some(UNCONVERGED), "{output:?}");
    }
    let [found, expected] = ["brief_there", "brief"].map(|run| folder.metric(run, "loss"));
    assert!((found / expected - 1.0).abs() < 1e-9, "{found}, not {expected}");
}

#[device_test]
fn a_potential_ends_as_on_the_cpu() {
    let (folder, metrics) =
        (potentials::folder(), ["loss", "test_energy_rmse", "test_force_rmse", "test_stress_rmse"]);
    assert_same_end(&folder, "dtype=f64 optimiser.kind=adam", &metrics, 1e-9);
}

#[device_test]
fn an_epoch_over_frames_of_all_sizes_compiles_few_programs() -> Result<()> {
    let mut rng = Rng::new(0);
    let frame = |atoms: usize| {
        let (side, spacing) = ((atoms as f64).cbrt().ceil() as usize, 1.7 + rng.fraction());
        let site = |at: usize| {
            [at % side, at / side % side, at / side / side]
                .map(|own| (own as f64 + 0.2 * rng.fraction()) * spacing)
        };
        let cell = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
            .map(|row| row.map(|own| own * side as f64 * spacing));
        let frame = Structure::new(vec![1; atoms], Vec::from_iter((0..atoms).map(site)))?;
        frame
            .with_cell(Cell::new(cell, [true; 3])?)
            .with_energy(-(atoms as f64))?
            .with_forces(vec![[0.1; 3]; atoms])
    };
    let frames = (1..=300).step_by(2).map(frame).collect::<Result<Vec<_>>>()?;
    for batch_size in [1, 4] {
        let trained = || {
            let mut potential = Potential::new(
                &Painn::new(RadialBasis::bessel(3.0, 6)?).features(8).layers(1),
                &frames,
                DType::F64,
                &mut Rng::new(1),
            )?;
            let objective =
                Objective::new().energy(1.0, tritonia::loss::Mse).forces(1.0, tritonia::loss::Mse);
            let mut trainer =
                objective.trainer(Optimiser::new(Adam::new(), 1e-3)).batch_size(batch_size);
            let data = potential.dataset(frames.clone())?;
            Ok(trainer.fit(&mut potential, &data)?.history().last("loss").unwrap())
        };
        let (found, counts) = counted(|| with_device(device().parse()?, trained));
        println!("{} programs for batches of {batch_size}", counts.programs);
        assert!((found? / trained()? - 1.0).abs() < 1e-9 && counts.programs <= 8, "{counts:?}");
    }
    Ok(())
}
