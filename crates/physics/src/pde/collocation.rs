//! The points and weights that the loss is a sum over.

use std::borrow::Cow;

use tritonia_core::internal::elements;
use tritonia_core::{DType, Result, Tensor, compile};
use tritonia_learn::train::Ranks;

use super::expression::Tree;
use super::network::Network;
use super::system::{Group, System};

/// All that changes about the loss during a run, apart from the parameters.
#[derive(Clone, Debug)]
pub(super) struct Collocation {
    /// One for each group.
    pub sets: Vec<PointSet>,
    /// A factor for each term.
    pub weights: Vec<f64>,
}

/// A matrix of f64. Each row is the variables, what is given with the point, and last its weight
/// in the group's mean. The loss is a sum over rows, so any split of them splits the loss.
#[derive(Clone, Debug)]
pub(super) struct PointSet(pub Tensor);

impl PointSet {
    /// Each part has the same share of the mean, which its points share equally.
    pub fn new(parts: &[Vec<Vec<f64>>]) -> Result<Self> {
        let mut all = Vec::new();
        for rows in parts {
            let weight = 1.0 / (rows.len() * parts.len()) as f64;
            for row in rows {
                all.extend_from_slice(row);
                all.push(weight);
            }
        }
        Tensor::new(&all, [parts.iter().map(Vec::len).sum(), parts[0][0].len() + 1]).map(Self)
    }

    /// The number of columns before the weight.
    pub fn width(&self) -> usize {
        self.0.shape()[1] - 1
    }

    pub fn rows(&self) -> Result<impl ExactSizeIterator<Item = &[f64]>> {
        Ok(elements::<f64>(&self.0)?.chunks(self.width() + 1))
    }

    /// This rank's rows. One that has none gets the first, with no weight.
    pub fn own_rows(&self, ranks: &Ranks) -> Result<Cow<'_, [f64]>> {
        let (all, width) = (elements::<f64>(&self.0)?, self.width());
        let own = ranks.share(all.len() / (width + 1));
        Ok(if own.is_empty() {
            [&all[..width], &[0.0]].concat().into()
        } else {
            all[own.start * (width + 1)..own.end * (width + 1)].into()
        })
    }

    /// The same as a set.
    pub fn share(&self, ranks: &Ranks) -> Result<Self> {
        let (rows, columns) = (self.own_rows(ranks)?, self.width() + 1);
        Tensor::new(&rows, [rows.len() / columns, columns]).map(Self)
    }

    /// Multiplies each row's weight by a function of the row.
    pub fn reweighted(&self, factor: impl Fn(&[f64]) -> f64) -> Result<Self> {
        let (mut all, width) = (self.0.to_vec::<f64>()?, self.width());
        all.chunks_mut(width + 1).for_each(|row| row[width] *= factor(row));
        Tensor::new(&all, self.0.shape()).map(Self)
    }

    /// The value of each tree at each point.
    pub fn values<'t>(
        &self,
        network: &Network,
        system: &System,
        trees: impl IntoIterator<Item = &'t Tree>,
    ) -> Result<Vec<Vec<f64>>> {
        read(|| network.columns(system, trees, &self.0, self.width()))
    }

    /// The residual of each term at each point, which must be finite.
    pub fn residuals(
        &self,
        network: &Network,
        system: &System,
        group: &Group,
    ) -> Result<Vec<Vec<f64>>> {
        let residuals =
            self.values(network, system, group.terms.iter().map(|term| &term.residual))?;
        for (term, values) in group.terms.iter().zip(&residuals) {
            if let Some((row, value)) =
                self.rows()?.zip(values).find(|(_, value)| !value.is_finite())
            {
                return Err(term.not_finite(*value, &system.domain.describe(row)));
            }
        }
        Ok(residuals)
    }
}

/// Computes the columns that `record` gives.
pub(super) fn read(record: impl FnOnce() -> Result<Vec<Tensor>>) -> Result<Vec<Vec<f64>>> {
    let columns = compile(|| Ok(record()?.iter().map(|x| x.cast(DType::F64)).collect::<Vec<_>>()))?;
    columns.iter().map(Tensor::to_vec).collect()
}
