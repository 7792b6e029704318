//! Compensated summation: long sums in order, whose error does not grow with their length.
//!
//! Terms are added plainly, in runs. Each run is carried into a total, and what that addition
//! rounds away starts the next run.

use std::ops::Range;

use super::blocks::{Real, add, combine_row};
use crate::kernel::elements_mut;
pub(super) use crate::reduce::RUN_TERMS;

/// Adds `run` to `total`, and leaves in `run` what the sum could not hold (Knuth's two-sum).
#[inline(always)]
fn carry<T: Real>(total: &mut [T], run: &mut [T]) {
    for (total, run) in total.iter_mut().zip(run) {
        let sum = *total + *run;
        let taken = sum - *total;
        let rest = (*total - (sum - taken)) + (*run - taken);
        // The rest of an infinite sum is NaN.
        (*total, *run) = (sum, if rest.is_number() { rest } else { T::ZERO });
    }
}

/// The sum of `term(0)` to `term(count - 1)`, lane by lane.
#[inline(always)]
pub(super) fn sum_of<T: Real, const N: usize>(
    count: usize,
    term: impl Fn(usize) -> [T; N],
) -> [T; N] {
    let (mut total, mut run, mut start) = ([T::ZERO; N], [T::ZERO; N], 0);
    loop {
        for at in start..count.min(start + RUN_TERMS) {
            run = add(run, term(at));
        }
        start += RUN_TERMS;
        if start >= count {
            return if count > RUN_TERMS { add(total, run) } else { run };
        }
        carry(&mut total, &mut run);
    }
}

/// Marks, in a row's count of terms, that the row has a total.
const HAS_TOTAL: u8 = 1 << 7;
const _: () = assert!(RUN_TERMS < HAS_TOTAL as usize);

/// The carries of rows that get their terms in any order, as in a scatter.
///
/// A row's sum depends on its own terms alone, and only rows with a whole run touch their total.
pub(super) struct Carries<'a, T> {
    terms: &'a mut [u8],
    totals: &'a mut [T],
    any: bool,
}

/// The scratch for the [`Carries`] of so many rows, in whole cache lines.
pub fn carry_bytes(rows: usize, row_bytes: usize) -> usize {
    rows.next_multiple_of(64) + (rows * row_bytes).next_multiple_of(64)
}

impl<'a, T: Real> Carries<'a, T> {
    /// Takes up what `scratch` holds. Rows that are new to it must be cleared.
    pub fn within(scratch: &'a mut [u8], rows: usize, width: usize) -> Self {
        let (terms, totals) = scratch.split_at_mut(rows.next_multiple_of(64));
        Self { terms, totals: elements_mut(totals, rows * width), any: false }
    }

    pub fn cleared(scratch: &'a mut [u8], rows: usize, width: usize) -> Self {
        clear(scratch, 0..rows);
        Self::within(scratch, rows, width)
    }

    /// Notes that `sums`, which is row number `row`, has been given a term.
    #[inline(always)]
    pub fn count(&mut self, row: usize, sums: &mut [T]) {
        let terms = self.terms[row] + 1;
        self.terms[row] = terms;
        if usize::from(terms & !HAS_TOTAL) == RUN_TERMS {
            end_run(&mut self.terms[row], &mut self.totals[row * sums.len()..], sums);
            self.any = true;
        }
    }

    /// Whether a run has ended since this was made.
    pub fn has_carried(&self) -> bool {
        self.any
    }

    /// Adds its total, if it has one, to `sums`, which is row number `row`.
    #[inline(always)]
    pub fn finish(&self, row: usize, sums: &mut [T]) {
        if self.terms[row] & HAS_TOTAL != 0 {
            combine_row(sums, &self.totals[row * sums.len()..], T::plus);
        }
    }
}

/// Starts these rows of the [`Carries`] in `scratch` afresh.
pub(super) fn clear(scratch: &mut [u8], rows: Range<usize>) {
    scratch[rows].fill(0);
}

#[cold]
fn end_run<T: Real>(terms: &mut u8, total: &mut [T], run: &mut [T]) {
    let total = &mut total[..run.len()];
    if *terms & HAS_TOTAL == 0 {
        total.fill(T::ZERO);
    }
    carry(total, run);
    *terms = HAS_TOTAL;
}
