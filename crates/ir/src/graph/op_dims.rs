//! The lengths that an operation carries as attributes.

use std::sync::Arc;

use super::{Graph, Op, Shape, Span, Transform};
use crate::Dim;
use crate::dim::expr::Symbol;

fn visit_shape(shape: &mut Shape, visit: &mut dyn FnMut(&mut Dim)) {
    Arc::make_mut(shape).iter_mut().for_each(visit);
}

fn visit_span(span: &mut Arc<Span>, visit: &mut dyn FnMut(&mut Dim)) {
    let span = Arc::make_mut(span);
    visit(&mut span.start);
    visit(&mut span.len);
}

impl Op {
    /// Visits the lengths of a recorded operation. Sub-graphs keep theirs.
    pub fn visit_dims(&mut self, visit: &mut dyn FnMut(&mut Dim)) {
        match self {
            Self::Input(_, ty) | Self::Placeholder(ty) => visit_shape(&mut ty.shape, visit),
            Self::Broadcast(shape) | Self::Reshape(shape) => visit_shape(shape, visit),
            Self::Size(length)
            | Self::Iota(length)
            | Self::Fourier(_, _, length)
            | Self::Scatter(_, _, length)
            | Self::Transform(Transform::Loop { length, .. }) => visit(length),
            Self::Slice(span) => visit_span(span, visit),
            Self::Unslice(span, length) => {
                visit_span(span, visit);
                visit(length);
            }
            Self::Pad(margins) | Self::Unpad(margins) => {
                for margin in Arc::make_mut(margins) {
                    visit(&mut margin.before);
                    visit(&mut margin.after);
                }
            }
            Self::Conv(_, spec) => {
                let spec = Arc::make_mut(spec);
                visit(&mut spec.groups);
                for axis in &mut spec.axes {
                    [&mut axis.input, &mut axis.output, &mut axis.taps, &mut axis.before]
                        .into_iter()
                        .for_each(&mut *visit);
                }
            }
            Self::AveragePool(spec) | Self::AverageUnpool(spec) | Self::MaxPool(spec) => {
                for axis in &mut Arc::make_mut(spec).axes {
                    visit(&mut axis.input);
                    visit(&mut axis.output);
                }
            }
            Self::SparseProduct(spec) => Arc::make_mut(spec).scatter.iter_mut().for_each(visit),
            Self::Constant(_)
            | Self::Unary(_)
            | Self::Binary(_)
            | Self::Compare(_)
            | Self::Select
            | Self::Cast(_)
            | Self::Transpose(_)
            | Self::Concat(_)
            | Self::Reduce(..)
            | Self::ArgMax(_)
            | Self::CumulativeSum { .. }
            | Self::ArgSort
            | Self::MatMul
            | Self::Linalg(_)
            | Self::Implicit(_)
            | Self::Gather(_)
            | Self::Check(_)
            | Self::AllReduce(_)
            | Self::StopGradient
            | Self::Mark
            | Self::Transform(_)
            | Self::Call(_)
            | Self::Custom(_)
            | Self::Scan(_)
            | Self::Tiled(_)
            | Self::Fused(_) => {}
        }
    }

    /// Whether one of those lengths depends on a symbol for which `is_wanted` holds.
    pub fn mentions(&self, is_wanted: impl Fn(Symbol) -> bool) -> bool {
        let mut found = false;
        self.clone()
            .visit_dims(&mut |dim| dim.expr.for_each_symbol(&mut |it| found |= is_wanted(it)));
        found
    }

    /// The same operation with each length replaced.
    pub fn map_dims(&self, replace: &dyn Fn(&Dim) -> Dim) -> Op {
        let mut op = self.clone();
        op.visit_dims(&mut |dim| *dim = replace(dim));
        op
    }
}

impl Graph {
    /// Replaces each length of a recording by an equal one.
    pub fn replace_dims(&mut self, replace: &dyn Fn(&Dim) -> Dim) {
        let visit = &mut |dim: &mut Dim| *dim = replace(dim);
        self.inputs.iter_mut().for_each(|ty| visit_shape(&mut ty.shape, visit));
        for node in &mut self.nodes {
            node.op.visit_dims(visit);
            node.types.iter_mut().for_each(|ty| visit_shape(&mut ty.shape, visit));
        }
    }
}
