//! The loss and its gradient, as one plan that is compiled once.

use tritonia_core::internal::prepare;
use tritonia_core::{DType, Prepared, Result, Slice, SliceMut, Tensor, Workspace, threads};
use tritonia_learn::nn::{self, Context, Module};
use tritonia_learn::train::Ranks;

use super::collocation::Collocation;
use super::expression::column;
use super::network::Network;
use super::system::System;

pub(super) struct Loss {
    plan: Prepared,
    workspace: Workspace,
    ranks: Ranks,
}

pub(super) struct Evaluation {
    /// Each term's mean square, in units of its scale.
    pub terms: Vec<f64>,
    /// The terms times their weights, summed.
    pub loss: f64,
    /// By the flat parameters.
    pub gradient: Vec<f64>,
}

impl Loss {
    /// For sets of the sizes that `collocation` has. `scales` has one for each term.
    pub fn new(
        system: &System,
        network: &Network,
        scales: &[f64],
        collocation: &Collocation,
        ranks: &Ranks,
    ) -> Result<Self> {
        let (count, sets) = (network.parameter_count(), &collocation.sets);
        let mut examples =
            vec![Tensor::vector(&vec![0.0; count]), Tensor::vector(&collocation.weights)];
        for set in sets {
            examples.push(set.share(ranks)?.0);
        }
        let plan = prepare(&examples, |inputs| {
            let mut network = network.clone();
            network.set_flat_parameters(&inputs[0].reshape([count]))?;
            let weights = inputs[1].reshape([scales.len()]);
            let ((_, terms), gradients) =
                nn::gradients(&network, &mut Context::inference(), |network, _| {
                    let mut terms = Vec::new();
                    for ((group, set), rows) in system.groups.iter().zip(sets).zip(&inputs[2..]) {
                        let shares = column(rows, set.width()).cast(network.dtype);
                        let trees = group.terms.iter().map(|term| &term.residual);
                        for residual in network.columns(system, trees, rows, set.width())? {
                            let scaled = residual * scales[terms.len()].recip();
                            terms.push((scaled.square() * &shares).sum().cast(DType::F64));
                        }
                    }
                    let terms = Tensor::stack(&terms, 0);
                    Ok(((&terms * &weights).sum(), terms))
                })?;
            Ok(vec![terms, gradients.flat()?.cast(DType::F64)])
        })?;
        Ok(Self { workspace: plan.workspace(threads()?)?, plan, ranks: ranks.clone() })
    }

    /// Every step, trial and report of a run gets its numbers here.
    pub fn evaluate(
        &mut self,
        parameters: &[f64],
        collocation: &Collocation,
    ) -> Result<Evaluation> {
        let weights = &collocation.weights[..];
        let rows = collocation.sets.iter().map(|set| set.own_rows(&self.ranks));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let mut inputs = vec![Slice::from(parameters), weights.into()];
        inputs.extend(rows.iter().map(|rows| Slice::from(&rows[..])));
        let mut sums = vec![0.0; parameters.len() + weights.len()];
        let (gradient, terms) = sums.split_at_mut(parameters.len());
        self.plan.run(
            &inputs,
            &mut [SliceMut::from(terms), gradient.into()],
            &mut self.workspace,
        )?;
        self.ranks.sum(&mut sums)?;
        let (terms, gradient) = (sums.split_off(parameters.len()), sums);
        let loss = terms.iter().zip(weights).map(|(term, weight)| term * weight).sum();
        Ok(Evaluation { terms, loss, gradient })
    }
}
