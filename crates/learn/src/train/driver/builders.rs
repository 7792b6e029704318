//! The builder methods that every kind of run has.

/// For a type with a field `driver: Driver<$callbacks>`. As inherent methods, they need no import.
#[doc(hidden)]
#[macro_export]
macro_rules! driver_builders {
    ($callbacks:lifetime) => {
        /// Adds a callback, such as a `CsvLog`, a `TensorBoard` or a closure.
        #[must_use]
        pub fn callback(mut self, callback: impl $crate::train::Callback + $callbacks) -> Self {
            self.driver.callbacks.push(Box::new(callback));
            self
        }

        /// Ends the run between two steps, with a checkpoint, when `stop` or an earlier one is requested.
        #[must_use]
        pub fn stop(mut self, stop: $crate::train::Stop) -> Self {
            self.driver.stop.extend(stop);
            self
        }

        /// Keeps a checkpoint in this file: once a minute, and when the run ends or is stopped. Its
        /// folder is created if need be.
        #[must_use]
        pub fn checkpoint(mut self, path: impl Into<std::path::PathBuf>) -> Self {
            self.driver.checkpoint = Some(path.into());
            self
        }

        /// Writes the checkpoint after every so many steps, instead of once a minute.
        #[must_use]
        pub fn checkpoint_every(mut self, steps: u64) -> Self {
            self.driver.checkpoint_every = Some(steps);
            self
        }

        /// Whether to go on, bit for bit, from the checkpoint if there is one. One from another
        /// model, data set or problem, seed or optimiser is refused. The default is false.
        #[must_use]
        pub fn resume(mut self, resume: bool) -> Self {
            self.driver.resume = resume;
            self
        }

        /// Whether to draw a progress bar on standard error, if that is a terminal. The default is
        /// true.
        #[must_use]
        pub fn progress_bar(mut self, progress_bar: bool) -> Self {
            self.driver.hides_progress = !progress_bar;
            self
        }

        /// Runs together with the other ranks of `communicator`, to the same result up to rounding.
        ///
        /// Every rank must make the same calls with the same settings, and only rank 0 writes
        /// files. A stop or an error on any rank ends the run on all.
        #[must_use]
        pub fn communicator(
            self,
            communicator: impl $crate::train::Communicator + 'static,
        ) -> Self {
            self.ranks(&$crate::train::Ranks::new(communicator))
        }

        #[doc(hidden)]
        pub fn ranks(mut self, ranks: &$crate::train::Ranks) -> Self {
            self.driver.ranks = ranks.clone();
            self
        }
    };
}
