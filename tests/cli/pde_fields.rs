//! PDEs without settings: meshes in, and fields out.

use std::path::Path;

use tritonia::Tensor;

use crate::folder::{Folder, assert_close};

/// `u = x*y + z`, on a block whose file is in centimetres.
const BLOCK: &str = r#"[pde]
variables = { x = [0, 0.02], y = [0, 0.01], z = [0, 0.03] }
fields = ["u"]
equation = "laplacian(u) = 0"
domain = { file = "block_41.msh", scale = 0.01 }
conditions = [{ on = "base", equation = "u = 100*x*y" }, { on = "mesh", equation = "u_n = g_n" }]
definitions.g = "100*x*y + z"
reference.u = "g"
"#;

/// `u = x + t`, beside a hole.
const HOLED: &str = r#"[pde]
variables = { x = [0, 2], y = [0, 1], t = [0, 1] }
fields = ["u"]
equation = "u_t = 1"
domain = { kind = "ball", centre = [1, 0.5], radius = 0.3, cut = true }
conditions = [{ on = "t_min", equation = "u = x" }]
"#;

fn with_meshes(job: &str) -> Folder {
    let folder = Folder::with_job(job);
    for name in ["block_41.msh", "block.stl", "plate_22.msh"] {
        let meshes = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/io/tests/data/meshes");
        folder.write(name, std::fs::read(meshes.join(name)).unwrap());
    }
    folder
}

/// Keeps a file for `scripts/check_vtu.py`.
fn keep(folder: &Folder, name: &str) {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vtu");
    std::fs::create_dir_all(&kept).unwrap();
    std::fs::write(kept.join(name), folder.bytes(name)).unwrap();
}

#[test]
fn a_mesh_is_a_domain_and_takes_the_fields() {
    let folder = with_meshes(BLOCK);
    folder.run("train job.toml --out run");
    assert!(
        folder.metric("run", "relative_l2") < 1e-6
            && folder.metric("run", "error_estimate_u") < 1e-6
    );
    for picture in ["estimate", "conditions"] {
        assert!(folder.bytes(&format!("run/{picture}.png")).starts_with(b"\x89PNG"));
    }
    folder.run("predict run/model.safetensors block_41.msh -o block.vtu -o block.csv");
    let table = folder.array("block.csv");
    let exact = table.at(1, 0) * table.at(1, 1) * 100.0 + table.at(1, 2);
    assert_close(&table.at(1, 3), &exact, 1e-7);
    assert!(folder.bytes("block.csv").starts_with(b"x,y,z,u,inside\n"));
    keep(&folder, "block.vtu");
    folder.run("predict run/model.safetensors --grid 3,4,5 -o box.vtu");
    keep(&folder, "box.vtu");

    let surface = "--set pde.domain.file=block.stl --set pde.conditions.0.on=z_min";
    folder.run(&format!("train job.toml --out surface {surface}"));
    assert!(folder.metric("surface", "relative_l2") < 1e-6);
    for scale in ["1", "1e-5"] {
        folder.refuses_settings(&format!("pde.domain.scale={scale}"), &["units", "`scale`"]);
    }
    folder.refuses_settings("pde.conditions.0.on=bass", &["did you mean `base`"]);
    folder.write("block_41.msh", &folder.bytes("block_41.msh")[..2000]);
    folder.refuses("train job.toml --out cut", &["block_41.msh", "cut short"]);
}

#[test]
fn a_grid_marks_the_points_outside_the_domain() {
    let folder = with_meshes(HOLED);
    folder.run("train job.toml --out run");
    folder.run("predict run/model.safetensors --grid 21,11 --at t=0.5 -e u -e u<2 -o holed.vtu -o u.tsv -o u.npy");
    assert!(folder.bytes("u.tsv").starts_with(b"x\ty\tt\tu\tu<2\tinside\n"));
    keep(&folder, "holed.vtu");
    let values = folder.array("u.npy");
    assert_eq!(values.shape(), [21, 11, 2]);
    for (n, u) in (0..).zip(values.at(2, 0).to_vec::<f64>().unwrap()) {
        let (i, j): (i32, i32) = (n / 11, n % 11);
        let is_in_hole = (i - 10).pow(2) + (j - 5).pow(2) < 9;
        assert!(
            if is_in_hole { u.is_nan() } else { (u - 0.1 * f64::from(i) - 0.5).abs() < 1e-6 },
            "{i} {j}: {u}"
        );
    }
    folder.save("points.npy", &Tensor::matrix(&[[0.1, 0.1, 0.0], [1.0, 0.5, 0.0]]));
    folder.warned(
        "predict run/model.safetensors points.npy",
        &["1 of 2 samples outside the domain: 1"],
    );
    let marked =
        folder.warned("predict run/model.safetensors points.npy --coordinates", &["1 of 2 points"]);
    assert!(marked.to_vec::<f64>().unwrap()[1].is_nan());
    for (flags, words) in [
        ("plate_22.msh", "--at t=0.5"),
        ("--grid 5,5", "x, y, t"),
        ("--grid 5 --at T=1", "did you mean `t`"),
        ("--grid 5 --at t=2", "outside its range"),
        ("points.npy --grid 5", "one or the other"),
        ("--grid 100000", "memory"),
    ] {
        folder.refuses(&format!("predict run/model.safetensors {flags} -o wrong.vtu"), &[words]);
    }
}

