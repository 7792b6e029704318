//! Layers joined as a directed acyclic graph.

use tritonia_core::{DType, Error, Result, Rng, Tensor, bail, ensure};

use super::module::{visit_child, visit_child_mut};
use super::{
    AnyBlueprint, AnyLayer, Blueprint, Context, Example, Layer, Model, Module, Param, Summary,
};

/// An output of a stage, where stage 0 gives the network's inputs and stage `n + 1` is node `n`.
#[derive(Clone, Copy, Debug)]
struct OutputRef {
    stage: usize,
    output: usize,
}

fn gathered<T: Clone>(stages: &[Vec<T>], sources: &[OutputRef]) -> Result<Vec<T>> {
    let fetch = |&OutputRef { stage, output }: &OutputRef| {
        let missing =
            || Error::new(format_args!("reads output {output} of a layer that has fewer"));
        stages[stage].get(output).cloned().ok_or_else(missing)
    };
    sources.iter().map(fetch).collect()
}

#[derive(Clone, Debug)]
struct NamedLayer {
    name: String,
    layer: AnyLayer,
    sources: Vec<OutputRef>,
}

fn in_layer(error: Error, name: &str, kind: &str) -> Error {
    error.within(format_args!("layer `{name}` ({kind})"))
}

/// Named layers that each read inputs or earlier layers, with any number of inputs and outputs.
///
/// Parameter paths start with the layer's name.
///
/// ```
/// use tritonia::nn::{Activation, Blueprint, Example, Linear, Merge, Module, Network};
/// use tritonia::{DType, Rng};
///
/// let inputs = [Example::new([1, 6], DType::F32), Example::new([1, 2], DType::F32)];
/// let network = Network::blueprint(["state", "controls"])
///     .layer("hidden", Linear::blueprint(8), ["state"])
///     .layer("bent", Activation::Tanh, ["hidden"])
///     .layer("joined", Merge::Concat(1), ["bent", "controls"])
///     .layer("change", Linear::blueprint(6), ["joined"])
///     .layer("next", Merge::Add, ["state", "change"])
///     .outputs(["next", "bent"])
///     .build_for(&inputs, DType::F32, &mut Rng::new(0))?;
/// assert_eq!(network.parameter("change.weight")?.shape(), [6, 10]);
/// println!("{}", network.summary(&inputs)?);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "DAG", alias = "functional")]
#[derive(Clone, Debug)]
pub struct Network {
    inputs: usize,
    nodes: Vec<NamedLayer>,
    outputs: Vec<OutputRef>,
}

impl Network {
    /// Starts to describe a network whose inputs have these names.
    pub fn blueprint(inputs: impl IntoIterator<Item: Into<String>>) -> NetworkBlueprint {
        NetworkBlueprint { inputs: owned(inputs), layers: Vec::new(), outputs: Vec::new() }
    }

    /// The layer of this name.
    pub fn layer(&self, name: &str) -> Option<&AnyLayer> {
        self.nodes.iter().find(|node| node.name == name).map(|node| &node.layer)
    }

    /// Each layer's output shapes for such inputs, and its number of parameters.
    pub fn summary(&self, inputs: &[Example]) -> Result<Summary> {
        let mut summary = Summary::of_layers();
        self.propagate(inputs, |node, inputs| {
            let outputs = Example::outputs(&node.layer, inputs)?;
            summary.add_layer(&node.name, &node.layer, &outputs);
            Ok(outputs)
        })?;
        Ok(summary)
    }

    /// The network that passes one input through.
    pub(super) fn identity() -> Self {
        Self { inputs: 1, nodes: Vec::new(), outputs: vec![OutputRef { stage: 0, output: 0 }] }
    }

    /// Feeds the outputs to a new layer, which is named by its position and gives the only output.
    pub(super) fn append(&mut self, layer: AnyLayer) {
        let (name, stage) = (self.nodes.len().to_string(), self.nodes.len() + 1);
        let sources = std::mem::replace(&mut self.outputs, vec![OutputRef { stage, output: 0 }]);
        self.nodes.push(NamedLayer { name, layer, sources });
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = &AnyLayer> {
        self.nodes.iter().map(|node| &node.layer)
    }

    /// Passes tensors, or their shapes, from the inputs to the outputs.
    fn propagate<T: Clone>(
        &self,
        inputs: &[T],
        mut apply: impl FnMut(&NamedLayer, &[T]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let (wanted, given) = (self.inputs, inputs.len());
        ensure!(given == wanted, Shape: "the network takes {wanted} inputs, not {given}");
        let mut stages = vec![inputs.to_vec()];
        for node in &self.nodes {
            let outputs = gathered(&stages, &node.sources).and_then(|inputs| apply(node, &inputs));
            stages.push(outputs.map_err(|error| in_layer(error, &node.name, node.layer.kind()))?);
        }
        gathered(&stages, &self.outputs).map_err(|error| error.within("the network's outputs"))
    }
}

impl Module for Network {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.nodes.iter().for_each(|node| visit_child(&node.name, &node.layer, visitor));
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.nodes
            .iter_mut()
            .for_each(|node| visit_child_mut(&node.name, &mut node.layer, visitor));
    }

    fn is_pure(&self) -> bool {
        self.layers().all(AnyLayer::is_pure)
    }
}

impl Model for Network {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        cx.compile(|cx| {
            self.propagate(inputs, |node, inputs| cx.compile(|cx| node.layer.call(inputs, cx)))
        })
    }
}

