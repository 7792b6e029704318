//! The operations that a graph is made of.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;
pub use tritonia_ops::{
    Binary, Boundary, Comparison, ConvPart, Fourier, Linalg, Reduction, Scalar, Step, Unary,
    Windows,
};

use super::{Graph, Shape, SparseProduct, Type};
use crate::dim::expr::Symbol;
use crate::{DType, Dim};

/// Axis numbers.
pub type AxisList = SmallVec<[usize; 4]>;

/// What a node computes. Elementwise operands all have one shape: a broadcast is its own node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The graph's input of this number.
    Input(usize, Type),
    /// Stands for a value that a transform supplies: one example, one step's state, a tangent.
    Placeholder(Type),
    /// A number of rank 0.
    Constant(Literal),
    /// A length, as an i64 of rank 0.
    Size(Dim),
    /// The i64 vector `0, 1, ...` of this length.
    Iota(Dim),
    /// Elementwise.
    Unary(Unary),
    /// Elementwise.
    Binary(Binary),
    /// Elementwise, to bool.
    Compare(Comparison),
    /// Operands: mask, if true, if false.
    Select,
    /// As Rust's `as`; anything but zero is true.
    Cast(DType),
    /// Repeats axes of length 1. The rank stays.
    Broadcast(Shape),
    /// The same elements in row-major order.
    Reshape(Shape),
    /// Output axis `i` is input axis `order[i]`.
    Transpose(AxisList),
    /// Evenly spaced positions along an axis.
    Slice(Arc<Span>),
    /// The adjoint of `Slice`: zeros of this length along the axis, and the operand in the span.
    Unslice(Arc<Span>, Dim),
    /// Joins the operands along an axis.
    Concat(usize),
    /// One margin per axis.
    Pad(Arc<[Margin]>),
    /// The adjoint of `Pad`.
    Unpad(Arc<[Margin]>),
    /// Over sorted axes, which stay with length 1.
    Reduce(Reduction, AxisList),
    /// The first position of the maximum. The axis stays with length 1.
    ArgMax(usize),
    /// The positions that sort the last axis: stably, and NaN last.
    ArgSort,
    /// Inclusive running sums.
    CumulativeSum {
        /// The summed axis.
        axis: usize,
        /// Whether sums start from the far end.
        reverse: bool,
    },
    /// Along an axis, for a signal of this many points. Complex arrays have a last axis of 2.
    Fourier(Fourier, usize, Dim),
    /// `[batch.., m, k]` by `[batch.., k, n]`. The compiler may append an operand to add.
    MatMul,
    /// A solver or a decomposition of matrices.
    Linalg(Linalg),
    /// Operands: values, indices. Indices are a vector, or have the shape of the result.
    Gather(usize),
    /// Combines values into an axis of this length. With `Sum`, the adjoint of `Gather`.
    Scatter(Reduction, usize, Dim),
    /// Multilinear in its factors. Each transpose is another one.
    SparseProduct(Arc<SparseProduct>),
    /// Gives its first operand, a mask, or fails with this message if an element is false. `{0}` is
    /// the first such element's position on the last axis, and `{1}`, `{2}`, ... are the matching
    /// elements of the other operands, which are i64 and have leading axes of the mask.
    Check(Arc<str>),
    /// Combines the operand with those of the other processes that share the batch. Without any,
    /// lowering removes it. The compiler may append an operand to wait for.
    AllReduce(AllReduce),
    /// A convolution or one of its two adjoints.
    Conv(ConvPart, Arc<ConvSpec>),
    /// Over the last axes.
    AveragePool(Arc<PoolSpec>),
    /// The adjoint of `AveragePool`.
    AverageUnpool(Arc<PoolSpec>),
    /// Over the last axes. Outputs: the maxima, and their flat positions within the pooled axes.
    MaxPool(Arc<PoolSpec>),
    /// The operand, with no derivative.
    StopGradient,
    /// The operand, as a value of its own that derivatives can tell from its source.
    Mark,
    /// A transform as it was recorded. Lowering expands it.
    Transform(Transform),
    /// A recording of fixed shapes, applied to the operands. Lowering writes it out.
    Call(Arc<Graph>),
    /// Lowered `Transform::CustomJvp`. Operands: results, arguments, then what the rule captured.
    /// The rule takes arguments, results, tangents and captures, and gives the results' tangents.
    Custom(Body),
    /// Lowered `Transform::Loop`.
    Scan(Arc<Scan>),
    /// Lowered `Transform::Implicit`, until all derivatives are taken. It then becomes a loop.
    Implicit(Arc<Implicit>),
    /// Runs a body over runs of rows. Made by the compiler.
    Tiled(Arc<Tiled>),
    /// Several elementwise operations in one loop. Made by the compiler.
    Fused(ByAddress<Fused>),
}

