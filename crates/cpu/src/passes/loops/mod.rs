//! Passes over loops. They leave in a body only what must wait for the step before.

mod allowance;
mod edit;
mod invariants;
mod narrow;
mod projections;
mod residuals;
mod split;
mod sums;

use edit::Loop;
use tritonia_ir::backend::Mode;
use tritonia_ir::graph::{Graph, Op, Scan, Split, prune};
use tritonia_ir::verify::Verifier;

use super::builder::rebuilt;
use super::pieces;

/// The same function, with work moved out of its loops.
pub(super) fn lighten(graph: &Graph) -> Graph {
    if !graph.nodes.iter().any(|node| matches!(node.op, Op::Scan(_))) {
        return graph.clone();
    }
    let verifier = Verifier::of(graph);
    let graph = verifier.after("storing residuals", prune(&residuals::store(graph.clone())));
    let graph = verifier.after("absorbing projections", projections::absorb(&graph));
    let graph = rebuilt(&graph, |_, node, outer| {
        if let Some(total) = sums::of_stacked_rows(&node, outer) {
            return [total].into();
        }
        let Some(mut this) = Loop::open(&node) else { return outer.add(node) };
        this.body = pieces::concatenate(&this.body);
        invariants::hoist(&mut this, outer);
        sums::sink(this, outer)
    });
    verifier.after("moving work out of loops", graph)
}

/// The version of `scan` for runs of rows, if it keeps rows apart. `finish` makes a body ready to run.
pub(super) fn split(scan: &Scan, mode: Mode, finish: impl FnOnce(Graph) -> Graph) -> Option<Split> {
    let split = split::find(scan, mode)?;
    let body = match mode {
        Mode::Training => narrow::turn(&split.body, split.rows),
        Mode::Inference => Graph::clone(&split.body),
    };
    let body = Verifier::of(&scan.body).after("turning narrow layers", body);
    Some(Split { body: finish(body).into(), ..split })
}
