//! Reduces contiguous rows, one result for each.

use super::passes::{Max, Min, Reducer, Sum};
use crate::microkernels::lane_sums;
use crate::simd::{Float, Vector, VectorTask};
use crate::{ElementType, InstructionSet, Reduction};

/// Sums of so many rows share the shuffles that add up their lanes.
const TOGETHER: usize = 4;

/// Given `(terms, len, row, results)`, reduces each `row` of `len` terms. The last may be shorter.
///
/// # Safety
/// The arrays are aligned, and have as many elements of the loop's type.
pub type RowLoop = unsafe fn(*const u8, usize, usize, *mut u8);

/// # Panics
/// If the elements are not floats.
pub fn row_loop(isa: InstructionSet, element: ElementType, reduction: Reduction) -> RowLoop {
    match element {
        ElementType::F32 => isa.dispatch::<f32, _>(FindLoop(reduction)),
        ElementType::F64 => isa.dispatch::<f64, _>(FindLoop(reduction)),
        ElementType::I64 | ElementType::Bool => panic!("only floats are reduced within a loop"),
    }
}

struct FindLoop(Reduction);

impl<T: Float> VectorTask<T> for FindLoop {
    type Output = RowLoop;

    fn run<V: Vector<Element = T>>(self) -> RowLoop {
        match self.0 {
            Reduction::Sum => from_bytes::<V, Sum>,
            Reduction::Max => from_bytes::<V, Max>,
            Reduction::Min => from_bytes::<V, Min>,
        }
    }
}

unsafe fn from_bytes<V: Vector, J: Reducer>(from: *const u8, len: usize, row: usize, to: *mut u8) {
    // SAFETY: the contract of `RowLoop`.
    let (terms, results) = unsafe {
        let results = std::slice::from_raw_parts_mut(to.cast(), len.div_ceil(row));
        (std::slice::from_raw_parts(from.cast(), len), results)
    };
    rows::<V, J>(terms, row, results);
}

/// Fills `results` from the first rows of `terms`. A row has the same bits wherever it stands.
#[inline(never)]
pub(super) fn rows<V: Vector, J: Reducer>(
    mut terms: &[V::Element],
    len: usize,
    results: &mut [V::Element],
) {
    V::vectorize(
        #[inline(always)]
        move || {
            let mut next = 0;
            for group in results.as_chunks_mut::<TOGETHER>().0 {
                let Some((whole, later)) = terms.split_at_checked(TOGETHER * len) else { break };
                *group = join_lanes::<V, J>(side_by_side::<V, J, TOGETHER>(whole, len));
                (terms, next) = (later, next + TOGETHER);
            }
            for result in &mut results[next..] {
                let row;
                (row, terms) = terms.split_at(len.min(terms.len()));
                let [lanes] = side_by_side::<V, J, 1>(row, row.len());
                *result = join_lanes::<V, J>([lanes; TOGETHER])[0];
            }
        },
    )
}

#[inline(always)]
fn join_lanes<V: Vector, J: Reducer>(rows: [V; TOGETHER]) -> [V::Element; TOGETHER] {
    let mut results = [V::Element::ZERO; TOGETHER];
    if J::IS_SUM {
        results.copy_from_slice(&lane_sums(rows)[..TOGETHER]);
    } else {
        // Sharing shuffles would swap operands, and so the sign of a zero, from row to row.
        for (result, row) in results.iter_mut().zip(rows) {
            *result = row.fold(J::vectors);
        }
    }
    results
}

/// Reduces each of `ROWS` rows to one vector.
#[inline(always)]
fn side_by_side<V: Vector, J: Reducer, const ROWS: usize>(
    terms: &[V::Element],
    len: usize,
) -> [V; ROWS] {
    assert!(terms.len() >= ROWS * len);
    let empty = V::constant(J::EMPTY);
    let at = |row: usize, column: usize| terms.as_ptr().wrapping_add(row * len + column);
    let (mut totals, mut column) = ([empty; ROWS], 0);
    // SAFETY: the assertion covers each row, and the loops stay within its length.
    unsafe {
        // Terms are joined in a tree first, which shortens the wait for the total before.
        while column + 4 * V::LANES <= len {
            for (row, total) in totals.iter_mut().enumerate() {
                let from = at(row, column);
                let first = J::vectors(V::read(from), V::read(from.add(V::LANES)));
                let from = from.add(2 * V::LANES);
                let second = J::vectors(V::read(from), V::read(from.add(V::LANES)));
                *total = J::vectors(*total, J::vectors(first, second));
            }
            column += 4 * V::LANES;
        }
        while column + V::LANES <= len {
            for (row, total) in totals.iter_mut().enumerate() {
                *total = J::vectors(*total, V::read(at(row, column)));
            }
            column += V::LANES;
        }
        if column < len {
            let mask = V::mask_first(len - column);
            for (row, total) in totals.iter_mut().enumerate() {
                let last = V::select(mask, V::read_masked(mask, at(row, column)), empty);
                *total = J::vectors(*total, last);
            }
        }
    }
    totals
}
