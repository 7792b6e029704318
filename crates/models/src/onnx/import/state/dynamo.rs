//! What PyTorch's `torch.export` exporter records of a model's parameters and buffers.
//!
//! Its optimiser folds tensors into new ones and stores equal ones once, whatever their roles. The
//! metadata still tells where each came from, and which of them each node meant.

use std::collections::{HashMap, HashSet};

use tritonia_core::DType;

use super::positions;
use super::ties::{Stored, View};
use crate::onnx::import::tensor;
use crate::onnx::mark::Mark;
use crate::onnx::proto::{GraphProto, NodeProto, StringStringEntryProto as Entry, TensorProto};

/// Of the graph: a line such as `p_fc_bias: PARAMETER target='fc.bias'` for each tensor.
const SIGNATURE: &str = "pkg.torch.export.ExportedProgram.graph_signature";
/// Of a value: `PARAMETER`, `BUFFER` or `CONSTANT_TENSOR`.
const KIND: &str = "pkg.torch.export.graph_signature.InputSpec.kind";
/// Of a value: a list such as `['fc.weight', 'val_3']`.
const FOLDED_FROM: &str = "pkg.onnxscript.optimizer.folded_from";
/// Of a node: the call that it stands for, with arguments such as `%p_fc_bias`.
const CALL: &str = "pkg.torch.onnx.fx_node";

/// Tensors are known by their names in the PyTorch model.
#[derive(Default)]
pub(super) struct Record {
    marks: HashMap<String, Mark>,
    by_argument: HashMap<String, String>,
    /// The tensors that each initialiser is, or was computed from.
    origins: HashMap<String, Vec<String>>,
}

fn mark_of(kind: &str) -> Option<Mark> {
    match kind {
        "PARAMETER" => Some(Mark::Trainable),
        "BUFFER" => Some(Mark::Buffer),
        "CONSTANT_TENSOR" => Some(Mark::Constant),
        _ => None,
    }
}

/// The argument, the role and the name in one line of the signature.
fn declaration(line: &str) -> Option<(&str, Mark, &str)> {
    let (argument, rest) = line.split_once(": ")?;
    let (kind, rest) = rest.split_once(" target='")?;
    Some((argument, mark_of(kind)?, rest.split_once('\'')?.0))
}

impl Record {
    pub(super) fn read(graph: &GraphProto) -> Self {
        let mut record = Self::default();
        let signature = Entry::find(&graph.metadata_props, SIGNATURE).unwrap_or_default();
        for (argument, mark, name) in signature.lines().filter_map(declaration) {
            record.marks.insert(name.into(), mark);
            record.by_argument.insert(argument.into(), name.into());
            record.origins.insert(name.into(), vec![name.into()]);
        }
        for info in graph.value_info.iter().chain(&graph.input) {
            let entry = |key| Entry::find(&info.metadata_props, key);
            if let Some(mark) = entry(KIND).and_then(mark_of) {
                record.marks.insert(info.name.clone(), mark);
                record.origins.insert(info.name.clone(), vec![info.name.clone()]);
            } else if let Some(list) = entry(FOLDED_FROM)
                && !record.by_argument.is_empty()
            {
                let names = list.split('\'').filter(|name| record.marks.contains_key(*name));
                record.origins.insert(info.name.clone(), names.map(String::from).collect());
            }
        }
        let stored = positions(graph);
        record.origins.retain(|name, _| stored.contains_key(name));
        record
    }

    pub(super) fn mark(&self, graph: &mut GraphProto) {
        for tensor in &mut graph.initializer {
            let Some(origins) = self.origins.get(&tensor.name) else { continue };
            let has = |mark| origins.iter().any(|name| self.marks[name] == mark);
            let mark = match (has(Mark::Trainable), has(Mark::Buffer), has(Mark::Constant)) {
                (true, false, false) => Mark::Trainable,
                // Training a weight times its mask would undo the mask.
                (true, ..) => Mark::Frozen,
                (false, true, _) => Mark::Buffer,
                (false, false, _) => Mark::Constant,
            };
            mark.write(tensor);
        }
    }

    /// Whether the file has no such record.
    pub(super) fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    /// Whether an initialiser was computed from one of the model's tensors.
    pub(super) fn is_folded(&self, name: &str) -> bool {
        !self.marks.contains_key(name) && self.origins.get(name).is_some_and(|all| !all.is_empty())
    }

