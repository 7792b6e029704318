//! Checks of indices and values. A program cannot stop, so it notes its first fault and goes on.

use std::sync::Arc;

use tritonia_ir::backend::{check_error, index_error};
use tritonia_ir::graph::{Graph, Linalg, Node, Op, Type, Value};
use tritonia_ir::{Dim, Error};

use super::{Emitter, Operand, Scope};
use crate::mlir::{Array, Combiner};

pub enum Fault {
    /// Details: the index and the length.
    Index,
    /// Details: the position, and then the check's own.
    Check(Arc<str>),
    Matrix(Linalg),
}

impl Fault {
    pub fn has_details(&self) -> bool {
        matches!(self, Self::Index) || matches!(self, Self::Check(message) if message.contains('{'))
    }

    pub fn error(&self, details: &[i64]) -> Error {
        match (self, details) {
            (Self::Matrix(kind), _) => Error::new(kind.refusal()),
            (Self::Check(message), []) => Error::new(message),
            (Self::Check(message), [position, rest @ ..]) => {
                check_error(message, *position as usize, rest.iter().copied())
            }
            (Self::Index, _) => index_error(details[0], details[1] as usize),
        }
    }
}

pub fn most_details(graph: &Graph) -> usize {
    let of_node = |node: &Node| match &node.op {
        Op::Scan(scan) => most_details(&scan.body),
        Op::Check(_) => node.operands.len(),
        _ => 0,
    };
    graph.nodes.iter().map(of_node).fold(2, usize::max)
}

/// A length that the indices are known to be below.
fn bound(graph: &Graph, mut indices: Value) -> Option<Dim> {
    while graph[indices].op.is_view() {
        indices = graph[indices].operands[0];
    }
    let node = &graph[indices];
    let operand = || &graph.type_of(node.operands[0]).shape;
    match &node.op {
        Op::MaxPool(spec) if indices.output() == 1 => {
            Some(Dim::product(spec.axes.iter().map(|own| &own.input)))
        }
        &Op::ArgMax(axis) => Some(operand()[axis].clone()),
        Op::ArgSort => operand().last().cloned(),
        Op::Iota(length) => Some(length.clone()),
        _ => None,
    }
}

impl<'b> Emitter<'b> {
    /// Notes a fault if any of `fails` is true. `details` is given the position of the first on each axis.
    pub(super) fn fail_if(
        &self,
        fails: Operand<'_, 'b>,
        fault: Fault,
        details: impl FnOnce(&[Array<'b>]) -> Vec<Array<'b>>,
    ) {
        let (fails, status) =
            (self.masked(fails, &Vec::from_iter(0..fails.1.rank()), 0.0), self.status.get());
        let (shape, mut faults) = (fails.shape(), self.faults.borrow_mut());
        if shape.contains(&0) {
            return;
        }
        faults.push(fault);
        let mut own = vec![self.builder.integer(faults.len() as i64)];
        if self.options.explains {
            let mut rest = fails.reshape(&[shape.iter().product()]).arg_max(0).reshape(&[]);
            let mut index = Vec::new();
            for &length in shape.iter().rev() {
                index.insert(0, rest.zip("remainder", length));
                rest = rest / length;
            }
            own.extend(details(&index));
        }
        own.resize(status.length(0), own[0]);
        let own = Array::concat(&Vec::from_iter(own.iter().map(|own| own.reshape(&[1]))), 0);
        let is_first = status.slice(0, 0, 1, 1).is("EQ", 0) & fails.reduce_all(Combiner::Max);
        self.status.set(is_first.select(own, status));
    }

    /// Makes the checks that come with a node.
    pub(super) fn check(
        &self,
        graph: &Graph,
        node: &Node,
        x: &[Operand<'_, 'b>],
        scope: &mut Scope,
    ) {
        let mut check = |at: usize, length: &Dim| {
            let key = (node.operands[at], length.clone());
            if !scope.checked.contains(&key) && bound(graph, key.0).as_ref() != Some(length) {
                self.check_indices(x[at], length);
                scope.checked.push(key);
            }
        };
        match &node.op {
            &Op::Gather(axis) => check(1, &x[0].1.shape[axis]),
            Op::Scatter(_, _, length) => check(1, length),
            Op::SparseProduct(spec) => {
                let looked_up = x.iter().zip(&spec.indexed).filter(|(_, is_indexed)| **is_indexed);
                let lengths = looked_up.map(|(factor, _)| &factor.1.shape[0]).chain(&spec.scatter);
                (spec.indexed.len()..).zip(lengths).for_each(|(at, length)| check(at, length));
            }
            Op::Check(message) => {
                self.fail_if(
                    Operand(!x[0].0, x[0].1),
                    Fault::Check(Arc::clone(message)),
                    |index| {
                        let details = x[1..].iter().map(|detail| element(detail.0, index));
                        index.last().copied().into_iter().chain(details).collect()
                    },
                );
            }
            _ => {}
        }
    }

    fn check_indices(&self, Operand(indices, ty): Operand<'_, 'b>, length: &Dim) {
        let length = self.length(length);
        let is_outside = indices.is("LT", 0) | indices.is("GE", length);
        self.fail_if(Operand(is_outside, ty), Fault::Index, |index| {
            vec![element(indices, index), length]
        });
    }

    /// `is_refused` has an element for each matrix of a batch whose leading axes are those of `ty`.
    pub(super) fn refuse(&self, kind: Linalg, is_refused: Array<'b>, ty: &Type) {
        let batch = Type::new(ty.dtype, &ty.shape[..ty.rank() - kind.item_rank()]);
        let is_refused = is_refused.reshape(&self.type_of(&batch).1);
        self.fail_if(Operand(is_refused, &batch), Fault::Matrix(kind), |_| Vec::new());
    }
}

/// The element at the first positions of `index`.
fn element<'b>(x: Array<'b>, index: &[Array<'b>]) -> Array<'b> {
    (0..x.rank()).fold(x, |x, axis| x.at(axis, index[axis])).reshape(&[])
}
