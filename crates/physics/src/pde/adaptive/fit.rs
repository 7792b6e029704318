//! The least-squares problem of one function on one draw of points.

use std::ops::Range;

use tritonia_core::internal::NormalEquations;
use tritonia_core::{DType, Result, Rng, bail};
use tritonia_learn::optim::marquardt::LeastSquares;

use super::analysis::Role;
use super::basis::Function;
use super::plans::{At, Plans};
use super::points::{Batch, Densities};
use super::weights;
use crate::pde::statistics::{dot, quantile};

/// Rows are weighted so that a coefficient that matters has a column of at least about 1.
const LEAST_METRIC: f64 = 1e-4;
const LEVERAGE_PROBES: usize = 4;

pub(super) struct Fit<'p, 'a> {
    pub plans: &'p mut Plans<'a>,
    /// Where the Jacobian is taken.
    pub function: Function,
    pub batches: Vec<Batch>,
    /// Where each block lies among the residuals, which go by block, row and term.
    pub spans: Vec<Range<usize>>,
    pub weights: Vec<f64>,
    pub sensitivities: Vec<f64>,
    /// For each block and term, its typical response to each output.
    pub responses: Vec<Vec<Vec<f64>>>,
    /// The largest share of a block's mean that was dropped for not being finite.
    pub lost: f64,
    /// The positions of the parameters that move.
    pub columns: Vec<usize>,
    normal: Option<NormalEquations>,
}

impl<'p, 'a> Fit<'p, 'a> {
    /// `earlier` is the function of the window before. `factors` has one for each block and term. One
    /// that `is_plain` leaves out the weights that the user has given to equations and conditions.
    pub fn new(
        plans: &'p mut Plans<'a>,
        function: Function,
        mut batches: Vec<Batch>,
        earlier: Option<&Function>,
        factors: &[Vec<f64>],
        is_plain: bool,
    ) -> Result<Self> {
        let (space, mut lost) = (plans.space, 0.0_f64);
        let (posed, mut spans) = (&space.posed, Vec::new());
        let (mut weights, mut sensitivities, mut responses) = (Vec::new(), Vec::new(), Vec::new());
        for (block, (own, batch)) in posed.blocks.iter().zip(&mut batches).enumerate() {
            let (terms, width) = (own.terms.len(), posed.width(block));
            if let Some(function) = earlier.filter(|_| own.role == Role::Handover) {
                let values = plans.values(At { function, block, rows: &batch.rows })?;
                for (row, values) in batch.rows.chunks_mut(width).zip(values.chunks(terms)) {
                    row[width - terms..].copy_from_slice(values);
                }
            }
            let values = plans.values(At { function: &function, block, rows: &batch.rows })?;
            lost = lost.max(batch.drop_lost(&values));
            let at = At { function: &function, block, rows: &batch.rows };
            let by_field = weights::responses(plans, at)?;
            let divisors = weights::sensitivities(plans, at, &by_field)?;
            let start = weights.len();
            for (share, divisors) in batch.shares.iter().zip(divisors.chunks(terms)) {
                let each = own.terms.iter().zip(&factors[block]).zip(divisors);
                let weight =
                    |((term, factor), divisor): ((&crate::pde::system::Term, &f64), &f64)| {
                        let weight = (share
                            * if is_plain && own.role.is_exact() { 1.0 } else { term.weight })
                        .sqrt()
                            * factor
                            * weights::emphasis(own.role)
                            / divisor;
                        if weight.is_finite() { weight } else { 0.0 }
                    };
                weights.extend(each.map(weight));
            }
            let typical = |term: usize| {
                let column =
                    |own: &Vec<f64>| quantile(own.iter().skip(term).step_by(terms).copied(), 0.5);
                by_field.iter().map(column).collect()
            };
            responses.push((0..terms).map(typical).collect());
            sensitivities.extend(divisors);
            spans.push(start..weights.len());
        }
        let columns = space.active(&function.basis);
        Ok(Self {
            plans,
            function,
            batches,
            spans,
            weights,
            sensitivities,
            responses,
            lost,
            columns,
            normal: None,
        })
    }

    /// The parameters that move.
    pub fn position(&self) -> Vec<f64> {
        self.columns.iter().map(|&n| self.function.parameters[n]).collect()
    }

    pub fn function_at(&self, x: &[f64]) -> Function {
        let mut function = self.function.clone();
        self.columns.iter().zip(x).for_each(|(&n, x)| function.parameters[n] = *x);
        function
    }

