//! Jobs on ONNX files.

use crate::folder::*;
use crate::onnx_writer::{DOUBLE, Graph};

/// `(x - mean) @ w + b`, in a file that does not say what trains.
fn with_centred_layer() -> Folder {
    let graph = Graph::default().input("x", DOUBLE, "batch 3").doubles("mean", &[3], &[0.5; 3]);
    let graph = graph.doubles("w", &[3, 1], &[0.25; 3]).doubles("b", &[1], &[0.0]);
    let graph = graph.doubles("running_mean", &[1], &[0.0]);
    let graph = graph.nodes("c = Sub x mean; h = Gemm c w b; y = Sub h running_mean");
    let folder = Folder::with_regression();
    folder.write("net.onnx", graph.outputs("y").model(20));
    folder
}

#[test]
fn a_job_lists_what_it_leaves_fixed() {
    let folder = with_centred_layer();
    let printed = folder.run("train job.toml --set model={file='net.onnx'} --out run");
    assert!(printed.contains("left fixed: mean\n"), "{printed}");
    assert_eq!(folder.parameter("run", "mean").to_vec::<f64>().unwrap(), [0.5; 3]);
    assert_ne!(folder.parameter("run", "w").to_vec::<f64>().unwrap(), [0.25; 3]);
}

#[test]
fn a_job_unfreezes_what_can_train() {
    let folder = with_centred_layer();
    let line = |path| format!("train job.toml --set model={{file='net.onnx',unfreeze=['{path}']}}");
    folder.refuses(&line("running_mean"), &["unfreeze", "`running_mean` is a buffer"]);
    folder.refuses_settings("model.unfreeze=['0']", &["unfreeze", "model.layers"]);
    let printed = folder.run(&(line("mean") + " --out run"));
    assert!(!printed.contains("left fixed"), "{printed}");
    assert_ne!(folder.parameter("run", "mean").to_vec::<f64>().unwrap(), [0.5; 3]);
}
