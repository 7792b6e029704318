//! Reading a job: its tree of values, and the tables that several kinds of job share.

mod held_out;
mod layer_options;
mod layers;
mod loss;
mod model;
mod optimiser;
mod section;
mod training;
mod tree;
mod value;

pub use held_out::{HeldOut, WITHOUT_SHARE};
pub use layers::{has_graph_layer, layer};
pub use loss::{TargetUse, WeightedLoss, metric};
pub use model::{InputNames, Layered, Loaded, ModelSettings, ModelSource};
pub use optimiser::{Length, Span, Stage};
pub(crate) use section::options;
pub use section::{Count, Kind, Read, Section, Size};
pub use training::TrainingSettings;
pub use tree::{Content, Entry};
pub use value::Value;

use std::path::Path;

use tritonia_core::{DType, Result};

/// What every job has that names its model.
pub struct Common {
    pub dtype: Option<DType>,
    pub seed: u64,
    pub model: ModelSettings,
    pub stages: Vec<Stage>,
}

impl Common {
    /// `inputs` names the inputs of the data, without which there can be no layers.
    pub fn read(
        job: &Section,
        inputs: Option<&InputNames>,
        span: Span,
        folder: &Path,
    ) -> Result<Self> {
        let (model, seed) = (job.required_child("model")?, job.get_or("seed", 0)?);
        Ok(Self {
            dtype: float_type(job)?,
            seed,
            model: model.table_or("file", |model| ModelSettings::read(model, inputs, folder))?,
            stages: Stage::list(job.child("optimiser"), span, seed)?,
        })
    }
}

/// The job's `dtype`, if it names one.
pub fn float_type(job: &Section) -> Result<Option<DType>> {
    job.choice("dtype", &[("f32", DType::F32), ("f64", DType::F64)])
}
