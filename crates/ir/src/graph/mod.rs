//! Graphs: nodes in topological order, each a primitive operation on earlier values.

mod copy;
mod linalg_rule;
mod op;
mod op_dims;
mod prune;
pub mod rows;
mod shape_rule;
mod sparse;
mod window_rule;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

pub use copy::{Copier, Rewrite};
pub use op::*;
pub use prune::prune;
pub use shape_rule::infer;
use smallvec::SmallVec;
pub use sparse::{SparseProduct, Terms};

use crate::dim::expr::Symbol;
use crate::{DType, Dim};

/// The lengths of a value's axes.
pub type Shape = Arc<[Dim]>;

/// One item for each output of a node.
pub type PerOutput<T> = SmallVec<[T; 1]>;

/// What is known of a value before it is computed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Type {
    pub dtype: DType,
    pub shape: Shape,
}

impl Type {
    /// A type of these elements and lengths.
    pub fn new(dtype: DType, shape: impl IntoIterator<Item: Into<Dim>>) -> Self {
        Self { dtype, shape: shape.into_iter().map(Into::into).collect() }
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The same shape, of other elements.
    #[inline]
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, shape: self.shape.clone() }
    }

    /// The same type, with another length along one axis.
    pub fn with_length(&self, axis: usize, length: Dim) -> Self {
        let mut ty = self.clone();
        Arc::make_mut(&mut ty.shape)[axis] = length;
        ty
    }

    /// The type of `length` such values, along a new first axis.
    pub fn stacked(&self, length: &Dim) -> Self {
        Self::new(self.dtype, std::iter::once(length).chain(self.shape.iter()))
    }

    /// The type of one item along the first axis.
    pub fn item(&self) -> Self {
        Self::new(self.dtype, &self.shape[1..])
    }

    /// The number of elements.
    pub fn count(&self) -> Dim {
        Dim::product(self.shape.iter())
    }

    /// Whether a length depends on `symbol`.
    pub fn mentions(&self, symbol: Symbol) -> bool {
        self.shape.iter().any(|dim| dim.expr.mentions(symbol))
    }

    /// Whether the two are equal in this call; if so, the recording comes to rely on it.
    #[inline]
    pub fn matches(&self, other: &Type) -> bool {
        self.dtype == other.dtype && shapes_match(&self.shape, &other.shape)
    }

    /// The shape for these lengths of the symbols.
    #[inline]
    pub fn shape_at(&self, sizes: &[usize]) -> SmallVec<[usize; 6]> {
        self.shape.iter().map(|dim| dim.at(sizes) as usize).collect()
    }

    /// The size of a dense array for these lengths of the symbols.
    #[inline]
    pub fn bytes_at(&self, sizes: &[usize]) -> usize {
        self.shape.iter().fold(self.dtype.size(), |bytes, dim| bytes * dim.at(sizes) as usize)
    }
}

/// As [`Type::matches`], for shapes.
#[inline]
pub fn shapes_match(a: &[Dim], b: &[Dim]) -> bool {
    std::ptr::eq(a, b) || (a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.matches(b)))
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

/// One output of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value {
    node: u32,
    output: u32,
}

impl Value {
    /// Output number `output` of node number `node`.
    pub fn new(node: usize, output: usize) -> Self {
        Self { node: node as u32, output: output as u32 }
    }

    /// The node's position in its graph.
    pub fn node(self) -> usize {
        self.node as usize
    }

    /// Which of the node's outputs this is.
    pub fn output(self) -> usize {
        self.output as usize
    }
}

/// An operation, its operands and the types of its outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Node {
    pub op: Op,
    pub operands: SmallVec<[Value; 3]>,
    pub types: PerOutput<Type>,
}

impl Node {
    /// The values that the node gives, if it is number `index` of its graph.
    #[inline]
    pub fn outputs(&self, index: usize) -> impl Iterator<Item = Value> + use<> {
        (0..self.types.len()).map(move |output| Value::new(index, output))
    }
}

