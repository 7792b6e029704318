//! An a posteriori error estimate: one Newton step from the trained fields, solved on a grid.
//!
//! A small residual can still cause a large error, through growth, resonance or a brief transient.
//! The equations linearised about the trained fields give that error, and along one variable they
//! are cheap to solve. A second variable must be time, in which they are stepped.

mod box_scheme;
mod linearise;

use std::f64::consts::PI;

use tritonia_core::Result;

use super::field_size::{FLAT, FieldSize, LEAST_VARIATION};
use super::probe::Probe;
use crate::pde::Problem;
use crate::pde::expression::{Node, Tree};
use crate::pde::system::Site;
use box_scheme::LinearEquation;

/// The largest relative error that passes.
const LIMIT: f64 = 0.04;
/// A result counts only if a grid of half the resolution gives the same, within this factor.
const AGREEMENT: f64 = 1.2;
/// The cells of the coarser grid, and its steps in time.
const ORDINARY_GRID: (usize, usize) = (2048, 1);
const EVOLVING_GRID: (usize, usize) = (24, 80);
/// Times grow as this power of the step's number, to see a transient of a millionth of the range.
const GRADING: i32 = 5;
/// The work grows with the cube of the number of fields and derivatives.
const MOST_DERIVATIVES: usize = 16;
const HIGHEST_ORDER: usize = 4;

/// A problem as equations along a line.
struct LineProblem<'a> {
    probe: &'a Probe<'a>,
    along: usize,
    time: Option<usize>,
    /// Of each field, along the line.
    orders: Vec<usize>,
    /// The groups that hold at the first time.
    starts: Vec<usize>,
    /// The other groups, each with its place as a share of the line.
    places: Vec<(usize, f64)>,
}

/// A message if the estimated error of a field is too large.
pub(super) fn fault(problem: &Problem, probe: &Probe) -> Result<Option<String>> {
    let (choices, (cells, steps)) = match probe.system.domain.variables.len() {
        1 => (vec![(0, None)], ORDINARY_GRID),
        2 => (vec![(0, Some(1)), (1, Some(0))], EVOLVING_GRID),
        _ => return Ok(None),
    };
    let line_problem =
        choices.into_iter().find_map(|(along, time)| LineProblem::new(problem, probe, along, time));
    let Some(line_problem) = line_problem else { return Ok(None) };
    let Some(coarse) = line_problem.errors(cells, steps)? else { return Ok(None) };
    if coarse.iter().all(|&error| error * AGREEMENT <= LIMIT) {
        return Ok(None);
    }
    let steps = if line_problem.time.is_some() { 2 * steps } else { 1 };
    let Some(fine) = line_problem.errors(2 * cells, steps)? else { return Ok(None) };
    let is_wrong = |&n: &usize| {
        fine[n] > LIMIT && (AGREEMENT.recip()..AGREEMENT).contains(&(fine[n] / coarse[n]))
    };
    Ok((0..fine.len()).find(is_wrong).map(|n| {
        let size = if fine[n] < 1.0 {
            format!("about {:.0}%", 100.0 * fine[n])
        } else {
            "more than its size".into()
        };
        format!(
            "the residuals are small, but add up to an error in `{}` of {size}",
            problem.fields[n].name
        )
    }))
}

impl<'a> LineProblem<'a> {
    /// `None` if the problem has forms, measurements, shapes or periods in place of plain
    /// conditions.
    fn new(problem: &Problem, probe: &'a Probe, along: usize, time: Option<usize>) -> Option<Self> {
        let system = probe.system;
        let (variables, equations) = (&system.domain.variables, &system.groups[0].terms);
        let order = |field: &Tree| {
            let each =
                equations.iter().map(|own| own.residual.order_of(&|t| t.is(field), Some(along)));
            each.max().flatten().unwrap_or(0)
        };
        let orders = Vec::from_iter(system.fields.iter().map(order));
        let is_local =
            |tree: &Tree| !tree.is_nonlocal() && tree.network_order() <= Some(HIGHEST_ORDER);
        // A derivative by time may be neither of another derivative, nor within one.
        let is_marched = |tree: &Tree| {
            let is_any = |own: &Tree| matches!(own.node(), Node::Derivative(_));
            let is_rate = |own: &Tree| matches!(own.node(), Node::Derivative(by) if by == time);
            time.is_none()
                || tree.order_of(&is_rate, None) <= Some(0)
                    && tree.differentiated().is_ok_and(|all| {
                        all.iter().all(|(by, of)| {
                            Some(*by) != time || of.order_of(&is_any, None).is_none()
                        })
                    })
        };
        let is_plain = system.domain.is_box()
            && system.unknowns.is_empty()
            && equations.len() == orders.len()
            && orders.iter().sum::<usize>() + orders.len() <= MOST_DERIVATIVES
            && variables.iter().all(|range| !range.is_periodic)
            && problem.fields.iter().all(|field| field.form.is_none())
            && system
                .groups
                .iter()
                .all(|own| own.filter.is_none() && !own.is_measured(&system.domain))
            && system.terms().all(|term| is_local(&term.residual) && is_marched(&term.residual));
        if !is_plain {
            return None;
        }
        let (mut starts, mut places) = (Vec::new(), Vec::new());
        for (group, own) in system.groups.iter().enumerate().skip(1) {
            match &own.site {
                Site::Rows(rows) if time.is_none() => {
                    places.extend(rows.iter().map(|row| (group, variables[along].share(row[0]))));
                }
                Site::Boundary { parts, .. } => {
                    for part in parts {
                        match part.as_str().rsplit_once('_')? {
                            (name, end) if name == variables[along].name.as_str() => {
                                places.push((group, f64::from(end == "max")));
                            }
                            (_, "min") => starts.push(group),
                            _ => return None,
                        }
                    }
                }
                _ => return None,
            }
        }
        let needed = orders.iter().sum::<usize>();
        let given: usize = places.iter().map(|&(group, _)| system.groups[group].terms.len()).sum();
        (given == needed).then_some(Self { probe, along, time, orders, starts, places })
    }

