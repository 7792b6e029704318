//! Finds a derivative of a discontinuity: a Dirac delta, which no sample point sees.
//!
//! Only values can tell: `if` may join its branches smoothly, and `x*abs(x)` has no kink. So each
//! switch is followed to where it changes, and what is differentiated is compared on its two sides.

use std::collections::BTreeMap;

use tritonia_core::{DType, Result};

use super::LEAST_BREAK;
use crate::pde::domain::{Domain, Draws};
use crate::pde::expression::Tree;
use crate::pde::sampling::inside;
use crate::pde::statistics::spread;

const POINTS: usize = 4096;
/// How many changes of one switch are followed, and about how many of all together.
const PER_SWITCH: usize = 32;
const IN_ALL: usize = 1024;
const HALVINGS: usize = 36;
/// As shares of a range: the width of a jump, and of a smooth step that falls between the points.
const SHARP: f64 = 1e-9;
const STEEP: f64 = 1e-4;

type Rows = Vec<Vec<f64>>;
type Evaluate<'a> = dyn Fn(&[Tree], Rows) -> Result<Vec<Vec<f64>>> + 'a;

pub(super) struct Search<'a> {
    pub domain: &'a Domain,
    pub dtype: DType,
    /// Whether to pass over the known jumps and kinks, which are interfaces.
    pub has_interfaces: bool,
    /// The value of each tree at each row.
    pub evaluate: &'a Evaluate<'a>,
}

/// A stretch of one variable, from `row` to `end`, over which a switch leaves `value`.
struct Bracket {
    switch: usize,
    value: f64,
    row: Vec<f64>,
    end: f64,
}

impl<'a> Search<'a> {
    /// What is wrong with `tree` in the region that `draws` covers, if anything.
    pub fn fault(&self, tree: &Tree, draws: impl Fn() -> Draws<'a>) -> Result<Option<String>> {
        let mut by_variable = BTreeMap::<_, Vec<_>>::new();
        for (variable, operand) in tree.differentiated()? {
            by_variable.entry(variable).or_default().push(operand);
        }
        let (variables, mut drawn) = (&self.domain.variables, None);
        for (variable, operands) in by_variable {
            let mut switches = Tree::switches(&operands, !self.has_interfaces)?;
            switches.retain(|switch| switch.is_learned() || switch.uses_variable(variable));
            if switches.is_empty() {
                continue;
            }
            // A region without points is reported when those of training are drawn.
            let rows = drawn.get_or_insert_with(|| inside(draws(), POINTS).unwrap_or_default());
            // On a boundary, only a variable that runs along it can cross a jump.
            let runs_along =
                |row: &&Vec<f64>| row.get(variables.len() + variable).is_none_or(|&n| n == 0.0);
            let rows: Rows = rows.iter().filter(runs_along).cloned().collect();
            if rows.is_empty() {
                continue;
            }
            let changes = self.changes(&switches, variable, &rows)?;
            if let Some(place) = self.jump(&operands, variable, &changes, &rows)? {
                return Ok(Some(format!(
                    "this takes a derivative by {} of something that jumps near {}",
                    variables[variable].name,
                    self.domain.describe_roughly(&place)
                )));
            }
        }
        Ok(None)
    }

    /// A step of this share of the range, unless rounding would swallow it, and a longer one.
    fn steps(&self, variable: usize, share: f64) -> [f64; 2] {
        let range = &self.domain.variables[variable];
        let rounding = super::rounding(self.dtype) * range.low.abs().max(range.high.abs());
        let short = f64::max(share * range.width(), 4.0 * rounding);
        [short, 10.0 * short]
    }

