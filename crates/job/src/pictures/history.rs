//! The curves of a run's history.

use tritonia_learn::train::History;

use super::Chart;
use super::curves::{Curve, Panel};

const VALIDATION: &str = "validation_";

impl Chart {
    /// A panel for each measure, against the first of `counters` that the history has.
    pub fn of_history(history: &History, counters: &[&'static str]) -> Option<Self> {
        let (counter, counts) =
            counters.iter().find_map(|&name| Some((name, history.column(name)?)))?;
        let curve = |name, column: &str| {
            let points = counts.iter().zip(history.column(column)?);
            let points = points.filter(|(_, value)| value.is_finite());
            let points = points.map(|(&count, &value)| (count as u64, value)).collect();
            Some(Curve { name, points })
        };
        let is_drawn = |name: &&str| {
            let varies =
                || history.column(name).is_some_and(|all| all.iter().any(|&v| v != all[0]));
            !counters.contains(name)
                && !name.starts_with(VALIDATION)
                && (*name != "learning_rate" || varies())
        };
        let panel = |name: &str| {
            let curves =
                [curve("training", name), curve("validation", &format!("{VALIDATION}{name}"))];
            Panel {
                quantity: name.replace('_', " "),
                curves: curves.into_iter().flatten().collect(),
            }
        };
        let mut names: Vec<_> = history.names().filter(is_drawn).collect();
        names.sort_by_key(|name| *name == "learning_rate");
        Some(Self::Curves(counter, names.into_iter().map(panel).collect()))
    }
}
