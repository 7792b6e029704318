//! Compares a solution with a known one.

use tritonia_core::{DType, Result, Tensor, ensure};
use tritonia_physics::pde::{Solution, Solver, Text};

use super::columns::Samples;
use crate::results::Metrics;

/// How many points formulas are compared at.
const POINTS: usize = 20_000;

pub enum Reference {
    /// A field or a definition, and what it should equal.
    Formulas(Vec<(Text, Text)>),
    Samples(Vec<Samples>),
}

/// The reference for one quantity, and the solution's errors at its points.
pub struct Comparison {
    pub exact: Samples,
    pub errors: Vec<f64>,
}

/// An expression at `[points, variables]`.
pub fn values(solution: &Solution, expression: &Text, points: &Tensor) -> Result<Vec<f64>> {
    let values = solution.evaluate([expression.clone()], points)?;
    ensure!(values.shape()[1] == 1, "`{expression}` is complex or a vector: name one of its parts");
    values.cast(DType::F64).to_vec()
}

impl Reference {
    /// A file is compared at its own points, and a formula at `points`.
    pub fn compare(&self, solution: &Solution, points: &Tensor) -> Result<Vec<Comparison>> {
        let compared = |quantity: &Text, exact: Samples| {
            let found = values(solution, quantity, &exact.points)?;
            let errors = found.iter().zip(&exact.values).map(|(found, exact)| found - exact);
            Ok(Comparison { errors: errors.collect(), exact })
        };
        let of_formula = |(name, formula): &(Text, Text)| {
            let (quantity, values) = (name.as_str().into(), values(solution, formula, points)?);
            compared(name, Samples { quantity, points: points.clone(), values })
        };
        match self {
            Self::Formulas(all) => {
                let mut parts = Vec::new();
                for (name, formula) in all {
                    let is_complex = solution.fields().contains(&format!("{}_im", name.as_str()));
                    let part = |part| {
                        [
                            format!("{}_{part}", name.as_str()),
                            format!("{part}({})", formula.as_str()),
                        ]
                        .map(Text::from)
                        .into()
                    };
                    parts.extend(if is_complex {
                        ["re", "im"].map(part).into()
                    } else {
                        vec![(name.clone(), formula.clone())]
                    });
                }
                parts.iter().map(of_formula).collect()
            }
            Self::Samples(all) => all
                .iter()
                .map(|exact| compared(&exact.quantity.as_str().into(), exact.clone()))
                .collect(),
        }
    }

    /// The errors of all quantities together, and of each if there are several.
    pub fn metrics(&self, solution: &Solution, solver: &Solver) -> Result<Metrics> {
        let all = self.compare(solution, &solver.sample(POINTS)?)?;
        let mut metrics = measures("", &all);
        for each in &all {
            let Samples { quantity, values, .. } = &each.exact;
            let is_finite = values.iter().all(|value| value.is_finite());
            ensure!(is_finite, "the reference for `{quantity}` is not finite all over the domain");
            if all.len() > 1 {
                metrics.append(measures(&format!("_{quantity}"), std::slice::from_ref(each)));
            }
        }
        Ok(metrics)
    }
}

fn measures(suffix: &str, all: &[Comparison]) -> Metrics {
    let errors = || all.iter().flat_map(|each| &each.errors);
    let exact = all.iter().flat_map(|each| &each.exact.values);
    let relative = errors().map(|x| x * x).sum::<f64>() / exact.map(|x| x * x).sum::<f64>();
    let largest = errors().map(|x| x.abs()).max_by(f64::total_cmp);
    let mut metrics = Metrics::default();
    metrics.push(format!("relative_l2{suffix}"), relative.sqrt());
    metrics.push(format!("max_error{suffix}"), largest.unwrap_or(f64::NAN));
    metrics
}
