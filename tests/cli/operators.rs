//! Neural operators in jobs.

use tritonia::formats::{ReadOptions, read_array};

use crate::folder::{Folder, assert_close, random, shared};

#[test]
fn a_fourier_operator_predicts_on_a_finer_grid() {
    let folder = Folder::with_job(
        r#"data = { inputs = "x.npy", targets = "y.npy" }
        [[model.layers]]
        kind = "fno"
        outputs = 1
        modes = [2, 3]
        width = 4
        depth = 2
        projection = 5
        padding = 0.2
        hidden_activation = "tanh""#,
    );
    folder.save("x.npy", &random(0, [4, 6, 6]));
    folder.save("y.npy", &random(1, [4, 6, 6]));
    folder.save("fine.npy", &random(2, [2, 9, 16]));
    folder.run("train job.toml --out run");
    let layer = 2 * (4 * 3) * 16 + 20;
    assert_eq!(folder.metric("run", "parameters"), f64::from(16 + 2 * layer + 25 + 6));
    folder.run("convert run/model.safetensors model.onnx");
    let ours = folder.predict("fine.npy");
    assert_eq!(ours.shape(), [2, 9, 16]);
    assert_close(&folder.result("predict model.onnx fine.npy"), &ours, 1e-5);
}

#[test]
fn a_deep_onet_learns_an_integral_and_gives_it_at_new_points() {
    let folder = Folder::with_job(
        r#"dtype = "f64"
        data = { inputs = [{ name = "u", file = "u.npy" }, { name = "t", file = "t.npy" }], targets = "s.npy" }
        model.layers = { kind = "deep_onet", from = ["u", "t"], outputs = 1, branch = [], trunk = [6, 3] }
        optimiser = { kind = "broyden", epochs = 200 }"#,
    );
    // A line from `a` at 0 to `b` at 1 has the integral `a t + (b - a) t^2 / 2`.
    let ends = random(0, [20, 2]);
    let [a, b] = [0, 1].map(|end| ends.at(1, end).reshape([20, 1, 1]));
    let [t, new] = [8, 13].map(|points| random(1, [20, points, 1]).sigmoid());
    let integral = |t: &tritonia::Tensor| &a * t + (&b - &a) * t.square() / 2.0;
    for (name, array) in [("u", &ends), ("t", &t), ("new", &new), ("s", &integral(&t))] {
        folder.save(&format!("{name}.npy"), array);
    }
    folder.run("train job.toml --out run");
    assert_close(&folder.predict("u.npy new.npy"), &integral(&new), 5e-3);
}

#[tritonia_testing::shared_test]
fn a_short_run_on_darcy_flow_beats_the_mean_solution() {
    let folder = Folder::with_job(
        r#"data = { inputs = "train_x.npy", targets = "train_y.npy", test = { inputs = "test_x.npy", targets = "test_y.npy" } }
        model.layers = { kind = "fno", outputs = 1, modes = [6, 6], width = 16, projection = 32 }
        train = { loss = "relative_l2", epochs = 5, batch_size = 16 }
        optimiser = { learning_rate = 5e-3, schedule = "cosine" }"#,
    );
    for part in ["train", "test"] {
        let file = shared(&format!("data/darcy/darcy_{part}_16.npz"));
        for name in ["x", "y"] {
            let options = ReadOptions::new().array(name).dtype(tritonia::DType::F32);
            folder.save(&format!("{part}_{name}.npy"), &read_array(&file, &options).unwrap());
        }
    }
    folder.run("train job.toml --out run");
    let (y, mean) = (folder.array("test_y.npy"), folder.array("train_y.npy").mean_over(0));
    let norms = |y: &tritonia::Tensor| y.flatten(1).square().sum_over(1).sqrt();
    let baseline = (norms(&(&y - mean)) / norms(&y)).mean().item().unwrap();
    let error = folder.metric("run", "test_loss");
    assert!(error < baseline / 2.0, "{error} against {baseline}");
}
