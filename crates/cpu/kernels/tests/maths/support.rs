//! Arrays of any type as lists of scalars: random ones, and the results of a kernel.

use tritonia_kernels::{ElementType, Kernel, Scalar};

use crate::harness::{Random, run_on_every_team};
use crate::scalars::{from_bytes, to_bytes};

impl Random {
    /// A small multiple of a quarter, so that sums are exact and ties are common.
    pub fn scalar(&mut self, element: ElementType) -> Scalar {
        let count = self.below(33) as i64 - 16;
        match element {
            ElementType::F32 => Scalar::F32(count as f32 / 4.0),
            ElementType::F64 => Scalar::F64(count as f64 / 4.0),
            ElementType::I64 => Scalar::I64(count),
            ElementType::Bool => Scalar::Bool(count > 0),
        }
    }

    pub fn scalars(&mut self, element: ElementType, len: usize) -> Vec<Scalar> {
        (0..len).map(|_| self.scalar(element)).collect()
    }
}

/// The outputs, of the given types and one length.
pub fn run(
    kernel: &dyn Kernel,
    inputs: &[Vec<Scalar>],
    outputs: &[ElementType],
    len: usize,
) -> Vec<Vec<Scalar>> {
    let inputs: Vec<_> = inputs.iter().map(|values| to_bytes(values.iter().copied())).collect();
    let sizes: Vec<_> = outputs.iter().map(|element| len * element.size()).collect();
    let results = run_on_every_team(kernel, &inputs, &sizes).unwrap();
    outputs.iter().zip(results).map(|(&element, bytes)| from_bytes(element, &bytes)).collect()
}

/// Checks that the bits are the same, except that any NaN will do for another.
#[track_caller]
pub fn assert_same(actual: &[Scalar], expected: &[Scalar], context: &str) {
    let same_floats = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    assert_eq!(actual.len(), expected.len(), "{context}");
    for (at, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        let same = match (actual, expected) {
            (Scalar::F32(a), Scalar::F32(b)) => same_floats(a.into(), b.into()),
            (Scalar::F64(a), Scalar::F64(b)) => same_floats(a, b),
            _ => actual == expected,
        };
        assert!(same, "{actual:?} is not {expected:?} at {at}: {context}");
    }
}