    /// The candidate that has the origin of `twin`, and its elements.
    pub(super) fn source<'s>(
        &self,
        twin: &Stored,
        candidates: impl Iterator<Item = &'s Stored<'s>>,
    ) -> Option<(&'s str, View)> {
        let origins = self.origins.get(twin.name);
        candidates.filter(|source| self.origins.get(source.name) == origins).find_map(|source| {
            // Two slices of one parameter may be equal, as zeros are.
            let is_whole = self.marks.contains_key(source.name);
            let view = match is_whole && twin.is_transpose_of(source) {
                true => View::Transposed,
                false => twin.view_of(source)?,
            };
            (is_whole || twin.is_distinctive()).then_some((source.name, view))
        })
    }

    /// Freezes a tensor that was constant-folded from a parameter that is also stored. It cannot
    /// follow that parameter, and must not train as a second one.
    pub(super) fn freeze_stale(&self, graph: &mut GraphProto) {
        let is_stored =
            |name: &String| self.marks[name] == Mark::Trainable && self.origins.contains_key(name);
        for tensor in &mut graph.initializer {
            if self.is_folded(&tensor.name) && self.origins[&tensor.name].iter().any(is_stored) {
                Mark::Frozen.write(tensor);
            }
        }
    }

    /// The tensors that a node's call names, if the file has the call.
    fn arguments(&self, node: &NodeProto) -> Option<Vec<&String>> {
        let call = Entry::find(&node.metadata_props, CALL)?;
        let words = call.split('%').filter_map(|rest| rest.split([',', ')', ']', ' ']).next());
        Some(words.filter_map(|word| self.by_argument.get(word)).collect())
    }

    /// Undoes the merging of equal tensors: each node that reads one in place of another gets a
    /// copy. Returns the name of each copy with that of its original.
    pub(super) fn unmerge(
        &self,
        graph: &mut GraphProto,
        statistics: &HashSet<String>,
    ) -> HashMap<String, String> {
        let is_meant = |input: &String, arguments: &[&String]| {
            self.origins.get(input).is_some_and(|all| all.iter().any(|n| arguments.contains(&n)))
        };
        let calls: Vec<_> = graph.node.iter().map(|node| self.arguments(node)).collect();
        // One that no call names is reached through a view, so its users cannot be told apart.
        let mut named = HashSet::new();
        for (node, arguments) in graph.node.iter().zip(&calls) {
            let arguments = arguments.as_deref().unwrap_or_default();
            named.extend(node.input.iter().filter(|input| is_meant(input, arguments)).cloned());
        }
        let kept: HashSet<_> = self.origins.values().flatten().collect();
        let (stored, mut copies) = (positions(graph), HashMap::new());
        for (node, arguments) in graph.node.iter_mut().zip(calls) {
            let Some(arguments) = arguments else { continue };
            let mut lost: Vec<_> = arguments.iter().filter(|n| !kept.contains(*n)).collect();
            for input in &mut node.input {
                if !named.contains(input)
                    || is_meant(input, &arguments)
                    || statistics.contains(input)
                {
                    continue;
                }
                let original = &graph.initializer[stored[input]];
                let model = &self.origins[input][0];
                let (name, mark) = match (0..lost.len()).min_by_key(|&i| unlike(lost[i], model)) {
                    Some(best) => {
                        let name = *lost.remove(best);
                        (name.clone(), self.marks[name])
                    }
                    None if Mark::read(original) == Some(Mark::Trainable)
                        && is_uniform(original) =>
                    {
                        let mark =
                            if original.dims.is_empty() { Mark::Constant } else { Mark::Frozen };
                        (format!("{input}.constant"), mark)
                    }
                    None => continue,
                };
                if !copies.contains_key(&name) && !stored.contains_key(&name) {
                    let mut copy = TensorProto { name: name.clone(), ..original.clone() };
                    mark.write(&mut copy);
                    graph.initializer.push(copy);
                    copies.insert(name.clone(), input.clone());
                }
                if copies.get(&name) == Some(input) {
                    *input = name;
                }
            }
        }
        copies
    }
}

/// A sort key that puts first the argument whose name has the same role in its layer as `model`'s.
fn unlike(name: &str, model: &str) -> [bool; 2] {
    let [own, other] = [name, model].map(|name| name.rsplit('.').next().unwrap_or(name));
    [own != other, own.contains("bias") != other.contains("bias")]
}

/// Whether all elements are equal, as in the ones and zeros that operators are spelt out with.
fn is_uniform(proto: &TensorProto) -> bool {
    let values = tensor::decode(proto).and_then(|tensor| match tensor.dtype() {
        DType::F32 => Ok(tensor.to_vec::<f32>()?.into_iter().map(f64::from).collect()),
        _ => tensor.to_vec::<f64>(),
    });
    values.is_ok_and(|values| values.windows(2).all(|pair| pair[0] == pair[1]))
}