/// A function from inputs to outputs. Operands always come before their users.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Graph {
    pub inputs: Vec<Type>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Value>,
}

/// Spells out all but the types, which follow from the rest.
impl Hash for Graph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.nodes.len(), &self.outputs).hash(state);
        self.nodes.iter().for_each(|node| (&node.op, &node.operands).hash(state));
    }
}

impl Index<Value> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.node()]
    }
}

impl Graph {
    /// The type of a value.
    #[inline]
    pub fn type_of(&self, value: Value) -> &Type {
        &self[value].types[value.output()]
    }

    /// The types of the outputs.
    pub fn output_types(&self) -> impl Iterator<Item = &Type> {
        self.outputs.iter().map(|&output| self.type_of(output))
    }

    /// Appends a node, and returns its first output.
    #[inline]
    pub fn push(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        Value::new(self.nodes.len() - 1, 0)
    }

    /// Appends the next input.
    pub fn push_input(&mut self, ty: Type) -> Value {
        let op = Op::Input(self.inputs.len(), ty.clone());
        self.inputs.push(ty.clone());
        self.push(Node { op, operands: SmallVec::new(), types: [ty].into() })
    }

    /// The nodes from number `first` on that `results` depend on, in order.
    pub fn ancestors(&self, results: &[Value], first: usize) -> Vec<usize> {
        let end = results.iter().map(|result| result.node() + 1).fold(first, usize::max);
        let mut needed = vec![false; end - first];
        let mark = |needed: &mut [bool], values: &[Value]| {
            let offsets = values.iter().filter_map(|value| value.node().checked_sub(first));
            offsets.for_each(|offset| needed[offset] = true);
        };
        mark(&mut needed, results);
        for index in (first..end).rev() {
            if needed[index - first] {
                mark(&mut needed, &self.nodes[index].operands);
            }
        }
        (first..end).filter(|index| needed[index - first]).collect()
    }

    /// What `value` is a reshape of, or else `value`.
    pub fn unshaped(&self, value: Value) -> Value {
        if let Op::Reshape(_) = self[value].op { self[value].operands[0] } else { value }
    }

    /// The terms and the columns of a matrix product, where both are plain numbers.
    pub fn product_widths(&self, product: &Node) -> Option<(i64, i64)> {
        let width = |ty: &Type| ty.shape.last()?.known();
        width(self.type_of(product.operands[0])).zip(width(&product.types[0]))
    }

    /// A symbol above all those in the graph's lengths.
    pub fn unused_symbol(&self) -> Symbol {
        let mut unused = 0;
        let mut note = |length: &mut Dim| {
            length.expr.for_each_symbol(&mut |symbol| unused = unused.max(symbol + 1));
        };
        let types = self.inputs.iter().chain(self.nodes.iter().flat_map(|node| &node.types));
        types.flat_map(|ty| ty.shape.iter()).for_each(|length| note(&mut length.clone()));
        self.nodes.iter().for_each(|node| node.op.clone().visit_dims(&mut note));
        unused
    }

    /// Every operand of every node, and then the outputs.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.nodes.iter().flat_map(|node| &node.operands).chain(&self.outputs).copied()
    }

    /// How often each node is an operand or an output.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.nodes.len()];
        self.reads().for_each(|value| counts[value.node()] += 1);
        counts
    }

    /// Whether a sub-graph should make `value` itself: passing a broadcast in would write it out in
    /// full, and hide a constant from folding.
    pub fn is_repetitive(&self, value: Value) -> bool {
        matches!(self[value].op, Op::Broadcast(_)) || self.literal(value).is_some()
    }

    /// The number in every element of `value`, if it is one literal.
    pub fn literal(&self, mut value: Value) -> Option<Literal> {
        // Simplified graphs have short chains of views, and the bound keeps passes linear.
        for _ in 0..4 {
            match &self[value].op {
                Op::Constant(literal) => return Some(*literal),
                op if op.is_view() => value = self[value].operands[0],
                _ => break,
            }
        }
        None
    }
}
