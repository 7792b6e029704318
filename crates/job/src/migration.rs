//! How a job is read if it resumes a run that began under an earlier checkpoint format.
//!
//! Such a run goes on bit for bit only if its job means what it meant then. Its checkpoints keep
//! their version, so this holds until it ends.

use std::path::Path;

use tritonia_learn::train::Checkpoint;

/// What version 1 did differently, unless it says otherwise. The default is today's reading.
#[derive(Clone, Copy, Default)]
pub struct Migration {
    /// Copies of one weight in an ONNX file trained separately.
    pub unties_weights: bool,
    /// `per_volume` divided a LOCPOT or an ELFCAR too.
    pub divides_any_grid: bool,
    /// A saved model's columns were not followed, and the job's scalings went around its own.
    pub ignores_model_notes: bool,
    /// No frame had a weight, or stood for an isolated atom.
    pub reads_frames_alike: bool,
    /// A potential's offsets were neither fitted again nor added to by given ones.
    pub keeps_offsets: bool,
    /// In versions 1 and 2, a PDE without an optimiser took 2000 steps of Broyden's method.
    pub steps_by_broyden: bool,
    /// In versions 1 and 2, a potential without an optimiser had Adam, and nothing else was chosen for it.
    pub steps_by_adam: bool,
    /// A potential had no repulsive core, and repeated frames were split as any others.
    pub lacks_safeguards: bool,
}

impl Migration {
    /// For a run that resumes from `checkpoint`. A damaged one is left for the driver to report.
    pub fn for_checkpoint(checkpoint: &Path) -> Self {
        let (version, rule) = Checkpoint::version_and_rule_at(checkpoint).unwrap_or_default();
        let is_version_1 = version == 1;
        Self {
            unties_weights: is_version_1,
            divides_any_grid: is_version_1,
            ignores_model_notes: is_version_1,
            reads_frames_alike: is_version_1,
            keeps_offsets: is_version_1,
            steps_by_broyden: rule == "broyden",
            steps_by_adam: rule == "adam",
            lacks_safeguards: is_version_1,
        }
    }
}
