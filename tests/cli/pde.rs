//! Jobs that solve differential equations.

use std::f64::consts::PI;
use std::path::Path;

use tritonia::Tensor;

use crate::folder::{Folder, UNCONVERGED, assert_close, ended, shared};
use crate::resuming::{assert_same_results, interrupted, started};

/// `T = x^2 + 2 t`. The field and a variable differ only in their letter case.
const HEAT: &str = r#"[pde]
variables = { x = [0, 1], t = [0, 2] }
constants = { k = 1, K = 2 }
fields.T = "x^2 + t*N"
equation = "T_t = k*T_xx"
conditions = [{ on = ["x_min", "x_max"], equation = "T = x^2 + K*t", points = 20 }]
[model]
hidden = 6
[train]
points = 100
resample_every = 20
steps = 100
"#;

fn archive(folder: &Folder, name: &str, arrays: &[(&str, &Tensor)]) {
    let mut archive = zip::ZipWriter::new(std::fs::File::create(folder.path(name)).unwrap());
    for (name, array) in arrays {
        folder.save("member.npy", array);
        let options = zip::write::SimpleFileOptions::default();
        archive.start_file(format!("{name}.npy"), options).unwrap();
        std::io::Write::write_all(&mut archive, &folder.bytes("member.npy")).unwrap();
    }
    archive.finish().unwrap();
}

/// Runs an example with these settings into the folder `run`.
fn example(name: &str, settings: &[&str], status: i32) -> Folder {
    let job = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("examples/{name}.toml"));
    let (folder, settings) =
        (Folder::new(), settings.iter().flat_map(|setting| ["--set", setting]));
    let output = folder.command("train --out run").arg(job).args(settings).output().unwrap();
    ended(output, status);
    for picture in ["field", "residual", "history"] {
        assert!(folder.bytes(&format!("run/{picture}.png")).starts_with(b"\x89PNG"));
    }
    folder
}

#[test]
fn the_examples_with_closed_forms_reach_them_and_know_their_errors() {
    for name in ["annulus", "kovasznay", "beam", "soliton", "inclusion"] {
        let folder = example(name, &["pde.tolerance=1e-4"], 0);
        let [error, estimate] =
            ["relative_l2", "error_estimate"].map(|key| folder.metric("run", key));
        assert!(error < 2e-4 && folder.path("run/error.png").exists(), "{name}: {error}");
        assert!(
            (0.2..5.0).contains(&(estimate / error)) || error.max(estimate) < 1e-9,
            "{name}: {estimate} for {error}"
        );
    }
}

#[test]
fn the_model_file_alone_gives_a_flux_in_si_units() {
    let folder = example("heat", &[], 0);
    assert!(folder.metric("run", "max_error") < 1e-4);
    folder.write("points.csv", "t (s),x (m)\n30,0\n");
    folder.run("predict run/model.safetensors points.csv -e flux --expression -k*T_x -o flux.npy");
    let (q, k) = (PI / 0.2, 401.0);
    let decay = f64::exp(-k / (8960.0 * 385.0) * q * q * 30.0);
    let flux = -k * q * (50.0 * decay + 30.0 * decay.powi(9));
    assert_close(&folder.array("flux.npy"), &Tensor::matrix(&[[flux; 2]]), 1e-5 * flux.abs());
}

#[test]
fn a_viscosity_is_recovered_and_stored() {
    let folder = example("viscosity", &[], 0);
    let viscosity = folder.metric("run", "learned_nu");
    let error = folder.metric("run", "standard_error_nu");
    assert!((viscosity - 0.1).abs() < 4.0 * error && error < 1e-6, "{viscosity} and {error}");
    folder.write("points.txt", "0.5 0.5\n0.2 0.1\n");
    folder.run("predict run/model.safetensors points.txt -e nu -o nu.npy");
    assert_close(&folder.array("nu.npy"), &Tensor::matrix(&[[viscosity]; 2]), 0.0);
}

#[tritonia_testing::shared_test]
fn the_burgers_example_nears_the_published_solution() {
    let reference = format!("pde.reference={}", shared("data/burgers/burgers.npz").display());
    let folder = example("burgers_precise", &["pde.tolerance=1e-3", &reference], 0);
    assert!(folder.metric("run", "relative_l2") < 3e-3);
}

