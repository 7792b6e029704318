//! An imported graph as the body of a program, traced again on each call.

use std::cell::Cell;
use std::sync::Arc;
use std::{fmt, mem};

use prost::Message;
use tritonia_core::{DType, Result, Tensor};
use tritonia_learn::nn::{Context, Param};

use super::interpreter::{Graph, Interpreter};
use super::walk::{self, Part};
use super::{decode, resolve, tensor};
use crate::onnx::nodes::{self, Attribute};
use crate::onnx::proto::{DataType, GraphProto, ModelProto, NodeProto, TensorProto};
use crate::program::Source;

pub(super) struct Retraced {
    graph: Graph,
    encoded: Vec<u8>,
    state: Vec<String>,
}

impl Retraced {
    /// `state` names the initialisers that have been taken out of the model.
    pub(super) fn new(model: &ModelProto, state: Vec<String>) -> Result<Self> {
        Ok(Self { graph: resolve::graph(model, &state)?, encoded: model.encode_to_vec(), state })
    }

    pub(super) fn graph(&self) -> &Graph {
        &self.graph
    }
}

impl fmt::Debug for Retraced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an ONNX graph of {} nodes", self.graph.nodes.len())
    }
}

impl Source for Retraced {
    fn call(
        &self,
        inputs: &[Tensor],
        state: &[(String, Param)],
        cx: &mut Context,
    ) -> Result<Vec<Tensor>> {
        let state = state.iter().map(|(_, param)| param).collect();
        Interpreter::each_call(state, cx, &Cell::default()).evaluate(&self.graph, inputs)
    }

    fn encoded(&self) -> Vec<u8> {
        self.encoded.clone()
    }

    fn cast(&self, dtype: DType) -> Result<Arc<dyn Source>> {
        let mut model = decode(self.encoded.clone())?;
        let target = if dtype == DType::F64 { DataType::Double } else { DataType::Float };
        walk::parts(&mut model, &mut |part| {
            match part {
                Part::Graph(graph) => cast_declarations(graph, target),
                Part::Node(node) => cast_attributes(node, target),
                Part::Tensor(tensor) => cast_tensor(tensor, target)?,
            }
            Ok(())
        })?;
        if dtype == DType::F64 {
            model.graph.iter_mut().for_each(narrow_scales);
        }
        Ok(Arc::new(Self::new(&model, self.state.clone())?))
    }
}

fn is_float(code: impl Into<i64>) -> bool {
    tensor::dtype(code.into()).is_ok_and(DType::is_float)
}

fn cast_declarations(graph: &mut GraphProto, target: DataType) {
    let values = graph.input.iter_mut().chain(&mut graph.output);
    let types = values.filter_map(|value| value.r#type.as_mut()?.tensor_type.as_mut());
    types.filter(|ty| is_float(ty.elem_type)).for_each(|ty| ty.set_elem_type(target));
}

/// ONNX allows only f32 for the scales of a `Resize`, and the graph may be exported again.
fn narrow_scales(graph: &mut GraphProto) {
    for mut node in mem::take(&mut graph.node) {
        let scales = node.input.get_mut(2).filter(|name| !name.is_empty());
        if let Some(scales) = scales.filter(|_| node.op_type == "Resize") {
            let narrow = format!("{scales}.f32.{}", graph.node.len());
            let to = ("to", Attribute::Int(DataType::Float as i64));
            let cast = nodes::node("Cast", [mem::replace(scales, narrow.clone())], [to]);
            graph.node.push(NodeProto { output: vec![narrow], ..cast });
        }
        graph.node.push(node);
    }
}

/// Numbers that are f32 by their place become tensors, which are visited next.
fn cast_attributes(node: &mut NodeProto, target: DataType) {
    let as_tensor = |float_data: Vec<f32>, dims: Vec<i64>| {
        let data_type = DataType::Float.into();
        let tensor = TensorProto { dims, float_data, data_type, ..TensorProto::default() };
        Attribute::Tensor(tensor.into()).named("value")
    };
    if node.op_type == "ConstantOfShape" && node.attribute.is_empty() {
        node.attribute.push(as_tensor(vec![0.0], vec![1]));
    }
    for attribute in node.attribute.iter_mut().filter(|own| own.ref_attr_name.is_empty()) {
        let floats = &attribute.floats;
        match attribute.name.as_str() {
            "to" | "dtype" if is_float(attribute.i()) => attribute.i = Some(target as i64),
            "value_float" => *attribute = as_tensor(vec![attribute.f()], Vec::new()),
            "value_floats" => *attribute = as_tensor(floats.clone(), vec![floats.len() as i64]),
            _ => {}
        }
    }
}

fn cast_tensor(proto: &mut TensorProto, target: DataType) -> Result<()> {
    if is_float(proto.data_type) {
        let value = tensor::decode(proto)?;
        let (name, dims) = (proto.name.clone(), proto.dims.clone());
        *proto = TensorProto { name, dims, data_type: target.into(), ..TensorProto::default() };
        match target {
            DataType::Double => proto.double_data = value.cast(DType::F64).to_vec()?,
            _ => proto.float_data = value.cast(DType::F32).to_vec()?,
        }
    }
    Ok(())
}
