//! Branches and loops.

use tritonia_core::{DType, Result, Tensor, bail, ensure, scan};

use super::helpers::signed;
use crate::onnx::import::interpreter::Rule::Special;
use crate::onnx::import::interpreter::{
    Call, Interpreter, OnnxNode, OperatorTable, Value, from_start,
};

pub(super) const OPERATORS: OperatorTable =
    &[("If", Special(branch)), ("Loop", Special(counted_loop)), ("Scan", Special(scan_loop))];

/// A condition that is known picks its branch. Otherwise both run, and their results must be alike.
fn branch(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    let body = |name| n.required(name, OnnxNode::graph);
    if n.value(0)?.readable().is_some() {
        let name = if n.single(0)? { "then_branch" } else { "else_branch" };
        return interpreter.run(body(name)?, Vec::new());
    }
    let condition = n.input(0)?.reshape([0usize; 0]);
    let choose = |(a, b): (&Value, &Value)| {
        let (a, b) = (a.tensor(), b.tensor());
        let (own, other) = (a.dims(), b.dims());
        let alike = own.len() == other.len() && own.iter().zip(&other).all(|(a, b)| a.matches(b));
        ensure!(alike, "the data decides between results of shapes {own:?} and {other:?}");
        Ok(Value::Tensor(condition.select(a, b)))
    };
    let first = interpreter.run_branch(body("then_branch")?, &condition)?;
    let second = interpreter.run_branch(body("else_branch")?, &!&condition)?;
    first.iter().zip(&second).map(choose).collect()
}

fn values<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Vec<Value> {
    tensors.into_iter().cloned().map(Value::Tensor).collect()
}

/// A body's results as the next state and what is stacked.
fn divided(results: &[Value], carried: usize) -> Result<(Vec<Tensor>, Vec<Tensor>)> {
    ensure!(
        results.len() >= carried,
        "the body must give back the {carried} values that it carries"
    );
    let mut state: Vec<_> = results.iter().map(Value::tensor).collect();
    let stacked = state.split_off(carried);
    Ok((state, stacked))
}

fn counted_loop(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    const OPEN_ENDED: &str = "a loop that ends on a condition";
    let body = n.required("body", OnnxNode::graph)?;
    if n.given(0).is_none() {
        return n.refuse(OPEN_ENDED);
    }
    let [steps] = &*n.lengths(0)? else { bail!("the number of steps must be one number") };
    let steps = if n.given(1).is_none() || n.single(1)? { steps.max(0) } else { 0.into() };
    let start = (2..n.values.len()).map(|input| n.input(input)).collect::<Result<Vec<_>>>()?;
    let go_on = Value::constant(Tensor::new(&[true], [])?);
    let (end, stacked) = scan(&start, &Tensor::arange(steps, DType::I64), |state, step| {
        let inputs = [vec![Value::Tensor(step.clone()), go_on], values(state)].concat();
        match interpreter.run(body, inputs)?.split_first() {
            // A loop without a first condition ignores the later ones.
            Some((_, results)) if n.given(1).is_none() => divided(results, start.len()),
            Some((Value::Constant(again), results)) if again.item()? != 0.0 => {
                divided(results, start.len())
            }
            _ => n.refuse(OPEN_ENDED),
        }
    })?;
    Ok(values(end.iter().chain(&stacked)))
}

fn scan_loop(n: &Call, interpreter: &mut Interpreter) -> Result<Vec<Value>> {
    if n.opset < 9 {
        return n.refuse("the batched scan of opset 8");
    }
    let (body, mut start) = (n.required("body", OnnxNode::graph)?, n.all_inputs()?);
    let scanned = *n.required("num_scan_inputs", OnnxNode::int)?;
    ensure!((1..=start.len() as i64).contains(&scanned), "it cannot scan {scanned} of its inputs");
    let entry = |name: &str, i: usize| {
        Ok::<_, tritonia_core::Error>(n.ints(name)?.and_then(|all| all.get(i)).map_or(0, |&v| v))
    };
    let oriented = |x: Tensor, backward: i64| if backward != 0 { x.flip(0) } else { x };
    let mut sequences = Vec::new();
    for (i, x) in start.split_off(start.len() - scanned as usize).iter().enumerate() {
        let mut order = signed(0..x.rank());
        order[..=from_start(entry("scan_input_axes", i)?, x.rank())?].rotate_right(1);
        sequences.push(oriented(x.permute(order), entry("scan_input_directions", i)?));
    }
    let (mut results, stacked) = scan(&start, &sequences, |state, items| {
        divided(&interpreter.run(body, values(state.iter().chain(items)))?, state.len())
    })?;
    for (i, y) in stacked.into_iter().enumerate() {
        let mut order = signed(0..y.rank());
        order[..=from_start(entry("scan_output_axes", i)?, y.rank())?].rotate_left(1);
        results.push(oriented(y, entry("scan_output_directions", i)?).permute(order));
    }
    Ok(values(&results))
}
