//! `tritonia::job` from Rust. Data in memory must give the bits that the command gets from files.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::{fs, io, thread};

use tritonia::formats::{Frame, read_xyz};
use tritonia::job::{Derivative, Event, Job, Picks, Predictor, Report, Runner, Value, convert};
use tritonia::train::{Ending, Progress, Stop};
use tritonia::{Error, ErrorKind, Result, Tensor, with_threads};

use crate::endings::DESIGN;
use crate::folder::{Folder, JOB, assert_close, random};

const DECAY: &str = "model.hidden = 6\ntrain = { points = 30, steps = 150, checkpoint_every = 50 }
    pde = { variables.x = [0, 1], fields = 'u', equation = 'u_x = -k*u', unknowns.k = 1 }";

fn with<const N: usize>(mut job: Job, keys: [(&str, Value); N]) -> Result<Job> {
    keys.into_iter().try_for_each(|(key, value)| job.set(key, value))?;
    Ok(job)
}

/// [`JOB`] on the arrays of [`Folder::with_regression`].
fn regression(folder: &Folder) -> Result<Job> {
    let [x, y] = ["x.npy", "y.npy"].map(|name| folder.array(name).into());
    with(Job::from_text(JOB)?, [("data.inputs", x), ("data.targets", y)])
}

fn assert_as_the_command(report: &Report, folder: &Folder, run: &str) -> Result<()> {
    let metrics = folder.bytes(&format!("{run}/metrics.json"));
    assert_eq!(report.metrics().to_json() + "\n", String::from_utf8_lossy(&metrics));
    assert_eq!(report.history().column("loss").unwrap(), folder.history(run, "loss"));
    for picture in report.pictures()? {
        assert!(picture.png() == folder.bytes(&format!("{run}/{}", picture.name())));
    }
    if report.design().is_none() {
        report.model().save(folder.path("own.safetensors"))?;
        assert!(
            folder.bytes("own.safetensors") == folder.bytes(&format!("{run}/model.safetensors"))
        );
    }
    Ok(())
}

#[test]
fn every_example_runs_on_another_thread() -> Result<()> {
    let mut count = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"))? {
        let path = entry?.path();
        if path.extension().is_none_or(|ending| ending != "toml") {
            continue;
        }
        let mut job = Job::from_file(&path)?;
        if path.ends_with("fashion_mnist.toml") {
            // Its files are not in the checkout.
            let (images, labels) = (random(0, [4, 28, 28]), Tensor::vector(&[0i64, 3, 9, 3]));
            for key in ["data", "data.test"] {
                job.set(&format!("{key}.inputs.file"), images.clone())?;
                job.set(&format!("{key}.targets.file"), labels.clone())?;
            }
            job.set("train.epochs", 2)?;
        } else if path.ends_with("inclusion.toml") {
            // Stages cannot follow its jump.
            job.set("pde.tolerance", 0.5)?;
        } else {
            job.set("optimiser", Value::table([("steps", 2.into())]))?;
            job.set("train.points", 50)?;
        }
        let report = thread::spawn(move || job.run()).join().unwrap()?;
        let steps = report.metrics().get("steps").unwrap();
        assert!(
            steps == 2.0 || steps > 2.0 && path.ends_with("inclusion.toml"),
            "{}",
            path.display()
        );
        assert!(report.metrics().get("loss").unwrap().is_finite() && report.folder().is_none());
        count += 1;
    }
    assert!(count >= 9);
    Ok(())
}

#[test]
fn arrays_stand_for_files_in_a_fit() -> Result<()> {
    let folder = Folder::with_regression();
    folder.save("w.npy", &random(1, [40]).exp());
    folder.save("groups.npy", &(random(2, [40]) * 4.0).floor());
    let array = |name: &str| Value::from(folder.array(&format!("{name}.npy")));
    let files = with(
        regression(&folder)?,
        [
            ("data.inputs.scaling", "standard".into()),
            ("data.inputs.columns", [3, 1].into()),
            ("data.weights", array("w")),
            ("data.groups", array("groups")),
            ("data.validation", 0.25.into()),
            ("data.test", Value::table([("inputs", array("x")), ("targets", array("y"))])),
            ("train.tensorboard", true.into()),
        ],
    )?;
    folder.train(
        "run",
        "data.inputs.scaling=standard data.inputs.columns=[3,1] \
         data.weights=w.npy data.groups=groups.npy data.validation=0.25 \
         data.test={inputs='x.npy',targets='y.npy'}",
    );
    assert_as_the_command(&files.run()?, &folder, "run")
}

