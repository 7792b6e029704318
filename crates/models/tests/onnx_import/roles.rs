//! Which stored tensors train: by a file's marks, and where it has none.

use tritonia::nn::{Module, Role, Summary};
use tritonia::optim::{Optimiser, Sgd};
use tritonia::train::Checkpoint;
use tritonia::{Program, Result};

use crate::support::*;

const KIND: &str = "pkg.torch.export.graph_signature.InputSpec.kind";
pub const SIGNATURE: &str = "pkg.torch.export.ExportedProgram.graph_signature";

pub fn described(graph: Graph, name: &str, key: &str, value: &str) -> Graph {
    Graph(graph.0.bytes(13, Message::default().bytes(1, name).bytes(4, entry(key, value))))
}

/// An input `x` of two features, and tensors of ones from text such as `w:2,2 b:2 gain:`.
fn with_ones(tensors: &str) -> Graph {
    tensors.split(' ').fold(with_x("batch 2"), |graph, tensor| {
        let (name, shape) = tensor.rsplit_once(':').unwrap();
        let shape: Vec<i64> = shape.split_terminator(',').map(|n| n.parse().unwrap()).collect();
        graph.doubles(name, &shape, &vec![1.0; shape.iter().product::<i64>() as usize])
    })
}

pub fn having(role: Role, program: &Program) -> String {
    let names = program.state().filter(|(_, param)| param.role() == role).map(|(name, _)| name);
    names.collect::<Vec<_>>().join(" ")
}

/// `gain * linear(sin((x - mean) @ waves))`, as the dynamo exporter marks it.
fn marked() -> Result<Program> {
    let mut graph = with_ones("gain: w:2,1 b:1 mean:2 waves:2,2");
    for name in ["gain", "w", "b", "mean", "waves"] {
        let kind = if ["mean", "waves"].contains(&name) { "BUFFER" } else { "PARAMETER" };
        graph = described(graph, name, KIND, kind);
    }
    let nodes = "c = Sub x mean; p = MatMul c waves; s = Sin p; h = Gemm s w b; y = Mul gain h";
    made_by("pytorch", graph.nodes(nodes))
}

#[test]
fn pytorchs_buffers_stay_and_its_scalar_parameters_train() -> Result<()> {
    let mut program = marked()?;
    program.unfreeze("")?;
    assert_eq!(having(Role::Trainable, &program), "gain w b");
    assert_eq!(having(Role::Buffer, &program), "mean waves");
    program.set_flat_parameters(&(program.flat_parameters()? * 2))?;
    assert_holds(&program.run(&[counting(&[1, 2])])?[0], &[1, 1], &[8.0 * 1f64.sin() + 4.0]);
    Ok(())
}

#[test]
fn a_folded_tensor_has_the_role_of_what_it_came_from() -> Result<()> {
    let signature = "# inputs\np_w: PARAMETER target='w'\nb_m: BUFFER target='m' persistent=True";
    let mut graph = with_ones("a:2,2 b:2,2 c:2,2 d:2,2");
    for (name, from) in [("a", "['w']"), ("b", "['m', 'v']"), ("c", "['m', 'w']"), ("d", "['v']")] {
        graph = described(graph, name, "pkg.onnxscript.optimizer.folded_from", from);
    }
    let graph = graph.nodes("e = MatMul x a; f = MatMul e b; g = MatMul f c; y = MatMul g d");
    let mut program = made_by("pytorch", Graph(graph.0.bytes(16, entry(SIGNATURE, signature))))?;
    assert_eq!([Role::Trainable, Role::Buffer].map(|role| having(role, &program)), ["a", "b"]);
    program.unfreeze("")?;
    assert_eq!(having(Role::Trainable, &program), "a c");
    Ok(())
}

