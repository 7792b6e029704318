//! Passes, each a function from graph to graph. Each file says when its rewrite is sound.

mod all_reduces;
mod attention;
mod biases;
mod builder;
mod epilogue;
mod factors;
mod fuse;
mod lookup;
mod loops;
mod pieces;
mod planes;
mod reductions;
mod rematerialise;
mod schedule;
mod slopes;
mod tile;
mod tokens;

pub(crate) use tile::{Obstacle, obstacles};
use tritonia_ir::backend::Mode;
use tritonia_ir::dim::assumptions;
use tritonia_ir::graph::{Graph, Op, Scan, Tiled};
use tritonia_ir::verify::Verifier;

/// Turns a lowered graph into the one that a plan runs.
pub(crate) fn optimise(graph: &Graph, mode: Mode) -> Graph {
    // Shape rules note the lengths that they compare in whatever is being recorded.
    let _scope = assumptions::ignore();
    let verifier = Verifier::of(graph);
    let graph = verifier.after("joining slices' gradients", pieces::concatenate(graph));
    let graph = verifier.after("sharing factorisations", factors::share(graph));
    let chained =
        verifier.after("chaining all-reduces", all_reduces::chain(&loops::lighten(&graph)));
    let graph = verifier.after_tiling("tiling attention", attention::tile_attention(chained, mode));
    let graph = verifier.after_tiling("tiling by tokens", tokens::tile_tokens(graph, mode));
    join_operations(verifier.after_tiling("tiling by rows", tile::tile(&graph, mode)), mode)
}

fn join_operations(graph: Graph, mode: Mode) -> Graph {
    let verifier = Verifier::of(&graph);
    let mut graph = verifier.after_tiling("tiling by planes", planes::tile_planes(graph));
    for node in &mut graph.nodes {
        node.op = match &node.op {
            Op::Scan(scan) => {
                let split = loops::split(scan, mode, |body| join_operations(body, mode));
                let body = optimise(&scan.body, mode).into();
                Op::Scan(Scan { body, split, ..Scan::clone(scan) }.into())
            }
            Op::Tiled(tiled) => {
                let body = Graph::clone(&tiled.body);
                let body = match tiled.within_row {
                    // Scores must round alike in each sweep, to match the maxima of the first.
                    Some(_) => join_elementwise(body, false).into(),
                    None => join_operations(body, mode).into(),
                };
                Op::Tiled(Tiled { body, ..Tiled::clone(tiled) }.into())
            }
            _ => continue,
        };
    }
    let graph = verifier.after("moving biases", biases::add_before_reshaping(&graph));
    let graph = verifier.after("absorbing additions", epilogue::absorb_additions(graph));
    join_elementwise(graph, true)
}

/// If the loops may `contract`, they round a product together with its sum.
fn join_elementwise(graph: Graph, contracts: bool) -> Graph {
    let verifier = Verifier::of(&graph);
    let graph = verifier.after("fusing", fuse::fuse(graph, contracts));
    let graph = verifier.after("absorbing reductions", reductions::absorb_reductions(graph));
    verifier.after("absorbing gathers", lookup::absorb_gathers(graph))
}