/// Rows of `x`, `t` and `u` up to `t = 0.6`, by central differences and the midpoint rule.
fn allen_cahn_by_differences() -> Tensor {
    let (cells, dt) = (1000, 1e-3);
    let dx = 2.0 / cells as f64;
    let x = |cell: usize| cell as f64 * dx - 1.0;
    let advanced = |start: &[f64], u: &[f64], dt: f64| {
        let curvature = |n: usize| u[(n + cells - 1) % cells] - 2.0 * u[n] + u[(n + 1) % cells];
        let rate = |n: usize| 1e-4 * curvature(n) / (dx * dx) + 5.0 * (u[n] - u[n].powi(3));
        Vec::from_iter((0..cells).map(|n| start[n] + dt * rate(n)))
    };
    let mut u = Vec::from_iter((0..cells).map(|n| x(n).powi(2) * (PI * x(n)).cos()));
    let mut rows = Vec::new();
    for step in 1..=600 {
        u = advanced(&u, &advanced(&u, &u, dt / 2.0), dt);
        if step % 100 == 0 {
            rows.extend((0..cells).step_by(10).map(|n| [x(n), f64::from(step) * dt, u[n]]));
        }
    }
    Tensor::matrix(&rows)
}

#[test]
fn allen_cahn_agrees_with_finite_differences_or_is_unconverged() {
    let (known, reference) = (Folder::new(), allen_cahn_by_differences());
    known.save("u.npy", &reference);
    let reference = format!("pde.reference={}", known.path("u.npy").display());
    let early = ["pde.variables.t=[0,0.6]", "pde.tolerance=1e-3", &reference];
    let error = example("allen_cahn", &early, 0).metric("run", "relative_l2");
    assert!(error < 3e-3, "{error}");

    // Broyden's method leaves a residual that is small, but lies where the reaction is unstable.
    let stuck = ["train.steps=400", "train.points=800", "train.resample_every=1000"];
    let losses = example("allen_cahn", &stuck, UNCONVERGED).history("run", "loss");
    assert!(losses[losses.len() - 1] < 1e-2 * losses[0], "{losses:?}");
}

#[test]
fn the_model_works_with_the_other_commands() {
    let folder = Folder::with_job(HEAT);
    folder.run("train job.toml --out run");
    let points = Tensor::matrix(&[[0.5, 0.0], [0.25, 1.0], [1.0, 2.0]]);
    folder.save("points.npy", &points);
    folder.run("convert run/model.safetensors model.onnx");
    for model in ["run/model.safetensors", "model.onnx"] {
        let [found, gradient] = ["predict", "grad"]
            .map(|command| folder.result(&format!("{command} {model} points.npy")));
        assert_close(&found, &Tensor::matrix(&[[0.25], [2.0625], [5.0]]), 1e-3);
        assert_close(&gradient, &Tensor::matrix(&[[1.0, 2.0], [0.5, 2.0], [2.0, 2.0]]), 1e-2);
    }
    folder.refuses("predict model.onnx points.npy -e T_x -o y.npy", &["model.onnx", "PDE"]);
    folder.write("other.csv", "x,T\n0.5,1\n");
    folder.refuses("predict run/model.safetensors other.csv -o y.npy", &["`t`", "x, T"]);
}

