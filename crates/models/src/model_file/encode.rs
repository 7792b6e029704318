//! From a recording to its stored form.

use tritonia_core::graph::{self, Literal, Op, Transform};
use tritonia_core::internal::Scalar;
use tritonia_core::{Result, bail};

use super::document::{Graph, Reference, StoredNode, Update};
use super::lengths::LengthWriter;
use super::operation::{ConvAxis, Margin, Operation, Pool, PoolAxis, Span, Windows};
use crate::Program;
use crate::limits::check_shape;
use crate::program::{Recording, Slot, free_axes};

pub(super) fn encode(program: &Program, recording: &Recording) -> Result<Graph> {
    let names = free_axes(program.inputs()).iter().map(|free| free.name).collect();
    let mut lengths = LengthWriter::new(names);
    let paths: Vec<_> = program.state().map(|(path, _)| path).collect();
    let graph = recording.function().graph();
    let reference = |value: &graph::Value| match graph[*value].types.len() {
        1 => Reference::Node(value.node()),
        _ => Reference::Output(value.node(), value.output()),
    };
    let nodes = graph.nodes.iter().map(|node| {
        node.types.iter().try_for_each(|ty| check_shape(ty.shape.iter()))?;
        let op = match node.op {
            Op::Input(number, _) => match recording.slot(number) {
                Slot::Input(input) => Operation::Input(program.inputs()[input].name().into()),
                Slot::Context(value) => Operation::Context(value.into()),
                Slot::State(position) => Operation::State(paths[position].into()),
            },
            ref op => operation(op, &mut lengths)?,
        };
        Ok(StoredNode { op, operands: node.operands.iter().map(reference).collect() })
    });
    let nodes = nodes.collect::<Result<Vec<_>>>()?;
    super::nesting::check(&nodes)?;
    let (results, updates) = graph.outputs.split_at(recording.results());
    let update = |(&position, value)| Update {
        state: String::from(paths[position]),
        value: reference(value),
    };
    Ok(Graph {
        formulas: lengths.table,
        nodes,
        results: results.iter().map(reference).collect(),
        updates: recording.updated().iter().zip(updates).map(update).collect(),
    })
}