    /// The correction to each field at the first time, or `None` unless conditions give just that.
    fn start(&self, middles: &[f64]) -> Result<Option<Vec<Vec<f64>>>> {
        let positions = box_scheme::positions(&self.orders);
        let points = Vec::from_iter(middles.iter().map(|&x| [x, 0.0]));
        let mut start = vec![vec![f64::NAN; positions.len()]; middles.len()];
        for &group in &self.starts {
            let all = self.linearise(group, &points, (1 - self.along, -1.0))?;
            for (cell, linear) in start.iter_mut().zip(all) {
                for (LinearEquation { coefficients, value }, rates) in
                    linear.relations.iter().zip(&linear.rates)
                {
                    let used = coefficients.iter().chain(rates).filter(|&&own| own != 0.0).count();
                    match positions.iter().position(|&n| coefficients[n] != 0.0) {
                        Some(field) if used == 1 => {
                            cell[field] = value / coefficients[positions[field]]
                        }
                        _ => return Ok(None),
                    }
                }
            }
        }
        Ok(Some(start))
    }

    /// The relative error of each field, if the linearised problem has one solution.
    fn errors(&self, cells: usize, steps: usize) -> Result<Option<Vec<f64>>> {
        // Chebyshev nodes, which gather at the ends, where boundary layers and singular corners
        // lie.
        let nodes =
            Vec::from_iter((0..=cells).map(|n| (1.0 - (PI * n as f64 / cells as f64).cos()) / 2.0));
        let times = Vec::from_iter((0..=steps).map(|n| (n as f64 / steps as f64).powi(GRADING)));
        let [middles, moments] = [&nodes, &times]
            .map(|own| Vec::from_iter(own.windows(2).map(|two| two[0].midpoint(two[1]))));
        let points =
            Vec::from_iter(moments.iter().flat_map(|&t| middles.iter().map(move |&x| [x, t])));
        let interior = self.linearise(0, &points, (self.along, 0.0))?;
        let mut ends = Vec::new();
        for &(group, place) in &self.places {
            let points = Vec::from_iter(moments.iter().map(|&t| [place, t]));
            let all = self.linearise(group, &points, (self.along, (place - 0.5).signum()))?;
            if all.iter().flat_map(|own| own.rates.iter().flatten()).any(|&rate| rate != 0.0) {
                return Ok(None);
            }
            ends.push((nodes.partition_point(|&node| node < place).min(cells), all));
        }
        let Some(mut last) = self.start(&middles)? else { return Ok(None) };

        let positions = box_scheme::positions(&self.orders);
        let mut sums = vec![ErrorNorms::default(); positions.len()];
        for (step, line) in interior.chunks(cells).enumerate() {
            let duration = times[step + 1] - times[step];
            // Implicit Euler steps damp what they cannot resolve, and so err towards passing.
            let mut equations = Vec::from_iter(line.iter().map(|own| own.relations.clone()));
            for ((relations, linear), last) in equations.iter_mut().zip(line).zip(&last) {
                for (relation, rates) in relations.iter_mut().zip(&linear.rates) {
                    for (field, rate) in rates.iter().enumerate().filter(|(_, own)| **own != 0.0) {
                        relation.coefficients[positions[field]] += rate / duration;
                        relation.value += rate / duration * last[field];
                    }
                }
            }
            let conditions = ends
                .iter()
                .flat_map(|(node, all)| all[step].relations.iter().map(|own| (*node, own.clone())));
            let Some(found) =
                box_scheme::solve(&self.orders, &nodes, &equations, &Vec::from_iter(conditions))
            else {
                return Ok(None);
            };
            last = found.iter().map(|own| positions.iter().map(|&n| own[n]).collect()).collect();
            for ((errors, linear), cell) in last.iter().zip(line).zip(nodes.windows(2)) {
                for ((sums, &error), &value) in sums.iter_mut().zip(errors).zip(&linear.fields) {
                    sums.add(error, value, (cell[1] - cell[0]) * duration);
                }
            }
        }
        let relative =
            |(own, field_size): (&ErrorNorms, &FieldSize)| own.relative(field_size.scale);
        Ok(Some(sums.iter().zip(&self.probe.sizes).map(relative).collect()))
    }
}

/// The mean squares of a field and of its error, and the field's range.
#[derive(Clone)]
struct ErrorNorms {
    errors: f64,
    values: f64,
    low: f64,
    high: f64,
}

impl Default for ErrorNorms {
    fn default() -> Self {
        Self { errors: 0.0, values: 0.0, low: f64::INFINITY, high: f64::NEG_INFINITY }
    }
}

impl ErrorNorms {
    fn add(&mut self, error: f64, value: f64, weight: f64) {
        self.errors += weight * error * error;
        self.values += weight * value * value;
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
    }

    /// The error is compared with the range where that is less than the size, so that an offset
    /// such as 300 K hides nothing. But a constant, such as a steady flux, has only its size.
    fn relative(&self, scale: f64) -> f64 {
        let (size, range) = (self.values.sqrt(), self.high - self.low);
        let is_constant = range < f64::max(FLAT * scale, LEAST_VARIATION * size);
        self.errors.sqrt() / if is_constant { size } else { size.min(range) }.max(FLAT * scale)
    }
}
