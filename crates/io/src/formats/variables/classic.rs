//! NetCDF 3, with 32-bit or 64-bit offsets or as CDF-5: a header, the fixed variables, and then a
//! record of the others for each time step.

use std::sync::Arc;

use hdf5_reader::storage::DynStorage;
use netcdf_reader::classic::header::{ClassicHeader, parse_header};
use netcdf_reader::{NcAttrValue, NcFormat, NcType, NcVariable};
use tritonia_core::{Result, bail, ensure};

use super::{Attribute, Contents, Variable};
use crate::formats::binary::{Encoding, Layout};
use crate::invalid;

const LONGEST_HEADER: u64 = 64 << 20;

pub(super) fn contents(storage: DynStorage) -> Result<Contents> {
    let header = header(&storage)?;
    let records = || header.variables.iter().filter(|own| is_record(own));
    // Each variable's part of a record is padded to four bytes, unless it is the only one.
    let unit = if records().count() > 1 { 4.0 } else { 1.0 };
    let record: f64 = records().map(|own| (row_bytes(own) / unit).ceil() * unit).sum();
    let size = storage.len() as f64;
    let start = records().map(|own| own.data_offset as f64).fold(size, f64::min);
    let steps = match header.numrecs {
        // The writer could not go back to count them.
        0xffff_ffff | u64::MAX => ((size - start) / record.max(1.0)) as u64,
        steps => steps,
    };
    let entry = |own: &NcVariable| {
        let mut shape: Vec<_> = own.dimensions.iter().map(|axis| axis.size as usize).collect();
        let (row, mut stride) = (row_bytes(own), row_bytes(own));
        if is_record(own) {
            (shape[0], stride) = (steps as usize, record);
        }
        let rows = shape.first().map_or(1.0, |&rows| rows as f64);
        let end = own.data_offset as f64 + (rows - 1.0) * stride + row;
        ensure!(
            rows == 0.0 || end <= size,
            "cut short at byte {size}: variable `{}` would end at byte {end}",
            own.name.escape_debug()
        );
        let variable = variable(&storage, own, shape, [row as usize, stride as usize]);
        Ok((own.name.clone(), variable.map(Arc::new)))
    };
    header.variables.iter().map(entry).collect()
}

fn header(storage: &DynStorage) -> Result<ClassicHeader> {
    let mut length = 16 << 10;
    loop {
        let start = storage.read_range(0, storage.len().min(length) as usize).map_err(invalid)?;
        let format = match start[3] {
            1 => NcFormat::Classic,
            2 => NcFormat::Offset64,
            _ => NcFormat::Cdf5,
        };
        match parse_header(&start, format) {
            Ok(header) => return Ok(header),
            Err(_) if length < storage.len().min(LONGEST_HEADER) => length *= 8,
            Err(cause) => {
                let size = storage.len();
                let fault = format!("the header is damaged, or cut short at byte {size}");
                return Err(invalid(cause).within(fault));
            }
        }
    }
}

fn is_record(variable: &NcVariable) -> bool {
    variable.dimensions.first().is_some_and(|axis| axis.is_unlimited)
}

/// The bytes at one position of the first axis. A damaged header would overflow an integer.
fn row_bytes(variable: &NcVariable) -> f64 {
    let element = variable.dtype.size().unwrap_or(0) as f64;
    variable.dimensions.iter().skip(1).fold(element, |bytes, axis| bytes * axis.size as f64)
}

fn variable(
    storage: &DynStorage,
    own: &NcVariable,
    shape: Vec<usize>,
    [row, stride]: [usize; 2],
) -> Result<Variable> {
    let size = own.dtype.size().map_err(invalid)?;
    let encoding = match own.dtype {
        NcType::Byte | NcType::Short | NcType::Int | NcType::Int64 => Encoding::Signed(size),
        NcType::UByte | NcType::UShort | NcType::UInt | NcType::UInt64 => Encoding::Unsigned(size),
        NcType::Float | NcType::Double => Encoding::Float(size),
        _ => bail!("it holds text, not numbers"),
    };
    let (bytes, start) = (Arc::clone(storage), own.data_offset);
    let fetch = move |rows: std::ops::Range<usize>| {
        let together = if row == stride { rows.len() } else { 1 };
        let mut all = Vec::with_capacity(rows.len() * row);
        for first in rows.step_by(together) {
            let part = bytes.read_range(start + (first * stride) as u64, together * row);
            all.extend_from_slice(&part.map_err(invalid)?);
        }
        Ok(all)
    };
    let layout = Layout { encoding, big_endian: true, fortran_order: false, shape };
    let mut variable = Variable::new(&own.name, layout, storage.len(), Box::new(fetch))?;
    variable.axes = own.dimensions.iter().map(|axis| axis.name.clone()).collect();
    variable.grows = is_record(own);
    for attribute in &own.attributes {
        let (value, is_double) =
            (&attribute.value, matches!(attribute.value, NcAttrValue::Doubles(_)));
        let numbers = || value.as_f64_vec().map(|numbers| Attribute::Numbers(numbers, is_double));
        let known = value.as_string().map(Attribute::Text).or_else(numbers);
        variable.attributes.extend(known.map(|value| (attribute.name.clone(), value)));
    }
    variable.follow_conventions();
    Ok(variable)
}
