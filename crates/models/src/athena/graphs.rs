//! The cards that pass messages along the edges of a graph.

use tritonia_core::{DType, Result, bail, ensure};
use tritonia_learn::graph::{Duvenaud, GraphOperator, Kipf};

use super::activation::activation;
use super::assembly::{Assembly, FLOAT, Value, filled};
use super::card::{Card, Part, count};
use super::vectors::input_width;
use crate::Input;

/// The numbers of vertices and edges that a graph is traced with.
const VERTICES: usize = 3;
const EDGES: usize = 5;

/// What a card gives.
#[derive(Clone)]
pub(super) struct CardOutput {
    /// Samples, or the vertices of a graph.
    pub rows: Value,
    pub graph: Option<Edges>,
}

#[derive(Clone)]
pub(super) struct Edges {
    pub index: Value,
    /// What the card passes on, which may have been merged or activated.
    pub features: Option<Value>,
    /// The features in the network's input, for a card that is passed none.
    pub original: Option<Value>,
}

impl CardOutput {
    /// The inputs of a graph layer that reads this many edge features.
    fn sources(&self, edge_width: usize) -> Result<Vec<&Value>> {
        let Some(Edges { index, features, original }) = &self.graph else {
            bail!("its input is not a graph")
        };
        let features = features.as_ref().or(original.as_ref());
        let given = features.map_or(0, |features| count(features.row()));
        ensure!(
            edge_width == 0 || edge_width == given,
            "it takes {edge_width} edge features, but its input has {given}"
        );
        Ok([&self.rows, index].into_iter().chain(features.filter(|_| edge_width > 0)).collect())
    }
}

/// The number of edge features that a card reads.
fn edge_width(card: &Card) -> Result<usize> {
    match card.kind.as_str() {
        "DUVENAUD" => Ok(card.keys.integers("NUM_EDGE_FEATURES")?[0]),
        "GRAPH_NOP" => card.keys.size("COORD_DIM"),
        _ => Ok(0),
    }
}

/// Declares the inputs of a graph, with `suffix` after their names.
pub(super) fn input(
    assembly: &mut Assembly,
    cards: &[Card],
    card: &Card,
    suffix: &str,
) -> Result<CardOutput> {
    let shape = card.keys.integers("INPUT_SHAPE")?;
    let (&[vertex_width @ (1..)] | &[vertex_width @ (1..), _]) = &shape[..] else {
        bail!("`INPUT_SHAPE` must be the numbers of vertex and edge features, not {shape:?}");
    };
    // athena declares no edge features for the graph operator, which reads them all the same.
    let read = cards.iter().filter_map(|card| edge_width(card).ok());
    let edge_width = shape[1..].iter().copied().chain(read).find(|&width| width > 0);
    let mut declare = |name: &str, dtype, shape: [usize; 2], axis, counted: &str| {
        let input = Input::new(format!("{name}{suffix}"), shape, dtype);
        assembly.input(input.free(axis, format!("{counted}{suffix}")))
    };
    let rows = declare("vertices", FLOAT, [VERTICES, vertex_width], 0, "vertices");
    let index = declare("edges", DType::I64, [2, EDGES], 1, "edges");
    let features =
        edge_width.map(|width| declare("edge_features", FLOAT, [EDGES, width], 0, "edges"));
    Ok(CardOutput { rows, graph: Some(Edges { index, original: features.clone(), features }) })
}

/// The number of vertex features before the first step and after each one.
fn widths(card: &Card, x: &CardOutput) -> Result<Vec<usize>> {
    let steps = card.keys.size("NUM_TIME_STEPS")?;
    let mut widths = card.keys.sizes("NUM_VERTEX_FEATURES")?;
    let (listed, weights, row) = (widths.len(), card.block("WEIGHTS")?.len(), x.rows.row());
    ensure!(steps <= weights, "`WEIGHTS` holds {weights} numbers, too few for {steps} steps");
    ensure!(
        listed == 1 || listed == steps + 1,
        "`NUM_VERTEX_FEATURES` has {listed} numbers for {steps} steps"
    );
    let first = widths[0];
    ensure!(
        row == [first],
        "it takes {first} vertex features, but its input has the shape {row:?}"
    );
    widths.resize(steps + 1, first);
    Ok(widths)
}

pub(super) fn kipf(
    assembly: &mut Assembly,
    name: &str,
    card: &Card,
    x: &CardOutput,
) -> Result<CardOutput> {
    let (widths, activation) = (widths(card, x)?, activation(card, "")?);
    let parts = widths.windows(2).map(|pair| Part::matrix("weight", [pair[1], pair[0]]));
    let graph = x.graph.clone().map(|edges| Edges { features: None, ..edges });
    let mut h = CardOutput { rows: x.rows.clone(), graph };
    for (step, weight) in (1..).zip(card.parameters("WEIGHTS", parts.collect())?) {
        let sources = h.sources(0)?;
        let layer = filled(&Kipf::blueprint(widths[step]), &sources, vec![weight])?;
        let sum = assembly.named(&format!("{name}_step_{step}"), layer, &sources)?;
        h.rows = assembly.add(activation.clone(), &[&sum])?;
    }
    Ok(h)
}

