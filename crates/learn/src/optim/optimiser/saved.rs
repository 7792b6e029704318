//! The optimiser's part of a checkpoint.

use std::collections::BTreeMap;

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{Error, Result, Tensor, bail, ensure};

use super::memory::{Memory, ParameterState};
use super::{Algorithm, Optimiser};
use crate::optim::Method;

const COUNTERS: &str = "counters";
const METHOD: &str = "search/";
const UPDATES: &str = "updates/";

fn slot_name(slot: usize, path: &str) -> String {
    format!("slot/{slot}/{path}")
}

fn schedule_name(number: usize) -> String {
    format!("schedule/{number}")
}

impl Optimiser {
    pub(crate) fn rule_name(&self) -> &str {
        match &self.algorithm {
            Algorithm::Rule(rule) => rule.name(),
            Algorithm::Method(method) => method.name(),
        }
    }

    fn slots(&self) -> usize {
        if let Algorithm::Rule(rule) = &self.algorithm { rule.slots() } else { 0 }
    }

    pub(crate) fn seed_in_use(&self) -> u64 {
        self.seed
    }

    /// Everything that steps have changed, by name.
    pub(crate) fn saved_state(&self) -> BTreeMap<String, Tensor> {
        let counters = [self.seed, self.steps, self.epochs, self.slots() as u64];
        let counters = Tensor::vector(&counters.map(|counter| counter as i64));
        let mut state = BTreeMap::from([(COUNTERS.to_owned(), counters)]);
        state.extend(self.rate_override.map(|rate| ("rate".to_owned(), Tensor::vector(&[rate]))));
        for (number, (_, schedule)) in self.schedules.iter().enumerate() {
            state.insert(schedule_name(number), Tensor::vector(&schedule.state()));
        }
        for memory @ ParameterState { path, .. } in &self.memory.0 {
            state.insert(format!("{UPDATES}{path}"), Tensor::vector(&[memory.updates as i64]));
            let slots = memory.slots.iter().enumerate();
            state.extend(slots.map(|(slot, tensor)| (slot_name(slot, path), tensor.clone())));
        }
        let of_method = self.method().into_iter().flat_map(Method::state);
        state.extend(of_method.map(|(name, tensor)| (format!("{METHOD}{name}"), tensor)));
        state
    }

    /// Takes back what [`Optimiser::saved_state`] gave. On an error, nothing changes.
    pub(crate) fn restore_state(&mut self, state: &BTreeMap<&str, &Tensor>) -> Result<()> {
        let entry = |name: &str| {
            let missing = || Error::new(format_args!("the optimiser's `{name}` is missing"));
            state.get(name).copied().ok_or_else(missing)
        };
        let [seed, steps @ 0..=i64::MAX, epochs @ 0..=i64::MAX, slots] =
            entry(COUNTERS)?.to_vec::<i64>()?[..]
        else {
            bail!("the optimiser's counters are damaged");
        };
        ensure!(
            slots == self.slots() as i64,
            "its optimiser keeps {slots} tensors for each parameter, but this one keeps {}: \
             has momentum been switched on or off?",
            self.slots()
        );
        let rate_override = state.get("rate").map(|rate| rate.item()).transpose()?;
        let mut memory = Vec::new();
        for (name, updates) in state {
            if let Some(path) = name.strip_prefix(UPDATES) {
                let [updates @ 0..=i64::MAX] = updates.to_vec::<i64>()?[..] else {
                    bail!("the optimiser's `{name}` is damaged");
                };
                let slot = |slot| entry(&slot_name(slot, path)).cloned().map(with_fixed_shape);
                let slots = (0..self.slots()).map(slot).collect::<Result<_>>()?;
                memory.push(ParameterState { path: path.into(), updates: updates as u64, slots });
            }
        }
        let saved = |number| state.get(&*schedule_name(number)).map_or(Ok(vec![]), |s| s.to_vec());
        self.restore_schedules((0..self.schedules.len()).map(saved).collect::<Result<_>>()?)?;
        // An optimiser with a method runs no schedules.
        if let Algorithm::Method(method) = &mut self.algorithm {
            let own = |(name, &tensor): (&&str, &&Tensor)| {
                Some((name.strip_prefix(METHOD)?.to_owned(), tensor.clone()))
            };
            method.restore(&state.iter().filter_map(own).collect())?;
        }
        (self.seed, self.steps, self.epochs) = (seed as u64, steps as u64, epochs as u64);
        (self.memory, self.overwriting, self.rate_override) = (Memory(memory), None, rate_override);
        Ok(())
    }

    fn restore_schedules(&mut self, states: Vec<Vec<f64>>) -> Result<()> {
        let before = self.schedules.iter().map(|(_, schedule)| schedule.state()).collect();
        let mut restore = |states: Vec<Vec<f64>>| {
            let mut pairs = self.schedules.iter_mut().zip(states);
            pairs.try_for_each(|((_, schedule), state)| schedule.restore(&state))
        };
        restore(states).or_else(|error| restore(before).and(Err(error)))
    }
}
