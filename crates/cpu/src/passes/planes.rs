//! Runs a pool and the elementwise work around it a few planes at a time.
//!
//! A plane is one channel of one sample. A whole sample of a 3-D grid can exceed the cache, and its
//! bias, activation and pooling would each stream it. An operation joins a stage only if its
//! operands and its result have the same two leading axes, and it works along the others.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tritonia_ir::Dim;
use tritonia_ir::graph::{Copier, Graph, Node, Op, Reduction, Shape, Tiled, Type, Value};

use super::schedule::{rounds, sources};

/// The stages for which an operation may wait for its user while it holds two arrays.
const MOST_PLANE_STAGES_DEFERRED: usize = 8;

/// The same function, with an [`Op::Tiled`] stage around each pool that has such work.
pub(super) fn tile_planes(graph: Graph) -> Graph {
    if !graph.nodes.iter().any(|node| pools(node) && planes_of(&graph, node).is_some()) {
        return graph;
    }
    let graph = &split_by_planes(&graph);
    let planes: Vec<_> = graph.nodes.iter().map(|node| planes_of(graph, node)).collect();
    let on_demand = |index: usize| is_local_broadcast(graph, &graph.nodes[index]);
    let sources = sources(graph, on_demand);
    let is_deferred = |index: usize| {
        planes[index].is_some() && matches!(graph.nodes[index].op, Op::Reshape(_))
            || graph.nodes[index].op.is_elementwise()
    };
    let rounds =
        rounds(graph, on_demand, (is_deferred, MOST_PLANE_STAGES_DEFERRED), |operand, user| {
            let source = sources[operand.node()];
            (source, usize::from(planes[source].is_some() && planes[source] != planes[user]))
        });
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for index in (0..graph.nodes.len()).filter(|&index| !on_demand(index)) {
        let lengths = planes[index].map(|planes| [&planes[0].expr, &planes[1].expr]);
        groups.entry((rounds[index], lengths)).or_default().push(index);
    }
    let mut uses = FxHashMap::<Value, usize>::default();
    for value in graph.reads() {
        *uses.entry(value).or_default() += 1;
    }
    let mut tiled = Copier::whole(graph, |value: Value| on_demand(value.node()));
    for group in groups.values() {
        let nodes = || group.iter().map(|&index| &graph.nodes[index]);
        let pays = nodes().any(pools) && nodes().any(|node| node.op.is_elementwise());
        let Some(planes) = planes[group[0]].filter(|_| pays) else {
            group.iter().for_each(|&index| tiled.copy(index));
            continue;
        };
        let made_here = |value: &&Value| group.binary_search(&value.node()).is_ok();
        for &value in nodes().flat_map(|node| &node.operands).filter(made_here) {
            uses.entry(value).and_modify(|count| *count -= 1);
        }
        let results = group.iter().flat_map(|&index| graph.nodes[index].outputs(index));
        let results: Vec<_> = results.filter(|value| uses.get(value) > Some(&0)).collect();
        let cheap = |value: Value| on_demand(value.node()) || is_number(graph, value);
        let mut body = Copier::part(graph, cheap);
        group.iter().for_each(|&index| body.copy(index));
        let (body, operands) = body.finish(&results);
        tiled.replace(Op::Tiled(stage(body, planes).into()), &operands, &results);
    }
    tiled.finish(&graph.outputs).0
}

fn pools(node: &Node) -> bool {
    matches!(node.op, Op::AveragePool(_) | Op::AverageUnpool(_) | Op::MaxPool(_) | Op::Scatter(..))
}

fn leading(ty: &Type) -> Option<&[Dim]> {
    (ty.rank() > 2).then(|| &ty.shape[..2])
}

/// The samples and channels of a node that keeps planes apart.
fn planes_of<'a>(graph: &Graph, node: &'a Node) -> Option<&'a [Dim]> {
    let result = node.types.first()?;
    let planes = leading(result).filter(|planes| !planes[1].is(1))?;
    let keeps = match &node.op {
        Op::AveragePool(spec) | Op::AverageUnpool(spec) | Op::MaxPool(spec) => {
            spec.axes.len() + 2 <= result.rank()
        }
        Op::Scatter(_, axis, _) => *axis >= 2,
        Op::Reduce(_, axes) => axes.iter().all(|&axis| axis >= 2),
        Op::Reshape(_) => true,
        op => op.is_elementwise(),
    };
    let alike = |&operand: &Value| leading(graph.type_of(operand)) == Some(planes);
    (keeps && node.operands.iter().all(alike)).then_some(planes)
}

/// Whether `node` is a broadcast that a tile can make for itself: of its own planes, or of one.
fn is_local_broadcast(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Broadcast(_))
        && leading(graph.type_of(node.operands[0])).is_some_and(|from| {
            Some(from) == leading(&node.types[0]) || from.iter().all(|length| length.is(1))
        })
}

fn is_number(graph: &Graph, value: Value) -> bool {
    graph.literal(value).is_some() && graph.type_of(value).count().is(1)
}

/// Splits a bias's broadcast in two: to every plane, and then within each, which a tile can do.
/// The sum that gives its gradient is split likewise: within each plane, and then over samples.
fn split_by_planes(graph: &Graph) -> Graph {
    graph.rewritten(|index, node, split| {
        let original = &graph.nodes[index];
        let mut first_step = |op: Op, shape: Shape| {
            let types = [Type { shape, ..original.types[0].clone() }].into_iter().collect();
            let operands = node.operands.clone();
            node.operands[0] = split.target.push(Node { op, operands, types });
        };
        let from = original.operands.first().map(|&operand| &graph.type_of(operand).shape);
        match (&original.op, from) {
            (Op::Broadcast(to), Some(from))
                if to.len() > 2 && !is_local_broadcast(graph, original) =>
            {
                let shape: Shape = to[..2].iter().chain(&from[2..]).cloned().collect();
                first_step(Op::Broadcast(shape.clone()), shape);
            }
            (Op::Reduce(Reduction::Sum, axes), Some(from)) if matches!(axes[..], [0, next, ..] if next > 1) =>
            {
                let shape = from[..1].iter().chain(&original.types[0].shape[1..]);
                first_step(Op::Reduce(Reduction::Sum, axes[1..].into()), shape.cloned().collect());
                node.op = Op::Reduce(Reduction::Sum, axes[..1].into());
            }
            _ => {}
        }
    })
}

/// A stage whose rows are the planes: `[samples, channels, ..]` has the bytes of `[rows, 1, ..]`.
fn stage(mut body: Graph, planes: &[Dim]) -> Tiled {
    let rows = body.unused_symbol();
    let flatten = |shape: &mut Shape| {
        if shape.len() > 2 && shape[..2] == *planes {
            *shape = [&[Dim::symbol(rows, 1), 1.into()], &shape[2..]].concat().into();
        }
    };
    body.inputs.iter_mut().for_each(|ty| flatten(&mut ty.shape));
    for node in &mut body.nodes {
        node.types.iter_mut().for_each(|ty| flatten(&mut ty.shape));
        if let Op::Broadcast(shape) | Op::Reshape(shape) | Op::Input(_, Type { shape, .. }) =
            &mut node.op
        {
            flatten(shape);
        }
    }
    let count = Dim::product(planes);
    Tiled {
        body: body.into(),
        rows,
        count,
        within_row: None,
        scattered: Vec::new(),
        flushes_subnormals: false,
    }
}
