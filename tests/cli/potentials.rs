//! Jobs that train an interatomic potential, and the commands on one.

use serde_json::{Value, json};
use tritonia::formats::read_xyz;
use tritonia::physics::atoms::{Potential, Structure};
use tritonia::{Program, Result, Rng, Tensor};

use crate::folder::{Folder, assert_close, shared};
use crate::labels::{repulsion, shaken_sites};

const JOB: &str = r#"[potential]
kind = "painn"
cutoff = 3.0
features = 8
layers = 1
basis_size = 6
[data]
frames = "train.xyz"
test = "test.xyz"
energy = "DFT_energy"
forces = { key = "DFT_forces", weight = 2 }
stress = { weight = 100, loss = "huber" }
[train]
epochs = 2
batch_size = 4
[optimiser]
learning_rate = 0.02
"#;

const OFFSETS: [f64; 2] = [-13.6, -2041.8];

/// Atoms that repel with `(3 - r)³ / 10`. Every third frame lacks a label, in turn.
fn frames(seed: u64, count: usize) -> String {
    let (mut rng, mut text) = (Rng::new(seed), String::new());
    for frame in 0..count {
        let side = 3.6 + 0.5 * rng.fraction();
        let sites = shaken_sites(side, 0.2, &mut rng);
        let positions = &sites[..3 + frame % 2];
        let kinds: Vec<_> = positions.iter().map(|_| rng.below(2)).collect();
        let (energy, forces, stress) = repulsion(positions, side, 3.0, 0.1);
        let energy = energy + kinds.iter().map(|&kind| OFFSETS[kind]).sum::<f64>();
        let stress = [[0, 0], [1, 1], [2, 2], [1, 2], [0, 2], [0, 1]].map(|[a, b]| stress[a][b]);
        let virial = stress.map(|part| -part * side.powi(3));
        text += &format!(
            "{}\nLattice=\"{side} 0 0 0 {side} 0 0 0 {side}\" run={} ",
            kinds.len(),
            frame / 4
        );
        let has = |label: usize| frame % 9 != 3 * label + 2;
        text += &if has(0) { format!("DFT_energy={energy} ") } else { String::new() };
        text +=
            &if has(1) { format!("stress={stress:?} virial={virial:?} ") } else { String::new() };
        text +=
            ["Properties=species:S:1:pos:R:3\n", "Properties=species:S:1:pos:R:3:DFT_forces:R:3\n"]
                [usize::from(has(2))];
        for ((&kind, [x, y, z]), [a, b, c]) in kinds.iter().zip(positions).zip(forces) {
            let force = if has(2) { format!(" {a} {b} {c}") } else { String::new() };
            text += &format!("{} {x} {y} {z}{force}\n", ["H", "O"][kind]);
        }
    }
    text
}

pub fn folder() -> Folder {
    let folder = Folder::with_job(JOB);
    folder.write("train.xyz", frames(0, 36));
    folder.write("test.xyz", frames(1, 9));
    folder
}

#[test]
fn a_job_learns_energies_forces_and_stress_from_partial_labels() {
    let folder = folder();
    folder.run("train job.toml --out first --set train.epochs=0");
    folder.run("train job.toml --out run --set train.epochs=40 --set optimiser.schedule=cosine");
    for name in ["test_energy_mae", "test_force_mae", "test_stress_rmse"] {
        let (before, after) = (folder.metric("first", name), folder.metric("run", name));
        assert!(after < 0.2 * before, "{name} went from {before} to {after}");
    }
    let inspected = folder.run("inspect run/model.safetensors --json");
    let about = &serde_json::from_str::<Value>(&inspected).unwrap()["potential"];
    assert_eq!((&about["cutoff"], &about["elements"]), (&json!(3.0), &json!(["H", "O"])));
    assert!((about["offsets"]["O"].as_f64().unwrap() - OFFSETS[1]).abs() < 0.2);
    assert!(folder.run("inspect run/model.safetensors").contains("cutoff: 3\n"));

    // The same labels as virials, for the model as it was saved.
    let job = JOB[JOB.find("[data]").unwrap()..].replace("stress =", "virial =");
    folder.write("again.toml", format!("[potential]\nfile = \"run/model.safetensors\"\n{job}"));
    folder.run("train again.toml --out again --set train.epochs=0");
    let [stress, virial] = ["run", "again"].map(|run| folder.metric(run, "test_stress_mae"));
    assert!((stress - virial).abs() < 1e-9 * stress);
}

#[test]
fn a_resumed_run_with_validation_ends_where_a_whole_one_does() {
    let folder = folder();
    let train = "train job.toml --set potential.kind=schnet --set data.validation=0.2 --set data.groups=run";
    folder.run(&format!("{train} --out whole"));
    folder.run(&format!("{train} --out parts --set train.epochs=1"));
    folder.run(&format!("{train} --out parts --resume"));
    assert_eq!(folder.bytes("whole/model.safetensors"), folder.bytes("parts/model.safetensors"));
    assert_eq!(folder.history("parts", "validation_force_mae").len(), 2);
    // Two groups of four are held out.
    assert_eq!(folder.metric("whole", "steps"), 14.0);
}

