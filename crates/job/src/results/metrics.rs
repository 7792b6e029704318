//! The named figures that a run ends with.

use std::fmt::{self, Display};

use tritonia_learn::optim::Stall;
use tritonia_learn::train::Ending;

use crate::settings::Value;

/// What `metrics.json` holds, in the order in which `Display` prints it: counts, numbers and words.
///
/// ```
/// let mut metrics = tritonia::job::Metrics::default();
/// metrics.push("loss", 0.25);
/// assert_eq!((metrics.get("loss"), metrics.to_string()), (Some(0.25), "loss  0.2500".into()));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Metrics(Vec<(String, Value)>);

impl Metrics {
    /// The count or the number with this name.
    pub fn get(&self, name: &str) -> Option<f64> {
        match *self.value(name)? {
            Value::Integer(count) => Some(count as f64),
            Value::Float(number) => Some(number),
            _ => None,
        }
    }

    /// The words with this name, such as those of `faults`.
    pub fn text(&self, name: &str) -> Option<&str> {
        if let Value::Text(text) = self.value(name)? { Some(text) } else { None }
    }

    fn value(&self, name: &str) -> Option<&Value> {
        self.0.iter().rfind(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// Each name and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Adds a number, a flag or words at the end.
    pub fn push(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        self.0.push((name.into(), value.into()));
    }

    /// Adds all of `others` at the end.
    pub fn append(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    /// One JSON object, in which a number that is not finite is `null`.
    pub fn to_json(&self) -> String {
        let object: serde_json::Value = self.iter().map(|(name, own)| (name, json(own))).collect();
        format!("{object:#}")
    }

    /// Those that say why a run ended.
    pub(crate) fn of_ending(ending: Ending, stall: Option<Stall>) -> Self {
        let mut metrics = Self::default();
        metrics.push("ending", ending.name());
        if let Some(stall) = stall {
            metrics.push("stall", stall.to_string());
        }
        metrics
    }
}

fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Text(text) => text.as_str().into(),
        Value::Integer(count) => (*count).into(),
        Value::Float(number) => (*number).into(),
        Value::Flag(flag) => (*flag).into(),
        _ => serde_json::Value::Null,
    }
}

impl Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: &Value| match value {
            Value::Text(text) => text.clone(),
            Value::Float(number) if !number.is_finite() => "not finite".into(),
            Value::Float(number) if (0.1..1e4).contains(&number.abs()) => format!("{number:.4}"),
            Value::Float(number) => format!("{number:.3e}"),
            _ => json(value).to_string(),
        };
        let width = self.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        let lines = self.iter().map(|(name, value)| format!("{name:width$}  {}", shown(value)));
        f.write_str(&Vec::from_iter(lines).join("\n"))
    }
}
