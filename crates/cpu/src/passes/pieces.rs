//! Joins the gradients of slices side by side, rather than adding arrays that are mostly zeros.
//!
//! The slices must cover an axis once, as the gates of a cell, the two parts of a roll, or the
//! queries, keys and values of attention do.

use tritonia_ir::Dim;
use tritonia_ir::graph::{Binary, Graph, Op, Span, Value};

use super::builder::{Builder, rebuilt};

/// A longer sum is left alone, which keeps the pass linear.
const MOST_TERMS: usize = 32;

pub(super) fn concatenate(graph: &Graph) -> Graph {
    if !graph.nodes.iter().any(|node| matches!(node.op, Op::Unslice(..))) {
        return graph.clone();
    }
    let uses = graph.use_counts();
    // The additions that only lead to another.
    let mut is_inner = vec![false; graph.nodes.len()];
    let adds = |op: &Op| *op == Op::Binary(Binary::Add);
    for &operand in graph.nodes.iter().filter(|node| adds(&node.op)).flat_map(|node| &node.operands)
    {
        is_inner[operand.node()] = adds(&graph[operand].op) && uses[operand.node()] == 1;
    }
    let mut terms = vec![Vec::new(); graph.nodes.len()];
    rebuilt(graph, |index, node, builder| {
        if adds(&node.op) {
            for (old, &new) in graph.nodes[index].operands.iter().zip(&node.operands) {
                let inner = std::mem::take(&mut terms[old.node()]);
                terms[index].extend(if inner.is_empty() { vec![new] } else { inner });
            }
            if !is_inner[index] || terms[index].len() > MOST_TERMS {
                let mut terms = std::mem::take(&mut terms[index]);
                let count = terms.len();
                while join_one_cover(&mut terms, builder).is_some() {}
                if terms.len() < count {
                    let add = |sum, term| builder.apply(node.op.clone(), &[sum, term]);
                    return terms.into_iter().reduce(add).into_iter().collect();
                }
            }
        }
        builder.add(node)
    })
}

/// Replaces some of `terms` by their concatenation, if any cover an axis.
fn join_one_cover(terms: &mut Vec<Value>, builder: &mut Builder) -> Option<()> {
    let graph = &builder.graph;
    let span_of = |at: usize| -> Option<&Span> {
        let Op::Unslice(span, _) = &graph[terms[at]].op else { return None };
        (span.step == 1).then_some(span)
    };
    let cover_from = |first: usize| {
        let Span { axis, len, .. } = span_of(first).filter(|span| span.start.is(0))?;
        let (mut cover, mut end): (_, Dim) = (vec![first], len.clone());
        while end != graph.type_of(terms[first]).shape[*axis] {
            let mut others = (0..terms.len()).filter(|at| !cover.contains(at));
            let next = others
                .find(|&at| span_of(at).is_some_and(|it| it.axis == *axis && it.start == end))?;
            end = end + &span_of(next)?.len;
            cover.push(next);
        }
        (cover.len() > 1).then_some((*axis, cover))
    };
    let (axis, mut cover) = (0..terms.len()).find_map(cover_from)?;
    let pieces: Vec<_> = cover.iter().map(|&at| graph[terms[at]].operands[0]).collect();
    cover.sort_unstable();
    for &at in cover.iter().rev() {
        terms.remove(at);
    }
    terms.push(builder.apply(Op::Concat(axis), &pieces));
    Some(())
}
