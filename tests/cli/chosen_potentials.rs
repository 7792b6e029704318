//! Potentials whose jobs leave the settings open, and the frames that they pick for labelling.

use tritonia::formats::read_xyz;
use tritonia::physics::atoms::Potential;
use tritonia::{Result, Rng};

use crate::folder::Folder;
use crate::labels::{repulsion, shaken_sites};

const JOB: &str = "[potential]\nfeatures = 4\ndegree = 2\n[data]\nframes = \"train.xyz\"\n";

/// Atoms that repel, each moved by up to `shake`. Frames have two types in turn.
fn frames(seed: u64, count: usize, shake: f64, element: &str) -> String {
    let (mut rng, mut text) = (Rng::new(seed), String::new());
    for frame in 0..count {
        let side = 3.6 + 0.2 * rng.fraction();
        let sites = shaken_sites(side, shake, &mut rng);
        let (energy, forces, stress) = repulsion(&sites, side, 3.0, 1.0);
        text += &format!(
            "4\nLattice=\"{side} 0 0 0 {side} 0 0 0 {side}\" Properties=species:S:1:pos:R:3:forces:R:3 \
             config_type=\"{}\" energy={energy} stress={:?}\n",
            ["bulk", "=odd, one"][frame % 2],
            stress.as_flattened()
        );
        for ([x, y, z], [a, b, c]) in sites.iter().zip(forces) {
            text += &format!("{element} {x} {y} {z} {a} {b} {c}\n");
        }
    }
    text
}

fn folder() -> Folder {
    let folder = Folder::with_job(JOB);
    folder.write("train.xyz", frames(0, 40, 0.08, "Ar"));
    folder
}

#[test]
fn an_open_job_chooses_trains_reports_and_picks_frames() -> Result<()> {
    let folder = folder();
    folder.write("test.xyz", frames(1, 10, 0.08, "Ar"));
    let printed =
        folder.run("train job.toml --out run --set data.test=test.xyz --set train.epochs=25");
    for words in ["40 with stress", "takes 2 of data.frames", "is chosen", "errors in test"] {
        assert!(printed.contains(words), "{printed}");
    }
    // The 40th neighbour in this lattice is in the third shell, and the fourth begins near 5.2.
    assert!((4.4..5.2).contains(&Potential::load(folder.path("run/model.safetensors"))?.cutoff()));
    let zero = read_xyz(folder.path("test.xyz"))?[0].column("forces")?.abs().mean().item()?;
    assert!(folder.metric("run", "test_force_mae") < 0.1 * zero, "{zero}: {printed}");
    assert!(folder.metrics("run")["test_uncertainty_correlation"].is_f64());
    let table = String::from_utf8(folder.bytes("run/config_types.csv")).unwrap();
    let whole = table.lines().find_map(|line| line.strip_prefix("test,,10,")).unwrap();
    let force_mae: f64 = whole.split(',').nth(2).unwrap().parse().unwrap();
    assert!((force_mae / folder.metric("run", "test_force_mae") - 1.0).abs() < 1e-4);
    assert!(
        table.contains("test,\"'=odd, one\",5,") && table.contains("training,bulk,"),
        "{table}"
    );
    assert!(
        ["run/parity.png", "run/dimers.png"]
            .iter()
            .all(|name| folder.bytes(name).starts_with(b"\x89PNG"))
    );

    // Frames 5 and 6 are far more disordered than any in training.
    folder.write(
        "md.xyz",
        frames(2, 4, 0.05, "Ar") + &frames(3, 2, 0.35, "Ar") + &frames(4, 4, 0.05, "Ar"),
    );
    folder.warned(
        "predict run/model.safetensors md.xyz",
        &["frame 5: atom", "far outside", "1 later"],
    );
    let picked = |flags: &str| -> Result<Vec<f64>> {
        folder.run(&format!("select run/model.safetensors md.xyz -o next.xyz {flags}"));
        let frames = read_xyz(folder.path("next.xyz"))?;
        assert!(
            frames
                .iter()
                .all(|own| own.text("energy").is_none() && own.has_column("uncertainties"))
        );
        frames.iter().map(|own| own.number("frame")).collect()
    };
    let best = picked("-n 2")?;
    assert!(best == [5.0, 6.0] || best == [6.0, 5.0], "{best:?}");
    let apart = picked("-n 9 --one-in 4")?;
    assert!(apart.len() == 3 && apart[0] == best[0], "{apart:?}");
    folder.refuses("select run/model.safetensors md.xyz -o md.xyz", &["md.xyz"]);
    Ok(())
}

#[test]
fn it_takes_the_labels_that_are_there_and_fine_tuning_adds_elements() -> Result<()> {
    let folder = folder();
    folder.write(
        "train.xyz",
        frames(0, 16, 0.08, "Ar").replace("energy=", "e=").replace("stress=", "s="),
    );
    let printed = folder.run("train job.toml --out argon --set train.epochs=2");
    assert!(
        printed.contains("too few frames") && folder.metrics("argon")["energy_mae"].is_null(),
        "{printed}"
    );
    folder.refuses_settings("data.energy=true", &["energy"]);
    folder.refuses_settings("potential.layers=2", &["potential.layers", "\"ace\""]);

    folder.write("both.xyz", frames(0, 8, 0.08, "Ar") + &frames(1, 8, 0.08, "Kr"));
    let further = "--set potential={file='argon/model.safetensors'} --set data.frames=both.xyz";
    assert!(
        folder
            .run(&format!("train job.toml --out both --set train.epochs=2 {further}"))
            .contains("gains Kr")
    );
    let both = Potential::load(folder.path("both/model.safetensors"))?;
    assert!(both.elements() == [18, 36] && both.closest_distance([36; 2]) < Some(3.0));
    folder.refuses(
        &format!("train job.toml --out kept {further} --set potential.offsets=kept"),
        &["no offset to keep for Kr"],
    );
    Ok(())
}

#[test]
fn repeated_frames_stay_on_one_side() {
    let folder = folder();
    folder.write("train.xyz", frames(0, 20, 0.08, "Ar").repeat(3));
    assert!(
        folder
            .run("train job.toml --out run --set train.epochs=1")
            .contains("takes 3 of data.frames")
    );
    assert!(
        !folder
            .run("train job.toml --out all --set train.epochs=1 --set data.validation=false")
            .contains("validation")
    );
}
