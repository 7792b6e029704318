//! The least-squares problem of one function on one draw of points.

use std::ops::Range;

use tritonia_core::internal::{Gram, NormalEquations, Refinement};
use tritonia_core::{DType, Result, Rng, bail};
use tritonia_learn::optim::marquardt::LeastSquares;

use super::analysis::Role;
use super::basis::Function;
use super::plans::{At, Plans};
use super::points::{Batch, Densities};
use super::weights;
use crate::pde::statistics::{dot, quantile};
use crate::pde::system::Term;

/// Rows are weighted so that a coefficient that matters has a column of at least about 1.
const LEAST_METRIC: f64 = 1e-4;
/// Below this length of the residuals, it is rounding that holds a network back.
const REFINED_DEFECT: f64 = 1e-5;
/// A shift that is smaller than the diagonal by this factor is lost in its rounding.
const ROUNDED: f64 = 3e14;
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
    /// Whether it pays for a refinement where rounding makes the normal equations indefinite.
    pub may_refine: bool,
    normal: Option<NormalEquations>,
    /// With the first element of its shift.
    refinement: Option<(Refinement, f64)>,
    /// Whether the last factor is that one's.
    is_refined: bool,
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
                let weight = |((term, factor), divisor): ((&Term, &f64), &f64)| {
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
            may_refine: false,
            normal: None,
            refinement: None,
            is_refined: false,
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

    /// Allows a refinement if these residuals are so small that a network gains by one.
    pub fn allow_refining(&mut self, residuals: &[f64]) {
        self.may_refine = !self.function.basis.widths.is_empty()
            && dot(residuals, residuals).sqrt() < REFINED_DEFECT;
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
            self.backward(&mut probe)?;
            leverages.iter_mut().zip(self.image(&probe)?).for_each(|(sum, own)| *sum += own * own);
        }
        let of_block = |(batch, span): (&Batch, &Range<usize>)| {
            let squares = Vec::from_iter(residuals[span.clone()].iter().map(|own| own * own));
            batch.adapted(&[(0.6, &leverages[span.clone()]), (0.4, &squares)], share)
        };
        Ok(self.batches.iter().zip(&self.spans).map(of_block).collect())
    }

    /// Divides by the last factor.
    fn backward(&mut self, x: &mut [f64]) -> Result<()> {
        match self.refinement.as_ref().filter(|_| self.is_refined) {
            Some((own, _)) => own.backward(x),
            None => self.normal()?.backward(x),
        }
    }

    fn add_rows(&mut self, mut gram: Gram) -> Result<()> {
        for (block, (batch, span)) in self.batches.iter().zip(&self.spans).enumerate() {
            let at = At { function: &self.function, block, rows: &batch.rows };
            self.plans.add_rows(at, &self.weights[span.clone()], &self.columns, &mut gram)?;
        }
        gram.finish()
    }

    /// Counts the work of a factor, and says whether all ranks have found one.
    fn is_factored(&mut self, is_found: bool) -> Result<bool> {
        self.plans.work += 0.45 * (self.columns.len() as f64 + 96.0).powi(3);
        self.plans.ranks.any(!is_found).map(|has_failed| !has_failed)
    }

    fn factor_plainly(&mut self, shift: &[f64]) -> Result<bool> {
        let is_found = self.normal()?.factor(shift)?;
        self.is_factored(is_found)
    }

    /// The largest ratio of the diagonal to a shift.
    fn ratio_to(&mut self, shift: &[f64]) -> Result<f64> {
        let diagonal = self.normal()?.diagonal();
        Ok(diagonal.iter().zip(shift).map(|(own, shift)| own / shift).fold(0.0, f64::max))
    }

    /// Makes the refinement, from a multiple of this shift that rounding does not spoil.
    fn refine(&mut self, shift: &[f64]) -> Result<()> {
        let ratio = self.ratio_to(shift)?;
        for power in -13..-6 {
            let multiple = (10f64.powi(power) * ratio).max(4.0);
            if self.factor_plainly(&Vec::from_iter(shift.iter().map(|own| own * multiple)))? {
                let mut own = Refinement::new(self.normal()?)?;
                self.add_rows(Gram::refining(&mut own))?;
                self.plans.ranks.sum(own.inner_mut().stored_mut())?;
                self.plans.work += self.weights.len() as f64 * (shift.len() as f64 + 96.0).powi(2);
                self.refinement = Some((own, shift[0] * multiple));
                break;
            }
        }
        Ok(())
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
        let mut normal = self.normal.take().map_or_else(|| NormalEquations::new(x.len()), Ok)?;
        normal.stored_mut().fill(0.0);
        self.add_rows(Gram::of(&mut normal))?;
        self.plans.ranks.sum(normal.stored_mut())?;
        // A series' columns differ by powers of the degree. A network's are best damped alike.
        let (mut metric, start) =
            (normal.diagonal(), self.plans.space.network_start(&self.function.basis));
        (self.normal, self.refinement) = (Some(normal), None);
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
        self.is_refined =
            self.may_refine && self.ratio_to(shift)? > ROUNDED || !self.factor_plainly(shift)?;
        if self.is_refined && self.may_refine && self.refinement.is_none() {
            self.refine(shift)?;
        }
        match self.refinement.as_mut().filter(|_| self.is_refined) {
            Some((own, first)) => {
                let is_found = own.factor(shift[0] / *first)?;
                self.is_factored(is_found)
            }
            None => Ok(!self.is_refined),
        }
    }

    fn solve(&mut self, right: &mut [f64]) -> Result<()> {
        self.plans.work +=
            60.0 * (right.len() as f64).powi(2) * f64::from(1 + u8::from(self.is_refined));
        match self.refinement.as_ref().filter(|_| self.is_refined) {
            Some((own, _)) => own.solve(right),
            None => self.normal()?.solve(right),
        }
    }
}
