//! What prepared functions of one recording share, whatever their lengths and weights.

use std::sync::{Arc, Mutex, Weak};

use tritonia_kernels::InstructionSet;

use super::Plan;
use super::cache::{Compiled, lock};
use crate::buffer::Buffer;
use crate::graph::{Copier, Graph, Op, Value};
use crate::passes::{optimise, prune};
use crate::trace::Recording;
use crate::{DType, Result, Tensor};

pub(super) struct Template {
    arguments: usize,
    /// Takes the arguments, and then the constants.
    pub(super) varying: Plan,
    /// Computes the constants from the captured tensors.
    fixed: Compiled,
    /// Whether the constants depend on the lengths of the arguments.
    is_sized: bool,
    in_use: Mutex<Vec<Weak<Constants>>>,
}

/// Values that follow from the weights alone. They can be as large, so every batch size and thread
/// uses the same ones.
pub(super) struct Constants {
    pub(super) values: Vec<Arc<Buffer>>,
    captured: Vec<Tensor>,
    sizes: Vec<usize>,
}

impl Template {
    /// For a graph whose first inputs are the arguments, and whose others are captured.
    pub(super) fn new(graph: Graph, arguments: usize, isa: InstructionSet) -> Self {
        let (varying, fixed) = split_off_constants(&graph, arguments);
        let fixed = prune(&Graph { outputs: fixed, ..graph });
        let mut is_sized = false;
        for node in &fixed.nodes {
            node.op
                .clone()
                .visit_dims(&mut |dim| dim.expr.for_each_symbol(&mut |_| is_sized = true));
        }
        Self {
            arguments,
            varying: Plan::new(&optimise(&varying), isa),
            fixed: Compiled::new(&fixed, isa),
            is_sized,
            in_use: Mutex::default(),
        }
    }

    pub(super) fn constants(&self, recording: Recording) -> Result<Arc<Constants>> {
        let Recording { captured, sizes, .. } = recording;
        let mut in_use = lock(&self.in_use);
        in_use.retain(|constants| constants.strong_count() > 0);
        let serves = |known: &Arc<Constants>| {
            (!self.is_sized || known.sizes == sizes)
                && known.captured.iter().zip(&captured).all(|(a, b)| same_bytes(a, b))
        };
        if let Some(known) = in_use.iter().filter_map(Weak::upgrade).find(serves) {
            return Ok(known);
        }
        // Pruning has dropped every read of the arguments, so anything can stand in for them.
        let unread = vec![Tensor::scalar(0.0, DType::F32); self.arguments];
        let values = self.fixed.run(&[&unread[..], &captured].concat(), &sizes)?;
        let values = values.iter().map(|value| value.buffer().cloned()).collect::<Result<_>>()?;
        let constants = Arc::new(Constants { values, captured, sizes });
        in_use.push(Arc::downgrade(&constants));
        Ok(constants)
    }
}

fn same_bytes(a: &Tensor, b: &Tensor) -> bool {
    let buffers = a.buffer().ok().zip(b.buffer().ok());
    buffers.is_some_and(|(a, b)| Arc::ptr_eq(a, b) || a.bytes() == b.bytes())
}

/// The part of `graph` that depends on its first `count` inputs, and the other values that it reads.
fn split_off_constants(graph: &Graph, count: usize) -> (Graph, Vec<Value>) {
    let mut part = Copier::part(graph, |value| graph.is_repetitive(value));
    let mut varies = vec![false; graph.nodes.len()];
    graph.inputs[..count].iter().for_each(|ty| part.declare_input(ty.clone()));
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_argument = matches!(node.op, Op::Input(number, _) if number < count);
        varies[index] = is_argument || node.operands.iter().any(|operand| varies[operand.node()]);
        if varies[index] {
            part.copy(index);
        }
    }
    part.finish(&graph.outputs)
}
