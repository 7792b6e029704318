//! The JSON that athena's `write_onnx` writes, turned into the cards of its text format.

mod document;
mod sizes;

use std::collections::HashMap;

use tritonia_core::{Result, bail, ensure};
use tritonia_io::formats::text::excerpt;

use super::card::{Card, Keys, check_layer_count, transposed};
use super::vectors::OPERATORS;
use crate::limits::check_input_count;
use document::{Document, Graph, Initializer, JsonNode, Port};
use sizes::Sizes;

const ACTIVATIONS: [&str; 11] = [
    "NONE",
    "LINEAR",
    "RELU",
    "LEAKYRELU",
    "TANH",
    "SIGMOID",
    "SOFTMAX",
    "SELU",
    "SWISH",
    "GAUSSIAN",
    "PIECEWISE",
];

pub(super) fn recognises(head: &str) -> bool {
    head.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

pub(super) fn cards(text: &str) -> Result<Vec<Card>> {
    let Document { producer_name, graph } = serde_json::from_str(text)
        .map_err(|cause| tritonia_io::invalid(cause).within("not a whole JSON file from athena"))?;
    let is_athena = producer_name.eq_ignore_ascii_case("athena");
    ensure!(is_athena, "this JSON is from {}, not athena", excerpt(&producer_name));
    check_input_count(graph.input.len())?;
    let descriptions: HashMap<_, _> =
        graph.metadata_props.iter().map(|own| (&own.key, &own.value)).collect();
    let mut reader = Reader::new(&graph);
    for port in &graph.input {
        reader
            .input(port, &graph.input)
            .map_err(|error| error.within(place("input", &port.name)))?;
    }
    let same_layer = |a: &JsonNode, b: &JsonNode| layer_name(a) == layer_name(b);
    let layers: Vec<_> = graph.node.chunk_by(same_layer).collect();
    ensure!(!layers.is_empty(), "`graph.node` is empty");
    for nodes in layers {
        let name = layer_name(&nodes[0]);
        match descriptions.get(&format!("athena_gnn_{name}")) {
            Some(description) => {
                reader.add(name, nodes, |reader| reader.graph_card(name, description))?
            }
            None => nodes.chunks(1).try_for_each(|one| {
                reader.add(&one[0].name, one, |reader| reader.plain_card(&one[0]))
            })?,
        }
    }
    for port in &graph.output {
        reader.output(port).map_err(|error| error.within(place("output", &port.name)))?;
    }
    Ok(reader.cards)
}

fn place(what: &str, name: &str) -> String {
    format!("{what} {}", excerpt(name))
}

fn lost(what: &str) -> String {
    format!("athena's JSON does not store {what}; save the network as text, with `print`")
}

/// The `node_7` of `node_7_tanh`.
fn layer_name(node: &JsonNode) -> &str {
    let end = node.name.match_indices('_').nth(1).map_or(node.name.len(), |(end, _)| end);
    &node.name[..end]
}

fn joined(numbers: &[usize]) -> String {
    numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(" ")
}

fn named_activation(name: &str) -> Keys {
    let mut keys = Keys::default();
    keys.push("NAME", name);
    keys
}

struct Reader<'a> {
    /// The initialisers that no card has taken yet. athena never shares one, and allowing that
    /// would let a small file fill memory with copies.
    initializers: HashMap<&'a str, &'a Initializer>,
    /// The card that gives each tensor and, unless it comes from a graph, its sizes.
    tensors: HashMap<&'a str, (usize, Option<Sizes>)>,
    cards: Vec<Card>,
}

impl<'a> Reader<'a> {
    fn new(graph: &'a Graph) -> Self {
        let initializers = graph.initializer.iter().map(|own| (own.name.as_str(), own)).collect();
        Self { initializers, tensors: HashMap::new(), cards: Vec::new() }
    }

