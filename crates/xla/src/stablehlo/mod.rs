//! A lowered graph as a module of StableHLO.
//!
//! Shapes are fixed there. Along a padded axis a value has its elements first, and anything at all
//! after them. So whatever combines positions of such an axis must first mask the rest.

mod channels;
mod convolution;
mod elementwise;
mod faults;
mod fourier;
mod layout;
mod lengths;
mod linalg;
mod loops;
mod margins;
mod matrices;
mod module;
mod pools;
mod sparse;

use std::cell::{Cell, RefCell};

use faults::Fault;
pub use module::{Module, Options, export, module, relayout};
use rustc_hash::FxHashMap;
use tritonia_ir::Dim;
use tritonia_ir::graph::{Graph, Node, Op, Reduction, Type, Value};

use crate::mlir::{Array, Builder, Combiner, Element};
use crate::padding::Sizes;

struct Emitter<'b> {
    builder: &'b Builder,
    sizes: &'b Sizes,
    options: Options,
    /// The lengths that a run is told.
    lengths: RefCell<Vec<(Dim, Array<'b>)>>,
    /// What may fail. The status is all 0, or else the number of the first fault from 1, and its details.
    faults: RefCell<Vec<Fault>>,
    status: Cell<Array<'b>>,
    /// By their numbers, the values that there are with their channels last too.
    turned: RefCell<FxHashMap<usize, Array<'b>>>,
}

/// A value, with the type that tells which part of it counts.
#[derive(Clone, Copy)]
struct Operand<'a, 'b>(Array<'b>, &'a Type);

/// What the nodes of one graph share.
#[derive(Default)]
struct Scope<'b> {
    /// Indices that have been checked against a length.
    checked: Vec<(Value, Dim)>,
    factors: FxHashMap<Value, linalg::Factors<'b>>,
}

fn combiner(reduction: Reduction) -> Combiner {
    match reduction {
        Reduction::Sum => Combiner::Sum,
        Reduction::Max => Combiner::Max,
        Reduction::Min => Combiner::Min,
    }
}

/// The `sums` of `x`, which have so many `terms` each. XLA adds those one by one, so many need f64.
fn summed<'b>(x: Array<'b>, terms: usize, sums: impl FnOnce(Array<'b>) -> Array<'b>) -> Array<'b> {
    const MOST_NARROW_TERMS: usize = 128;
    let is_long = x.element() == Element::F32 && terms > MOST_NARROW_TERMS;
    if is_long { sums(x.cast(Element::F64)).cast(Element::F32) } else { sums(x) }
}

impl<'b> Emitter<'b> {
    fn graph(&self, graph: &Graph, input: &dyn Fn(usize) -> Array<'b>) -> Vec<Array<'b>> {
        let (mut values, mut scope) = (Vec::<Vec<Array>>::new(), Scope::default());
        for node in &graph.nodes {
            let operand =
                |&own: &Value| Operand(values[own.node()][own.output()], graph.type_of(own));
            let x = Vec::from_iter(node.operands.iter().map(operand));
            self.check(graph, node, &x, &mut scope);
            let types = node.types.iter().map(|ty| self.type_of(ty));
            let is_empty = types.clone().all(|ty| ty.1.contains(&0));
            values.push(match &node.op {
                Op::Input(number, _) => vec![input(*number)],
                _ if is_empty => types.map(|ty| self.builder.full(0.0, &ty)).collect(),
                Op::Scan(scan) => self.scan(scan, &x, &node.types),
                Op::Linalg(kind) => self.linalg(*kind, node, &x, &mut scope),
                Op::MaxPool(spec) => self.max_pool(spec, x[0].0).into(),
                _ => {
                    let unpooled = self.unpooled((graph, &|own| operand(&own).0), node);
                    vec![unpooled.unwrap_or_else(|| self.primitive(node, &x))]
                }
            });
        }
        graph.outputs.iter().map(|own| values[own.node()][own.output()]).collect()
    }

    fn primitive(&self, node: &Node, x: &[Operand<'_, 'b>]) -> Array<'b> {
        let shape = self.type_of(&node.types[0]).1;
        match &node.op {
            Op::Constant(literal) => elementwise::literal(self.builder, literal.0),
            Op::Size(length) => self.length(length),
            Op::Iota(_) => self.builder.iota(&shape, 0),
            op if op.is_elementwise() => {
                let x = Vec::from_iter(x.iter().map(|x| x.0));
                self.turned_if(x.iter().any(|&x| self.is_turned(x)), &x, |x| {
                    [elementwise::apply(op, x)]
                })[0]
            }
            Op::Broadcast(_) => x[0].0.broadcast(&shape),
            Op::Reshape(to) => self.reshape(x[0], to),
            Op::Transpose(order) => x[0].0.transpose(order),
            Op::Slice(span) => self.slice(x[0].0, span),
            Op::Unslice(span, length) => self.unslice(x[0].0, span, length),
            &Op::Concat(axis) => self.concat(x, axis),
            Op::Pad(margins) => self.pad(x[0].0, margins),
            Op::Unpad(margins) => self.unpad(x[0].0, margins),
            Op::Reduce(reduction, axes) => {
                let combiner = combiner(*reduction);
                self.masked(x[0], axes, combiner.identity()).reduce(combiner, axes)
            }
            &Op::ArgMax(axis) => self.masked(x[0], &[axis], f64::NEG_INFINITY).arg_max(axis),
            Op::ArgSort => x[0].0.arg_sort(shape.len() - 1),
            &Op::CumulativeSum { axis, reverse } => {
                let zeros = if reverse { [0, shape[axis] - 1] } else { [shape[axis] - 1, 0] };
                self.masked(x[0], &[axis], 0.0).window_sums(axis, [shape[axis], 1, 1], zeros)
            }
            Op::Fourier(kind, axis, points) => {
                fourier::transform(*kind, x[0].0, *axis, self.room(points))
            }
            Op::MatMul => {
                let [a, b] = [0, 1].map(|at| self.masked(x[at], &[shape.len() - 1 - at], 0.0));
                a.matmul(b, self.precision())
            }
            &Op::Gather(axis) => x[0].0.gather(axis, x[1].0),
            &Op::Scatter(reduction, axis, _) => {
                self.scatter(x[0].0, combiner(reduction), axis, x[1], shape[axis])
            }
            Op::SparseProduct(spec) => self.sparse_product(spec, x).reshape(&shape),
            Op::Check(_) => x[0].0,
            Op::Conv(part, spec) => self.convolution(*part, spec, [x[0], x[1]], &shape),
            Op::AveragePool(spec) => self.average_pool(spec, x[0].0),
            Op::AverageUnpool(spec) => self.average_unpool(spec, x[0].0),
            op => unreachable!("{op:?} is not in a lowered graph"),
        }
    }

    fn scatter(
        &self,
        x: Array<'b>,
        combiner: Combiner,
        axis: usize,
        indices: Operand<'_, 'b>,
        length: usize,
    ) -> Array<'b> {
        let items = if indices.1.rank() == 1 { 0 } else { axis };
        let indices = self.masked(indices, &[items], -1.0);
        let terms = if combiner == Combiner::Sum { x.length(axis) / length.max(1) } else { 0 };
        summed(x, terms, |x| x.scatter(combiner, axis, indices, length))
    }

    fn precision(&self) -> &'static str {
        if self.options.allows_tf32 { "DEFAULT" } else { "HIGHEST" }
    }
}