#[test]
fn a_reference_in_any_form_measures_the_same_run() {
    let folder = Folder::with_job(HEAT);
    folder.run("train job.toml --out plain");
    let grid =
        [0.0, 0.5, 1.0].into_iter().flat_map(|x| [0.0, 2.0].map(|t| [x, t, x * x + 2.0 * t]));
    let rows: Vec<_> = grid.collect();
    folder.save("rows.npy", &Tensor::matrix(&rows));
    let lines = rows.iter().map(|[x, t, value]| format!("{value};{t};a;{x}\n").replace('.', ","));
    folder.write(
        "rows.csv",
        format!("T [K];t [s];note;X\n;1;gap;0,1\n{}", lines.collect::<String>()),
    );
    let (x, t) = (Tensor::vector(&[0.0, 0.5, 1.0]), Tensor::vector(&[0.0, 2.0]));
    let field = x.square().unsqueeze(1) + 2.0 * &t;
    for (name, field) in [("grid.npz", field.clone()), ("reversed.npz", field.transpose())] {
        archive(&folder, name, &[("t", &t), ("T", &field), ("x", &x)]);
    }
    let error = |setting: &str| {
        folder.run(&format!("train job.toml --out run --overwrite --set pde.reference{setting}"));
        assert!(folder.bytes("run/model.safetensors") == folder.bytes("plain/model.safetensors"));
        folder.metric("run", "relative_l2")
    };
    let errors = ["=rows.npy", "=rows.csv", "=grid.npz", "=reversed.npz"].map(error);
    assert!(errors[0] < 1e-3 && errors == [errors[0]; 4], "{errors:?}");
    assert!((error(".T=2*(x^2+2*t)") - 0.5).abs() < 1e-3);
    folder.run("train job.toml --out run --overwrite");
    assert!(
        folder.metrics("run")["relative_l2"].is_null() && !folder.path("run/error.png").exists()
    );
}

#[test]
fn the_columns_of_a_solvers_export_are_matched_by_name() {
    let folder = Folder::with_job(
        "model.hidden = 4\ntrain = { points = 40, steps = 100 }\n[pde]
        variables.x = [0, 4]\nfields = ['p', 'w']\nequations = ['w = 2*x', 'p = 7']
        reference = 'export.txt'",
    );
    let rows: String = (0..5).map(|x| format!("{x}    {}    7\n", 2 * x)).collect();
    for head in ["% Model:       duct.mph\n% Dimension:   1", "% Length unit:  m"] {
        folder.write("export.txt", format!("{head}\n% x    w (m/s)    p (Pa)\n{rows}"));
        folder.train("run", "");
        assert!(folder.metric("run", "relative_l2") < 1e-2);
    }
}

