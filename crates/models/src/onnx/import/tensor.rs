//! ONNX's element types and stored tensors.

use half::{bf16, f16};
use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{DType, Element, Error, Result, Tensor, bail, ensure};

use crate::limits::check_rank;
use crate::onnx::proto::{DataType, TensorProto};

/// The type that holds ONNX's type of this number. Narrow types are widened.
pub(super) fn dtype(code: i64) -> Result<DType> {
    use DataType::*;
    Ok(match data_type(code)? {
        Float | Float16 | Bfloat16 => DType::F32,
        Double => DType::F64,
        Int8 | Int16 | Int32 | Int64 | Uint8 | Uint16 | Uint32 | Uint64 => DType::I64,
        Bool => DType::Bool,
        other @ (Undefined | String | Complex64 | Complex128) => {
            bail!("the element type {other:?} is not supported")
        }
    })
}

pub(super) fn data_type(code: i64) -> Result<DataType> {
    let known = i32::try_from(code).ok().and_then(|code| DataType::try_from(code).ok());
    known.ok_or_else(|| match code {
        17.. => Error::new(format!("element type {code}, of 8 bits or fewer, is not supported")),
        _ => Error::new(format!("{code} is not an element type")),
    })
}

/// How many bytes the elements take in a file, by the tensor's type and shape.
pub(super) fn byte_count(proto: &TensorProto) -> Result<u64> {
    use DataType::*;
    dtype(proto.data_type.into())?;
    let size: u64 = match proto.data_type() {
        Double | Int64 | Uint64 => 8,
        Float | Int32 | Uint32 => 4,
        Float16 | Bfloat16 | Int16 | Uint16 => 2,
        _ => 1,
    };
    let count = proto.dims.iter().try_fold(size, |size, &n| size.checked_mul(n.try_into().ok()?));
    count.ok_or_else(|| Error::new(format!("no tensor has the shape {:?}", proto.dims)))
}

pub(super) fn decode(proto: &TensorProto) -> Result<Tensor> {
    let tensor = elements(proto).map(with_fixed_shape);
    tensor.map_err(|error| error.within(format!("tensor `{}`", proto.name)))
}

fn elements(proto: &TensorProto) -> Result<Tensor> {
    use DataType::*;
    ensure!(proto.data_location == 0, "its external data has not been read");
    dtype(proto.data_type.into())?;
    check_rank(proto.dims.len())?;
    let narrow = || proto.int32_data.iter().map(|&value| i64::from(value));
    let bits = || proto.int32_data.iter().map(|&value| value as u16);
    let unsigned = || proto.uint64_data.iter().map(|&value| saturated(value));
    match proto.data_type() {
        Float => stored(proto, f32::from_le_bytes, proto.float_data.iter().copied()),
        Double => stored(proto, f64::from_le_bytes, proto.double_data.iter().copied()),
        Float16 => {
            let listed = bits().map(|bits| f16::from_bits(bits).to_f32());
            stored(proto, |bytes| f16::from_le_bytes(bytes).to_f32(), listed)
        }
        Bfloat16 => {
            let listed = bits().map(|bits| bf16::from_bits(bits).to_f32());
            stored(proto, |bytes| bf16::from_le_bytes(bytes).to_f32(), listed)
        }
        Int64 => stored(proto, i64::from_le_bytes, proto.int64_data.iter().copied()),
        Int32 => stored(proto, |bytes| i32::from_le_bytes(bytes).into(), narrow()),
        Int16 => stored(proto, |bytes| i16::from_le_bytes(bytes).into(), narrow()),
        Int8 => stored(proto, |bytes| i8::from_le_bytes(bytes).into(), narrow()),
        Uint64 => stored(proto, |bytes| saturated(u64::from_le_bytes(bytes)), unsigned()),
        Uint32 => stored(proto, |bytes| u32::from_le_bytes(bytes).into(), unsigned()),
        Uint16 => stored(proto, |bytes| u16::from_le_bytes(bytes).into(), narrow()),
        Uint8 => stored(proto, |[byte]| byte.into(), narrow()),
        _ => stored(proto, |[byte]| byte != 0, narrow().map(|value| value != 0)),
    }
}

fn saturated(value: u64) -> i64 {
    i64::try_from(value).unwrap_or(i64::MAX)
}

/// From the raw bytes if there are any, else from the list. Only what the file holds is allocated.
fn stored<T: Element, const SIZE: usize>(
    proto: &TensorProto,
    from_bytes: impl Fn([u8; SIZE]) -> T,
    listed: impl Iterator<Item = T>,
) -> Result<Tensor> {
    let Ok(shape) = proto.dims.iter().map(|&n| usize::try_from(n)).collect::<Result<Vec<_>, _>>()
    else {
        bail!("the shape {:?} has a negative length", proto.dims);
    };
    let values: Vec<T> = match proto.raw_data.as_deref().filter(|raw| !raw.is_empty()) {
        Some(raw) => {
            let (whole, rest) = raw.as_chunks::<SIZE>();
            ensure!(rest.is_empty(), "{} bytes are not whole elements of {SIZE}", raw.len());
            whole.iter().map(|&bytes| from_bytes(bytes)).collect()
        }
        None => listed.collect(),
    };
    Tensor::new(&values, shape)
}
