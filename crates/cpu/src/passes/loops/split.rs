//! Finds the loops in which each run of rows can take all the steps on its own.
//!
//! The body must be sound as a stage. Its sums over rows, and the states that collect them, are then
//! known only in part, so they may go through linear operations alone.

use std::collections::BTreeSet;

use tritonia_ir::Dim;
use tritonia_ir::backend::Mode;
use tritonia_ir::dim::expr::Symbol;
use tritonia_ir::graph::{Binary, Graph, Node, Op, Scan, Split, Tiled, Type, Unary, Value, prune};
use tritonia_ir::verify::check_stage;

/// How `scan` can be split along the first axis of its state. The body is still that of `scan`.
pub(super) fn find(scan: &Scan, mode: Mode) -> Option<Split> {
    let must_be_whole = |op: &Op| matches!(op, Op::Scan(_) | Op::AllReduce(_) | Op::Check(_));
    if scan.body.nodes.iter().any(|node| must_be_whole(&node.op)) {
        return None;
    }
    let mut symbols = BTreeSet::new();
    for length in scan.body.inputs[..scan.carried].iter().flat_map(|ty| ty.shape.first()) {
        length.expr.for_each_symbol(&mut |symbol| symbols.extend([symbol]));
    }
    symbols.into_iter().find_map(|rows| by_rows(scan, rows, mode))
}

fn by_rows(scan: &Scan, rows: Symbol, mode: Mode) -> Option<Split> {
    let body = &*scan.body;
    let has_products = body.nodes.iter().any(|node| matches!(node.op, Op::MatMul | Op::Conv(..)));
    let is_partial = partial_sums(scan, rows)?;
    let has_rows = |value: &Value| body.type_of(*value).mentions(rows);
    let sums = (body.nodes.iter().enumerate())
        .filter(|(index, node)| is_partial[*index] && node.operands.iter().any(has_rows))
        .map(|(index, _)| Value::new(index, 0));
    let outputs = body.outputs.iter().copied().filter(has_rows).chain(sums).collect();
    let stage = Tiled {
        body: prune(&Graph { outputs, ..body.clone() }).into(),
        rows,
        count: Dim::symbol(rows, 1),
        within_row: None,
        scattered: Vec::new(),
        flushes_subnormals: mode == Mode::Training && has_products,
    };
    let leads = |ty: &Type| !ty.shape.iter().skip(1).any(|length| length.expr.mentions(rows));
    let is_sound =
        body.inputs.iter().chain(body.output_types()).all(leads) && check_stage(&stage).is_ok();
    is_sound.then(|| Split {
        body: scan.body.clone(),
        rows,
        summed: body.outputs.iter().map(|output| is_partial[output.node()]).collect(),
        flushes_subnormals: stage.flushes_subnormals,
    })
}

/// Which nodes give a run's share of a sum over rows. `None` if one is needed in full.
fn partial_sums(scan: &Scan, rows: Symbol) -> Option<Vec<bool>> {
    let body = &*scan.body;
    let has_rows = |value: &Value| body.type_of(*value).mentions(rows);
    let mut partial_state = vec![false; scan.carried];
    // A state is partial if its next value is, so iterate to a fixed point.
    loop {
        let (mut is_partial, mut is_sound) = (Vec::<bool>::with_capacity(body.nodes.len()), true);
        for node in &body.nodes {
            let operands: Vec<_> = node.operands.iter().map(|it| is_partial[it.node()]).collect();
            let gives_rows = node.types.iter().any(|ty| ty.mentions(rows));
            let reads_rows = node.operands.iter().any(has_rows);
            is_sound &= gives_rows || !node.op.mentions(|symbol| symbol == rows);
            is_sound &= !operands.contains(&true)
                || !gives_rows && !reads_rows && is_linear(node, &operands);
            is_partial.push(match node.op {
                Op::Input(number, _) => partial_state.get(number) == Some(&true),
                _ => operands.contains(&true) || reads_rows && !gives_rows,
            });
        }
        let next: Vec<_> =
            body.outputs[..scan.carried].iter().map(|next| is_partial[next.node()]).collect();
        if next == partial_state {
            return is_sound.then_some(is_partial);
        }
        partial_state = next;
    }
}

/// Whether `node` is linear in the operands that are `partial`, with no term from the others.
fn is_linear(node: &Node, partial: &[bool]) -> bool {
    match &node.op {
        Op::Binary(Binary::Add | Binary::Sub) | Op::Concat(_) => !partial.contains(&false),
        Op::Binary(Binary::Mul) => partial[0] != partial[1],
        Op::Binary(Binary::Div) => !partial[1] && node.types[0].dtype.is_float(),
        op => op.is_view() || matches!(op, Op::Unary(Unary::Neg) | Op::Unslice(..)),
    }
}