#[test]
fn tensors_that_the_optimiser_merged_come_apart() -> Result<()> {
    let signature = "p_a: PARAMETER target='a'\np_b: PARAMETER target='b'\nb_s: BUFFER target='s' persistent=True";
    let mut graph = with_ones("a:");
    let calls = [("c = Mul x a", "%p_a"), ("d = Mul c a", "%p_b"), ("e = Div d a", "%b_s")];
    for (text, argument) in calls.into_iter().chain([("y = Add e a", "1")]) {
        let call = format!("%n : call_function(args = (%x, {argument}), kwargs = {{}})");
        graph = graph.node(node(text).bytes(9, entry("pkg.torch.onnx.fx_node", &call)));
    }
    let mut program = made_by("pytorch", Graph(graph.0.bytes(16, entry(SIGNATURE, signature))))?;
    assert_eq!(having(Role::Trainable, &program), "a b");
    program.set_flat_parameters(&(counting(&[2]) + 1))?;
    assert_holds(&program.run(&[counting(&[1, 2])])?[0], &[1, 2], &[7.0, 13.0]);
    Ok(())
}

#[test]
fn without_marks_only_weights_and_biases_train() -> Result<()> {
    let cases = [
        // Scalings at both ends.
        (
            "m:2 s:2 w:2,2 b:2 k:2 t:2",
            "c = Sub x m; d = Div c s; e = MatMul d w; f = Add b e; g = Mul f k; y = Add g t",
            "w b",
        ),
        ("w:2,2 b:2 t:2", "e = Gemm x w b; y = Add e t", "w b"),
        // Fourier features, and a layer of a SIREN.
        ("f:2,2 k: w:2,2", "p = MatMul x f; q = Mul k p; s = Sin q; y = MatMul s w", "w"),
        ("f:2,2 phase:2", "p = Gemm x f phase; y = Cos p", ""),
        ("w:2,2 b:2 k:", "p = Gemm x w b; q = Mul k p; y = Sin q", "w b"),
        // A positional table, a mask and an adjacency matrix.
        ("w:2,2 table:3,1,2", "t = Transpose w; p = MatMul x t; y = Add p table", "w"),
        ("w:2,2 mask:2", "p = MatMul x w; y = Mul p mask", "w"),
        ("a:2,2", "t = Transpose x; y = MatMul a t", ""),
        // Equal tensors that an exporter stored once.
        ("w:2,2 v:2", "c = Sub x v; y = Gemm c w v", "w"),
        ("g:2 b:2 slope:1", "n = LayerNormalization x g b; y = PRelu n slope", "g b slope"),
        ("g:2 b:2", "r = Sqrt x; n = Div x r; s = Mul n g; y = Add s b", "g b"),
    ];
    for (tensors, nodes, trained) in cases {
        let program = with_ones(tensors).nodes(nodes).load()?;
        assert_eq!(having(Role::Trainable, &program), trained, "{nodes}");
    }
    Ok(())
}

#[test]
fn torchscripts_names_tell_layers_from_buffers() -> Result<()> {
    let cases = [
        ("basis:2,2 mean:2", "p = MatMul x basis; y = Add p mean", ""),
        // A recurrent cell's first step, and attention with a stored query.
        (
            "h:1,2 weight_hh:2,2 c.bias_hh:2",
            "p = Gemm h weight_hh c.bias_hh; y = Add x p",
            "weight_hh c.bias_hh",
        ),
        (
            "q:1,2 m.in_proj_weight:2,2 m.in_proj_bias:2",
            "p = MatMul q m.in_proj_weight; r = Add p m.in_proj_bias; y = Mul x r",
            "m.in_proj_weight m.in_proj_bias",
        ),
        ("h:1,2 w:2,2 b:2", "p = Gemm h w b; q = Add x p; y = Gemm q w b", "w b"),
        ("grid:1,2 basis:2,2", "p = MatMul grid basis; y = Add x p", ""),
        ("W1:2,2 b1:2", "p = MatMul x W1; y = Add p b1", "W1 b1"),
        (
            "onnx::MatMul_7:2,2 shift:2",
            "p = MatMul x onnx::MatMul_7; y = Add p shift",
            "onnx::MatMul_7",
        ),
        (
            "n.weight:2 n.bias:2 a.bias:2",
            "p = Mul x n.weight; q = Add p n.bias; y = Add q a.bias",
            "n.weight n.bias",
        ),
    ];
    for (tensors, nodes, trained) in cases {
        let program = made_by("pytorch", with_ones(tensors).nodes(nodes))?;
        assert_eq!(having(Role::Trainable, &program), trained, "{nodes}");
    }
    Ok(())
}