fn owned(names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

#[derive(Clone, Debug)]
struct NamedBlueprint {
    name: String,
    blueprint: AnyBlueprint,
    sources: Vec<String>,
}

/// The description of a [`Network`].
#[derive(Clone, Debug)]
#[must_use]
pub struct NetworkBlueprint {
    inputs: Vec<String>,
    layers: Vec<NamedBlueprint>,
    outputs: Vec<String>,
}

impl NetworkBlueprint {
    /// Adds a layer, or the blueprint of one, that reads these inputs or earlier layers, in order.
    ///
    /// A layer's name stands for its first output, and `name:1` for its second.
    pub fn layer(
        mut self,
        name: impl Into<String>,
        layer: impl Blueprint<Layer: Layer> + 'static,
        sources: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let blueprint = AnyBlueprint::new(layer);
        self.layers.push(NamedBlueprint { name: name.into(), blueprint, sources: owned(sources) });
        self
    }

    /// Names the outputs. Unless set, the last layer gives the only one.
    pub fn outputs(self, sources: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { outputs: owned(sources), ..self }
    }

    /// Adds a layer that is named by its position and reads what was added before it.
    pub(super) fn then(self, layer: AnyBlueprint) -> Self {
        let (name, previous) = (self.layers.len().to_string(), self.names().last().cloned());
        self.layer(name, layer, previous)
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(self.layers.iter().map(|layer| &layer.name))
    }

    fn check_names(&self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        for name in self.names() {
            let usable = !name.is_empty() && !name.contains(['.', ':']);
            ensure!(
                usable,
                "`{name}` cannot name an input or a layer: use text without `.` or `:`"
            );
            ensure!(seen.insert(name), "the name `{name}` is used twice");
        }
        Ok(())
    }

    /// Finds `reference` among the inputs and the first `layers` layers.
    fn source(&self, reference: &str, layers: usize) -> Result<OutputRef> {
        if let Some(output) = self.inputs.iter().position(|input| input == reference) {
            return Ok(OutputRef { stage: 0, output });
        }
        let (name, output) = reference.split_once(':').unwrap_or((reference, "0"));
        match (self.layers[..layers].iter().position(|layer| layer.name == name), output.parse()) {
            (Some(node), Ok(output)) => Ok(OutputRef { stage: node + 1, output }),
            _ => {
                let known: Vec<_> =
                    self.names().take(self.inputs.len() + layers).cloned().collect();
                bail!(
                    "`{reference}` is not an input or an earlier layer: those are {}",
                    known.join(", ")
                )
            }
        }
    }

    fn output_sources(&self) -> Result<Vec<OutputRef>> {
        let last = self.names().last().filter(|_| self.outputs.is_empty());
        let sources =
            self.outputs.iter().chain(last).map(|name| self.source(name, self.layers.len()));
        sources.collect::<Result<_>>().map_err(|error| error.within("the network's outputs"))
    }
}

impl Blueprint for NetworkBlueprint {
    type Layer = Network;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Network> {
        super::if_it_fits(rng, |rng| self.network(inputs, dtype, rng))
    }
}

impl NetworkBlueprint {
    fn network(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Network> {
        self.check_names()?;
        let (names, given) = (&self.inputs, inputs.len());
        ensure!(given == names.len(), Shape: "the network has the inputs {names:?}, but is given {given}");
        let (mut stages, mut nodes) = (vec![inputs.to_vec()], Vec::<NamedLayer>::new());
        for NamedBlueprint { name, blueprint, sources } in &self.layers {
            let mut build = || -> Result<_> {
                let sources = sources.iter().map(|source| self.source(source, nodes.len()));
                let sources = sources.collect::<Result<Vec<_>>>()?;
                let inputs = gathered(&stages, &sources)?;
                let layer = blueprint.build_for(&inputs, dtype, rng)?;
                Ok((
                    Example::outputs(&layer, &inputs)?,
                    NamedLayer { name: name.clone(), layer, sources },
                ))
            };
            let (outputs, node) =
                build().map_err(|error| in_layer(error, name, blueprint.kind()))?;
            stages.push(outputs);
            nodes.push(node);
        }
        let outputs = self.output_sources()?;
        gathered(&stages, &outputs).map_err(|error| error.within("the network's outputs"))?;
        let read = || nodes.iter().flat_map(|node| &node.sources).chain(&outputs);
        for (stage, node) in (1..).zip(&nodes) {
            let used = read().any(|source| source.stage == stage);
            ensure!(used, "layer `{}` feeds no other layer, and is not an output", node.name);
        }
        Ok(Network { inputs: given, nodes, outputs })
    }
}
