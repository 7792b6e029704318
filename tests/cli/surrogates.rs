//! Windows of time steps, rollouts, inputs that all samples share, and missing inputs.

use tritonia::formats::{ReadOptions, read_array};
use tritonia::{DType, Tensor};
use tritonia_io::formats::variables::{Labelled, write_netcdf};

use crate::folder::{Folder, assert_close, random};

/// One linear layer can learn the [`oscillator`] exactly.
const JOB: &str = r#"dtype = "f64"
[data]
inputs = [
    { name = "state", file = "run.nc", array = ["u", "v"], scaling = "standard" },
    { name = "push", file = "run.nc", array = "f" },
    { name = "depth", file = "run.nc", array = "depth", shared = true },
]
windows = {}
[model]
layers = [{ kind = "concat", from = ["state", "push", "depth"] }, { kind = "conv", outputs = 2, size = 1 }]
[optimiser]
kind = "bfgs"
epochs = 150
"#;

const DEPTH: [f64; 3] = [0.5, f64::NAN, -1.0];

/// A forced rotation in each of three cells, of which one is land: `[steps, (u, v, f), cells]`.
fn oscillator(seed: u64, steps: usize) -> Tensor {
    let (depth, pushes) = (Tensor::vector(&DEPTH), random(seed, [steps, 3]));
    let (mut u, mut v, mut all) = (&depth * 0.0 + 1.0, &depth * seed as f64, Vec::new());
    for step in 0..steps as isize {
        all.push(Tensor::stack([&u, &v, &pushes.at(0, step)], 0));
        (u, v) = (&u * 0.8 - &v * 0.5 + pushes.at(0, step), u * 0.5 + v * 0.8 + &depth);
    }
    Tensor::stack(&all, 0)
}

fn save(
    folder: &Folder,
    name: &str,
    fields: &Tensor,
    times: impl IntoIterator<Item = i32>,
    unit: &str,
) {
    let variable = |name: &str, axes: &[&str], values| Labelled {
        axes: axes.iter().map(|&own| own.into()).collect(),
        attributes: vec![("units".into(), if name == "u" { unit } else { "s" }.into())],
        ..Labelled::plain(name, values)
    };
    let times = Tensor::vector(&Vec::from_iter(times.into_iter().map(f64::from)));
    let mut all =
        vec![variable("time", &["time"], times), variable("depth", &["x"], Tensor::vector(&DEPTH))];
    all.extend(
        (0..)
            .zip(["u", "v", "f"])
            .map(|(at, name)| variable(name, &["time", "x"], fields.at(1, at))),
    );
    let mut bytes = Vec::new();
    write_netcdf(&mut bytes, &all).unwrap();
    folder.write(name, bytes);
}

fn with_run(steps: usize) -> (Folder, Tensor) {
    let (folder, fields) = (Folder::with_job(JOB), oscillator(1, steps));
    save(&folder, "run.nc", &fields, 0..steps as i32, "m");
    (folder, fields)
}

/// With land as 1000, so that it compares.
#[track_caller]
fn assert_fields(found: &Tensor, wanted: &Tensor) {
    let [found, wanted] = [found, wanted].map(|own| own.is_finite().select(own, 1000.0));
    assert_close(&found, &wanted, 1e-4);
}

/// The first time steps of the held-out windows, by their parts.
fn held_out(folder: &Folder, part: &str) -> Vec<usize> {
    let table = String::from_utf8(folder.bytes("run/held_out_samples.csv")).unwrap();
    let rows = table.lines().filter_map(|row| row.strip_prefix(part)?.split(',').nth(1));
    rows.map(|sample| sample.parse().unwrap()).collect()
}

