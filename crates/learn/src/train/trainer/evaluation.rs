//! The figures of a model on a data set.

/// The loss and the metrics over a data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    pub(super) loss: f64,
    pub(super) metrics: Vec<(String, f64)>,
}

pub(super) const LOSS: &str = "loss";

impl Evaluation {
    /// The loss, as if the data were one batch.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// The value with this name: `loss`, or a metric's.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// The loss and then each metric, with their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        let metrics = self.metrics.iter().map(|(name, value)| (name.as_str(), *value));
        [(LOSS, self.loss)].into_iter().chain(metrics)
    }
}
