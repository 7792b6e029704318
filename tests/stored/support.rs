//! Reads and edits stored files with the `safetensors` crate alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;
use tritonia::{DType, Tensor};

pub fn of_version(version: u8) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/version_{version}"))
}

pub fn fixture(name: &str) -> PathBuf {
    of_version(1).join(name)
}

/// A safetensors file whose one entry of metadata is JSON, or which has none.
#[derive(Clone)]
pub struct Stored {
    pub tensors: BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>,
    key: String,
    pub document: Value,
}

impl Stored {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let bytes = fs::read(path).unwrap();
        let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
        let entry = header.metadata().iter().flatten().next();
        let (key, document) = entry
            .map(|(key, json)| (key.clone(), serde_json::from_str(json).unwrap()))
            .unwrap_or_default();
        let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter();
        let tensors = tensors
            .map(|(name, view)| (name, (view.dtype(), view.shape().into(), view.data().into())));
        Self { tensors: tensors.collect(), key, document }
    }

    pub fn write(&self, path: impl AsRef<Path>) {
        let views = self.tensors.iter().map(|(name, (dtype, shape, bytes))| {
            (name, TensorView::new(*dtype, shape.clone(), bytes).unwrap())
        });
        let metadata = [(self.key.clone(), self.document.to_string())].into();
        fs::write(path, safetensors::serialize(views, Some(metadata)).unwrap()).unwrap();
    }

    pub fn tensor(&self, name: &str) -> Tensor {
        fn each<T, const N: usize>(bytes: &[u8], read: fn([u8; N]) -> T) -> Vec<T> {
            bytes.as_chunks().0.iter().copied().map(read).collect()
        }
        let (dtype, shape, bytes) = &self.tensors[name];
        match dtype {
            Dtype::F64 => Tensor::new(&each(bytes, f64::from_le_bytes), shape),
            Dtype::F32 => Tensor::new(&each(bytes, f32::from_le_bytes), shape),
            Dtype::I64 => Tensor::new(&each(bytes, i64::from_le_bytes), shape),
            _ => Tensor::new(&each(bytes, |[byte]| byte != 0), shape),
        }
        .unwrap()
    }
}

/// Integers must be equal. Floats may differ by the tolerance, relative to themselves or to 1.
#[track_caller]
pub fn assert_reproduces(found: &Tensor, expected: &Tensor, tolerance: f64, what: &str) {
    assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()), "{what}");
    if found.dtype() == DType::I64 {
        return assert_eq!(found.to_vec::<i64>().ok(), expected.to_vec().ok(), "{what}");
    }
    let values = |tensor: &Tensor| tensor.cast(DType::F64).to_vec::<f64>().unwrap();
    for (a, b) in values(found).into_iter().zip(values(expected)) {
        let close = b.is_finite() && (a - b).abs() <= tolerance * b.abs().max(1.0);
        assert!(close || a == b || a.is_nan() && b.is_nan(), "{what}: found {a}, expected {b}");
    }
}
