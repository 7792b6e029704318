//! The list of inputs that a graph model takes.

use tritonia_core::{DType, Result, bail, ensure};

use crate::input::Input;
use crate::nn::Example;

/// One of a graph model's inputs. They are declared in the order in which they are passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum GraphInput {
    Vertices,
    Edges,
    EdgeFeatures,
    EdgeWeights,
    Sizes,
}

impl GraphInput {
    /// Which part each input is. Type and rank tell the optional ones apart.
    pub(super) fn of_each(inputs: impl IntoIterator<Item = (DType, usize)>) -> Result<Vec<Self>> {
        let mut parts = Vec::new();
        for (number, (dtype, rank)) in (1..).zip(inputs) {
            let part = match (number, dtype.is_float(), rank) {
                (1, ..) => Some(Self::Vertices),
                (2, ..) => Some(Self::Edges),
                (_, true, 2) => Some(Self::EdgeFeatures),
                (_, true, 1) => Some(Self::EdgeWeights),
                (_, false, 1) => Some(Self::Sizes),
                _ => None,
            };
            let Some(part) = part.filter(|part| parts.last() < Some(part)) else {
                bail!(
                    Shape: "input {number}, {dtype} of rank {rank}, is out of place: after vertices and \
                     edges come edge features [edges, features], edge weights [edges] and graph \
                     sizes (i64 [graphs]), if there are any, in that order"
                );
            };
            parts.push(part);
        }
        let given = parts.len();
        ensure!(given >= 2, Shape: "a graph needs 2 inputs or more, vertices and edges, not {given}");
        Ok(parts)
    }

    pub(super) fn of_examples(inputs: &[Example]) -> Result<Vec<Self>> {
        Self::of_each(inputs.iter().map(|input| (input.dtype(), input.shape().len())))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Vertices => "vertices",
            Self::Edges => "edges",
            Self::EdgeFeatures => "edge_features",
            Self::EdgeWeights => "edge_weights",
            Self::Sizes => "graph_sizes",
        }
    }

    /// The axis that grows with the graph, and what it counts.
    fn free_axis(self) -> (usize, &'static str) {
        match self {
            Self::Vertices => (0, "vertices"),
            Self::Edges => (1, "edges"),
            Self::EdgeFeatures | Self::EdgeWeights => (0, "edges"),
            Self::Sizes => (0, "graphs"),
        }
    }

    /// This part of a signature, for graphs of any size.
    pub(super) fn input(self, example: &Example) -> Input {
        let (axis, counted) = self.free_axis();
        let mut shape = example.shape().to_vec();
        // A model that is traced on a length of 0 or 1 may come to rely on it.
        shape[axis] = shape[axis].max(2);
        Input::new(self.name(), shape, example.dtype()).free(axis, counted)
    }
}

/// The numbers of features that a layer is built for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Widths {
    pub(super) vertex: usize,
    pub(super) edge: Option<usize>,
}

impl Widths {
    pub(super) fn of(inputs: &[Example]) -> Result<Self> {
        let parts = GraphInput::of_examples(inputs)?;
        let &[_, vertex] = inputs[0].shape() else {
            bail!(Shape: "needs [vertices, features], not {}", inputs[0]);
        };
        let edge = (parts.get(2) == Some(&GraphInput::EdgeFeatures)).then(|| inputs[2].shape()[1]);
        Ok(Self { vertex, edge })
    }
}