fn operation(op: &Op, lengths: &mut LengthWriter) -> Result<Operation> {
    Ok(match *op {
        Op::Placeholder(ref ty) => {
            Operation::Placeholder { dtype: ty.dtype.try_into()?, shape: lengths.shape(&ty.shape)? }
        }
        Op::Constant(literal) => {
            Operation::Constant { dtype: literal.dtype().try_into()?, value: text(literal) }
        }
        Op::Size(ref length) => Operation::Size(lengths.length(length)?),
        Op::Iota(ref length) => Operation::Iota(lengths.length(length)?),
        Op::Unary(function) => Operation::Unary(function.into()),
        Op::Binary(function) => Operation::Binary(function.into()),
        Op::Compare(test) => Operation::Compare(test.into()),
        Op::Select => Operation::Select,
        Op::Cast(dtype) => Operation::Cast(dtype.try_into()?),
        Op::Broadcast(ref shape) => Operation::Broadcast(lengths.shape(shape)?),
        Op::Reshape(ref shape) => Operation::Reshape(lengths.shape(shape)?),
        Op::Transpose(ref order) => Operation::Transpose(order.to_vec()),
        Op::Slice(ref part) => Operation::Slice(span(part, lengths)?),
        Op::Unslice(ref part, ref length) => {
            Operation::SliceAdjoint { span: span(part, lengths)?, length: lengths.length(length)? }
        }
        Op::Concat(axis) => Operation::Concat { axis },
        Op::Pad(ref widths) => Operation::Pad(margins(widths, lengths)?),
        Op::Unpad(ref widths) => Operation::PadAdjoint(margins(widths, lengths)?),
        Op::Reduce(by, ref axes) => Operation::Reduce { by: by.into(), axes: axes.to_vec() },
        Op::ArgMax(axis) => Operation::ArgMax { axis },
        Op::CumulativeSum { axis, reverse } => Operation::CumulativeSum { axis, reverse },
        Op::Fourier(kind, axis, ref points) => {
            Operation::Fourier { kind: kind.into(), axis, points: lengths.length(points)? }
        }
        Op::ArgSort => Operation::ArgSort,
        Op::Linalg(kind) => Operation::Linalg(kind.into()),
        Op::MatMul => Operation::Matmul,
        Op::Check(ref message) => Operation::Check { message: message.to_string() },
        Op::Gather(axis) => Operation::Gather { axis },
        Op::Scatter(by, axis, ref length) => {
            Operation::Scatter { by: by.into(), axis, length: lengths.length(length)? }
        }
        Op::SparseProduct(ref spec) => Operation::SparseProduct {
            sizes: spec.terms.sizes().into(),
            places: spec.terms.parts().0.iter().map(|&place| place as usize).collect(),
            coefficients: spec.terms.iter().map(|(_, coefficient)| coefficient).collect(),
            indexed: spec.indexed.to_vec(),
            scatter: spec.scatter.as_ref().map(|rows| lengths.length(rows)).transpose()?,
            sums_channels: spec.sums_channels,
        },
        Op::Conv(part, ref spec) => Operation::Conv {
            gives: part.into(),
            groups: lengths.length(&spec.groups)?,
            axes: spec.axes.iter().map(|axis| conv_axis(axis, lengths)).collect::<Result<_>>()?,
        },
        Op::AveragePool(ref spec) => Operation::AveragePool(pool(spec, lengths)?),
        Op::AverageUnpool(ref spec) => Operation::AveragePoolAdjoint(pool(spec, lengths)?),
        Op::MaxPool(ref spec) => Operation::MaxPool(pool(spec, lengths)?),
        Op::AllReduce(graph::AllReduce::Total) => Operation::TotalOverRanks,
        Op::AllReduce(graph::AllReduce::Earlier) => Operation::SumOverEarlierRanks,
        Op::StopGradient => Operation::StopGradient,
        Op::Mark => Operation::Mark,
        Op::Transform(Transform::Jvp { arguments }) => Operation::Jvp { arguments },
        Op::Transform(Transform::Vjp { arguments }) => Operation::Vjp { arguments },
        Op::Transform(Transform::Vmap { arguments }) => Operation::Vmap { arguments },
        Op::Transform(Transform::RowWise) => Operation::RowWise,
        Op::Transform(Transform::CustomJvp { arguments, results }) => {
            Operation::CustomJvp { arguments, results }
        }
        Op::Transform(Transform::Loop { carried, sliced, ref length }) => {
            Operation::Loop { carried, sliced, steps: lengths.length(length)? }
        }
        Op::Transform(Transform::Implicit(graph::Solver { method, tolerance, steps })) => {
            let Scalar::F64(tolerance) = tolerance.0 else { bail!("a tolerance is an f64") };
            Operation::Implicit { method: method.into(), tolerance, steps }
        }
        Op::Input(..)
        | Op::Call(_)
        | Op::Implicit(_)
        | Op::Custom(_)
        | Op::Scan(_)
        | Op::Tiled(_)
        | Op::Fused(_) => {
            bail!("{op:?} is not an operation that models record")
        }
    })
}

/// The shortest text that reads back as the same number.
fn text(literal: Literal) -> String {
    match literal.0 {
        Scalar::F32(value) => format!("{value:?}"),
        Scalar::F64(value) => format!("{value:?}"),
        Scalar::I64(value) => value.to_string(),
        Scalar::Bool(value) => value.to_string(),
    }
}

fn span(span: &graph::Span, lengths: &mut LengthWriter) -> Result<Span> {
    let (start, count) = (lengths.length(&span.start)?, lengths.length(&span.len)?);
    Ok(Span { axis: span.axis, start, count, step: span.step })
}

fn margins(margins: &[graph::Margin], lengths: &mut LengthWriter) -> Result<Vec<Margin>> {
    let stored = margins.iter().map(|margin| {
        let (before, after) = (lengths.length(&margin.before)?, lengths.length(&margin.after)?);
        Ok(Margin { before, after, mode: margin.boundary.into() })
    });
    stored.collect()
}

fn conv_axis(axis: &graph::ConvAxis, lengths: &mut LengthWriter) -> Result<ConvAxis> {
    Ok(ConvAxis {
        input: lengths.length(&axis.input)?,
        output: lengths.length(&axis.output)?,
        taps: lengths.length(&axis.taps)?,
        stride: axis.stride,
        dilation: axis.dilation,
        before: lengths.length(&axis.before)?,
        mode: axis.boundary.into(),
    })
}

fn pool(spec: &graph::PoolSpec, lengths: &mut LengthWriter) -> Result<Pool> {
    let axes = spec.axes.iter().map(|axis| {
        let windows = match axis.windows {
            graph::Windows::Sliding { taps, stride, dilation, before, after } => {
                Windows::Sliding { taps, stride, dilation, before, after }
            }
            graph::Windows::Adaptive => Windows::Adaptive,
        };
        let (input, output) = (lengths.length(&axis.input)?, lengths.length(&axis.output)?);
        Ok(PoolAxis { input, output, windows })
    });
    Ok(Pool { axes: axes.collect::<Result<_>>()?, count_padding: spec.count_padding })
}
