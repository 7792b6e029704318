//! A network that grows layer by layer, and knows the shape of every value in it.

use std::collections::HashSet;

use tritonia_core::{DType, Result, Rng};
use tritonia_learn::nn::{AnyLayer, Blueprint, Example, Layer, Module, Network};

use super::card::Parameters;
use crate::{Input, Program};

/// athena's only type.
pub(super) const FLOAT: DType = DType::F32;

/// An input of the network, or a layer's output.
#[derive(Clone, Debug)]
pub(super) struct Value {
    name: String,
    example: Example,
}

impl Value {
    /// The shape of one sample, vertex or edge.
    pub(super) fn row(&self) -> &[usize] {
        &self.example.shape()[1..]
    }
}

struct LayerNode {
    name: String,
    layer: AnyLayer,
    sources: Vec<String>,
}

#[derive(Default)]
pub(super) struct Assembly {
    inputs: Vec<Input>,
    nodes: Vec<LayerNode>,
}

fn examples(values: &[&Value]) -> Vec<Example> {
    values.iter().map(|value| value.example.clone()).collect()
}

fn example(input: &Input) -> Example {
    Example::new(input.shape(), input.dtype())
}

/// The layer for these sources, with the file's values for its parameters.
pub(super) fn filled<B: Blueprint>(
    blueprint: &B,
    sources: &[&Value],
    parameters: Parameters,
) -> Result<B::Layer> {
    let mut layer = blueprint.build_for(&examples(sources), FLOAT, &mut Rng::new(0))?;
    parameters.iter().try_for_each(|(path, value)| layer.set_parameter(path, value))?;
    Ok(layer)
}

impl Assembly {
    pub(super) fn input(&mut self, input: Input) -> Value {
        let value = Value { name: input.name().into(), example: example(&input) };
        self.inputs.push(input);
        value
    }

    /// Adds a layer whose parameters' paths start with `name`.
    pub(super) fn named(
        &mut self,
        name: &str,
        layer: impl Layer,
        sources: &[&Value],
    ) -> Result<Value> {
        let example = Example::outputs(&layer, &examples(sources))?.swap_remove(0);
        let sources = sources.iter().map(|source| source.name.clone()).collect();
        self.nodes.push(LayerNode { name: name.into(), layer: AnyLayer::new(layer), sources });
        Ok(Value { name: name.into(), example })
    }

    /// Adds a layer that has no parameters.
    pub(super) fn add(&mut self, layer: impl Layer, sources: &[&Value]) -> Result<Value> {
        self.named(&self.nodes.len().to_string(), layer, sources)
    }

    /// The program with these named outputs, and only the inputs and layers that they need.
    pub(super) fn finish(mut self, outputs: Vec<(String, Value)>) -> Result<Program> {
        let (names, outputs): (Vec<_>, Vec<_>) =
            outputs.into_iter().map(|(name, value)| (name, value.name)).unzip();
        let mut needed: HashSet<_> = outputs.iter().cloned().collect();
        for node in self.nodes.iter().rev() {
            if needed.contains(&node.name) {
                needed.extend(node.sources.iter().cloned());
            }
        }
        self.inputs.retain(|input| needed.contains(input.name()));
        let mut network = Network::blueprint(self.inputs.iter().map(Input::name)).outputs(outputs);
        for node in self.nodes.into_iter().filter(|node| needed.contains(&node.name)) {
            network = network.layer(node.name, node.layer, node.sources);
        }
        let examples: Vec<_> = self.inputs.iter().map(example).collect();
        let network = network.build_for(&examples, FLOAT, &mut Rng::new(0))?;
        Program::trace(&network, &self.inputs)?.name_outputs(names)
    }
}
