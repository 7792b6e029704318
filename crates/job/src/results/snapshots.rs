//! The model of a run that is under way, in the form in which it would be saved.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use tritonia_core::{Error, Result};
use tritonia_learn::nn::Module;
use tritonia_learn::train::Progress;
use tritonia_models::Program;

/// What [`Progress::model`] has in common with the program that a job ends with.
#[derive(Clone, Copy)]
pub enum Trained {
    /// Its parameters, by path. It lacks the scalings.
    Parameters,
    /// What it computes, but not the paths.
    Function,
    Nothing,
}

/// Gives a callback the present model. [`Runner::snapshots`](crate::Runner::snapshots) makes one.
#[derive(Clone, Default)]
pub struct Snapshots(Arc<OnceLock<(Program, Trained)>>);

impl Snapshots {
    /// It keeps the first weights only if a host can ask for the model, since they cost memory.
    pub(crate) fn begin(&self, untrained: &Program, trained: Trained) {
        if Arc::strong_count(&self.0) > 1 {
            self.0.get_or_init(|| (untrained.clone(), trained));
        }
    }

    fn begun(&self) -> Result<&(Program, Trained)> {
        self.0.get().ok_or_else(|| Error::new("the job has not made its model yet"))
    }

    /// The model before the first step. A dry run makes it too.
    pub fn untrained(&self) -> Result<Program> {
        Ok(self.begun()?.0.clone())
    }

    /// The model as it is now.
    pub fn take(&self, progress: &mut Progress) -> Result<Program> {
        let ((untrained, trained), model) = (self.begun()?, progress.model());
        match trained {
            Trained::Parameters => {
                let (mut program, mut values) = (untrained.clone(), HashMap::new());
                model.visit(&mut |path, param| {
                    values.insert(path.to_owned(), param.value().clone());
                });
                program.visit_mut(&mut |path, param| {
                    if let Some(value) = values.remove(path) {
                        param.set(value);
                    }
                });
                Ok(program)
            }
            Trained::Function => Program::trace_with(&(), untrained.inputs(), |(), inputs, cx| {
                model.call(inputs, cx)
            }),
            Trained::Nothing => Ok(untrained.clone()),
        }
    }
}
