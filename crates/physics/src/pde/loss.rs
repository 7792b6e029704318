//! The loss and its gradient, as one plan that is compiled once, and the residuals that it squares.

use tritonia_core::internal::prepare;
use tritonia_core::{
    DType, Prepared, Result, Slice, SliceMut, Tensor, Workspace, bail, compile, grad, threads, vmap,
};
use tritonia_learn::nn::{self, Context, Module};
use tritonia_learn::optim::Residuals;
use tritonia_learn::train::Ranks;

use super::collocation::Collocation;
use super::expression::column;
use super::setup::Setup;

/// About how many rows of the Jacobian are held at once.
const JACOBIAN_ROWS: usize = 512;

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

impl PointResiduals<'_> {
    fn rows(&self, block: usize) -> Result<Tensor> {
        let Some(set) = self.collocation.sets.get(block) else {
            bail!("there is no block {block} of residuals")
        };
        Ok(set.share(self.ranks)?.0)
    }

    /// Records a column for each term of a block, at some of its rows.
    fn columns(&self, block: usize, rows: &Tensor, parameters: &Tensor) -> Result<Vec<Tensor>> {
        let (system, Collocation { sets, weights }) = (&self.setup.system, self.collocation);
        let earlier: usize = system.groups[..block].iter().map(|group| group.terms.len()).sum();
        let factors = weights.iter().zip(self.scales).map(|(weight, scale)| weight.sqrt() / scale);
        let (trees, width) =
            (system.groups[block].terms.iter().map(|term| &term.residual), sets[block].width());
        let columns = self.setup.network_with(parameters)?.columns(system, trees, rows, width)?;
        let roots = column(rows, width).sqrt();
        let weighted = |(own, factor): (&Tensor, f64)| own.cast(DType::F64) * &roots * factor;
        Ok(columns.iter().zip(factors.skip(earlier)).map(weighted).collect())
    }
}

impl Residuals for PointResiduals<'_> {
    fn blocks(&self) -> usize {
        self.collocation.sets.len()
    }

    fn block(&self, block: usize, parameters: &Tensor) -> Result<Tensor> {
        let rows = self.rows(block)?;
        compile(|| Ok(Tensor::concat(&self.columns(block, &rows, parameters)?, 0).flatten(0)))
    }

    fn jacobian(
        &self,
        block: usize,
        parameters: &Tensor,
        each: &mut dyn FnMut(&Tensor) -> Result<()>,
    ) -> Result<()> {
        let (rows, terms) = (self.rows(block)?, self.setup.system.groups[block].terms.len());
        let (count, tile) = (rows.shape()[0], JACOBIAN_ROWS.div_ceil(terms));
        (0..count).step_by(tile).try_for_each(|first| {
            let own = rows.slice_by(0, first, tile.min(count - first), 1);
            let slopes = vmap(&own, |row| {
                let of_term = |term: usize| {
                    grad(parameters, |x| Ok(self.columns(block, &row.unsqueeze(0), x)?[term].sum()))
                };
                Ok(Tensor::stack(&(0..terms).map(of_term).collect::<Result<Vec<_>>>()?, 0))
            })?;
            each(&slopes.reshape([own.shape()[0] * terms, parameters.shape()[0]]))
        })
    }

    fn sum_over_ranks(&self, values: &mut [f64]) -> Result<()> {
        self.ranks.sum(values)
    }
}
