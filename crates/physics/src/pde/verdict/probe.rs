//! Evaluates the equations and conditions, and how they respond when a field is disturbed.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use tritonia_core::{Result, Rng, Tensor};

use super::field_size::FieldSize;
use crate::pde::collocation::read;
use crate::pde::expression::{Tree, column};
use crate::pde::network::Network;
use crate::pde::scales::typical;
use crate::pde::smoothness::rounding;
use crate::pde::statistics::{distance, spread};
use crate::pde::system::System;

/// At how many points each field is disturbed.
const DISTURBED: usize = 128;
/// The height of a disturbance, as a share of the field's size.
const HEIGHT: f64 = 0.1;
/// In the interior, a disturbance varies along each variable as much as the field does, and by at
/// least this share. Otherwise the thickness of a thin plate would excuse any residual.
const LEAST_SLOPE: f64 = 0.1;
/// The most terms of an equation that are measured, since each is an output of the compiled plan.
const MOST_TERMS: usize = 256;
/// The share of points at which a residual may be NaN or infinite.
const SINGULAR: f64 = 1e-2;

pub(super) struct Probe<'a> {
    pub system: &'a System,
    pub network: &'a Network,
    /// The points of each group, without their weights.
    pub rows: Vec<Vec<&'a [f64]>>,
    pub sizes: Vec<FieldSize>,
}

/// The residuals of one equation or condition, and the sizes that they are compared with.
pub(super) struct Residuals {
    /// It is 0 for the equations.
    pub group: usize,
    /// At each point.
    pub residuals: Vec<f64>,
    /// How much the terms of one side vary.
    terms: f64,
    /// For each field, how far the residual moves if a long wave as large as the field is added.
    pub responses: Vec<f64>,
}

impl Residuals {
    /// The mean size of the residuals.
    pub fn residual(&self) -> f64 {
        let singular = self.residuals.iter().filter(|value| !value.is_finite()).count();
        let is_finite = singular as f64 <= SINGULAR * self.residuals.len() as f64;
        if is_finite { distance(&self.residuals, 0.0) } else { f64::INFINITY }
    }

    /// What the residual is compared with.
    pub fn size(&self) -> f64 {
        self.responses.iter().copied().fold(self.terms, f64::max)
    }

    pub fn relative(&self) -> f64 {
        match self.residual() {
            _ if self.size().is_infinite() => f64::NAN,
            0.0 => 0.0,
            residual => residual / self.size(),
        }
    }
}

impl Probe<'_> {
    /// One for each term. `levels` has, for each field, any constant to put in its place.
    pub fn read(&self, levels: &[Option<f64>]) -> Result<Vec<Residuals>> {
        let mut all = Vec::new();
        for group in 0..self.rows.len() {
            all.extend(self.read_group(group, levels)?);
        }
        Ok(all)
    }

    fn read_group(&self, group: usize, levels: &[Option<f64>]) -> Result<Vec<Residuals>> {
        let (fields, count) = (&self.system.fields, self.rows[group].len());
        let (mut trees, mut lengths) = (fields.clone(), Vec::new());
        for term in &self.system.groups[group].terms {
            let mut terms = term.residual.terms(fields)?;
            terms.truncate(MOST_TERMS);
            lengths.push(terms.len());
            trees.push(term.residual.clone());
            trees.extend(terms);
        }
        let columns = self.columns(&trees, group, levels)?;
        let (values, mut rest) = columns.split_at(fields.len());
        let reading = |length: usize| {
            let own;
            (own, rest) = rest.split_at(length + 1);
            let (residuals, blocks) = own[0].split_at(count);
            let response = |(field, block): (usize, &[f64])| {
                let changes = block.iter().zip(picks(count)).map(|(moved, n)| moved - residuals[n]);
                let size = self.sizes[field].size_at(&values[field][..count], levels[field]);
                typical(&changes.collect::<Vec<_>>()) / (FRAC_1_SQRT_2 * self.height(field)) * size
            };
            Residuals {
                group,
                responses: blocks.chunks(DISTURBED).enumerate().map(response).collect(),
                terms: own[1..].iter().map(|term| spread(&term[..count])).sum::<f64>() / 2.0,
                residuals: residuals.to_vec(),
            }
        };
        Ok(lengths.into_iter().map(reading).collect())
    }

    fn height(&self, field: usize) -> f64 {
        let field_size = &self.sizes[field];
        f64::max(HEIGHT * field_size.size(), rounding(self.network.dtype).sqrt() * field_size.scale)
    }

    /// The trees at the group's points, and then at a block of them for each field, with that field
    /// disturbed. Compiling costs the most, so one plan does it all, for any `levels`.
    fn columns(
        &self,
        trees: &[Tree],
        group: usize,
        levels: &[Option<f64>],
    ) -> Result<Vec<Vec<f64>>> {
        let (Self { system, network, .. }, rows) = (self, &self.rows[group]);
        let (variables, fields, dtype) = (&system.domain.variables, &system.fields, network.dtype);
        let mut all = rows.concat();
        for _ in fields {
            all.extend(picks(rows.len()).flat_map(|n| rows[n]));
        }
        let (width, total) = (rows[0].len(), all.len() / rows[0].len());
        let all = Tensor::new(&all, [total, width])?;
        // For each point: the share of the field that is kept, what is added, and the wave's height.
        let changes = |(field, level): (usize, &Option<f64>)| {
            let mut changes = vec![level.map_or([1.0, 0.0, 0.0], |own| [0.0, own, 0.0]); total];
            let block = &mut changes[rows.len() + field * DISTURBED..][..DISTURBED];
            block.iter_mut().for_each(|own| own[2] = self.height(field));
            Tensor::new(changes.as_flattened(), [total, 3])
        };
        let changes = levels.iter().enumerate().map(changes).collect::<Result<Vec<_>>>()?;
        let mut rng = Rng::new(0);
        let phases = rng.uniform([total, 1], 0.0, TAU, dtype);
        let slopes: Vec<_> =
            variables.iter().map(|_| rng.uniform([total, 1], -1.0, 1.0, dtype)).collect();

        let disturbed = |tree: &Tree, columns: &[Tensor], value: Tensor| {
            let Some(field) = fields.iter().position(|field| field.is(tree)) else { return value };
            let swings = &self.sizes[field].swings;
            let most = swings.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            let mut angle = phases.clone();
            for (n, (variable, slope)) in variables.iter().zip(&slopes).enumerate() {
                let share = if group == 0 { (swings[n] / most).max(LEAST_SLOPE) } else { 1.0 };
                angle += variable.scaled(&columns[n]) * ((slope + slope.sign()) * share);
            }
            let [kept, level, height] = [0, 1, 2].map(|n| column(&changes[field], n).cast(dtype));
            value * kept + level + angle.sin() * height
        };
        read(|| network.altered_columns(system, trees, &all, variables.len(), &disturbed))
    }
}

/// The rows at which a field is disturbed. A fixed stride would pick one corner of a Halton
/// sequence.
fn picks(count: usize) -> impl Iterator<Item = usize> {
    let mut rng = Rng::new(0);
    (0..DISTURBED).map(move |_| rng.below(count))
}
