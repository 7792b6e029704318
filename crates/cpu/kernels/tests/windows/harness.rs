//! Runs kernels on every instruction set and team, with values held as `f64` whatever their type.

use std::sync::LazyLock;

use bytemuck::{cast_slice, cast_slice_mut};
use tritonia_kernels::{Binary, ElementType, InstructionSet, Kernel, Pool};

pub const FLOATS: [ElementType; 2] = [ElementType::F32, ElementType::F64];
pub const ELEMENTS: [ElementType; 4] =
    [ElementType::F32, ElementType::F64, ElementType::I64, ElementType::Bool];

pub struct Random(pub i64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 += 1;
        (Binary::random_bits(7, self.0) as u64 % limit as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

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

/// Every index of a shape, in row-major order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |mut flat: usize| {
        let mut index = vec![0; shape.len()];
        for (at, len) in index.iter_mut().zip(shape).rev() {
            (*at, flat) = (flat % len, flat / len);
        }
        index
    })
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[derive(Clone, PartialEq)]
struct Buffer {
    words: Vec<u64>,
    element: ElementType,
    len: usize,
}

impl Buffer {
    /// Holds NaNs, so that an element that is not written shows.
    fn dirty(element: ElementType, len: usize) -> Self {
        Self { words: vec![u64::MAX; (len * element.size()).div_ceil(8)], element, len }
    }

    fn new(element: ElementType, values: &[f64]) -> Self {
        let mut buffer = Self::dirty(element, values.len());
        for (at, &value) in values.iter().enumerate() {
            match element {
                ElementType::F32 => cast_slice_mut(&mut buffer.words)[at] = value as f32,
                ElementType::F64 => cast_slice_mut(&mut buffer.words)[at] = value,
                ElementType::I64 => cast_slice_mut(&mut buffer.words)[at] = value as i64,
                ElementType::Bool => cast_slice_mut(&mut buffer.words)[at] = value as u8,
            }
        }
        buffer
    }

    fn values(&self) -> Vec<f64> {
        let value = |at: usize| match self.element {
            ElementType::F32 => cast_slice::<_, f32>(&self.words)[at].into(),
            ElementType::F64 => cast_slice::<_, f64>(&self.words)[at],
            ElementType::I64 => cast_slice::<_, i64>(&self.words)[at] as f64,
            ElementType::Bool => cast_slice::<_, u8>(&self.words)[at].into(),
        };
        (0..self.len).map(value).collect()
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut cast_slice_mut(&mut self.words)[..self.len * self.element.size()]
    }
}

/// The outputs of a kernel, having checked that each instruction set and team gives the same bits.
pub fn run(
    build: impl Fn(InstructionSet) -> Box<dyn Kernel>,
    inputs: &[(ElementType, &[f64])],
    outputs: &[(ElementType, usize)],
) -> Result<Vec<Vec<f64>>, String> {
    static POOLS: LazyLock<[Pool; 3]> = LazyLock::new(|| [1, 2, 5].map(Pool::new));
    let mut inputs: Vec<_> =
        inputs.iter().map(|&(element, values)| Buffer::new(element, values)).collect();
    let inputs: Vec<_> = inputs.iter_mut().map(|buffer| &*buffer.bytes()).collect();
    let mut results = Vec::new();
    for kernel in InstructionSet::available().into_iter().map(build) {
        for team in POOLS.iter().map(Pool::team) {
            let mut buffers: Vec<_> =
                outputs.iter().map(|&(element, len)| Buffer::dirty(element, len)).collect();
            let mut outputs: Vec<_> = buffers.iter_mut().map(Buffer::bytes).collect();
            let len = kernel.scratch_bytes(team.threads());
            let mut scratch = vec![u8::MAX; len + 64];
            let start = scratch.as_ptr().align_offset(64);
            let result = kernel.run(&inputs, &mut outputs, &mut scratch[start..start + len], team);
            results.push(result.map(|()| buffers).map_err(|fault| format!("{fault:?}")));
        }
    }
    assert!(
        results.iter().all(|result| *result == results[0]),
        "instruction sets or teams disagree"
    );
    results.swap_remove(0).map(|buffers| buffers.iter().map(Buffer::values).collect())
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
