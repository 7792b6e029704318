//! The JSON document in a model file's metadata.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::lengths::Formula;
use super::operation::{Element, Operation, Role};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    pub version: u64,
    pub written_by: String,
    pub inputs: Vec<Input>,
    pub outputs: Vec<String>,
    pub state: Vec<State>,
    pub metadata: BTreeMap<String, String>,
    pub body: Body,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    pub name: String,
    pub dtype: Element,
    pub shape: Vec<Axis>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected an axis: a number, or a free length with an example")]
pub(super) enum Axis {
    Fixed(usize),
    Free { free: String, example: usize },
}

/// The values are the file's tensor of this name.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct State {
    pub name: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Body {
    Graph(Graph),
    /// An ONNX model in base64.
    Onnx(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Graph {
    pub formulas: Vec<Formula>,
    pub nodes: Vec<StoredNode>,
    pub results: Vec<Reference>,
    pub updates: Vec<Update>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredNode {
    pub op: Operation,
    #[serde(rename = "of", default, skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<Reference>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a node's position, or that and one of its outputs")]
pub(super) enum Reference {
    Node(usize),
    Output(usize, usize),
}

/// The value that a buffer takes after a training step.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Update {
    pub state: String,
    pub value: Reference,
}
