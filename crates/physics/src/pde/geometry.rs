//! A domain, as expressions see it.

use tritonia_core::{Result, Tensor};

use super::domain::{Domain, Nodes, Variable};
use super::expression::{Geometry, Rule};

/// How many more nodes an integral over all variables gets, being computed once for all points.
const SHARED: f64 = 3.0;
/// How many more along each variable show the error of an integral.
const FINER: f64 = 1.4;

impl Geometry for Domain {
    fn steps(&self) -> Vec<f64> {
        self.variables.iter().map(Variable::step).collect()
    }

    fn rule(&self, axes: &[usize], part: Option<&str>) -> Result<Rule> {
        let count = self.variables.len();
        part.map(|part| self.check_part(&part.into(), false)).transpose()?;
        let fineness = if axes.len() == count && count <= 1 + usize::from(part.is_some()) {
            SHARED
        } else {
            1.0
        };
        let nodes = |fineness: f64| -> Result<_> {
            let all: Nodes = match part {
                Some(part) => {
                    self.surface_nodes(part, (0..count).find(|n| !axes.contains(n)), fineness)?
                }
                None => self.volume_nodes(axes, fineness)?,
            };
            tritonia_core::ensure!(!all.is_empty(), "the domain is empty");
            let (rows, weights): (Vec<_>, Vec<_>) = all.into_iter().unzip();
            Ok([
                Tensor::new(&rows.concat(), [rows.len(), rows[0].len()])?,
                Tensor::vector(&weights),
            ])
        };
        Ok(Rule { axes: axes.into(), nodes: nodes(fineness)?, finer: nodes(FINER * fineness)? })
    }
}
