//! Making ONNX nodes and their attributes.

use super::proto::{AttributeProto, AttributeType, GraphProto, NodeProto, TensorProto};

pub(super) enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Text(&'static str),
    Tensor(Box<TensorProto>),
    Graph(Box<GraphProto>),
}

impl Attribute {
    pub(super) fn axis(axis: usize) -> (&'static str, Self) {
        ("axis", Self::Int(axis as i64))
    }

    pub(super) fn named(self, name: &str) -> AttributeProto {
        let mut proto = AttributeProto { name: name.into(), ..AttributeProto::default() };
        let kind;
        match self {
            Self::Int(value) => (kind, proto.i) = (AttributeType::Int, Some(value)),
            Self::Ints(values) => (kind, proto.ints) = (AttributeType::Ints, values),
            Self::Text(text) => (kind, proto.s) = (AttributeType::String, Some(text.into())),
            Self::Tensor(tensor) => (kind, proto.t) = (AttributeType::Tensor, Some(*tensor)),
            Self::Graph(graph) => (kind, proto.g) = (AttributeType::Graph, Some(*graph)),
        }
        AttributeProto { r#type: kind.into(), ..proto }
    }
}

/// A node that has no outputs yet.
pub(super) fn node(
    op_type: &str,
    inputs: impl IntoIterator<Item: AsRef<str>>,
    attributes: impl IntoIterator<Item = (&'static str, Attribute)>,
) -> NodeProto {
    NodeProto {
        op_type: op_type.into(),
        input: inputs.into_iter().map(|name| name.as_ref().to_owned()).collect(),
        attribute: attributes.into_iter().map(|(name, value)| value.named(name)).collect(),
        ..NodeProto::default()
    }
}

pub(super) fn constant(value: TensorProto) -> NodeProto {
    node("Constant", [""; 0], [("value", Attribute::Tensor(value.into()))])
}
