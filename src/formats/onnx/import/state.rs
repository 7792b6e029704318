//! Which initialisers train, and which are running statistics.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::{fold, tensor};
use crate::Result;
use crate::formats::onnx::proto::{GraphProto, NodeProto, TensorProto};
use crate::nn::Param;

/// Takes the floating-point initialisers of rank 1 or more out of the graph. Those that decide a
/// shape, as the scales of a `Resize` do, stay in it as constants.
pub(super) fn extract(graph: &mut GraphProto) -> Result<Vec<(String, Param)>> {
    let statistics = separate_statistics(graph);
    let settings = settings(&graph.node);
    let mut state = Vec::new();
    for proto in mem::take(&mut graph.initializer) {
        let (name, value) = (&proto.name, tensor::decode(&proto)?);
        let is_setting = settings.contains(name) && fold::is_setting(value.dtype(), &value.shape());
        if !value.dtype().is_float() || value.rank() == 0 || is_setting {
            graph.initializer.push(proto);
        } else if statistics.contains(name) || is_named_as_statistic(name) {
            state.push((proto.name, Param::buffer(value)));
        } else {
            state.push((proto.name, Param::new(value)));
        }
    }
    Ok(state)
}

/// PyTorch's TorchScript exporter stores parameters that happen to be equal once, and makes the
/// others by nodes named `Identity_1` and so on. They train apart, so each gets its tensor back.
pub(super) fn unmerge(graph: &mut GraphProto) {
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
