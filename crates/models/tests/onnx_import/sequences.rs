//! Sequences, as PyTorch writes `chunk`, `split` and `unbind` when it does not optimise.

use tritonia::{Program, Result};

use crate::support::*;

/// Of five columns, split by `sizes` of this shape.
fn part(shape: &[i64], sizes: &[i64], position: i64) -> Result<Program> {
    let graph = with_x("batch 5").integers("sizes", shape, sizes);
    let graph = graph.node(node("s = SplitToSequence x sizes").int("axis", -1));
    graph.integers("at", &[], &[position]).nodes("y = SequenceAt s at").load()
}

#[test]
fn a_part_is_taken_by_its_position() -> Result<()> {
    let cases: [(_, &[f64]); 4] = [
        (part(&[], &[2], 1), &[3.0, 4.0]),
        (part(&[], &[2], -1), &[5.0]),
        (part(&[2], &[2, 3], 1), &[3.0, 4.0, 5.0]),
        (part(&[2], &[2, 3], -2), &[1.0, 2.0]),
    ];
    for (program, expected) in cases {
        assert_holds(&program?.run(&[counting(&[1, 5])])?[0], &[1, expected.len()], expected);
    }
    Ok(())
}

#[test]
fn a_free_axis_is_unbound() -> Result<()> {
    let graph = with_x("batch 2").integers("at", &[], &[-1]);
    let graph = graph.node(node("s = SplitToSequence x").int("keepdims", 0));
    let program = graph.nodes("y = SequenceAt s at").load()?;
    assert_holds(&program.run(&[counting(&[3, 2])])?[0], &[2], &[5.0, 6.0]);
    Ok(())
}

#[test]
fn mistakes_and_other_uses_are_refused() {
    let run = |program: Result<Program>| program?.run(&[counting(&[1, 5])]);
    assert_says(run(part(&[], &[2], 3)), &["a sequence of 3 has no position 3"]);
    assert_says(run(part(&[2], &[2, 3], -3)), &["a sequence of 2 has no position -3"]);
    assert_says(run(part(&[2], &[2, 2], 0)), &["does not split 5"]);
    assert_says(run(part(&[], &[0], 0)), &["must be positive"]);
    let load = |nodes| with_x("5").nodes(nodes).load();
    assert_says(load("y = SplitToSequence x"), &["an output", "only `SequenceAt`"]);
    assert_says(load("s = SplitToSequence x; y = Neg s"), &["Neg", "only `SequenceAt`"]);
    assert_says(load("y = SequenceAt x x"), &["not from `SplitToSequence`"]);
}
