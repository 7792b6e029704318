//! What NetCDF's attributes say of stored numbers: which are missing, and how they are packed.

use tritonia_core::{DType, Result, Tensor, internal};

use super::{Attribute, Variable};
use crate::formats::binary::{self, Encoding, Layout};

pub(super) struct Packing {
    /// The type of the values, where that is not the stored one.
    pub dtype: Option<DType>,
    missing: Vec<f64>,
    valid: (f64, f64),
    scale: f64,
    offset: f64,
}

/// What the library writes where a program has not. Every byte may be meant, so bytes have none.
fn default_fill(encoding: Encoding) -> Option<f64> {
    Some(match encoding {
        Encoding::Float(4 | 8) => 9.969_209_968_386_869e36,
        Encoding::Signed(2) => -32_767.0,
        Encoding::Signed(4) => -2_147_483_647.0,
        Encoding::Signed(8) => -9_223_372_036_854_775_806.0,
        Encoding::Unsigned(2) => 65_535.0,
        Encoding::Unsigned(4) => 4_294_967_295.0,
        Encoding::Unsigned(8) => 18_446_744_073_709_551_614.0,
        _ => return None,
    })
}

impl Variable {
    /// From now on, reads it as its attributes say.
    pub(super) fn follow_conventions(&mut self) {
        let stored = self.layout.encoding;
        let is_unsigned =
            self.text("_Unsigned").is_some_and(|own| own.eq_ignore_ascii_case("true"));
        if let (Encoding::Signed(size), true) = (stored, is_unsigned) {
            self.layout.encoding = Encoding::Unsigned(size);
        }
        let numbers = |name: &str| match self.attributes.get(name) {
            Some(Attribute::Numbers(numbers, _)) => &numbers[..],
            _ => &[],
        };
        // Writers give these in double precision, or with a sign, whatever the variable has.
        let as_stored = |&number: &f64| match stored {
            Encoding::Float(4) => f64::from(number as f32),
            Encoding::Signed(size) if is_unsigned && number < 0.0 => {
                number + 256f64.powi(size as i32)
            }
            _ => number,
        };
        let default = default_fill(stored).filter(|_| numbers("_FillValue").is_empty());
        let missing = numbers("_FillValue").iter().chain(numbers("missing_value")).chain(&default);
        let end = |position: usize, name| {
            numbers("valid_range").get(position).or(numbers(name).first()).map(as_stored)
        };
        let valid = (end(0, "valid_min"), end(1, "valid_max"));
        let is_packed = ["scale_factor", "add_offset"].iter().any(|own| !numbers(own).is_empty());
        let is_double =
            |name| matches!(self.attributes.get(name), Some(Attribute::Numbers(_, true)));
        let may_be_missing =
            ["_FillValue", "missing_value"].iter().any(|own| !numbers(own).is_empty())
                || valid != (None, None);
        let is_short = stored.size() <= 2 || stored == Encoding::Float(4);
        let is_single = is_short && !is_double("scale_factor") && !is_double("add_offset");
        self.packing = Some(Packing {
            dtype: (is_packed || may_be_missing).then_some(if is_single {
                DType::F32
            } else {
                DType::F64
            }),
            missing: missing.map(as_stored).collect(),
            valid: (valid.0.unwrap_or(f64::NEG_INFINITY), valid.1.unwrap_or(f64::INFINITY)),
            scale: numbers("scale_factor").first().copied().unwrap_or(1.0),
            offset: numbers("add_offset").first().copied().unwrap_or(0.0),
        });
    }
}

impl Packing {
    pub fn unpack(&self, layout: &Layout, bytes: &[u8], dtype: DType) -> Result<Tensor> {
        let mut values = layout.decode(bytes, 0, Some(DType::F64))?;
        let (is_packed, mut is_changed) = ((self.scale, self.offset) != (1.0, 0.0), false);
        for value in bytemuck::cast_slice_mut::<_, f64>(internal::bytes_mut(&mut values)?) {
            if self.missing.contains(value) || *value < self.valid.0 || *value > self.valid.1 {
                (*value, is_changed) = (f64::NAN, true);
            } else if is_packed {
                (*value, is_changed) = (*value * self.scale + self.offset, true);
            }
        }
        match dtype {
            DType::F64 => Ok(values),
            // Large integers do not survive the way through f64.
            _ if !is_changed => layout.decode(bytes, 0, Some(dtype)),
            _ => binary::convert(&values, dtype),
        }
    }
}
