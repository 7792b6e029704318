//! Data-flow analysis that tells how each stored tensor is used: as a weight, a bias or otherwise.

use std::collections::{HashMap, HashSet};
use std::ptr;

use crate::onnx::import::interpreter::{Attribute, Graph, OnnxNode, Slot};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    /// An input that its operator defines as learnt, such as the scale of a `LayerNormalization`.
    Defined,
    /// Scales or shifts the result of a normalisation.
    Affine,
    /// Multiplies the data in a product that has a bias.
    Weight,
    /// The same without a bias, in the place that layers use, or the table of an embedding.
    LoneWeight,
    /// The same elsewhere, where it is as likely an adjacency matrix or a basis.
    Factor,
    /// The first thing that is added to a product.
    Bias,
    /// The weight or bias of a product that the data does not reach, as on a state of zeros.
    Idle,
    Other,
}

/// A stored tensor that multiplies the data.
struct Layer {
    weight: Slot,
    /// What the weight is if there is no bias.
    alone: Use,
    bias: Option<Slot>,
    feeds_sine: bool,
    feeds_cosine: bool,
}

/// What a value that depends on the data is, apart from the arrangement of its elements.
#[derive(Clone, Copy)]
enum Stage {
    /// The result of a layer, to which a bias may yet be added.
    Open(usize),
    /// The same, with a bias or times a number.
    Closed(usize),
    Root,
    Normalised,
}

#[derive(Default)]
struct UseAnalysis {
    data: HashSet<Slot>,
    stages: HashMap<Slot, Stage>,
    layers: Vec<Layer>,
    uses: HashMap<Slot, HashSet<Use>>,
}

pub(super) fn of(graph: &Graph) -> HashMap<Slot, HashSet<Use>> {
    let (mut survey, mut nodes) = (UseAnalysis::default(), Vec::new());
    survey.enter(graph, &mut nodes, &mut HashSet::new());
    for Layer { weight, alone, bias, feeds_sine, feeds_cosine } in
        std::mem::take(&mut survey.layers)
    {
        // Fourier features. A sine with a bias is a layer of a SIREN.
        let is_fixed = feeds_cosine || (feeds_sine && bias.is_none());
        let (as_weight, as_bias) = match (alone, bias) {
            _ if is_fixed => (Use::Other, Use::Other),
            (Use::Affine, _) => (Use::Affine, Use::Affine),
            (_, Some(_)) => (Use::Weight, Use::Bias),
            (_, None) => (alone, Use::Bias),
        };
        survey.note(weight, as_weight);
        if let Some(bias) = bias {
            survey.note(bias, as_bias);
        }
    }
    let products = nodes.iter().filter(|node| is_product(node));
    let products = products.flat_map(|node| &node.outputs).flatten().copied().collect();
    for node in nodes.iter().rev() {
        survey.pass_back(node, &products);
    }
    survey.uses
}

fn is_product(node: &OnnxNode) -> bool {
    matches!(node.operator, "Conv" | "ConvTranspose" | "Gemm" | "MatMul")
}

/// Whether the results hold the elements of the first input and no others.
fn is_view(node: &OnnxNode) -> bool {
    matches!(
        node.operator,
        "Cast"
            | "CastLike"
            | "Expand"
            | "Flatten"
            | "Identity"
            | "Reshape"
            | "SequenceAt"
            | "Slice"
            | "Split"
            | "Squeeze"
            | "Transpose"
            | "Unsqueeze"
    )
}

/// The inputs whose elements reach the results.
fn operands(node: &OnnxNode) -> impl Iterator<Item = Slot> {
    let count = match node.operator {
        "Shape" | "Size" => 0,
        _ if is_view(node) => 1,
        _ => node.inputs.len(),
    };
    node.inputs.iter().take(count).flatten().copied()
}

impl UseAnalysis {
    fn note(&mut self, slot: Slot, role: Use) {
        self.uses.entry(slot).or_default().insert(role);
    }

