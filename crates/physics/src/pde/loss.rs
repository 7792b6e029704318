//! The loss and its gradient, as one plan that is compiled once, and the residuals that it squares.

use tritonia_core::internal::prepare;
use tritonia_core::{
    DType, Prepared, Result, Slice, SliceMut, Tensor, Workspace, bail, compile, threads,
};
use tritonia_learn::nn::{self, Context, Module};
use tritonia_learn::optim::Residuals;
use tritonia_learn::train::Ranks;

use super::collocation::Collocation;
use super::expression::column;
use super::setup::Setup;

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
        setup: &Setup,
        scales: &[f64],
        collocation: &Collocation,
        ranks: &Ranks,
    ) -> Result<Self> {
        let Setup { system, network, .. } = setup;
        let (count, sets) = (network.parameter_count(), &collocation.sets);
        let mut examples =
            vec![Tensor::vector(&vec![0.0; count]), Tensor::vector(&collocation.weights)];
        for set in sets {
            examples.push(set.share(ranks)?.0);
        }
        let plan = prepare(&examples, |inputs| {
            let network = setup.network_with(&inputs[0].reshape([count]))?;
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

/// Each set of points is a block: this rank's rows, for one term after another.
pub(super) struct PointResiduals<'a> {
    pub setup: &'a Setup,
    pub scales: &'a [f64],
    pub collocation: &'a Collocation,
    pub ranks: &'a Ranks,
}

impl Residuals for PointResiduals<'_> {
    fn blocks(&self) -> usize {
        self.collocation.sets.len()
    }

    fn block(&self, block: usize, parameters: &Tensor) -> Result<Tensor> {
        let (system, Collocation { sets, weights }) = (&self.setup.system, self.collocation);
        let Some(set) = sets.get(block) else { bail!("there is no block {block} of residuals") };
        let earlier: usize = system.groups[..block].iter().map(|group| group.terms.len()).sum();
        let factors = weights.iter().zip(self.scales).map(|(weight, scale)| weight.sqrt() / scale);
        let rows = set.share(self.ranks)?.0;
        compile(|| {
            let trees = system.groups[block].terms.iter().map(|term| &term.residual);
            let network = self.setup.network_with(parameters)?;
            let columns = network.columns(system, trees, &rows, set.width())?;
            let roots = column(&rows, set.width()).sqrt();
            let weighted = |(own, factor): (&Tensor, f64)| own.cast(DType::F64) * &roots * factor;
            let parts: Vec<_> = columns.iter().zip(factors.skip(earlier)).map(weighted).collect();
            Ok(Tensor::concat(&parts, 0).flatten(0))
        })
    }

    fn sum_over_ranks(&self, values: &mut [f64]) -> Result<()> {
        self.ranks.sum(values)
    }
}