#[test]
fn a_rollout_follows_the_simulation_and_keeps_its_land() {
    let (folder, fields) = with_run(60);
    let cases = [
        ("", 1),
        ("data.windows.rollout=3 data.memory_gb=0", 1),
        ("data.windows.rollout=2 data.windows.history=2 data.windows.increment=false", 2),
        // Past the length that is unrolled, from the model before.
        (
            "data.windows={rollout=10,history=2} model={file='before.safetensors'} optimiser.epochs=3",
            2,
        ),
    ];
    for (settings, history) in cases {
        folder.train("run", settings);
        let wanted = fields.slice(0, 5 + history..35 + history).slice(1, ..2);
        assert_fields(&folder.predict("run.nc --steps 30 --start 5"), &wanted);
        assert_fields(
            &folder.predict("run.nc").slice(0, ..-1),
            &fields.slice(0, history..).slice(1, ..2),
        );
        folder.write("before.safetensors", folder.bytes("run/model.safetensors"));
    }
    folder.run("predict run/model.safetensors run.nc --steps 4 --start 55 -o out.nc");
    let read = |name| read_array(folder.path("out.nc"), &ReadOptions::new().array(name)).unwrap();
    assert_eq!(read("time").to_vec::<f64>().unwrap(), [57.0, 58.0, 59.0, 60.0]);
    assert_fields(&read("v").slice(0, ..3), &fields.slice(0, 57..).at(1, 1));

    let predict = "predict run/model.safetensors -o out.npy";
    folder.refuses(&format!("{predict} run.nc --steps 5 --start 55"), &["55 to 60 of input 2"]);
    save(&folder, "cm.nc", &fields, 0..60, "cm");
    folder.refuses(&format!("{predict} cm.nc"), &["`u [cm]` is in cm", "convert it to m"]);
    folder.refuses(&format!("{predict} run.nc --array v,u"), &["in that order"]);
    folder.refuses_settings("model={file='before.safetensors'}", &["history = 2"]);
}

#[test]
fn the_loss_of_a_rollout_is_that_of_its_predictions() {
    let (folder, fields) = with_run(11);
    for steps in [4, 9] {
        let settings = format!(
            "data.windows={{rollout={steps},stride=20}} data.validation={{inputs=['run.nc','run.nc','run.nc']}} \
             optimiser={{learning_rate=1e-3}} train.metrics={{kind='mse',per_variable=true}}"
        );
        folder.train("run", &settings);
        folder
            .command(&format!("predict run/model.safetensors run.nc --steps {steps} -o p.npy"))
            .output()
            .unwrap();
        let errors = (folder.array("p.npy") - fields.slice(0, 1..=steps).slice(1, ..2)).square();
        let at_sea = errors.take(2, &Tensor::vector(&[0i64, 2]));
        for (name, wanted) in [("mse", at_sea.mean()), ("mse_v", at_sea.at(1, 1).mean())] {
            let found = folder.metric("run", &format!("validation_{name}"));
            assert!(
                (found / wanted.item().unwrap() - 1.0).abs() < 1e-9,
                "{name}: {found}, {wanted}"
            );
        }
    }
}

#[test]
fn held_out_windows_share_no_time_step_with_the_others() {
    let (folder, _) = with_run(40);
    let brief = "data.windows.rollout=3 optimiser.epochs=1 train.batch_size=1";
    folder.train("run", &format!("{brief} data.validation=0.25 data.test=0.25 optimiser.kind=sgd"));
    assert_eq!(held_out(&folder, "test"), Vec::from_iter(30..37));
    assert_eq!(held_out(&folder, "validation"), Vec::from_iter(20..27));
    assert_eq!(folder.metric("run", "steps"), 17.0);

    folder.train("run", &format!("{brief} data.folds=2"));
    assert_eq!(held_out(&folder, "fold 2"), Vec::from_iter(20..37));
    folder.refuses_settings(
        &format!("{brief} data.validation=0.05"),
        &["0 held out", "a window has 4"],
    );
}

#[test]
fn files_join_while_their_time_goes_on() {
    let folder = Folder::with_job(JOB.replace("run.nc", "part_*.nc"));
    let (first, second) = (oscillator(1, 30), oscillator(2, 20));
    save(&folder, "part_9.nc", &first.slice(0, ..12), 0..12, "m");
    // Two steps are lost, and then a run starts afresh.
    let rest = Tensor::concat([&first.slice(0, 12..20), &first.slice(0, 22..)], 0);
    save(&folder, "part_10.nc", &rest, (12..20).chain(22..30), "m");
    save(&folder, "part_11.nc", &second, 0..20, "m");
    let printed = folder.run("train job.toml --out run --set data.validation=0.4");
    assert!(
        printed.contains("45 windows in 48 time steps of 2 runs") && printed.contains("step 20"),
        "{printed}"
    );
    assert_eq!(held_out(&folder, "validation"), Vec::from_iter(28..47));
    let wanted = [&first, &second].map(|run| run.slice(0, 9..15).slice(1, ..2));
    let found = folder.predict("part_9.nc part_10.nc part_11.nc part_11.nc --steps 6 --start 8");
    assert_fields(&found, &Tensor::stack([&wanted[0], &wanted[1], &wanted[1]], 0));

    save(&folder, "part_12.nc", &second, 0..20, "cm");
    folder.refuses_settings("", &["part_12.nc", "u [cm]", "part_9.nc"]);
}

