//! From the stored form to a recording. Each node is applied anew, and so checked.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use tritonia_core::graph::{self, Literal, Op, Transform, Type};
use tritonia_core::internal::{Scalar, apply};
use tritonia_core::{Error, Result, Tensor, ensure};
use tritonia_learn::nn::Param;

use super::document::{Graph, Reference};
use super::lengths::LengthReader;
use super::operation::{ConvAxis, Element, Margin, Operation, Pool, Span, Windows};
use crate::Input;
use crate::limits::check_shape;
use crate::program::{Arguments, Outputs, Recording, free_axes};

pub(super) fn decode(
    graph: &Graph,
    inputs: &[Input],
    state: &[(String, Param)],
) -> Result<Recording> {
    super::nesting::check(&graph.nodes)?;
    let input_positions = Positions::new("input", inputs.iter().map(Input::name));
    let state_positions = Positions::new("tensor", state.iter().map(|(path, _)| path.as_str()));
    let (recording, _) = Recording::trace(inputs, state, |arguments: Arguments| {
        let free = free_axes(inputs).into_iter();
        let free =
            free.map(|free| (free.name, arguments.inputs[free.input].dim(free.axis as isize)));
        let lengths = LengthReader::new(&graph.formulas, &free.collect())?;
        let mut values = Values(Vec::new());
        for (number, node) in graph.nodes.iter().enumerate() {
            let outputs = || {
                let leaf = match meaning(&node.op, &lengths)? {
                    Meaning::Op(op) => return apply(op, &values.look_up_all(&node.operands)?),
                    Meaning::Input(name) => &arguments.inputs[input_positions.of(name)?],
                    Meaning::State(path) => &arguments.state[state_positions.of(path)?],
                    Meaning::Context(value) => arguments.context(value),
                };
                Ok(vec![leaf.clone()])
            };
            let checked = |all: Vec<Tensor>| {
                all.iter().try_for_each(|one| check_shape(&one.dims())).map(|()| all)
            };
            let outputs = outputs()
                .and_then(checked)
                .map_err(|error| error.within(format_args!("node {number}")))?;
            values.0.push(outputs);
        }
        let results =
            values.look_up_all(&graph.results).map_err(|error| error.within("results"))?;
        let updates = graph.updates.iter().map(|update| {
            let (position, new) =
                (state_positions.of(&update.state)?, values.look_up(update.value)?);
            ensure!(
                alike(&new, &arguments.state[position]),
                "`{}` would change its type or shape",
                update.state
            );
            Ok((position, new))
        });
        let updates = updates.collect::<Result<_>>().map_err(|error| error.within("updates"))?;
        Ok(Outputs { results, updates })
    })?;
    Ok(recording)
}

fn alike(a: &Tensor, b: &Tensor) -> bool {
    (a.dtype(), a.rank()) == (b.dtype(), b.rank())
        && a.dims().iter().zip(&b.dims()).all(|(a, b)| a.matches(b))
}

/// Where each of some named things comes in its list.
struct Positions<'a> {
    what: &'static str,
    by_name: HashMap<&'a str, usize>,
}

impl<'a> Positions<'a> {
    fn new(what: &'static str, names: impl Iterator<Item = &'a str>) -> Self {
        Self { what, by_name: names.zip(0..).collect() }
    }

    fn of(&self, name: &str) -> Result<usize> {
        let missing = || Error::new(format_args!("there is no {} `{name}`", self.what));
        self.by_name.get(name).copied().ok_or_else(missing)
    }
}

/// The outputs of the nodes so far.
struct Values(Vec<Vec<Tensor>>);

impl Values {
    fn look_up(&self, reference: Reference) -> Result<Tensor> {
        let (node, output) = match reference {
            Reference::Node(node) => (node, 0),
            Reference::Output(node, output) => (node, output),
        };
        let missing = || Error::new(format_args!("no earlier node {node} has an output {output}"));
        self.0.get(node).and_then(|outputs| outputs.get(output)).cloned().ok_or_else(missing)
    }

