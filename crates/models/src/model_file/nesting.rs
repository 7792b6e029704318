//! How deep a graph's transforms lie within each other. Expanding them recurses, and each
//! derivative may double the work.

use tritonia_core::{Result, ensure};

use super::document::{Reference, StoredNode};
use super::operation::Operation::{CustomJvp, Implicit, Jvp, Loop, RowWise, Vjp, Vmap};

const DEEPEST: usize = 16;

/// Operands that are not earlier nodes are left for the decoder to refuse.
pub(super) fn check(nodes: &[StoredNode]) -> Result<()> {
    // For each node and each depth, the latest transform of that depth or more that it depends on.
    let mut latest = Vec::<[usize; DEEPEST]>::with_capacity(nodes.len());
    for (number, node) in nodes.iter().enumerate() {
        let operands =
            node.operands.iter().map(|&(Reference::Node(node) | Reference::Output(node, _))| node);
        let earlier = operands.clone().filter_map(|operand| latest.get(operand));
        let mut own = earlier.fold([0; DEEPEST], |own, other| {
            std::array::from_fn(|depth| other[depth].max(own[depth]))
        });
        // A transform acts on what follows its arguments, or the placeholders for them.
        let start = match node.op {
            Jvp { arguments } | Vjp { arguments } | Vmap { arguments } => {
                operands.take(arguments).min()
            }
            CustomJvp { arguments, results } => {
                operands.skip(arguments.saturating_add(results)).min()
            }
            Loop { carried, sliced, .. } => operands.take(carried.saturating_add(sliced)).min(),
            RowWise | Implicit { .. } => operands.take(1).min(),
            _ => None,
        };
        if let Some(start) = start {
            let within = own.iter().filter(|&&transform| transform > start).count();
            ensure!(
                within < DEEPEST,
                "node {number}: derivatives and loops nest more than {DEEPEST} deep"
            );
            own[..=within].fill(number);
        }
        latest.push(own);
    }
    Ok(())
}