#[test]
fn a_tensor_that_lost_its_name_trains_only_in_a_layers_module() -> Result<()> {
    let cases = [
        ("/fc/MatMul", "mean", "onnx::MatMul_7"),
        ("/MatMul", "mean", ""),
        ("/MatMul", "bias", "onnx::MatMul_7 bias"),
    ];
    for (product, added, trained) in cases {
        let graph = with_ones(&format!("onnx::MatMul_7:2,2 {added}:2"));
        let graph = graph.node(node("p = MatMul x onnx::MatMul_7").bytes(3, product));
        let graph = graph.node(node(&format!("y = Add p {added}")).bytes(3, "/Add"));
        assert_eq!(having(Role::Trainable, &made_by("pytorch", graph)?), trained);
    }
    Ok(())
}

#[test]
fn a_layer_within_a_branch_trains() -> Result<()> {
    let graph = with_ones("w:2,2 m:2").input("c", 9, "");
    let program = graph.node(choice("b = MatMul x w", "b = Sub x m")).load()?;
    assert_eq!(having(Role::Trainable, &program), "w");
    Ok(())
}

#[test]
fn what_is_left_fixed_is_listed_and_can_be_unfrozen() -> Result<()> {
    let graph = with_ones("mean:2 gain: fc.weight:2,2");
    let graph = graph.nodes("c = Sub x mean; p = MatMul c fc.weight; y = Mul p gain");
    let mut program = made_by("pytorch", graph)?;
    let summary = Summary::of(&program).to_string();
    assert!(summary.contains("left fixed: mean, gain\n"), "{summary}");
    program.unfreeze("gain")?;
    assert_eq!(having(Role::Trainable, &program), "gain fc.weight");
    Ok(())
}

#[test]
fn a_folded_scalar_is_listed_and_can_be_unfrozen() -> Result<()> {
    let graph = with_ones("onnx::Exp_9:").nodes("e = Exp onnx::Exp_9; y = Mul x e");
    let mut program = made_by("pytorch", graph)?;
    let summary = Summary::of(&program).to_string();
    assert!(summary.contains("left fixed: onnx::Exp_9\n"), "{summary}");
    program.unfreeze("onnx::Exp_9")?;
    assert_eq!(program.parameter_count(), 1);
    Ok(())
}

#[test]
fn an_export_keeps_the_roles() -> Result<()> {
    let mut program = marked()?;
    program.freeze("w")?;
    let mut again = through_file(&program, "onnx")?;
    let roles = [Role::Trainable, Role::Buffer, Role::Constant];
    assert_eq!(roles.map(|role| having(role, &again)), ["gain b", "mean waves", "w"]);
    again.unfreeze("w")?;
    assert_eq!(again.parameter_count(), 4);
    Ok(())
}

/// Earlier versions took `gain` for a plain number, and `a` and `b` for one tensor.
#[test]
fn a_checkpoint_from_before_tensors_were_parted_is_restored() -> Result<()> {
    let nodes = ["c = Mul x a", "d = Mul c a", "y = Mul d gain"];
    let (mut plain, mut graph) = (with_ones("a:2 gain:"), with_ones("a:2 gain:"));
    for (text, argument) in nodes.into_iter().zip(["a", "b", "gain"]) {
        let call = entry("pkg.torch.onnx.fx_node", &format!("args = (%x, %p_{argument})"));
        (plain, graph) = (plain.nodes(text), graph.node(node(text).bytes(9, call)));
    }
    let (mut earlier, mut optimiser) = (plain.load()?, Optimiser::new(Sgd::new(), 0.1));
    earlier.set_parameter("a", &(counting(&[2]) + 1))?;
    let checkpoint = Checkpoint::new(&earlier, &optimiser);

    let signature = ["a", "b", "gain"].map(|name| format!("p_{name}: PARAMETER target='{name}'\n"));
    let signature = entry(SIGNATURE, &signature.concat());
    let mut program = made_by("pytorch", Graph(graph.0.bytes(16, signature)))?;
    assert_eq!(having(Role::Trainable, &program), "a gain b");
    checkpoint.restore(&mut program, &mut optimiser)?;
    assert_holds(&program.run(&[counting(&[1, 2])])?[0], &[1, 2], &[4.0, 18.0]);
    Ok(())
}
