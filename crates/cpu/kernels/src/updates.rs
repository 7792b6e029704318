//! The loops of an update in place. Each goes over its arrays once, in order, and is left for the
//! compiler to vectorise.

use crate::simd::{Vector, VectorTask};
use crate::{ElementType, InstructionSet};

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
pub struct UpdateLoops {
    isa: InstructionSet,
    element: ElementType,
}

macro_rules! loops_of {
    ($module:ident, $float:ty, $bits:ty) => {
        mod $module {
            use bytemuck::{cast_slice, cast_slice_mut};

            /// As integers, magnitudes keep their order, and NaN is the largest.
            #[inline(always)]
            pub fn bounds(arrays: &mut dyn Iterator<Item = &[u8]>) -> [f64; 2] {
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

impl UpdateLoops {
    /// For `F32` or `F64`.
    pub fn new(isa: InstructionSet, element: ElementType) -> Self {
        Self { isa, element }
    }

    /// Two numbers that all elements lie between. The upper is not finite if an element is not.
    pub fn bounds(self, arrays: &mut dyn Iterator<Item = &[u8]>) -> [f64; 2] {
        self.isa.vectorize(
            #[inline(always)]
            || match self.element {
                ElementType::F32 => single::bounds(arrays),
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
        struct Update<'a>(ElementType, [f64; 7], [&'a mut [u8]; 3], &'a [u8]);
        impl VectorTask<f32> for Update<'_> {
            type Output = ();
            #[inline(always)]
            fn run<V: Vector>(self) {
                match self.0 {
                    ElementType::F32 => single::adam(V::FUSED, self.1, self.2, self.3),
                    _ => double::adam(V::FUSED, self.1, self.2, self.3),
                }
            }
        }
        let AdamLoop { betas, negligible, floor } = *adam;
        let all = [betas.0, betas.1, negligible, floor, numbers[0], numbers[1], numbers[2]];
        self.isa.dispatch(Update(self.element, all, changing, gradients));
    }
}