/// Which processes an [`Op::AllReduce`] sums over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AllReduce {
    /// All of them.
    Total,
    /// Those before this one. The operand is an i64.
    Earlier,
}

/// A transform of the part of a recording that lies between some of its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Transform {
    /// Operands: arguments, their tangents, results. Gives the results' tangents.
    Jvp { arguments: usize },
    /// Operands: arguments, results, their cotangents. Gives the arguments' cotangents.
    Vjp { arguments: usize },
    /// Operands: placeholders, the batches they stand for, results. Gives batches of results.
    Vmap { arguments: usize },
    /// Operands: an argument and a result, which it gives back if no row depends on another.
    RowWise,
    /// Operands: arguments, results, then placeholders for arguments, results and tangents, then
    /// the results' tangents. Gives the results.
    CustomJvp { arguments: usize, results: usize },
    /// Operands: placeholders for the state and for a slice of each sequence, the first state, the
    /// sequences, the next state, a step's results. Gives the last state and the stacked results.
    Loop { carried: usize, sliced: usize, length: Dim },
    /// Operands: a placeholder for the solution, the right side or the guess, and what the operator
    /// or the map gives for that placeholder. Gives the solution.
    Implicit(Solver),
}

/// How an implicit equation is solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Solver {
    pub method: Method,
    pub tolerance: Literal,
    pub steps: usize,
}

/// The kind of an implicit equation, by what solves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// `x = f(x)`, from a guess.
    FixedPoint,
    /// `f(x) = b`, where `f` is linear.
    BiCgStab,
    /// The same, where `f` is also symmetric and positive definite.
    ConjugateGradients,
}

/// An implicit solve. Operands: the right side or the guess, then what the body captures. The body
/// takes a solution in place of the first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Implicit {
    pub body: Body,
    pub solver: Solver,
    /// The leading axes along which the systems are independent.
    pub batch_axes: usize,
}

/// A number of some type, compared by its bits.
#[derive(Clone, Copy, Debug)]
pub struct Literal(pub Scalar);

impl Literal {
    fn bits(self) -> u64 {
        match self.0 {
            Scalar::F32(value) => value.to_bits().into(),
            Scalar::F64(value) => value.to_bits(),
            Scalar::I64(value) => value as u64,
            Scalar::Bool(value) => value.into(),
        }
    }

    /// The type of the number.
    pub fn dtype(self) -> DType {
        match self.0 {
            Scalar::F32(_) => DType::F32,
            Scalar::F64(_) => DType::F64,
            Scalar::I64(_) => DType::I64,
            Scalar::Bool(_) => DType::Bool,
        }
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype(), self.bits()) == (other.dtype(), other.bits())
    }
}

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.dtype(), self.bits()).hash(state);
    }
}

/// Positions `start + i * step` for `i` below `len`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Span {
    pub axis: usize,
    pub start: Dim,
    pub len: Dim,
    pub step: isize,
}

/// The padding of one axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Margin {
    pub before: Dim,
    pub after: Dim,
    pub boundary: Boundary,
}

impl Margin {
    /// No padding.
    pub fn none() -> Self {
        Self { before: 0.into(), after: 0.into(), boundary: Boundary::Zero }
    }

    /// Whether there is no padding at any size.
    pub fn is_none(&self) -> bool {
        self.before.is(0) && self.after.is(0)
    }
}

/// The geometry that a convolution shares with its adjoints.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct ConvSpec {
    pub groups: Dim,
    pub axes: Vec<ConvAxis>,
}