    fn look_up_all(&self, references: &[Reference]) -> Result<Vec<Tensor>> {
        references.iter().map(|&reference| self.look_up(reference)).collect()
    }
}

enum Meaning<'a> {
    Input(&'a str),
    State(&'a str),
    Context(crate::program::ContextValue),
    Op(Op),
}

fn meaning<'a>(stored: &'a Operation, lengths: &LengthReader) -> Result<Meaning<'a>> {
    Ok(Meaning::Op(match *stored {
        Operation::Input(ref name) => return Ok(Meaning::Input(name)),
        Operation::State(ref path) => return Ok(Meaning::State(path)),
        Operation::Context(value) => return Ok(Meaning::Context(value.into())),
        Operation::Placeholder { dtype, ref shape } => {
            Op::Placeholder(Type { dtype: dtype.into(), shape: lengths.shape(shape)? })
        }
        Operation::Constant { dtype, ref value } => Op::Constant(Literal(match dtype {
            Element::F32 => Scalar::F32(parsed(value)?),
            Element::F64 => Scalar::F64(parsed(value)?),
            Element::I64 => Scalar::I64(parsed(value)?),
            Element::Bool => Scalar::Bool(parsed(value)?),
        })),
        Operation::Size(length) => Op::Size(lengths.dim(length)?),
        Operation::Iota(length) => Op::Iota(lengths.dim(length)?),
        Operation::Unary(function) => Op::Unary(function.into()),
        Operation::Binary(function) => Op::Binary(function.into()),
        Operation::Compare(test) => Op::Compare(test.into()),
        Operation::Select => Op::Select,
        Operation::Cast(dtype) => Op::Cast(dtype.into()),
        Operation::Broadcast(ref shape) => Op::Broadcast(lengths.shape(shape)?),
        Operation::Reshape(ref shape) => Op::Reshape(lengths.shape(shape)?),
        Operation::Transpose(ref order) => Op::Transpose(order.as_slice().into()),
        Operation::Slice(ref part) => Op::Slice(span(part, lengths)?),
        Operation::SliceAdjoint { span: ref part, length } => {
            Op::Unslice(span(part, lengths)?, lengths.dim(length)?)
        }
        Operation::Concat { axis } => Op::Concat(axis),
        Operation::Pad(ref widths) => Op::Pad(margins(widths, lengths)?),
        Operation::PadAdjoint(ref widths) => Op::Unpad(margins(widths, lengths)?),
        Operation::Reduce { by, ref axes } => Op::Reduce(by.into(), axes.as_slice().into()),
        Operation::ArgMax { axis } => Op::ArgMax(axis),
        Operation::CumulativeSum { axis, reverse } => Op::CumulativeSum { axis, reverse },
        Operation::Fourier { kind, axis, points } => {
            Op::Fourier(kind.into(), axis, lengths.dim(points)?)
        }
        Operation::ArgSort => Op::ArgSort,
        Operation::Linalg(kind) => Op::Linalg(kind.into()),
        Operation::Matmul => Op::MatMul,
        Operation::Check { ref message } => Op::Check(message.as_str().into()),
        Operation::Gather { axis } => Op::Gather(axis),
        Operation::Scatter { by, axis, length } => {
            Op::Scatter(by.into(), axis, lengths.dim(length)?)
        }
        Operation::SparseProduct {
            ref sizes,
            ref places,
            ref coefficients,
            ref indexed,
            scatter,
            sums_channels,
        } => Op::SparseProduct(Arc::new(graph::SparseProduct {
            terms: graph::Terms::new(sizes, places, coefficients)?.into(),
            indexed: indexed.as_slice().into(),
            scatter: scatter.map(|rows| lengths.dim(rows)).transpose()?,
            sums_channels,
        })),
        Operation::Conv { gives, groups, ref axes } => {
            let axes = axes.iter().map(|axis| conv_axis(axis, lengths)).collect::<Result<_>>()?;
            Op::Conv(gives.into(), Arc::new(graph::ConvSpec { groups: lengths.dim(groups)?, axes }))
        }
        Operation::AveragePool(ref spec) => Op::AveragePool(pool(spec, lengths)?),
        Operation::AveragePoolAdjoint(ref spec) => Op::AverageUnpool(pool(spec, lengths)?),
        Operation::MaxPool(ref spec) => Op::MaxPool(pool(spec, lengths)?),
        Operation::TotalOverRanks => Op::AllReduce(graph::AllReduce::Total),
        Operation::SumOverEarlierRanks => Op::AllReduce(graph::AllReduce::Earlier),
        Operation::StopGradient => Op::StopGradient,
        Operation::Mark => Op::Mark,
        Operation::Jvp { arguments } => Op::Transform(Transform::Jvp { arguments }),
        Operation::Vjp { arguments } => Op::Transform(Transform::Vjp { arguments }),
        Operation::Vmap { arguments } => Op::Transform(Transform::Vmap { arguments }),
        Operation::RowWise => Op::Transform(Transform::RowWise),
        Operation::CustomJvp { arguments, results } => {
            Op::Transform(Transform::CustomJvp { arguments, results })
        }
        Operation::Implicit { method, tolerance, steps } => {
            let (method, tolerance) = (method.into(), Literal(Scalar::F64(tolerance)));
            Op::Transform(Transform::Implicit(graph::Solver { method, tolerance, steps }))
        }
        Operation::Loop { carried, sliced, steps } => {
            Op::Transform(Transform::Loop { carried, sliced, length: lengths.dim(steps)? })
        }
    }))
}

