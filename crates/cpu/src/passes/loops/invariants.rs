//! Computes once, before a loop, what is the same in every step.
//!
//! Derivative rules leave such work in a body, above all the transposes of weights, which a product
//! would otherwise pack in each step. An operation that can fail stays, as the loop may have no steps.

use tritonia_ir::graph::{Linalg, Node, Op, Value};

use super::edit::{Input, Loop};
use crate::passes::builder::Builder;

pub(super) fn hoist(this: &mut Loop, outer: &mut Builder) {
    let body = &this.body;
    // The same value outside the loop, for each node that has one.
    let mut outside = Vec::<Option<Value>>::with_capacity(body.nodes.len());
    // Broadcasts and numbers are made in the body: as operands, they would be written out in full.
    let mut stays = Vec::with_capacity(body.nodes.len());
    for (index, node) in body.nodes.iter().enumerate() {
        outside.push(match this.input(index) {
            Some(Input::Shared(operand)) => Some(operand),
            None if is_movable(node) => {
                let operands = node.operands.iter().map(|it| outside[it.node()]);
                let operands = operands.collect::<Option<_>>();
                operands.map(|operands| outer.add(Node { operands, ..node.clone() })[0])
            }
            _ => None,
        });
        stays.push(match &node.op {
            Op::Input(..) | Op::Constant(_) | Op::Broadcast(_) => true,
            op if op.is_view() => {
                let viewed = node.operands[0];
                stays[viewed.node()] && !matches!(body[viewed].op, Op::Input(..))
            }
            _ => false,
        });
    }
    for (index, value) in outside.into_iter().enumerate() {
        if let Some(value) = value.filter(|_| !stays[index]) {
            this.supply_shared(index, value);
        }
    }
}

fn is_movable(node: &Node) -> bool {
    let must_stay = matches!(
        node.op,
        Op::Gather(_) | Op::Scatter(..) | Op::Check(_) | Op::AllReduce(_) | Op::Scan(_)
    );
    let may_refuse = matches!(node.op, Op::Linalg(kind) if kind != Linalg::Factor);
    !must_stay && !may_refuse && node.types.len() == 1
}
