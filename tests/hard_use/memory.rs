//! A model too large for memory is refused with its size, before it is allocated. These tests run
//! with a limit of 50 MB.

use std::fs::{self, File};

use tritonia::formats::read_xyz;
use tritonia::nn::{Blueprint, Example, Fno, Linear, Module, Network, Sequential};
use tritonia::optim::QuasiNewton;
use tritonia::physics::atoms::{
    Cell, Labels, Neighbours, Painn, Potential, RadialBasis, Structure,
};
use tritonia::physics::pde::{Architecture, Problem, Solver};
use tritonia::{DType, Program, Result, Rng, Tensor, checked, job};

use crate::folder::Folder;
use crate::fuzz::{isolated, peak_bytes};

#[track_caller]
fn assert_refused_early<T>(build: impl FnOnce() -> Result<T>, phrases: &[&str]) {
    let (outcome, peak) = peak_bytes(build);
    let message = outcome.err().expect("an error").to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
    assert!(peak < 1_000_000, "it took {peak} bytes to say: {message}");
}

/// 20 layers of 1000 by 1000 and a bias, each of which would fit alone.
const SIZE: [&str; 3] = ["a model of 20020000 parameters", "needs 80.1 MB", "the limit is 50.0 MB"];

#[test]
fn layers_that_fit_alone_but_not_together_are_refused() {
    isolated(|_| {
        let rng = &mut Rng::new(0);
        let layers = |count| {
            (0..count).fold(Sequential::blueprint(), |all, _| all.then(Linear::blueprint(1000)))
        };
        assert_refused_early(|| layers(20).build([1, 1000], DType::F32, rng), &SIZE);
        let inputs = [Example::new([1, 1000], DType::F32)];
        let nested =
            Network::blueprint(["x"]).layer("a", layers(10), ["x"]).layer("b", layers(10), ["a"]);
        assert_refused_early(|| nested.build_for(&inputs, DType::F32, rng), &SIZE);
        let text =
            format!("model.layers = [{}]", "{ kind = 'linear', outputs = 1000 },".repeat(20));
        assert_refused_early(|| job::build(&text, &inputs), &SIZE);

        let problem = Problem::new().variable("x", 0.0, 1.0).field("u").equation("u_x = 1");
        assert_refused_early(
            || Solver::new(&problem, &Architecture::dense([100_000; 2])),
            &["10000400001 parameters", "80.0 GB"],
        );
        assert_refused_early(
            || Linear::blueprint(usize::MAX).build([1, 4], DType::F32, rng),
            &["a model of at least", "GB"],
        );

        assert_eq!(*rng, Rng::new(0));
        assert_eq!(
            layers(2).build([1, 1000], DType::F32, rng).unwrap().parameter_count(),
            2_002_000
        );
    });
}

#[test]
fn a_curvature_is_refused_before_it_is_allocated() {
    isolated(|_| {
        let bowl = |x: &[f64], gradient: &mut [f64]| {
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = 4.0 * x.powi(3));
            Ok(x.iter().map(|x| x.powi(4)).sum())
        };
        for mut method in [QuasiNewton::bfgs(), QuasiNewton::broyden()] {
            let step = || method.step(&mut [1.0; 5000], bowl);
            assert_refused_early(step, &["curvature of 5000 parameters", "needs 100.0 MB"]);
        }
        let mut x = Vec::from_iter((1..=400_000).map(|n| f64::from(n) / 4e5));
        let mut method = QuasiNewton::lbfgs(100);
        let refusal = (0..9).find_map(|_| method.step(&mut x, bowl).err()).unwrap().to_string();
        assert!(refusal.contains("`history`") && refusal.contains("needs 51.2 MB"), "{refusal}");

        // The matrices would fit, but not with the copies that a checkpoint takes.
        let folder = Folder::with_regression();
        let wide = "train job.toml --set optimiser=broyden --set model.layers.0.outputs=600";
        folder.refuses(wide, &["curvature of 3001 parameters", "needs 108.1 MB"]);
        let long = "--set optimiser=lbfgs --set optimiser.history=1000 --set train.epochs=1000";
        folder.refuses(&format!("{wide} {long}"), &["`history`", "needs 144.0 MB"]);
        let pde = "pde = { fields = 'u', equation = 'u_x = 1', variables.x = [0, 1] }";
        folder.write("pde.toml", format!("model.hidden = [50, 50]\n{pde}"));
        folder.refuses("train pde.toml --set train.steps=9", &["`broyden`'s curvature"]);
        folder.refuses("train pde.toml", &["normal equations of 2701 parameters"]);
    });
}

