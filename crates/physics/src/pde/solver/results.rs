//! What a solver can tell of its domain and of its last run.

use tritonia_core::{DType, Result, Rng, Tensor, bail, ensure};
use tritonia_learn::optim::Stall;

use super::{Solver, Trained};
use crate::pde::Verdict;
use crate::pde::adaptive::Judgement;
use crate::pde::collocation::read;
use crate::pde::domain::values;
use crate::pde::expression::Tree;
use crate::pde::sampling::{check_count, inside};
use crate::pde::system::{Site, Term};

/// About how many points a step without stages evaluates.
const POINTS_PER_STEP: u64 = 10_000;

impl Solver {
    /// How well the last run has met the problem. An interrupted one is not judged.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.judgement.as_ref().map(|own| &own.verdict)
    }

    /// The estimate of the solution less the truth at `[points, variables]`, as `[points, fields]`. Where
    /// noise in measurements adds to it, it is the size of that.
    pub fn estimated_errors(&self, points: &Tensor) -> Result<Tensor> {
        let Some(Judgement { findings, space, .. }) = &self.judgement else {
            bail!("no run has been judged")
        };
        let (coordinates, fields) = (self.coordinates(points)?, &self.setup.system.fields);
        let columns = match &findings.rival {
            Some(rival) => {
                let better = read(|| rival.columns(fields, &points.cast(DType::F64)))?;
                let less = |(own, better): (Vec<f64>, Vec<f64>)| {
                    own.iter().zip(better).map(|(a, b)| a - b).collect()
                };
                self.values(fields, points)?.into_iter().zip(better).map(less).collect()
            }
            None => findings.errors(space, &coordinates)?,
        };
        Ok(Tensor::new(&columns.concat(), [columns.len(), columns[0].len()])?.transpose())
    }

    /// In how many windows of time the last run has solved the problem, if it has been judged.
    pub fn windows(&self) -> Option<usize> {
        self.judgement.as_ref().map(|own| own.findings.windows())
    }

    /// Each equation's residual at `[points, variables]`, after the last run. With many variables,
    /// the network is much quicker to differentiate than the program of its solution.
    #[doc(hidden)]
    pub fn residuals(&self, points: &Tensor) -> Result<Vec<(String, Vec<f64>)>> {
        let terms = &self.setup.system.groups[0].terms;
        let trees = Vec::from_iter(terms.iter().map(|term| term.residual.clone()));
        Ok(terms.iter().map(Term::title).zip(self.values(&trees, points)?).collect())
    }

    /// For each condition on each part of the boundary: its text and the part, `[points, variables]`
    /// there, and its residuals after the last run.
    #[doc(hidden)]
    pub fn condition_residuals(&self, count: usize) -> Result<Vec<(String, Tensor, Vec<f64>)>> {
        let (system, mut all) = (&self.setup.system, Vec::new());
        for group in &system.groups {
            let Site::Boundary { parts, .. } = &group.site else { continue };
            let trees = group
                .terms
                .iter()
                .map(|term| &term.residual)
                .chain(group.filter.iter().map(|own| &own.0));
            let trees = Vec::from_iter(trees.cloned());
            for part in parts {
                let rows = inside(system.domain.boundary(part.as_str(), &mut Rng::new(0)), count)?;
                let rows = Tensor::new(&rows.concat(), [rows.len(), rows[0].len()])?;
                let (mut columns, points) = (
                    self.values(&trees, &rows)?,
                    rows.slice_by(1, 0, system.domain.variables.len(), 1),
                );
                let holds = columns.split_off(group.terms.len()).pop();
                for (term, mut values) in group.terms.iter().zip(columns) {
                    values
                        .iter_mut()
                        .zip(holds.iter().flatten())
                        .filter(|own| *own.1 == 0.0)
                        .for_each(|own| *own.0 = f64::NAN);
                    all.push((
                        format!("{} on {}", term.title(), part.as_str()),
                        points.clone(),
                        values,
                    ));
                }
            }
        }
        Ok(all)
    }

    fn values(&self, trees: &[Tree], rows: &Tensor) -> Result<Vec<Vec<f64>>> {
        match &self.trained {
            Some(Trained::Staged(network)) => network.values(&self.setup.system, trees, rows),
            Some(Trained::Adaptive(model)) => read(|| model.columns(trees, rows)),
            None => self.setup.network.values(&self.setup.system, trees, rows),
        }
    }

    /// At how many points the equations are evaluated in so many steps.
    #[doc(hidden)]
    pub fn work(&self, steps: u64) -> u64 {
        steps.saturating_mul(if self.has_stages() {
            self.setup.sampling.points as u64
        } else {
            POINTS_PER_STEP
        })
    }

    /// Why the last stage could go no further, if it could not.
    pub fn stall(&self) -> Option<Stall> {
        self.driver.stages.all.last()?.0.stall()
    }

    /// `[points, variables]`, spread evenly over the domain, and not those of training. A cloud may
    /// have fewer than `count`.
    pub fn sample(&self, count: usize) -> Result<Tensor> {
        check_count(count, "the points")?;
        let draws = self.setup.system.domain.interior(&mut Rng::new(u64::MAX));
        let rows = inside(draws, count)?;
        Tensor::new(&rows.concat(), [rows.len(), rows[0].len()])
    }

    /// Whether each row of `[points, variables]` is in the domain, or near a cloud's points.
    pub fn contains(&self, points: &Tensor) -> Result<Vec<bool>> {
        let domain = &self.setup.system.domain;
        Ok(self
            .coordinates(points)?
            .chunks(domain.variables.len())
            .map(|own| domain.contains(own))
            .collect())
    }

    fn coordinates(&self, points: &Tensor) -> Result<Vec<f64>> {
        let (count, shape) = (self.setup.system.domain.variables.len(), points.shape());
        ensure!(
            matches!(shape[..], [_, own] if own == count),
            "needs [points, {count}], not {shape:?}"
        );
        values(points)
    }
}
