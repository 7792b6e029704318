//! The variables of a target, which are the positions of its axis 1, and a metric of one alone.

use tritonia_core::{Result, Tensor, checked};
use tritonia_io::formats::column_names::stem;
use tritonia_learn::loss::targets::spread;
use tritonia_learn::metric::Metric;

/// More positions than this, without names, are taken for the cells of a grid.
const MOST_UNNAMED: usize = 8;

/// The name of each variable of a `target`, with any unit. One name may stand for all of it.
pub fn variable_names(output: &str, known: Vec<String>, target: &Tensor) -> Vec<String> {
    match target.shape().get(1).copied().unwrap_or(1) {
        channels if known.len() == channels || known.len() == 1 => known,
        channels @ 2..=MOST_UNNAMED => (0..channels).map(|at| format!("{output}_{at}")).collect(),
        _ => vec![output.into()],
    }
}

/// A name as a part of a key: without its unit, and in lower case with `_` for blanks and marks.
pub fn as_key(name: &str) -> String {
    stem(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_")
}

pub struct OfVariable {
    pub metric: Box<dyn Metric>,
    pub position: usize,
    pub name: String,
}

impl Metric for OfVariable {
    fn name(&self) -> &str {
        &self.name
    }

    fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let own = |x: &Tensor| x.slice(1, self.position as isize..self.position as isize + 1);
        checked(|| self.metric.totals(&own(prediction), &own(target), &own(&spread(mask, target)?)))
    }

    fn value(&self, totals: &[f64]) -> f64 {
        self.metric.value(totals)
    }

    fn higher_is_better(&self) -> bool {
        self.metric.higher_is_better()
    }

    fn is_pure(&self) -> bool {
        self.metric.is_pure()
    }
}
