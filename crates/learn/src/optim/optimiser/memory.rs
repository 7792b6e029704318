//! What the optimiser remembers of each parameter.

use tritonia_core::internal::{are_alike, bytes_mut, on_the_host};
use tritonia_core::{Result, Tensor, ensure};

use crate::nn::Module;
use crate::optim::Rule;

pub(super) struct ParameterState {
    pub path: String,
    /// Behind the optimiser's own count, if the parameter has been frozen for a while.
    pub updates: u64,
    pub slots: Vec<Tensor>,
}

/// Those of the latest step's trainable parameters come first, in the order of the model's visit, so
/// that the next step need not look them up.
#[derive(Default)]
pub(super) struct Memory(pub Vec<ParameterState>);

impl Memory {
    /// Puts the states of the trainable parameters first, with the first state of `rule` for a new one.
    /// Gives whether they were there already.
    pub fn line_up(&mut self, model: &impl Module, rule: &dyn Rule) -> Result<bool> {
        let (mut position, mut outcome) = (0, Ok(true));
        model.visit(&mut |path, param| {
            if param.is_trainable()
                && let Ok(were_there) = outcome
            {
                let was_there = self.put_at(position, path, param.value(), rule);
                outcome = was_there.map(|was_there| was_there && were_there);
                position += 1;
            }
        });
        outcome
    }

    fn put_at(
        &mut self,
        position: usize,
        path: &str,
        value: &Tensor,
        rule: &dyn Rule,
    ) -> Result<bool> {
        let found = self.0[position..].iter().position(|state| state.path == path);
        match found {
            Some(0) => {}
            Some(distance) => self.0[position..=position + distance].rotate_right(1),
            None => {
                let zeros = || (0..rule.slots()).map(|_| zeros_like(value)).collect();
                let slots = on_the_host(|| rule.first_state(value)).map_or_else(zeros, Ok)?;
                self.0.insert(position, ParameterState { path: path.into(), updates: 0, slots });
            }
        }
        ensure!(
            self.0[position]
                .slots
                .iter()
                .take(rule.slots_like_parameter())
                .all(|slot| are_alike(slot, value)),
            "parameter `{path}` has changed its shape or type since its last step: \
             use a new optimiser"
        );
        Ok(found == Some(0))
    }

    /// Drops what [`Memory::line_up`] has added for a step that then failed.
    pub fn drop_unused(&mut self) {
        self.0.retain(|state| state.updates > 0);
    }
}

fn zeros_like(value: &Tensor) -> Result<Tensor> {
    let mut zeros = value.clone();
    bytes_mut(&mut zeros)?.fill(0);
    Ok(zeros)
}
