//! Removes nodes that no output needs, and the unused state, results and operands of loops.

use super::{Graph, Node, Op, PerOutput, Scan, Value};

/// The same function of the same inputs.
pub fn prune(graph: &Graph) -> Graph {
    let mut used: Vec<PerOutput<bool>> =
        graph.nodes.iter().map(|node| node.types.iter().map(|_| false).collect()).collect();
    let mut kept: Vec<Option<Node>> = vec![None; graph.nodes.len()];
    graph.outputs.iter().for_each(|output| used[output.node()][output.output()] = true);
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        if used[index].contains(&true) {
            let node = match &node.op {
                // The two bodies of a split loop must keep the same inputs and outputs.
                Op::Scan(scan) if scan.split.is_none() => prune_loop(scan, node, &mut used[index]),
                _ => {
                    used[index].fill(true);
                    node.clone()
                }
            };
            node.operands.iter().for_each(|operand| used[operand.node()][operand.output()] = true);
            kept[index] = Some(node);
        }
    }
    let mut pruned = Graph { inputs: graph.inputs.clone(), ..Graph::default() };
    let mut positions = vec![0; graph.nodes.len()];
    let renumber = |positions: &[usize], value: Value| {
        let earlier = used[value.node()][..value.output()].iter().filter(|used| **used);
        Value::new(positions[value.node()], earlier.count())
    };
    for (index, node) in kept.into_iter().enumerate() {
        let Some(mut node) = node else { continue };
        node.operands.iter_mut().for_each(|operand| *operand = renumber(&positions, *operand));
        positions[index] = pruned.push(node).node();
    }
    pruned.outputs = graph.outputs.iter().map(|&output| renumber(&positions, output)).collect();
    pruned
}

fn keep<T: Clone, C: FromIterator<T>>(items: &[T], flags: &[bool]) -> C {
    items.iter().zip(flags).filter(|(_, kept)| **kept).map(|(item, _)| item.clone()).collect()
}

/// Adds to `used` the state that the used outputs depend on, and drops all else.
fn prune_loop(scan: &Scan, node: &Node, used: &mut [bool]) -> Node {
    let (mut body, mut read) = loop {
        let body =
            prune(&Graph { outputs: keep(&scan.body.outputs, used), ..Graph::clone(&scan.body) });
        let mut read = vec![false; body.inputs.len()];
        for node in &body.nodes {
            if let Op::Input(number, _) = node.op {
                read[number] = true;
            }
        }
        if (0..scan.carried).all(|i| used[i] || !read[i]) {
            break (body, read);
        }
        (0..scan.carried).for_each(|i| used[i] |= read[i]);
    };
    read[..scan.carried].copy_from_slice(&used[..scan.carried]);
    let count = |flags: &[bool]| flags.iter().filter(|flag| **flag).count();
    for node in &mut body.nodes {
        if let Op::Input(number, _) = &mut node.op {
            *number = count(&read[..*number]);
        }
    }
    body.inputs = keep(&body.inputs, &read);
    let scan = Scan {
        body: body.into(),
        carried: count(&read[..scan.carried]),
        sliced: count(&read[scan.carried..][..scan.sliced]),
        ..scan.clone()
    };
    Node {
        op: Op::Scan(scan.into()),
        operands: keep(&node.operands, &read),
        types: keep(&node.types, used),
    }
}
