//! The labels of structures, in training and in predictions.

use tritonia::formats::read_xyz;
use tritonia::physics::atoms::{Cell, Neighbours, Potential, Structure};
use tritonia::{Result, Rng};

use crate::folder::Folder;

const JOB: &str = r#"dtype = "f64"
potential = { kind = "schnet", cutoff = 3.0, features = 4, layers = 1, basis_size = 4 }
data = { frames = "train.xyz", stress = true }
train = { epochs = 1, batch_size = 4 }
optimiser.learning_rate = 0.01
"#;

const FRAMES: usize = 12;

type Vector = [f64; 3];

/// The sites of a face-centred cube, each moved by up to `share` of its side.
pub fn shaken_sites(side: f64, share: f64, rng: &mut Rng) -> [Vector; 4] {
    let sites = [[0.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]];
    sites.map(|site| site.map(|at| side * (at + share * rng.fraction())))
}

/// The energy, forces and stress of atoms in a periodic cube, which repel with `k (reach - r)³`.
pub fn repulsion(
    sites: &[Vector],
    side: f64,
    reach: f64,
    k: f64,
) -> (f64, [Vector; 4], [Vector; 3]) {
    let cell = Cell::new([[side, 0., 0.], [0., side, 0.], [0., 0., side]], [true; 3]).unwrap();
    let (mut energy, mut forces, mut stress) = (0.0, [[0.0; 3]; 4], [[0.0; 3]; 3]);
    for ([atom, _], v) in Neighbours::find(sites, &cell, reach).unwrap().iter() {
        let r = v[0].hypot(v[1]).hypot(v[2]);
        let pull = -3.0 * k * (reach - r).powi(2) / r;
        energy += k * (reach - r).powi(3) / 2.0;
        for a in 0..3 {
            forces[atom][a] += pull * v[a];
            (0..3).for_each(|b| stress[a][b] += pull * v[a] * v[b] / (2.0 * side.powi(3)));
        }
    }
    (energy, forces, stress)
}

/// Four atoms in a cube, which repel with `(3.2 - r)³ / 2`.
struct Sample {
    side: f64,
    atoms: Vec<(&'static str, [f64; 3], [f64; 3])>,
    energy: f64,
    stress: [[f64; 3]; 3],
}

impl Sample {
    fn new(number: usize) -> Self {
        let mut rng = Rng::new(number as u64);
        let side = 3.5 + 0.2 * rng.fraction();
        let sites = shaken_sites(side, 0.15, &mut rng);
        let (energy, forces, stress) = repulsion(&sites, side, 3.2, 0.5);
        let symbol = |atom| if atom <= number % 3 { "Ni" } else { "Al" };
        let atoms = (0..4).map(|atom| (symbol(atom), sites[atom], forces[atom])).collect();
        Self { side, atoms, energy, stress }
    }

    fn stress_times(&self, factor: f64) -> String {
        format!("{:?}", self.stress.map(|row| row.map(|part| part * factor)))
    }

    fn virial(&self) -> String {
        self.stress_times(-self.side.powi(3))
    }

    /// With these keys, and this name for the forces.
    fn text(&self, keys: &str, forces: &str) -> String {
        let side = self.side;
        let atoms = self
            .atoms
            .iter()
            .map(|(symbol, [x, y, z], [a, b, c])| format!("{symbol} {x} {y} {z} {a} {b} {c}\n"));
        format!(
            "4\nLattice=\"{side} 0 0 0 {side} 0 0 0 {side}\" \
             Properties=species:S:1:pos:R:3:{forces}:R:3 {keys}\n{}",
            atoms.collect::<String>()
        )
    }

