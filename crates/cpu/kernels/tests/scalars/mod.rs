//! Elements of any type: as `f64`, and as the bytes that kernels take.

use bytemuck::pod_read_unaligned;
use tritonia_kernels::{ElementType, Scalar};

pub const TYPES: [ElementType; 4] =
    [ElementType::F32, ElementType::F64, ElementType::I64, ElementType::Bool];

pub fn to_f64(value: Scalar) -> f64 {
    match value {
        Scalar::F32(value) => value.into(),
        Scalar::F64(value) => value,
        Scalar::I64(value) => value as f64,
        Scalar::Bool(value) => value.into(),
    }
}

pub fn from_f64(element: ElementType, value: f64) -> Scalar {
    match element {
        ElementType::F32 => Scalar::F32(value as f32),
        ElementType::F64 => Scalar::F64(value),
        ElementType::I64 => Scalar::I64(value as i64),
        ElementType::Bool => Scalar::Bool(value != 0.0),
    }
}

pub fn to_bytes(values: impl Iterator<Item = Scalar>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        match value {
            Scalar::F32(value) => bytes.extend(value.to_ne_bytes()),
            Scalar::F64(value) => bytes.extend(value.to_ne_bytes()),
            Scalar::I64(value) => bytes.extend(value.to_ne_bytes()),
            Scalar::Bool(value) => bytes.push(value.into()),
        }
    }
    bytes
}

pub fn from_bytes(element: ElementType, bytes: &[u8]) -> Vec<Scalar> {
    let scalar = |bytes| match element {
        ElementType::F32 => Scalar::F32(pod_read_unaligned(bytes)),
        ElementType::F64 => Scalar::F64(pod_read_unaligned(bytes)),
        ElementType::I64 => Scalar::I64(pod_read_unaligned(bytes)),
        ElementType::Bool => Scalar::Bool(bytemuck::checked::pod_read_unaligned(bytes)),
    };
    bytes.chunks(element.size()).map(scalar).collect()
}
