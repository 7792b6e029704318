//! Samples with NaN or infinity, and samples far from the training data.

use tritonia::{DType, Input, Program, Rng, Tensor, grad};

use super::{MODEL, stored, table, trained, with_tables};
use crate::folder::{Folder, assert_close, random};

const HOLED: &str = "p [bar],T [K]\n1.5,350\nnan,350\n1.5,inf\n1.2,310\n-inf,350\n";

/// Whether each row is all NaN. Any other must be all numbers.
#[track_caller]
fn spoilt(values: &Tensor) -> Vec<bool> {
    let rows = values.flatten(1);
    let spoilt = rows.not_equal(&rows).min_over(1).to_vec::<bool>().unwrap();
    assert_eq!((!rows.is_finite().min_over(1)).to_vec::<bool>().unwrap(), spoilt, "{values}");
    spoilt
}

#[test]
fn a_sample_that_is_not_finite_gives_nan_on_every_route() {
    let (folder, expected) = (with_tables(), [false, true, true, false, true]);
    folder.write("holed.csv", HOLED);
    folder.write("sound.csv", "p [bar],T [K]\n1.2,310\n");
    folder.save("v.npy", &Tensor::matrix(&[[1.0, 1.0]]));
    let layers =
        ["tanh", "relu", "hard_tanh"].map(|name| format!("model.layers.0.activation={name}"));
    for layer in layers.iter().map(String::as_str).chain(["model.layers.0={kind='kan',outputs=2}"])
    {
        folder.train("run", layer);
        let words = ["holed.csv", "3 of 5 samples", "1, 2, 4", "`p [bar]` is NaN"];
        for command in ["predict", "predict --batch-size 2", "grad", "grad --along v.npy"] {
            let found = folder.warned(&format!("{command} {MODEL} holed.csv"), &words);
            assert_eq!(spoilt(&found), expected, "{layer}: {command}");
            let sound = folder.result(&format!("{command} {MODEL} sound.csv"));
            assert_close(&found.slice(0, 3..4), &sound, 1e-9);
        }
        folder.run(&format!("convert {MODEL} model.onnx"));
        for file in [MODEL, "model.onnx"] {
            let program = Program::load(folder.path(file)).unwrap();
            let model = |x: &Tensor| program.run(std::slice::from_ref(x)).map(|y| y[0].clone());
            let x = folder.array("holed.csv");
            assert_eq!(spoilt(&model(&x).unwrap()), expected, "{layer}: {file}");
            assert_eq!(spoilt(&grad(&x, |x| Ok(model(x)?.sum())).unwrap()), expected);
        }
    }
}

#[test]
fn a_value_without_a_logarithm_gives_nan() {
    let folder = with_tables();
    folder.train("run", "data.inputs.scaling=log");
    folder.write("zero.csv", "p [bar],T [K]\n1.5,350\n0,350\n");
    let found =
        folder.warned(&format!("predict {MODEL} zero.csv"), &["1 of 2", "is 0, against 1 to 2"]);
    assert_eq!(spoilt(&found), [false, true]);
}

#[test]
fn nan_spoils_a_whole_field_but_only_the_vertices_that_it_reaches() {
    let folder = Folder::new();
    folder.save("x.npy", &random(0, [4, 1, 6]));
    let conv = "{ kind = 'conv', outputs = 1, size = 3, padding = 'same', activation = 'tanh' }";
    folder.write(
        "job.toml",
        format!("data = {{ inputs = 'x.npy', targets = 'x.npy' }}\nmodel.layers = {conv}"),
    );
    folder.train("run", "");
    let mut cells = [0.5; 12];
    cells[0] = f64::INFINITY;
    let x = Tensor::new(&cells, [2, 1, 6]).unwrap();
    let y = folder.model("run").run(std::slice::from_ref(&x)).unwrap();
    assert_eq!(spoilt(&y[0]), [true, false]);
    folder.save("holed.npy", &x);
    assert_eq!(
        spoilt(&folder.warned(&format!("predict {MODEL} holed.npy"), &["1 of 2"])),
        [true, false]
    );

    folder.save("x.npy", &random(0, [4, 1]));
    folder.save("edges.npy", &Tensor::matrix(&[[0i64, 2], [1, 3]]));
    let kipf = "{kind='kipf',outputs=1,self_loops=true,activation='tanh'}";
    folder.train("run", &format!("data.edges=edges.npy model.layers={kipf}"));
    folder.save("holed.npy", &Tensor::matrix(&[[f64::INFINITY], [0.0], [0.0], [0.0]]));
    for command in ["predict", "grad"] {
        let line = format!("{command} {MODEL} holed.npy edges.npy");
        let found = folder.warned(&line, &["1 of 4 rows of `vertices`"]);
        assert_eq!(spoilt(&found), [true, true, false, false]);
    }
}

