//! A graph under construction.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tritonia_ir::backend::Mode;

use crate::dim::assumptions::{Assumptions, free_dim};
use crate::graph::{Graph, Node, Op, PerOutput, Type, Value};
use crate::tensor::Content;
use crate::{Result, Tensor, ensure};

/// How the shapes of captured tensors enter a recording.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Captures {
    /// Lengths above 1 are free, unless the tensor's shape is marked as fixed.
    Free,
    Fixed,
}

/// A finished graph, with what its recording relied on.
pub(crate) struct Recording {
    pub(crate) graph: Graph,
    /// The tensors behind the graph's last inputs.
    pub(crate) captured: Vec<Tensor>,
    pub(crate) lengths: Assumptions,
    pub(crate) mode: Mode,
}

type NodeKey = (Op, SmallVec<[Value; 3]>);

pub(super) struct Builder {
    id: u64,
    pub(super) graph: Graph,
    captures: Captures,
    captured: Vec<Tensor>,
    /// By the addresses of data and shape, which `captured` keeps from being reused.
    capture_values: FxHashMap<(usize, usize), Value>,
    pub(super) mode: Mode,
    /// Present when equal nodes are to be one.
    existing: Option<FxHashMap<NodeKey, usize>>,
}

impl Builder {
    pub(super) fn recording(captures: Captures) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            graph: Graph::default(),
            captures,
            captured: Vec::new(),
            capture_values: FxHashMap::default(),
            mode: Mode::Inference,
            existing: None,
        }
    }

    pub(super) fn simplifying() -> Self {
        Self { existing: Some(FxHashMap::default()), ..Self::recording(Captures::Fixed) }
    }

    pub(super) fn shares(&self) -> bool {
        self.existing.is_some()
    }

    pub(super) fn into_recording(self, outputs: Vec<Value>, lengths: Assumptions) -> Recording {
        let Self { graph, captured, mode, .. } = self;
        Recording { graph: Graph { outputs, ..graph }, captured, lengths, mode }
    }

    pub(super) fn tensor_of(&self, value: Value) -> Tensor {
        let content = Content::Traced { trace: self.id, value };
        Tensor { ty: self.graph.type_of(value).clone(), content }
    }

    pub(super) fn value_of(&mut self, tensor: &Tensor) -> Result<Value> {
        match &tensor.content {
            Content::Traced { trace, value } => {
                ensure!(
                    *trace == self.id,
                    "a traced tensor {} has escaped from the transform, or the thread, that \
                     recorded it: return it from the closure instead",
                    tensor.ty
                );
                Ok(*value)
            }
            Content::Data { storage, .. } => {
                let key = (Arc::as_ptr(storage) as usize, tensor.ty.shape.as_ptr() as usize);
                if let Some(&value) = self.capture_values.get(&key) {
                    return Ok(value);
                }
                let value = self.input_like(tensor);
                self.captured.push(tensor.clone());
                self.capture_values.insert(key, value);
                Ok(value)
            }
        }
    }

    pub(super) fn input_like(&mut self, tensor: &Tensor) -> Value {
        let mut ty = tensor.ty.clone();
        if self.captures == Captures::Free && !tensor.has_fixed_shape() && ty.rank() > 0 {
            let lengths = ty.shape.iter().map(|dim| match dim.size() {
                0 | 1 => dim.clone(),
                size => free_dim(size),
            });
            ty = Type::new(ty.dtype, lengths);
        }
        self.graph.push_input(ty)
    }

    pub(super) fn add(&mut self, node: Node) -> PerOutput<Tensor> {
        let (fresh, outputs) = (self.graph.nodes.len(), node.types.len());
        let index = match &mut self.existing {
            // Two all-reduces may be equal in this process and not in another.
            Some(existing)
                if !matches!(node.op, Op::Mark | Op::Placeholder(_) | Op::AllReduce(_)) =>
            {
                *existing.entry((node.op.clone(), node.operands.clone())).or_insert(fresh)
            }
            _ => fresh,
        };
        if index == fresh {
            self.graph.push(node);
        }
        (0..outputs).map(|output| self.tensor_of(Value::new(index, output))).collect()
    }
}
