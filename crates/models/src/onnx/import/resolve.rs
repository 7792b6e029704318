//! Makes a stored graph ready to run: numbers its values, looks up operators and inlines functions.

use std::collections::HashMap;
use std::sync::Arc;

use tritonia_core::{Error, Result, bail, ensure};

use super::expansion::{self, Functions, deeper};
use super::interpreter::{Attribute, Graph, OnnxNode, Slot};
use super::ops::{self, is_standard};
use super::tensor;
use crate::onnx::proto::{
    AttributeProto, AttributeType, FunctionProto, GraphProto, ModelProto, NodeProto,
    OperatorSetIdProto,
};

/// `state` names the initialisers that have been taken out of the model.
pub(super) fn graph(model: &ModelProto, state: &[String]) -> Result<Graph> {
    let Some(graph) = &model.graph else { bail!("the ONNX model has no graph") };
    ensure!(!model.opset_import.is_empty(), "the ONNX model names no opset: is it cut?");
    let outermost = Scope {
        names: state.iter().map(String::as_str).zip((0..).map(Some)).collect(),
        outer: None,
        arguments: &[],
        opset: standard_opset(&model.opset_import),
        depth: 0,
    };
    let functions = model.functions.iter().map(|f| ((&*f.domain, &*f.name, &*f.overload), f));
    let functions = functions.collect();
    expansion::check(&graph.node, &functions)?;
    Resolver { functions, slots: state.len(), splits: HashMap::new() }.graph(graph, &outermost)
}

fn standard_opset(opsets: &[OperatorSetIdProto]) -> Option<i64> {
    opsets.iter().find(|opset| is_standard(&opset.domain)).map(|opset| opset.version)
}

struct Scope<'a> {
    /// `None` for an input that the caller of a function left out.
    names: HashMap<&'a str, Option<Slot>>,
    outer: Option<&'a Scope<'a>>,
    /// The attributes of the function call that this scope lies in.
    arguments: &'a [(String, Attribute)],
    opset: Option<i64>,
    depth: usize,
}

impl Scope<'_> {
    fn look_up(&self, name: &str) -> Result<Option<Slot>> {
        match (self.names.get(name), self.outer) {
            _ if name.is_empty() => Ok(None),
            (Some(&slot), _) => Ok(slot),
            (None, Some(outer)) => outer.look_up(name),
            (None, None) => bail!("`{name}` is not an input, an initialiser or an earlier result"),
        }
    }
}

struct Resolver<'m> {
    functions: Functions<'m>,
    slots: usize,
    /// The interpreter has no sequences, so each `SequenceAt` slices the tensor that was split.
    splits: HashMap<Slot, Split>,
}

/// The tensor and the sizes of a `SplitToSequence`, and its attributes.
type Split = ([Option<Slot>; 2], Vec<(String, Attribute)>);