#[test]
fn a_model_of_endless_depth_is_refused() {
    isolated(|_| {
        let deep = Fno::blueprint(1, [1]).width(1).depth(1 << 40);
        let message = deep.build([1, 1, 4], DType::F32, &mut Rng::new(0)).unwrap_err().to_string();
        assert!(message.contains("more than 20000 tensors"), "{message}");
    });
}

#[test]
fn the_commands_refuse_with_the_size() {
    isolated(|_| {
        let folder = Folder::with_regression();
        folder.refuses_settings(
            "model.layers.0.outputs=1e9",
            &["job.toml", "5000000001 parameters", "40.0 GB"],
        );
        folder.write_hydrogen("kind = 'painn', features = 1e5");
        folder.refuses("train a.toml", &["`potential`", "a model of", "GB"]);
    });
}

#[test]
fn a_model_file_of_any_format_is_refused_by_its_size() {
    isolated(|folder| {
        let starts: [&[u8]; 3] = [b"\x08\x09", b"\x10\0\0\0\0\0\0\0{", b"NETWORK_SETTINGS\n"];
        for start in starts {
            let path = folder.join("model");
            fs::write(&path, start).unwrap();
            File::options().write(true).open(&path).unwrap().set_len(30_000_000).unwrap();
            assert_refused_early(
                || Program::load(&path),
                &["model", "reading 30.0 MB", "needs 60.0 MB"],
            );
        }
    });
}

#[test]
fn small_frames_and_dense_neighbours_stop_at_the_limit() {
    #[track_caller]
    fn assert_stops<T>(work: impl FnOnce() -> Result<T>, phrase: &str) {
        let (outcome, peak) = peak_bytes(work);
        let message = outcome.err().expect("an error").to_string();
        assert!(message.contains(phrase) && message.contains("50.0 MB"), "{message}");
        assert!(peak < 60_000_000, "it took {peak} bytes to say: {message}");
    }
    isolated(|folder| {
        let path = folder.join("atoms.xyz");
        fs::write(&path, "1\nE=1\nH 0 0 0\n".repeat(200_000)).unwrap();
        assert_stops(|| read_xyz(&path), "the frames up to this one");
        assert_stops(|| Labels::new().energy("E").read(&path), "the frames up to this one");

        // A crystal in nanometres, for a cut-off in angstrom.
        let side = [[0.4, 0.0, 0.0], [0.0, 0.4, 0.0], [0.0, 0.0, 0.4]];
        let positions = Vec::from_iter((0..40).map(|at| [0.01 * f64::from(at), 0.0, 0.0]));
        let dense = Structure::new([6; 40], positions).unwrap();
        let dense = dense.with_cell(Cell::new(side, [true; 3]).unwrap());
        let painn = Painn::new(RadialBasis::bessel(5.0, 4).unwrap());
        let potential = || Potential::new(&painn, [&dense], DType::F32, &mut Rng::new(0));
        assert_stops(potential, "in one unit?");
        assert_stops(|| Neighbours::find(dense.positions(), dense.cell(), 5.0), "pairs");
    });
}

#[test]
fn tensors_count_towards_the_limit_while_they_live() {
    isolated(|_| {
        let twenty_megabytes = || checked(|| Ok(Tensor::zeros([5_000_000], DType::F32)));
        let held = [twenty_megabytes().unwrap(), twenty_megabytes().unwrap()];
        assert_refused_early(twenty_megabytes, &["not enough memory for 20.0 MB", "hold 40.0 MB"]);
        drop(held);
        assert!(twenty_megabytes().is_ok());
    });
}