#[test]
fn a_reference_of_comsol_may_have_a_column_for_each_time() {
    let folder = Folder::with_job(HOLED.replace("[pde]", "[pde]\nreference = 'u.txt'"));
    let head = "% Model: a.mph\n% Length unit: m\n% X      Y      u (K) @ t=0      u (K) @ t=0.5      u (K) @ t=1";
    folder.write("u.txt", format!("{head}\n0   0   0   0.5   1\n2   1   2   2.5   3.25\n"));
    folder.run("train job.toml --out run");
    assert!((folder.metric("run", "max_error") - 0.25).abs() < 1e-6);
}

#[test]
fn a_table_gives_a_coefficient_to_the_job_and_its_model() {
    let folder = Folder::with_job(
        "[pde]\nvariables.x = [0, 1]\nfields = ['u']\ntables.k = 'k.csv'\nequation = 'u_x = k'
        conditions = [{ on = 'x_min', equation = 'u = 0' }]\nreference.u = 'x^3'",
    );
    folder.write("k.csv", "x [m];conductivity (W/m/K)\n1;3\n0;0\n0,5;0,75\n");
    folder.run("train job.toml --out run");
    assert!(folder.metric("run", "relative_l2") < 1e-8);
    folder.write("k.csv", "x,k\n0,1\n0,2\n1,3\n");
    folder.refuses("train job.toml --out twice", &["`k`", "two values at [0.0]"]);
    assert_close(
        &folder.result("predict run/model.safetensors --grid 2 -e k(x/10)"),
        &Tensor::matrix(&[[0.0], [0.03]]),
        1e-12,
    );
}

#[test]
fn a_run_that_began_with_steps_of_broyden_goes_on_with_them() {
    let folder = Folder::with_job(
        "model.hidden = 3\ntrain.points = 20\n[pde]\nvariables.x = [0, 1]\nfields.u = '1 + x*N'\nequation = 'u_x = u'",
    );
    folder.run("train job.toml --out run --set train.steps=30");
    folder.run("train job.toml --out run --resume");
    assert!(folder.metric("run", "steps") > 30.0 && folder.history("run", "step")[1] == 50.0);
    folder.run("train job.toml --out other");
    folder.refuses("train job.toml --out other --resume --set train.steps=30", &["another run"]);
}

#[test]
fn a_finished_run_goes_on_to_a_lower_tolerance() {
    let folder = Folder::with_job(
        "[pde]\nvariables.x = [0, 1]\nfields = 'u'\ndefinitions.known = '1/(1 + 9*x^2)'\nreference.u = 'known'
        equation = 'u_xx = known_xx'\nconditions = [{ on = ['x_min', 'x_max'], equation = 'u = known' }]",
    );
    folder.run("train job.toml --out run --set pde.tolerance=1e-2");
    assert!(folder.metric("run", "relative_l2") > 1e-8);
    folder.run("train job.toml --out run --resume --set pde.tolerance=1e-10");
    assert!(folder.metric("run", "relative_l2") < 3e-10);
}

#[test]
fn a_jump_is_solved_within_the_steps_that_a_job_states() {
    let folder = Folder::with_job(
        "model.hidden = [6, 6]\ntrain.steps = 8\n[pde]\nvariables.x = [0, 2]\nfields = 'T'
        equation = 'diff(if(x < 1, 1, 3)*T_x, x) = 0'\nreference.T = 'min(3*x, 2 + x)'
        conditions = [{ on = ['x_min', 'x_max'], equation = 'T = 2*x' }]",
    );
    folder.run("train job.toml --out run");
    assert!(folder.metric("run", "relative_l2") < 1e-4 && folder.metric("run", "steps") <= 10.0);
    let refusal = folder.command("train job.toml --set optimiser=adam").output().unwrap().stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("leave out the optimiser"));
}
