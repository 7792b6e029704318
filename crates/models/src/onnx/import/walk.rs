//! Visits the parts of a model, wherever they are nested. The decoder bounds the depth.

use tritonia_core::Result;

use crate::onnx::proto::{AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto};

pub(super) enum Part<'a> {
    Graph(&'a mut GraphProto),
    Node(&'a mut NodeProto),
    Tensor(&'a mut TensorProto),
}

type Visit<'a> = &'a mut dyn FnMut(Part) -> Result<()>;

/// Visits every graph, node and tensor, each before what it holds.
pub(super) fn parts(model: &mut ModelProto, visit: Visit) -> Result<()> {
    for function in &mut model.functions {
        nodes(&mut function.node, visit)?;
        attributes(&mut function.attribute_proto, visit)?;
    }
    model.graph.as_mut().map_or(Ok(()), |main| graph(main, visit))
}

pub(super) fn tensors(
    model: &mut ModelProto,
    visit: &mut dyn FnMut(&mut TensorProto) -> Result<()>,
) -> Result<()> {
    parts(model, &mut |part| if let Part::Tensor(tensor) = part { visit(tensor) } else { Ok(()) })
}

fn graph(graph: &mut GraphProto, visit: Visit) -> Result<()> {
    visit(Part::Graph(graph))?;
    graph.initializer.iter_mut().try_for_each(|tensor| visit(Part::Tensor(tensor)))?;
    nodes(&mut graph.node, visit)
}

fn nodes(nodes: &mut [NodeProto], visit: Visit) -> Result<()> {
    nodes.iter_mut().try_for_each(|node| {
        visit(Part::Node(node))?;
        attributes(&mut node.attribute, visit)
    })
}

fn attributes(attributes: &mut [AttributeProto], visit: Visit) -> Result<()> {
    attributes.iter_mut().try_for_each(|attribute| {
        attribute.t.iter_mut().try_for_each(|tensor| visit(Part::Tensor(tensor)))?;
        attribute.g.iter_mut().try_for_each(|body| graph(body, visit))
    })
}
