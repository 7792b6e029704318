//! Lets a resumed run treat its data and its offsets as it did when it began.
//!
//! A run that weighs frames, pins lone atoms or fits a trained potential's offsets keeps the offsets
//! in its checkpoint. One whose checkpoint has none did nothing of that, and goes on without.

use crate::cli::results::CHECKPOINT;
use crate::cli::train::Destination;
use crate::formats::tensor_file::TensorFile;
use crate::nn::{Context, Model, Module, Param};
use crate::physics::atoms::Potential;
use crate::{Result, Tensor};

const OFFSETS: &str = "offsets";

/// Whether the run goes on from a checkpoint without offsets. The trainer reports one that is damaged.
pub fn began_plainly(destination: &Destination) -> bool {
    let lacks = |file: TensorFile| !file.tensors.contains_key(&format!("model/{OFFSETS}"));
    // Not through `files`, which would take the run's own checkpoint for an input that it replaces.
    let bytes = || std::fs::read(destination.folder.join(CHECKPOINT));
    destination.resume && bytes().is_ok_and(|bytes| TensorFile::decode(&bytes).is_ok_and(lacks))
}

/// A potential as the trainer sees it.
#[derive(Clone)]
pub struct InTraining {
    pub potential: Potential,
    offsets: Option<Param>,
}

impl InTraining {
    pub fn new(potential: Potential, keeps_offsets: bool) -> Self {
        let offsets = || Tensor::vector(&Vec::from_iter(potential.offsets().values().copied()));
        Self { offsets: keeps_offsets.then(|| Param::constant(offsets())), potential }
    }
}

impl Module for InTraining {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.potential.visit(visitor);
        if let Some(offsets) = &self.offsets {
            visitor(OFFSETS, offsets);
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.potential.visit_mut(visitor);
        if let Some(offsets) = &mut self.offsets {
            visitor(OFFSETS, offsets);
        }
    }
}

impl Model for InTraining {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        self.potential.call(inputs, cx)
    }
}
