//! Weights that PyTorch's exporters store twice, and equal ones that are not the same.

use tritonia::nn::{Module, Role};
use tritonia::optim::{Optimiser, Sgd};
use tritonia::train::Checkpoint;
use tritonia::{Program, Result};

use crate::roles::{SIGNATURE, described, having};
use crate::support::*;

const WEIGHT: [f64; 4] = [1.0, 2.0, 3.0, 4.0];
const TRANSPOSED: [f64; 4] = [1.0, 3.0, 2.0, 4.0];

fn named(graph: Graph, nodes: &[(&str, &str)]) -> Graph {
    nodes.iter().fold(graph, |graph, (name, text)| graph.node(node(text).bytes(3, name)))
}

/// TorchScript's layer `f`, and a second one with an equal weight and this bias.
fn two_layers(weight: [f64; 4], module: &str, bias: (&str, f64)) -> Result<Program> {
    let mut graph = with_x("batch 2").doubles("onnx::MatMul_1", &[2, 2], &weight);
    graph = graph.doubles("f.bias", &[2], &[0.0; 2]);
    if bias.0 != "f.bias" {
        graph = graph.doubles(bias.0, &[2], &[bias.1; 2]);
    }
    let nodes = [
        ("Identity_0", "onnx::MatMul_2 = Identity onnx::MatMul_1"),
        ("/f/MatMul", "p = MatMul x onnx::MatMul_1"),
        ("/f/Add", "q = Add f.bias p"),
        (&format!("/{module}/MatMul"), "r = MatMul q onnx::MatMul_2"),
        (&format!("/{module}/Add"), &format!("y = Add {} r", bias.0)),
    ];
    made_by("pytorch", named(graph, &nodes))
}

#[test]
fn a_layer_that_is_called_twice_has_one_weight_and_a_copy_has_its_own() -> Result<()> {
    let cases = [
        (WEIGHT, "f_1", ("f.bias", 0.0), 6),
        ([0.0; 4], "f_1", ("f.bias", 0.0), 6),
        // Two layers that share only their weight.
        (WEIGHT, "g", ("g.bias", 1.0), 8),
        // Copies, and layers that start at zero.
        (WEIGHT, "g", ("g.bias", 0.0), 12),
        (WEIGHT, "f_1", ("f_1.bias", 0.0), 12),
        ([0.0; 4], "f_1", ("f_1.bias", 1.0), 12),
    ];
    for (weight, module, bias, count) in cases {
        assert_eq!(two_layers(weight, module, bias)?.parameter_count(), count, "{module} {bias:?}");
    }
    Ok(())
}

#[test]
fn torchscripts_transposed_copy_follows_its_weight() -> Result<()> {
    let graph = with_x("batch 2").doubles("f.weight", &[2, 2], &WEIGHT);
    let graph = graph.doubles("onnx::MatMul_1", &[2, 2], &TRANSPOSED);
    let nodes = [("/f/Gemm", "p = Gemm x f.weight"), ("/MatMul", "y = MatMul p onnx::MatMul_1")];
    let mut program = made_by("pytorch", named(graph, &nodes))?;
    assert_eq!(having(Role::Trainable, &program), "f.weight");
    program.set_parameter("f.weight", &(counting(&[2, 2]) * 2))?;
    assert_holds(&program.run(&[counting(&[1, 2])])?[0], &[1, 2], &[108.0, 244.0]);
    Ok(())
}

/// `x @ w @ t`, where the default exporter folded `t` from `w`.
fn folded(producer: &str, shape: &[i64], values: [f64; 4]) -> Result<Program> {
    let graph = with_x("batch 2").doubles("w", &[2, 2], &WEIGHT).doubles("t", shape, &values);
    let graph = described(graph, "t", "pkg.onnxscript.optimizer.folded_from", "['w']");
    let graph = graph.nodes("p = MatMul x w; y = MatMul p t");
    made_by(producer, Graph(graph.0.bytes(16, entry(SIGNATURE, "p_w: PARAMETER target='w'"))))
}

#[test]
fn what_was_folded_from_a_stored_parameter_follows_it_or_is_left_fixed() -> Result<()> {
    let cases: [(&[i64], _, &[usize], _); 3] = [
        (&[2, 2], TRANSPOSED, &[1, 2], [108.0, 244.0]),
        (&[1, 2, 2], WEIGHT, &[1, 1, 2], [148.0, 216.0]),
        (&[2, 2], [1.0; 4], &[1, 2], [34.0, 34.0]),
    ];
    for (shape, values, result, expected) in cases {
        let mut program = folded("pytorch", shape, values)?;
        assert_eq!(having(Role::Trainable, &program), "w");
        program.set_parameter("w", &(counting(&[2, 2]) * 2))?;
        assert_holds(&program.run(&[counting(&[1, 2])])?[0], result, &expected);
    }
    Ok(())
}

#[test]
fn a_checkpoint_that_holds_the_copy_is_restored() -> Result<()> {
    let mut earlier = folded("another", &[2, 2], TRANSPOSED)?;
    assert_eq!(earlier.state().count(), 2);
    earlier.set_parameter("w", &(counting(&[2, 2]) * 2))?;
    let mut optimiser = Optimiser::new(Sgd::new(), 0.1);
    let mut program = folded("pytorch", &[2, 2], TRANSPOSED)?;
    Checkpoint::new(&earlier, &optimiser).restore(&mut program, &mut optimiser)?;
    assert_holds(&program.run(&[counting(&[1, 2])])?[0], &[1, 2], &[108.0, 244.0]);
    Ok(())
}
