//! What a run of a job returns.

use std::fmt;
use std::path::{Path, PathBuf};

use tritonia_core::Tensor;
use tritonia_learn::train::{Ending, History};
use tritonia_models::Program;

use super::Metrics;
#[cfg(feature = "pictures")]
use crate::pictures::Chart;

/// The results of a job, however its run has ended. Look at [`Report::ending`] before using them.
///
/// The example of [`Job`](crate::Job) reads one.
#[derive(Clone)]
pub struct Report {
    pub(crate) ending: Ending,
    pub(crate) model: Program,
    pub(crate) metrics: Metrics,
    pub(crate) history: History,
    /// The best input, and the model's output there.
    pub(crate) design: Option<(Tensor, Tensor)>,
    pub(crate) notes: Vec<String>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) has_checkpoint: bool,
    pub(crate) stop_file: Option<PathBuf>,
    #[cfg(feature = "pictures")]
    pub(crate) charts: Vec<(&'static str, Chart)>,
}

impl Report {
    pub(crate) fn new(ending: Ending, model: Program, metrics: Metrics, history: &History) -> Self {
        Self {
            ending,
            model,
            metrics,
            history: history.clone(),
            design: None,
            notes: Vec::new(),
            folder: None,
            has_checkpoint: false,
            stop_file: None,
            #[cfg(feature = "pictures")]
            charts: Vec::new(),
        }
    }

    /// The verdict: why the run ended, and whether its result [is usable](Ending::is_usable).
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// The model as it is saved, with its scalings and what it knows of its data. That of an
    /// inverse design is the one that the job names.
    pub fn model(&self) -> &Program {
        &self.model
    }

    /// The final figures.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// The losses and metrics along the way.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// For an inverse design, the input with the lowest loss.
    pub fn design(&self) -> Option<&Tensor> {
        self.design.as_ref().map(|(input, _)| input)
    }

    /// For an inverse design, the model's first output at [`Report::design`].
    pub fn prediction(&self) -> Option<&Tensor> {
        self.design.as_ref().map(|(_, output)| output)
    }

    /// What the user should know: what the frames hold, which weights stay fixed, where results are.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Where this rank has written the results. A failed run that was to replace another lies in
    /// a folder within the one that was named.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Whether there is a checkpoint to resume from.
    pub fn has_checkpoint(&self) -> bool {
        self.has_checkpoint
    }

    /// The file, such as a `STOPCAR`, that has asked the run to stop.
    pub fn stop_file(&self) -> Option<&Path> {
        self.stop_file.as_deref()
    }

    /// Draws the history, for a PDE the fields, the residuals and the errors, and for a potential
    /// the parity plots and the dimers. Only the first rank has any.
    #[cfg(feature = "pictures")]
    pub fn pictures(&self) -> tritonia_core::Result<Vec<Picture>> {
        self.charts.iter().map(|(name, chart)| Ok(Picture { name, png: chart.png()? })).collect()
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ending, metrics, notes, .. } = self;
        let mut report = f.debug_struct("Report");
        report.field("ending", ending).field("metrics", metrics).field("notes", notes);
        report.finish_non_exhaustive()
    }
}

/// One of [`Report::pictures`].
#[cfg(feature = "pictures")]
#[derive(Clone, Debug)]
pub struct Picture {
    name: &'static str,
    png: Vec<u8>,
}

#[cfg(feature = "pictures")]
impl Picture {
    /// Its name in a run's folder, such as `history.png`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The bytes of that file.
    pub fn png(&self) -> &[u8] {
        &self.png
    }
}
