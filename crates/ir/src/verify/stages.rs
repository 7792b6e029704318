//! Checks that a stage gives the same when its rows are cut into tiles.
//!
//! It does if every operation that meets rows keeps them apart or sums over them, if all operands
//! of one operation hold them in the same order, and if nothing reads a tile's share of a sum.

use super::shapes;
use crate::dim::expr::Symbol;
use crate::graph::rows::{BatchMap, RowAxis, batch_map};
use crate::graph::{Binary, Graph, Node, Op, Tiled, Type, Value};
use crate::{Dim, Result, bail, ensure};

/// What a tile has of a value.
#[derive(Clone, Debug, PartialEq)]
enum Share {
    Whole,
    Rows(RowAxis),
    /// One term of a sum over the tiles.
    Term,
}

/// One way to cut a stage: the symbol, and the axis that holds it in operands and results.
#[derive(Clone, Copy)]
struct Cut<'a> {
    body: &'a Graph,
    rows: Symbol,
    axis: usize,
}

/// Checks a stage whose body is in primitives.
pub fn check(stage: &Tiled) -> Result<()> {
    shapes::check(&stage.body)?;
    let symbols = [stage.rows].into_iter().chain(stage.within_row.as_ref().map(|it| it.0));
    symbols.enumerate().try_for_each(|(axis, rows)| {
        check_cut(Cut { body: &stage.body, rows, axis }, stage.scattered.len())
    })
}

fn check_cut(stage: Cut<'_>, scatters: usize) -> Result<()> {
    let body = stage.body;
    let mut shares = Vec::new();
    for (index, node) in body.nodes.iter().enumerate() {
        let place = format_args!("node {index} of a stage, {:?}", node.op);
        shares.push(share(stage, node, &shares).map_err(|fault| fault.within(place))?);
    }
    let results = body.outputs.len() - 2 * scatters;
    for (number, &output) in body.outputs.iter().enumerate() {
        let joins = match &shares[output.node()] {
            Share::Rows(at) => *at == RowAxis::leading(stage.axis),
            share => *share == Share::Term && number < results,
        };
        ensure!(joins, "the tiles of a stage's output {number} cannot be joined");
    }
    // Two lengths may be equal for the whole batch, and yet not for a tile.
    let mut other = Graph::clone(body);
    other.replace_dims(&|length| {
        let factor = if length.expr.mentions(stage.rows) { 2 } else { 1 };
        Dim { current: factor * length.current, ..length.clone() }
    });
    shapes::check(&other).map_err(|fault| fault.within("a stage with twice the rows"))
}

/// The axis that holds the rows, if any does.
fn row_axis(stage: Cut<'_>, ty: &Type) -> Result<Option<usize>> {
    let mut axes = (0..ty.rank()).filter(|&axis| ty.shape[axis].expr.mentions(stage.rows));
    let Some(axis) = axes.next() else { return Ok(None) };
    let per_row = ty.shape[axis].exact_quotient(&Dim::symbol(stage.rows, 1));
    let in_proportion = per_row.is_some_and(|length| !length.expr.mentions(stage.rows));
    ensure!(in_proportion && axes.next().is_none(), "{ty} is not in proportion to the rows");
    Ok(Some(axis))
}

fn share(stage: Cut<'_>, node: &Node, shares: &[Share]) -> Result<Share> {
    let (body, axis) = (stage.body, row_axis(stage, &node.types[0])?);
    let of = |operand: &Value| &shares[operand.node()];
    if node.operands.iter().any(|operand| *of(operand) == Share::Term) {
        let all_terms = node.operands.iter().all(|operand| *of(operand) == Share::Term);
        ensure!(all_terms && node.op == Op::Binary(Binary::Add), "it reads part of a sum");
        return Ok(Share::Term);
    }
    if !matches!(node.op, Op::Input(..) | Op::Broadcast(_) | Op::Reshape(_)) {
        ensure!(!node.op.mentions(|it| it == stage.rows), "it depends on the number of rows");
    }
    let mut maps = Vec::new();
    for (number, operand) in node.operands.iter().enumerate() {
        if let Share::Rows(at) = of(operand) {
            let ty = body.type_of(*operand);
            let map = batch_map(node, number, ty, at, &Dim::symbol(stage.rows, 1));
            maps.push((&at.outer, map));
        }
    }
    ensure!(maps.windows(2).all(|pair| pair[0] == pair[1]), "it pairs different rows");
    Ok(match (maps.pop().map(|(_, map)| map), axis, &node.op) {
        (None, None, _) => Share::Whole,
        (None, Some(axis), Op::Input(..)) if axis == stage.axis => {
            Share::Rows(RowAxis::leading(axis))
        }
        (None, Some(axis), Op::Broadcast(_)) => Share::Rows(RowAxis::leading(axis)),
        (Some(BatchMap::Kept(at)), Some(axis), _) if at.axis == axis => Share::Rows(at),
        (Some(BatchMap::Summed { .. }), None, _) => Share::Term,
        _ => bail!("it does not keep the rows apart"),
    })
}
