//! Printing tensors.

use std::fmt::{self, Write};

use crate::Tensor;
use crate::scalar::Scalar;
use crate::scalar::{read, to_f64};

/// A tensor with more elements shows only the ends of its long axes.
const MOST_SHOWN_WHOLE: usize = 200;
const SHOWN_AT_EACH_END: usize = 3;
const DEFAULT_DIGITS: usize = 4;

/// The positions shown of each axis, with `None` for those left out.
fn shown_positions(shape: &[usize]) -> Vec<Vec<Option<usize>>> {
    let shorten = shape.iter().product::<usize>() > MOST_SHOWN_WHOLE;
    let positions = |&length: &usize| {
        if !shorten || length <= 2 * SHOWN_AT_EACH_END {
            return (0..length).map(Some).collect();
        }
        let end = (length - SHOWN_AT_EACH_END..length).map(Some);
        (0..SHOWN_AT_EACH_END).map(Some).chain([None]).chain(end).collect()
    };
    shape.iter().map(positions).collect()
}

/// One notation and one width for all, so that columns line up.
fn cells(values: &[Scalar], digits: usize) -> Vec<String> {
    let ordinary = |size: f64| size == 0.0 || !size.is_finite() || (1e-3..1e6).contains(&size);
    let fixed_point = values.iter().all(|&value| ordinary(to_f64(value).abs()));
    let texts = values.iter().map(|&value| match value {
        Scalar::I64(integer) => integer.to_string(),
        Scalar::Bool(flag) => flag.to_string(),
        _ if fixed_point => format!("{:.digits$}", to_f64(value)),
        _ => format!("{:.digits$e}", to_f64(value)),
    });
    let texts: Vec<_> = texts.collect();
    let width = texts.iter().map(String::len).max().unwrap_or(0);
    texts.iter().map(|text| format!("{text:>width$}")).collect()
}

fn write_nested(
    f: &mut fmt::Formatter<'_>,
    axes: &[Vec<Option<usize>>],
    depth: usize,
    cells: &mut impl Iterator<Item = String>,
) -> fmt::Result {
    let Some((positions, inner)) = axes.split_first() else {
        return f.write_str(&cells.next().unwrap_or_default());
    };
    f.write_char('[')?;
    for (i, position) in positions.iter().enumerate() {
        if i > 0 {
            let indent = if inner.is_empty() { 1 } else { depth + 1 };
            write!(f, ",{}{:indent$}", "\n".repeat(inner.len().min(2)), "")?;
        }
        match position {
            Some(_) => write_nested(f, inner, depth + 1, cells)?,
            None => f.write_str("...")?,
        }
    }
    f.write_char(']')
}

/// Shows the values as nested rows. A precision, as in `{:.8}`, sets the digits after the point.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = match self.bytes() {
            Ok(bytes) => bytes,
            Err(_) if self.is_traced() => return write!(f, "traced {}", self.ty),
            Err(error) => return write!(f, "unreadable {}: {error}", self.ty),
        };
        let shape = self.sizes();
        if shape.contains(&0) {
            return f.write_str("[]");
        }
        let axes = shown_positions(&shape);
        let flat = axes.iter().zip(&shape).fold(vec![0], |starts, (positions, length)| {
            let row = |start| positions.iter().flatten().map(move |at| start * length + at);
            starts.into_iter().flat_map(row).collect()
        });
        let values: Vec<_> = flat.iter().map(|&at| read(self.dtype(), bytes, at)).collect();
        let cells = cells(&values, f.precision().unwrap_or(DEFAULT_DIGITS));
        write_nested(f, &axes, 0, &mut cells.into_iter())
    }
}

/// Shows the type and the shape, then the values.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_traced() {
            write!(f, "{}{}", self.ty, if self.rank() > 1 { '\n' } else { ' ' })?;
        }
        fmt::Display::fmt(self, f)
    }
}