#[test]
fn forcings_are_read_at_the_time_of_the_state() {
    let (folder, fields) = with_run(40);
    folder.train("run", "");
    save(&folder, "now.nc", &fields.slice(0, 10..11), 10..11, "m");
    let wanted = fields.slice(0, 11..16).slice(1, ..2);
    assert_fields(&folder.predict("now.nc run.nc run.nc --steps 5"), &wanted);

    let predict = "predict run/model.safetensors -o out.npy";
    save(&folder, "late.nc", &fields, 100..140, "m");
    folder.refuses(&format!("{predict} run.nc late.nc run.nc --steps 2"), &["at 0 s", "is 100 s"]);
    folder.refuses_settings("data.inputs.1.file=late.nc", &["input 2 is at 100 s", "at 0 s"]);
    save(&folder, "slow.nc", &fields, (0..80).step_by(2), "m");
    folder.refuses(&format!("{predict} slow.nc"), &["2 s apart", "1 s in training"]);
    folder.refuses_settings("data.inputs.1.file=slow.nc", &["2 s apart", "1 s in input 1"]);
    folder.refuses_settings(
        "data.validation={inputs=['slow.nc','slow.nc','run.nc']}",
        &["2 s apart"],
    );
}

#[test]
fn axes_that_lie_another_way_are_refused() {
    let folder = Folder::with_job(
        "data = { inputs = { file = 'a*.nc', array = ['t', 'p'] }, targets = { file = 'a*.nc', array = ['p'] } }\n\
         model.layers = { kind = 'conv', outputs = 1, size = 1 }",
    );
    let save = |name: &str, levels: [f64; 2], y: [f64; 2], [first, second]: [&str; 2]| {
        let variable = |name: &str, axes: &[&str], values| Labelled {
            axes: axes.iter().map(|&own| own.into()).collect(),
            ..Labelled::plain(name, values)
        };
        let all = [
            variable("level", &["level"], Tensor::vector(&levels)),
            variable("y", &["y"], Tensor::vector(&y)),
            variable("t", &["time", "level", first, second], random(0, [3, 2, 2, 2])),
            variable("p", &["time", first, second], random(1, [3, 2, 2])),
        ];
        let mut bytes = Vec::new();
        write_netcdf(&mut bytes, &all).unwrap();
        folder.write(name, bytes);
    };
    let (levels, y, order) = ([850.0, 500.0], [0.0, 1.0], ["y", "x"]);
    save("a.nc", levels, y, order);
    folder.train("run", "");
    save("moved.nc", levels, [5.0, 6.0], order);
    assert_close(&folder.predict("moved.nc"), &folder.predict("a.nc"), 0.0);
    folder.refuses_settings("data.targets.file=moved.nc", &["from 5 to 6", "0 to 1 in"]);
    for (levels, y, order, words) in [
        ([500.0, 850.0], y, order, "[500.0, 850.0], but [850.0, 500.0]"),
        (levels, [1.0, 0.0], order, "from 1 to 0, but from 0 to 1"),
        (levels, y, ["x", "y"], "x, y, but y, x"),
    ] {
        save("a2.nc", levels, y, order);
        folder.refuses("predict run/model.safetensors a2.nc -o out.npy", &[words, "in training"]);
        folder.refuses_settings("", &[words, "a2.nc"]);
    }
}

#[test]
fn runs_come_from_an_axis_from_files_or_from_labels() {
    let folder = Folder::with_job(
        "dtype = 'f64'\nmodel.layers = { kind = 'linear', outputs = 1 }\noptimiser = { kind = 'bfgs', epochs = 30 }",
    );
    let decay = Tensor::vector(&Vec::from_iter((0..8).map(|step| 0.5f64.powi(step))));
    let runs = (random(0, [4, 1]) * decay).unsqueeze(2);
    folder.save("all.npy", &runs);
    (0..4).for_each(|run| folder.save(&format!("one_{run}.npy"), &runs.at(0, run)));
    let rows = runs.to_vec::<f64>().unwrap().into_iter().enumerate();
    folder.write(
        "all.csv",
        rows.fold("run,u\n".to_owned(), |all, (at, u)| all + &format!("r{},{u}\n", at / 8)),
    );
    for data in [
        "inputs='all.npy',windows={every=2,runs=true}",
        "inputs='one_*.npy',windows={every=2}",
        "inputs={file='all.csv',columns='u'},windows={every=2},groups={file='all.csv',columns='run'}",
    ] {
        folder.train("run", &format!("data={{{data},validation=0.25}}"));
        let held = held_out(&folder, "validation");
        assert!(held.len() == 6 && held[0].is_multiple_of(8) && held[5] == held[0] + 5, "{held:?}");
        assert!(folder.metric("run", "validation_loss") < 1e-12, "{data}");
    }
    folder.save("later.npy", &(&runs * 3.0));
    folder.train(
        "run",
        "data={inputs='all.npy',targets='later.npy',windows={runs=true,history=2,lead=2}}",
    );
    assert_close(
        &folder.predict("all.npy").slice(0, ..5),
        &(runs.at(0, 0).slice(0, 3..) * 3.0),
        1e-6,
    );
    folder.refuses("predict run/model.safetensors all.npy --steps 2 -o a.npy", &["its own input"]);
}