#[test]
fn lists_of_arrays_stand_for_the_files_of_graphs() -> Result<()> {
    let folder = crate::graphs::molecules();
    folder.run("train apart.toml --out run");
    let mut job = Job::from_file(folder.path("apart.toml"))?;
    let parts = ["x", "edges", "features", "weights"];
    let list = |part| Value::from_iter((0..5).map(|n| folder.array(&format!("{part}{n}.npy"))));
    for (key, part) in ["inputs", "edges", "edge_features", "edge_weights"].iter().zip(parts) {
        job.set(&format!("data.{key}.file"), list(part))?;
    }
    let report = job.run()?;
    let predictor = Predictor::new(report.model().clone());
    let from_files = predictor.predict(parts.map(|part| folder.path(&format!("{part}*.npy"))))?;
    assert_close(&predictor.predict(parts.map(list))?.arrays()[0], &from_files.arrays()[0], 0.0);
    assert_as_the_command(&report, &folder, "run")
}

#[test]
fn frames_stand_for_xyz_files_and_a_potential_for_its_file() -> Result<()> {
    let folder = crate::potentials::folder();
    let printed = folder.run("train job.toml --out run");
    let [frames, test] = ["train.xyz", "test.xyz"].map(|name| read_xyz(folder.path(name)));
    let job = Job::from_file(folder.path("job.toml"))?;
    let job = with(job, [("data.frames", frames?.into()), ("data.test", test?.into())])?;
    let report = job.run()?;
    assert_as_the_command(&report, &folder, "run")?;
    assert!(report.notes().len() == 2 && printed.starts_with(&report.notes().join("\n")));
    let frames = read_xyz(folder.path("test.xyz"))?;
    let labelled = Predictor::new(report.model().clone()).predict([frames])?;
    folder.run("predict run/model.safetensors test.xyz -o energy.npy");
    let energies = labelled.frames().iter().map(|frame| frame.number("energy"));
    assert_eq!(energies.collect::<Result<Vec<_>>>()?, folder.array("energy.npy").to_vec::<f64>()?);

    let further = Value::table([("file", report.model().clone().into())]);
    let job = with(job, [("potential", further)])?;
    folder.run("train job.toml --out further --set potential={file='run/model.safetensors'}");
    assert_as_the_command(&job.run()?, &folder, "further")?;
    let unlabelled = vec![Frame::new(["H"], &[[0.0; 3]])?.with_cell([[0.0; 3]; 3], [true; 3])];
    let error = with(job, [("data.frames", unlabelled.into())])?.run().unwrap_err().to_string();
    assert!(error.contains("`data.frames`: frame 1"), "{error}");
    Ok(())
}

#[test]
fn arrays_stand_for_the_measurements_reference_and_domain_of_a_pde() -> Result<()> {
    let (folder, x) = (Folder::new(), Tensor::vector(&[0.0, 0.2, 0.5, 0.7, 1.0]));
    let (u, tags) = ((-2.0 * &x).exp(), ["left", "interior", "interior", "interior", "right"]);
    let matrix = Tensor::stack(&[x.clone(), u.clone()], 1);
    folder.save("u.npy", &matrix);
    folder.write("job.toml", DECAY);
    folder.write("mesh.csv", "x,tag\n0,left\n0.2,interior\n0.5,interior\n0.7,interior\n1,right\n");
    let job = with(
        Job::from_text(DECAY)?,
        [
            ("pde.data", Value::table([("u", u.into()), ("x", x.clone().into())])),
            ("pde.reference", matrix.into()),
            ("pde.domain", Value::table([("x", x.into()), ("tag", tags.into())])),
        ],
    )?;
    let report = job.run()?;
    folder.train(
        "run",
        "pde.data=u.npy pde.reference=u.npy \
         pde.domain=mesh.csv",
    );
    assert_eq!(report.pictures()?.len(), 5);
    assert_as_the_command(&report, &folder, "run")
}

#[test]
fn a_model_in_memory_is_designed_with_and_gives_its_weights() -> Result<()> {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first");
    folder.write("design.toml", DESIGN);
    folder.run("train design.toml --out run");
    let model = Value::from(folder.model("first"));
    let keys =
        [("model.file", model.clone()), ("inverse_design.target", Tensor::vector(&[2.0]).into())];
    let report = with(Job::from_text(DESIGN)?, keys)?.run()?;
    assert_as_the_command(&report, &folder, "run")?;
    assert_close(report.design().unwrap(), &folder.array("run/design.npy"), 0.0);
    assert_close(report.prediction().unwrap(), &folder.array("run/prediction.npy"), 0.0);

    folder.run("train job.toml --out second --set model.weights=first/model.safetensors");
    let report = with(regression(&folder)?, [("model.weights", model)])?.run()?;
    assert_as_the_command(&report, &folder, "second")
}

