//! What prepared functions of one recording share, whatever their lengths and weights.

use std::sync::{Arc, Mutex, Weak};

use tritonia_ir::Result;
use tritonia_ir::backend::Mode;
use tritonia_ir::buffer::Buffer;
use tritonia_ir::fork::PerProcess;
use tritonia_ir::graph::{Copier, Graph, Op, Value, prune};
use tritonia_ir::storage::Storage;

use crate::backend::{Compiled, plan};
use crate::plan::Plan;
use crate::prepared::{Constants, Prepared};

/// A graph compiled in two parts: what depends on its arguments, and what on its weights alone.
pub struct Template {
    arguments: usize,
    /// Takes the arguments, and then the constants.
    varying: Plan,
    /// Computes the constants from the captured tensors.
    fixed: Compiled,
    /// Whether the constants depend on the lengths of the arguments.
    is_sized: bool,
    in_use: PerProcess<Mutex<Vec<Weak<Constants>>>>,
}

impl Template {
    /// For a graph whose first inputs are the arguments, and whose others are captured.
    pub fn new(graph: Graph, arguments: usize, mode: Mode) -> Result<Self> {
        let (varying, fixed) = split_off_constants(&graph, arguments);
        let fixed = prune(&Graph { outputs: fixed, ..graph });
        let is_sized = fixed.nodes.iter().any(|node| node.op.mentions(|_| true));
        Ok(Self {
            arguments,
            varying: plan(&varying, mode)?,
            fixed: Compiled::new(&fixed, mode)?,
            is_sized,
            in_use: PerProcess::new(),
        })
    }

    /// The function for these weights, and these lengths of the symbols.
    pub fn prepare(&self, captured: Vec<Arc<Storage>>, sizes: &[usize]) -> Result<Prepared> {
        Ok(Prepared::new(&self.varying, self.arguments, sizes, self.constants(captured, sizes)?))
    }

    fn constants(&self, captured: Vec<Arc<Storage>>, sizes: &[usize]) -> Result<Arc<Constants>> {
        let mut in_use = self.in_use.lock();
        in_use.retain(|constants| constants.strong_count() > 0);
        let serves = |known: &Arc<Constants>| {
            (!self.is_sized || known.sizes == sizes)
                && known.captured.iter().zip(&captured).all(|(a, b)| same_bytes(a, b))
        };
        if let Some(known) = in_use.iter().filter_map(Weak::upgrade).find(serves) {
            return Ok(known);
        }
        // Pruning has dropped every read of the arguments, so anything can stand in for them.
        let unread = Storage::Host(Buffer::default());
        let mut inputs = vec![&unread; self.arguments];
        inputs.extend(captured.iter().map(Arc::as_ref));
        let values = self.fixed.compute(&inputs, sizes)?.into_vec();
        let constants = Arc::new(Constants { values, captured, sizes: sizes.to_vec() });
        in_use.push(Arc::downgrade(&constants));
        Ok(constants)
    }
}

fn same_bytes(a: &Storage, b: &Storage) -> bool {
    std::ptr::eq(a, b) || matches!((a.bytes(), b.bytes()), (Ok(a), Ok(b)) if a == b)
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
