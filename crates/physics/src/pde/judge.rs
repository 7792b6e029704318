//! The verdict on a solution, from its estimated error and from what its problem's form shows.

use tritonia_core::{Result, Tensor};

use super::adaptive::{Findings, Space};
use super::expression::Tree;
use super::setup::Setup;
use super::smoothness::Smoothness;
use super::{Verdict, counting};

/// Gives the values of trees at rows, for a trained solution.
pub(super) type Values<'a> = dyn Fn(&[Tree], &Tensor) -> Result<Vec<Vec<f64>>> + 'a;

/// A verdict, with what it takes to draw the error.
pub(super) struct Judgement {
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
        let lack = counting::fault(problem, system)?;
        let mut verdict = findings.verdict(problem, &space, setup.tolerance, lack)?;
        // A jump that depends on a field may show only now.
        let (dtype, has_interfaces) = (setup.network.dtype, space.has_interfaces());
        let rough = Smoothness { problem, system, values, dtype, has_interfaces }.fault()?;
        verdict.faults.extend(rough.map(|(text, fault)| format!("`{}`: {fault}", text.brief())));
        Ok(Self { verdict, findings, space })
    }
}
