//! Bounds the size of a model with its functions inlined, before inlining them. Functions that call
//! each other can expand exponentially.

use std::collections::HashMap;

use prost::Message;
use tritonia_core::memory::{self, Bytes};
use tritonia_core::{Result, ensure};

use crate::onnx::proto::{AttributeProto, FunctionProto, NodeProto};

pub(super) const MOST_NODES: usize = 1 << 20;
/// How deep functions and sub-graphs may nest. It also stops a function that calls itself.
const DEEPEST: usize = 48;

/// By domain, name and overload.
pub(super) type Functions<'m> = HashMap<Name<'m>, &'m FunctionProto>;
type Name<'m> = (&'m str, &'m str, &'m str);

pub(super) fn deeper(depth: usize) -> Result<usize> {
    ensure!(depth < DEEPEST, "functions or graphs nest more than {DEEPEST} deep");
    Ok(depth + 1)
}

pub(super) fn check(nodes: &[NodeProto], functions: &Functions) -> Result<()> {
    let [nodes, bytes] = Counter { functions, known: HashMap::new() }.nodes(nodes, 0)?;
    ensure!(nodes <= MOST_NODES as f64, "the model has more than {MOST_NODES} nodes");
    let what = format!("functions that are {} when written out", Bytes(bytes));
    memory::ensure_fits(BYTES_PER_ENCODED_BYTE * bytes, what)
}

/// An integer of one byte in the file takes eight when it is read.
const BYTES_PER_ENCODED_BYTE: f64 = 8.0;

/// Nodes, and the encoded bytes of the functions among them.
type Size = [f64; 2];

fn plus([a, b]: Size, [c, d]: Size) -> Size {
    [a + c, b + d]
}

struct Counter<'m> {
    functions: &'m Functions<'m>,
    known: HashMap<Name<'m>, Size>,
}

impl<'m> Counter<'m> {
    fn nodes(&mut self, nodes: &'m [NodeProto], depth: usize) -> Result<Size> {
        let depth = deeper(depth)?;
        nodes.iter().try_fold([nodes.len() as f64, 0.0], |size, node| {
            let called = self.function((&node.domain, &node.op_type, &node.overload), depth)?;
            Ok(plus(plus(size, called), self.graphs(&node.attribute, depth)?))
        })
    }

    fn graphs(&mut self, attributes: &'m [AttributeProto], depth: usize) -> Result<Size> {
        let mut graphs = attributes.iter().filter_map(|attribute| attribute.g.as_ref());
        graphs.try_fold([0.0; 2], |size, graph| Ok(plus(size, self.nodes(&graph.node, depth)?)))
    }

    fn function(&mut self, name: Name<'m>, depth: usize) -> Result<Size> {
        let Some(&function) = self.functions.get(&name) else { return Ok([0.0; 2]) };
        if !self.known.contains_key(&name) {
            let body = self.nodes(&function.node, depth)?;
            let defaults = self.graphs(&function.attribute_proto, depth)?;
            self.known
                .insert(name, plus(plus(body, defaults), [0.0, function.encoded_len() as f64]));
        }
        Ok(self.known[&name])
    }
}
