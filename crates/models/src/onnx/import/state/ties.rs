//! Restores tied weights that PyTorch's exporters stored twice. They fold a weight's transpose into
//! a tensor of its own (a twin), and TorchScript does so once for each call of a layer.

use std::collections::{BTreeMap, HashMap};

use tritonia_core::DType;

use super::calls::Calls;
use super::dynamo::Record;
use super::unmarked::is_generated;
use crate::onnx::import::tensor;
use crate::onnx::nodes::constant;
use crate::onnx::proto::{DataType, GraphProto, NodeProto, TensorProto};

/// Bounds the work on a file of very many equal tensors.
const MOST_CANDIDATES: usize = 256;

/// How one tensor follows from another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    Same,
    Transposed,
    Reshaped,
}

/// A floating-point initialiser.
pub(super) struct Stored<'a> {
    pub name: &'a str,
    dims: &'a [i64],
    bits: Vec<u64>,
}

impl<'a> Stored<'a> {
    fn new(proto: &'a TensorProto) -> Option<Self> {
        let value = tensor::decode(proto).ok()?;
        let bits = match value.dtype() {
            DType::F32 => value.to_vec::<f32>().ok()?.iter().map(|x| x.to_bits().into()).collect(),
            DType::F64 => value.to_vec::<f64>().ok()?.iter().map(|x| x.to_bits()).collect(),
            _ => return None,
        };
        Some(Self { name: &proto.name, dims: &proto.dims, bits }).filter(|x| !x.bits.is_empty())
    }

    /// A hash that ignores the order of the elements, so that a transpose has the same one.
    fn fingerprint(&self) -> (usize, u64) {
        (self.bits.len(), self.bits.iter().fold(0, |sum, &bits| sum.wrapping_add(bits)))
    }

    /// Whether no other tensor would have these values by chance, as it might zeros or an identity.
    pub(super) fn is_distinctive(&self) -> bool {
        let mut bits = self.bits.clone();
        bits.sort_unstable();
        bits.dedup();
        bits.len() > 2 || (bits.len() == 2 && self.bits.len() == 2)
    }

    pub(super) fn is_transpose_of(&self, other: &Self) -> bool {
        let (&[rows, columns], bits) = (self.dims, &self.bits) else { return false };
        let place = |i: usize| i % columns as usize * rows as usize + i / columns as usize;
        other.dims == [columns, rows] && (0..bits.len()).all(|i| bits[i] == other.bits[place(i)])
    }

    pub(super) fn view_of(&self, other: &Self) -> Option<View> {
        match self.bits == other.bits {
            true if self.dims == other.dims => Some(View::Same),
            _ if self.is_transpose_of(other) => Some(View::Transposed),
            true => Some(View::Reshaped),
            false => None,
        }
    }
}

/// Replaces each twin by a node that computes it. Returns the twins of each tensor that has any.
pub(super) fn retie(graph: &mut GraphProto, record: &Record) -> HashMap<String, Vec<String>> {
    let ties = find(graph, record);
    let (mut twins, mut nodes) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for proto in std::mem::take(&mut graph.initializer) {
        let Some((source, view)) = ties.get(&proto.name) else {
            graph.initializer.push(proto);
            continue;
        };
        twins.entry(source.clone()).or_default().push(proto.name.clone());
        let mut input = vec![source.clone()];
        let operator = match view {
            View::Same => "Identity",
            View::Transposed => "Transpose",
            View::Reshaped => {
                input.push(format!("{}.shape", proto.name));
                nodes.push(shape_node(&input[1], proto.dims));
                "Reshape"
            }
        };
        let output = vec![proto.name];
        nodes.push(NodeProto { op_type: operator.into(), input, output, ..NodeProto::default() });
    }
    graph.input.retain(|input| !ties.contains_key(&input.name));
    graph.node.splice(..0, nodes);
    twins
}

fn shape_node(name: &str, dims: Vec<i64>) -> NodeProto {
    let shape = TensorProto {
        dims: vec![dims.len() as i64],
        int64_data: dims,
        data_type: DataType::Int64.into(),
        ..TensorProto::default()
    };
    NodeProto { output: vec![name.into()], ..constant(shape) }
}

/// The source of each twin.
fn find(graph: &GraphProto, record: &Record) -> HashMap<String, (String, View)> {
    let is_folded = |name: &str| match record.is_empty() {
        true => is_generated(name),
        false => record.is_folded(name),
    };
    let mut ties = HashMap::new();
    if !graph.initializer.iter().any(|proto| is_folded(&proto.name)) {
        return ties;
    }
    let (mut groups, mut fingerprints) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
    for proto in &graph.initializer {
        if let Some(fingerprint) = Stored::new(proto).map(|stored| stored.fingerprint()) {
            groups.entry(fingerprint).or_default().push(proto);
            fingerprints.insert(proto.name.as_str(), fingerprint);
        }
    }
    let calls = Calls::new(&graph.node, fingerprints);
    for group in groups.into_values().filter(|group| group.len() > 1) {
        let (mut folded, mut kept): (Vec<_>, Vec<_>) =
            group.into_iter().filter_map(Stored::new).partition(|stored| is_folded(stored.name));
        folded.sort_by_key(|stored| calls.first_use(stored.name));
        for twin in folded {
            let candidates = kept.iter().rev().take(MOST_CANDIDATES);
            let found = match record.is_empty() {
                true => calls.source(&twin, candidates),
                false => record.source(&twin, candidates),
            };
            match found {
                Some((source, view)) => drop(ties.insert(twin.name.into(), (source.into(), view))),
                None => kept.push(twin),
            }
        }
    }
    ties
}
