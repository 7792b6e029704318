//! Files that are unusual, damaged, or ask for what is not supported.

use std::fs;

use tritonia::{Program, Result, Tensor};

use crate::support::*;

fn adding() -> Graph {
    with_x("2").nodes("y = Add x w")
}

#[test]
fn what_is_not_supported_is_named_with_its_node() {
    let start = || with_x("batch 1 4");
    let unknown = start().node(node("y = NonZero x").bytes(3, "find"));
    assert_says(unknown.load(), &["node `find`", "`NonZero` is not supported"]);
    let foreign = start().node(node("y = Relu x").bytes(7, "com.example"));
    assert_says(foreign.load(), &["node 0", "`com.example.Relu`"]);
    let mode = start().node(node("y = Gelu x").text("approximate", "fast"));
    assert_says(mode.load(), &["node 0 (Gelu)", "`fast` is not supported"]);
    assert_says(start().node(node("y = Cast x").int("to", 8)).load(), &["(Cast)", "String"]);
    let complex = Graph::default().input("y", 14, "2");
    assert_says(complex.load(), &["input `y`", "Complex64"]);
    assert_says(adding().load(), &["node 0 (Add)", "`w` is not"]);
    let misfit = with_x("2 2").doubles("w", &[3], &[0.0; 3]);
    assert_says(misfit.nodes("y = Add x w").load(), &["node 0 (Add)", "do not broadcast"]);
}

#[test]
fn declared_sizes_are_checked_against_the_data() {
    for shape in [&[1 << 40][..], &[1 << 40, 1 << 40], &[-2], &[3]] {
        assert_says(adding().doubles("w", shape, &[1.0, 2.0]).load(), &["tensor `w`"]);
    }
    let vast = Graph::default().integers("n", &[2], &[1 << 40; 2]).nodes("y = ConstantOfShape n");
    assert_says(vast.load(), &["ConstantOfShape", "elements"]);
}

#[test]
fn narrow_types_are_widened() -> Result<()> {
    let halves = header("w", 10, &[2]).bytes(9, [0x00, 0x3e, 0x00, 0xc0]);
    let bytes = header("b", 3, &[2]).number(5, -3).number(5, 100);
    let graph =
        Graph::default().stored(halves).stored(bytes).nodes("f = CastLike b w; y = Mul w f");
    assert_holds(&graph.load()?.run(&[])?[0], &[2], &[-4.5, -200.0]);
    Ok(())
}

pub fn varied_model() -> Message {
    let graph = with_x("batch 1 4").doubles("w", &[2, 1, 2], &[0.5; 4]);
    (graph.integers("at", &[1], &[1]).integers("pads", &[6], &[0, 0, 1, 0, 0, 2]))
        .node(node("p = Pad x pads").text("mode", "reflect"))
        .node(node("c = Conv p w").ints("strides", &[2]).ints("pads", &[1, 0]).int("group", 1))
        .node(node("m i = MaxPool c").ints("kernel_shape", &[2]).int("ceil_mode", 1))
        .node(node("a b = Split m").int("axis", 1))
        .node(node("e = Einsum a b").text("equation", "bij,bik->bjk"))
        .nodes("s = Shape e; r = Reshape e s; g = Gather r at; y = ReduceSum g at")
        .outputs("y")
        .model(20)
}

#[test]
fn a_cut_file_is_refused_with_the_position() -> Result<()> {
    let whole = varied_model().0;
    load(&whole)?;
    (0..whole.len()).for_each(|length| assert_says(load(&whole[..length]), &["cut"]));
    assert_says(load(&whole[..100]), &["at byte 5 of 100"]);
    Ok(())
}

#[test]
fn external_data_stays_within_the_folder() -> Result<()> {
    let outer = tempfile::tempdir()?;
    let (folder, outside) = (outer.path().join("model"), outer.path().join("outside.bin"));
    let bytes: Vec<u8> = [9.0f64, 1.0, 2.0].iter().flat_map(|value| value.to_le_bytes()).collect();
    fs::create_dir(&folder)?;
    fs::write(folder.join("weights.bin"), &bytes)?;
    fs::write(&outside, &bytes)?;
    let with_data = |location: &str, length: &str| {
        let tensor =
            external("w", &[2], &[("location", location), ("offset", "8"), ("length", length)]);
        fs::write(folder.join("net.onnx"), adding().stored(tensor).outputs("y").model(20))?;
        Program::load(folder.join("net.onnx"))
    };
    let y = with_data("weights.bin", "16")?.run(&[Tensor::vector(&[10.0, 20.0])])?;
    assert_holds(&y[0], &[2], &[11.0, 22.0]);
    assert_says(with_data("weights.bin", "99999999999"), &["weights.bin", "ends at byte 24"]);
    assert_says(with_data("missing.bin", "16"), &["`missing.bin` of `w`"]);
    assert_says(with_data("../outside.bin", "16"), &["within the model's folder"]);
    assert_says(with_data(outside.to_str().unwrap(), "16"), &["within the model's folder"]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link.bin"))?;
        assert_says(with_data("link.bin", "16"), &["within the model's folder"]);
        std::os::unix::fs::symlink(outer.path(), folder.join("up"))?;
        assert_says(with_data("up/outside.bin", "16"), &["within the model's folder"]);
    }
    Ok(())
}

#[test]
fn external_data_without_a_length_ends_with_its_tensor() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let bytes = [1.0f64, 2.0, 10.0, 20.0].map(f64::to_le_bytes);
    fs::write(folder.path().join("both.bin"), bytes.as_flattened())?;
    let tensor = |name, at| external(name, &[2], &[("location", "both.bin"), ("offset", at)]);
    let graph = Graph::default().stored(tensor("a", "0")).stored(tensor("b", "16"));
    let path = folder.path().join("net.onnx");
    fs::write(&path, graph.nodes("y = Add a b").outputs("y").model(20))?;
    assert_holds(&Program::load(path)?.run(&[])?[0], &[2], &[11.0, 22.0]);
    Ok(())
}

#[test]
fn local_functions_take_attributes_and_may_not_call_themselves() -> Result<()> {
    let with_function = |body: Message| {
        let graph = with_x("2 1").node(local_call("y = Own x").int("where", 1));
        load(graph.outputs("y").model(20).bytes(25, local_function("Own", "b").bytes(7, body)))
    };
    let twice = node("b = Concat a a").attribute("axis", 2, Message::default().bytes(21, "where"));
    let y = first(&with_function(twice)?, &counting(&[2, 1]))?;
    assert_holds(&y, &[2, 2], &[1.0, 1.0, 2.0, 2.0]);
    assert_says(with_function(local_call("b = Own a")), &["nest more than"]);
    Ok(())
}
