//! Adding one array into another.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::{ElementType, InstructionSet};

/// Adds each element of `terms` to the same element of `totals`.
pub fn accumulate(isa: InstructionSet, element: ElementType, totals: &mut [u8], terms: &[u8]) {
    #[inline(always)]
    fn each<T: Pod>(totals: &mut [u8], terms: &[u8], add: impl Fn(T, T) -> T) {
        let pairs = cast_slice_mut::<_, T>(totals).iter_mut().zip(cast_slice::<_, T>(terms));
        for (total, &term) in pairs {
            *total = add(*total, term);
        }
    }
    isa.vectorize(
        #[inline(always)]
        || match element {
            ElementType::F32 => each(totals, terms, |a: f32, b| a + b),
            ElementType::F64 => each(totals, terms, |a: f64, b| a + b),
            ElementType::I64 => each(totals, terms, i64::wrapping_add),
            ElementType::Bool => each(totals, terms, |a: u8, b| a | b),
        },
    );
}
