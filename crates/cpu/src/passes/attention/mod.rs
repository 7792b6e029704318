//! Runs attention a few queries at a time, so that its scores are never stored whole.
//!
//! Scores are a product of queries and keys, and whatever follows from it element by element. Each
//! stage that reads them computes them again, a tile at a time, from arrays that grow only in
//! proportion to the length. That holds for derivatives of any order, which are made of the same
//! operations. A stage is sound since each of its nodes keeps the queries apart or sums over them.

mod body;
mod roles;

use std::collections::BTreeMap;

use body::Stage;
use roles::{Kind, Roles};
use rustc_hash::FxHashSet;
use tritonia_ir::backend::Mode;
use tritonia_ir::graph::{Copier, Graph, Op, Value, prune};

/// The same function, with an [`Op::Tiled`] stage for each sweep over the scores of an attention.
pub(super) fn tile_attention(graph: Graph, mode: Mode) -> Graph {
    let Some(roles) = Roles::find(&graph) else { return graph };
    let rounds = roles.rounds();
    // Within a round, the nodes outside come first.
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for index in (0..graph.nodes.len()).filter(|&index| !roles.is_on_demand(index)) {
        let queries = roles.of(index).map(|role| role.queries);
        groups.entry((rounds[index], queries)).or_default().push(index);
    }
    // The views that stages need of their operands are added to this copy.
    let mut source = graph.clone();
    let (mut needed, mut stages) = (FxHashSet::default(), Vec::new());
    need(&roles, &mut needed, graph.outputs.clone());
    for group in groups.values().rev() {
        let operands = || group.iter().flat_map(|&index| graph.nodes[index].operands.clone());
        let is_scores = |it: Value| roles.of(it.node()).is_some_and(|it| it.kind == Kind::Scores);
        let stage = (roles.of(group[0]).is_some() && operands().any(is_scores)).then(|| {
            let results = group.iter().map(|&index| Value::new(index, 0));
            let results = results.filter(|result| needed.contains(result)).collect();
            Stage::new(&roles, group, results, &mut source, mode)
        });
        let read = stage.as_ref().map_or_else(|| operands().collect(), |it| it.sources.clone());
        need(&roles, &mut needed, read);
        stages.push(stage);
    }
    // The views that the stages have added, or put in the place of their results, come on demand.
    let is_cheap = |value: Value| {
        let index = value.node();
        index >= graph.nodes.len()
            || source.nodes[index].op != graph.nodes[index].op
            || roles.is_on_demand(index)
    };
    let mut tiled = Copier::whole(&source, is_cheap);
    for (group, stage) in groups.values().zip(stages.into_iter().rev()) {
        match stage {
            Some(it) => tiled.replace(Op::Tiled(it.tiled.into()), &it.operands, &it.results),
            None => group.iter().for_each(|&index| tiled.copy(index)),
        }
    }
    prune(&tiled.finish(&graph.outputs).0)
}

/// Notes that `values` must exist as whole arrays, and so must all that they are made from on demand.
fn need(roles: &Roles<'_>, needed: &mut FxHashSet<Value>, mut values: Vec<Value>) {
    while let Some(value) = values.pop() {
        if needed.insert(value) && roles.is_on_demand(value.node()) {
            values.extend(&roles.graph[value].operands);
        }
    }
}
