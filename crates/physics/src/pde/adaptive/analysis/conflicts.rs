//! Whether the conditions that meet in a corner disagree there.

use tritonia_core::{DType, Result, Tensor};

use super::corners::Corner;
use super::{Block, Region, at_level, spread_over};
use crate::pde::collocation::read;
use crate::pde::expression::Tree;
use crate::pde::network::record;
use crate::pde::system::System;

/// Conditions disagree if they differ by this share of the range of their values.
const LEAST_CONFLICT: f64 = 5e-3;
/// Where along an edge they are compared, as shares of the other variables' ranges.
const PLACES: [f64; 2] = [0.31, 0.58];

/// A condition with points at which it holds.
struct Placed<'a> {
    block: &'a Block,
    tree: &'a Tree,
    rows: Vec<Vec<f64>>,
    /// The field that it gives the value of, if it is that simple, and the least and the most of those.
    dirichlet: Option<(usize, [f64; 2])>,
}

pub(super) struct Conditions<'a> {
    system: &'a System,
    all: Vec<Placed<'a>>,
}

fn span(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().fold([f64::MAX, f64::MIN], |[low, high], x| [low.min(x), high.max(x)])
}

fn guesses(system: &System) -> Vec<Tensor> {
    system.unknowns.iter().map(|own| Tensor::scalar(own.guess, DType::F64)).collect()
}

/// The values of trees at rows, with a stand-in for the outputs.
pub(super) fn with_outputs(
    system: &System,
    outputs: &dyn Fn(&[Tensor]) -> Result<Tensor>,
    trees: &[Tree],
    rows: &[Vec<f64>],
) -> Result<Vec<Vec<f64>>> {
    let Some(first) = rows.first() else { return Ok(vec![Vec::new(); trees.len()]) };
    let rows = Tensor::new(&rows.concat(), [rows.len(), first.len()])?;
    read(|| record(system, outputs, &guesses(system), &[], trees, &rows))
}

/// Every output at one level.
pub(super) fn levels(system: &System, level: f64, columns: &[Tensor]) -> Tensor {
    Tensor::concat(&vec![&columns[0] * 0.0 + level; system.fields.len()], 1)
}

impl Placed<'_> {
    /// The output that meets it at each of these rows, if it is linear in that.
    fn values(&self, system: &System, rows: &[Vec<f64>]) -> Result<Vec<f64>> {
        let trees =
            Vec::from_iter([self.tree.clone()].into_iter().chain(self.block.filter.clone()));
        let [zero, one] = [0.0, 1.0].map(|level| at_level(system, level, &trees, rows));
        let (zero, one) = (zero?, one?);
        let holds = |&n: &usize| zero.get(1).is_none_or(|filter| filter[n] != 0.0);
        let values = (0..rows.len()).filter(holds).map(|n| zero[0][n] / (zero[0][n] - one[0][n]));
        Ok(values.filter(|value| value.is_finite()).collect())
    }

    /// Its rows next to a corner, all but in it, and at this share of the other ranges.
    fn rows_in(&self, system: &System, corner: &Corner, share: f64) -> Vec<Vec<f64>> {
        let near = self.rows.iter().filter(|row| corner.nearness(row) < 0.5);
        near.filter_map(|row| corner.closest(row, &system.domain.variables, share))
            .take(64)
            .collect()
    }
}

impl<'a> Conditions<'a> {
    pub fn new(system: &'a System, blocks: &'a [Block]) -> Result<Self> {
        let mut all = Vec::new();
        for block in blocks.iter().filter(|_| system.domain.variables.len() > 1) {
            let parts = block.strata.iter().filter_map(|stratum| match &stratum.region {
                Region::Part(part) => Some(spread_over(&system.domain.surface(part), 1024)),
                _ => None,
            });
            let rows = Vec::from_iter(parts.flatten());
            for tree in block.terms.iter().map(|own| &own.residual).filter(|_| !rows.is_empty()) {
                let mut own = Placed { block, tree, rows: rows.clone(), dirichlet: None };
                let fields = (0..system.fields.len()).filter(|&n| tree.order_in(n, None).is_some());
                if let [field] = Vec::from_iter(fields)[..]
                    && tree.network_order() == Some(0)
                    && !tree.is_nonlocal()
                {
                    own.dirichlet = Some((field, span(own.values(system, &rows)?)));
                }
                all.push(own);
            }
        }
        Ok(Self { system, all })
    }

