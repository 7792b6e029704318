//! Gathers the operations that treat the rows of a batch alike into stages that run tile by tile.
//!
//! A tile goes through the whole stage (layers, derivatives, gradient) while it is in cache, and
//! tiles are the unit of work for threads. Sums over rows, such as gradients, end a stage.
//!
//! An operation joins a stage only if it keeps the rows apart or sums over them, and if all its
//! operands hold them in the same order: `[time * rows]` and `[rows * time]` are not the same.

mod obstacles;
mod roles;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use obstacles::{Obstacle, obstacles};
use roles::{Analysis, Role};
use tritonia_ir::backend::Mode;
use tritonia_ir::dim::expr::{Expr, Symbol};
use tritonia_ir::graph::{Binary, Copier, Graph, Op, Tiled, Value, prune};

use super::rematerialise::rematerialise;
use super::schedule::{rounds, sources};
use super::slopes::advance_slopes;

/// Enough for collocation, boundary and data points, or for vertices and edges.
const MOST_BATCHES: usize = 4;
/// A shorter stage gains nothing over kernels that share their own work.
const FEWEST_OPERATIONS: usize = 3;
/// The stages for which an operation may wait for its user while it holds two arrays. Training on
/// forces passes four times through each message layer, and must fit within this.
const MOST_STAGES_DEFERRED: usize = 32;

/// The same function, with [`Op::Tiled`] stages for each of its main batch lengths.
pub(super) fn tile(graph: &Graph, mode: Mode) -> Graph {
    let mut votes = BTreeMap::<Symbol, usize>::new();
    for length in graph.nodes.iter().filter_map(|node| node.types.first()?.shape.first()) {
        if let Expr::Symbol(symbol) = length.expr {
            *votes.entry(symbol).or_default() += 1;
        }
    }
    let mut batches: Vec<_> =
        votes.into_iter().filter(|&(_, votes)| votes > FEWEST_OPERATIONS).collect();
    batches.sort_by_key(|&(_, votes)| Reverse(votes));
    let batches = batches.iter().take(MOST_BATCHES);
    batches.fold(graph.clone(), |graph, &(rows, _)| tile_by(&graph, rows, mode))
}

/// The same function, with stages over one length.
pub(super) fn tile_by(graph: &Graph, rows: Symbol, mode: Mode) -> Graph {
    let leaner = Analysis::new(graph, rows, mode).with_rematerialisation();
    Analysis::new(&leaner, rows, mode).rewrite()
}

