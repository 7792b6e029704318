//! Writes NetCDF 3, which every reader of NetCDF opens.

use std::collections::BTreeMap;
use std::io::Write;

use netcdf_writer::{NcAttrValue, NcFileBuilder, NcWriteOptions};
use tritonia_core::{DType, Result, Tensor, bail, ensure, internal};

use crate::formats::binary;
use crate::invalid;

/// An array as a variable to write.
#[derive(Clone, Debug)]
pub struct Labelled {
    /// What NetCDF does not allow in it becomes `_`.
    pub name: String,
    /// The name of each axis. Axes of one name have one length.
    pub axes: Vec<String>,
    /// Such as `units`.
    pub attributes: Vec<(String, String)>,
    /// NaN is written as the fill value.
    pub values: Tensor,
}

impl Labelled {
    /// With axes that are named after the array and their position, and no attributes.
    pub fn plain(name: &str, values: Tensor) -> Self {
        let axes = (0..values.rank()).map(|axis| format!("{name}_axis_{axis}")).collect();
        Self { name: name.into(), axes, attributes: Vec::new(), values }
    }
}

fn allowed(name: &str) -> String {
    let is_allowed = |at, c: char| c.is_alphanumeric() || at > 0 && ".-+@".contains(c);
    name.char_indices().map(|(at, c)| if is_allowed(at, c) { c } else { '_' }).collect()
}

/// Writes these variables in their order.
pub fn write_netcdf(file: &mut dyn Write, variables: &[Labelled]) -> Result<()> {
    let (mut builder, mut known) = (NcFileBuilder::new(), BTreeMap::new());
    for Labelled { name, axes, attributes, values } in variables {
        let mut dimensions = Vec::new();
        for (axis, length) in axes.iter().map(|own| allowed(own)).zip(values.shape()) {
            ensure!(length > 0, "`{name}` is empty, which NetCDF 3 cannot hold");
            if !known.contains_key(&axis) {
                let id = builder.add_dimension(&axis, length as u64).map_err(invalid)?;
                known.insert(axis.clone(), (id, length));
            }
            match known[&axis] {
                (id, own) if own == length => dimensions.push(id),
                (_, own) => bail!("the axis `{axis}` has the lengths {own} and {length}"),
            }
        }
        macro_rules! add {
            ($type:ty, $values:expr, $fill:expr) => {{
                let id =
                    builder.add_variable::<$type>(allowed(name), &dimensions).map_err(invalid)?;
                let elements = internal::elements::<$type>($values)?;
                if elements.iter().any(|value| value.is_nan()) {
                    let fill = $fill(vec![<$type>::NAN]);
                    builder.add_variable_attribute(id, "_FillValue", fill).map_err(invalid)?;
                }
                builder.write_variable(id, elements).map_err(invalid)?;
                id
            }};
        }
        let id = match values.dtype() {
            DType::F32 => add!(f32, values, NcAttrValue::Floats),
            DType::F64 => add!(f64, values, NcAttrValue::Doubles),
            // NetCDF 3 has no integers of 64 bits.
            _ => {
                let values = binary::convert(values, DType::F64)?;
                add!(f64, &values, NcAttrValue::Doubles)
            }
        };
        for (key, text) in attributes {
            let text = NcAttrValue::Chars(text.clone());
            builder.add_variable_attribute(id, allowed(key), text).map_err(invalid)?;
        }
    }
    builder.write(file, NcWriteOptions::default()).map(drop).map_err(invalid)
}
