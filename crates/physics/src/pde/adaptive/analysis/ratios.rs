//! Finds unknowns of which a problem determines only the ratios, as `m` and `c` in `m*v_t = -c*v`.
//!
//! A fit would shrink them all, since that makes any residual small.

use tritonia_core::{DType, Result, Rng, Tensor};

use super::Block;
use crate::pde::collocation::read;
use crate::pde::expression::Node;
use crate::pde::network::record;
use crate::pde::sampling::inside;
use crate::pde::system::System;

const POINTS: usize = 8;

pub(super) fn fault(system: &System, blocks: &[Block]) -> Result<Option<String>> {
    let (variables, unknowns) = (&system.domain.variables, &system.unknowns);
    if unknowns.len() < 2 {
        return Ok(None);
    }
    let (rng, count) = (&mut Rng::new(0), variables.len());
    let points = inside(system.domain.interior(rng), POINTS)?;
    let waves = rng.normal([count, system.fields.len()], DType::F64);
    let outputs = |columns: &[Tensor]| {
        let scaled =
            Vec::from_iter(variables.iter().zip(columns).map(|(range, x)| range.scaled(x)));
        Ok((Tensor::concat(&scaled, 1).matmul(&waves) + 0.3).sin() + 1.5)
    };
    let changes = Vec::from_iter(
        unknowns.iter().map(|_| Tensor::scalar(0.1 + 0.2 * rng.fraction(), DType::F64)),
    );
    let mut is_used = false;
    for block in blocks {
        let rows = Vec::from_iter(
            points.iter().flat_map(|own| own.iter().copied().chain(vec![0.6; block.given])),
        );
        let rows = Tensor::new(&rows, [points.len(), count + block.given])?;
        let trees = block.terms.iter().map(|term| &term.residual);
        for tree in trees.filter(|own| own.contains(&|node| matches!(node, Node::Unknown(_)))) {
            let [once, twice] = [1.0, 2.0].map(|factor| {
                let values =
                    unknowns.iter().zip(&changes).map(|(own, change)| own.value(change) * factor);
                let values = Vec::from_iter(values);
                read(|| record(system, &outputs, &values, &[], [tree], &rows))
                    .map(|own| own.concat())
            });
            let (once, twice) = (once?, twice?);
            // One that doubling leaves as it is may just be in units that hide the unknowns.
            let scales =
                |factor: &f64| once.iter().zip(&twice).all(|(a, b)| (b / a - factor).abs() < 1e-12);
            if ![0.5, 2.0, 4.0].iter().any(scales) {
                return Ok(None);
            }
            is_used = true;
        }
    }
    let names = Vec::from_iter(unknowns.iter().map(|own| format!("`{}`", own.name))).join(", ");
    Ok(is_used.then(|| {
        format!(
            "only the ratios of {names} are determined, since doubling them all leaves the problem as it is. \
             Make one of them a constant"
        )
    }))
}