impl Analysis<'_> {
    /// Whether a node is better left to the stage that first needs it.
    fn is_deferred(&self, index: usize) -> bool {
        let node = &self.graph.nodes[index];
        match (&self.roles[index], &node.op) {
            (Role::Rows, Op::MatMul) => {
                self.graph.product_widths(node).is_some_and(|(terms, columns)| terms <= columns)
            }
            (Role::Rows, op) => op.is_elementwise() || matches!(op, Op::Gather(_)),
            // A weight's gradient has a term from each sweep. Summed in one stage, they share reads.
            (role, _) => *role == Role::Sum,
        }
    }

    /// The nodes of each round: those outside, which run first, then those of its stage.
    fn stages(&mut self) -> BTreeMap<(usize, bool), Vec<usize>> {
        let graph = self.graph;
        let sources = sources(graph, |index| self.is_view(index));
        let mut rounds = rounds(
            graph,
            |index| self.is_view(index),
            (|index| self.is_deferred(index), MOST_STAGES_DEFERRED),
            |operand, user| {
                let source = sources[operand.node()];
                let ends_stage = match self.roles[source] {
                    Role::Rows => self.roles[user] == Role::Outside,
                    ref role => matches!(role, Role::Sum | Role::Scatter),
                };
                (source, usize::from(ends_stage))
            },
        );
        advance_slopes(graph, &mut rounds);
        let uses = graph.use_counts();
        let mut stages = BTreeMap::<_, Vec<usize>>::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            // Two sums over the same tiles are added tile by tile, so that only one leaves.
            if let (Op::Binary(Binary::Add), &[a, b]) = (&node.op, node.operands.as_slice())
                && [a, b]
                    .iter()
                    .all(|term| self.roles[term.node()] == Role::Sum && uses[term.node()] == 1)
                && rounds[a.node()] == rounds[b.node()]
            {
                (self.roles[index], rounds[index]) = (Role::Sum, rounds[a.node()]);
            }
            if !self.is_view(index) {
                stages
                    .entry((rounds[index], self.roles[index] != Role::Outside))
                    .or_default()
                    .push(index);
            }
        }
        stages
    }

    /// The values of each group that something beyond it reads, maybe through views.
    fn exports(&self, groups: &[&Vec<usize>]) -> Vec<Vec<Value>> {
        let graph = self.graph;
        let mut group_of = vec![None; graph.nodes.len()];
        for (number, group) in groups.iter().enumerate() {
            group.iter().for_each(|&index| group_of[index] = Some(number));
        }
        let mut behind_view = Vec::<Option<Value>>::new();
        let source = |behind_view: &[Option<Value>], value: Value| {
            behind_view[value.node()].unwrap_or(value)
        };
        for (index, node) in graph.nodes.iter().enumerate() {
            behind_view.push(self.is_view(index).then(|| source(&behind_view, node.operands[0])));
        }
        let users = graph.nodes.iter().zip(&group_of).filter(|(_, group)| group.is_some());
        let reads =
            users.flat_map(|(node, &group)| node.operands.iter().map(move |&value| (value, group)));
        let mut exports = vec![Vec::new(); groups.len()];
        for (value, reader) in reads.chain(graph.outputs.iter().map(|&output| (output, None))) {
            let value = source(&behind_view, value);
            if let Some(owner) = group_of[value.node()].filter(|&owner| Some(owner) != reader) {
                exports[owner].push(value);
            }
        }
        for values in &mut exports {
            values.sort_unstable();
            values.dedup();
        }
        exports
    }

    fn with_rematerialisation(mut self) -> Graph {
        let graph = self.graph;
        let mut stages = vec![None; graph.nodes.len()];
        for ((round, _), nodes) in self.stages().into_iter().filter(|&((_, is_stage), _)| is_stage)
        {
            nodes.into_iter().for_each(|index| stages[index] = Some(round));
        }
        let sources = sources(graph, |index| self.is_view(index));
        let stages: Vec<_> = sources.iter().map(|&source| stages[source]).collect();
        rematerialise(graph, &stages, |value| {
            let source = &graph.nodes[sources[value.node()]];
            graph.type_of(value).mentions(self.symbol)
                && source.types.iter().any(|ty| ty.mentions(self.symbol))
        })
    }

    fn rewrite(mut self) -> Graph {
        let (graph, stages) = (self.graph, self.stages());
        let exports = self.exports(&stages.values().collect::<Vec<_>>());
        let mut tiled = Copier::whole(graph, |value: Value| self.is_view(value.node()));
        for ((&(_, is_stage), nodes), results) in stages.iter().zip(exports) {
            if !is_stage || nodes.len() < FEWEST_OPERATIONS {
                nodes.iter().for_each(|&index| tiled.copy(index));
                continue;
            }
            let cheap = |value: Value| {
                self.is_view(value.node())
                    || graph.literal(value).is_some() && !graph.type_of(value).mentions(self.symbol)
            };
            let mut body = Copier::part(graph, cheap);
            let scatters = |index: usize| self.roles[index] == Role::Scatter;
            nodes.iter().filter(|&&index| !scatters(index)).for_each(|&index| body.copy(index));
            let (scattered, mut results): (Vec<_>, Vec<_>) =
                results.into_iter().partition(|result| scatters(result.node()));
            let terms = scattered.iter().flat_map(|&result| graph[result].operands.iter().copied());
            let outputs: Vec<_> = results.iter().copied().chain(terms).collect();
            let (body, operands) = body.finish(&outputs);
            results.extend(&scattered);
            let scattered = scattered.iter().map(|&result| graph.type_of(result).clone()).collect();
            let (rows, count) = (self.symbol, self.rows.clone());
            let stage = Tiled {
                body: body.into(),
                rows,
                count,
                within_row: None,
                scattered,
                flushes_subnormals: self.relaxed,
            };
            tiled.replace(Op::Tiled(stage.into()), &operands, &results);
        }
        prune(&tiled.finish(&graph.outputs).0)
    }
}
