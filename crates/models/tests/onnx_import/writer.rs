//! Writes ONNX files byte by byte, sharing nothing with the reader.

use tritonia::{Program, Result};

pub const FLOAT: i64 = 1;
pub const INT64: i64 = 7;
pub const DOUBLE: i64 = 11;

/// A protobuf message, whose fields are given by their numbers in ONNX's schema.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 128 {
            self.0.push(value as u8 | 128);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub fn number(self, field: u64, value: i64) -> Self {
        self.varint(field << 3).varint(value as u64)
    }

    pub fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        let mut message = self.varint(field << 3 | 2).varint(bytes.as_ref().len() as u64);
        message.0.extend(bytes.as_ref());
        message
    }

    pub fn each(self, field: u64, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        items.into_iter().fold(self, |message, item| message.bytes(field, item))
    }

    fn fixed(self, field: u64, value: f32) -> Self {
        let mut message = self.varint(field << 3 | 5);
        message.0.extend(value.to_le_bytes());
        message
    }

    fn numbers(self, field: u64, values: &[i64]) -> Self {
        values.iter().fold(self, |message, &value| message.number(field, value))
    }

    /// Of a node: adds an attribute of this kind.
    pub fn attribute(self, name: &str, kind: i64, value: Self) -> Self {
        self.bytes(5, value.bytes(1, name).number(20, kind))
    }

    pub fn int(self, name: &str, value: i64) -> Self {
        self.attribute(name, 2, Self::default().number(3, value))
    }

    pub fn float(self, name: &str, value: f32) -> Self {
        self.attribute(name, 1, Self::default().fixed(2, value))
    }

    pub fn floats(self, name: &str, values: &[f32]) -> Self {
        self.attribute(name, 6, values.iter().fold(Self::default(), |all, &x| all.fixed(7, x)))
    }

    pub fn text(self, name: &str, value: &str) -> Self {
        self.attribute(name, 3, Self::default().bytes(4, value))
    }

    pub fn body(self, name: &str, graph: Graph) -> Self {
        self.attribute(name, 5, Self::default().bytes(6, graph.0))
    }

    pub fn ints(self, name: &str, values: &[i64]) -> Self {
        self.attribute(name, 7, Self::default().numbers(8, values))
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// From text such as `y = Add x bias`, where `_` is an input left out.
pub fn node(text: &str) -> Message {
    let (outputs, call) = text.split_once(" = ").unwrap();
    let mut words = call.split(' ').map(|word| if word == "_" { "" } else { word });
    Message::default().bytes(4, words.next().unwrap()).each(1, words).each(2, outputs.split(' '))
}

/// `y = If c`, whose branches each give `b`.
pub fn choice(then: &str, otherwise: &str) -> Message {
    let branch = |text| Graph::default().nodes(text).outputs("b");
    node("y = If c").body("then_branch", branch(then)).body("else_branch", branch(otherwise))
}

pub fn local_call(text: &str) -> Message {
    node(text).bytes(7, "local")
}

/// A function of `a`, without its body.
pub fn local_function(name: &str, output: &str) -> Message {
    Message::default().bytes(1, name).bytes(10, "local").bytes(4, "a").bytes(5, output)
}

pub fn entry(key: &str, value: &str) -> Message {
    Message::default().bytes(1, key).bytes(2, value)
}

/// A tensor of doubles, whose elements are where `entries` say.
pub fn external(name: &str, shape: &[i64], entries: &[(&str, &str)]) -> Message {
    let entries = entries.iter().map(|(key, value)| entry(key, value));
    header(name, DOUBLE, shape).each(13, entries).number(14, 1)
}

/// A tensor without its elements.
pub fn header(name: &str, element: i64, shape: &[i64]) -> Message {
    Message::default().numbers(1, shape).number(2, element).bytes(8, name)
}

#[derive(Clone, Default)]
pub struct Graph(pub Message);

impl Graph {
    /// `axes` are numbers or names, as in `batch 3`.
    pub fn input(self, name: &str, element: i64, axes: &str) -> Self {
        let axis = |text: &str| match text.parse() {
            Ok(length) => Message::default().number(1, length),
            Err(_) => Message::default().bytes(2, text),
        };
        let shape = Message::default().each(1, axes.split_whitespace().map(axis));
        let tensor = Message::default().number(1, element).bytes(2, shape);
        let info = Message::default().bytes(1, name).bytes(2, Message::default().bytes(1, tensor));
        Self(self.0.bytes(11, info))
    }

    pub fn stored(self, tensor: Message) -> Self {
        Self(self.0.bytes(5, tensor))
    }

    pub fn doubles(self, name: &str, shape: &[i64], values: &[f64]) -> Self {
        let raw: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.stored(header(name, DOUBLE, shape).bytes(9, raw))
    }

    pub fn integers(self, name: &str, shape: &[i64], values: &[i64]) -> Self {
        self.stored(header(name, INT64, shape).numbers(7, values))
    }

    pub fn node(self, node: Message) -> Self {
        Self(self.0.bytes(1, node))
    }

    /// Nodes without attributes, separated by semicolons.
    pub fn nodes(self, text: &str) -> Self {
        text.split("; ").map(node).fold(self, Self::node)
    }

    pub fn outputs(self, names: &str) -> Self {
        Self(self.0.each(12, names.split(' ').map(|name| Message::default().bytes(1, name))))
    }

    pub fn model(self, opset: i64) -> Message {
        let opset = Message::default().number(2, opset);
        Message::default().number(1, 9).bytes(7, self.0).bytes(8, opset)
    }

    /// The model at opset 20 whose output is `y`.
    pub fn load(self) -> Result<Program> {
        self.load_at(20, "y")
    }

    pub fn load_at(self, opset: i64, outputs: &str) -> Result<Program> {
        load(self.outputs(outputs).model(opset))
    }
}

/// A graph with one input so far: `x`, of doubles.
pub fn with_x(axes: &str) -> Graph {
    Graph::default().input("x", DOUBLE, axes)
}

pub fn made_by(producer: &str, graph: Graph) -> Result<Program> {
    load(graph.outputs("y").model(20).bytes(2, producer))
}

pub fn load(bytes: impl AsRef<[u8]>) -> Result<Program> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    Program::load(&file)
}