    /// With the usual labels, and these keys too.
    fn with(&self, keys: &str) -> String {
        self.text(&format!("energy={} stress={:?} {keys}", self.energy, self.stress), "forces")
    }
}

fn file(frame: impl Fn(usize, Sample) -> String) -> String {
    (0..FRAMES).map(|number| frame(number, Sample::new(number))).collect()
}

fn plain() -> String {
    file(|_, one| one.with(""))
}

/// With the job, and these frames for it.
fn folder(frames: &str) -> Folder {
    let folder = Folder::with_job(JOB);
    folder.write("train.xyz", frames);
    folder
}

/// What a run on these frames prints, and its loss and errors.
fn trained(frames: &str, settings: &str) -> (String, [f64; 4]) {
    let folder = folder(frames);
    let printed = folder.run(&format!("train job.toml --out run {settings}"));
    let names = ["loss", "energy_mae", "force_mae", "stress_mae"];
    (printed, names.map(|name| folder.metric("run", name)))
}

#[track_caller]
fn assert_same(found: [f64; 4], expected: [f64; 4]) {
    let is_near = |(a, b): (f64, f64)| (a - b).abs() < 1e-9 * b;
    assert!(found.into_iter().zip(expected).all(is_near), "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_says(printed: &str, part: &str) {
    assert!(printed.contains(part), "`{part}` is not in: {printed}");
}

fn lone_energy(potential: &Potential, number: usize) -> Result<f64> {
    Ok(potential.evaluate(&Structure::new([number], [[0.0; 3]])?)?.energy())
}

#[test]
fn frames_that_name_their_labels_differently_train_as_a_uniform_file() {
    let joined = file(|number, one| {
        let (energy, stress, virial) = (one.energy, one.stress, one.virial());
        match number % 4 {
            0 => one.with(&format!("virial={virial}")),
            1 => one.text(&format!("Energy={energy} Virial={virial}"), "force"),
            2 => {
                one.text(&format!("REF_energy={energy} REF_stress=\"_JSON {stress:?}\""), "Forces")
            }
            _ => one.text(&format!("energy={energy} REF_virials=\"_JSON {virial}\""), "REF_forces"),
        }
    });
    let (_, uniform) = trained(&plain(), "");
    for settings in ["", "--set data.stress=false --set data.virial=true", "--set data.virial=true"]
    {
        let (printed, figures) = trained(&joined, settings);
        assert_same(figures, uniform);
        assert_says(&printed, "data.frames: 12 frames, 12 with energy (`Energy` in 3, ");
        assert_says(&printed, "12 with stress");
    }
}

#[test]
fn what_the_frames_lack_and_what_is_not_read_is_counted() {
    let folder = folder(&file(|number, one| match number {
        0..4 => one.text("", "forces"),
        _ => one.with("energy_sigma=0.1"),
    }));
    folder.write("test.xyz", Sample::new(20).with(""));
    let printed =
        folder.run("train job.toml --dry-run --set data.stress=false --set data.test=test.xyz");
    let unread = "not read: `energy_sigma` in 8, `stress` in 8";
    assert_says(&printed, &format!("12 frames, 8 with energy, 12 with forces; {unread}"));
    assert_says(&printed, "data.test: 1 frame, 1 with energy, 1 with forces");
}

#[test]
fn labels_that_conflict_or_hide_are_refused() {
    let (one, rest) = (Sample::new(20), plain());
    for (frame, parts) in [
        (one.with("REF_energy=7"), ["frame 13", "`energy` and `REF_energy` disagree"]),
        (one.with("energy=7"), ["frame 13", "disagree"]),
        (one.with(&format!("virial={:?}", one.stress)), ["`stress` and `virial`", "disagree"]),
        (one.with("weight=1 config_weight=2"), ["frame 13", "weights"]),
        (one.with("weight=-1"), ["frame 13", "0 or more"]),
        (one.text("dft_energy=1", "forces"), ["1 of 13 frames have no energy", "`dft_energy`"]),
        ("1\nenergy=1\nNi 0 0 0 0.1 0 0\n".into(), ["frame 13", "pos:R:3:forces:R:3"]),
    ] {
        folder(&[&*rest, &frame].concat()).refuses("train job.toml --dry-run", &parts);
    }
    // A name that the job gives settles it.
    let (_, uniform) = trained(&rest, "");
    let both = file(|_, one| one.with("REF_energy=7"));
    assert_same(trained(&both, "--set data.energy=energy").1, uniform);
    let own_name = rest.replacen("energy=", "dft_energy=", 5);
    assert_same(trained(&own_name, r#"--set data.energy=["energy","dft_energy"]"#).1, uniform);
}

#[test]
fn a_frame_of_weight_zero_changes_nothing() {
    let (_, clean) = trained(&plain(), "");
    for key in ["weight", "Weight", "config_weight"] {
        let wrong = Sample { energy: 900.0, stress: [[70.0; 3]; 3], ..Sample::new(20) };
        let (printed, figures) = trained(&(wrong.with(&format!("{key}=0.0")) + &plain()), "");
        assert_same(figures, clean);
        assert_says(&printed, "1 left out for a weight of 0");
    }
}

#[test]
fn weights_in_a_file_act_as_those_of_the_job() {
    let weighted = file(|_, one| one.with("config_weight=2 config_forces_weight=1.5"));
    let own =
        "--set data.energy={weight=2} --set data.forces={weight=3} --set data.stress={weight=2}";
    assert_same(trained(&weighted, "").1, trained(&plain(), own).1);
    let (printed, figures) = trained(&weighted, "--set data.weights=false");
    assert_same(figures, trained(&plain(), "").1);
    assert_says(&printed, "not read: `config_forces_weight` in 12, `config_weight` in 12");
}

#[test]
fn a_lone_atom_has_exactly_the_energy_that_was_given() -> Result<()> {
    let atom =
        |symbol, energy| format!("1\nconfig_type=IsolatedAtom energy={energy}\n{symbol} 0 0 0\n");
    let folder = folder(&plain());
    folder.write("atoms.xyz", atom("Al", -0.75) + &atom("Ni", 1.5) + &atom("O", -3.0));
    let files = r#"--set data.frames=["atoms.xyz","train.xyz"] --set data.validation=0.5"#;
    let given = "--set potential.offsets={Al=-0.75,Ni=1.5} --set dtype=f32";
    for (run, settings) in [("files", files), ("given", given)] {
        folder.run(&format!("train job.toml --out {run} {settings}"));
        let potential = Potential::load(folder.path(&format!("{run}/model.safetensors")))?;
        assert_eq!([lone_energy(&potential, 13)?, lone_energy(&potential, 28)?], [-0.75, 1.5]);
    }
    let longer = format!("train job.toml {given} --set train.epochs=2");
    folder.run(&format!("{longer} --out whole"));
    folder.run(&format!("{longer} --out given --resume"));
    assert_eq!(folder.bytes("whole/model.safetensors"), folder.bytes("given/model.safetensors"));

    folder.write("oxide.xyz", "2\n\nNi 0 0 0\nO 0 0 2\n");
    let bond = ["not trained on O, other than as an isolated atom"];
    folder.refuses("predict files/model.safetensors oxide.xyz -o out.xyz", &bond);
    let both = format!("train job.toml {files} --set potential.offsets={{Al=0,Ni=1.5}}");
    folder.refuses(&both, &["isolated Al atom has two energies"]);
    Ok(())
}

#[test]
fn fine_tuning_fits_the_offsets_to_another_zero_of_energy() -> Result<()> {
    let folder = folder(&plain());
    let shift = |(symbol, ..): &(&str, _, _)| if *symbol == "Ni" { -4000.0 } else { -50.0 };
    let shifted = |_, one: Sample| {
        Sample { energy: one.energy + one.atoms.iter().map(shift).sum::<f64>(), ..one }.with("")
    };
    folder.write("shifted.xyz", file(shifted));
    folder.run("train job.toml --out first");
    let rest = &JOB[JOB.find("data").unwrap()..];
    folder.write("tune.toml", format!("potential.file = \"first/model.safetensors\"\n{rest}"));
    folder.run("train tune.toml --out same");
    folder.run("train tune.toml --out other --set data.frames=shifted.xyz");
    folder.run("train tune.toml --out kept --set potential.offsets=kept");
    let offsets = |run: &str| {
        Potential::load(folder.path(run).join("model.safetensors")).map(|one| one.offsets().clone())
    };
    let (same, other) = (offsets("same")?, offsets("other")?);
    assert!((other[&28] - same[&28] + 4000.0).abs() + (other[&13] - same[&13] + 50.0).abs() < 1e-8);
    assert!((folder.metric("other", "loss") / folder.metric("same", "loss") - 1.0).abs() < 1e-6);
    assert_eq!(offsets("kept")?, offsets("first")?);
    Ok(())
}

#[test]
fn stresses_in_another_unit_or_of_another_sign_are_refused() {
    for (factor, cause) in [
        (-1602.177, "GPa, which the energies and forces do not bear out"),
        (160.2177, "eV/Å³"),
        (0.00674833, "times those that the forces imply"),
        (-1.0, "opposite sign"),
    ] {
        let scaled = |one: Sample| {
            one.text(
                &format!("energy={} stress={}", one.energy, one.stress_times(factor)),
                "forces",
            )
        };
        let folder = folder(&(0..24).map(Sample::new).map(scaled).collect::<String>());
        folder.refuses("train job.toml --dry-run", &["train.xyz", cause]);
        folder.run("train job.toml --dry-run --set data.stress=false");
    }
}

#[test]
fn large_stresses_that_go_with_the_other_labels_are_taken() {
    let in_millielectronvolts = |one: Sample| {
        let atoms =
            one.atoms.iter().map(|&(symbol, at, force)| (symbol, at, force.map(|x| 1e3 * x)));
        let stress = one.stress.map(|row| row.map(|x| 1e3 * x));
        Sample { atoms: atoms.collect(), energy: 1e3 * one.energy, stress, ..one }.with("")
    };
    let frames: String = (0..24).map(Sample::new).map(in_millielectronvolts).collect();
    assert_says(&folder(&frames).run("train job.toml --dry-run"), "24 with stress");
}

#[test]
fn predict_leaves_no_old_label_under_the_name_of_a_result() -> Result<()> {
    let (folder, one) = (folder(&plain()), Sample::new(0));
    folder.run("train job.toml --out run --set train.epochs=0");
    let molecule = "2\nLattice=\"0 0 0 0 0 0 0 0 0\" stress=\"1 2 3 4 5 6\"\nNi 0 0 0\nAl 0 0 2\n";
    folder.write(
        "in.xyz",
        one.text(&format!("Energy=3 Virial={}", one.virial()), "force") + molecule,
    );
    folder.warned("predict run/model.safetensors in.xyz -o out.xyz", &["frame 2", "far outside"]);
    let [crystal, molecule] = &read_xyz(folder.path("out.xyz"))?[..] else { panic!("two frames") };
    assert_eq!((crystal.text("virial"), molecule.text("stress")), (None, None));
    assert_eq!(crystal.text("reference_virial"), Some(&*one.virial()));
    assert_eq!(crystal.number("reference_energy")?, 3.0);
    assert!(!crystal.keys().any(|key| key == "Energy"));
    let columns = ["species", "pos", "reference_force", "forces", "energies", "uncertainties"];
    assert_eq!(Vec::from_iter(crystal.columns()), columns);

    for frame in ["1\n\nNi 0 nan 0\n", "1\nLattice=\"3 nan 3\"\nNi 0 0 0\n"] {
        folder.write("nan.xyz", frame);
        folder.refuses(
            "predict run/model.safetensors nan.xyz -o nan.csv",
            &["frame 1", "not finite"],
        );
    }
    Ok(())
}
