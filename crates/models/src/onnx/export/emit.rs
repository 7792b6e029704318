//! Each node of a lowered graph as ONNX nodes.

use tritonia_core::graph::{
    Binary, Comparison, Fourier, Graph, Node, Op, Reduction, Span, Type, Unary, Value,
};
use tritonia_core::internal::{Function, Length, Scalar, apply};
use tritonia_core::{DType, Dim, Result};

use super::builder::Builder;
use super::rewrite::rewrite;
use super::tensors::{data_type, value_info};
use crate::onnx::nodes::{Attribute, node};
use crate::onnx::proto::{DataType, NodeProto, ValueInfoProto};

/// The ONNX tensor that stands for a value.
#[derive(Clone)]
pub(super) struct OnnxValue {
    name: String,
    pub ty: Type,
    /// Whether the tensor has its full shape. If not, it only broadcasts to it, which is enough for
    /// elementwise operators.
    whole: bool,
}

impl OnnxValue {
    pub(super) fn whole(name: String, ty: &Type) -> Self {
        Self { name, ty: ty.clone(), whole: true }
    }
}

pub(super) struct Exporter {
    pub builder: Builder,
    /// The program's inputs: a trace of them has the symbols that the graph's lengths use.
    pub signature: Vec<(DType, Vec<Length>)>,
    pub free_names: Vec<String>,
}

/// A graph, and the tensors of the nodes that are done.
struct Walk<'a> {
    graph: &'a Graph,
    uses: Vec<usize>,
    done: Vec<Vec<OnnxValue>>,
}

impl Walk<'_> {
    fn named(&self, value: Value) -> &OnnxValue {
        &self.done[value.node()][value.output()]
    }

    /// The vector that `value` repeats along every axis but the second.
    fn per_channel(&self, value: Value) -> Option<&OnnxValue> {
        let repeated =
            Some(&self.graph[value]).filter(|node| matches!(node.op, Op::Broadcast(_)))?;
        let aligned = &self.graph[repeated.operands[0]];
        let Op::Reshape(shape) = &aligned.op else { return None };
        let vector = self.named(aligned.operands[0]);
        let channels = repeated.types[0].shape.get(1)?;
        (*vector.ty.shape == [channels.clone()] && shape[1] == *channels).then_some(vector)
    }
}

impl Exporter {
    /// Emits `graph`, whose inputs are `leaves`. Placeholders follow the inputs there.
    pub(super) fn graph(&mut self, graph: &Graph, leaves: &[OnnxValue]) -> Result<Vec<OnnxValue>> {
        let mut walk = Walk { graph, uses: vec![0; graph.nodes.len()], done: Vec::new() };
        let operands = graph.nodes.iter().flat_map(|node| &node.operands);
        operands.chain(&graph.outputs).for_each(|value| walk.uses[value.node()] += 1);
        let mut placeholders = leaves.iter().skip(graph.inputs.len()).cloned();
        for node in &graph.nodes {
            let x: Vec<_> = node.operands.iter().map(|&value| walk.named(value).clone()).collect();
            let outputs = match node.op {
                Op::Input(number, _) => vec![leaves[number].clone()],
                Op::Placeholder(_) => placeholders.next().into_iter().collect(),
                _ => match self.with_bias(&walk, node) {
                    Some(name) => vec![OnnxValue::whole(name, &node.types[0])],
                    None => self.node(node, &x)?,
                },
            };
            walk.done.push(outputs);
        }
        Ok(graph.outputs.iter().map(|&value| walk.named(value).clone()).collect())
    }

    /// The tensor of `x` in its full shape.
    pub(super) fn whole(&mut self, x: &OnnxValue) -> String {
        if x.whole {
            return x.name.clone();
        }
        let shape = self.builder.lengths(&x.ty.shape);
        self.builder.plain("Expand", [&x.name, &shape])
    }

    /// Makes `x` an output of the current graph, under a name that was claimed for it.
    pub(super) fn output(&mut self, x: &OnnxValue, name: String) -> Result<ValueInfoProto> {
        let info = value_info(&name, &x.ty, &self.free_names)?;
        let copy = node("Identity", [self.whole(x)], []);
        self.builder.push(NodeProto { output: vec![name], ..copy });
        Ok(info)
    }

