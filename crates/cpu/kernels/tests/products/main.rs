//! Matrix products and convolutions against naive loops.

mod conv;
mod matmul;

use std::sync::LazyLock;

use tritonia_kernels::simd::Float;
use tritonia_kernels::{Binary, ElementType, InstructionSet, Kernel, Pool};

static POOLS: LazyLock<[Pool; 3]> = LazyLock::new(|| [1, 2, 5].map(Pool::new));

/// A seeded stream of choices.
struct Random {
    seed: i64,
    drawn: i64,
}

impl Random {
    fn new(seed: i64) -> Self {
        Self { seed, drawn: 0 }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.drawn += 1;
        Binary::random_bits(self.seed, self.drawn) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Small whole numbers, whose sums of products are exact in any order.
    fn integers(&mut self, len: usize) -> Vec<f64> {
        (0..len).map(|_| self.below(9) as f64 - 4.0).collect()
    }
}

type Build<'a> = &'a dyn Fn(InstructionSet, ElementType) -> Box<dyn Kernel>;

/// Runs a kernel with NaN in its output and scratch, and checks that it stays within both.
fn run<T: Float>(kernel: &dyn Kernel, inputs: &[Vec<f64>], len: usize, pool: &Pool) -> Vec<f64> {
    const MARGIN: usize = 64;
    let convert = |input: &Vec<f64>| input.iter().map(|&value| T::from_f64(value)).collect();
    let inputs: Vec<Vec<T>> = inputs.iter().map(convert).collect();
    let inputs: Vec<&[u8]> = inputs.iter().map(|input| bytemuck::cast_slice(input)).collect();
    let mut output = vec![T::from_f64(f64::NAN); len + 2 * MARGIN];
    let bytes = kernel.scratch_bytes(pool.team().threads());
    let mut scratch = vec![u8::MAX; bytes + 2 * MARGIN];
    let start = scratch.as_ptr().align_offset(64);
    let outputs = &mut [bytemuck::cast_slice_mut(&mut output[MARGIN..][..len])];
    kernel.run(&inputs, outputs, &mut scratch[start..][..bytes], pool.team()).unwrap();

    assert!(scratch[..start].iter().chain(&scratch[start + bytes..]).all(|&byte| byte == u8::MAX));
    let mut output: Vec<f64> = output.into_iter().map(T::to_f64).collect();
    let result = output.drain(MARGIN..MARGIN + len).collect();
    assert!(output.iter().all(|margin| margin.is_nan()));
    result
}

/// Checks every instruction set and type on whole numbers, and that rounding is the same for any team.
fn check(build: Build<'_>, inputs: &[Vec<f64>], expected: &[f64], case: &dyn std::fmt::Debug) {
    let sevenths = |input: &Vec<f64>| input.iter().map(|value| value / 7.0).collect();
    let (inexact, len): (Vec<_>, _) = (inputs.iter().map(sevenths).collect(), expected.len());
    for isa in InstructionSet::available() {
        let (single, double) = (build(isa, ElementType::F32), build(isa, ElementType::F64));
        assert!(run::<f32>(&*single, inputs, len, &POOLS[0]) == expected, "{isa:?} {case:?}");
        assert!(run::<f64>(&*double, inputs, len, &POOLS[1]) == expected, "{isa:?} {case:?}");
        let [one, two, five] =
            POOLS.each_ref().map(|pool| run::<f32>(&*single, &inexact, len, pool));
        assert!(one == two && one == five, "threads change the bits: {isa:?} {case:?}");
    }
}

/// Every index of an array, in row-major order.
fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |heads, &length| {
        let extend = |head: Vec<usize>| (0..length).map(move |last| [&head[..], &[last]].concat());
        heads.into_iter().flat_map(extend).collect()
    })
}
