//! The progress bar.

use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::train::Throttle;
use crate::train::callback::Position;

const TEMPLATE: &str = "{prefix} {bar:24} {percent:>3}% {wide_msg}";
const TICKS: u64 = 1000;

/// Draws on standard error if that is a terminal, and clears its line when dropped.
pub(super) struct Bar {
    bar: ProgressBar,
    redraws: Throttle,
}

impl Bar {
    pub fn new(wanted: bool) -> Self {
        let bar = if wanted { ProgressBar::new(TICKS) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, redraws: Throttle::new(Duration::from_millis(100)) }
    }

    /// Whether to draw now. Most steps are spared making the text.
    pub fn is_due(&mut self) -> bool {
        !self.bar.is_hidden() && self.redraws.due()
    }

    pub fn draw(&self, label: String, position: Position, summary: &str) {
        let left = position.time_left().map(|left| format!("{:#}", HumanDuration(left)));
        self.bar.set_prefix(label);
        self.bar.set_position((position.fraction() * TICKS as f64) as u64);
        self.bar.set_message(format!("{:>3} left  {summary}", left.as_deref().unwrap_or("?")));
    }
}
