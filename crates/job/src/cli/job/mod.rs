//! The job file. All of it is checked before any data is read.

mod data;
mod design;
mod graph_data;
mod pde;
mod source;

use std::path::Path;

pub use data::{DataPlan, Datasets};
pub use design::DesignPlan;
use model::InputNames;
pub use model::{Loaded, ModelPlan};
use optimiser::Span;
pub use optimiser::{Length, Stage};
use table::Table;
pub use training::TrainingPlan;
use tree::Node;
use tritonia_core::{DType, Result};
use tritonia_io::files;

use super::pde::PdePlan;
use super::potential::PotentialPlan;
use crate::{loss, model, optimiser, table, training, tree};

pub enum Job {
    Model(Box<Common>, Task),
    Potential(Box<PotentialPlan>),
    Pde(Box<PdePlan>),
}

/// What every job has that names its model.
pub struct Common {
    pub dtype: Option<DType>,
    pub seed: u64,
    pub model: ModelPlan,
    pub stages: Vec<Stage>,
}

pub enum Task {
    Fit(Box<DataPlan>, Box<TrainingPlan>),
    Design(Box<DesignPlan>),
}

impl Job {
    /// Reads a job file, changed by each `KEY=VALUE` of `settings`.
    pub fn read(path: &Path, settings: &[String]) -> Result<Self> {
        Self::parse(&files::read_text(path)?, path, settings)
    }

    /// The same for the text of the file at `path`.
    pub fn parse(text: &str, path: &Path, settings: &[String]) -> Result<Self> {
        let mut root = Node::parse(text, &path.display().to_string())?;
        settings.iter().try_for_each(|setting| root.set(setting))?;
        root.table(|table| Self::from_table(table, path.parent().unwrap_or(path)))
    }

    /// Paths are relative to `folder`.
    fn from_table(table: &Table, folder: &Path) -> Result<Self> {
        table.only(&[
            "dtype",
            "seed",
            "data",
            "model",
            "train",
            "optimiser",
            "inverse_design",
            "potential",
            "pde",
        ])?;
        let dtype = table
            .child("dtype")
            .map(|node| node.choose(&[("f32", DType::F32), ("f64", DType::F64)]).copied());
        if table.child("potential").is_some() {
            let plan = PotentialPlan::read(table, dtype.transpose()?, folder)?;
            return Ok(Self::Potential(Box::new(plan)));
        }
        if let Some(node) = table.child("pde") {
            return Ok(Self::Pde(Box::new(pde::read(table, node, dtype.transpose()?, folder)?)));
        }
        let (task, inputs) = match table.child("inverse_design") {
            Some(design) => {
                table.exclude(&["data", "train"], "with `inverse_design`")?;
                (
                    Task::Design(Box::new(
                        design.table(|design| DesignPlan::read(design, folder))?,
                    )),
                    None,
                )
            }
            None => {
                let data =
                    table.required_child("data")?.table(|data| DataPlan::read(data, folder))?;
                let training = table
                    .section("train", |train| TrainingPlan::read(train, data.targets.len()))?;
                let inputs = InputNames {
                    names: data.input_names(),
                    is_graph: data.graph_notes().is_some(),
                };
                (Task::Fit(Box::new(data), Box::new(training)), Some(inputs))
            }
        };
        let model = table.required_child("model")?;
        let seed = table.get_or("seed", 0)?;
        let common = Common {
            dtype: dtype.transpose()?,
            seed,
            model: model.table(|model| ModelPlan::read(model, inputs.as_ref(), folder))?,
            stages: Stage::list(table.child("optimiser"), task.span(), seed)?,
        };
        Ok(Self::Model(Box::new(common), task))
    }
}

impl Task {
    fn span(&self) -> Span {
        match self {
            Self::Fit(_, plan) => plan.span(),
            Self::Design(plan) => Span { key: "steps", given: plan.steps, default: None },
        }
    }
}
