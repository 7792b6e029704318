//! Checks that each row of a result depends on the same row of the argument alone.

use rustc_hash::FxHashMap;

use super::region::Region;
use crate::graph::rows::{BatchMap, RowAxis, batch_map};
use crate::graph::{Graph, Node, Op, Scan, Value};
use crate::trace::require;
use crate::{Dim, Tensor};

/// How a value depends on the rows of the argument.
#[derive(Clone, Debug, PartialEq)]
enum Dependence {
    None,
    Own(RowAxis),
    /// On other rows too. It names the operation that first mixed them.
    Coupled(&'static str),
}

impl Dependence {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (Self::Coupled(cause), _) | (_, Self::Coupled(cause)) => Self::Coupled(cause),
            (own, other) if own == other => own,
            _ => Self::Coupled("it pairs each point with others"),
        }
    }

    fn moved(self, axis: impl FnOnce(usize) -> Option<usize>) -> Self {
        let Self::Own(at) = self else { return self };
        axis(at.axis)
            .map_or(Self::Coupled("it loops over the points"), |to| Self::Own(at.moved_to(to)))
    }
}

pub(super) fn refuse_coupled_rows(x: &Tensor, y: &Tensor) {
    let rows = &x.ty.shape[0];
    if rows.is(0) || rows.is(1) {
        return;
    }
    let (body, _) = Region::new(std::slice::from_ref(x), std::slice::from_ref(y)).extract();
    let own = Dependence::Own(RowAxis::leading(0));
    let result = outputs(&body, std::slice::from_ref(&own), rows).swap_remove(0).and(own);
    if let Dependence::Coupled(cause) = result {
        require!(false, Invalid: "derivatives: the function couples rows, because {cause}: use `jacobian`");
    }
}

/// Inputs beyond those given do not depend on the argument.
fn outputs(graph: &Graph, inputs: &[Dependence], rows: &Dim) -> Vec<Dependence> {
    let mut known = FxHashMap::<Value, Dependence>::default();
    let look_up = |known: &FxHashMap<_, _>, values: &[Value]| -> Vec<Dependence> {
        values.iter().map(|value| known.get(value).cloned().unwrap_or(Dependence::None)).collect()
    };
    for (index, node) in graph.nodes.iter().enumerate() {
        let operands = look_up(&known, &node.operands);
        let results = match &node.op {
            Op::Input(number, _) => inputs.get(*number).cloned().into_iter().collect(),
            // No derivative passes, so none can be wrong.
            Op::StopGradient => Vec::new(),
            Op::Custom(rule) => {
                let (results, count) = (rule.outputs.len(), rule.inputs.len() - operands.len());
                let unknown = vec![Dependence::None; count + results];
                outputs(rule, &[&unknown, &operands[results..results + count]].concat(), rows)
            }
            Op::Implicit(solve) => vec![through_solve(&solve.body, operands, rows)],
            Op::Scan(scan) => through_loop(scan, operands, rows),
            _ => vec![through_primitive(graph, node, operands, rows); node.types.len()],
        };
        let differentiable = node.types.iter().zip(results).enumerate();
        for (output, (_, result)) in differentiable.filter(|(_, (ty, _))| ty.dtype.is_float()) {
            known.insert(Value::new(index, output), result);
        }
    }
    look_up(&known, &graph.outputs)
}

fn through_primitive(
    graph: &Graph,
    node: &Node,
    operands: Vec<Dependence>,
    rows: &Dim,
) -> Dependence {
    let each = operands.into_iter().enumerate().map(|(i, operand)| {
        let Dependence::Own(at) = operand else { return operand };
        match batch_map(node, i, graph.type_of(node.operands[i]), &at, rows) {
            BatchMap::Kept(at) => Dependence::Own(at),
            BatchMap::Summed { .. } => Dependence::Coupled("it sums or averages over the points"),
            BatchMap::Mixed => {
                Dependence::Coupled("it slices, reorders or reduces the axis of points")
            }
        }
    });
    each.fold(Dependence::None, Dependence::and)
}

fn through_solve(body: &Graph, mut inputs: Vec<Dependence>, rows: &Dim) -> Dependence {
    loop {
        let solution = inputs[0].clone().and(outputs(body, &inputs, rows).swap_remove(0));
        if solution == inputs[0] {
            return solution;
        }
        inputs[0] = solution;
    }
}

fn through_loop(scan: &Scan, mut inputs: Vec<Dependence>, rows: &Dim) -> Vec<Dependence> {
    for item in &mut inputs[scan.carried..][..scan.sliced] {
        *item = item.clone().moved(|axis| axis.checked_sub(1));
    }
    loop {
        let mut results = outputs(&scan.body, &inputs, rows);
        let stacked = results.split_off(scan.carried);
        let state: Vec<_> = inputs.iter().cloned().zip(results).map(|(a, b)| a.and(b)).collect();
        if state == inputs[..scan.carried] {
            let stacked = stacked.into_iter().map(|result| result.moved(|axis| Some(axis + 1)));
            return state.into_iter().chain(stacked).collect();
        }
        inputs.splice(..scan.carried, state);
    }
}
