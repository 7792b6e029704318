//! Padding by any boundary, and its adjoint, from slices that XLA can fuse.

use tritonia_ir::graph::{Boundary, Margin};

use super::Emitter;
use crate::mlir::{Array, Combiner};

/// A margin that goes round its axis more often than this is looked up by index.
const MOST_RUNS: usize = 7;

/// Positions of a padded axis, from `place` on, that show those from `source` on, a `step` apart.
struct Run {
    place: usize,
    count: usize,
    source: usize,
    step: isize,
}

/// An axis of this `length` with so many cells before and after it.
#[derive(Clone, Copy)]
pub struct Extension {
    pub axis: usize,
    pub length: usize,
    pub cells: [usize; 2],
    pub boundary: Boundary,
}

impl Extension {
    fn total(self) -> usize {
        self.cells[0] + self.length + self.cells[1]
    }

    fn sources(self) -> impl Iterator<Item = usize> {
        let source =
            move |place| self.boundary.source(place as isize - self.cells[0] as isize, self.length);
        (0..self.total()).filter_map(source)
    }

    /// None spans an end of the axis itself.
    fn runs(self) -> Vec<Run> {
        let mut runs = Vec::<Run>::new();
        for (place, source) in self.sources().enumerate() {
            let is_end = [self.cells[0], self.cells[0] + self.length].contains(&place);
            if let Some(run) = runs.last_mut().filter(|_| !is_end) {
                let step =
                    source as isize - run.source as isize - (run.count as isize - 1) * run.step;
                if step == run.step || run.count == 1 && step.abs() <= 1 {
                    (run.count, run.step) = (run.count + 1, step);
                    continue;
                }
            }
            runs.push(Run { place, count: 1, source, step: 1 });
        }
        runs
    }

    fn is_plain(self) -> bool {
        self.boundary == Boundary::Zero || self.cells == [0; 2]
    }

    pub fn pad(self, x: Array<'_>) -> Array<'_> {
        if self.is_plain() {
            return x.spread(self.axis, [self.cells[0] as i64, 1], self.total(), 0.0);
        }
        let (axis, runs) = (self.axis, self.runs());
        if runs.len() > MOST_RUNS {
            return x.gather(axis, x.builder.indices(self.sources()));
        }
        let part = |run: &Run| match run.step {
            0 => x.slice(axis, run.source, 1, 1).broadcast(&x.shape_with(axis, run.count)),
            step => x.slice(axis, run.source, run.count, step),
        };
        Array::concat(&Vec::from_iter(runs.iter().map(part)), axis)
    }

    pub fn unpad(self, y: Array<'_>) -> Array<'_> {
        if self.is_plain() {
            return y.slice(self.axis, self.cells[0], self.length, 1);
        }
        let (axis, runs) = (self.axis, self.runs());
        if runs.len() > MOST_RUNS {
            return y.scatter(Combiner::Sum, axis, y.builder.indices(self.sources()), self.length);
        }
        // Each stretch of the axis is the sum of what the same runs show of it.
        let parts = Vec::from_iter(runs.iter().map(|run| {
            let own = y.slice(axis, run.place, run.count, 1);
            match run.step {
                0 => (run.source, own.sum(axis)),
                1 => (run.source, own),
                _ => (run.source + 1 - run.count, own.reverse(axis..axis + 1)),
            }
        }));
        let ends = parts.iter().flat_map(|(first, own)| [*first, first + own.length(axis)]);
        let ends = Vec::from_iter(std::collections::BTreeSet::from_iter(ends));
        let stretch = |ends: &[usize]| {
            let covering = parts
                .iter()
                .filter(|(first, own)| (*first..first + own.length(axis)).contains(&ends[0]));
            let terms =
                covering.map(|(first, own)| own.slice(axis, ends[0] - first, ends[1] - ends[0], 1));
            terms.reduce(|a, b| a + b).expect("the axis itself is a run")
        };
        Array::concat(&Vec::from_iter(ends.windows(2).map(stretch)), axis)
    }
}

impl<'b> Emitter<'b> {
    pub(super) fn pad(&self, x: Array<'b>, margins: &[Margin]) -> Array<'b> {
        margins.iter().enumerate().fold(x, |x, (axis, Margin { before, after, boundary })| {
            let cells = [self.room(before), self.room(after)];
            Extension { axis, length: x.length(axis), cells, boundary: *boundary }.pad(x)
        })
    }

    pub(super) fn unpad(&self, y: Array<'b>, margins: &[Margin]) -> Array<'b> {
        margins.iter().enumerate().rev().fold(y, |y, (axis, Margin { before, after, boundary })| {
            let cells = [self.room(before), self.room(after)];
            let length = y.length(axis) - cells[0] - cells[1];
            Extension { axis, length, cells, boundary: *boundary }.unpad(y)
        })
    }
}
