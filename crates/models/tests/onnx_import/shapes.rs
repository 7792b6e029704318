//! Shapes that are free, or that arrive as inputs.

use tritonia::nn::Module;
use tritonia::{DType, Program, Result, Tensor, grad};

use crate::support::*;

/// The program as it is, and after a trip through each kind of model file.
fn with_copies(program: Program) -> Result<[Program; 3]> {
    Ok([saved_and_loaded(&program)?, through_file(&program, "onnx")?, program])
}

#[test]
fn arithmetic_on_shapes_keeps_lengths_free() -> Result<()> {
    // x.reshape(2 * n, -1)[n:] + ones(n, 2), as exporters spell it.
    let graph = with_x("n 4").integers("zero", &[1], &[0]);
    let program = (graph.integers("two", &[], &[2]).integers("rest", &[1], &[-1]))
        .integers("end", &[1], &[i64::MAX])
        .nodes("s = Shape x; n = Gather s zero; rows = Mul n two")
        .node(node("shape = Concat rows rest").int("axis", 0))
        .nodes("r = Reshape x shape; tail = Slice r n end; t = Shape tail")
        .nodes("open = Equal t rest; full = Where open two t; y = Expand tail full")
        .load()?;
    // Only a model that no length is tied to can be traced within another.
    Program::trace(&program, program.inputs())?;
    for program in with_copies(program)? {
        assert_holds(&program.run(&[counting(&[1, 4])])?[0], &[1, 2], &[3.0, 4.0]);
        assert_holds(&program.run(&[counting(&[2, 4])])?[0], &[2, 2], &[5.0, 6.0, 7.0, 8.0]);
    }
    Ok(())
}

#[test]
fn slices_of_a_free_axis_clamp_as_pythons_do() -> Result<()> {
    let bounds = [i64::MIN, -4, -1, 0, 2, i64::MAX];
    for (start, end, step) in bounds
        .iter()
        .flat_map(|&a| bounds.map(|b| (a, b)))
        .flat_map(|(a, b)| [(a, b, 2), (a, b, -1)])
    {
        let graph = with_x("n").integers("step", &[1], &[step]);
        let graph = graph.integers("start", &[1], &[start]).integers("end", &[1], &[end]);
        let program = graph.nodes("y = Slice x start end _ step").load()?;
        for length in [1, 3, 6] {
            let wrap = |at: i64| if at < 0 { at + length } else { at };
            let positions: Vec<i64> = match step {
                2 => (wrap(start).max(0)..wrap(end).min(length)).step_by(2).collect(),
                _ => (wrap(end).clamp(-1, length) + 1..=wrap(start).clamp(0, length - 1))
                    .rev()
                    .collect(),
            };
            let expected: Vec<f64> = positions.iter().map(|&at| at as f64 + 1.0).collect();
            let y = first(&program, &counting(&[length as usize]))?;
            assert_holds(&y, &[expected.len()], &expected);
        }
    }
    Ok(())
}

#[test]
fn a_long_chain_of_slices_on_a_free_axis_loads() -> Result<()> {
    let graph = Graph::default().input("x0", DOUBLE, "n");
    let graph = graph.integers("start", &[1], &[1]).integers("end", &[1], &[-1]);
    let trim = |graph: Graph, i| graph.nodes(&format!("x{} = Slice x{i} start end", i + 1));
    let program = (0..60).fold(graph, trim).nodes("y = Identity x60").load()?;
    assert_holds(&program.run(&[counting(&[122])])?[0], &[2], &[61.0, 62.0]);
    assert_holds(&program.run(&[counting(&[5])])?[0], &[0], &[]);
    Ok(())
}

#[test]
fn pads_that_arrive_as_inputs_differentiate_save_and_cast() -> Result<()> {
    let graph = with_x("3").input("pads", INT64, "2");
    let program = (graph.doubles("w", &[1], &[2.0]).doubles("half", &[], &[0.5]))
        .node(node("p = Pad x pads").text("mode", "wrap"))
        .nodes("q = Mul p w; y = Mul q half")
        .load()?;
    let (x, pads) = (counting(&[3]), |widths: [i64; 2]| Tensor::vector(&widths));
    let mut single = program.clone();
    single.set_dtype(DType::F32)?;
    let single = single.run(&[x.clone(), pads([0, 1])])?;
    assert_eq!(single[0].to_vec::<f32>()?, [1.0, 2.0, 3.0, 1.0]);
    for program in with_copies(program)? {
        assert_holds(&program.run(&[x.clone(), pads([1, -1])])?[0], &[3], &[2.0, 1.0, 2.0]);
        let cubes = |x: &Tensor| Ok(program.run(&[x.clone(), pads([4, 4])])?[0].pow(3).sum());
        let curvature = grad(&x, |x| Ok(grad(x, cubes)?.sum()))?;
        assert_holds(&curvature, &[3], &[24.0, 36.0, 72.0]);
    }
    Ok(())
}

#[test]
fn a_length_that_is_needed_as_a_number_still_varies() -> Result<()> {
    let graph = with_x("n").doubles("scales", &[1], &[2.0]);
    let mut program = graph.nodes("y = Resize x _ scales").load()?;
    assert_eq!(program.state().count(), 0);
    program.set_dtype(DType::F64)?;
    for program in with_copies(program)? {
        assert_holds(&program.run(&[counting(&[1])])?[0], &[2], &[1.0, 1.0]);
        assert_holds(&program.run(&[counting(&[2])])?[0], &[4], &[1.0, 1.0, 2.0, 2.0]);
    }
    Ok(())
}

#[test]
fn axes_with_different_names_may_be_equal_or_broadcast() -> Result<()> {
    let graph = Graph::default().input("a", DOUBLE, "n").input("b", DOUBLE, "m");
    let program = graph.nodes("y = Add a b").load()?;
    assert_holds(&program.run(&[counting(&[2]), counting(&[2])])?[0], &[2], &[2.0, 4.0]);
    assert_holds(&program.run(&[counting(&[1]), counting(&[2])])?[0], &[2], &[2.0, 3.0]);
    assert_says(program.run(&[counting(&[3]), counting(&[2])]), &["node 0 (Add)", "broadcast"]);
    Ok(())
}

#[test]
fn inputs_take_their_declared_types_and_outputs_may_be_rank_0_or_empty() -> Result<()> {
    let graph = Graph::default().input("x", FLOAT, "n").input("at", INT64, "k");
    let graph = graph.nodes("picked = Gather x at; count = Size x; same = Identity x");
    let program = graph.load_at(13, "picked count same")?;
    let y = program.run(&[counting(&[3]), counting(&[0])])?;
    assert_eq!((y[0].dtype(), y[0].shape()), (DType::F32, vec![0]));
    assert_eq!((y[1].to_vec::<i64>()?, y[1].rank()), (vec![3], 0));
    assert_eq!(y[2].to_vec::<f32>()?, [1.0, 2.0, 3.0]);
    assert_says(program.run(&[counting(&[3]), Tensor::vector(&[-4i64])]), &["-4"]);
    Ok(())
}