    fn input(&mut self, port: &'a Port, all: &[Port]) -> Result<()> {
        if ["_edge", "_edge_index", "_degree"].iter().any(|part| port.name.ends_with(part)) {
            return Ok(());
        }
        let (mut lengths, graph) = (port.lengths()?, port.name.strip_suffix("_vertex"));
        if let Some(graph) = graph {
            let edges = all.iter().find(|other| other.name == format!("{graph}_edge"));
            lengths.extend(edges.map_or(Ok(vec![0]), Port::lengths)?);
        }
        let place = place("input", &port.name);
        let mut card = Card { kind: "INPUT".into(), place, ..Card::default() };
        card.keys.push("INPUT_SHAPE", joined(&lengths));
        card.keys.push("USE_GRAPH_INPUT", graph.is_some());
        let sizes = graph.is_none().then(|| Sizes::new(lengths));
        self.tensors.insert(&port.name, (self.cards.len(), sizes));
        self.cards.push(card);
        Ok(())
    }

    fn output(&self, port: &Port) -> Result<()> {
        let Some((_, sizes)) = self.tensors.get(port.name.as_str()) else {
            bail!("no node gives it")
        };
        sizes.as_ref().map_or(Ok(()), |sizes| sizes.confirm(&port.lengths()?))
    }

    /// Adds the card that stands for these nodes. The first one reads its input, and the last one
    /// gives its result.
    fn add(
        &mut self,
        name: &str,
        nodes: &'a [JsonNode],
        card: impl FnOnce(&mut Self) -> Result<Card>,
    ) -> Result<()> {
        let place = place("node", name);
        let read = || {
            let card = card(self)?;
            let mut inputs = nodes.iter().filter_map(|node| node.input.first());
            let Some((source, sizes)) = inputs.find_map(|input| self.tensors.get(input.as_str()))
            else {
                bail!("its input comes from no earlier node");
            };
            let sizes = sizes.as_ref().map(|sizes| sizes.after(&card)).transpose()?;
            Ok((Card { sources: vec![*source], ..card }, sizes))
        };
        let (card, sizes) = read().map_err(|error| error.within(&place))?;
        for output in nodes.last().iter().flat_map(|last| &last.output) {
            self.tensors.insert(output, (self.cards.len(), sizes.clone()));
        }
        self.cards.push(Card { place, ..card });
        check_layer_count(self.cards.len())
    }

    fn contents(&mut self, name: &str) -> Result<(Vec<usize>, Vec<f32>)> {
        let place = place("initializer", name);
        let Some(initializer) = self.initializers.remove(name) else {
            bail!("{place} is missing, or is used twice")
        };
        initializer.contents().map_err(|error| error.within(place))
    }

    /// Appends initializers to the card's weights, in the text's order, and gives their shapes.
    fn weights(
        &mut self,
        card: &mut Card,
        names: impl Iterator<Item: AsRef<str>>,
    ) -> Result<Vec<Vec<usize>>> {
        let (mut weights, mut shapes) = (Vec::new(), Vec::new());
        for name in names {
            let (dims, values) = self.contents(name.as_ref())?;
            weights.extend(match dims[..] {
                [.., rows, columns] if card.family().0 != "CONV" => {
                    transposed(&values, rows, columns)
                }
                _ => values,
            });
            shapes.push(dims);
        }
        card.blocks.insert("WEIGHTS".into(), weights);
        Ok(shapes)
    }