#[test]
fn a_deeponet_takes_one_set_of_points_for_all_samples() {
    let folder = Folder::with_job(
        r#"data = { inputs = [{ file = "u.npy", name = "u" }, { file = "y.npy", name = "y" }], targets = "g.npy" }
        model.layers = { kind = "deep_onet", from = ["u", "y"], outputs = 1, branch = [6], trunk = [6, 4] }
        train.epochs = 5"#,
    );
    let (points, targets) = (random(1, [7, 1]), random(2, [12, 7]));
    folder.save("u.npy", &random(0, [12, 5]));
    folder.save("y.npy", &points);
    folder.save("g.npy", &targets);
    folder.save("one.npy", &points.unsqueeze(0));
    folder.save("each.npy", &points.broadcast_to([12, 7, 1]));
    folder.train("run", "data.inputs.1.file=each.npy");
    let wanted = folder.predict("u.npy each.npy");
    assert_eq!(wanted.shape(), [12, 7]);
    assert_close(&folder.predict("u.npy one.npy"), &wanted, 0.0);
    for settings in ["", "data.inputs.1.file=one.npy", "data.inputs.1.shared=true"] {
        folder.train("run", settings);
        assert_close(&folder.predict("u.npy y.npy"), &wanted, 1e-5);
    }
    folder.save("fewer.npy", &points.slice(0, ..3));
    assert_close(&folder.predict("u.npy fewer.npy"), &wanted.slice(1, ..3), 1e-5);
    folder.train("further", "model={file='run/model.safetensors'}");
}

#[test]
fn missing_inputs_are_filled_or_flagged() {
    let folder = Folder::with_job(
        r#"dtype = "f64"
        data.inputs = { file = "a.csv", columns = ["a", "b"], scaling = "standard", missing = "flag" }
        data.targets = { file = "a.csv", columns = "y" }
        model.layers = { kind = "linear", outputs = 1 }
        optimiser = { kind = "bfgs", epochs = 60 }"#,
    );
    // A missing `b` adds 10, and its mean is 2.
    folder.write("a.csv", "a,b,y\n0,1,1\n1,3,4\n2,,12\n3,1,4\n4,n/a,14\n5,3,8\n");
    folder.write("new.csv", "a,b\n1,\n1,2\n");
    folder.train("run", "");
    assert_close(&folder.predict("new.csv"), &Tensor::matrix(&[[11.0], [3.0]]), 1e-6);
    folder.train("run", "data.inputs.missing=fill");
    let filled = folder.predict("new.csv");
    assert_close(&filled.at(0, 0), &filled.at(0, 1), 1e-12);
    folder.refuses_settings("data.inputs={file='a.csv',columns=['a','b']}", &["row 4", "empty"]);
}

#[test]
fn a_unet_takes_grids_of_any_size_and_wraps_around() {
    let folder = Folder::with_job(
        "data = { inputs = 'x.npy', targets = 'x.npy' }\n\
         model.layers = { kind = 'unet', outputs = 2, width = 3, periodic = true }",
    );
    for (trained, other) in [(&[9][..], &[12][..]), (&[5, 8], &[3, 8]), (&[4, 3, 5], &[2, 7, 4])] {
        folder.save("x.npy", &(random(0, [&[3, 2], trained].concat()) * 3.0));
        folder.train("run", "");
        let x = random(1, [&[2, 2], other].concat()).cast(DType::F32);
        let shifted = |x: &Tensor| Tensor::concat([&x.slice(-1, -4..), &x.slice(-1, ..-4)], -1);
        folder.save("a.npy", &x);
        folder.save("b.npy", &shifted(&x));
        assert_close(&folder.predict("b.npy"), &shifted(&folder.predict("a.npy")), 1e-6);
    }
    folder.refuses_settings("model.layers.periodic=[true,false]", &["2 flags", "3 axes"]);
}
