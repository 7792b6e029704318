//! The second half of a step: the rule moves the parameters, or fails and leaves all as it was.

use std::iter::once;

use tritonia_core::internal::{InPlace, are_alike, with_fixed_shape};
use tritonia_core::{DType, Result, Tensor, bail, compile};

use super::Optimiser;
use crate::nn::{self, Identity, Module};
use crate::optim::Rule;

/// The update of one of our own rules, which overwrites the parameters and their state.
pub(super) struct Overwriting {
    function: InPlace,
    /// The type that it is for, and whether it decays the parameters.
    form: (DType, bool),
    /// Hold the places of the model's tensors while those are changed.
    placeholders: Vec<Tensor>,
    /// The mark that the latest update has left on the parameters.
    mark: Option<Identity>,
}

/// The trainable values, out of their model until this is dropped.
struct Borrowed<'a, M: Module> {
    model: &'a mut M,
    values: &'a mut [Tensor],
    /// What they are marked with when they go back.
    mark: Option<Identity>,
}

impl<M: Module> Borrowed<'_, M> {
    /// Swaps the values with the model's, and gives whether all of those had the mark already.
    fn swap(&mut self) -> bool {
        let (mut values, mut were_marked) = (self.values.iter_mut(), self.mark.is_some());
        self.model.visit_mut(&mut |_, param| {
            if let Some(value) = param.is_trainable().then(|| values.next()).flatten() {
                were_marked &= param.swap(value, self.mark) == self.mark;
            }
        });
        were_marked
    }
}

impl<M: Module> Drop for Borrowed<'_, M> {
    fn drop(&mut self) {
        self.swap();
    }
}

/// The changing numbers of a step, which parameters of one type and age share.
struct Factors {
    dtype: DType,
    update: u64,
    of_rule: Vec<Tensor>,
    /// What decoupled decay leaves of a parameter.
    kept: Option<Tensor>,
}

impl Optimiser {
    /// `gradients` has one for each trainable parameter.
    pub(super) fn update(
        &mut self,
        model: &mut impl Module,
        gradients: &[Tensor],
        rate: f64,
    ) -> Result<()> {
        if let Err(error) = self.move_parameters(model, gradients, rate) {
            self.memory.drop_unused();
            return Err(error);
        }
        self.steps += 1;
        let (rule, states) = (self.algorithm.rule()?, &mut self.memory.0[..gradients.len()]);
        states.iter_mut().for_each(|state| state.updates += 1);
        states.iter_mut().try_for_each(|state| rule.renew(&mut state.slots, state.updates))
    }

    fn move_parameters(
        &mut self,
        model: &mut impl Module,
        gradients: &[Tensor],
        rate: f64,
    ) -> Result<()> {
        let mark = self.overwriting.as_mut().and_then(|overwriting| overwriting.mark.take());
        let is_same_state = self.memory.line_up(model, self.algorithm.rule()?)?;
        let states = &self.memory.0[..gradients.len()];
        let (dtype, updates) = (gradients[0].dtype(), states[0].updates);
        let share_factors = gradients.iter().all(|gradient| gradient.dtype() == dtype)
            && states.iter().all(|state| state.updates == updates);
        let culprit = match self.rule()?.elementwise_factors(rate, updates + 1)? {
            Some([first, second]) if share_factors && InPlace::is_available() => {
                let numbers = [first, second, 1.0 - rate * self.decay];
                self.overwrite(model, gradients, numbers, mark.filter(|_| is_same_state))?
            }
            _ => self.replace(model, gradients, rate)?,
        };
        let Some(culprit) = culprit else { return Ok(()) };
        bail!(
            NotFinite: "the update of {} is NaN or infinite: lower the learning rate, or look for an \
             infinite slope, such as that of a square root at 0",
            self.memory.0[..gradients.len()].get(culprit).map_or("the parameters".into(), |state| format!("`{}`", state.path))
        )
    }

    /// Changes the parameters and their state where they lie, unless one would not be finite, whose
    /// position this then gives. Parameters with the `mark` are as the last call has left them.
    fn overwrite(
        &mut self,
        model: &mut impl Module,
        gradients: &[Tensor],
        numbers: [f64; 3],
        mark: Option<Identity>,
    ) -> Result<Option<usize>> {
        let form = (gradients[0].dtype(), self.decay > 0.0);
        let own = match &mut self.overwriting {
            Some(own) if own.form == form => own,
            _ => self.overwriting.insert(Overwriting::new(self.rule()?, form)?),
        };
        own.placeholders.resize_with(gradients.len(), || Tensor::scalar(0.0, form.0));
        let mut borrowed = Borrowed { model, values: &mut own.placeholders, mark };
        if !borrowed.swap() {
            own.function.forget_values();
        }
        borrowed.mark = None;
        for ((value, gradient), state) in borrowed.values.iter().zip(gradients).zip(&self.memory.0)
        {
            if !are_alike(value, gradient) {
                bail!(Shape: "the gradient of `{}` does not have its shape and type", state.path);
            }
        }
        let sets = borrowed.values.iter_mut().zip(&mut self.memory.0);
        let changing = sets.flat_map(|(value, state)| once(value).chain(&mut state.slots));
        let culprit = own.function.run(changing, gradients, &numbers)?;
        own.mark = culprit.is_none().then(Identity::fresh);
        borrowed.mark = own.mark;
        Ok(culprit)
    }

