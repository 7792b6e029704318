//! The inputs that a graph declares.

use std::collections::{HashMap, HashSet};

use tritonia_core::{Result, bail};

use super::tensor;
use crate::Input;
use crate::onnx::proto::{GraphProto, ValueInfoProto};

/// Free axes are traced at multiples of this, which survive several halvings. Different names get
/// different multiples, so that a graph which ties them together is noticed.
const EXAMPLE_LENGTH: usize = 32;

/// Older files also list their `stored` tensors as inputs. Those are dropped from the graph's list.
pub(super) fn inputs(graph: &mut GraphProto, stored: &HashSet<String>) -> Result<Vec<Input>> {
    graph.input.retain(|input| !stored.contains(&input.name));
    let mut examples = HashMap::new();
    let mut declared = |info: &ValueInfoProto| {
        input(info, &mut examples).map_err(|error| error.within(format!("input `{}`", info.name)))
    };
    graph.input.iter().map(&mut declared).collect()
}

fn input(info: &ValueInfoProto, examples: &mut HashMap<String, usize>) -> Result<Input> {
    let Some(declared) = info.r#type.as_ref().and_then(|r#type| r#type.tensor_type.as_ref()) else {
        bail!("only tensors are supported, not sequences, maps or optional values");
    };
    let Some(shape) = &declared.shape else {
        bail!("it declares no shape: give it one, with a name for each free axis");
    };
    let (mut lengths, mut free) = (Vec::new(), Vec::new());
    for (axis, dim) in shape.dim.iter().enumerate() {
        // Some converters write -1, or `?`, for a length of which they know nothing.
        if let Some(length) = dim.dim_value.and_then(|length| usize::try_from(length).ok()) {
            lengths.push(length);
            continue;
        }
        let name = dim.dim_param.clone().filter(|name| !matches!(name.as_str(), "" | "?"));
        let name = name.unwrap_or_else(|| format!("{}_{axis}", info.name));
        let next = EXAMPLE_LENGTH * (examples.len() + 1);
        lengths.push(*examples.entry(name.clone()).or_insert(next));
        free.push((axis, name));
    }
    let fixed = Input::new(&info.name, lengths, tensor::dtype(declared.elem_type.into())?);
    Ok(free.into_iter().fold(fixed, |input, (axis, name)| input.free(axis, name)))
}
