//! Passes, each a function from graph to graph.

mod epilogue;
mod fuse;
mod prune;
mod recompute;
mod schedule;
mod tile;

pub(crate) use prune::prune;

use crate::graph::{Graph, Op, Scan, Tiled};

/// Turns a lowered graph into the one that a plan runs.
pub(crate) fn optimise(graph: &Graph) -> Graph {
    join_operations(tile::tile(graph))
}

fn join_operations(mut graph: Graph) -> Graph {
    for node in &mut graph.nodes {
        node.op = match &node.op {
            Op::Scan(scan) => {
                Op::Scan(Scan { body: optimise(&scan.body).into(), ..Scan::clone(scan) }.into())
            }
            Op::Tiled(tiled) => {
                let body = join_operations(Graph::clone(&tiled.body)).into();
                Op::Tiled(Tiled { body, rows: tiled.rows }.into())
            }
            _ => continue,
        };
    }
    fuse::fuse(&epilogue::absorb_additions(graph))
}