    /// The same for any rule: new values are computed beside the old, and then take their place.
    fn replace(
        &mut self,
        model: &mut impl Module,
        gradients: &[Tensor],
        rate: f64,
    ) -> Result<Option<usize>> {
        let (values, slots, total) = compile(|| self.propose(model, gradients, rate))?;
        if !total.item()?.is_finite() {
            let is_finite = |value: &&Tensor| value.sum().item().is_ok_and(f64::is_finite);
            return Ok(Some(values.iter().take_while(is_finite).count()));
        }
        nn::set_trainable_values(model, values);
        for (state, slots) in self.memory.0.iter_mut().zip(slots) {
            state.slots = slots.into_iter().map(with_fixed_shape).collect();
        }
        Ok(None)
    }

    /// The new value and state of each trainable parameter, and the sum of all the values, which is
    /// finite only if they all are.
    fn propose(
        &self,
        model: &impl Module,
        gradients: &[Tensor],
        rate: f64,
    ) -> Result<(Vec<Tensor>, Vec<Vec<Tensor>>, Tensor)> {
        let (mut values, mut all_slots) = (nn::trainable_values(model), Vec::new());
        let (mut all_factors, mut total) = (Vec::new(), Tensor::zeros([0usize; 0], DType::F64));
        for ((value, gradient), state) in values.iter_mut().zip(gradients).zip(&self.memory.0) {
            let factors = self.factors(&mut all_factors, value.dtype(), state.updates + 1, rate)?;
            let (change, slots) = self.advance(value, gradient, &state.slots, &factors.of_rule)?;
            *value = moved(value, change, factors.kept.as_ref());
            total += value.sum().cast(DType::F64);
            all_slots.push(slots);
        }
        Ok((values, all_slots, total))
    }

    /// What the rule subtracts from a parameter, and its next state.
    fn advance(
        &self,
        value: &Tensor,
        gradient: &Tensor,
        state: &[Tensor],
        factors: &[Tensor],
    ) -> Result<(Tensor, Vec<Tensor>)> {
        let (rule, slots) = (self.rule()?, state.len());
        let inputs = [state, &[value.clone(), gradient.clone()], factors].concat();
        let mut results = self.routine.call(&inputs, |inputs| {
            let (mut state, rest) = (inputs[..slots].to_vec(), &inputs[slots..]);
            let change = rule.update(&rest[0], &rest[1], &mut state, &rest[2..]);
            [state, vec![change]].concat()
        })?;
        Ok((results.remove(slots), results))
    }

    fn factors<'a>(
        &self,
        known: &'a mut Vec<Factors>,
        dtype: DType,
        update: u64,
        rate: f64,
    ) -> Result<&'a Factors> {
        let found = known.iter().position(|known| (known.dtype, known.update) == (dtype, update));
        if found.is_none() {
            let scalar = |value| Tensor::scalar(value, dtype);
            let of_rule = self.rule()?.factors(rate, update)?.into_iter().map(scalar).collect();
            let kept = (self.decay > 0.0).then(|| scalar(1.0 - rate * self.decay));
            known.push(Factors { dtype, update, of_rule, kept });
        }
        Ok(&known[found.unwrap_or(known.len() - 1)])
    }
}

impl Overwriting {
    fn new(rule: &dyn Rule, form @ (dtype, decays): (DType, bool)) -> Result<Self> {
        let update = |changing: &[Tensor], gradient: &Tensor, numbers: &[Tensor]| {
            let (value, mut state) = (&changing[0], changing[1..].to_vec());
            let change = rule.update(value, gradient, &mut state, &numbers[..2]);
            [vec![moved(value, change, decays.then(|| &numbers[2]))], state].concat()
        };
        let function = InPlace::new(dtype, [1 + rule.slots(), 3], rule.adam_loop(dtype), update)?;
        Ok(Self { function, form, placeholders: Vec::new(), mark: None })
    }
}

/// A parameter after decoupled decay, which leaves the share `kept` of it, and the rule's change.
fn moved(value: &Tensor, change: Tensor, kept: Option<&Tensor>) -> Tensor {
    kept.map_or_else(|| value.clone(), |kept| value * kept) - change
}
