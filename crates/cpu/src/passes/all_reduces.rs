//! Pins the order of the all-reduces between processes.
//!
//! A process with a single row gets another plan than one with several, and passes reorder whatever
//! is independent. All processes must still enter the same all-reduces in the same order.

use tritonia_ir::graph::{Graph, Op, Scan, Type, Value};

/// `graph` with each all-reduce, and each loop that holds one, waiting for the one before it.
pub(super) fn chain(graph: &Graph) -> Graph {
    chain_after(graph.clone(), None)
}

fn chain_after(mut graph: Graph, mut previous: Option<Value>) -> Graph {
    for index in 0..graph.nodes.len() {
        if !graph.nodes[index].op.all_reduces() {
            continue;
        }
        let Some(before) = previous.replace(Value::new(index, 0)) else { continue };
        let awaited = graph.type_of(before).clone();
        let node = &mut graph.nodes[index];
        node.operands.push(before);
        if let Op::Scan(scan) = &node.op {
            let body = waiting_for(awaited, &scan.body).into();
            node.op = Op::Scan(Scan { body, ..Scan::clone(scan) }.into());
        }
    }
    graph
}

/// `body` with a further input. Its first all-reduce reads that, or pruning would drop it.
fn waiting_for(input: Type, body: &Graph) -> Graph {
    let mut awaited = None;
    let waiting = body.rewritten(|_, _, rewrite| {
        awaited.get_or_insert_with(|| rewrite.target.push_input(input.clone()));
    });
    chain_after(waiting, awaited)
}
