//! Whether a model's predictions and their derivatives are those of training or of inference.

use tritonia::nn::Context;
use tritonia_core::bail;

use crate::call::{Status, guarded};
use crate::model::{MODELS, Model, State};
use crate::statistics::are_unset;

/// No dropout, and stored statistics, which the calls in this mode do not move.
pub const TRITONIA_INFERENCE: i32 = 1;
/// Dropout, whose draws are the same until the optimiser's next step, and each batch's own statistics.
pub const TRITONIA_TRAINING: i32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Inference, but running statistics follow the batches that the caller trains on.
    Unstated,
    Inference,
    Training,
}

impl State {
    /// Whether predictions use running statistics that have seen no batch yet. They are then not
    /// normalised at all, so the first batch must replace the statistics, not move them by the
    /// momentum.
    pub fn awaits_statistics(&self) -> bool {
        self.mode == Mode::Unstated && are_unset(&self.program)
    }

    /// For one call of the model.
    pub fn context(&self) -> Context {
        if self.mode == Mode::Training { self.training.context() } else { Context::inference() }
    }
}

/// Sets how `tritonia_predict`, `tritonia_vjp`, `tritonia_jvp` and `tritonia_jacobian` run the model:
/// `TRITONIA_TRAINING` or `TRITONIA_INFERENCE`.
///
/// Until it is called, they run it in inference, but `tritonia_apply_gradient` moves running
/// statistics as in training. If those have seen no batch yet, it sets them and takes no step.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_model_set_mode(model: *mut Model, mode: i32) -> Status {
    guarded(|| {
        let mode = match mode {
            TRITONIA_INFERENCE => Mode::Inference,
            TRITONIA_TRAINING => Mode::Training,
            _ => bail!(Argument: "{mode} is not a mode"),
        };
        MODELS.get(model)?.change(|state| {
            state.mode = mode;
            Ok(())
        })
    })
}