#[test]
fn predict_writes_results_and_keeps_what_the_frames_had() -> Result<()> {
    let folder = folder();
    folder.run("train job.toml --out run --set potential.offsets={H=-13.6,N=-1,O=-2041.8}");
    folder.run("predict run/model.safetensors test.xyz -o out.xyz -o energy.npy -o forces.npy");
    let potential = Potential::load(folder.path("run/model.safetensors"))?;
    assert_eq!(Vec::from_iter(potential.offsets().values().copied()), OFFSETS);
    let [given, written] = ["test.xyz", "out.xyz"].map(|name| read_xyz(folder.path(name)));
    let (mut energies, mut forces) = (Vec::new(), Vec::new());
    for (given, written) in given?.iter().zip(written?) {
        let expected = potential.evaluate(&Structure::from_frame(given)?)?;
        assert_eq!(written.number("energy")?, expected.energy());
        assert_eq!(written.column("forces")?.to_vec::<f64>()?, expected.forces().as_flattened());
        assert_eq!(written.numbers("stress")?, expected.stress().unwrap().as_flattened());
        assert_eq!(written.text("reference_stress"), given.text("stress"));
        energies.push(expected.energy());
        forces.extend_from_slice(expected.forces());
    }
    assert_close(&folder.array("energy.npy"), &Tensor::vector(&energies), 0.0);
    assert_close(&folder.array("forces.npy"), &Tensor::matrix(&forces), 0.0);

    folder.run("predict run/model.safetensors out.xyz -o twice.xyz");
    let [given, twice] = ["test.xyz", "twice.xyz"].map(|name| read_xyz(folder.path(name)));
    assert_eq!(twice?[0].text("reference_stress"), given?[0].text("stress"));

    folder.write("other.xyz", "1\n\nH 0 0 0\n2\n\nO 0 0 0\nFe 0 0 2\n");
    let unseen = ["other.xyz: frame 2: atom 2", "not trained on Fe", "H, O"];
    folder.refuses("predict run/model.safetensors other.xyz -o other_out.xyz", &unseen);
    assert!(!folder.path("other_out.xyz").exists());

    folder.run("convert run/model.safetensors potential.onnx");
    assert_eq!(Program::load(folder.path("potential.onnx"))?.outputs()[..2], ["energy", "forces"]);
    Ok(())
}

#[test]
fn mistakes_in_a_potential_job_are_named() {
    let folder = folder();
    folder.write("iron.xyz", "1\nDFT_energy=1\nFe 0 0 0\n");
    folder.write("bare.xyz", "1\nenergy=1\nH 0 0 0\n");
    folder.write("twins.xyz", "2\nDFT_energy=1\nH 0 0 0\nH 0 0 0\n");
    folder.write("no_cell.xyz", "1\npbc=\"T T T\" DFT_energy=1\nH 0 0 0\n");
    for (setting, parts) in [
        ("data.energy=energy", ["no key `energy`", "`DFT_energy`"]),
        ("data.forces.key=force", ["no column `force`", "`DFT_forces`"]),
        ("data.test=iron.xyz", ["iron.xyz", "not trained on Fe"]),
        ("data.test=bare.xyz", ["`data.test`", "no key `DFT_energy`"]),
        ("data.test=twins.xyz", ["twins.xyz", "atoms 1 and 2 are in the same place"]),
        ("data.test=no_cell.xyz", ["frame 1", "without a `Lattice`"]),
        ("data.virial={weight=2}", ["`data.virial`", "beside those of `data.stress`"]),
        ("data.frame=train.xyz", ["unknown key", "`frames`"]),
        ("potential.cutoff=-1", ["`potential.cutoff`", "positive"]),
        ("potential.kind=pain", ["`potential.kind`", "`painn`"]),
        ("potential.offsets={H=1}", ["`potential.offsets`", "no energy for O"]),
        ("potential.offsets={Hx=1}", ["`potential.offsets.Hx`", "element"]),
        ("train.loss=mae", ["`train.loss`", "`data.forces`"]),
    ] {
        folder.refuses_settings(setting, &parts);
    }
}

#[tritonia_testing::shared_test]
fn a_short_run_learns_the_forces_in_ethanol() {
    let folder = Folder::with_job(
        r#"potential = { kind = "painn", cutoff = 4, features = 16, layers = 2, basis_size = 8 }
data = { frames = "train.xyz", test = 0.1 }
train = { epochs = 4, batch_size = 8 }
optimiser = { learning_rate = 0.02, schedule = "cosine" }"#,
    );
    let frames = shared("data/md17/ethanol_train.xyz");
    folder.write("train.xyz", std::fs::read(frames).unwrap());
    folder.run("train job.toml --out run");
    // The forces themselves are about 0.85 eV/angstrom.
    let error = folder.metric("run", "test_force_mae");
    assert!(error < 0.2, "{error}");
}
