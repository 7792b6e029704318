//! Detects an underdetermined problem, by counting its conditions against the orders of its
//! equations.

use tritonia_core::Result;

use crate::pde::Problem;
use crate::pde::expression::Tree;
use crate::pde::system::{Site, System};

/// Says so if the equations need more conditions along some variable than there are.
///
/// Forms, shapes and singular coefficients can each stand in for conditions, so a
/// problem with any of them passes.
pub(super) fn fault(problem: &Problem, system: &System) -> Result<Option<String>> {
    let is_plain = system.domain.is_box()
        && problem.fields.iter().all(|field| field.form.is_none())
        && system.groups[0].terms.len() == problem.fields.len();
    if !is_plain {
        return Ok(None);
    }
    let mut equations = Vec::new();
    for equation in &system.groups[0].terms {
        equations.push(equation.residual.terms(&system.fields)?);
    }
    let ranges = system.domain.variables.iter().enumerate();
    for (variable, range) in ranges.filter(|(_, range)| !range.is_periodic) {
        let name = range.name.as_str();
        let (Some(needed), Some(given)) =
            (needed(&equations, &system.fields, variable), given(system, name))
        else {
            continue;
        };
        if given < needed {
            return Ok(Some(format!(
                "there are too few conditions, so this is one of many solutions: the derivatives \
                 by {name} need {needed} on {name}_min and {name}_max, which have {given}"
            )));
        }
    }
    Ok(None)
}

/// The sum of the orders, if each equation gives the highest derivative of a field of its own.
fn needed(equations: &[Vec<Tree>], fields: &[Tree], variable: usize) -> Option<usize> {
    let order = |term: &Tree, field: &Tree, by| term.order_of(&|t| t.is(field), by).unwrap_or(0);
    let (mut taken, mut sum) = (Vec::new(), 0);
    for terms in equations {
        let is_regular = |term: &Tree| !term.uses_variable(variable) && !term.is_nonlocal();
        if !terms.iter().filter(|term| term.is_learned()).all(is_regular) {
            return None;
        }
        let highest = |field| terms.iter().map(|term| order(term, field, Some(variable))).max();
        let orders = fields.iter().filter_map(highest).enumerate().filter(|(_, own)| *own > 0);
        let [(field, highest)] = orders.collect::<Vec<_>>()[..] else { return None };
        let is_plain = |term: &Tree| {
            term.is_multiple_of(fields) && order(term, &fields[field], None) == highest
        };
        let mut leading =
            terms.iter().filter(|term| order(term, &fields[field], Some(variable)) == highest);
        if taken.contains(&field) || !leading.all(is_plain) {
            return None;
        }
        taken.push(field);
        sum += highest;
    }
    Some(sum)
}

/// The conditions on the ends of a range, and at points. Those that tie ends together cannot be counted.
fn given(system: &System, variable: &str) -> Option<usize> {
    let ends = ["min", "max"].map(|end| format!("{variable}_{end}"));
    let mut sum = 0;
    for group in &system.groups {
        let places = match &group.site {
            Site::Interior => 0,
            _ if group.is_measured(&system.domain) => 0,
            Site::Boundary { parts, .. } => {
                parts.iter().filter(|part| ends.iter().any(|end| end == part.as_str())).count()
            }
            Site::Rows(rows) => rows.len(),
        };
        if places > 0 && group.terms.iter().any(|term| term.residual.is_nonlocal()) {
            return None;
        }
        sum += places * group.terms.len();
    }
    Some(sum)
}
