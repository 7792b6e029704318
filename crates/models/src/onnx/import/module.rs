//! A program from the graphs of a PyTorch module, whose state the caller holds and so need not be
//! guessed from the initialisers.

use std::cell::Cell;
use std::sync::Arc;

use tritonia_core::{Result, ensure};
use tritonia_learn::nn::Param;

use super::interpreter::Interpreter;
use super::ops::TORCH_DOMAIN;
use super::source::Retraced;
use super::{decode, drop_metadata, may_decide_shapes, names};
use crate::program::Body;
use crate::{Input, Program};

/// Encoded ONNX models, which read the state by its paths and do not declare it.
pub struct ModuleGraphs {
    /// What the module computes in evaluation.
    pub inference: Vec<u8>,
    /// What it computes in training, if that differs: the same outputs, and then new values for the
    /// buffers at these positions in the state.
    pub training: Option<(Vec<u8>, Vec<usize>)>,
}

impl ModuleGraphs {
    /// A program that follows the mode of each call.
    pub fn program(
        self,
        inputs: &[Input],
        outputs: Vec<String>,
        state: Vec<(String, Param)>,
    ) -> Result<Program> {
        let mut may_be_stored = self.training.is_none();
        let mut resolved = |bytes| {
            let mut model = decode(bytes)?;
            drop_metadata(&mut model)?;
            may_be_stored &= model.opset_import.iter().all(|opset| opset.domain != TORCH_DOMAIN);
            Retraced::new(&model, names(&state))
        };
        let inference = Arc::new(resolved(self.inference)?);
        let (training, updated) = self.training.unzip();
        let (training, updated) =
            (training.map(resolved).transpose()?, updated.unwrap_or_default());
        let body = Body::Source(inference.clone());
        let retraced = Program::new(inputs.to_vec(), outputs.clone(), state, body)?;

        let unsupported = Cell::new(false);
        let recorded = Program::trace_with(&retraced, inputs, |program, inputs, cx| {
            let state = Vec::from_iter(program.state().map(|(_, param)| param));
            let mut run = |source: &Retraced| {
                Interpreter::once(state.clone(), cx, &unsupported).evaluate(source.graph(), inputs)
            };
            let predicted = run(&inference)?;
            let Some(training) = &training else { return Ok(predicted) };
            let mut trained = run(training)?;
            ensure!(
                trained.len() == predicted.len() + updated.len()
                    && updated.iter().all(|&position| position < state.len()),
                "the graph for training does not fit that for inference"
            );
            for (&position, value) in updated.iter().zip(trained.split_off(predicted.len())) {
                cx.update(state[position], value);
            }
            trained
                .into_iter()
                .zip(predicted)
                .map(|(a, b)| cx.by_mode(|_| Ok(a), |_| Ok(b)))
                .collect()
        });
        match recorded {
            Ok(program) => program.name_outputs(outputs),
            Err(_)
                if may_be_stored && !unsupported.get() && inputs.iter().any(may_decide_shapes) =>
            {
                Ok(retraced)
            }
            Err(error) => Err(error),
        }
    }
}