pub(super) fn duvenaud(
    assembly: &mut Assembly,
    name: &str,
    cards: &[Card],
    position: usize,
    x: &CardOutput,
) -> Result<CardOutput> {
    let card = &cards[position];
    let (keys, widths, edge_width) = (&card.keys, widths(card, x)?, edge_width(card)?);
    let shapes: Vec<_> = widths.windows(2).map(|pair| [pair[1], pair[0] + edge_width]).collect();
    let per_degree = shapes.iter().map(|shape| count(shape)).fold(0, usize::saturating_add);
    let (per_output, given) = (widths[1..].iter().sum::<usize>(), card.block("WEIGHTS")?.len());
    let degrees_for = |outputs: usize| {
        let rest = given.checked_sub(outputs.checked_mul(per_output)?)?;
        (rest > 0 && rest % per_degree == 0).then_some((outputs, rest / per_degree))
    };
    let known = match keys.has("NUM_OUTPUTS") {
        true => Some(keys.size("NUM_OUTPUTS")?),
        false => width_read(cards, position),
    };
    let candidates = known.map_or(1..=given / per_output, |outputs| outputs..=outputs);
    let (outputs, degrees) = match candidates.filter_map(degrees_for).take(2).collect::<Vec<_>>()[..]
    {
        [only] => only,
        [] => bail!("`WEIGHTS` holds {given} numbers, which fit no number of degrees and outputs"),
        _ => bail!(
            "athena does not store its number of outputs, and no later card shows it: add \
             `NUM_OUTPUTS = ` and that number to the card"
        ),
    };
    let least =
        if keys.has("MIN_VERTEX_DEGREE") { keys.integers("MIN_VERTEX_DEGREE")?[0] } else { 1 };

    let steps = || shapes.iter().enumerate();
    let messages =
        steps().map(|(t, &[m, n])| Part::matrix(format!("steps.{t}.weight"), [degrees, m, n]));
    let readouts =
        steps().map(|(t, &[m, _])| Part::matrix(format!("steps.{t}.readout"), [outputs, m]));
    let parameters = card.parameters("WEIGHTS", messages.chain(readouts).collect())?;
    let blueprint = Duvenaud::blueprint(outputs, &widths[1..], least..=least + degrees - 1)
        .message_activation(activation(card, "MESSAGE")?)
        .readout_activation(activation(card, "READOUT")?);
    let sources = x.sources(edge_width)?;
    let layer = filled(&blueprint, &sources, parameters)?;
    Ok(CardOutput { rows: assembly.named(name, layer, &sources)?, graph: None })
}

/// The width that a later card expects of the vector from the card at `position`.
fn width_read(cards: &[Card], position: usize) -> Option<usize> {
    // A concatenation declares the width of all its inputs together.
    let reads = |card: &&Card| card.sources.contains(&position) && card.kind != "CONCATENATE";
    let declared = |card: &Card| {
        ["NUM_INPUTS", "INPUT_SIZE", "INPUT_SHAPE"].iter().find_map(|key| card.keys.sizes(key).ok())
    };
    cards.iter().filter(reads).find_map(declared).map(|shape| count(&shape))
}

pub(super) fn operator(
    assembly: &mut Assembly,
    name: &str,
    card: &Card,
    x: &CardOutput,
) -> Result<CardOutput> {
    let keys = &card.keys;
    let (n, m) = (input_width(card, "NUM_INPUTS", &x.rows)?, keys.size("NUM_OUTPUTS")?);
    let (c, h) = (edge_width(card)?, keys.size("KERNEL_HIDDEN")?);
    let mut parts = vec![
        Part::matrix("hidden.weight", [h, c]),
        Part::array("hidden.bias", [h]),
        Part::matrix("kernel_weight", [h, m, n]),
        Part::matrix("kernel_bias", [m, n]),
        Part::matrix("weight", [m, n]),
    ];
    parts.extend(card.biases(&["bias"], m)?);
    let mut parameters = card.parameters("WEIGHTS", parts)?;
    // Our layer holds the kernel's matrices flat, with a column for each hidden unit.
    for (path, value) in &mut parameters {
        match path.as_str() {
            "kernel_weight" => *value = value.flatten(1).transpose(),
            "kernel_bias" => *value = value.flatten(0),
            _ => {}
        }
    }
    let blueprint = GraphOperator::blueprint(m).hidden(h).bias(keys.flag("USE_BIAS")?);
    let sources = x.sources(c)?;
    let sum = assembly.named(name, filled(&blueprint, &sources, parameters)?, &sources)?;
    Ok(CardOutput { rows: assembly.add(activation(card, "")?, &[&sum])?, graph: x.graph.clone() })
}
