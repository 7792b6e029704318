//! Random data, and a way to run a kernel on it.

use std::sync::LazyLock;

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use tritonia_kernels::{Binary, ElementType, Kernel, Pool, Scalar};

pub const TYPES: [ElementType; 4] =
    [ElementType::F32, ElementType::F64, ElementType::I64, ElementType::Bool];

pub struct Random {
    key: i64,
    counter: i64,
}

impl Random {
    pub fn new(key: i64) -> Self {
        Self { key, counter: 0 }
    }

    pub fn bits(&mut self) -> u64 {
        self.counter += 1;
        Binary::random_bits(self.key, self.counter) as u64
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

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

/// Aligned bytes, between guards that show stray writes.
struct Buffer {
    words: Vec<u64>,
    start: usize,
    len: usize,
}

const UNWRITTEN: u8 = 0xa5;

impl Buffer {
    fn new(len: usize) -> Self {
        let words = vec![u64::from_ne_bytes([UNWRITTEN; 8]); len / 8 + 32];
        Self { start: 64 + words.as_ptr().cast::<u8>().align_offset(64), words, len }
    }

    fn of(values: &[Scalar]) -> Self {
        let mut bytes = Vec::new();
        for value in values {
            match *value {
                Scalar::F32(value) => bytes.extend(value.to_ne_bytes()),
                Scalar::F64(value) => bytes.extend(value.to_ne_bytes()),
                Scalar::I64(value) => bytes.extend(value.to_ne_bytes()),
                Scalar::Bool(value) => bytes.push(value.into()),
            }
        }
        let mut buffer = Self::new(bytes.len());
        buffer.bytes_mut().copy_from_slice(&bytes);
        buffer
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut cast_slice_mut(&mut self.words)[self.start..][..self.len]
    }

    fn bytes(&self) -> &[u8] {
        &cast_slice(&self.words)[self.start..][..self.len]
    }

    fn assert_guards_hold(&self) {
        let all: &[u8] = cast_slice(&self.words);
        let mut guards = all[..self.start].iter().chain(&all[self.start + self.len..]);
        assert!(guards.all(|&byte| byte == UNWRITTEN), "a kernel wrote outside a buffer");
    }

    fn scalars(&self, element: ElementType) -> Vec<Scalar> {
        let scalar = |bytes| match element {
            ElementType::F32 => Scalar::F32(pod_read_unaligned(bytes)),
            ElementType::F64 => Scalar::F64(pod_read_unaligned(bytes)),
            ElementType::I64 => Scalar::I64(pod_read_unaligned(bytes)),
            ElementType::Bool => Scalar::Bool(bytemuck::checked::pod_read_unaligned(bytes)),
        };
        self.bytes().chunks(element.size()).map(scalar).collect()
    }
}

/// The outputs, of the given types and one length, which must be the same on 1, 2 and 5 threads.
pub fn run(
    kernel: &dyn Kernel,
    inputs: &[Vec<Scalar>],
    outputs: &[ElementType],
    len: usize,
) -> Vec<Vec<Scalar>> {
    static POOLS: LazyLock<[Pool; 3]> = LazyLock::new(|| [1, 2, 5].map(Pool::new));
    let inputs: Vec<Buffer> = inputs.iter().map(|values| Buffer::of(values)).collect();
    let inputs: Vec<&[u8]> = inputs.iter().map(Buffer::bytes).collect();
    let [serial, threaded @ ..] = POOLS.each_ref().map(|pool| {
        let mut buffers: Vec<_> = outputs.iter().map(|ty| Buffer::new(len * ty.size())).collect();
        let mut scratch = Buffer::new(kernel.scratch_bytes(pool.team().threads()));
        let mut bytes: Vec<_> = buffers.iter_mut().map(Buffer::bytes_mut).collect();
        kernel.run(&inputs, &mut bytes, scratch.bytes_mut(), pool.team()).unwrap();
        buffers.iter().chain([&scratch]).for_each(Buffer::assert_guards_hold);
        buffers
    });
    let scalars = |buffers: &[Buffer]| -> Vec<_> {
        buffers.iter().zip(outputs).map(|(buffer, &element)| buffer.scalars(element)).collect()
    };
    let serial = scalars(&serial);
    for (first, other) in threaded.iter().flat_map(|buffers| serial.iter().zip(scalars(buffers))) {
        assert_same(&other, first, "on more threads");
    }
    serial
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

/// The index along each axis of a flat position.
pub fn indices(shape: &[usize], mut position: usize) -> Vec<usize> {
    let mut indices = shape.to_vec();
    for index in indices.iter_mut().rev() {
        (*index, position) = (position % *index, position / *index);
    }
    indices
}
