//! What a resumed run must have in common with the one that it goes on from.

use serde_json::{Value, json};
use tritonia_core::Result;
use tritonia_learn::nn::Module;
use tritonia_learn::train::driver::Settings;

use super::collocation::PointSet;
use super::condition::Place;
use super::expression::{Node, Tree};
use super::setup::Setup;
use super::{Condition, Problem, Text};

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
