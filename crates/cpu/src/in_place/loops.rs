//! Loops that go over their arrays once, in order, and are left for the compiler to vectorise.

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use tritonia_ir::DType;
use tritonia_kernels::InstructionSet;

/// The constants of Adam, whose update has a loop of its own. A fused loop reads its arrays in
/// bursts between its roots and divisions, and so takes three times as long.
#[derive(Clone, Copy, Debug)]
pub struct AdamLoop {
    /// What the sums of the gradients and of their squares keep at each step.
    pub betas: (f64, f64),
    /// A smaller sum of gradients becomes 0.
    pub negligible: f64,
    /// What is added to each square.
    pub floor: f64,
}

/// A type of float, and the instructions to use on it.
#[derive(Clone, Copy)]
pub(super) struct Loops {
    dtype: DType,
    vectors: Vectors,
}

#[derive(Clone, Copy)]
enum Vectors {
    /// Those that every processor of the architecture has.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
}

macro_rules! loops_of {
    ($module:ident, $float:ty, $bits:ty) => {
        mod $module {
            use bytemuck::{cast_slice, cast_slice_mut};

            /// As integers, magnitudes keep their order, and NaN is the largest.
            #[inline(always)]
            pub fn bounds<'a>(arrays: impl Iterator<Item = &'a [u8]>) -> [f64; 2] {
                const SIGN: $bits = !(<$bits>::MAX >> 1);
                let (mut largest, mut signs) = (0, 0);
                for array in arrays {
                    for &bits in cast_slice::<u8, $bits>(array) {
                        (largest, signs) = ((bits & !SIGN).max(largest), signs | bits);
                    }
                }
                let largest = <$float>::from_bits(largest) as f64;
                [if signs & SIGN == 0 { 0.0 } else { -largest }, largest]
            }

            #[inline(always)]
            pub fn adam(fuses: bool, numbers: [f64; 7], changing: [&mut [u8]; 3], read: &[u8]) {
                let [first, second, negligible, floor, rate, epsilon, kept] =
                    numbers.map(|x| x as $float);
                let [weights, sums, squares] = changing.map(cast_slice_mut::<u8, $float>);
                let mul_add = |a: $float, b, c| if fuses { a.mul_add(b, c) } else { a * b + c };
                let (gradients, state) =
                    (cast_slice::<u8, $float>(read), sums.iter_mut().zip(squares));
                for ((weight, &gradient), (sum, squares)) in
                    weights.iter_mut().zip(gradients).zip(state)
                {
                    let new_sum = mul_add(*sum, first, gradient);
                    let new_sum = if new_sum.abs() < negligible { 0.0 } else { new_sum };
                    let new_squares = mul_add(*squares, second, mul_add(gradient, gradient, floor));
                    let change = new_sum * rate / (new_squares.sqrt() + epsilon);
                    (*weight, *sum, *squares) =
                        (mul_add(*weight, kept, -change), new_sum, new_squares);
                }
            }
        }
    };
}

loops_of!(single, f32, u32);
loops_of!(double, f64, u64);

impl Loops {
    pub fn new(isa: InstructionSet, dtype: DType) -> Self {
        let vectors = match isa.name() {
            #[cfg(target_arch = "x86_64")]
            "avx2" => V3::try_new().map(Vectors::Avx2),
            #[cfg(target_arch = "x86_64")]
            "avx512" => V4::try_new().map(Vectors::Avx512),
            _ => None,
        };
        Self { dtype, vectors: vectors.unwrap_or(Vectors::Baseline) }
    }

    /// Compiles `body` for the vectors, and tells it whether they have a fused multiply-add.
    #[inline(always)]
    fn vectorised<T>(self, body: impl FnOnce(bool) -> T) -> T {
        match self.vectors {
            Vectors::Baseline => body(cfg!(target_arch = "aarch64")),
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx2(set) => set.vectorize(
                #[inline(always)]
                || body(true),
            ),
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx512(set) => set.vectorize(
                #[inline(always)]
                || body(true),
            ),
        }
    }

    /// Two numbers that all elements lie between. The upper is not finite if an element is not.
    pub fn bounds<'a>(self, arrays: impl Iterator<Item = &'a [u8]>) -> [f64; 2] {
        self.vectorised(
            #[inline(always)]
            |_| match self.dtype {
                DType::F32 => single::bounds(arrays),
                _ => double::bounds(arrays),
            },
        )
    }

    /// Advances weights and Adam's two sums. The `numbers` are the rule's factors, and the share of
    /// the weights that is kept.
    pub fn adam(
        self,
        adam: &AdamLoop,
        changing: [&mut [u8]; 3],
        gradients: &[u8],
        numbers: &[f64],
    ) {
        let AdamLoop { betas, negligible, floor } = *adam;
        let all = [betas.0, betas.1, negligible, floor, numbers[0], numbers[1], numbers[2]];
        self.vectorised(
            #[inline(always)]
            |fuses| match self.dtype {
                DType::F32 => single::adam(fuses, all, changing, gradients),
                _ => double::adam(fuses, all, changing, gradients),
            },
        );
    }
}