    fn plain_card(&mut self, node: &JsonNode) -> Result<Card> {
        let (attributes, weights) = (node.attributes(), node.input.iter().skip(1));
        let op = node.op_type.replace('_', "").to_ascii_uppercase();
        let mut card = Card::default();
        match op.as_str() {
            "GEMM" => {
                for (name, default) in [("ALPHA", 1.0), ("BETA", 1.0), ("TRANSA", 0.0)] {
                    let usual = !attributes.has(name) || attributes.real(name)? == default;
                    ensure!(usual, "athena writes `{name}` only as {default}");
                }
                ensure!(attributes.flag("TRANSB")?, "athena writes `TRANSB` only as 1");
                card.kind = "FULL".into();
                let shapes = self.weights(&mut card, weights)?;
                let Some(&[outputs, inputs]) = shapes.first().map(Vec::as_slice) else {
                    bail!("its second input must be a matrix");
                };
                card.keys.push("NUM_INPUTS", inputs);
                card.keys.push("NUM_OUTPUTS", outputs);
                card.keys.push("USE_BIAS", shapes.len() > 1);
            }
            "CONV" => {
                card = window_card(&op, "KERNEL_SIZE", &attributes)?;
                card.keys.push("DILATION", attributes.text("DILATIONS")?);
                let shapes = self.weights(&mut card, weights)?;
                let Some(&[.., filters]) = shapes.first().map(Vec::as_slice) else {
                    bail!("its second input must be a kernel");
                };
                card.keys.push("NUM_FILTERS", filters);
            }
            "MAXPOOL" | "AVGPOOL" => card = window_card(&op, "POOL_SIZE", &attributes)?,
            "FLATTEN" => card.kind = op,
            op if ACTIVATIONS.contains(&op) => {
                let mut keys = named_activation(op);
                if let Ok(alpha) = attributes.text("ALPHA") {
                    keys.push("ALPHA", alpha);
                }
                card.kind = "ACTV".into();
                card.activations.insert(String::new(), keys);
            }
            "DROPOUT" => bail!("{}", lost("the rate of dropout, which scales the prediction")),
            "UNKNOWN" => bail!(
                "its type is `Unknown`: {}",
                lost("pad, reshape, add, concatenate, recurrent or graph operator layers")
            ),
            op => {
                let Some(&kind) = OPERATORS.iter().find(|kind| kind.replace('_', "") == op) else {
                    let op = excerpt(&node.op_type);
                    bail!("{op} is not in athena's default JSON format; save the network as text");
                };
                // Its `activation` attribute goes unread, since the next node repeats it.
                card = Card { kind: kind.into(), keys: attributes, ..card };
                self.weights(&mut card, weights)?;
            }
        }
        Ok(card)
    }

    /// A graph layer, from its description: that says what its many plain nodes do.
    fn graph_card(&mut self, name: &str, description: &str) -> Result<Card> {
        let mut card = Card::default();
        for (key, value) in description.split(';').filter_map(|pair| pair.split_once('=')) {
            card.keys.push(key, value);
        }
        card.kind = card.keys.text("SUBTYPE")?.to_uppercase();
        let message = named_activation(card.keys.text("MESSAGE_ACTIVATION")?);
        let steps = 1..=card.keys.size("NUM_TIME_STEPS")?;
        let weights = steps.clone().map(|step| format!("{name}_t{step}_W"));
        match card.kind.as_str() {
            "KIPF" => {
                card.activations.insert(String::new(), message);
                self.weights(&mut card, weights)?;
            }
            "DUVENAUD" => {
                // The readout's activation is not stored, so it is taken to be athena's default.
                card.activations.insert("READOUT".into(), named_activation("softmax"));
                card.activations.insert("MESSAGE".into(), message);
                let readouts = steps.map(|step| format!("{name}_ro_t{step}_R"));
                self.weights(&mut card, weights.chain(readouts))?;
            }
            other => bail!("{} is not one of the graph layers of athena 2.1.1", excerpt(other)),
        }
        Ok(card)
    }
}

/// A convolution or a pool, whose window goes under the key `window`.
fn window_card(family: &str, window: &str, attributes: &Keys) -> Result<Card> {
    let sides = attributes.sizes("KERNEL_SHAPE")?;
    ensure!(sides.len() <= 3, "athena has no window with {} axes", sides.len());
    ensure!(!attributes.has("PADS"), "athena does not write `pads`, so their order is unknown");
    let mut card = Card { kind: format!("{family}{}D", sides.len()), ..Card::default() };
    card.keys.push(window, joined(&sides));
    card.keys.push("STRIDE", attributes.text("STRIDES")?);
    Ok(card)
}
