//! `demo`, at its full size.

use std::sync::LazyLock;

use tritonia::formats::{ReadOptions, read_array};
use tritonia::{DType, Tensor};

use crate::folder::{Folder, assert_close, shared, succeeded};

/// What the demo prints, and the files that it writes. It is too long to run for each test.
static DEMO: LazyLock<(String, [Vec<u8>; 4])> = LazyLock::new(|| {
    let folder = Folder::new();
    let output = folder.command("demo").env_remove("TRITONIA_THREADS").output().unwrap();
    (succeeded(output), FILES.map(|name| folder.bytes(&format!("runs/demo/{name}"))))
});
const FILES: [&str; 4] = ["model.safetensors", "metrics.json", "history.csv", "field.png"];

/// With the demo's files in `run`.
fn with_demo() -> Folder {
    let folder = Folder::new();
    FILES.iter().zip(&DEMO.1).for_each(|(name, bytes)| folder.write(&format!("run/{name}"), bytes));
    folder
}

fn solve(folder: &Folder, points: &Tensor) -> Tensor {
    folder.save("points.npy", points);
    folder.predict("points.npy").cast(DType::F64)
}

#[test]
fn the_demo_solves_burgers_equation() {
    let (folder, printed) = (with_demo(), &DEMO.0);
    assert!(printed.contains("relative_l2"), "{printed}");
    assert!(folder.metric("run", "relative_l2") < 1e-4);
    assert!(folder.bytes("run/field.png").starts_with(b"\x89PNG"));
    let losses = folder.history("run", "loss");
    assert!(losses[losses.len() - 1] < 1e-2 * losses[0]);
    // Before the shock forms, the value at the foot of a characteristic hardly changes along it.
    let points = Tensor::matrix(&[[0.5, 0.0], [-1.0, 0.7], [0.5 - 0.1, 0.1]]);
    assert_close(&solve(&folder, &points), &Tensor::matrix(&[[-1.0], [0.0], [-1.0]]), 1e-2);
}

#[tritonia_testing::shared_test]
fn the_demo_agrees_with_the_published_solution() {
    let file = shared("data/burgers/burgers.npz");
    let [x, t, u] =
        ["x", "t", "u"].map(|name| read_array(&file, &ReadOptions::new().array(name)).unwrap());
    let grid = [x.unsqueeze(1), t].map(|axis| axis.broadcast_to(u.shape()).flatten(0));
    let error = solve(&with_demo(), &Tensor::stack(&grid, 1)).reshape(u.shape()) - &u;
    assert!((error.norm() / u.norm()).item().unwrap() < 1e-4);
}

#[test]
fn the_demo_leaves_a_trained_model_alone() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out run");
    folder.refuses("demo --out run", &["another run"]);
}