#[test]
fn each_kind_of_job_stops_at_a_flag_and_resumes() -> Result<()> {
    let folder = Folder::with_regression();
    let fit = regression(&folder)?;
    let design = [("model.file", fit.run()?.model().clone().into())];
    let pde = [("pde.data", Tensor::matrix(&[[0.0, 1.0], [1.0, 0.2]]).into())];
    let jobs = [fit, with(Job::from_text(DESIGN)?, design)?, with(Job::from_text(DECAY)?, pde)?];
    for (number, job) in jobs.iter().enumerate() {
        let (flag, run) = (Arc::new(AtomicBool::new(false)), folder.path(&number.to_string()));
        let runner = Runner::new().folder(&run).stop(Stop::new().flag(Arc::clone(&flag)));
        let ask = move |_: &mut Progress| {
            flag.store(true, Ordering::Relaxed);
            Ok(())
        };
        let (cut, whole) = (runner.callback(ask).run(job)?, job.run()?);
        assert!(cut.ending() == Ending::Interrupted && cut.has_checkpoint());
        assert!(cut.metrics().get("steps") < whole.metrics().get("steps"));
        let resumed = Runner::new().folder(&run).resume(true).run(job)?;
        assert_eq!(resumed.metrics().to_json(), whole.metrics().to_json());
        assert_eq!(resumed.folder(), Some(&*run));
    }
    Ok(())
}

#[test]
fn an_observer_sees_the_run_and_a_callback_s_error_comes_back() -> Result<()> {
    let folder = Folder::with_regression();
    let (job, (sender, events)) = (regression(&folder)?, mpsc::channel());
    let runner = Runner::new().folder(folder.path("run")).observer(move |event| {
        let name = format!("{event:?}");
        sender.send(name.split('(').next().unwrap().to_owned()).unwrap();
        if let Event::Measured(metrics) = event {
            metrics.push("own", 7);
        }
        Ok(())
    });
    assert_eq!(runner.observer(|_| Ok(())).run(&job)?.metrics().get("own"), Some(7.0));
    assert_eq!(Vec::from_iter(events), ["Started", "Measured", "Saved", "Note"]);
    assert_eq!(folder.metric("run", "own"), 7.0);

    let fails = |_: &mut Progress| Err(Error::external(io::Error::other("mine")));
    let runner = Runner::new().folder(folder.path("run")).overwrite(true).callback(fails);
    let error = runner.run(&job).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::External);
    assert!(std::error::Error::source(&error).unwrap().is::<io::Error>());
    Ok(())
}

