//! Writing tensors as a table.

use std::fmt::Debug;
use std::io::Write;

use tritonia_core::{DType, Element, Result, Tensor, internal};

use crate::formats::column_names::as_text;
use crate::invalid;

/// Writes a row for each position of the first axis, with the digits that read back exactly.
pub(crate) fn write(file: &mut dyn Write, tensor: &Tensor, separator: char) -> Result<()> {
    write_labelled(file, &[], &[], std::slice::from_ref(tensor), separator)
}

/// The same for `arrays` side by side, below any `names` and after any columns of `labels`.
pub(crate) fn write_labelled(
    file: &mut dyn Write,
    names: &[String],
    labels: &[Vec<String>],
    arrays: &[Tensor],
    separator: char,
) -> Result<()> {
    let quoted = |cells: &mut dyn Iterator<Item = String>| {
        let mut line = csv::WriterBuilder::new().delimiter(separator as u8).from_writer(Vec::new());
        line.write_record(cells).map_err(invalid)?;
        line.into_inner().map_err(invalid)
    };
    // A label may be a negative number.
    let label = |own: &String| if own.parse::<f64>().is_ok() { own.clone() } else { as_text(own) };
    if !names.is_empty() {
        file.write_all(&quoted(&mut names.iter().map(|name| as_text(name)))?)?;
    }
    let width = |array: &Tensor| array.shape().iter().skip(1).product::<usize>();
    let arrays: Vec<_> =
        arrays.iter().map(|own| (own, width(own))).filter(|own| own.1 > 0).collect();
    let rows = arrays.first().map_or(0, |(first, _)| first.shape().first().copied().unwrap_or(1));
    for row in 0..rows {
        if !labels.is_empty() {
            let line = quoted(&mut labels.iter().map(|column| label(&column[row])))?;
            file.write_all(&line[..line.len() - 1])?;
            write!(file, "{separator}")?;
        }
        for (position, &(array, width)) in arrays.iter().enumerate() {
            let ends = [separator, if position + 1 == arrays.len() { '\n' } else { separator }];
            match array.dtype() {
                DType::F32 => cells::<f32>(file, array, row, width, ends),
                DType::F64 => cells::<f64>(file, array, row, width, ends),
                DType::Bool => cells::<bool>(file, array, row, width, ends),
                _ => cells::<i64>(file, array, row, width, ends),
            }?;
        }
    }
    Ok(())
}

fn cells<T: Element + Debug>(
    file: &mut dyn Write,
    array: &Tensor,
    row: usize,
    width: usize,
    [separator, last]: [char; 2],
) -> Result<()> {
    for (position, value) in
        internal::elements::<T>(array)?[row * width..][..width].iter().enumerate()
    {
        let end = if position + 1 == width { last } else { separator };
        // `Debug` turns to exponents where `Display` would print hundreds of zeros.
        write!(file, "{value:?}{end}")?;
    }
    Ok(())
}