fn parsed<T: FromStr<Err: std::error::Error + Send + Sync + 'static>>(text: &str) -> Result<T> {
    text.parse()
        .map_err(|error| tritonia_io::invalid(error).within(format_args!("the constant `{text}`")))
}

fn span(span: &Span, lengths: &LengthReader) -> Result<Arc<graph::Span>> {
    let (start, len) = (lengths.dim(span.start)?, lengths.dim(span.count)?);
    Ok(Arc::new(graph::Span { axis: span.axis, start, len, step: span.step }))
}

fn margins(margins: &[Margin], lengths: &LengthReader) -> Result<Arc<[graph::Margin]>> {
    let margins = margins.iter().map(|margin| {
        let (before, after) = (lengths.dim(margin.before)?, lengths.dim(margin.after)?);
        Ok(graph::Margin { before, after, boundary: margin.mode.into() })
    });
    margins.collect()
}

fn conv_axis(axis: &ConvAxis, lengths: &LengthReader) -> Result<graph::ConvAxis> {
    Ok(graph::ConvAxis {
        input: lengths.dim(axis.input)?,
        output: lengths.dim(axis.output)?,
        taps: lengths.dim(axis.taps)?,
        stride: axis.stride,
        dilation: axis.dilation,
        before: lengths.dim(axis.before)?,
        boundary: axis.mode.into(),
    })
}

fn pool(pool: &Pool, lengths: &LengthReader) -> Result<Arc<graph::PoolSpec>> {
    let axes = pool.axes.iter().map(|axis| {
        let windows = match axis.windows {
            Windows::Sliding { taps, stride, dilation, before, after } => {
                graph::Windows::Sliding { taps, stride, dilation, before, after }
            }
            Windows::Adaptive => graph::Windows::Adaptive,
        };
        let (input, output) = (lengths.dim(axis.input)?, lengths.dim(axis.output)?);
        Ok(graph::PoolAxis { input, output, windows })
    });
    let axes = axes.collect::<Result<_>>()?;
    Ok(Arc::new(graph::PoolSpec { axes, count_padding: pool.count_padding }))
}
