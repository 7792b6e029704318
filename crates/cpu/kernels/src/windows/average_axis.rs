//! The average along one axis of `[outer, length, inner]`, and its adjoint.

use std::ops::Range;

use super::blocks::{
    Real, add, fill_row, for_blocks, load, load_pairs, load_strided, prefetch_after, scale, store,
    store_pairs,
};
use super::carry::{RUN_TERMS, sum_of};
use super::spans::{AxisSpans, Regular, Span, taps_below};
use super::window_sums::WindowSums;
use crate::{InstructionSet, PoolAxis, Windows};

pub(super) struct AxisAverage<T> {
    isa: InstructionSet,
    pub windows: AxisSpans,
    pub inner: usize,
    /// One over the divisor of each window.
    weights: Vec<T>,
    /// For the adjoint, the windows that hold each cell.
    holders: Vec<Span>,
    holder_step: usize,
}

impl<T: Real> AxisAverage<T> {
    pub fn new(isa: InstructionSet, axis: PoolAxis, inner: usize, count_padding: bool) -> Self {
        let windows = AxisSpans::new(axis);
        let divisor = |(at, span): (usize, &Span)| match axis.windows {
            Windows::Sliding { taps, stride, dilation, before, after } if count_padding => {
                taps_below(before + axis.input + after, at * stride, taps, dilation)
            }
            _ => span.count,
        };
        let weights = windows.spans.iter().enumerate().map(divisor).map(T::share).collect();
        Self { isa, windows, inner, weights, holders: Vec::new(), holder_step: 1 }
    }

    /// Prepares for [`Self::spread`].
    pub fn find_holders(&mut self, axis: PoolAxis) {
        let AxisSpans { input, ref spans, step, .. } = self.windows;
        // Twice the mean number of windows over a cell, as a bound on the largest.
        let overlap = 2 * spans.iter().map(|span| span.count).sum::<usize>() / input.max(1);
        if self.inner == 1 && self.spreading_stride().is_none() && overlap <= RUN_TERMS {
            return;
        }
        self.holders = vec![Span::default(); input];
        if step == 1 {
            // Both ends of the windows only move forward, so one sweep finds every run.
            let (mut first, mut end) = (0, 0);
            for (cell, holders) in self.holders.iter_mut().enumerate() {
                first += spans[first..].iter().take_while(|s| s.first + s.count <= cell).count();
                end = end.max(first);
                end += spans[end..].iter().take_while(|s| s.count > 0 && s.first <= cell).count();
                *holders = Span { first, count: end - first };
            }
        } else if let Windows::Sliding { stride, .. } = axis.windows {
            self.holder_step = (1..step).find(|apart| apart * stride % step == 0).unwrap_or(step);
            for (at, span) in spans.iter().enumerate().rev() {
                for holders in self.holders[span.first..].iter_mut().step_by(step).take(span.count)
                {
                    *holders = Span { first: at, count: holders.count + 1 };
                }
            }
        }
    }

    /// The stride, 1 or 2, if rows can be spread with a vector lane for each window.
    fn spreading_stride(&self) -> Option<usize> {
        let AxisSpans { step, ref regular, .. } = self.windows;
        (step == 1 && regular.stride <= 2 && regular.outputs.len() > 1).then_some(regular.stride)
    }

    /// A range of windows that includes all that hold any of `cells`.
    pub fn holders_of(&self, cells: Range<usize>) -> Range<usize> {
        if cells.len() == self.windows.input {
            return 0..self.weights.len();
        }
        let held = self.holders[cells].iter().filter(|span| span.count > 0);
        held.map(|span| span.first..span.first + (span.count - 1) * self.holder_step + 1)
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or(0..0)
    }

    /// Averages whole axes of `from` over the windows `outputs`, which are all where `inner` is 1.
    pub fn average(&self, from: &[T], to: &mut [T], outputs: Range<usize>) {
        if self.inner == 1 {
            let regular = self.windows.across_lanes();
            let AxisSpans { input: row_len, ref spans, step, .. } = self.windows;
            return match regular.stride {
                _ if step == 1 && regular.outputs.is_empty() && row_len >= 4 * spans.len() => self
                    .isa
                    .dispatch(WindowSums { from, row_len, spans, weights: &self.weights, to }),
                1 => self.average_rows::<1>(from, to, regular),
                2 if step == 1 && (2..=RUN_TERMS).contains(&regular.taps) => {
                    self.average_rows::<2>(from, to, regular)
                }
                _ => self.average_rows::<0>(from, to, regular),
            };
        }
        let (inner, step) = (self.inner, self.windows.step * self.inner);
        let (spans, weights) = (&self.windows.spans[outputs.clone()], &self.weights[outputs]);
        let blocks =
            from.chunks(self.windows.input * inner).zip(to.chunks_mut(spans.len() * inner));
        self.isa.vectorize(
            #[inline(always)]
            move || {
                for (from, to) in blocks {
                    for ((to, span), &weight) in to.chunks_mut(inner).zip(spans).zip(weights) {
                        let row = |tap: usize| &from[span.first * inner + tap * step..][..to.len()];
                        match span.count {
                            2 => sum_rows([row(0), row(1)], to, weight),
                            3 => sum_rows([row(0), row(1), row(2)], to, weight),
                            count => for_blocks!(to.len(), |at, N| {
                                let sum: [T; N] = sum_of(
                                    count,
                                    #[inline(always)]
                                    |tap| load(from, span.first * inner + tap * step + at),
                                );
                                store(to, at, scale(sum, weight));
                            }),
                        }
                    }
                }
            },
        );
    }

