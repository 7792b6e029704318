//! Linearises equations and conditions about the trained fields.

use tritonia_core::{Result, Tensor};

use super::LineProblem;
use super::box_scheme::LinearEquation;
use crate::pde::collocation::read;
use crate::pde::expression::{Tree, column};

/// A group's terms at one point, as linear equations for the correction. Each variable runs from 0
/// to 1.
pub(super) struct Linearised {
    pub fields: Vec<f64>,
    pub relations: Vec<LinearEquation>,
    /// For each term, the coefficient of each field's derivative by time.
    pub rates: Vec<Vec<f64>>,
}

impl LineProblem<'_> {
    /// Each of `points` is the shares of the line and of time. `outwards` is the variable that any
    /// normal lies along, and its sign.
    pub(super) fn linearise(
        &self,
        group: usize,
        points: &[[f64; 2]],
        outwards: (usize, f64),
    ) -> Result<Vec<Linearised>> {
        let (system, network) = (self.probe.system, self.probe.network);
        let (variables, fields, dtype) = (&system.domain.variables, &system.fields, network.dtype);
        // A field gets `a*(x - x0)^k/k!` added, where `a` is one more variable. The derivative of a
        // residual by `a` is then the coefficient of the field's k-th derivative.
        let mut powers = Vec::new();
        for (field, &order) in self.orders.iter().enumerate() {
            powers.extend((0..=order).map(|power| (field, self.along, power)));
        }
        let width = powers.len();
        powers.extend(
            self.time.iter().flat_map(|&time| (0..fields.len()).map(move |n| (n, time, 1))),
        );
        let count = variables.len() + powers.len();
        let mut trees = fields.clone();
        for term in &system.groups[group].terms {
            trees.push(term.residual.clone());
            for amplitude in variables.len()..count {
                trees.push(term.residual.derivative(amplitude)?);
            }
        }
        let mut all = vec![0.0; 2 * count * points.len()];
        for (row, point) in all.chunks_mut(2 * count).zip(points) {
            for (n, range) in variables.iter().enumerate() {
                row[n] = range.at(point[usize::from(n != self.along)]);
            }
            row[count + outwards.0] = outwards.1;
        }
        let all = Tensor::new(&all, [points.len(), 2 * count])?;

        let altered = |tree: &Tree, columns: &[Tensor], mut value: Tensor| {
            for (&(field, by, power), amplitude) in powers.iter().zip(&columns[variables.len()..]) {
                if fields[field].is(tree) {
                    let step =
                        (&columns[by] - column(&all, by).cast(dtype)) / variables[by].width();
                    value += (1..=power).fold(amplitude.clone(), |all, k| all * &step / k as f64);
                }
            }
            value
        };
        let columns = read(|| network.altered_columns(system, &trees, &all, count, &altered))?;
        let (values, terms) = columns.split_at(fields.len());
        let linear = |point: usize| {
            let pick = |columns: &[Vec<f64>]| Vec::from_iter(columns.iter().map(|own| own[point]));
            let each = |own: &[Vec<f64>]| {
                let relation =
                    LinearEquation { coefficients: pick(&own[1..=width]), value: -own[0][point] };
                (relation, pick(&own[width + 1..]))
            };
            let (relations, rates) = terms.chunks(powers.len() + 1).map(each).unzip();
            Linearised { fields: pick(values), relations, rates }
        };
        Ok((0..points.len()).map(linear).collect())
    }
}