    /// Where the switches change along the variable, one switch after the other.
    fn changes(&self, switches: &[Tree], variable: usize, rows: &Rows) -> Result<Vec<Bracket>> {
        let (range, margin) = (&self.domain.variables[variable], self.steps(variable, SHARP)[1]);
        let end = |n: usize| match n % 4 {
            0 => range.low + margin,
            1 => range.high - margin,
            _ => rows[(n + 1) % rows.len()][variable],
        };
        let ends = rows.iter().enumerate().map(|(n, row)| moved(row, variable, end(n)));
        let columns = (self.evaluate)(switches, rows.iter().cloned().chain(ends).collect())?;
        let mut brackets = Vec::new();
        for (switch, values) in columns.iter().enumerate() {
            let changing = (0..rows.len()).filter(|&n| differ(values[n], values[rows.len() + n]));
            let bracket =
                |n: usize| Bracket { switch, value: values[n], row: rows[n].clone(), end: end(n) };
            let count = (IN_ALL / switches.len()).clamp(2, PER_SWITCH);
            brackets.extend(changing.take(count).map(bracket));
        }
        if brackets.is_empty() {
            return Ok(brackets);
        }
        for _ in 0..HALVINGS {
            let middle = |own: &Bracket| own.row[variable].midpoint(own.end);
            let middles = brackets.iter().map(|own| moved(&own.row, variable, middle(own)));
            let columns = (self.evaluate)(switches, middles.collect())?;
            for (n, own) in brackets.iter_mut().enumerate() {
                if differ(columns[own.switch][n], own.value) {
                    own.end = middle(own);
                } else {
                    own.row[variable] = middle(own);
                }
            }
        }
        Ok(brackets)
    }

    /// One of `changes` at which an operand jumps. A smooth step must be steep at most of its
    /// places, since a front such as `erfc(x/sqrt(t))` is so only at first.
    fn jump(
        &self,
        operands: &[Tree],
        variable: usize,
        changes: &[Bracket],
        rows: &Rows,
    ) -> Result<Option<Vec<f64>>> {
        let [sharp, steep] =
            [SHARP, STEEP].map(|share| self.breaks(operands, variable, share, changes, rows));
        let (sharp, steep) = (sharp?, steep?);
        let is_mostly_steep = |own: &&Bracket| {
            let all = changes.iter().filter(|other| other.switch == own.switch).count();
            2 * steep.iter().filter(|other| other.switch == own.switch).count() > all
        };
        let found = sharp.first().copied().or(steep.iter().copied().find(is_mostly_steep));
        Ok(found.map(|own| own.row.clone()))
    }

    /// The `changes` where an operand differs across this share of the range nearly as much as
    /// across a longer step. `rows` show how much it varies elsewhere.
    fn breaks<'b>(
        &self,
        operands: &[Tree],
        variable: usize,
        share: f64,
        changes: &'b [Bracket],
        rows: &Rows,
    ) -> Result<Vec<&'b Bracket>> {
        let [short, long] = self.steps(variable, share);
        let around = |Bracket { row, .. }: &Bracket| {
            [-long, -short, short, long].map(|step| moved(row, variable, row[variable] + step))
        };
        let is_inside = |row: &Vec<f64>| self.domain.contains(&row[..self.domain.variables.len()]);
        let mut changes = Vec::from_iter(changes);
        changes.retain(|own| around(own).iter().all(is_inside));
        if changes.is_empty() {
            return Ok(changes);
        }
        let all = rows.iter().cloned().chain(changes.iter().copied().flat_map(around));
        let mut is_broken = vec![false; changes.len()];
        for values in (self.evaluate)(operands, all.collect())? {
            let (elsewhere, near) = values.split_at(rows.len());
            let least = LEAST_BREAK * spread(elsewhere);
            for (is_broken, near) in is_broken.iter_mut().zip(near.chunks(4)) {
                let gap = (near[2] - near[1]).abs();
                let rounding = 100.0 * super::rounding(self.dtype) * near[1].abs();
                *is_broken |= gap > least + rounding && gap > 0.5 * (near[3] - near[0]).abs();
            }
        }
        Ok(changes.into_iter().zip(is_broken).filter(|(_, is)| *is).map(|(own, _)| own).collect())
    }
}

pub(super) fn moved(row: &[f64], variable: usize, to: f64) -> Vec<f64> {
    let mut row = row.to_vec();
    row[variable] = to;
    row
}

fn differ(a: f64, b: f64) -> bool {
    a != b && !(a.is_nan() && b.is_nan())
}
