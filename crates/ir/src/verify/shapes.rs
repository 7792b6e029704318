//! Checks the order and the types of a graph's nodes, also of those that only the compiler makes.

use tritonia_ops::Step;

use crate::dim::expr::Expr;
use crate::graph::{Fused, Graph, Node, Op, Scan, Tiled, Type, Value, infer};
use crate::{Result, bail, ensure};

/// Checks the order and the types of the nodes. Sub-graphs are only compared with their operands,
/// since the passes visit them in turn.
pub fn check(graph: &Graph) -> Result<()> {
    let is_before = |end: usize, value: &Value| {
        value.node() < end && value.output() < graph[*value].types.len()
    };
    for (index, node) in graph.nodes.iter().enumerate() {
        let ordered = node.operands.iter().all(|operand| is_before(index, operand));
        ensure!(ordered, "node {index} comes before one of its operands");
        check_node(graph, node).map_err(|fault| fault.within(format_args!("node {index}")))?;
    }
    let exist = graph.outputs.iter().all(|output| is_before(graph.nodes.len(), output));
    ensure!(exist, "an output is not computed");
    Ok(())
}

fn check_node(graph: &Graph, node: &Node) -> Result<()> {
    let operands: Vec<_> = node.operands.iter().map(|&operand| graph.type_of(operand)).collect();
    let primitive_operands = match (&node.op, operands.as_slice()) {
        (Op::Fused(fused), all) => return check_fused(fused, all, &node.types),
        (Op::Tiled(stage), all) => return check_stage(stage, all, &node.types),
        (Op::Scan(scan), all) => check_loop(scan, all).map(|()| all)?,
        (Op::Input(number, _), all) => {
            alike(graph.inputs.get(*number), &node.types, "the input").map(|()| all)?
        }
        (Op::MatMul, [factors @ .., addend]) if factors.len() == 2 => {
            alike([*addend], &node.types, "the addend").map(|()| factors)?
        }
        (Op::AllReduce(_), all @ [_, _]) => &all[..1],
        (Op::Placeholder(_) | Op::Transform(_) | Op::Call(_) | Op::Custom(_), _)
        | (Op::Implicit(_) | Op::Mark | Op::StopGradient, _) => {
            bail!("{:?} is not lowered", node.op)
        }
        (_, all) => all,
    };
    alike(&infer(&node.op, primitive_operands)?, &node.types, "the results")
}

/// Lengths are compared by value, since two formulas may be known to be equal and yet not be one.
pub(super) fn alike<'a>(
    expected: impl IntoIterator<Item = &'a Type>,
    found: impl IntoIterator<Item = &'a Type>,
    what: &str,
) -> Result<()> {
    let (expected, found) = (Vec::from_iter(expected), Vec::from_iter(found));
    let same =
        expected.len() == found.len() && expected.iter().zip(&found).all(|(a, b)| a.matches(b));
    ensure!(same, "{what}: expected {expected:?}, found {found:?}");
    Ok(())
}

fn check_loop(scan: &Scan, operands: &[&Type]) -> Result<()> {
    let sliced = scan.carried..scan.carried + scan.sliced;
    let whole = |(number, ty): (usize, &Type)| {
        if sliced.contains(&number) { ty.stacked(&scan.length) } else { ty.clone() }
    };
    let expected: Vec<_> = scan.body.inputs.iter().enumerate().map(whole).collect();
    alike(&expected, operands.iter().copied(), "the loop's operands")?;
    let next = scan.body.output_types().take(scan.carried);
    alike(&expected[..scan.carried], next, "the next state")
}

/// Every array of a fused loop has as many elements, once its rows have been looked up.
fn check_fused(fused: &Fused, operands: &[&Type], results: &[Type]) -> Result<()> {
    let (inputs, indices) = operands.split_at(operands.len() - fused.tables.len());
    let mut inputs: Vec<_> = inputs.iter().copied().cloned().collect();
    for (&table, indices) in fused.tables.iter().zip(indices) {
        ensure!(indices.rank() == 1, "rows are looked up by {indices}");
        inputs[table] = infer(&Op::Gather(0), &[&inputs[table], indices])?.remove(0);
    }
    let (whole, reduced) = results.split_at(fused.outputs.len().min(results.len()));
    let uniform = inputs.iter().chain(whole).all(|ty| ty.count().current == fused.count.current);
    let has_rows = |ty: &Type| fused.count.current % ty.count().current.max(1) == 0;
    let fits = uniform && reduced.iter().all(|ty| has_rows(ty) && ty.dtype.is_float());
    ensure!(fits, "a fused loop takes {inputs:?} to {results:?}");
    for (number, step) in fused.steps.iter().enumerate() {
        let ordered = match *step {
            Step::Input(input) => input < inputs.len(),
            step => step.operands().all(|operand| operand < number),
        };
        ensure!(ordered, "step {number} of a fused loop reads what is not there yet");
    }
    let steps = || fused.outputs.iter().chain(fused.reductions.iter().map(|(step, _)| step));
    let computed = steps().all(|&step| step < fused.steps.len());
    let given = steps().count() == results.len() && !results.is_empty();
    ensure!(computed && given, "a fused loop lacks a result");
    Ok(())
}

/// A stage may regroup the leading axes, so only the numbers of elements must agree.
fn check_stage(stage: &Tiled, operands: &[&Type], results: &[Type]) -> Result<()> {
    let length = |symbol| {
        if symbol == stage.rows { stage.count.expr.clone() } else { Expr::Symbol(symbol) }
    };
    let fits = |(inner, outer): (&Type, &Type)| {
        let (own, whole) = (inner.count(), outer.count());
        inner.dtype == outer.dtype
            && (own.current == whole.current || own.expr.evaluate(&length) == whole.expr)
    };
    let inputs = &stage.body.inputs;
    let takes =
        inputs.len() == operands.len() && inputs.iter().zip(operands.iter().copied()).all(fits);
    ensure!(takes, "a stage takes {:?}, not {operands:?}", stage.body.inputs);
    let own = stage.body.output_types().take(stage.body.outputs.len() - 2 * stage.scattered.len());
    let given: Vec<_> = own.chain(&stage.scattered).collect();
    let gives = given.len() == results.len() && given.into_iter().zip(results).all(fits);
    ensure!(gives, "a stage does not give {results:?}");
    Ok(())
}
