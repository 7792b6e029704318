//! Runs kernels on every instruction set and team, with values held as `f64` whatever their type.

use tritonia_kernels::{ElementType, InstructionSet, Kernel};

use crate::harness::{Random, instruction_sets, run_on_every_team};
use crate::scalars::{from_bytes, from_f64, to_bytes, to_f64};

pub const FLOATS: [ElementType; 2] = [ElementType::F32, ElementType::F64];

impl Random {
    /// Small whole numbers, whose sums are exact in any order.
    pub fn whole(&mut self, element: ElementType, len: usize) -> Vec<f64> {
        let (low, count) = if element == ElementType::Bool { (0.0, 2) } else { (-100.0, 201) };
        (0..len).map(|_| low + self.below(count) as f64).collect()
    }

    /// Numbers in `-1..1`, whose sums depend on their order.
    pub fn fractions(&mut self, len: usize) -> Vec<f64> {
        (0..len).map(|_| f64::from(self.below(2_000_000) as f32 / 1e6 - 1.0)).collect()
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The outputs of a kernel, having checked that each instruction set and team gives the same bits.
pub fn run(
    build: impl Fn(InstructionSet) -> Box<dyn Kernel>,
    inputs: &[(ElementType, &[f64])],
    outputs: &[(ElementType, usize)],
) -> Result<Vec<Vec<f64>>, String> {
    let encode =
        |&(element, values): &(_, &[f64])| to_bytes(values.iter().map(|&x| from_f64(element, x)));
    let inputs: Vec<_> = inputs.iter().map(encode).collect();
    let sizes: Vec<_> = outputs.iter().map(|&(element, len)| len * element.size()).collect();
    let mut results =
        instruction_sets().into_iter().map(|isa| run_on_every_team(&*build(isa), &inputs, &sizes));
    let first = results.next().unwrap();
    assert!(results.all(|result| result == first), "instruction sets disagree");
    let arrays = outputs.iter().zip(first?).map(|(output, bytes)| from_bytes(output.0, &bytes));
    Ok(arrays.map(|array| array.into_iter().map(to_f64).collect()).collect())
}

/// [`run`] for one input and one output of the same type.
pub fn apply(
    build: impl Fn(InstructionSet) -> Box<dyn Kernel>,
    element: ElementType,
    input: &[f64],
    len: usize,
) -> Vec<f64> {
    run(build, &[(element, input)], &[(element, len)]).unwrap().remove(0)
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, case: impl std::fmt::Debug) {
    assert_eq!(actual.len(), expected.len(), "{case:?}");
    for (at, (&a, &e)) in actual.iter().zip(expected).enumerate() {
        let close = a == e || (a - e).abs() <= tolerance || (a.is_nan() && e.is_nan());
        assert!(close, "element {at} is {a}, not {e}, in {case:?}");
    }
}
