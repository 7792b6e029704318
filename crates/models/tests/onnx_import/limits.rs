//! Small files that stand for too much. Each is refused in little memory.

use tritonia::Program;

use crate::fuzz::{isolated, peak_bytes};
use crate::support::*;

#[track_caller]
fn assert_refused_early(model: Message, phrases: &[&str]) {
    let (outcome, peak) = peak_bytes(|| load(model));
    assert_says(outcome, phrases);
    assert!(peak < 5_000_000, "it took {peak} bytes");
}

/// Functions of which each calls the next twice, and the last has this body.
fn doubling(levels: usize, last: Message) -> Message {
    let call = |result: &str, level: usize, operand: &str| {
        local_call(&format!("{result} = F{level} {operand}"))
    };
    let function = |level: usize| {
        let own = local_function(&format!("F{level}"), "c");
        if level == levels {
            own.bytes(7, &last)
        } else {
            own.each(7, [call("b", level + 1, "a"), call("c", level + 1, "b")])
        }
    };
    with_x("2").node(call("y", 0, "x")).outputs("y").model(20).each(25, (0..=levels).map(function))
}

#[test]
fn functions_and_graphs_are_counted_before_they_are_written_out() {
    isolated(|_| {
        assert_refused_early(doubling(40, node("c = Neg a")), &["more than 1048576 nodes"]);
        let heavy = node("c = Neg a").ints("unused", &[0; 10_000]);
        assert_refused_early(doubling(15, heavy), &["not enough memory for functions", "MB"]);
        let deep = (0..1000).fold(with_x("2"), |inner, _| {
            Graph::default().node(node("y = If x").body("then_branch", inner))
        });
        assert_refused_early(deep.outputs("y").model(20), &["recursion limit"]);
    });
}

#[test]
fn constants_are_folded_only_where_that_is_cheap() {
    isolated(|_| {
        let small = || Graph::default().integers("c", &[1, 1, 1, 1], &[1]);
        let cropped =
            small().integers("pads", &[8], &[0, 0, 1 << 20, 1 << 20, 0, 0, -(1 << 20), -(1 << 20)]);
        let wide =
            node("y = MaxPool c").ints("kernel_shape", &[1 << 23; 2]).ints("pads", &[1 << 22; 4]);
        let doubled = (0..40).fold(with_x("2").integers("c0", &[1], &[1]), |graph, n| {
            graph.node(node(&format!("c{} = Concat c{n} c{n}", n + 1)).int("axis", 0))
        });
        let doubled = doubled.nodes("y = Identity c40");
        for graph in [cropped.nodes("y = Pad c pads"), small().node(wide), doubled.clone()] {
            let (outcome, peak) = peak_bytes(|| graph.load());
            assert!(outcome.is_ok() && peak < 5_000_000, "{:?} in {peak} bytes", outcome.err());
        }
        let run = doubled.load().unwrap().run(&[counting(&[2])]);
        assert_says(run, &["not enough memory for", "GB"]);
    });
}

#[test]
fn ranks_inputs_formulas_and_filters_have_limits() {
    isolated(|_| {
        let model = |graph: Graph| graph.outputs("y").model(20);
        assert_refused_early(
            model(Graph::default().input("y", DOUBLE, &"1 ".repeat(65))),
            &["64 axes"],
        );
        let many =
            (0..1001).fold(with_x("2"), |graph, n| graph.input(&format!("x{n}"), DOUBLE, "n"));
        assert_refused_early(model(many), &["1000 inputs, not 1002"]);
        let sum =
            node(&format!("y = Einsum{}", " x".repeat(65))).text("equation", &["i"; 65].join(","));
        assert_refused_early(model(with_x("2").node(sum)), &["64 operands"]);
        let long = with_x("1000000").integers("size", &[1], &[1]);
        let shrink = node("y = Resize x _ _ size").text("mode", "cubic").int("antialias", 1);
        assert_refused_early(model(long.node(shrink)), &["shrink an axis 1024 times"]);
    });
}

#[test]
fn external_data_too_large_for_memory_is_refused_with_its_size() {
    isolated(|folder| {
        std::fs::write(folder.join("data"), vec![0; 8_000_000]).unwrap();
        let tensor = |n| external(&format!("w{n}"), &[1_000_000], &[("location", "data")]);
        let graph = (0..500).map(tensor).fold(with_x("2"), Graph::stored).nodes("y = Neg x");
        std::fs::write(folder.join("net.onnx"), graph.outputs("y").model(20)).unwrap();
        let (outcome, peak) = peak_bytes(|| Program::load(folder.join("net.onnx")));
        assert_says(outcome, &["external data", "reading 4.0 GB", "the limit is 50.0 MB"]);
        assert!(peak < 1_000_000, "it took {peak} bytes");
    });
}
