//! Which initialisers train, which are running statistics, and which stay as they are.

mod calls;
mod dynamo;
mod ties;
mod unmarked;
mod uses;

use std::collections::{HashMap, HashSet};
use std::mem;

use dynamo::Record;
pub(super) use unmarked::unfreeze_layers;

use tritonia_core::Result;
use tritonia_learn::nn::Param;

use super::interpreter::is_setting;
use super::tensor;
use crate::onnx::mark::Mark;
use crate::onnx::proto::{GraphProto, NodeProto, TensorProto};
use crate::program::CAPTURED_PREFIX;

/// What becomes of twins: copies of one weight that an exporter has stored apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Twins {
    Tied,
    /// For a run of format version 1, in which they have trained apart.
    Apart,
}

pub(super) struct State {
    pub params: Vec<(String, Param)>,
    /// The positions of those whose role the file does not give. They are frozen.
    pub unmarked: Vec<usize>,
}

/// Takes the floating-point initialisers out of the graph. Plain numbers stay in it as constants,
/// and so do those that decide a shape, as the scales of a `Resize` do.
pub(super) fn extract(graph: &mut GraphProto, producer: &str, twins: Twins) -> Result<State> {
    lift_marked_constants(graph);
    let record = Record::read(graph);
    record.mark(graph);
    if producer == "pytorch" {
        unmerge(graph);
    }
    let statistics = separate_statistics(graph);
    let originals = record.unmerge(graph, &statistics);
    let mut tied = HashMap::new();
    if producer == "pytorch" && twins == Twins::Tied {
        tied = ties::retie(graph, &record);
        record.freeze_stale(graph);
    }
    let settings = settings(&graph.node);
    // TorchScript writes plain numbers as nodes, so an initialiser comes from a parameter or a buffer.
    let has_scalars = producer == "pytorch" && graph.metadata_props.is_empty();
    let (mut params, mut unmarked) = (Vec::new(), Vec::new());
    for proto in mem::take(&mut graph.initializer) {
        let (name, value) = (&proto.name, tensor::decode(&proto)?);
        let mark = match Mark::read(&proto) {
            _ if statistics.contains(name) => Some(Mark::Buffer),
            None if is_named_as_statistic(name) => Some(Mark::Buffer),
            None if producer == "tritonia" && value.rank() > 0 => Some(Mark::Trainable),
            mark => mark,
        };
        let is_scalar = value.rank() == 0;
        let may_train = match mark {
            Some(mark) => matches!(mark, Mark::Trainable | Mark::Frozen),
            None => has_scalars && (name.starts_with("onnx::") || !unmarked::is_generated(name)),
        };
        let is_setting = settings.contains(name) && is_setting(value.dtype(), &value.shape());
        // Training a loaded model finds its input and output scalings by these names.
        let is_captured = mark == Some(Mark::Constant) && name.starts_with(CAPTURED_PREFIX);
        if !value.dtype().is_float() || (is_scalar && !may_train && !is_captured) || is_setting {
            graph.initializer.push(proto);
            continue;
        }
        if mark.is_none() {
            unmarked.push(params.len());
        }
        let mut param = mark.unwrap_or(Mark::Frozen).param(value);
        param.stand_in = originals.get(name).or(is_scalar.then_some(name)).map(|n| n[..].into());
        param.twins = tied.remove(name).map(Into::into);
        params.push((proto.name, param));
    }
    Ok(State { params, unmarked })
}

/// Our export writes the state that does not train as `Constant` nodes.
fn lift_marked_constants(graph: &mut GraphProto) {
    graph.node.retain(|node| {
        let ("Constant", [value], [name]) =
            (node.op_type.as_str(), &*node.attribute, &*node.output)
        else {
            return true;
        };
        let Some(tensor) = value.t.as_ref().filter(|tensor| Mark::read(tensor).is_some()) else {
            return true;
        };
        graph.initializer.push(TensorProto { name: name.clone(), ..tensor.clone() });
        false
    });
}

/// PyTorch's TorchScript exporter stores parameters that happen to be equal once, and makes the
/// others by nodes named `Identity_1` and so on. Each gets its tensor back, and `ties` then joins
/// those that were one parameter.
fn unmerge(graph: &mut GraphProto) {
    let mut positions = positions(graph);
    let GraphProto { node: nodes, initializer: stored, .. } = graph;
    nodes.retain(|node| {
        let ("Identity", [from], [to]) = (node.op_type.as_str(), &*node.input, &*node.output)
        else {
            return true;
        };
        let original = positions.get(from).copied().filter(|_| node.name.starts_with("Identity_"));
        let Some(original) = original else { return true };
        positions.insert(to.clone(), stored.len());
        stored.push(TensorProto { name: to.clone(), ..stored[original].clone() });
        false
    });
}

/// Where each initialiser comes in the graph's list.
fn positions(graph: &GraphProto) -> HashMap<String, usize> {
    graph.initializer.iter().enumerate().map(|(i, tensor)| (tensor.name.clone(), i)).collect()
}

/// Finds PyTorch's statistics also where the exporter has spelt batch norm out in arithmetic.
fn is_named_as_statistic(name: &str) -> bool {
    matches!(name.rsplit('.').next(), Some("running_mean" | "running_var"))
}

/// The names of the values that shapes are computed from.
fn settings(nodes: &[NodeProto]) -> HashSet<String> {
    let mut settings = HashSet::new();
    for node in nodes.iter().rev() {
        let decides = node.output.iter().any(|name| settings.contains(name));
        let first = match node.op_type.as_str() {
            "Shape" | "Size" => continue,
            "ConstantOfShape" | "Range" => 0,
            _ if decides => 0,
            "Expand" | "Reshape" | "Resize" | "Slice" | "Tile" | "Upsample" => 1,
            _ => continue,
        };
        settings.extend(node.input.iter().skip(first).filter(|name| !name.is_empty()).cloned());
    }
    settings
}

/// Gives each batch norm's mean and variance an initialiser of their own, and returns their names.
///
/// Exporters merge equal initialisers, so a fresh variance may be the same tensor as a scale of
/// ones. It must not train along with that.
fn separate_statistics(graph: &mut GraphProto) -> HashSet<String> {
    let mut stored = positions(graph);
    let mut uses = HashMap::<String, usize>::new();
    for name in graph.node.iter().flat_map(|node| &node.input) {
        *uses.entry(name.clone()).or_default() += 1;
    }
    let mut statistics = HashSet::new();
    for node in &mut graph.node {
        if let ("Identity", [from], [to]) = (node.op_type.as_str(), &*node.input, &*node.output) {
            stored.extend(stored.get(from).map(|&original| (to.clone(), original)));
        }
        if node.op_type != "BatchNormalization" {
            continue;
        }
        let result = node.output.first().cloned().unwrap_or_default();
        for (name, role) in node.input.iter_mut().skip(3).zip(["running_mean", "running_var"]) {
            let Some(original) = stored.get(name).map(|&i| &graph.initializer[i]) else { continue };
            let users = uses.entry(name.clone()).or_default();
            if original.name != *name || *users > 1 {
                *users -= 1;
                *name = format!("{result}.{role}");
                graph.initializer.push(TensorProto { name: name.clone(), ..original.clone() });
            }
            statistics.insert(name.clone());
        }
    }
    statistics
}
