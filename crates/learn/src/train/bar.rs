//! The progress bar.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Throttle;

const TEMPLATE: &str = "{prefix} {bar:24} {percent:>3}% {eta:>3} left  {wide_msg}";

/// Draws on standard error if that is a terminal, and clears its line when dropped.
pub struct Bar {
    bar: ProgressBar,
    redraws: Throttle,
}

impl Bar {
    pub fn new(wanted: bool, done: u64, total: u64) -> Self {
        let bar = if wanted { ProgressBar::new(total) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = bar.with_style(style).with_position(done).with_finish(ProgressFinish::AndClear);
        // What an earlier process did says nothing about the speed of this one.
        bar.reset_eta();
        Self { bar, redraws: Throttle::new(Duration::from_millis(100)) }
    }

    /// `text` gives the words before and after the bar. It is called only if they will be shown.
    pub fn update(&mut self, done: u64, text: impl FnOnce() -> [String; 2]) {
        if !self.bar.is_hidden() && self.redraws.due() {
            let [before, after] = text();
            self.bar.set_prefix(before);
            self.bar.set_message(after);
            self.bar.set_position(done);
        }
    }
}