impl<'m> Resolver<'m> {
    fn define<'a>(&mut self, name: &'a str, scope: &mut Scope<'a>) -> Slot {
        scope.names.insert(name, Some(self.slots));
        self.slots += 1;
        self.slots - 1
    }

    fn graph(&mut self, proto: &GraphProto, outer: &Scope) -> Result<Graph> {
        let (names, depth) = (HashMap::new(), deeper(outer.depth)?);
        let mut scope = Scope { names, outer: Some(outer), depth, ..*outer };
        let (mut graph, first) = (Graph::default(), self.slots);
        for input in &proto.input {
            graph.inputs.push(self.define(&input.name, &mut scope));
        }
        for stored in &proto.initializer {
            graph.constants.push((self.define(&stored.name, &mut scope), tensor::decode(stored)?));
        }
        self.nodes(&proto.node, &mut scope, &mut graph.nodes)?;
        for output in &proto.output {
            let slot = scope.look_up(&output.name).map_err(|error| error.within("an output"))?;
            self.refuse_sequences(&[slot]).map_err(|error| error.within("an output"))?;
            graph.outputs.push(slot.ok_or_else(|| Error::new("an output has no name"))?);
        }
        for node in &graph.nodes {
            graph.captured.extend(node.inputs.iter().flatten().filter(|&&slot| slot < first));
            for (_, attribute) in &node.attributes {
                if let Attribute::Graph(body) = attribute {
                    graph.captured.extend(body.captured.range(..first));
                }
            }
        }
        Ok(graph)
    }

    fn refuse_sequences(&self, slots: &[Option<Slot>]) -> Result<()> {
        let has_sequence = slots.iter().flatten().any(|slot| self.splits.contains_key(slot));
        ensure!(!has_sequence, "a sequence is not supported here: only `SequenceAt` takes one");
        Ok(())
    }

    fn nodes<'a>(
        &mut self,
        protos: &'a [NodeProto],
        scope: &mut Scope<'a>,
        nodes: &mut Vec<OnnxNode>,
    ) -> Result<()> {
        for (number, proto) in protos.iter().enumerate() {
            let place = match proto.name.as_str() {
                "" => format!("node {number} ({})", proto.op_type),
                name => format!("node `{name}` ({})", proto.op_type),
            };
            self.node(proto, &place, scope, nodes).map_err(|error| error.within(place))?;
        }
        Ok(())
    }

    fn node<'a>(
        &mut self,
        proto: &'a NodeProto,
        place: &str,
        scope: &mut Scope<'a>,
        nodes: &mut Vec<OnnxNode>,
    ) -> Result<()> {
        let (domain, name) = (proto.domain.as_str(), proto.op_type.as_str());
        let function = self.functions.get(&(domain, name, &proto.overload)).copied();
        let built_in = ops::find(domain, name);
        let splits = is_standard(domain) && name == "SplitToSequence";
        if function.is_none() && built_in.is_none() && !splits {
            let prefix = if is_standard(domain) { String::new() } else { format!("{domain}.") };
            bail!("the operator `{prefix}{name}` is not supported");
        }
        let mut inputs: Vec<_> =
            proto.input.iter().map(|name| scope.look_up(name)).collect::<Result<_>>()?;
        let mut attributes = self.attributes(&proto.attribute, scope)?;
        if let Some(function) = function {
            let results = self.write_out(function, inputs, attributes, scope, nodes)?;
            scope.names.extend(proto.output.iter().map(String::as_str).zip(results));
        } else if splits {
            self.refuse_sequences(&inputs)?;
            let [sequence] = &proto.output[..] else { bail!("it must have one output") };
            let slot = self.define(sequence, scope);
            self.splits.insert(slot, ([0, 1].map(|i| *inputs.get(i)?), attributes));
        } else if let Some((operator, rule)) = built_in {
            if operator == "SequenceAt" {
                let split = inputs.first().and_then(|slot| self.splits.get(slot.as_ref()?));
                let Some((operands, own)) = split else {
                    bail!("a sequence that is not from `SplitToSequence` is not supported");
                };
                inputs.splice(..1, *operands);
                attributes.clone_from(own);
            }
            self.refuse_sequences(&inputs)?;
            // No operator of another domain has changed between opsets.
            let opset = if is_standard(domain) { scope.opset } else { Some(1) };
            let Some(opset) = opset else { bail!("the standard opset is not imported") };
            let define = |name: &'a String| (!name.is_empty()).then(|| self.define(name, scope));
            let (place, outputs) = (place.into(), proto.output.iter().map(define).collect());
            nodes.push(OnnxNode { place, operator, rule, opset, inputs, outputs, attributes });
        }
        Ok(())
    }

    /// Inlines one call of a function, and gives its results.
    fn write_out(
        &mut self,
        function: &FunctionProto,
        inputs: Vec<Option<Slot>>,
        mut arguments: Vec<(String, Attribute)>,
        caller: &Scope,
        nodes: &mut Vec<OnnxNode>,
    ) -> Result<Vec<Option<Slot>>> {
        arguments.extend(self.attributes(&function.attribute_proto, caller)?);
        let inputs = inputs.into_iter().chain(std::iter::repeat(None));
        let mut scope = Scope {
            names: function.input.iter().map(String::as_str).zip(inputs).collect(),
            outer: None,
            arguments: &arguments,
            opset: standard_opset(&function.opset_import).or(caller.opset),
            depth: deeper(caller.depth)?,
        };
        self.nodes(&function.node, &mut scope, nodes)?;
        function.output.iter().map(|name| scope.look_up(name)).collect()
    }

    fn attributes(
        &mut self,
        protos: &[AttributeProto],
        scope: &Scope,
    ) -> Result<Vec<(String, Attribute)>> {
        let mut attributes = Vec::new();
        for proto in protos {
            let value = match proto.ref_attr_name.as_str() {
                "" => Some(self.attribute(proto, scope)?),
                name => scope.arguments.iter().find(|own| own.0 == name).map(|own| own.1.clone()),
            };
            attributes.extend(value.map(|value| (proto.name.clone(), value)));
        }
        Ok(attributes)
    }

    fn attribute(&mut self, proto: &AttributeProto, scope: &Scope) -> Result<Attribute> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(match (proto.r#type(), &proto.t, &proto.g) {
            (AttributeType::Int, ..) => Attribute::Int(proto.i()),
            (AttributeType::Float, ..) => Attribute::Float(proto.f()),
            (AttributeType::String, ..) => Attribute::Text(text(proto.s()).into()),
            (AttributeType::Tensor, Some(stored), _) => Attribute::Tensor(tensor::decode(stored)?),
            (AttributeType::Graph, _, Some(body)) => {
                Attribute::Graph(Arc::new(self.graph(body, scope)?))
            }
            (AttributeType::Ints, ..) => Attribute::Ints(proto.ints[..].into()),
            (AttributeType::Floats, ..) => Attribute::Floats(proto.floats[..].into()),
            (AttributeType::Strings, ..) => {
                Attribute::Texts(proto.strings.iter().map(|bytes| text(bytes)).collect())
            }
            _ => bail!("the attribute `{}` is of a kind that is not supported", proto.name),
        })
    }
}