    fn node(&mut self, node: &Node, x: &[OnnxValue]) -> Result<Vec<OnnxValue>> {
        let same_tensor = |whole| {
            Ok(vec![OnnxValue { name: x[0].name.clone(), ty: node.types[0].clone(), whole }])
        };
        let names = match &node.op {
            Op::Broadcast(_) => return same_tensor(false),
            Op::Reshape(shape) if only_adds_leading_axes(&x[0].ty.shape, shape) => {
                return same_tensor(false);
            }
            Op::Scan(scan) => return self.scan(scan, x, &node.types),
            op if op.is_elementwise() => match self.elementwise(op, x)? {
                Some(name) => {
                    let whole = x.iter().any(|operand| operand.whole);
                    return Ok(vec![OnnxValue { name, ty: node.types[0].clone(), whole }]);
                }
                None => None,
            },
            Op::MaxPool(spec) => self.max_pool(spec, &x[0]),
            op => self.structural(op, x)?.map(|name| vec![name]),
        };
        match names {
            Some(names) => Ok(names
                .into_iter()
                .zip(&node.types)
                .map(|(name, ty)| OnnxValue::whole(name, ty))
                .collect()),
            None => self.rewritten(&node.op, x),
        }
    }

    /// Emits an operation that ONNX lacks, as simpler ones.
    fn rewritten(&mut self, op: &Op, x: &[OnnxValue]) -> Result<Vec<OnnxValue>> {
        let (function, tables) = Function::trace(&self.signature, |_| {
            let operands =
                x.iter().map(|x| Ok(apply(Op::Placeholder(x.ty.clone()), &[])?.remove(0)));
            rewrite(op, &operands.collect::<Result<Vec<_>>>()?)
        })?;
        // The inputs are there for their lengths alone.
        let unread = &function.inputs()[..self.signature.len()];
        let mut leaves =
            Vec::from_iter(unread.iter().map(|ty| OnnxValue::whole(String::new(), ty)));
        for table in &tables {
            leaves.push(OnnxValue::whole(
                self.builder.table(table)?,
                &Type::new(table.dtype(), table.shape()),
            ));
        }
        self.graph(function.graph(), &[&leaves, x].concat())
    }

    /// A product or convolution that is only added to, as one node with a bias.
    fn with_bias(&mut self, walk: &Walk, node: &Node) -> Option<String> {
        let (Op::Binary(Binary::Add), &[a, b]) = (&node.op, node.operands.as_slice()) else {
            return None;
        };
        [(a, b), (b, a)].into_iter().find_map(|(product, bias)| {
            let op_type = match walk.graph[product].op {
                _ if walk.uses[product.node()] > 1 => return None,
                Op::MatMul => &["Gemm"][..],
                Op::Conv(..) => &["Conv", "ConvTranspose"],
                _ => return None,
            };
            let name = &walk.named(product).name;
            let mut biased = op_type.iter().find_map(|op| self.builder.producer(name, op))?.clone();
            let bias = match op_type {
                ["Gemm"] => walk.named(bias).name.clone(),
                _ => self.whole(walk.per_channel(bias)?),
            };
            biased.input.push(bias);
            biased.output.clear();
            Some(self.builder.add(biased))
        })
    }

    fn elementwise(&mut self, op: &Op, x: &[OnnxValue]) -> Result<Option<String>> {
        let names: Vec<_> = x.iter().map(|x| x.name.as_str()).collect();
        let dtype = x[x.len() - 1].ty.dtype;
        let op_type = match (op, dtype) {
            (&Op::Cast(to), _) => return Ok(Some(self.cast(names[0], data_type(to)?))),
            (Op::Binary(Binary::RandomBits), _) => {
                return Ok(Some(self.random_bits(names[0], names[1])));
            }
            (Op::Select, _) if self.is_relu(&names, dtype) => {
                return Ok(Some(self.builder.plain("Relu", [names[2]])));
            }
            (Op::Binary(Binary::Max), DType::Bool) => Some("Or"),
            (Op::Binary(Binary::Min), DType::Bool) => Some("And"),
            (Op::Compare(Comparison::Equal), _) => Some("Equal"),
            (&Op::Unary(function), _) => unary(function),
            // ONNX does not order bools, and runtimes do not select among them.
            (_, DType::Bool) => None,
            (&Op::Binary(function), _) => binary(function),
            (Op::Compare(Comparison::Less), _) => Some("Less"),
            (Op::Compare(Comparison::LessOrEqual), _) => Some("LessOrEqual"),
            (Op::Select, _) => Some("Where"),
            _ => None,
        };
        Ok(op_type.map(|op_type| self.builder.plain(op_type, names)))
    }

