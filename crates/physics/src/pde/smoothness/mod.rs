//! Refuses problems that differentiate something discontinuous, which no sample point would show.

mod jumps;

use tritonia_core::{DType, Result, Rng, Tensor};

use super::architecture::Choices;
use super::domain::Variable;
use super::expression::{Node, Tree};
use super::sampling::inside;
use super::statistics::{distance, mean, spread};
use super::system::{Site, System, Term};
use super::{Problem, Text};
use jumps::{Search, moved};

/// A break below this share of the variation, as from rounded coefficients, does no harm.
const LEAST_BREAK: f64 = 1e-2;
const SEAM_POINTS: usize = 256;
const LINE_POINTS: usize = 2048;

/// Gives the values of trees at rows, for a trained solution.
pub(super) type Values<'a> = dyn Fn(&[Tree], &Tensor) -> Result<Vec<Vec<f64>>> + 'a;

pub(super) struct Smoothness<'a> {
    pub problem: &'a Problem,
    pub system: &'a System,
    pub values: &'a Values<'a>,
    pub dtype: DType,
    /// Whether the functions may jump where known coefficients do.
    pub has_interfaces: bool,
}

pub(super) fn rounding(dtype: DType) -> f64 {
    if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// `tree` and its derivatives by `variable`, up to this order.
fn derivatives(tree: &Tree, variable: usize, order: usize) -> Result<Vec<Tree>> {
    let mut all = vec![tree.clone()];
    for lower in 0..order {
        all.push(all[lower].derivative(variable)?);
    }
    Ok(all)
}

impl<'a> Smoothness<'a> {
    /// The checks that come before training.
    pub fn check(&self, choices: &Choices) -> Result<()> {
        self.check_activation(choices)?;
        self.fault()?.map_or(Ok(()), |(text, fault)| Err(text.error_about(fault)))
    }

    /// What is wrong, and with which text. A jump that depends on a field may show only once that
    /// is trained.
    pub fn fault(&self) -> Result<Option<(&'a Text, String)>> {
        match self.broken_period()? {
            None => self.jump(),
            found => Ok(found),
        }
    }

    fn values(&self, trees: &[Tree], rows: Vec<Vec<f64>>) -> Result<Vec<Vec<f64>>> {
        (self.values)(trees, &Tensor::new(&rows.concat(), [rows.len(), rows[0].len()])?)
    }

    fn jump(&self) -> Result<Option<(&'a Text, String)>> {
        let (domain, evaluate) = (&self.system.domain, &|trees: &_, rows| self.values(trees, rows));
        let search =
            Search { domain, dtype: self.dtype, evaluate, has_interfaces: self.has_interfaces };
        for group in self.system.groups.iter().filter(|group| group.filter.is_none()) {
            let parts = match &group.site {
                Site::Interior => vec![None],
                Site::Boundary { parts, .. } => parts.iter().map(Some).collect(),
                Site::Rows(_) => continue,
            };
            for part in parts {
                let draws = || match part {
                    Some(part) => domain.boundary(part.as_str(), &mut Rng::new(0)),
                    None => domain.interior(&mut Rng::new(0)),
                };
                for Term { residual, text, .. } in &group.terms {
                    if let Some(fault) = search.fault(residual, draws)? {
                        let advice = match self.has_interfaces {
                            true => {
                                "which no sample point would notice: write a known step with `if`, \
                                or spread it over a hundredth of the range"
                            }
                            false => {
                                "which a network with stages cannot follow: leave out the \
                                optimiser and its steps, or make the flux a field of its own, as in \
                                q = -k*u_x and q_x = 0"
                            }
                        };
                        return Ok(Some((text, format!("{fault}, {advice}"))));
                    }
                }
            }
        }
        Ok(None)
    }

    /// A form must join up where the ends of a period meet, as must each derivative of it, and all
    /// else, that the equations differentiate.
    fn broken_period(&self) -> Result<Option<(&'a Text, String)>> {
        let System { domain, fields, groups, .. } = self.system;
        let periods = domain.variables.iter().enumerate().filter(|(_, range)| range.is_periodic);
        for (variable, Variable { name: by, low, high, .. }) in periods {
            let differs = format!("differs between {by} = {low} and {by} = {high}");
            for (tree, field) in fields.iter().zip(&self.problem.fields) {
                let Some(form) = &field.form else { continue };
                let order = |term: &Term| term.residual.order_of(&|t| t.is(tree), Some(variable));
                let order = groups[0].terms.iter().filter_map(order).max().unwrap_or(0);
                let trees = derivatives(tree, variable, order.saturating_sub(1))?;
                if let Some(order) = self.broken_at_seam(&trees, variable)? {
                    let (name, subscript) = (&field.name, format!("_{by}").repeat(order));
                    let fault = format!(
                        "this form breaks the period of {by}, since `{name}{subscript}` {differs}: \
                         make it periodic, or state a condition instead"
                    );
                    return Ok(Some((form, fault)));
                }
            }
            for Term { residual, text, .. } in &groups[0].terms {
                let along = residual.differentiated()?.into_iter().filter(|own| own.0 == variable);
                let trees = Vec::from_iter(along.map(|(_, tree)| tree));
                if self.broken_at_seam(&trees, variable)?.is_some() {
                    let fault = format!(
                        "this takes a derivative by {by} of something that jumps where the period \
                         closes, since it {differs}: make it periodic"
                    );
                    return Ok(Some((text, fault)));
                }
            }
        }
        Ok(None)
    }

    /// The first of `trees` that differs between the two ends of the variable's range.
    fn broken_at_seam(&self, trees: &[Tree], variable: usize) -> Result<Option<usize>> {
        // The network itself repeats exactly.
        if !trees.iter().any(|tree| tree.uses_variable(variable)) {
            return Ok(None);
        }
        let (domain, range) = (&self.system.domain, &self.system.domain.variables[variable]);
        let rows = inside(domain.interior(&mut Rng::new(0)), SEAM_POINTS)?;
        let at = |end| rows.iter().map(move |row| moved(row, variable, end));
        let all = rows.iter().cloned().chain(at(range.low)).chain(at(range.high));
        Ok(self.values(trees, all.collect())?.iter().position(|values| {
            let (within, ends) = values.split_at(rows.len());
            let (low, high) = ends.split_at(rows.len());
            let gap = mean(low.iter().zip(high).map(|(low, high)| (low - high).abs()));
            let noise = 100.0 * rounding(self.dtype) * distance(within, 0.0);
            gap > LEAST_BREAK * spread(within) + noise
        }))
    }

    fn check_activation(&self, choices: &Choices) -> Result<()> {
        let order = |term: &'a Term| Some((term.residual.network_order()?, term));
        let highest = self.system.terms().filter_map(order).max_by_key(|(order, _)| *order);
        let Some((order @ 2.., term)) = highest else { return Ok(()) };
        let allowed = match choices.highest_order() {
            Some(allowed) => allowed,
            None => self.measured_order(order)?,
        };
        if order <= allowed {
            return Ok(());
        }
        Err(term.text.error_about(format_args!(
            "this takes {order} derivatives of the network, but its activation is too rough for \
             more than {allowed}: choose a smooth one, such as tanh"
        )))
    }

    /// How many of `order` derivatives the user's own layers have: the integral of each along a
    /// line must give back the one before it.
    fn measured_order(&self, order: usize) -> Result<usize> {
        let variables = &self.system.domain.variables;
        let start: Vec<_> = variables.iter().map(|range| range.at(0.4)).collect();
        let step = variables[0].width() / LINE_POINTS as f64;
        let line = (0..=LINE_POINTS).map(|n| moved(&start, 0, variables[0].low + n as f64 * step));
        let trees = derivatives(&Tree::leaf(Node::Output(0)), 0, order)?;
        let columns = self.values(&trees, line.collect())?;
        let jumps = |pair: &[Vec<f64>]| {
            let rises = pair[0].windows(2).map(|two| two[1] - two[0]);
            let integrals = pair[1].windows(2).map(|two| two[0].midpoint(two[1]) * step);
            let missed = rises.clone().zip(integrals).map(|(rise, own)| (rise - own).abs());
            let noise = 100.0 * rounding(self.dtype) * distance(&pair[0], 0.0);
            mean(missed) > 0.1 * mean(rises.map(f64::abs)) + noise
        };
        Ok(columns.windows(2).position(jumps).unwrap_or(order))
    }
}