#[test]
fn the_command_guards_stored_models_but_leaves_other_models_their_meaning() {
    let folder = Folder::new();
    folder.write("holed.csv", "pressure,heat\n1,inf\n1,1\n");
    folder.write("stored.safetensors", stored("trainer/model.safetensors"));
    for command in ["predict", "grad"] {
        let found = folder.warned(&format!("{command} stored.safetensors holed.csv"), &["1 of 2"]);
        assert_eq!(spoilt(&found), [true, false]);
    }

    let inputs = ["x", "mask"].map(|name| Input::new(name, [2, 2], DType::F64));
    let program = Program::trace_with(&(), &inputs, |_, x, _| Ok(vec![(&x[0] + &x[1]).tanh()]));
    program.unwrap().save(folder.path("bare.onnx")).unwrap();
    folder.save("zeros.npy", &Tensor::zeros([2, 2], DType::F64));
    folder.save("mask.npy", &Tensor::matrix(&[[0.0, f64::NEG_INFINITY], [0.0, 0.0]]));
    let expected = Tensor::matrix(&[[0.0, -1.0], [0.0, 0.0]]);
    assert_close(&folder.result("predict bare.onnx zeros.npy mask.npy"), &expected, 0.0);
    let found = folder.warned("predict bare.onnx mask.npy zeros.npy", &["1 of 2 rows of `x`"]);
    assert_close(&found, &expected, 0.0);
}

#[test]
fn samples_well_outside_the_training_ranges_are_counted() {
    let folder = trained();
    folder.write("far.csv", "T [K],p [bar]\n350,1.5\n410,0.9\n77,1.5\n350,9\n900,9\n");
    for command in ["predict", "grad", "predict --batch-size 1"] {
        let words = ["3 of 5 samples well outside", "2, 3, 4", "`T [K]` is 77, against 300 to 400"];
        let found = folder.warned(&format!("{command} {MODEL} far.csv"), &words);
        assert_eq!(spoilt(&found), [false; 5]);
    }

    // Under a logarithm, distances are ratios.
    folder.write("x.csv", table("rate", |p, _| 1e4f64.powf(p - 2.0).to_string()));
    folder.train("run", "data.inputs.scaling.log=true");
    folder.write("rates.csv", "rate\n5\n1e-12\n");
    folder.warned(&format!("predict {MODEL} rates.csv"), &["1 of 2", "is 1e-12"]);
}

#[test]
fn data_like_the_training_data_raises_no_alarm() {
    let folder = Folder::with_regression();
    let mut rng = Rng::new(3);
    folder.save("y.npy", &random(1, [200, 1]));
    // The pixels of sparse pictures are 0 in most samples.
    let mut draws: [Box<dyn FnMut(usize) -> Tensor>; 2] = [
        Box::new(|count| random(count as u64, [count, 3])),
        Box::new(|count| {
            rng.uniform([count, 100], 0.0, 1.0, DType::F64).less(0.005).cast(DType::F64)
        }),
    ];
    for draw in &mut draws {
        folder.save("x.npy", &draw(200));
        folder.save("new.npy", &draw(2000));
        folder.train("run", "train.epochs=1");
        assert_eq!(folder.predict("new.npy").shape(), [2000, 1]);
    }
}

#[test]
fn points_outside_the_domain_of_a_pde_are_counted_unless_it_repeats() {
    let folder = Folder::with_job(
        "model.hidden = [4]\noptimiser = [{ steps = 1 }]\ntrain.points = 8\n[pde]
        variables = { x = { range = [0, 2], periodic = true }, t = [0, 1] }
        fields = ['u']\nequation = 'u_t = u_x'\nconditions = { on = 't_min', equation = 'u = 1' }",
    );
    // One step solves nothing, but leaves a model.
    folder.command("train job.toml --out run").output().unwrap();
    folder.write("inside.csv", "x,t\n0,0\n7,1.01\n");
    assert_eq!(folder.predict("inside.csv").shape(), [2, 1]);
    folder.write("late.csv", "x,t\n1,0.5\n1,1.5\n1,inf\n");
    for flag in ["", "--expression u_x"] {
        let words = ["1 of 3 samples well outside", "`t` is 1.5, against 0 to 1", "`t` is inf"];
        let found = folder.warned(&format!("predict {MODEL} late.csv {flag}"), &words);
        assert_eq!(spoilt(&found), [false, false, true]);
    }
    let (program, late) = (folder.model("run"), folder.array("late.csv"));
    assert_eq!(spoilt(&program.run(&[late]).unwrap()[0]), [false, false, true]);
}

#[test]
fn held_out_samples_that_the_model_would_see_as_infinite_are_refused() {
    let folder = with_tables();
    let cases = [("inf", "standard", "holds inf"), ("0", "log", "0, which has no logarithm")];
    for (value, scaling, words) in cases {
        let row = |p: f64, t| if p == 2.0 { format!("{p},{value}") } else { format!("{p},{t}") };
        folder.write("held.csv", table("p,T", row));
        for part in ["data.validation", "data.test"] {
            let held = format!("{part}={{inputs='held.csv',targets={{}}}}");
            let settings = &format!("data.inputs.scaling={scaling} {held}");
            folder.refuses_settings(settings, &[part, "sample 39", words]);
        }
    }
}
