//! A sparse product, term by term.

use super::array::Array;
use crate::Result;
use crate::backend::index_error;
use crate::graph::{Binary, SparseProduct};
use crate::scalar::{self, Scalar};

/// `out` holds zeros.
pub(super) fn product(spec: &SparseProduct, x: &[&Array], mut out: Array) -> Result<Array> {
    let (factors, targets) = spec.split(x);
    let items = factors[0].1.unwrap_or(factors[0].0).shape[0];
    let channels = factors.iter().find_map(|(factor, _)| factor.shape.get(2).copied());
    let rows = |indices: Option<&&Array>, length: usize| -> Result<Vec<usize>> {
        let Some(indices) = indices else { return Ok((0..items).collect()) };
        let row = |&index: &Scalar| match scalar::to_i64(index) {
            index if (0..length as i64).contains(&index) => Ok(index as usize),
            index => Err(index_error(index, length)),
        };
        indices.values.iter().map(row).collect()
    };
    let sources = factors.iter().map(|(factor, indices)| rows(*indices, factor.shape[0]));
    let (sources, targets) = (sources.collect::<Result<Vec<_>>>()?, rows(targets, out.shape[0])?);
    for (item, &target) in targets.iter().enumerate() {
        for (places, coefficient) in spec.terms.iter() {
            for channel in 0..channels.unwrap_or(1) {
                let mut value = scalar::cast(Scalar::F64(coefficient), out.dtype);
                for (((factor, _), rows), &place) in factors.iter().zip(&sources).zip(&places[1..])
                {
                    let index = [rows[item], place as usize, channel];
                    value = scalar::binary(Binary::Mul, value, factor.get(&index));
                }
                out.combine(&[target, places[0] as usize, channel], Binary::Add, value);
            }
        }
    }
    Ok(out)
}
