//! An integral, as a weighted sum of its integrand at fixed nodes.

use std::sync::Arc;

use tritonia_core::{Result, Tensor};

use super::evaluate::{Bindings, Evaluator, column};
use super::tree::{Node, Payload, Tree};

#[derive(Clone, Debug)]
pub(in crate::pde) struct Rule {
    /// The variables that the nodes give. The others are those of the point where the integral is wanted.
    pub axes: Vec<usize>,
    /// Rows of all variables and of any normal, and a weight for each.
    pub nodes: [Tensor; 2],
    /// More of them, which show how good those are.
    pub finer: [Tensor; 2],
}

impl Rule {
    /// `[points, 1]`, or of rank 0 if it is over all variables.
    pub(super) fn record(
        &self,
        integrand: &Tree,
        bindings: Bindings,
        variables: &[Tensor],
    ) -> Result<Tensor> {
        let [nodes, weights] = self.nodes.each_ref().map(|own| own.cast(bindings.dtype));
        let (count, width) = (nodes.shape()[0], nodes.shape()[1]);
        let is_shared = self.axes.len() == variables.len();
        let points = if is_shared { 1.into() } else { variables[0].dim(0) };
        let spread =
            |own: Tensor| own.broadcast_to([points.clone(), count.into()]).flatten(0).unsqueeze(1);
        let mut columns = Vec::from_iter((0..width).map(|n| {
            match variables.get(n).filter(|_| !self.axes.contains(&n)) {
                Some(own) => spread(own.clone()),
                None => spread(column(&nodes, n).transpose()),
            }
        }));
        let given = &columns.split_off(variables.len());
        let values = Evaluator::new(Bindings { given, known: &[], ..bindings }, columns)?
            .columns([integrand])?;
        let sums = (values[0].reshape([points, count.into()]) * weights).sum_over(1);
        Ok(if is_shared { sums.sum() } else { sums.reshape(variables[0].dims()) })
    }
}

impl Tree {
    /// That of an integral.
    pub fn rule(&self) -> Option<&Rule> {
        if let Some(Payload::Rule(rule)) = self.payload() { Some(rule) } else { None }
    }

    /// The integrals in it.
    pub fn integrals(&self) -> Vec<Self> {
        let mut all = self.parts(&|tree| !matches!(tree.node(), Node::Integral));
        all.retain(|tree| tree.rule().is_some());
        all
    }

    /// For an integral: how much more nodes change it, and the integral of the integrand's size.
    pub fn quadrature_check(&self) -> Result<Option<[Self; 2]>> {
        let (Some(rule), [integrand]) = (self.rule(), self.operands()) else { return Ok(None) };
        let finer = Arc::new(Payload::Rule(Rule { nodes: rule.finer.clone(), ..rule.clone() }));
        let over =
            |integrand: Self| Self::joined(Node::Integral, vec![integrand], Some(finer.clone()));
        Ok(Some([
            self.clone().minus(over(integrand.clone())?)?,
            over(Self::call("abs", [integrand.clone()])?)?,
        ]))
    }
}
