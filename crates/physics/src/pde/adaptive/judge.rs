//! The verdict on a solution, from its estimated error and from what its problem's form shows.

use tritonia_core::{Result, Rng, Tensor};

use super::{Findings, Space};
use crate::pde::Verdict;
use crate::pde::sampling::inside;
use crate::pde::setup::Setup;
use crate::pde::smoothness::{Smoothness, Values};
use crate::pde::system::System;

const POINTS: usize = 1024;
/// How far a table may be used beyond its ends, as a share of its range.
const BEYOND: f64 = 0.02;

/// A verdict, with what it takes to draw the error.
pub(in crate::pde) struct Judgement {
    pub verdict: Verdict,
    pub findings: Findings,
    pub space: std::sync::Arc<Space>,
}

impl Judgement {
    pub fn new(
        setup: &Setup,
        space: std::sync::Arc<Space>,
        findings: Findings,
        values: &Values,
    ) -> Result<Self> {
        let Setup { problem, system, .. } = setup;
        let inner = inside(system.domain.interior(&mut Rng::new(0)), POINTS)?;
        let inner = Tensor::new(&inner.concat(), [inner.len(), inner[0].len()])?;
        let quadrature = quadrature_error(system, &inner, values)?;
        let mut verdict = findings.verdict(problem, &space, setup.tolerance, quadrature)?;
        verdict.faults.extend(beyond_table(system, &inner, values)?);
        // A jump that depends on a field may show only now.
        let (dtype, has_interfaces) = (setup.network.dtype, space.has_interfaces());
        let rough = Smoothness { problem, system, values, dtype, has_interfaces }.fault()?;
        verdict.faults.extend(rough.map(|(text, fault)| format!("`{}`: {fault}", text.brief())));
        Ok(Self { verdict, findings, space })
    }
}

/// The largest change of an integral with more nodes, relative to the integral of its integrand's size.
fn quadrature_error(system: &System, points: &Tensor, values: &Values) -> Result<f64> {
    let mut largest = 0.0_f64;
    for integral in system.terms().flat_map(|term| term.residual.integrals()) {
        let trees = Vec::from_iter(integral.quadrature_check()?.into_iter().flatten());
        let sizes = values(&trees, &points.slice_by(0, 0, points.shape()[0].min(8), 1))?;
        let size = |n: usize| sizes[n].iter().map(|own| own.abs()).sum::<f64>();
        largest = largest.max(size(0) / size(1));
    }
    Ok(largest)
}

/// Says so if an equation needs a table where that has no values.
fn beyond_table(system: &System, points: &Tensor, values: &Values) -> Result<Option<String>> {
    for (name, table, arguments) in
        system.groups[0].terms.iter().flat_map(|term| term.residual.look_ups())
    {
        for ((argument, knots), used) in table.arguments.iter().zip(values(&arguments, points)?) {
            let (low, high) = (knots[0], knots[knots.len() - 1]);
            let beyond = |x: &f64| (low - x).max(x - high) / (high - low);
            if let Some(worst) = used
                .into_iter()
                .filter(|x| beyond(x) > BEYOND)
                .max_by(|a, b| beyond(a).total_cmp(&beyond(b)))
            {
                return Ok(Some(format!(
                    "the table `{name}` has {argument} from {low} to {high}, but is needed at {worst:.4e}"
                )));
            }
        }
    }
    Ok(None)
}
