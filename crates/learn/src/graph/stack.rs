//! Layers in a row, on one graph.

use std::iter::once;

use tritonia_core::{DType, Result, Rng};

use super::parts::GraphInput;
use crate::nn::{AnyBlueprint, Blueprint, Example, Layer, Network};

/// Describes a [`Network`] that takes a graph, and whose layers each read the one before.
/// Parameter paths start with the position: `0.weight`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Stack {
    /// Each layer, and whether it reads the rest of the graph too.
    layers: Vec<(AnyBlueprint, bool)>,
}

impl Stack {
    /// No layers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a graph layer. It takes the graph, with the previous output as its vertices.
    pub fn on_graph(mut self, layer: impl Blueprint<Layer: Layer> + 'static) -> Self {
        self.layers.push((AnyBlueprint::new(layer), true));
        self
    }

    /// Adds a layer that takes the previous output alone, with a row for each vertex or graph.
    pub fn then(mut self, layer: impl Blueprint<Layer: Layer> + 'static) -> Self {
        self.layers.push((AnyBlueprint::new(layer), false));
        self
    }
}

impl Blueprint for Stack {
    type Layer = Network;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Network> {
        let parts = GraphInput::of_examples(inputs)?;
        let names: Vec<_> = parts.into_iter().map(GraphInput::name).collect();
        let (mut network, mut previous) = (Network::blueprint(names.clone()), names[0].to_owned());
        for (position, (layer, on_graph)) in self.layers.iter().enumerate() {
            let rest = if *on_graph { &names[1..] } else { &[] };
            let sources = once(previous.as_str()).chain(rest.iter().copied());
            network = network.layer(position.to_string(), layer.clone(), sources);
            previous = position.to_string();
        }
        network.outputs([previous]).build_for(inputs, dtype, rng)
    }
}
