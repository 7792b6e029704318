//! The training loop, and its parts for loops written by hand.

mod callback;
mod checkpoint;
#[doc(hidden)]
pub mod driver;
mod early_stopping;
mod history;
mod inverse;
mod outcome;
mod preprocess;
mod ranks;
mod stop;
mod tensorboard;
mod trainer;

pub use callback::{Callback, Progress};
pub use checkpoint::Checkpoint;
pub use early_stopping::EarlyStopping;
pub use history::{CsvLog, History};
pub use inverse::{Design, InverseDesign};
pub use outcome::{Ending, Outcome};
pub use preprocess::Fitted;
pub use preprocess::{Preprocessed, Preprocessing, Scaling};
pub use ranks::Communicator;
#[cfg(feature = "mpi")]
pub use ranks::Mpi;
pub use ranks::Ranks;
pub use stop::Stop;
pub use tensorboard::TensorBoard;
pub use trainer::{Evaluation, Stepper, Trainer};

use std::time::{Duration, Instant};

use tritonia_core::Error;

/// Places an error at the input, output or target with this index. Messages count those from 1.
fn numbered(what: &str, index: usize) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("{what} {}", index + 1))
}

/// Lets something that is too slow for every step happen now and then.
#[derive(Clone, Debug)]
pub(crate) struct Throttle {
    interval: Duration,
    last: Option<Instant>,
}

impl Throttle {
    /// Is due at once, and then after each `interval`.
    pub fn new(interval: Duration) -> Self {
        Self { interval, last: None }
    }

    pub fn due(&mut self) -> bool {
        let due = self.last.is_none_or(|last| last.elapsed() >= self.interval);
        if due {
            self.last = Some(Instant::now());
        }
        due
    }
}
