//! One step: new values are proposed inside a compiled closure, and stored only if they are sound.

use tritonia_core::internal::{from_bytes, is_tracing, with_fixed_shape};
use tritonia_core::tensors::leaves;
use tritonia_core::{DType, Error, Result, Tensor, Tensors, bail, compile, ensure};

use super::{Algorithm, Optimiser, ParameterState};
use crate::nn::{self, Context, Gradients, Module};
use crate::optim::Rule;
use crate::optim::rules::check_size;

pub(super) const INSIDE_A_TRANSFORM: &str =
    "a step compiles itself: call it outside `compile` and transforms";

/// The new value and state of each trainable parameter, and the sum of all the values, which is
/// finite only if they all are.
type Proposal = (Vec<(Tensor, Vec<Tensor>)>, Tensor);

/// The changing numbers of a step, which parameters of one type and age share.
struct Factors {
    dtype: DType,
    update: u64,
    of_rule: Vec<Tensor>,
    /// What decoupled decay leaves of a parameter.
    kept: Option<Tensor>,
}

impl Optimiser {
    /// Takes one step down `loss`, and returns the loss from before the step.
    ///
    /// The closure calls the model that it is given, and returns one number. The forward pass, the
    /// gradient and the update run as one compiled plan.
    ///
    /// A line search calls the closure for each trial, and returns the loss from after the step. If
    /// the closure is not the function that it was, call [`Optimiser::objective_changed`] first.
    ///
    /// # Errors
    /// If the closure fails, or the loss or an updated parameter is NaN or infinite, the error names
    /// the step, and the model and the optimiser are as they were.
    pub fn step<M: Module + Clone>(
        &mut self,
        model: &mut M,
        loss: impl FnMut(&M, &mut Context) -> Result<Tensor>,
    ) -> Result<f64> {
        self.step_with(model, loss)?.item()
    }

    /// As [`Optimiser::step`], for a closure that returns the loss and further tensors after it,
    /// such as its parts or the predictions.
    pub fn step_with<M: Module + Clone, Y: Tensors>(
        &mut self,
        model: &mut M,
        loss: impl FnMut(&M, &mut Context) -> Result<Y>,
    ) -> Result<Y> {
        self.descend(model, loss).map_err(|error| self.at_step(error))
    }

    /// Takes one step along gradients from elsewhere, such as a sum over several batches.
    pub fn apply(&mut self, model: &mut impl Module, gradients: &Gradients) -> Result<()> {
        self.follow(model, gradients).map_err(|error| self.at_step(error))
    }

    fn at_step(&self, error: Error) -> Error {
        error.within(format_args!("step {}", self.steps + 1))
    }

    /// [`Optimiser::step_with`], for a caller that names the place of an error itself.
    pub(crate) fn descend<M: Module + Clone, Y: Tensors>(
        &mut self,
        model: &mut M,
        loss: impl FnMut(&M, &mut Context) -> Result<Y>,
    ) -> Result<Y> {
        if self.searches() {
            return self.search_down(model, loss);
        }
        let rate = self.checked_rate()?;
        let (result, updates, proposal) = compile(|| {
            let mut cx = self.context();
            let (result, gradients) = nn::gradients(model, &mut cx, loss)?;
            Ok((result, cx.updates(model), self.propose(model, &gradients, rate)?))
        })?;
        check_loss(leaves(&result)[0].item()?)?;
        self.commit(model, proposal)?;
        updates.apply(model)?;
        Ok(result)
    }

    /// [`Optimiser::apply`], for a caller that names the place of an error itself.
    pub(super) fn follow(&mut self, model: &mut impl Module, gradients: &Gradients) -> Result<()> {
        let rate = self.checked_rate()?;
        let proposal = compile(|| self.propose(model, gradients, rate))?;
        self.commit(model, proposal)
    }

    fn rule(&self) -> Result<&dyn Rule> {
        match &self.algorithm {
            Algorithm::Rule(rule) => Ok(rule.as_ref()),
            Algorithm::Method(_) => bail!("a line search evaluates the loss itself: use `step`"),
        }
    }

    fn checked_rate(&self) -> Result<f64> {
        ensure!(!is_tracing(), "{INSIDE_A_TRANSFORM}");
        self.schedules.iter().try_for_each(|(_, schedule)| schedule.check())?;
        let rate = self.learning_rate();
        check_size("the learning rate", rate)?;
        check_size("the decoupled decay", self.decay)?;
        Ok(rate)
    }