    /// Averages along rows. `STRIDE` is that of the regular windows, or 0 for any.
    fn average_rows<const STRIDE: usize>(&self, from: &[T], to: &mut [T], mut regular: Regular) {
        let (mut input, step) = (self.windows.input, self.windows.step);
        let (spans, weights) = (&self.windows.spans[..], &self.weights[..]);
        let mut output = spans.len();
        if self.windows.is_partition() && regular.taps > 0 {
            (input, output, regular.outputs) = (from.len(), to.len(), 0..to.len());
        }
        let Regular { outputs, first, taps, stride } = regular;
        let weight = T::share(taps);
        self.isa.vectorize(
            #[inline(always)]
            move || {
                for (from, to) in from.chunks(input).zip(to.chunks_mut(output)) {
                    let middle = &mut to[outputs.clone()];
                    for_blocks!(middle.len(), |at, N| {
                        let start = first + at * stride;
                        let mut sum: [T; N] = window_sum::<STRIDE, _, _>(
                            if STRIDE == 2 { taps / 2 } else { taps },
                            #[inline(always)]
                            |tap| match STRIDE {
                                1 => load(from, start + tap * step),
                                2 => {
                                    let [even, odd] = load_pairs(from, start + 2 * tap);
                                    add(even, odd)
                                }
                                _ => load_strided(from, start + tap * step, stride),
                            },
                        );
                        if STRIDE == 2 && taps % 2 == 1 {
                            sum = add(sum, load_pairs(from, start + taps - 2)[1]);
                        }
                        store(middle, at, scale(sum, weight));
                    });
                    for edge in [0..outputs.start, outputs.end..output] {
                        for at in edge {
                            let Span { first, count } = spans[at];
                            to[at] =
                                window_sum::<STRIDE, _, _>(count, |tap| [from[first + tap * step]])
                                    [0]
                                    * weights[at];
                        }
                    }
                }
            },
        );
    }

    /// The adjoint of [`Self::average`]: writes `cells` of each axis from the windows `outputs`.
    /// Both are whole where `inner` is 1.
    pub fn spread(&self, from: &[T], outputs: Range<usize>, to: &mut [T], cells: Range<usize>) {
        if outputs.is_empty() {
            return to.fill(T::ZERO);
        } else if self.inner == 1 {
            return match self.spreading_stride() {
                Some(1) => self.spread_rows::<1>(from, to),
                Some(_) if self.windows.regular.taps <= RUN_TERMS => {
                    self.spread_rows::<2>(from, to)
                }
                _ if !self.holders.is_empty() => self.spread_cells(from, to),
                _ => self.spread_windows(from, to),
            };
        }
        let (inner, step) = (self.inner, self.holder_step);
        let (holders, weights) = (&self.holders[cells], &self.weights[outputs.clone()]);
        let blocks = from.chunks(weights.len() * inner).zip(to.chunks_mut(holders.len() * inner));
        self.isa.vectorize(
            #[inline(always)]
            move || {
                for (from, to) in blocks {
                    for (to, span) in to.chunks_mut(inner).zip(holders) {
                        let len = to.len();
                        let term = |holder: usize| {
                            let window = span.first + holder * step - outputs.start;
                            (&from[window * inner..][..len], weights[window])
                        };
                        match span.count {
                            1 => weigh_rows([term(0)], to),
                            2 => weigh_rows([term(0), term(1)], to),
                            count => for_blocks!(len, |at, N| {
                                let sum: [T; N] = sum_of(
                                    count,
                                    #[inline(always)]
                                    |holder| {
                                        let (row, weight) = term(holder);
                                        scale(load(row, at), weight)
                                    },
                                );
                                store(to, at, sum);
                            }),
                        }
                    }
                }
            },
        );
    }