#[test]
fn mistakes_in_values_name_their_key() -> Result<()> {
    let folder = Folder::with_regression();
    let (job, x) = (regression(&folder)?, Value::from(folder.array("x.npy")));
    assert_eq!(Runner::new().dry_run(&job)? + "\n", folder.run("train job.toml --dry-run"));
    let cases = [
        ("train.epochs", x.clone(), "`train.epochs` must be a whole number, not an array"),
        ("data.inputs.array", "x".into(), "`data.inputs.array` cannot be used with an array in"),
        ("data.inputs.file", [x.clone(), "x.npy".into()].into(), "`data.inputs.file.1` must be"),
        ("data.inputs", Value::table([("x", x)]), "`data.inputs` must be one array"),
        ("data.targets", random(0, [39, 1]).into(), "`data.targets`"),
        ("data.targets", random(0, [0, 1]).into(), "`data.targets`"),
        ("data.inputs", Tensor::scalar(1.0, tritonia::DType::F64).into(), "`data.inputs`"),
    ];
    for (key, value, words) in cases {
        let error = with(job.clone(), [(key, value)])?.run().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(Job::from_value(3.into()).is_err());
    assert_eq!(Runner::new().resume(true).run(&job).unwrap_err().kind(), ErrorKind::Argument);
    Ok(())
}

#[test]
fn a_predictor_takes_arrays_as_it_takes_files() -> Result<()> {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out run --set data.inputs.columns=[3,1]");
    let predictor = Predictor::load(folder.path("run/model.safetensors"))?.batch_size(7);
    let (x, y) = (folder.array("x.npy"), folder.array("y.npy"));
    let from_file = predictor.predict([folder.path("x.npy")])?;
    assert_close(&predictor.predict([x.clone()])?.arrays()[0], &from_file.arrays()[0], 0.0);
    folder.run("grad run/model.safetensors x.npy --upstream y.npy --batch-size 7 -o g.npy");
    let slopes = predictor.grad([x.clone()], &Derivative::new().upstream(y))?;
    assert_close(&slopes.arrays()[0], &folder.array("g.npy"), 0.0);
    assert!(predictor.predict([1e6 * x])?.warnings()[0].starts_with("input 1: "));
    assert_eq!(predictor.predict([3]).unwrap_err().kind(), ErrorKind::Argument);

    let (solution, x) = (Job::from_text(DECAY)?.run()?, Tensor::matrix(&[[0.2], [0.7]]));
    let of = |text| Predictor::new(solution.model().clone()).expressions([text]);
    let slopes = of("u_x").grad([x.clone()], &Derivative::new())?;
    assert_close(&slopes.arrays()[0], &of("u_xx").predict([x])?.arrays()[0], 1e-12);
    Ok(())
}

#[test]
fn no_call_replaces_its_own_input() -> Result<()> {
    let folder = Folder::with_regression();
    let path = |name| folder.path(name);
    let keeps = |name, call: &dyn Fn() -> Result<()>| {
        let before = folder.bytes(name);
        let message = call().unwrap_err().to_string();
        assert!(message.contains("this input would be lost"), "{name}: {message}");
        assert!(folder.bytes(name) == before, "{name}");
    };
    let run = |job: &Job| Runner::new().folder(path("")).overwrite(true).run(job).map(drop);
    folder.write("metrics.json", JOB);
    keeps("metrics.json", &|| run(&Job::from_file(path("metrics.json"))?));
    let job = Job::from_file(path("job.toml"))?;
    run(&job)?;
    let further = with(job.clone(), [("model.weights", path("model.safetensors").into())])?;
    keeps("model.safetensors", &|| run(&further));
    // The second of two samples is read on another thread.
    ["a.csv", "history.csv"].iter().for_each(|name| folder.write(name, "1,2,3\n"));
    let samples = with(job, [("data.inputs", "*.csv".into())])?;
    keeps("history.csv", &|| with_threads(2, || run(&samples)));

    keeps("x.npy", &|| convert(path("x.npy"), path("x.npy"), &Picks::new().columns("1")));
    let predictor = Predictor::load(path("model.safetensors"))?;
    let prediction = predictor.predict([path("x.npy")])?;
    for name in ["x.npy", "model.safetensors"] {
        keeps(name, &|| prediction.save(&[path(name)]));
        let predictor = predictor.clone().destinations([path(name)]);
        keeps(name, &|| predictor.predict([path("x.npy")]).map(drop));
    }
    // What one call has read, the next may replace.
    convert(path("a.csv"), path("x.npy"), &Picks::new())?;
    prediction.save(&[path("a.csv")])
}

#[test]
fn two_jobs_at_once_each_guard_their_own_files() -> Result<()> {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first");
    let weights = [("model.weights", "first/model.safetensors".into())];
    let job = with(Job::from_file(folder.path("job.toml"))?, weights)?;
    let runner = |out| Runner::new().folder(folder.path(out)).overwrite(true);
    let (to_main, started) = mpsc::channel();
    let (to_other, refused) = mpsc::channel::<()>();
    let waiting = runner("second").observer(move |event| {
        if let Event::Started = event {
            to_main.send(()).unwrap();
            let _ = refused.recv();
        }
        Ok(())
    });
    thread::scope(|scope| {
        let (other, to_other) = (scope.spawn(|| waiting.run(&job)), to_other);
        started.recv().unwrap();
        assert!(runner("first").run(&job).unwrap_err().to_string().contains("would be lost"));
        // This replaces a file that only the other job has read.
        runner("first").run(&regression(&folder)?)?;
        drop(to_other);
        other.join().unwrap().map(|report| assert!(report.ending().is_usable()))
    })
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_serves_a_whole_run_and_the_next_reads_it_anew() -> Result<()> {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = io::pipe()?;
    writer.write_all(b"x,y\n1,2\n3,4\n")?;
    drop(writer);
    let source =
        |name| format!("{{ file = '/dev/fd/{}', columns = '{name}' }}", reader.as_raw_fd());
    let data = format!("data.inputs = {}\ndata.targets = {}", source("x"), source("y"));
    let job =
        Job::from_text(&format!("{data}\nmodel.layers = {{ kind = 'linear', outputs = 1 }}"))?;
    assert!(job.run()?.ending().is_usable());
    assert!(job.run().unwrap_err().to_string().contains("/dev/fd"));
    Ok(())
}