    /// A change of the parameters that move, as one of all.
    pub fn spread(&self, change: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.function.parameters.len()];
        self.columns.iter().zip(change).for_each(|(&n, x)| all[n] = *x);
        all
    }

    fn weighted(
        &mut self,
        mut of_block: impl FnMut(&mut Plans, usize, &[f64]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let mut all = Vec::with_capacity(self.weights.len());
        for (block, batch) in self.batches.iter().enumerate().filter(|(_, own)| own.len() > 0) {
            all.extend(of_block(self.plans, block, &batch.rows)?);
        }
        all.iter_mut()
            .zip(&self.weights)
            .for_each(|(x, &w)| *x = if w == 0.0 { 0.0 } else { *x * w });
        Ok(all)
    }

    /// `J` times a change of the parameters that move.
    pub fn image(&mut self, change: &[f64]) -> Result<Vec<f64>> {
        let (direction, function) = (&self.spread(change), &self.function.clone());
        self.weighted(|plans, block, rows| plans.tangents(At { function, block, rows }, direction))
    }

    /// The values with all but those of some blocks set to 0.
    pub fn only(&self, values: &[f64], is_kept: impl Fn(Role) -> bool) -> Vec<f64> {
        let mut all = values.to_vec();
        let blocks = self.plans.space.posed.blocks.iter().zip(&self.spans);
        blocks
            .filter(|(own, _)| !is_kept(own.role))
            .for_each(|(_, span)| all[span.clone()].fill(0.0));
        all
    }

    /// The length of the residuals that should vanish.
    pub fn defect(&self, residuals: &[f64]) -> f64 {
        let exact = self.only(residuals, Role::is_exact);
        dot(&exact, &exact).sqrt()
    }

    /// The change of the parameters that best undoes these residuals, to first order, and what it leaves.
    pub fn correction(&mut self, residuals: &[f64], refinements: usize) -> Result<[Vec<f64>; 2]> {
        let (mut change, mut rest) = (vec![0.0; self.columns.len()], residuals.to_vec());
        for _ in 0..=refinements {
            let mut step = self.pull_back(&rest)?;
            self.solve(&mut step)?;
            // An exact line search, so that rounding in the factor cannot make it worse.
            let image = self.image(&step)?;
            let length = dot(&image, &rest) / dot(&image, &image);
            if !length.is_finite() {
                break;
            }
            change.iter_mut().zip(step).for_each(|(own, step)| *own -= length * step);
            rest.iter_mut().zip(image).for_each(|(own, image)| *own -= length * image);
        }
        Ok([change, rest])
    }

    /// Densities under which this `share` of the points goes where the residuals are large, and where
    /// few rows determine much. The normal equations must have been factored.
    pub fn adapted(&mut self, residuals: &[f64], share: f64, rng: &mut Rng) -> Result<Densities> {
        let mut leverages = vec![0.0; residuals.len()];
        for _ in 0..LEVERAGE_PROBES {
            let mut probe = rng.normal([self.columns.len()], DType::F64).to_vec()?;
            self.normal()?.backward(&mut probe)?;
            leverages.iter_mut().zip(self.image(&probe)?).for_each(|(sum, own)| *sum += own * own);
        }
        let of_block = |(batch, span): (&Batch, &Range<usize>)| {
            let squares = Vec::from_iter(residuals[span.clone()].iter().map(|own| own * own));
            batch.adapted(&[(0.6, &leverages[span.clone()]), (0.4, &squares)], share)
        };
        Ok(self.batches.iter().zip(&self.spans).map(of_block).collect())
    }

    fn normal(&mut self) -> Result<&mut NormalEquations> {
        let Some(normal) = &mut self.normal else {
            bail!("the residuals have not been linearised")
        };
        Ok(normal)
    }
}

impl LeastSquares for Fit<'_, '_> {
    fn residuals(&mut self, x: &[f64]) -> Result<(Vec<f64>, f64)> {
        let function = &self.function_at(x);
        let all = self.weighted(|plans, block, rows| plans.values(At { function, block, rows }))?;
        let loss = dot(&all, &all);
        Ok((all, loss))
    }

    fn linearise(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        self.function = self.function_at(x);
        let normal = match &mut self.normal {
            Some(normal) => {
                normal.stored_mut().fill(0.0);
                normal
            }
            none => none.insert(NormalEquations::new(x.len())?),
        };
        for (block, (batch, span)) in self.batches.iter().zip(&self.spans).enumerate() {
            let at = At { function: &self.function, block, rows: &batch.rows };
            self.plans.add_rows(at, &self.weights[span.clone()], &self.columns, normal)?;
        }
        self.plans.ranks.sum(normal.stored_mut())?;
        // A series' columns differ by powers of the degree. A network's are best damped alike.
        let (mut metric, start) =
            (normal.diagonal(), self.plans.space.network_start(&self.function.basis));
        let network = &mut metric[self.columns.partition_point(|&n| n < start)..];
        network.fill(network.iter().sum::<f64>() / network.len() as f64);
        Ok(metric.into_iter().map(|own| own.max(LEAST_METRIC)).collect())
    }

    fn pull_back(&mut self, residuals: &[f64]) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.function.parameters.len()];
        let weighted =
            Vec::from_iter(residuals.iter().zip(&self.weights).map(|(own, weight)| own * weight));
        for (block, (batch, span)) in self.batches.iter().zip(&self.spans).enumerate() {
            let at = At { function: &self.function, block, rows: &batch.rows };
            self.plans.pull_back(at, &weighted[span.clone()], &mut sums)?;
        }
        self.plans.ranks.sum(&mut sums)?;
        Ok(self.columns.iter().map(|&n| sums[n]).collect())
    }

    fn factor(&mut self, shift: &[f64]) -> Result<bool> {
        self.plans.work += 0.45 * (shift.len() as f64 + 96.0).powi(3);
        let has_failed = !self.normal()?.factor(shift)?;
        self.plans.ranks.any(has_failed).map(|has_failed| !has_failed)
    }

    fn solve(&mut self, right: &mut [f64]) -> Result<()> {
        self.plans.work += 60.0 * (right.len() as f64).powi(2);
        self.normal()?.solve(right)
    }
}