    /// Spreads along rows whose windows have adjacent taps and start every `STRIDE` cells.
    fn spread_rows<const STRIDE: usize>(&self, from: &[T], to: &mut [T]) {
        let holders = &self.holders[..];
        let (mut input, mut output) = (holders.len(), self.weights.len());
        let Regular { mut outputs, first, taps, .. } = self.windows.regular.clone();
        if self.windows.is_partition() {
            (input, output, outputs) = (to.len(), from.len(), 0..from.len());
        }
        // The first `STRIDE` cells of these windows are held by regular windows alone.
        let reach = (taps - 1) / STRIDE;
        let count = outputs.len().min((input - first) / STRIDE).saturating_sub(reach);
        let cells = match first + reach * STRIDE {
            start if count > 0 => start..start + count * STRIDE,
            _ => 0..0,
        };
        let weight = T::share(taps);
        self.isa.vectorize(
            #[inline(always)]
            move || {
                for (from, to) in from.chunks(output).zip(to.chunks_mut(input)) {
                    let middle = &mut to[cells.clone()];
                    for_blocks!(count, |at, N| {
                        let window = outputs.start + reach + at;
                        let mut even: [T; N] = window_sum::<STRIDE, _, _>(
                            taps / STRIDE,
                            #[inline(always)]
                            |back| load(from, window - back),
                        );
                        if STRIDE == 1 {
                            store(middle, at, scale(even, weight));
                        } else {
                            let odd = even;
                            if taps % 2 == 1 {
                                even = add(even, load(from, window - reach));
                            }
                            store_pairs(middle, 2 * at, [scale(even, weight), scale(odd, weight)]);
                        }
                    });
                    for edge in [0..cells.start, cells.end..input] {
                        for cell in edge {
                            to[cell] = self.spread_to::<STRIDE>(holders[cell], from);
                        }
                    }
                }
            },
        );
    }

    /// What one cell gets from its `holders`, out of a row of windows.
    #[inline(always)]
    fn spread_to<const STRIDE: usize>(&self, holders: Span, from: &[T]) -> T {
        let window = |holder: usize| holders.first + holder * self.holder_step;
        let term = |holder| [from[window(holder)] * self.weights[window(holder)]];
        window_sum::<STRIDE, _, _>(holders.count, term)[0]
    }

    /// Spreads along rows, a cell at a time.
    fn spread_cells(&self, from: &[T], to: &mut [T]) {
        for (from, to) in from.chunks(self.weights.len()).zip(to.chunks_mut(self.holders.len())) {
            for (cell, &holders) in to.iter_mut().zip(&self.holders) {
                *cell = self.spread_to::<0>(holders, from);
            }
        }
    }

    /// Spreads along rows, a window at a time.
    fn spread_windows(&self, from: &[T], to: &mut [T]) {
        let AxisSpans { input, ref spans, step, .. } = self.windows;
        let (weights, partition) = (&self.weights[..], self.windows.is_partition());
        self.isa.vectorize(
            #[inline(always)]
            move || {
                if partition {
                    for (to, &value) in to.chunks_mut(spans[0].count).zip(from) {
                        fill_row(to, value * weights[0]);
                    }
                    return;
                }
                to.fill(T::ZERO);
                for (from, to) in from.chunks(spans.len()).zip(to.chunks_mut(input)) {
                    for ((span, &value), &weight) in spans.iter().zip(from).zip(weights) {
                        let (cells, term) = (&mut to[span.first..], value * weight);
                        if step == 1 {
                            cells[..span.count].iter_mut().for_each(|cell| *cell += term);
                        } else {
                            let cells = cells.iter_mut().step_by(step).take(span.count);
                            cells.for_each(|cell| *cell += term);
                        }
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn sum_rows<T: Real, const TAPS: usize>(rows: [&[T]; TAPS], to: &mut [T], weight: T) {
    for_blocks!(to.len(), |at, N| {
        prefetch_after(&rows[0][at..at + N]);
        let mut sum = load::<T, N>(rows[0], at);
        for row in &rows[1..] {
            prefetch_after(&row[at..at + N]);
            sum = add(sum, load(row, at));
        }
        store(to, at, scale(sum, weight));
    });
}

#[inline(always)]
fn weigh_rows<T: Real, const TERMS: usize>(terms: [(&[T], T); TERMS], to: &mut [T]) {
    for_blocks!(to.len(), |at, N| {
        let mut sum = scale(load::<T, N>(terms[0].0, at), terms[0].1);
        for &(row, weight) in &terms[1..] {
            sum = add(sum, scale(load(row, at), weight));
        }
        prefetch_after(&to[at..at + N]);
        store(to, at, sum);
    });
}

/// As [`sum_of`]. Only short windows reach the code for a stride of 2, so it sums plainly.
#[inline(always)]
fn window_sum<const STRIDE: usize, T: Real, const N: usize>(
    count: usize,
    term: impl Fn(usize) -> [T; N],
) -> [T; N] {
    if STRIDE != 2 {
        return sum_of(count, term);
    }
    let mut sum = [T::ZERO; N];
    for at in 0..count {
        sum = add(sum, term(at));
    }
    sum
}
