//! Nodes and weights for integrals over a domain, and over parts of its boundary.

use std::f64::consts::PI;

use tritonia_core::{Result, Rng, bail, ensure};

use super::{Domain, Halton};

/// The nodes along a variable, for an integral over one, two, three or more.
const NODES: [usize; 4] = [64, 40, 16, 6];
const MOST_NODES: usize = 1 << 16;
/// The points at which a line is looked at for where it leaves the domain.
const SCANNED: usize = 128;

/// Rows, each a point and on a boundary then its normal, with their weights.
pub(in crate::pde) type Nodes = Vec<(Vec<f64>, f64)>;

/// Gauss-Legendre nodes from 0 to 1, with their weights.
fn gauss(count: usize) -> Vec<(f64, f64)> {
    let node = |number: usize| {
        let (mut x, mut slope) = (-(PI * (number as f64 + 0.75) / (count as f64 + 0.5)).cos(), 1.0);
        for _ in 0..6 {
            let (mut before, mut value) = (1.0, x);
            for n in (1..count).map(|n| n as f64) {
                (before, value) = (value, ((2.0 * n + 1.0) * x * value - n * before) / (n + 1.0));
            }
            slope = count as f64 * (x * value - before) / (x * x - 1.0);
            x -= value / slope;
        }
        (0.5 * (1.0 + x), 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..count).map(node).collect()
}

/// The stretches from 0 to 1 on each of which `state` keeps one value other than 0.
fn stretches(state: impl Fn(f64) -> usize) -> Vec<[f64; 2]> {
    let at = |n: usize| (n as f64 / SCANNED as f64).clamp(1e-12, 1.0 - 1e-12);
    let (mut all, mut start, mut now) = (Vec::new(), 0.0, state(at(0)));
    for n in 1..=SCANNED {
        let next = state(at(n));
        if next != now {
            let mut ends = [at(n - 1), at(n)];
            for _ in 0..40 {
                let middle = ends[0].midpoint(ends[1]);
                ends[usize::from(state(middle) != now)] = middle;
            }
            all.extend((now > 0).then_some([start, ends[0]]));
            (start, now) = (ends[0], next);
        }
    }
    all.into_iter().chain((now > 0).then_some([start, 1.0])).collect()
}

/// Repeats each row for every node along a variable, within the stretches that `within` gives for it.
fn extended(
    rows: Nodes,
    domain: &Domain,
    axis: usize,
    count: usize,
    is_rounded: bool,
    within: impl Fn(&[f64]) -> Vec<[f64; 2]>,
) -> Nodes {
    let (range, mut all) = (&domain.variables[axis], Vec::new());
    for (row, weight) in rows {
        for [from, to] in within(&row) {
            for (share, own) in gauss(((count as f64 * (to - from).sqrt()) as usize).max(6)) {
                // The width of a round shape goes as a root at its ends, which this substitution smooths.
                let (share, own) = if is_rounded {
                    (0.5 - 0.5 * (PI * share).cos(), own * 0.5 * PI * (PI * share).sin())
                } else {
                    (share, own)
                };
                let mut row = row.clone();
                row[axis] = range.at(from + share * (to - from));
                all.push((row, weight * own * (to - from) * range.width()));
            }
        }
    }
    all
}

impl Domain {
    fn middle(&self) -> Vec<f64> {
        self.variables.iter().map(|range| range.at(0.5)).collect()
    }

    /// The nodes along each of so many variables, times a `fineness`.
    fn resolution(dimensions: usize, fineness: f64) -> Result<usize> {
        let count = (NODES[dimensions.clamp(1, 4) - 1] as f64 * fineness) as usize;
        ensure!(
            NODES[3].saturating_pow(dimensions as u32) <= MOST_NODES,
            "an integral may be over 6 variables at most"
        );
        Ok(count)
    }

    /// For an integral over these variables, within the domain. The other coordinates mean nothing.
    pub fn volume_nodes(&self, axes: &[usize], fineness: f64) -> Result<Nodes> {
        let (spanned, count) = (self.spanned(), Self::resolution(axes.len(), fineness)?);
        let (shaped, plain): (Vec<usize>, Vec<usize>) =
            axes.iter().partition(|axis| spanned.contains(axis));
        if !shaped.is_empty() && shaped.len() < spanned.len() {
            let names = Vec::from_iter(spanned.iter().map(|&n| self.variables[n].name.as_str()));
            bail!(
                "the domain is no box, so an integral must be over all of {} or none",
                names.join(", ")
            );
        }
        ensure!(
            shaped.is_empty() || !self.lacks_sides(),
            "an integral over a table of points needs its normals"
        );
        let moved = |row: &[f64], axis: usize, share: f64| {
            let mut row = row.to_vec();
            row[axis] = self.variables[axis].at(share);
            row
        };
        let line = |row: &[f64], axis: usize| {
            stretches(|share| self.contains(&moved(row, axis, share)).into())
        };
        let mut rows = vec![(self.middle(), 1.0)];
        for (number, &axis) in shaped.iter().enumerate() {
            rows = match shaped[number + 1..] {
                [] => extended(rows, self, axis, count, false, |row| line(row, axis)),
                [last] if number == 0 => extended(rows, self, axis, count, true, |row| {
                    stretches(|share| line(&moved(row, axis, share), last).len())
                }),
                _ => extended(rows, self, axis, 2 * count, false, |_| vec![[0.0, 1.0]]),
            };
        }
        Ok(plain.into_iter().fold(rows, |rows, axis| {
            extended(rows, self, axis, count, false, |_| vec![[0.0, 1.0]])
        }))
    }

    /// For an integral over a part of the boundary, which runs along all variables but `time`.
    pub fn surface_nodes(&self, part: &str, time: Option<usize>, fineness: f64) -> Result<Nodes> {
        ensure!(!self.is_cloud(), "a table of points has no areas to integrate over: use a mesh");
        let (variables, mut all) = (&self.variables, Vec::new());
        let dimensions = variables.len() - 1 - usize::from(time.is_some());
        let count = Self::resolution(dimensions, fineness)?;
        let is_inner = self.is_inner(part);
        for patch in self.patches().filter(|patch| patch.is_named(part, self)) {
            ensure!(
                patch.across().is_none_or(|axis| Some(axis) != time),
                "`{part}` is an instant: integrate over the domain in a condition on it"
            );
            let mut rows = Nodes::new();
            for (own, weight) in patch.nodes(
                time,
                &gauss(count),
                &Halton::new(variables.len() + 1, &mut Rng::new(0)),
            ) {
                let mut row = [self.middle(), vec![0.0; variables.len()]].concat();
                own.into_iter().for_each(|(axis, x, normal)| {
                    (row[axis], row[variables.len() + axis]) = (x, normal)
                });
                rows.push((row, weight));
            }
            for axis in
                (0..variables.len()).filter(|n| !patch.solid.axes.contains(n) && Some(*n) != time)
            {
                rows = extended(rows, self, axis, count, false, |_| vec![[0.0, 1.0]]);
            }
            all.extend(rows.into_iter().filter_map(|(row, weight)| {
                Some((self.oriented(row, patch.solid, is_inner)?, weight))
            }));
        }
        ensure!(!all.is_empty(), "next to nothing of `{part}` lies on the domain's boundary");
        Ok(all)
    }
}
