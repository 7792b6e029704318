//! The second half of a step: the rule moves the parameters, or fails and leaves all as it was.

use std::collections::HashMap;
use std::iter::once;
use std::ops::Range;

use tritonia_core::internal::{InPlace, are_alike, on_the_host, with_fixed_shape};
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

/// The changing numbers of a step: what decoupled decay leaves of a parameter, and then the rule's
/// factors for each age of parameter.
pub(super) struct Factors {
    /// An f64 vector.
    pub numbers: Tensor,
    /// Where those of each parameter are.
    pub spans: Vec<Range<usize>>,
}

/// The new value and state of each trainable parameter, and the sum of all the values, which is
/// finite only if they all are.
pub(super) type Proposal = (Vec<Tensor>, Vec<Vec<Tensor>>, Tensor);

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
        self.count_update(gradients.len())
    }

    /// Ends a step that has moved so many `parameters`.
    pub(super) fn count_update(&mut self, parameters: usize) -> Result<()> {
        self.steps += 1;
        let (rule, states) = (self.algorithm.rule()?, &mut self.memory.0[..parameters]);
        states.iter_mut().for_each(|state| state.updates += 1);
        on_the_host(|| {
            states.iter_mut().try_for_each(|state| rule.renew(&mut state.slots, state.updates))
        })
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
        culprit.map_or(Ok(()), |culprit| self.refuse_update(culprit, gradients.len()))
    }

    /// The error for an update of so many `parameters`, of which the `culprit` is not finite.
    pub(super) fn refuse_update(&self, culprit: usize, parameters: usize) -> Result<()> {
        bail!(
            NotFinite: "the update of {} is NaN or infinite: lower the learning rate, or look for an \
             infinite slope, such as that of a square root at 0",
            self.memory.0[..parameters].get(culprit).map_or("the parameters".into(), |state| format!("`{}`", state.path))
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
        let (values, factors) = (nn::trainable_values(model), self.factors(gradients.len(), rate)?);
        let slots = self.memory.0.iter().map(|state| &state.slots[..]);
        let (values, slots, total) = compile(|| self.propose(&values, slots, gradients, &factors))?;
        if let Some(culprit) = first_not_finite(&values, &total)? {
            return Ok(Some(culprit));
        }
        nn::set_trainable_values(model, values);
        for (state, slots) in self.memory.0.iter_mut().zip(slots) {
            state.slots = slots.into_iter().map(with_fixed_shape).collect();
        }
        Ok(None)
    }

    /// Records the update of the trainable parameters.
    pub(super) fn propose<'a>(
        &self,
        values: &[Tensor],
        slots: impl Iterator<Item = &'a [Tensor]>,
        gradients: &[Tensor],
        Factors { numbers, spans }: &Factors,
    ) -> Result<Proposal> {
        let mut proposal = (Vec::new(), Vec::new(), Tensor::zeros([0usize; 0], DType::F64));
        let mut known = HashMap::new();
        for (((value, gradient), slots), span) in values.iter().zip(gradients).zip(slots).zip(spans)
        {
            let dtype = value.dtype();
            let mut number = |at: usize| {
                known
                    .entry((at, dtype))
                    .or_insert_with(|| numbers.at(0, at as isize).cast(dtype))
                    .clone()
            };
            let of_rule = Vec::from_iter(span.clone().map(&mut number));
            let (change, slots) = self.advance(value, gradient, slots, &of_rule)?;
            let value = moved(value, change, (self.decay > 0.0).then(|| number(0)).as_ref());
            proposal.2 += value.sum().cast(DType::F64);
            proposal.0.push(value);
            proposal.1.push(slots);
        }
        Ok(proposal)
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

    /// For the next update of the first so many `parameters` in the memory.
    pub(super) fn factors(&self, parameters: usize, rate: f64) -> Result<Factors> {
        let (mut numbers, mut spans) = (vec![1.0 - rate * self.decay], Vec::<Range<usize>>::new());
        let states = &self.memory.0[..parameters];
        for state in states {
            let alike = states[..spans.len()].iter().position(|own| own.updates == state.updates);
            let start = numbers.len();
            if alike.is_none() {
                numbers.extend(self.rule()?.factors(rate, state.updates + 1)?);
            }
            spans.push(alike.map_or(start..numbers.len(), |alike| spans[alike].clone()));
        }
        Ok(Factors { numbers: with_fixed_shape(Tensor::vector(&numbers)), spans })
    }
}

/// The position of the first of `values` that is not finite, if their `total` is not.
pub(super) fn first_not_finite(values: &[Tensor], total: &Tensor) -> Result<Option<usize>> {
    let is_finite = |value: &&Tensor| value.sum().item().is_ok_and(f64::is_finite);
    Ok((!total.item()?.is_finite()).then(|| values.iter().take_while(is_finite).count()))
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
