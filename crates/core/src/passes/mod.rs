//! Passes, each a function from graph to graph.

mod epilogue;
mod exchanges;
mod fuse;
mod lookup;
mod planes;
mod prune;
mod recompute;
mod schedule;
mod tile;

pub(crate) use prune::prune;

use crate::graph::{Graph, Op, Scan, Tiled};

/// Turns a lowered graph into the one that a plan runs.
pub(crate) fn optimise(graph: &Graph) -> Graph {
    join_operations(tile::tile(&exchanges::chain(graph)))
}

fn join_operations(graph: Graph) -> Graph {
    let mut graph = planes::tile_planes(graph);
    for node in &mut graph.nodes {
        node.op = match &node.op {
            Op::Scan(scan) => {
                Op::Scan(Scan { body: optimise(&scan.body).into(), ..Scan::clone(scan) }.into())
            }
            Op::Tiled(tiled) => {
                let body = join_operations(Graph::clone(&tiled.body)).into();
                Op::Tiled(Tiled { body, ..Tiled::clone(tiled) }.into())
            }
            _ => continue,
        };
    }
    lookup::absorb_gathers(fuse::fuse(&epilogue::absorb_additions(graph)))
}
