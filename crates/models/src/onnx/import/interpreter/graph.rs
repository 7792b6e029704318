//! A graph as the interpreter runs it: nodes with their rules and attributes, and numbered values.

use std::collections::BTreeSet;
use std::sync::Arc;

use tritonia_core::{Error, Result, Tensor, bail, ensure};

use super::rule::Rule;

/// The number of a value. Sub-graphs share one numbering, which starts with the state.
pub(crate) type Slot = usize;

#[derive(Default)]
pub(crate) struct Graph {
    pub inputs: Vec<Slot>,
    pub constants: Vec<(Slot, Tensor)>,
    pub nodes: Vec<OnnxNode>,
    pub outputs: Vec<Slot>,
    /// The values of enclosing graphs that it reads.
    pub captured: BTreeSet<Slot>,
}

pub(crate) struct OnnxNode {
    /// How messages name it.
    pub place: String,
    pub operator: &'static str,
    pub rule: Rule,
    pub opset: i64,
    /// `None` for an optional one that is left out.
    pub inputs: Vec<Option<Slot>>,
    pub outputs: Vec<Option<Slot>>,
    pub attributes: Vec<(String, Attribute)>,
}

/// Cheap to clone, since a function may pass one on to any number of nodes.
#[derive(Clone)]
pub(crate) enum Attribute {
    Int(i64),
    Float(f32),
    Text(Arc<str>),
    Tensor(Tensor),
    Graph(Arc<Graph>),
    Ints(Arc<[i64]>),
    Floats(Arc<[f32]>),
    Texts(Arc<[String]>),
}

macro_rules! getters {
    ($($name:ident: $variant:ident -> $result:ty, $kind:literal;)*) => {$(
        pub(crate) fn $name(&self, name: &str) -> Result<Option<&$result>> {
            match self.attribute(name) {
                Some(Attribute::$variant(value)) => Ok(Some(value)),
                Some(_) => bail!("the attribute `{name}` must be {}", $kind),
                None => Ok(None),
            }
        }
    )*};
}

impl OnnxNode {
    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    getters! {
        int: Int -> i64, "an integer";
        float: Float -> f32, "a float";
        text: Text -> str, "a string";
        tensor: Tensor -> Tensor, "a tensor";
        graph: Graph -> Graph, "a graph";
        ints: Ints -> [i64], "a list of integers";
        floats: Floats -> [f32], "a list of floats";
        texts: Texts -> [String], "a list of strings";
    }

    pub(crate) fn int_or(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.int(name)?.copied().unwrap_or(default))
    }

    pub(crate) fn float_or(&self, name: &str, default: f32) -> Result<f64> {
        Ok(self.float(name)?.copied().unwrap_or(default).into())
    }

    pub(crate) fn text_or<'a>(&'a self, name: &str, default: &'a str) -> Result<&'a str> {
        Ok(self.text(name)?.unwrap_or(default))
    }

    /// An attribute that is off unless given.
    pub(crate) fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.int_or(name, 0)? != 0)
    }

    /// A list of `count` numbers, none of them negative, which are all `default` unless given.
    pub(crate) fn sizes_or(&self, name: &str, count: usize, default: usize) -> Result<Vec<usize>> {
        let Some(given) = self.ints(name)? else { return Ok(vec![default; count]) };
        ensure!(given.len() == count, "`{name}` must have {count} entries, not {}", given.len());
        let negative = |_| Error::new(format!("`{name}` must not be negative: {given:?}"));
        given.iter().map(|&size| usize::try_from(size).map_err(negative)).collect()
    }

    /// The value of an attribute that has no default: `node.required("to", OnnxNode::int)`.
    pub(crate) fn required<'a, T>(
        &'a self,
        name: &str,
        getter: fn(&'a Self, &str) -> Result<Option<T>>,
    ) -> Result<T> {
        getter(self, name)?.ok_or_else(|| Error::new(format!("the attribute `{name}` is missing")))
    }

    /// Whether the graph has a name for this output.
    pub(crate) fn wants(&self, output: usize) -> bool {
        self.outputs.get(output).is_some_and(Option::is_some)
    }
}
