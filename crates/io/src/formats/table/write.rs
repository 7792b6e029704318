//! Writing a tensor as a table.

use std::fmt::Debug;
use std::io::Write;

use tritonia_core::{DType, Element, Result, Tensor, internal};

/// Writes a row for each position of the first axis, with the digits that read back exactly.
pub(crate) fn write(file: &mut dyn Write, tensor: &Tensor, separator: char) -> Result<()> {
    match tensor.dtype() {
        DType::F32 => rows::<f32>(file, tensor, separator),
        DType::F64 => rows::<f64>(file, tensor, separator),
        DType::Bool => rows::<bool>(file, tensor, separator),
        _ => rows::<i64>(file, tensor, separator),
    }
}

fn rows<T: Element + Debug>(file: &mut dyn Write, tensor: &Tensor, separator: char) -> Result<()> {
    let width: usize = tensor.shape().iter().skip(1).product();
    for (position, value) in internal::elements::<T>(tensor)?.iter().enumerate() {
        let end = if (position + 1).is_multiple_of(width) { '\n' } else { separator };
        // `Debug` turns to exponents where `Display` would print hundreds of zeros.
        write!(file, "{value:?}{end}")?;
    }
    Ok(())
}