    /// Follows the data through a graph, and collects in `fixed` the nodes that it does not reach.
    fn enter<'a>(
        &mut self,
        graph: &'a Graph,
        fixed: &mut Vec<&'a OnnxNode>,
        seen: &mut HashSet<*const Graph>,
    ) {
        self.data.extend(&graph.inputs);
        for node in &graph.nodes {
            let mut is_data = operands(node).any(|slot| self.data.contains(&slot));
            for (_, attribute) in &node.attributes {
                if let Attribute::Graph(body) = attribute {
                    is_data = true;
                    if seen.insert(ptr::from_ref(&**body)) {
                        self.enter(body, fixed, seen);
                    }
                }
            }
            if !is_data {
                fixed.push(node);
                continue;
            }
            self.data.extend(node.outputs.iter().flatten());
            let mut stored: Vec<_> = (node.inputs.iter())
                .map(|slot| slot.filter(|slot| !self.data.contains(slot)))
                .collect();
            stored.resize(stored.len().max(8), None);
            if let Some(stage) = self.stage(node, &mut stored) {
                self.stages.extend(node.outputs.iter().flatten().map(|&slot| (slot, stage)));
            }
            if !is_view(node) {
                stored.into_iter().flatten().for_each(|slot| self.note(slot, Use::Other));
            }
        }
    }

    /// Takes the inputs that it can account for out of `stored`.
    fn stage(&mut self, node: &OnnxNode, stored: &mut [Option<Slot>]) -> Option<Stage> {
        let stage_of = |input: usize| self.stages.get(&(*node.inputs.get(input)?)?).copied();
        // For an operator of two inputs, one of which is stored.
        let side = usize::from(stored[0].is_none());
        let (other, second) = (stage_of(1 - side), stage_of(1));
        let first = stage_of(0);
        let defined: &[usize] = match node.operator {
            "BatchNormalization"
            | "GroupNormalization"
            | "InstanceNormalization"
            | "LayerNormalization"
            | "RMSNormalization" => &[1, 2],
            "GRU" | "LSTM" | "RNN" => &[1, 2, 3, 7],
            "PRelu" => &[1],
            _ => &[],
        };
        for slot in defined.iter().filter_map(|&input| stored[input].take()) {
            self.note(slot, Use::Defined);
        }
        match (node.operator, other) {
            _ if is_view(node) => first,
            _ if is_product(node) => {
                let alone = if side == 1 { Use::LoneWeight } else { Use::Factor };
                Some(self.layer(stored[side].take()?, alone, stored[2].take()))
            }
            ("Einsum", _) => Some(self.layer(stored[side].take()?, Use::Factor, None)),
            ("Gather", _) => {
                self.note(stored[0].take()?, Use::LoneWeight);
                None
            }
            ("Add", Some(Stage::Open(layer))) => {
                self.layers[layer].bias = Some(stored[side].take()?);
                Some(Stage::Closed(layer))
            }
            ("Mul", Some(Stage::Normalised)) => {
                Some(self.layer(stored[side].take()?, Use::Affine, None))
            }
            ("Mul" | "Div", Some(Stage::Open(layer) | Stage::Closed(layer)))
                if stored[side].is_some() =>
            {
                Some(Stage::Closed(layer))
            }
            ("Sin" | "Cos", Some(Stage::Open(layer) | Stage::Closed(layer))) => {
                self.layers[layer].feeds_sine |= node.operator == "Sin";
                self.layers[layer].feeds_cosine |= node.operator == "Cos";
                None
            }
            ("Sqrt", _) => Some(Stage::Root),
            ("Div", _) if matches!(second, Some(Stage::Root)) => Some(Stage::Normalised),
            ("InstanceNormalization", _) => Some(Stage::Normalised),
            _ => None,
        }
    }

    fn layer(&mut self, weight: Slot, alone: Use, bias: Option<Slot>) -> Stage {
        self.layers.push(Layer { weight, alone, bias, feeds_sine: false, feeds_cosine: false });
        let number = self.layers.len() - 1;
        if bias.is_some() { Stage::Closed(number) } else { Stage::Open(number) }
    }

    /// A tensor that is only reshaped or transposed inherits the uses of the result.
    fn pass_back(&mut self, node: &OnnxNode, products: &HashSet<Slot>) {
        let results = node.outputs.iter().flatten().filter_map(|slot| self.uses.get(slot));
        let roles: HashSet<Use> = results.flatten().copied().collect();
        let rearranges = is_view(node) || node.operator == "Concat";
        let adds_bias = node.operator == "Add" && operands(node).any(|x| products.contains(&x));
        for (input, slot) in operands(node).enumerate() {
            let is_idle = adds_bias || (is_product(node) && input > 0);
            let computed = if is_idle { Use::Idle } else { Use::Other };
            for &role in &roles {
                self.note(slot, if rearranges { role } else { computed });
            }
        }
    }
}
