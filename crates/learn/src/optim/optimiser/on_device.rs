//! A step on a device: the gradients and the update as one program, which the host waits for once.
//!
//! The program writes the new parameters and state over those of the step before last. The present
//! ones are only read, so they are whole whatever goes wrong.

use std::mem::{replace, take};
use std::ops::Range;

use tritonia_core::internal::{Launch, with_fixed_shape};
use tritonia_core::tensors::{leaves, with_leaves};
use tritonia_core::{Result, Tensor, Tensors};

use super::Optimiser;
use super::step::check_loss;
use super::update::{Factors, first_not_finite};
use crate::nn::{self, Context, Module};

/// The inputs of a step: the trainable values, their slots, the key and the factors. For a replay
/// the other parameters follow, and then the batch.
pub(super) struct Inputs {
    pub tensors: Vec<Tensor>,
    form: Form,
}

/// What a recording relies on, beside shapes.
#[derive(Clone, PartialEq)]
struct Form {
    /// For each trainable parameter: how many slots it has, and where its factors are.
    slots: Vec<usize>,
    spans: Vec<Range<usize>>,
}

impl Form {
    /// The number of values and slots.
    fn state(&self) -> usize {
        self.slots.len() + self.slots.iter().sum::<usize>()
    }
}

/// It keeps the next state and the new values of buffers. It reports the loss's results and the sum
/// of the parameters.
pub(super) struct Recorded {
    launch: Launch,
    form: Form,
    /// The position of each buffer that is updated, in the model's visit.
    buffers: Vec<usize>,
}

impl Recorded {
    pub fn accepts(&self, inputs: &Inputs) -> bool {
        self.form == inputs.form && self.launch.accepts(&inputs.tensors)
    }
}

impl Optimiser {
    pub(super) fn descend_on_device<M: Module + Clone, Y: Tensors>(
        &mut self,
        model: &mut M,
        loss: impl FnOnce(&M, &mut Context) -> Result<Y>,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Y> {
        let step = || {
            let inputs = self.device_inputs(model)?;
            let (recorded, result) =
                self.record_for_device(&inputs, model, false, |model, _, cx| loss(model, cx))?;
            Ok(with_leaves(result, self.launch(&recorded, inputs, model, meanwhile)?))
        };
        step().inspect_err(|_| self.memory.drop_unused())
    }

    pub(super) fn device_inputs(&mut self, model: &impl Module) -> Result<Inputs> {
        let rate = self.checked_rate()?;
        self.memory.line_up(model, self.algorithm.rule()?)?;
        let mut tensors = nn::trainable_values(model);
        let (states, Factors { numbers, spans }) =
            (&self.memory.0[..tensors.len()], self.factors(tensors.len(), rate)?);
        tensors.extend(states.iter().flat_map(|state| &state.slots).cloned().map(with_fixed_shape));
        tensors
            .extend([Tensor::new(&[Context::step_key(self.seed, self.steps)], [0; 0])?, numbers]);
        let slots = states.iter().map(|state| state.slots.len()).collect();
        Ok(Inputs { tensors, form: Form { slots, spans } })
    }

    /// `loss` is given the batch, if the step `is_replayed`. Its result comes back for its form.
    pub(super) fn record_for_device<M: Module + Clone, Y: Tensors>(
        &self,
        Inputs { tensors, form }: &Inputs,
        model: &M,
        is_replayed: bool,
        loss: impl FnOnce(&M, &[Tensor], &mut Context) -> Result<Y>,
    ) -> Result<(Recorded, Y)> {
        let (mut result, mut buffers) = (None, Vec::new());
        let launch = Launch::record(tensors, is_replayed, |traced| {
            let (state, rest) = traced.split_at(form.state());
            let (values, mut slots) = state.split_at(form.slots.len());
            let (mut model, mut trainable, mut others) =
                (model.clone(), values.iter(), rest[2..].iter());
            model.visit_mut(&mut |_, param| {
                let value = if param.is_trainable() { trainable.next() } else { others.next() };
                value.into_iter().for_each(|value| param.set(value.clone()));
            });
            let mut cx = Context::of_step(rest[0].clone());
            let (own, gradients, updates) = self
                .differentiate(&model, &mut cx, |model, cx| loss(model, others.as_slice(), cx))?;
            buffers = updates.positions_in(&model);
            let slots = form.slots.iter().filter_map(|&count| slots.split_off(..count));
            let factors = Factors { numbers: rest[1].clone(), spans: form.spans.clone() };
            let (values, slots, total) = self.propose(values, slots, &gradients, &factors)?;
            let reports = [leaves(result.insert(own)), vec![total]].concat();
            Ok([[values, slots.concat(), leaves(&updates)].concat(), reports])
        })?;
        Ok((
            Recorded { launch, form: form.clone(), buffers },
            result.expect("it has been recorded"),
        ))
    }

    /// Takes the step, and gives the results of its loss.
    pub(super) fn launch(
        &mut self,
        Recorded { launch, form, buffers }: &Recorded,
        inputs: Inputs,
        model: &mut impl Module,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Vec<Tensor>> {
        let (parameters, spares) = (form.slots.len(), take(&mut self.spares));
        let [mut state, mut reports] =
            launch.run(&inputs.tensors, (form.state(), spares), meanwhile)?;
        check_loss(reports[0].item()?)?;
        let total = reports.pop().expect("the sum comes last");
        if let Some(culprit) = first_not_finite(&state[..parameters], &total)? {
            self.refuse_update(culprit, parameters)?;
        }
        let mut updates = buffers.iter().zip(state.split_off(form.state())).peekable();
        let (values, slots) = state.split_at_mut(parameters);
        let (mut values, mut position) = (values.iter_mut(), 0);
        model.visit_mut(&mut |_, param| {
            if let Some(value) = param.is_trainable().then(|| values.next()).flatten() {
                param.swap(value, None);
            } else if let Some((_, value)) = updates.next_if(|(own, _)| **own == position) {
                param.set(value);
            }
            position += 1;
        });
        for (old, new) in self.memory.0.iter_mut().flat_map(|state| &mut state.slots).zip(slots) {
            *new = replace(old, with_fixed_shape(new.clone()));
        }
        self.spares = state;
        self.count_update(parameters).map(|()| reports)
    }
}
