//! The parts of ONNX's JSON layout that athena fills.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use tritonia_core::{Result, bail, ensure};
use tritonia_io::formats::text::excerpt;

use crate::athena::card::{Keys, count, integers};
use crate::limits::check_rank;

/// A number, a string or a list of them, as blank-separated text. Integers are often strings.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Words(String);

impl From<Value> for Words {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::String(text) => text,
            Value::Array(items) => {
                items.into_iter().map(|item| Self::from(item).0).collect::<Vec<_>>().join(" ")
            }
            // Tools that rewrite JSON may spell 1 as 1.0.
            other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
        })
    }
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Words {
    fn lengths(&self) -> Result<Vec<usize>> {
        let Some(lengths) = integers(&self.0) else { bail!("{} is no length", excerpt(&self.0)) };
        check_rank(lengths.len()).map(|()| lengths)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document {
    pub producer_name: String,
    pub graph: Graph,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Graph {
    pub node: Vec<JsonNode>,
    #[serde(default)]
    pub initializer: Vec<Initializer>,
    pub input: Vec<Port>,
    pub output: Vec<Port>,
    #[serde(default)]
    pub metadata_props: Vec<Property>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Property {
    pub key: String,
    pub value: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JsonNode {
    pub op_type: String,
    pub name: String,
    #[serde(default)]
    pub input: Vec<String>,
    pub output: Vec<String>,
    #[serde(default)]
    attribute: Vec<Attribute>,
}

#[derive(Debug, Deserialize)]
struct Attribute {
    name: String,
    #[serde(default, alias = "i", alias = "f", alias = "ints", alias = "floats")]
    value: Words,
}

impl JsonNode {
    pub(super) fn attributes(&self) -> Keys {
        let mut keys = Keys::default();
        self.attribute.iter().for_each(|attribute| keys.push(&attribute.name, &attribute.value));
        keys
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Initializer {
    pub name: String,
    dims: Words,
    data_type: Words,
    raw_data: String,
}

impl Initializer {
    /// The declared lengths, and the values as they are stored.
    pub(super) fn contents(&self) -> Result<(Vec<usize>, Vec<f32>)> {
        let dims = self.dims.lengths()?;
        ensure!(self.data_type.0 == "1", "`dataType` must be 1, for float32");
        let bytes = BASE64_STANDARD
            .decode(&self.raw_data)
            .map_err(|cause| tritonia_io::invalid(cause).within("`rawData` is not base64"))?;
        let ((words, odd), given) = (bytes.as_chunks(), bytes.len());
        let fits = odd.is_empty() && given > 0 && words.len() == count(&dims);
        ensure!(fits, "`rawData` has {given} bytes, which do not fill the shape {dims:?}");
        let values: Vec<_> = words.iter().copied().map(f32::from_le_bytes).collect();
        if let Some(position) = values.iter().position(|value| !value.is_finite()) {
            bail!("value {} is {}", position + 1, values[position]);
        }
        Ok((dims, values))
    }
}

/// An input or an output of the graph.
#[derive(Debug, Deserialize)]
pub(super) struct Port {
    pub name: String,
    r#type: Value,
}

impl Port {
    /// The lengths after the first axis, in Fortran's order.
    pub(super) fn lengths(&self) -> Result<Vec<usize>> {
        let Some([_, axes @ ..]) =
            self.r#type["tensorType"]["shape"]["dim"].as_array().map(Vec::as_slice)
        else {
            bail!("its shape is missing");
        };
        let lengths = axes.iter().map(|axis| axis["dimValue"].clone());
        Words::from(lengths.collect::<Value>()).lengths()
    }
}
