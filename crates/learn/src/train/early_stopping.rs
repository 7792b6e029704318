//! Stopping when a measure no longer improves.

use super::History;

/// Ends a run when a column of the history has not improved for some epochs.
#[derive(Clone, Debug)]
pub struct EarlyStopping {
    patience: usize,
    min_change: f64,
    highest_rate: f64,
    pub(super) monitor: Option<String>,
    pub(super) restore_best: bool,
}

impl EarlyStopping {
    /// Stops after `patience` epochs in a row without a new best, and restores the best weights.
    pub fn new(patience: usize) -> Self {
        Self {
            patience,
            min_change: 0.0,
            highest_rate: f64::INFINITY,
            monitor: None,
            restore_best: true,
        }
    }

    tritonia_core::setters! {
        /// The column to watch, such as `validation_accuracy`. The default is `validation_loss`, or
        /// without validation `loss`.
        pub fn monitor(column: &str) { monitor: Some(column.into()) }
        /// A new best must beat the old one by more than this. The default is 0.
        pub fn min_change(min_change: f64) { min_change }
        /// Whether the model gets the weights and running statistics of its best epoch back when the
        /// run ends, early or not.
        pub fn restore_best(restore_best: bool) { restore_best }
    }

    /// An epoch that ends above this learning rate is the best only until the next. Its weights are
    /// noisy, and a small validation set would pick a lucky one.
    #[doc(hidden)]
    #[must_use]
    pub fn below_rate(self, highest_rate: f64) -> Self {
        Self { highest_rate, ..self }
    }
}

/// Early stopping with its column settled.
pub(super) struct Monitor {
    pub rule: EarlyStopping,
    pub column: String,
    pub higher_is_better: bool,
}

impl Monitor {
    /// Whether the last row beats the row `best`. NaN never does.
    pub fn improved(&self, history: &History, best: Option<usize>) -> bool {
        let sign = if self.higher_is_better { -1.0 } else { 1.0 };
        let values = history.column(&self.column).unwrap_or_default();
        let rates = history.column("learning_rate").unwrap_or_default();
        let best =
            best.filter(|&row| rates.get(row).is_none_or(|&own| own <= self.rule.highest_rate));
        let to_beat =
            best.and_then(|row| values.get(row)).map_or(f64::INFINITY, |best| sign * best);
        values.last().is_some_and(|last| sign * last < to_beat - self.rule.min_change)
    }

    /// Patience starts afresh with a stage, which had `earlier` epochs before it.
    pub fn out_of_patience(&self, history: &History, best: Option<usize>, earlier: usize) -> bool {
        history.len() - best.map_or(0, |row| row + 1).max(earlier) >= self.rule.patience.max(1)
    }
}
