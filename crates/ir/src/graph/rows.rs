//! Follows the rows of a batch through an operation, to see whether they stay apart.

use super::{ConvPart, Linalg, Node, Op, Reduction, Type};
use crate::Dim;

/// Where a value keeps its rows: along `axis`, which is `outer` runs of all the rows, each row
/// taking one or more neighbouring positions.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct RowAxis {
    pub axis: usize,
    pub outer: Dim,
}

impl RowAxis {
    /// One run of the rows, along `axis`.
    pub fn leading(axis: usize) -> Self {
        Self { axis, outer: 1.into() }
    }

    /// The same order of rows, along another axis.
    pub fn moved_to(&self, axis: usize) -> Self {
        Self { axis, outer: self.outer.clone() }
    }
}

/// How an operation maps the batch axis of one operand.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum BatchMap {
    /// Each row of the result depends on the same row of the operand.
    Kept(RowAxis),
    /// The result is a sum with one term for each row. The summed axis has so many runs of all the
    /// rows, and a product pairs each row with itself only if both operands agree on that.
    Summed { outer: Dim },
    /// Anything else.
    Mixed,
}

/// What `node` does with `rows` rows, found at `at` in operand number `operand`, of type `ty`.
pub fn batch_map(node: &Node, operand: usize, ty: &Type, at: &RowAxis, rows: &Dim) -> BatchMap {
    let axis = at.axis;
    let kept = || BatchMap::Kept(at.clone());
    let summed = || BatchMap::Summed { outer: at.outer.clone() };
    let kept_unless = |touched: bool| if touched { BatchMap::Mixed } else { kept() };
    match &node.op {
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Cast(_) => kept(),
        Op::Broadcast(_) | Op::StopGradient | Op::Mark => kept(),
        Op::Reshape(shape) => {
            reshaped(&ty.shape, at, shape, rows).map_or(BatchMap::Mixed, BatchMap::Kept)
        }
        Op::Transpose(order) => {
            let moved = order.iter().position(|&from| from == axis);
            moved.map_or(BatchMap::Mixed, |to| BatchMap::Kept(at.moved_to(to)))
        }
        Op::Slice(span) | Op::Unslice(span, _) => kept_unless(span.axis == axis),
        Op::Concat(along) | Op::ArgMax(along) | Op::CumulativeSum { axis: along, .. } => {
            kept_unless(*along == axis)
        }
        Op::Fourier(kind, along, _) => {
            kept_unless(*along == axis || axis + kind.parts()[0] > ty.rank())
        }
        Op::Pad(margins) | Op::Unpad(margins) => kept_unless(!margins[axis].is_none()),
        Op::Reduce(Reduction::Sum, axes) if axes.contains(&axis) => summed(),
        Op::Reduce(_, axes) => kept_unless(axes.contains(&axis)),
        Op::ArgSort => kept_unless(axis + 1 == ty.rank()),
        Op::Linalg(Linalg::Solve | Linalg::Substitute { .. }) if operand == 1 => {
            kept_unless(axis + 2 == ty.rank())
        }
        Op::Linalg(kind) => kept_unless(axis + kind.item_rank() >= ty.rank()),
        Op::MatMul if axis + operand + 1 == ty.rank() => summed(),
        Op::MatMul => kept(),
        Op::Gather(along) if operand == 0 => kept_unless(*along == axis),
        Op::Gather(along) if ty.rank() == 1 => BatchMap::Kept(at.moved_to(*along)),
        Op::Gather(_) => kept(),
        Op::Scatter(_, along, _) => kept_unless(*along == axis || ty.rank() == 1),
        Op::SparseProduct(spec) => match axis {
            0 => kept_unless(spec.scatter.is_some() || spec.indexed.get(operand) == Some(&true)),
            1 => BatchMap::Mixed,
            _ => kept_unless(spec.sums_channels),
        },
        Op::Conv(ConvPart::Weight, _) if axis == 0 => summed(),
        Op::Conv(..) => kept_unless(operand != 0 || axis != 0),
        Op::AveragePool(spec) | Op::AverageUnpool(spec) | Op::MaxPool(spec) => {
            kept_unless(axis + spec.axes.len() >= ty.rank())
        }
        Op::Input(..)
        | Op::Placeholder(_)
        | Op::Constant(_)
        | Op::Size(_)
        | Op::Iota(_)
        | Op::Check(_)
        | Op::AllReduce(_)
        | Op::Transform(_)
        | Op::Call(_)
        | Op::Custom(_)
        | Op::Scan(_)
        | Op::Implicit(_)
        | Op::Tiled(_)
        | Op::Fused(_) => BatchMap::Mixed,
    }
}

fn reshaped(from: &[Dim], at: &RowAxis, to: &[Dim], rows: &Dim) -> Option<RowAxis> {
    let mut outer = Dim::product(&from[..at.axis]) * &at.outer;
    for (axis, length) in to.iter().enumerate() {
        if length.exact_quotient(&(&outer * rows)).is_some() {
            return Some(RowAxis { axis, outer });
        }
        outer = outer.exact_quotient(length)?;
    }
    None
}
