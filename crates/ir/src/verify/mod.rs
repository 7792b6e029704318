//! Checks what each pass gives, in builds with debug assertions, and so in every test.

mod shapes;
mod stages;

pub use shapes::check as check_graph;
pub use stages::check as check_stage;

use crate::Result;
use crate::dim::assumptions;
use crate::graph::{Graph, Op, Type};

/// Knows what a graph takes and gives, which no pass may change.
pub struct Verifier {
    inputs: Vec<Type>,
    outputs: Vec<Type>,
}

impl Verifier {
    /// For the passes over `graph`.
    pub fn of(graph: &Graph) -> Self {
        Self { inputs: graph.inputs.clone(), outputs: graph.output_types().cloned().collect() }
    }

    /// Gives `graph` back, or panics if `pass` has left it malformed.
    pub fn after(&self, pass: &str, graph: Graph) -> Graph {
        expect(pass, || {
            shapes::check(&graph)?;
            shapes::alike(&self.inputs, &graph.inputs, "its inputs")?;
            shapes::alike(&self.outputs, graph.output_types(), "its outputs")
        });
        graph
    }

    /// The same after a pass that makes stages, whose bodies are still in primitives.
    pub fn after_tiling(&self, pass: &str, graph: Graph) -> Graph {
        expect(pass, || {
            graph.nodes.iter().try_for_each(|node| match &node.op {
                Op::Tiled(stage) => stages::check(stage),
                _ => Ok(()),
            })
        });
        self.after(pass, graph)
    }
}

fn expect(pass: &str, check: impl FnOnce() -> Result<()>) {
    // Shape rules note the lengths that they compare in whatever is being recorded.
    let _scope = assumptions::ignore();
    if cfg!(debug_assertions)
        && let Err(fault) = check()
    {
        panic!("{pass} has made an unsound graph: {fault}");
    }
}
