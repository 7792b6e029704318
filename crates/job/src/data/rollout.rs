//! Steps a model through the time of a window, feeding it its own predictions.

use tritonia_core::{DType, Result, Tensor};
use tritonia_learn::nn::{Context, Model, rollout};
use tritonia_learn::train::Fitted;

use crate::sources::Stepping;

/// Up to so many steps are all kept for the gradient. Longer rollouts compute most of them again.
const LONGEST_UNROLLED: usize = 8;

#[derive(Clone)]
pub struct Rollout {
    pub stepping: Stepping,
    pub steps: usize,
    /// For each input, whether it is the same at all times.
    pub are_shared: Vec<bool>,
    /// What the model's output lacks to be its input again, if it scales that itself.
    pub restoring: Option<Fitted>,
}

impl Rollout {
    /// The model's inputs in the step with this `number`, an i64 of rank 0.
    fn inputs_at(&self, window: &[Tensor], state: &Tensor, number: &Tensor) -> Vec<Tensor> {
        let steps = match self.stepping.history {
            1 => number.clone(),
            history => Tensor::arange(history, DType::I64) + number,
        };
        let others = window.iter().zip(&self.are_shared).skip(1);
        let others =
            others.map(|(x, &is_shared)| if is_shared { x.clone() } else { x.take(2, &steps) });
        [state.clone()].into_iter().chain(others).collect()
    }

    /// The model's inputs in the first step of a `window`.
    pub fn first_inputs(&self, window: &[Tensor]) -> Vec<Tensor> {
        self.inputs_at(window, &window[0], &Tensor::zeros([0usize; 0], DType::I64))
    }

    /// The states after each step, with the time on axis 2.
    pub fn call(&self, model: &impl Model, window: &[Tensor], cx: &mut Context) -> Result<Tensor> {
        let step = |state: &Tensor, number: &Tensor, cx: &mut Context| {
            let next = model.call(&self.inputs_at(window, state, number), cx)?.swap_remove(0);
            let fed = self.restoring.as_ref().map_or(Ok(next.clone()), |own| own.restore(&next))?;
            Ok((self.stepping.advanced(state, &fed), next))
        };
        if self.steps > LONGEST_UNROLLED {
            let (_, states) = rollout(self.steps, &window[0], cx, step)?;
            return Ok(states.permute([1, 2, 0].into_iter().chain(3..states.rank() as isize)));
        }
        let (mut state, mut states) = (window[0].clone(), Vec::new());
        for number in 0..self.steps {
            let (fed, next) = step(&state, &Tensor::scalar(number as f64, DType::I64), cx)?;
            state = fed;
            states.push(next);
        }
        Ok(Tensor::stack(&states, 2))
    }
}
