//! A loop opened for editing.

use smallvec::SmallVec;
use tritonia_ir::Dim;
use tritonia_ir::graph::{Graph, Node, Op, Scan, Type, Value};

/// What an input of a loop's body is, with the operand of the loop behind it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Input {
    /// The state of this number.
    State(usize),
    /// An item of this sequence.
    Item(Value),
    Shared(Value),
}

/// A loop. Edits keep the numbers of its outputs and of its body's nodes, and leave what they make
/// needless to be pruned.
pub(super) struct Loop {
    pub(super) body: Graph,
    pub(super) operands: Vec<Value>,
    pub(super) carried: usize,
    sliced: usize,
    pub(super) length: Dim,
    reverse: bool,
}

impl Loop {
    /// Opens a loop, unless it has one step: that is a `checkpoint`, which must keep all inside.
    pub(super) fn open(node: &Node) -> Option<Self> {
        let Op::Scan(scan) = &node.op else { return None };
        (!scan.length.is(1)).then(|| Self {
            body: Graph::clone(&scan.body),
            operands: node.operands.to_vec(),
            carried: scan.carried,
            sliced: scan.sliced,
            length: scan.length.clone(),
            reverse: scan.reverse,
        })
    }

    pub(super) fn to_node(&self) -> Node {
        let Self { carried, sliced, reverse, .. } = *self;
        let stacks = self.body.output_types().skip(carried).map(|ty| ty.stacked(&self.length));
        let types = self.body.inputs[..carried].iter().cloned().chain(stacks).collect();
        let (body, length) = (self.body.clone().into(), self.length.clone());
        let scan = Scan { body, carried, sliced, length, reverse, split: None };
        Node { op: Op::Scan(scan.into()), operands: self.operands[..].into(), types }
    }

    /// What the body's node of this number reads, if it is an input.
    pub(super) fn input(&self, index: usize) -> Option<Input> {
        let Op::Input(number, _) = self.body.nodes[index].op else { return None };
        Some(match number {
            _ if number < self.carried => Input::State(number),
            _ if number < self.carried + self.sliced => Input::Item(self.operands[number]),
            _ => Input::Shared(self.operands[number]),
        })
    }

    /// The values of the body that are stacked.
    pub(super) fn results(&self) -> &[Value] {
        &self.body.outputs[self.carried..]
    }

    /// The number of the output that stacks `value`, which is added if there is none.
    pub(super) fn stack(&mut self, value: Value) -> usize {
        let known = self.results().iter().position(|&result| result == value);
        known.map(|at| self.carried + at).unwrap_or_else(|| {
            self.body.outputs.push(value);
            self.body.outputs.len() - 1
        })
    }

    /// Has the body read the value of a node from a sequence, rather than compute it.
    pub(super) fn supply_items(&mut self, index: usize, sequence: Value) {
        self.supply(index, self.carried + self.sliced, sequence);
        self.sliced += 1;
    }

    /// The same for a value that every step shares.
    pub(super) fn supply_shared(&mut self, index: usize, value: Value) {
        self.supply(index, self.operands.len(), value);
    }

    fn supply(&mut self, index: usize, position: usize, operand: Value) {
        if position < self.operands.len() {
            for node in &mut self.body.nodes {
                if let Op::Input(number, _) = &mut node.op {
                    *number += usize::from(*number >= position);
                }
            }
        }
        let node = &mut self.body.nodes[index];
        let ty: Type = node.types[0].clone();
        (node.op, node.operands) = (Op::Input(position, ty.clone()), SmallVec::new());
        self.body.inputs.insert(position, ty);
        self.operands.insert(position, operand);
    }
}