    fn is_relu(&mut self, select: &[&str], dtype: DType) -> bool {
        let zero = match dtype {
            DType::F32 | DType::F64 => self.builder.scalar(number(0.0, dtype)),
            _ => return false,
        };
        let test = self.builder.producer(select[0], "LessOrEqual");
        select[1] == zero && test.is_some_and(|test| test.input == [select[2], &zero])
    }

    fn cast(&mut self, x: &str, to: DataType) -> String {
        self.builder.add(node("Cast", [x], [("to", Attribute::Int(to as i64))]))
    }

    /// SplitMix64, as [`Binary::random_bits`] computes it.
    fn random_bits(&mut self, key: &str, counter: &str) -> String {
        let mut number = |bits: u64| self.builder.scalar(Scalar::I64(bits as i64));
        let [one, golden, first, second] =
            [1, 0x9e37_79b9_7f4a_7c15, 0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb]
                .map(&mut number);
        let rounds = [(number(30), first), (number(27), second), (number(31), one.clone())];
        let count = self.builder.plain("Add", [counter, &one]);
        let step = self.builder.plain("Mul", [count, golden]);
        let state = self.builder.plain("Add", [key, &step]);
        rounds.into_iter().fold(state, |state, (shift, factor)| {
            let unsigned = [&state, &shift].map(|x| self.cast(x, DataType::Uint64));
            let shifted = self.builder.add(node(
                "BitShift",
                unsigned,
                [("direction", Attribute::Text("RIGHT"))],
            ));
            let shifted = self.cast(&shifted, DataType::Int64);
            let mixed = self.builder.plain("BitwiseXor", [state, shifted]);
            self.builder.plain("Mul", [mixed, factor])
        })
    }

    fn structural(&mut self, op: &Op, operands: &[OnnxValue]) -> Result<Option<String>> {
        let x: Vec<_> = operands.iter().map(|operand| self.whole(operand)).collect();
        let builder = &mut self.builder;
        Ok(Some(match *op {
            Op::Constant(literal) => builder.scalar(literal.0),
            Op::Size(ref length) => builder.size(length),
            Op::Iota(ref length) => {
                let range = [&0.into(), length, &1.into()].map(|dim| builder.size(dim));
                builder.plain("Range", range)
            }
            Op::Reshape(ref shape) => builder.reshape(&x[0], shape),
            Op::Transpose(ref order) => {
                builder.add(node("Transpose", x, [("perm", Attribute::Ints(signed(order)))]))
            }
            Op::Slice(ref span) if span.step > 0 => self.slice(&x[0], span),
            Op::Concat(axis) => builder.add(node("Concat", x, [Attribute::axis(axis)])),
            Op::Reduce(by, ref axes) if operands[0].ty.dtype != DType::Bool => {
                let op_type = match by {
                    Reduction::Sum => "ReduceSum",
                    Reduction::Max => "ReduceMax",
                    Reduction::Min => "ReduceMin",
                };
                let axes = builder.integers(&signed(axes));
                builder.plain(op_type, [&x[0], &axes])
            }
            Op::ArgMax(axis) => builder.add(node("ArgMax", x, [Attribute::axis(axis)])),
            Op::CumulativeSum { axis, reverse } => {
                let axis = builder.size(&axis.into());
                builder.add(node(
                    "CumSum",
                    [&x[0], &axis],
                    [("reverse", Attribute::Int(reverse.into()))],
                ))
            }
            Op::Fourier(Fourier::Forward, axis, _) => {
                let axis = builder.size(&axis.into());
                builder.plain("DFT", [&x[0], "", &axis])
            }
            Op::MatMul if operands[0].ty.rank() == 2 && operands[0].ty.dtype.is_float() => {
                self.gemm(&x)
            }
            Op::MatMul => builder.plain("MatMul", x),
            // ONNX cannot raise an error.
            Op::Check(_) => builder.plain("Identity", [&x[0]]),
            Op::Gather(axis) => {
                let op_type = if operands[1].ty.rank() == 1 { "Gather" } else { "GatherElements" };
                builder.add(node(op_type, x, [Attribute::axis(axis)]))
            }
            Op::Scatter(by, axis, ref length) if operands[1].ty.rank() == operands[0].ty.rank() => {
                self.scatter(by, axis, length, &operands[0].ty, &x)
            }
            Op::Pad(ref margins) => return Ok(self.pad(margins, &operands[0].ty, &x[0])),
            Op::Conv(part, ref spec) => return Ok(self.conv(part, spec, &x)),
            Op::AveragePool(ref spec) => {
                return Ok(self.average_pool(spec, &operands[0].ty, &x[0]));
            }
            _ => return Ok(None),
        }))
    }