    fn giving(&self, field: usize) -> impl Iterator<Item = (&Placed<'a>, [f64; 2])> {
        self.all
            .iter()
            .filter_map(move |own| Some((own, own.dirichlet.filter(|of| of.0 == field)?.1)))
    }

    /// Whether the values of a field differ as the faces of a corner approach it.
    pub fn values_differ(&self, corner: &Corner) -> Result<bool> {
        for (field, share) in (0..self.system.fields.len()).flat_map(|n| PLACES.map(|own| (n, own)))
        {
            let mut values = Vec::new();
            for (own, _) in self.giving(field) {
                values.extend(own.values(self.system, &own.rows_in(self.system, corner, share))?);
            }
            let ([low, high], [least, most]) =
                (span(values), span(self.giving(field).flat_map(|own| own.1)));
            if high - low > LEAST_CONFLICT * (most - least) + 1e-9 * high.abs() && most > least {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the fields at the start break a condition on their slopes in this corner of space and `time`.
    pub fn start_breaks(&self, corner: &Corner, time: usize) -> Result<bool> {
        let (system, count) = (self.system, self.system.domain.variables.len());
        let is_initial = |own: &Placed| {
            own.rows.iter().all(|row| row[count + time] != 0.0) && !own.tree.uses_normal()
        };
        let starts = Vec::from_iter(
            (0..system.fields.len())
                .map(|n| self.giving(n).map(|own| own.0).find(|own| is_initial(own))),
        );
        if !starts.iter().flatten().any(|own| corner.lies_at(time, own.rows[0][time])) {
            return Ok(false);
        }
        let outputs = |columns: &[Tensor]| {
            let (rows, mut all) = (Tensor::concat(columns, 1), Vec::new());
            for start in &starts {
                let at = |level: f64| match start {
                    Some(own) => Ok(record(
                        system,
                        &|own| Ok(levels(system, level, own)),
                        &guesses(system),
                        &[],
                        [own.tree],
                        &rows,
                    )?
                    .swap_remove(0)),
                    None => Ok::<_, tritonia_core::Error>(&columns[0] * 0.0 + level),
                };
                all.push(at(0.0)? / (at(0.0)? - at(1.0)?));
            }
            Ok(Tensor::concat(&all, 1))
        };
        for own in self
            .all
            .iter()
            .filter(|own| !is_initial(own) && own.tree.order_by(time).unwrap_or(0) == 0)
        {
            let is_given = (0..starts.len())
                .all(|n| starts[n].is_some() || own.tree.order_in(n, None).is_none());
            // A periodic condition holds in the opposite corner too.
            let corner = &if own.tree.is_nonlocal() {
                corner.facing(&own.rows[0], time)
            } else {
                corner.clone()
            };
            let near = Vec::from_iter(
                PLACES
                    .into_iter()
                    .flat_map(|share| own.rows_in(system, corner, share).into_iter().take(1)),
            );
            let Some(first) = near.first().filter(|_| is_given && own.block.filter.is_none())
            else {
                continue;
            };
            let inner = starts.iter().flatten().flat_map(|start| start.rows.iter().take(64));
            let rows = near
                .iter()
                .cloned()
                .chain(inner.map(|row| [&row[..count], &first[count..]].concat()));
            let values = with_outputs(
                system,
                &outputs,
                std::slice::from_ref(own.tree),
                &Vec::from_iter(rows),
            )?;
            let [there, elsewhere] = <[_; 2]>::from(values[0].split_at(near.len()))
                .map(|own| span(own.iter().map(|x| x.abs()))[1]);
            if there > LEAST_CONFLICT * elsewhere {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
