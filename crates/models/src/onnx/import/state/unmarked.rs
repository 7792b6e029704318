//! Chooses what trains in a file that does not say: only what is plainly a layer's weight or bias.

use std::collections::{BTreeMap, HashMap, HashSet};

use tritonia_learn::nn::Param;

use super::uses::{self, Use};
use crate::onnx::import::interpreter::Graph;
use crate::onnx::proto::{ModelProto, NodeProto};

/// `unmarked` are positions in `state`, whose parameters start frozen.
pub(crate) fn unfreeze_layers(
    state: &mut [(String, Param)],
    unmarked: &[usize],
    graph: &Graph,
    model: &ModelProto,
) {
    let (uses, producer) = (uses::of(graph), model.producer_name.as_str());
    let names: HashSet<String> = state.iter().map(|(name, _)| name.clone()).collect();
    let around = owning_modules(model.graph.as_ref().map_or(&[], |graph| &graph.node), &names);
    for &slot in unmarked {
        let (name, param) = &mut state[slot];
        let Some(uses) = uses.get(&slot) else { continue };
        let shape = param.value().shape();
        let given = Some(name.as_str()).filter(|name| producer == "pytorch" && !is_generated(name));
        let is_vector = !shape.is_empty() && shape.iter().filter(|&&n| n > 1).count() <= 1;
        let folded = around.get(name.as_str()).filter(|_| name.starts_with("onnx::"));
        let is_plain = |role: &Use| match (role, given) {
            (Use::LoneWeight, _) if uses.contains(&Use::Weight) => true,
            (Use::Idle, _) => {
                uses.len() > 1
                    || folded.is_some_and(|module| module.is_single || module.has_bias)
                    || given.is_some_and(|name| name.ends_with(".bias"))
            }
            (Use::LoneWeight, _) if folded.is_some_and(|module| !module.is_single) => false,
            (Use::Weight | Use::Bias, _)
                if folded.is_some_and(|module| !module.is_single && !module.has_bias) =>
            {
                false
            }
            (Use::Defined, _) => true,
            (Use::Affine, _) => is_vector,
            (Use::Weight, _) => given.is_none_or(|name| suggests(name, "weight")),
            (Use::Bias, _) => is_vector && given.is_none_or(|name| suggests(name, "bias")),
            (Use::LoneWeight | Use::Factor, Some(name)) => {
                shape.len() > 1 && suggests(name, "weight")
            }
            // scikit-learn's layers all have a bias, unlike its projections.
            (Use::LoneWeight, None) => shape.len() > 1 && producer != "skl2onnx",
            (Use::Factor | Use::Other, _) => false,
        };
        if uses.iter().all(is_plain) || given.is_some_and(|name| is_of_torch_layer(name, &names)) {
            param.set_frozen(false);
        }
    }
}

/// The module that reads a tensor. TorchScript drops the name of one that it transposes or scales,
/// so only this tells the weight of a `Linear` from a buffer.
#[derive(Clone, Copy)]
struct OwningModule {
    is_single: bool,
    has_bias: bool,
}

/// For each value that is read. Nodes are named after their modules, as in `/encoder/fc/MatMul`.
fn owning_modules<'a>(
    nodes: &'a [NodeProto],
    stored: &HashSet<String>,
) -> HashMap<&'a str, OwningModule> {
    let mut modules = BTreeMap::<&str, Vec<&NodeProto>>::new();
    for node in nodes {
        if let Some((module, _)) = node.name.rsplit_once('/') {
            modules.entry(module).or_default().push(node);
        }
    }
    let mut found = HashMap::new();
    for own in modules.values() {
        let read = || own.iter().flat_map(|node| &node.input);
        let has_bias = read().any(|name| stored.contains(name) && suggests(name, "bias"));
        let module = OwningModule { is_single: own.len() == 1, has_bias };
        found.extend(read().map(|name| (name.as_str(), module)));
    }
    found
}

/// Whether an exporter made the name up, for a tensor that it computed.
pub(super) fn is_generated(name: &str) -> bool {
    ["onnx::", "val_", "_v_", "/"].iter().any(|start| name.starts_with(start))
        || name.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the attribute's name has `word` in it, or is its initial as in `w1`, `b_out` or `ws.0`.
pub(super) fn suggests(name: &str, word: &str) -> bool {
    let attribute = name.rsplit('.').find(|part| part.parse::<usize>().is_err()).unwrap_or(name);
    let attribute = attribute.to_lowercase();
    let stem = attribute.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    attribute.contains(word) || stem.trim_end_matches('s') == &word[..1]
}

/// Whether `torch.nn` gives its parameters this name. Some attention masks are called `bias`, and
/// spectral norm has a buffer `weight_v`, so those need their partners.
fn is_of_torch_layer(name: &str, names: &HashSet<String>) -> bool {
    let own = name.rsplit('.').next().unwrap_or(name);
    let is_recurrent = ["weight_ih", "weight_hh", "weight_hr", "bias_ih", "bias_hh"]
        .iter()
        .any(|start| own.starts_with(start));
    let is_attention =
        own.ends_with("_proj_weight") || matches!(own, "in_proj_bias" | "bias_k" | "bias_v");
    if is_recurrent || is_attention {
        return true;
    }
    let Some((layer, attribute)) = name.rsplit_once('.') else { return false };
    let has = |partner: &str| names.contains(&format!("{layer}.{partner}"));
    match attribute {
        "weight" | "weight_g" | "weight_orig" => true,
        "original" | "original0" | "original1" => layer.contains("parametrizations."),
        "bias" => has("weight"),
        "weight_v" => has("weight_g"),
        _ => false,
    }
}
