//! Ensembles, Gaussian losses and folds, and the tables that say how good a model is.

use tritonia::Tensor;
use tritonia::formats::{ReadOptions, Table};

use crate::folder::{Folder, assert_close, random};

const JOB: &str = r#"dtype = "f64"
data.inputs = { file = "a.csv", columns = "x" }
data.targets = { file = "a.csv", columns = ["y (K)", "z"], scaling = "standard" }
model.layers = { kind = "linear", outputs = 2 }
train.metrics = { kind = "rmse", per_variable = true }
optimiser = { kind = "bfgs", epochs = 60 }
"#;

/// `y` is `300 + 20 x` with noise of `5 exp(x / 2)`, and `z` is noise alone. It gives `[x, y, z]`.
fn with_table(rows: usize) -> (Folder, Tensor) {
    let (folder, noise) = (Folder::with_job(JOB), random(0, [3, rows]));
    let x = noise.at(0, 0);
    let y = &x * 20.0 + 300.0 + (&x * 0.5).exp() * noise.at(0, 1) * 5.0;
    let all = Tensor::stack([&x, &y, &noise.at(0, 2)], 1);
    let mut text = String::from("specimen,x,y (K),z,batch\n");
    for (row, [x, y, z]) in all.to_vec::<f64>().unwrap().as_chunks().0.iter().enumerate() {
        text += &format!("\"no. {row}, annealed\",{x},{y},{z},b{}\n", row / 5);
    }
    folder.write("a.csv", text);
    (folder, all)
}

fn table(folder: &Folder, name: &str) -> Table {
    Table::read(folder.path(name), &ReadOptions::new()).unwrap()
}

#[test]
fn a_gaussian_loss_finds_the_noise() {
    let (folder, _) = with_table(4000);
    folder.train(
        "run",
        "train.loss=gaussian model.layers.outputs=4 data.test=0.25 train.batch_size=1000",
    );
    assert!((folder.metric("run", "test_within_2_spreads") - 0.954).abs() < 0.015);
    folder.write("new.csv", "x,name\n0,a\n1,\"b, c\"\n");
    folder.run("predict run/model.safetensors new.csv --id name -o p.csv");
    let found = table(&folder, "p.csv");
    assert_eq!(found.names(), ["name", "y (K)", "z", "y_spread (K)", "z_spread"]);
    assert_eq!(found.text("name").unwrap(), ["a", "b, c"]);
    let wanted = Tensor::matrix(&[[300.0, 5.0], [320.0, 5.0 * 0.5f64.exp()]]);
    assert_close(&found.numbers(["y", "y_spread"]).unwrap(), &wanted, 0.4);

    folder.refuses_settings("train.loss=gaussian", &["a mean and a variance"]);
    folder.refuses_settings("model={file='run/model.safetensors'}", &["model.weights"]);
    folder.refuses("predict run/model.safetensors new.csv --id name -o p.npy", &["--id"]);
}

#[test]
fn an_ensemble_is_its_members_trained_apart() {
    let (folder, _) = with_table(40);
    let brief = "optimiser={kind='adam',learning_rate=0.05,epsilon=1e-30} train.epochs=4 data.validation=0.25";
    folder.train("alone", brief);
    folder.train("run", &format!("{brief} train.ensemble=3"));
    let weight = |member: usize| folder.parameter("run", &format!("member_{member}.0.weight"));
    assert_close(&weight(0), &folder.parameter("alone", "0.weight"), 1e-12);

    // The slope of each member tells how far apart they are, from one place to another.
    folder.write("new.csv", "x\n0\n1e7\n");
    let run = |name: &str| {
        folder
            .command(&format!("predict {name}/model.safetensors new.csv -o {name}.csv"))
            .output()
            .unwrap();
        let both = folder.array(&format!("{name}.csv"));
        (both.at(0, 1) - both.at(0, 0)) * 1e-7
    };
    let scales = run("alone") / weight(0).flatten(0);
    let slopes = Tensor::stack(&[0, 1, 2].map(|member| weight(member).flatten(0) * &scales), 0);
    let spread = (&slopes - slopes.mean_over(0)).square().mean_over(0).sqrt();
    assert_close(&run("run"), &Tensor::concat([&slopes.mean_over(0), &spread], 0), 1e-4);

    let held = table(&folder, "run/held_out_samples.csv");
    let error = held.numbers(["y"]).unwrap() - held.numbers(["y_predicted"]).unwrap();
    let rmse = error.square().mean().sqrt().item().unwrap();
    assert!((folder.metric("run", "validation_rmse_y") - rmse).abs() < 1e-9);
    assert!(folder.bytes("run/parity.png").starts_with(b"\x89PNG"));

    folder.train("split", &format!("{brief} train.ensemble=3 train.epochs=2"));
    let flags = crate::folder::flags(&format!("{brief} train.ensemble=3"));
    folder.run(&format!("train job.toml --out split --resume{flags}"));
    assert_close(&folder.parameter("split", "member_2.0.weight"), &weight(2), 0.0);
}

#[test]
fn each_fold_is_predicted_by_least_squares_on_the_others() {
    let (folder, all) = with_table(40);
    folder.train("run", "data.folds=4 data.groups={file='a.csv',columns='batch'}");
    let held = table(&folder, "run/held_out_samples.csv");
    let samples = held.numbers(["sample"]).unwrap().flatten(0).cast(tritonia::DType::I64);
    let (mut sorted, mut errors) = (samples.to_vec::<i64>().unwrap(), Vec::new());
    for fold in 0..4 {
        let own = 10 * fold..10 * fold + 10;
        assert!(
            sorted[own.start as usize..][..10]
                .chunks(5)
                .all(|group| group[0] % 5 == 0 && group[4] == group[0] + 4)
        );
        let others =
            Tensor::concat([&samples.slice(0, ..own.start), &samples.slice(0, own.end..)], 0);
        let [training, tested] =
            [others, samples.slice(0, own.clone())].map(|rows| all.take(0, &rows));
        let centred = &training - training.mean_over(0);
        let slope = (centred.at(1, 0) * centred.at(1, 1)).sum() / centred.at(1, 0).square().sum();
        let wanted =
            (tested.at(1, 0) - training.at(1, 0).mean()) * slope + training.at(1, 1).mean();
        assert_close(
            &held.numbers(["y_predicted"]).unwrap().flatten(0).slice(0, own),
            &wanted,
            1e-5,
        );
        errors.push((wanted - tested.at(1, 1)).square().mean().sqrt().item().unwrap());
    }
    sorted.sort();
    assert_eq!(sorted, Vec::from_iter(0..40));
    let mean = errors.iter().sum::<f64>() / 4.0;
    let spread = (errors.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / 3.0).sqrt();
    assert!((folder.metric("run", "folds_rmse_y") - mean).abs() < 1e-5);
    assert!((folder.metric("run", "folds_rmse_y_spread") - spread).abs() < 1e-5);
    folder.refuses_settings("data.folds=41", &["41 folds", "not 40"]);
}