    fn slice(&mut self, x: &str, span: &Span) -> String {
        let end = &span.start + &span.len * span.step;
        // ONNX would count a negative start from the end.
        let bounds = [span.start.max(0), end, span.axis.into(), span.step.into()];
        let bounds = bounds.map(|bound| self.builder.lengths(&[bound]));
        self.builder.plain("Slice", [x.to_owned()].into_iter().chain(bounds))
    }

    fn gemm(&mut self, x: &[String]) -> String {
        let mut flags = Vec::new();
        let operands = x.iter().zip(["transA", "transB"]).map(|(name, flag)| {
            let transpose = self.builder.producer(name, "Transpose");
            flags.extend(transpose.map(|_| (flag, Attribute::Int(1))));
            transpose.map_or(name, |transpose| &transpose.input[0]).clone()
        });
        let operands: Vec<_> = operands.collect();
        self.builder.add(node("Gemm", operands, flags))
    }

    fn scatter(
        &mut self,
        by: Reduction,
        axis: usize,
        length: &Dim,
        ty: &Type,
        x: &[String],
    ) -> String {
        let (reduction, start) = match by {
            Reduction::Sum => ("add", 0.0),
            Reduction::Max => ("max", f64::NEG_INFINITY),
            Reduction::Min => ("min", f64::INFINITY),
        };
        let mut shape = ty.shape.to_vec();
        shape[axis] = length.clone();
        let (start, shape) =
            (self.builder.scalar(number(start, ty.dtype)), self.builder.lengths(&shape));
        let target = self.builder.plain("Expand", [start, shape]);
        let attributes = [Attribute::axis(axis), ("reduction", Attribute::Text(reduction))];
        self.builder.add(node("ScatterElements", [&target, &x[1], &x[0]], attributes))
    }
}

fn only_adds_leading_axes(from: &[Dim], to: &[Dim]) -> bool {
    to.strip_suffix(from).is_some_and(|added| added.iter().all(|dim| dim.is(1)))
}

fn signed(axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|&axis| axis as i64).collect()
}

/// An infinite integer is the lowest or the highest.
fn number(value: f64, dtype: DType) -> Scalar {
    match dtype {
        DType::F32 => Scalar::F32(value as f32),
        DType::F64 => Scalar::F64(value),
        _ => Scalar::I64(value as i64),
    }
}

fn unary(function: Unary) -> Option<&'static str> {
    Some(match function {
        Unary::Neg => "Neg",
        Unary::Abs => "Abs",
        Unary::Sign => "Sign",
        Unary::Floor => "Floor",
        Unary::Ceil => "Ceil",
        Unary::Round => "Round",
        Unary::Sqrt => "Sqrt",
        Unary::Exp => "Exp",
        Unary::Log => "Log",
        Unary::Sin => "Sin",
        Unary::Cos => "Cos",
        Unary::Tan => "Tan",
        Unary::Atan => "Atan",
        Unary::Sinh => "Sinh",
        Unary::Cosh => "Cosh",
        Unary::Tanh => "Tanh",
        Unary::Sigmoid => "Sigmoid",
        Unary::Softplus => "Softplus",
        Unary::Erf => "Erf",
        Unary::Not => "Not",
        Unary::Expm1 | Unary::Log1p | Unary::SechSquared | Unary::Erfc => return None,
    })
}

fn binary(function: Binary) -> Option<&'static str> {
    Some(match function {
        Binary::Add => "Add",
        Binary::Sub => "Sub",
        Binary::Mul => "Mul",
        Binary::Div => "Div",
        Binary::Pow => "Pow",
        Binary::Max => "Max",
        Binary::Min => "Min",
        Binary::Atan2 | Binary::RandomBits => return None,
    })
}