/// Tap `t` of output `i` sees input `i * stride + t * dilation - before`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct ConvAxis {
    pub input: Dim,
    pub output: Dim,
    pub taps: Dim,
    pub stride: usize,
    pub dilation: usize,
    pub before: Dim,
    pub boundary: Boundary,
}

/// The geometry that a pool shares with its adjoint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct PoolSpec {
    pub axes: Vec<PoolAxis>,
    /// Whether an average counts padding among its cells.
    pub count_padding: bool,
}

/// One pooled axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct PoolAxis {
    pub input: Dim,
    pub output: Dim,
    pub windows: Windows,
}

/// A loop. Operands: the first state, the sequences, then values that every step sees whole.
/// The body takes a step's share of each, and gives the next state, then results to be stacked.
/// A back end should skip a step that has the inputs of the one before: a `while_loop` relies on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Scan {
    pub body: Body,
    pub carried: usize,
    pub sliced: usize,
    pub length: Dim,
    pub reverse: bool,
    /// Added by the compiler.
    pub split: Option<Split>,
}

impl Scan {
    /// Whether each process must take every step, since the others wait for it there.
    pub fn all_reduces(&self) -> bool {
        self.body.nodes.iter().any(|node| node.op.all_reduces())
    }
}

/// A second body for a loop, with which each run of `rows` can take all the steps on its own.
///
/// The body's inputs and outputs whose shape mentions `rows` are cut along their first axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Split {
    pub body: Body,
    pub rows: Symbol,
    /// For each output, whether it is summed over the runs. Other uncut ones are the same in all.
    pub summed: Vec<bool>,
    /// Whether subnormal numbers may be taken as zero.
    pub flushes_subnormals: bool,
}

/// A body that gives the same result when `rows` is cut into runs.
///
/// Operands and results whose shape mentions `rows` are cut along their first axis. Other operands
/// are shared by all runs, and other results are summed over them. After those results comes one for
/// each of `scattered`, for which the body ends with two outputs: rows, and the indices to add them at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Tiled {
    pub body: Body,
    pub rows: Symbol,
    /// The value of `rows`, in the lengths outside the body.
    pub count: Dim,
    /// A second symbol and its value. The body may also run on one row at a time, with this
    /// symbol cut in the same way along the second axis.
    pub within_row: Option<(Symbol, Dim)>,
    pub scattered: Vec<Type>,
    /// Whether subnormal numbers may be taken as zero.
    pub flushes_subnormals: bool,
}

/// An elementwise program. Its arrays may differ in shape, and are matched in row-major order.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Fused {
    /// The elements of each array.
    pub count: Dim,
    pub steps: Vec<Step>,
    /// The step behind each result that is an array of that many elements.
    pub outputs: Vec<usize>,
    /// For each later result, the step whose last axes it reduces.
    pub reductions: Vec<(usize, Reduction)>,
    /// The inputs whose rows are gathered. The indices for each follow the inputs, as operands.
    pub tables: Vec<usize>,
    /// Whether a product may be rounded together with the sum that it goes into.
    pub contracts: bool,
}

/// A sub-graph.
pub type Body = ByAddress<Graph>;

/// A shared value that equals only itself, so that comparing nodes never walks into it.
#[derive(Debug)]
pub struct ByAddress<T>(Arc<T>);

impl<T> From<T> for ByAddress<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for ByAddress<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for ByAddress<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for ByAddress<T> {}

impl<T> Hash for ByAddress<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Op {
    /// Whether each output element depends on the operands' elements at the same position alone.
    pub fn is_elementwise(&self) -> bool {
        matches!(
            self,
            Self::Unary(_) | Self::Binary(_) | Self::Compare(_) | Self::Select | Self::Cast(_)
        )
    }

    /// Whether it is an all-reduce, or a loop that holds one.
    pub fn all_reduces(&self) -> bool {
        matches!(self, Self::AllReduce(_)) || matches!(self, Self::Scan(scan) if scan.all_reduces())
    }

    /// Whether the result is another way to look at the operand's memory.
    pub fn is_view(&self) -> bool {
        matches!(self, Self::Broadcast(_) | Self::Reshape(_) | Self::Transpose(_) | Self::Slice(_))
    }
}
