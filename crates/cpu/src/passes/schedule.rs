//! Sorts nodes into rounds, such that joining nodes of one round never makes a cycle.

use tritonia_ir::graph::{Graph, Value};

/// The round of each node.
///
/// `wait(operand, user)` names the node that really supplies an operand, and how many rounds must
/// lie between the two. Nodes run as early as they can, except that a deferred one waits for
/// its first user, so that its results need not be stored in between. A node that would
/// free two operands waits no more than `most_delay` rounds, which bounds the memory held meanwhile.
pub(super) fn rounds(
    graph: &Graph,
    skipped: impl Fn(usize) -> bool,
    (is_deferred, most_delay): (impl Fn(usize) -> bool, usize),
    wait: impl Fn(Value, usize) -> (usize, usize),
) -> Vec<usize> {
    let scheduled = || (0..graph.nodes.len()).filter(|&index| !skipped(index));
    let wait = &wait;
    let waits =
        |index: usize| graph.nodes[index].operands.iter().map(move |&operand| wait(operand, index));
    let mut rounds = vec![0; graph.nodes.len()];
    for index in scheduled() {
        rounds[index] = waits(index).map(|(source, gap)| rounds[source] + gap).max().unwrap_or(0);
    }
    let uses = graph.use_counts();
    let frees_two = |index: usize| {
        let last_use =
            |operand: &&Value| uses[operand.node()] == 1 && !graph[**operand].op.is_view();
        graph.nodes[index].operands.iter().filter(last_use).count() > 1
    };
    let mut deadlines = vec![None::<usize>; graph.nodes.len()];
    for index in scheduled().rev() {
        if let Some(deadline) = deadlines[index].filter(|_| is_deferred(index))
            && (deadline - rounds[index] <= most_delay || !frees_two(index))
        {
            rounds[index] = deadline;
        }
        for (source, gap) in waits(index) {
            let latest = rounds[index] - gap;
            deadlines[source] = Some(deadlines[source].map_or(latest, |other| other.min(latest)));
        }
    }
    rounds
}

/// For each node, the nearest node on its chain of first operands that is not `transparent`.
pub(super) fn sources(graph: &Graph, transparent: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut sources = Vec::with_capacity(graph.nodes.len());
    for (index, node) in graph.nodes.iter().enumerate() {
        sources.push(if transparent(index) { sources[node.operands[0].node()] } else { index });
    }
    sources
}
