//! A PDE's part of a checkpoint, and what tells it from that of another problem.

use serde_json::{Value, json};
use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_learn::nn::Module;
use tritonia_learn::train::Checkpoint;
use tritonia_learn::train::driver::{self, Resumable, Settings, Stages};

use super::collocation::{Collocation, PointSet};
use super::condition::Place;
use super::expression::{Node, Tree};
use super::run::Run;
use super::setup::Setup;
use super::{Condition, Problem, Text};

impl Resumable for Run<'_> {
    fn settings(&mut self, _: &Stages) -> Result<Settings> {
        settings(self.setup, &self.collocation.sets)
    }

    fn save(&self, stages: &Stages) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::new(&self.flat, stages.optimiser());
        let place = [stages.place.stage as u64, self.steps, self.round, self.steps_in_round];
        let place = place.map(|count| count as i64);
        checkpoint.set_tensor("place", Tensor::vector(&place));
        let Collocation { sets, weights } = &self.collocation;
        checkpoint.set_tensor("weights", Tensor::vector(weights));
        for (group, PointSet(rows)) in sets.iter().enumerate() {
            checkpoint.set_tensor(&points_name(group), rows.clone());
        }
        Ok(checkpoint)
    }

    fn saves_first_step(&self) -> bool {
        true
    }

    fn recognise(&self, checkpoint: &Checkpoint) -> Result<()> {
        ensure!(
            !super::adaptive::is_adaptive(checkpoint),
            "it belongs to another run: that chose its own steps, and this has those of an optimiser"
        );
        Ok(())
    }

    fn restore(&mut self, checkpoint: &Checkpoint, stages: &mut Stages) -> Result<()> {
        let counts = checkpoint.tensor("place")?.to_vec::<i64>()?;
        let counts: Result<Vec<_>, _> = counts.into_iter().map(u64::try_from).collect();
        let Ok(&[stage, steps, round, steps_in_round]) = counts.as_deref() else {
            bail!("its counters are damaged");
        };
        let start = driver::Place { stage: stage as usize, ..Default::default() };
        stages.restore(start, checkpoint, &mut self.flat)?;
        // The file counts the steps of the whole run, and the optimiser those of its own stage.
        let Some(earlier) = steps.checked_sub(stages.optimiser().steps()) else {
            bail!("its counters are damaged");
        };
        (stages.place.epochs, stages.place.steps) = (earlier as usize, earlier);
        let Collocation { sets, weights } = &mut self.collocation;
        *weights = checkpoint.tensor_like("weights", &Tensor::vector(weights))?.to_vec()?;
        for (group, PointSet(rows)) in sets.iter_mut().enumerate() {
            *rows = checkpoint.tensor_like(&points_name(group), rows)?;
        }
        (self.steps, self.round, self.steps_in_round) = (steps, round, steps_in_round);
        Ok(())
    }
}

/// Later releases must find the same texts, so they follow from what the user wrote and from values,
/// never from how our types are laid out. `sets` are the points of the first round.
pub(super) fn settings(setup: &Setup, sets: &[PointSet]) -> Result<Settings> {
    let (network, system) = (&setup.network, &setup.system);
    let output = sets[0].values(network, system, [&Tree::leaf(Node::Output(0))])?.concat();
    let (count, dtype) = (network.parameter_count(), network.dtype.to_string());
    let points = sets.iter().map(column_sizes).collect::<Result<Vec<_>>>()?;
    Ok(vec![
        ("the seed", setup.seed.to_string()),
        ("the number of points", setup.sampling.points.to_string()),
        ("the checksum of the problem", checksum(json!([statement(&setup.problem), points]))),
        ("the checksum of the network", checksum(json!([count, dtype, size(output, 3)]))),
    ])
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
    let mut facts = json!([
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
    ]);
    // A problem without these has the text that it had before they could be stated.
    let partial =
        problem.fields.iter().filter_map(|f| Some(json!([text(&f.name), f.variables.as_ref()?])));
    let more = partial.chain(problem.tables.iter().map(|table| json!(table)));
    facts.as_array_mut().into_iter().zip([more]).for_each(|(facts, more)| facts.extend(more));
    facts
}
