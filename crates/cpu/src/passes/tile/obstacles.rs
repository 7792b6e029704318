//! Says why an operation is in no stage, for the profile.

use std::fmt;

use tritonia_ir::backend::Mode;
use tritonia_ir::dim::expr::Expr;
use tritonia_ir::graph::rows::{BatchMap, RowAxis, batch_map};
use tritonia_ir::graph::{Graph, Node, Op, Type};

use super::MOST_BATCHES;
use super::roles::{Analysis, LARGEST_WEIGHT_BYTES, Role};

#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    NoBatch,
    LargeWeights,
    MixedRows,
    Layout,
    Alone,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBatch => f.write_str(
                "it has a batch of one or of a fixed size, and is no layer over tokens alone",
            ),
            Self::LargeWeights => write!(f, "its weights exceed {} kB", LARGEST_WEIGHT_BYTES >> 10),
            Self::MixedRows => f.write_str("it mixes the rows of the batch"),
            Self::Layout => f.write_str("the batch is not the first axis of all its arrays"),
            Self::Alone => f.write_str("too little beside it can be tiled"),
        }
    }
}

/// For each node of an optimised graph that has a batch or a layer's work, why it is outside.
pub(crate) fn obstacles(graph: &Graph) -> Vec<Option<Obstacle>> {
    let mut batches = Vec::new();
    for length in graph.inputs.iter().filter_map(|ty| ty.shape.first()) {
        if let Expr::Symbol(symbol) = length.expr
            && !batches.contains(&symbol)
        {
            batches.push(symbol);
        }
    }
    let batches = batches.into_iter().take(MOST_BATCHES);
    let analyses: Vec<_> = batches.map(|it| Analysis::new(graph, it, Mode::Inference)).collect();
    let obstacle = |(index, node): (usize, &Node)| {
        let is_layer = matches!(node.op, Op::MatMul | Op::Conv(..));
        let types = || node.operands.iter().map(|&it| graph.type_of(it)).chain(&node.types);
        let has_rows = |analysis: &&Analysis<'_>| types().any(|ty| ty.mentions(analysis.symbol));
        let Some(analysis) = analyses.iter().find(has_rows) else {
            return is_layer.then_some(Obstacle::NoBatch);
        };
        let mixes = |(number, ty): (usize, &Type)| {
            let axis = ty.shape.iter().position(|length| length.expr.mentions(analysis.symbol));
            let map = |axis| batch_map(node, number, ty, &RowAxis::leading(axis), &analysis.rows);
            axis.is_some_and(|axis| map(axis) == BatchMap::Mixed)
        };
        Some(match &node.op {
            Op::Fused(_) | Op::Tiled(_) | Op::Scan(_) | Op::Size(_) => return None,
            _ if is_layer && types().any(|ty| analysis.is_large(ty)) => Obstacle::LargeWeights,
            _ if analysis.roles[index] != Role::Outside => Obstacle::Alone,
            _ if types().take(node.operands.len()).enumerate().any(mixes) => Obstacle::MixedRows,
            _ => Obstacle::Layout,
        })
    };
    graph.nodes.iter().enumerate().map(obstacle).collect()
}
