//! A run's checkpoint: writing it, and deciding whether one belongs to this run.

use serde_json::{Value, json};
use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_learn::nn::Module;
use tritonia_learn::train::Checkpoint;

use super::collocation::{Collocation, PointSet};
use super::condition::Place;
use super::expression::{Node, Tree};
use super::run::{Run, State};
use super::{Condition, Problem, Text};

impl Run<'_> {
    /// Prepares to write checkpoints, and resumes from the last one if asked to.
    pub fn open_checkpoint(&mut self) -> Result<()> {
        self.settings = self.binding_settings()?;
        self.solver.options.clone().open_checkpoint(|checkpoint| self.restore(checkpoint))
    }

    /// Later releases must find the same texts, so they follow from what the user wrote and from
    /// values, never from how our types are laid out. The points are those of the first round.
    fn binding_settings(&self) -> Result<Vec<(&'static str, String)>> {
        let (solver, sets) = (&self.solver, &self.state.collocation.sets);
        let (network, system) = (&solver.network, &solver.system);
        let output = sets[0].values(network, system, [&Tree::leaf(Node::Output(0))])?.concat();
        let (count, dtype) = (network.parameter_count(), network.dtype.to_string());
        let points = sets.iter().map(column_sizes).collect::<Result<Vec<_>>>()?;
        Ok(vec![
            ("the seed", solver.seed.to_string()),
            ("the number of points", solver.sampling.points.to_string()),
            ("the checksum of the problem", checksum(json!([statement(&solver.problem), points]))),
            ("the checksum of the network", checksum(json!([count, dtype, size(output, 3)]))),
        ])
    }

    pub fn save(&self) -> Result<()> {
        let Some(path) = self.solver.options.own_checkpoint(&self.solver.ranks) else {
            return Ok(());
        };
        let &State { stage, steps, round, steps_in_round, .. } = &self.state;
        let mut checkpoint = Checkpoint::new(&self.state.flat, &self.solver.stages[stage].0);
        self.settings.iter().for_each(|(name, value)| checkpoint.set_setting(name, value));
        checkpoint.set_history(&self.state.history);
        let place = [stage as u64, steps, round, steps_in_round].map(|count| count as i64);
        checkpoint.set_tensor("place", Tensor::vector(&place));
        let Collocation { sets, weights } = &self.state.collocation;
        checkpoint.set_tensor("weights", Tensor::vector(weights));
        for (group, PointSet(rows)) in sets.iter().enumerate() {
            checkpoint.set_tensor(&points_name(group), rows.clone());
        }
        checkpoint.save(path)
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.settings.iter().try_for_each(|(name, value)| checkpoint.check_setting(name, value))?;
        let counts = checkpoint.tensor("place")?.to_vec::<i64>()?;
        let counts: Result<Vec<_>, _> = counts.into_iter().map(u64::try_from).collect();
        let Ok(&[stage, steps, round, steps_in_round]) = counts.as_deref() else {
            bail!("its counters are damaged");
        };
        let (state, count) = (&mut self.state, self.solver.stages.len());
        let Some((optimiser, _)) = self.solver.stages.get_mut(stage as usize) else {
            bail!("it has reached stage {} of the optimiser, and this run has {count}", stage + 1);
        };
        checkpoint.restore(&mut state.flat, optimiser)?;
        let saved = |name: &str, like: &Tensor| {
            let tensor = checkpoint.tensor(name)?;
            let fits = tensor.dtype() == like.dtype() && tensor.shape() == like.shape();
            ensure!(fits, "its `{name}` are damaged");
            Ok(tensor.clone())
        };
        let Collocation { sets, weights } = &mut state.collocation;
        *weights = saved("weights", &Tensor::vector(weights))?.to_vec()?;
        for (group, PointSet(rows)) in sets.iter_mut().enumerate() {
            *rows = saved(&points_name(group), rows)?;
        }
        (state.history, state.stage, state.steps) = (checkpoint.history()?, stage as usize, steps);
        (state.round, state.steps_in_round) = (round, steps_in_round);
        Ok(())
    }
}

fn points_name(group: usize) -> String {
    format!("points/{group}")
}

fn checksum(facts: Value) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(facts.to_string().as_bytes());
    format!("{:08x}", checksum.sum())
}

/// A sum of squares, where negative values count double so that a mirror image differs. It has few
/// decimals, since another machine may round differently.
fn size(values: impl IntoIterator<Item = f64>, decimals: usize) -> String {
    let term = |value: f64| value * value * if value < 0.0 { 2.0 } else { 1.0 };
    format!("{:.decimals$e}", values.into_iter().map(term).sum::<f64>())
}

/// These change with the domain, and with given points and measurements.
fn column_sizes(set: &PointSet) -> Result<Vec<String>> {
    (0..set.width()).map(|column| Ok(size(set.rows()?.map(|row| row[column]), 8))).collect()
}

/// All of a problem but its points.
fn statement(problem: &Problem) -> Value {
    fn each<T>(items: &[T], facts: impl Fn(&T) -> Value) -> Value {
        items.iter().map(facts).collect()
    }
    let text = |text: &Text| json!(text.as_str());
    let number = |number: f64| format!("{number:.12e}");
    let condition = |own: &Condition| {
        let (name, filter) = (own.name.as_ref().map(text), own.filter.as_ref().map(text));
        let place = match &own.place {
            Place::Parts(parts) => each(parts, text),
            Place::Measured { quantity, .. } => text(quantity),
            Place::Points(_) => Value::Null,
        };
        json!([place, each(&own.equations, text), name, filter, number(own.weight)])
    };
    json!([
        each(&problem.variables, |v| json!([
            text(&v.name),
            number(v.low),
            number(v.high),
            v.is_periodic
        ])),
        each(&problem.constants, |(name, value)| json!([text(name), number(*value)])),
        each(&problem.unknowns, |u| json!([text(&u.name), number(u.guess), u.is_positive])),
        each(&problem.definitions, |(name, meaning)| json!([text(name), text(meaning)])),
        each(&problem.fields, |f| json!([
            text(&f.name),
            f.form.as_ref().map(text),
            number(f.offset),
            number(f.scale)
        ])),
        each(&problem.equations, |(equation, weight)| json!([text(equation), number(*weight)])),
        each(&problem.conditions, condition),
    ])
}