    fn propose(&self, model: &impl Module, gradients: &Gradients, rate: f64) -> Result<Proposal> {
        let parameters = parameters_for(model, gradients)?;
        let mut clipped = gradients.tensors().to_vec();
        self.clips.iter().try_for_each(|clip| clip.clip(&mut clipped))?;

        let mut all_factors = Vec::new();
        let mut proposed = Vec::with_capacity(parameters.len());
        let mut total = Tensor::zeros([0usize; 0], DType::F64);
        for ((path, mut value), mut gradient) in parameters.into_iter().zip(clipped) {
            for regulariser in &self.regularisers {
                if let Some(penalty) = regulariser.gradient(path, &value)? {
                    gradient += penalty;
                }
            }
            let (updates, slots) = self.recall(path, &value)?;
            let factors = self.factors(&mut all_factors, value.dtype(), updates + 1, rate)?;
            let (change, slots) = self.advance(&value, gradient, slots, &factors.of_rule)?;
            if let Some(kept) = &factors.kept {
                value *= kept;
            }
            value -= change;
            total += value.sum().cast(DType::F64);
            proposed.push((value, slots));
        }
        Ok((proposed, total))
    }

    /// What the rule subtracts from a parameter, and its next state.
    fn advance(
        &self,
        value: &Tensor,
        gradient: Tensor,
        mut state: Vec<Tensor>,
        factors: &[Tensor],
    ) -> Result<(Tensor, Vec<Tensor>)> {
        let (rule, slots) = (self.rule()?, state.len());
        state.extend([value.clone(), gradient].into_iter().chain(factors.iter().cloned()));
        let mut results = self.update.call(&state, |inputs| {
            let (mut state, rest) = (inputs[..slots].to_vec(), &inputs[slots..]);
            let change = rule.update(&rest[0], &rest[1], &mut state, &rest[2..]);
            [state, vec![change]].concat()
        })?;
        Ok((results.remove(slots), results))
    }

    /// A parameter's number of updates so far, and its state.
    fn recall(&self, path: &str, value: &Tensor) -> Result<(u64, Vec<Tensor>)> {
        let (dtype, shape) = (value.dtype(), value.shape());
        let Some(memory) = self.memory.get(path) else {
            // Zeros that hold values, so that the first step runs the same plan as the rest.
            let bytes = vec![0; shape.iter().product::<usize>() * dtype.size()];
            let zeros = |_| from_bytes(dtype, &shape, &bytes).map(with_fixed_shape);
            return Ok((0, (0..self.rule()?.slots()).map(zeros).collect::<Result<_>>()?));
        };
        ensure!(
            memory.slots.iter().all(|slot| slot.dtype() == dtype && slot.shape() == shape),
            "parameter `{path}` has changed its shape or type since its last step: \
             use a new optimiser"
        );
        Ok((memory.updates, memory.slots.clone()))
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

    fn commit(&mut self, model: &mut impl Module, (proposed, total): Proposal) -> Result<()> {
        if !total.item()?.is_finite() {
            return blame(model, &proposed);
        }
        let mut proposed = proposed.into_iter();
        model.visit_mut(&mut |path, param| {
            let Some((value, slots)) = param.is_trainable().then(|| proposed.next()).flatten()
            else {
                return;
            };
            param.set(value);
            let slots = slots.into_iter().map(with_fixed_shape).collect();
            match self.memory.get_mut(path) {
                Some(memory) => *memory = ParameterState { updates: memory.updates + 1, slots },
                None => {
                    drop(self.memory.insert(path.to_owned(), ParameterState { updates: 1, slots }))
                }
            }
        });
        self.steps += 1;
        Ok(())
    }
}

pub(super) fn check_loss(loss: f64) -> Result<()> {
    ensure!(
        loss.is_finite(),
        NotFinite: "the loss is {loss}: lower the learning rate, scale the data, or look for a logarithm, \
         root or division outside its domain"
    );
    Ok(())
}

/// The path and value of the parameter that each gradient belongs to.
fn parameters_for<'a>(
    model: &impl Module,
    gradients: &'a Gradients,
) -> Result<Vec<(&'a str, Tensor)>> {
    let (mut given, mut parameters, mut unmatched) = (gradients.iter(), Vec::new(), None);
    model.visit(&mut |own, param| {
        if param.is_trainable() && unmatched.is_none() {
            let value = param.value();
            match given.next() {
                Some((path, gradient)) if path == own && gradient.shape() == value.shape() => {
                    parameters.push((path, value.clone()));
                }
                _ => unmatched = Some(own.to_owned()),
            }
        }
    });
    if let Some(path) = unmatched.or_else(|| given.next().map(|(path, _)| path.to_owned())) {
        bail!("the gradients do not match the model's trainable parameters at `{path}`");
    }
    ensure!(!parameters.is_empty(), "the model has no trainable parameters");
    Ok(parameters)
}

/// Fails, and names the first parameter whose proposed value is not finite.
fn blame(model: &impl Module, proposed: &[(Tensor, Vec<Tensor>)]) -> Result<()> {
    let (mut values, mut culprit) = (proposed.iter(), None);
    model.visit(&mut |path, param| {
        if param.is_trainable()
            && let Some((value, _)) = values.next()
            && !value.sum().item().is_ok_and(f64::is_finite)
        {
            culprit.get_or_insert_with(|| format!("`{path}`"));
        }
    });
    bail!(
        NotFinite: "the update of {} is NaN or infinite: lower the learning rate, or look for an \
         infinite slope, such as that of a square root at 0",
        culprit.as_deref().unwrap_or("the parameters")
    )
}
