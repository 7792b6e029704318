//! Averages of windows that are long or uneven, with vectors along each window.

use super::blocks::Real;
use super::carry::{RUN_TERMS, sum_of};
use super::spans::Span;
use crate::simd::{Vector, VectorTask};

/// Every instruction set keeps this many partial sums, so that all give the same bits.
const PARTS: usize = 16;

/// The cells that are summed plainly: a run for each partial sum.
const GROUP: usize = RUN_TERMS * PARTS;

/// The weighted sums of `spans`, whose cells are adjacent, in each row of `from`.
pub(super) struct WindowSums<'a, T> {
    pub from: &'a [T],
    pub row_len: usize,
    pub spans: &'a [Span],
    pub weights: &'a [T],
    pub to: &'a mut [T],
}

impl<T: Real> VectorTask<T> for WindowSums<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let Self { from, row_len, spans, weights, to } = self;
        for (from, to) in from.chunks(row_len).zip(to.chunks_mut(spans.len())) {
            for ((to, span), &weight) in to.iter_mut().zip(spans).zip(weights) {
                let cells = &from[span.first..][..span.count];
                *to = weight
                    * if cells.len() <= GROUP { sum::<V>(cells) } else { long_sum::<T, V>(cells) };
            }
        }
    }
}

#[inline(always)]
fn long_sum<T: Real, V: Vector<Element = T>>(cells: &[T]) -> T {
    sum_of(
        cells.len().div_ceil(GROUP),
        #[inline(always)]
        |group| [sum::<V>(&cells[group * GROUP..cells.len().min((group + 1) * GROUP)])],
    )[0]
}

#[inline(always)]
fn sum<V: Vector>(cells: &[V::Element]) -> V::Element {
    let mut vectors = PARTS / V::LANES;
    let (whole, rest) = cells.split_at(cells.len() / PARTS * PARTS);
    let mut total = [V::zero(); PARTS];
    for (at, total) in total[..vectors].iter_mut().enumerate() {
        *total = V::load_partial(&rest[rest.len().min(at * V::LANES)..]);
    }
    for block in whole.as_chunks::<PARTS>().0 {
        for at in 0..vectors {
            total[at] = total[at] + V::load(&block[at * V::LANES..]);
        }
    }
    while vectors > 1 {
        vectors /= 2;
        for at in 0..vectors {
            total[at] = total[at] + total[at + vectors];
        }
    }
    total[0].sum()
}