#[test]
fn a_square_grid_needs_the_order_of_its_axes() {
    let folder = Folder::with_job(HEAT);
    let (x, t) = (Tensor::vector(&[0.0, 0.5, 1.0]), Tensor::vector(&[0.0, 0.7, 2.0]));
    let field = (x.square().unsqueeze(1) + 2.0 * &t).transpose();
    archive(&folder, "grid.npz", &[("x", &x), ("t", &t), ("T", &field)]);
    for key in ["reference", "data"] {
        let job = format!("train job.toml --out {key} --set pde.{key}.file=grid.npz");
        folder.refuses(&job, &["grid.npz", "order of its axes", r#"axes = ["t", "x"]"#]);
        folder.refuses(&format!(r#"{job} --set pde.{key}.axes=["t","t"]"#), &["each of x, t"]);
        folder.run(&format!(r#"{job} --set pde.{key}.axes=["t","x"]"#));
    }
    assert!(folder.metric("reference", "relative_l2") < 1e-3);
    assert!(folder.metric("data", "residual_data_T") < 1e-3);
}

#[test]
fn a_run_says_which_of_its_equations_are_not_met_and_keeps_its_files() {
    let folder = Folder::with_job(HEAT);
    let printed = folder.ends("train job.toml --out run --set train.steps=1", UNCONVERGED);
    assert!(printed.contains("is not met"), "{printed}");
    assert_eq!(folder.metrics("run")["ending"], "unconverged");
    assert!(folder.metric("run", "residual_condition_1") > 0.025);
    for name in ["model.safetensors", "checkpoint.safetensors", "residual.png"] {
        assert!(folder.path("run").join(name).exists(), "{name}");
    }
    folder.run("train job.toml --out good");
    assert!(folder.metric("good", "residual_equation") < 1e-3);
    assert!(folder.metrics("good")["faults"].is_null());
}

#[test]
fn pictures_come_after_the_metrics() {
    let folder = Folder::new();
    let each = |text: &str, between: &str| {
        Vec::from_iter((0..40).map(|n| text.replace('#', &n.to_string()))).join(between)
    };
    let (ranges, sum) = (each("z# = [0, 1]", ", "), each("diff(u, z#, z#)", " + "));
    let pde =
        format!("pde = {{ fields = 'u', variables = {{ {ranges} }}, equation = '{sum} = u' }}");
    folder.write("job.toml", format!("train = {{ steps = 2, points = 50 }}\n{pde}"));
    folder.ends("train job.toml --out run", UNCONVERGED);
    let written = ["run/metrics.json", "run/history.png", "run/residual.png"]
        .map(|name| folder.path(name).metadata().unwrap().modified().unwrap());
    assert!(written.is_sorted());
}

#[test]
fn a_domain_can_be_a_file_of_tagged_points() {
    let folder = Folder::with_job(
        r#"[pde]
        variables = { x = [0, 1], y = [0, 1] }
        fields = "u"
        domain = "mesh.csv"
        equation = "u_xx + u_yy"
        conditions = [{ on = "cold", equation = "u = 0" }, { on = "open", equation = "u_n = u" }, { at = [1, 1], equation = "u = 1" }]
        reference.u = "x*y""#,
    );
    let mut table = String::from("x,y,tag,nx,ny\n");
    for (x, y) in (0..121).map(|n| (f64::from(n / 11) / 10.0, f64::from(n % 11) / 10.0)) {
        let rest = match (x, y) {
            (0.0, _) | (_, 0.0) => "cold,,",
            (1.0, _) => "open,2,0",
            (_, 1.0) => "open,0,1",
            _ => "Interior,,",
        };
        table += &format!("{x},{y},{rest}\n");
    }
    folder.write("mesh.csv", &table);
    folder.run("train job.toml --out run --set model.hidden=8 --set train.steps=300");
    assert!(folder.metric("run", "relative_l2") < 1e-3);
    folder.refuses_settings("pde.conditions.1.on=cold", &["normal", "`cold`"]);
    folder.refuses_settings("pde.domain.interior=0", &["mesh.csv", "tag `0`"]);
    folder.refuses_settings("pde.variables.x=[0,0.1]", &["x = 0.2", "units"]);
    folder.write("mesh.csv", table.replacen("cold", "Cold", 1));
    folder.refuses("train job.toml", &["mesh.csv", "\"Cold\" and \"cold\""]);
}

#[test]
fn mistakes_name_their_line_and_cost_no_run() {
    let folder = Folder::with_job(HEAT);
    folder.write("typo.toml", HEAT.replace("k*T_xx", "k*T_xy"));
    let output = folder.command("train typo.toml").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.starts_with("error: typo.toml, line 5: `pde.equation`: `T_xy`"), "{message}");
    assert!(message.ends_with("\n    T_t = k*T_xy\n            ^^^^\n"), "{message}");
    let cases = [
        ("pde.condition.on=1", "did you mean `conditions`"),
        ("pde.conditions.0.on=left", "x_max, x_min"),
        ("pde.variables.x=[1,0]", "range of `x`"),
        ("pde.reference=absent.npz", "absent.npz"),
        ("pde.reference.T=log(x-2)", "not finite"),
        ("pde.domain={kind=\"sphere\"}", "ball"),
        ("train.causal=time", "`time` is not a variable"),
        ("train.epochs=3", "`train.epochs`"),
        ("data.inputs=x.npy", "with `pde`"),
    ];
    for (setting, words) in cases {
        folder.refuses_settings(setting, &[words]);
    }
    assert!(folder.run("train job.toml --dry-run").contains("25 of them trainable"));
    assert!(!folder.path("runs").exists());
}

#[test]
fn a_stopped_run_resumes_and_is_not_overwritten() {
    let folder = Folder::with_job(HEAT);
    // At this rate the equation is not met, however late the stop comes.
    let job = "train job.toml --set optimiser=adam --set optimiser.learning_rate=1e-7 \
        --set train.checkpoint_every=7";
    let child = started(&folder, &format!("{job} --out run --set train.steps=1e9"));
    folder.write("STOPCAR", "");
    interrupted(&folder, child);
    folder.refuses(&format!("{job} --out run"), &["earlier run"]);
    folder.refuses(&format!("{job} --out run --resume --set pde.constants.K=3"), &["the problem"]);
    let job = format!("{job} --set train.steps={}", folder.metric("run", "steps") + 60.0);
    folder.ends(&format!("{job} --out run --resume"), UNCONVERGED);
    folder.ends(&format!("{job} --out whole"), UNCONVERGED);
    assert_same_results(&folder, "run", "whole");
}
