//! `demo`, at its full size.

use std::path::Path;

use tritonia::formats::{ReadOptions, read_array};
use tritonia::{DType, Tensor};

use crate::folder::{Folder, assert_close, succeeded};

#[test]
fn the_demo_solves_burgers_equation() {
    let folder = Folder::new();
    let printed =
        succeeded(folder.command("demo").env_remove("TRITONIA_THREADS").output().unwrap());
    assert!(printed.contains("relative_l2"), "{printed}");
    assert!(folder.metric("runs/demo", "relative_l2") < 1e-4);
    assert!(folder.bytes("runs/demo/field.png").starts_with(b"\x89PNG"));
    let losses = folder.history("runs/demo", "loss");
    assert!(losses[losses.len() - 1] < 1e-2 * losses[0]);

    let solve = |points: &Tensor| {
        folder.save("points.npy", points);
        folder.run("predict runs/demo/model.safetensors points.npy -o u.npy");
        folder.array("u.npy").cast(DType::F64)
    };
    // Before the shock forms, the value at the foot of a characteristic hardly changes along it.
    let points = Tensor::matrix(&[[0.5, 0.0], [-1.0, 0.7], [0.5 - 0.1, 0.1]]);
    assert_close(&solve(&points), &Tensor::matrix(&[[-1.0], [0.0], [-1.0]]), 1e-2);

    if let Some(shared) = std::env::var_os("TRITONIA_SHARED") {
        let file = Path::new(&shared).join("data/burgers/burgers.npz");
        let [x, t, u] =
            ["x", "t", "u"].map(|name| read_array(&file, &ReadOptions::new().array(name)).unwrap());
        let grid = [x.unsqueeze(1), t].map(|axis| axis.broadcast_to(u.shape()).flatten(0));
        let error = solve(&Tensor::stack(&grid, 1)).reshape(u.shape()) - &u;
        assert!((error.norm() / u.norm()).item().unwrap() < 1e-4);
    }
}

#[test]
fn the_demo_leaves_a_trained_model_alone() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out run");
    folder.refuses("demo --out run", &["another run"]);
}
