//! How large a trained field is, and how it varies.

use tritonia_core::Result;

use crate::pde::Problem;
use crate::pde::collocation::PointSet;
use crate::pde::domain::Variable;
use crate::pde::network::Network;
use crate::pde::statistics::{distance, mean};
use crate::pde::system::System;

/// A field counts as varying by at least this share of its mean.
pub(super) const LEAST_VARIATION: f64 = 1e-3;
/// A field that varies by less than this share of its declared scale may truly be constant.
pub(super) const FLAT: f64 = 1e-2;
/// A range is cut into this many slabs, since a residual may push the field another way in each.
const SLABS: usize = 8;

pub(super) struct FieldSize {
    /// As it was declared.
    pub scale: f64,
    mean: f64,
    /// The mean distance from the mean, so that 300 K and 27 degrees Celsius are judged alike.
    pub spread: f64,
    /// For each variable, the number of half-oscillations: the total variation along it over the
    /// range of values.
    pub swings: Vec<f64>,
    /// At the points of the interior: the values less their mean, and the slopes by each variable.
    values: Vec<f64>,
    slopes: Vec<Vec<f64>>,
}

impl FieldSize {
    pub fn of_fields(
        problem: &Problem,
        system: &System,
        network: &Network,
        interior: &PointSet,
    ) -> Result<Vec<Self>> {
        let (variables, mut trees) = (&system.domain.variables, Vec::new());
        for field in &system.fields {
            trees.push(field.clone());
            for variable in 0..variables.len() {
                trees.push(field.derivative(variable)?);
            }
        }
        let columns = interior.values(network, system, &trees)?;
        let each = columns.chunks(variables.len() + 1).zip(&problem.fields);
        Ok(each
            .map(|(own, field)| Self::new(field.scale.abs(), &own[0], &own[1..], variables))
            .collect())
    }

    fn new(scale: f64, values: &[f64], slopes: &[Vec<f64>], variables: &[Variable]) -> Self {
        let mean = mean(values.iter().copied());
        let values: Vec<_> = values.iter().map(|value| value - mean).collect();
        let end = |pick: fn(f64, f64) -> f64| values.iter().copied().fold(0.0, pick);
        let height = (end(f64::max) - end(f64::min)).max(f64::MIN_POSITIVE);
        let swings = slopes.iter().zip(variables);
        let swings = swings.map(|(slopes, range)| distance(slopes, 0.0) * range.width() / height);
        let spread = distance(&values, 0.0);
        Self { scale, mean, spread, swings: swings.collect(), values, slopes: slopes.to_vec() }
    }

    /// What errors are compared with.
    pub fn size(&self) -> f64 {
        self.spread.max(LEAST_VARIATION * self.mean.abs())
    }

    /// The same where the field has these `values`, or with a `level` in its place. It may be much
    /// larger on a boundary, such as the start, than in the interior.
    pub fn size_at(&self, values: &[f64], level: Option<f64>) -> f64 {
        match level {
            None => self.size().max(distance(values, self.mean)),
            // Any source, however faint, means that the field is not 0.
            Some(0.0) => 0.0,
            Some(_) => self.size().max(FLAT * self.scale),
        }
    }

    pub fn is_near_zero(&self) -> bool {
        self.level() == Some(0.0)
    }

    /// The constant that the field may be, but for noise.
    pub fn level(&self) -> Option<f64> {
        let least = FLAT * self.scale;
        (self.spread < least).then_some(if self.mean.abs() < least { 0.0 } else { self.mean })
    }

    /// The factor by which a residual accumulates over the oscillations of the field. The part of
    /// it that correlates with the field or its slope shifts the amplitude or the phase a little in
    /// each. Unless the equation `is_linear`, a wrong amplitude is also a wrong frequency, which
    /// accumulates again.
    pub fn accumulation(
        &self,
        residuals: &[f64],
        is_linear: bool,
        rows: &[&[f64]],
        ranges: &[Variable],
    ) -> f64 {
        let mut most = 1.0;
        for (variable, &swings) in self.swings.iter().enumerate().filter(|(_, own)| **own > 1.0) {
            let (range, mut total) = (&ranges[variable], 0.0);
            let mut sums = [[(0.0, 0.0); 2]; SLABS];
            for (n, (residual, row)) in residuals.iter().zip(rows).enumerate() {
                let patterns = [self.values[n], self.slopes[variable][n]];
                if !(residual + patterns[0] + patterns[1]).is_finite() {
                    continue;
                }
                let slab = range.share(row[variable]) * SLABS as f64;
                for (sum, pattern) in sums[(slab as usize).min(SLABS - 1)].iter_mut().zip(patterns)
                {
                    *sum = (sum.0 + residual * pattern, sum.1 + pattern * pattern);
                }
                total += residual * residual;
            }
            let sums = sums.iter().flatten().filter(|(_, square)| *square > 0.0);
            let in_step: f64 = sums.map(|(product, square)| product * product / square).sum();
            let times =
                2.0 * (swings - 1.0) * if is_linear { 1.0 } else { f64::max(swings / 2.0, 1.0) };
            most = f64::max(most, times * (in_step / total).sqrt());
        }
        most
    }
}
