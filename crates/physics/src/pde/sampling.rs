//! Draws the points of one round. They depend on the seed, the round and the network alone.

use tritonia_core::{Error, Result, Rng, ensure};
use tritonia_learn::train::Ranks;

use super::collocation::PointSet;
use super::domain::Draws;
use super::network::Network;
use super::system::{Group, Site, System};

/// Drawing gives up when it takes this many tries for each point that it finds.
const TRIES_PER_POINT: usize = 10_000;
/// Points are held as rows of numbers, some dozens of bytes each.
const MOST_POINTS: usize = 10_000_000;
const POINTS_PER_PART: usize = 200;
const CAUSAL_INTERVALS: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Sampling {
    pub points: usize,
    /// For each point.
    pub candidates: usize,
    /// The variable that is time, and the tolerance.
    pub causal: Option<(usize, f64)>,
}

pub(super) struct Sampler<'a> {
    pub sampling: &'a Sampling,
    pub system: &'a System,
    pub network: &'a Network,
    pub seed: u64,
    pub ranks: &'a Ranks,
}

impl Sampler<'_> {
    /// The points of round 0, spread evenly.
    pub fn even(&self) -> Result<Vec<PointSet>> {
        let Sampling { points, candidates, .. } = *self.sampling;
        check_count(points.saturating_mul(candidates), "the points times the candidates")?;
        self.draw(0, points)
    }

    /// The same, if the residuals are finite there.
    pub fn first(&self) -> Result<Vec<PointSet>> {
        let sets = self.even()?;
        for (set, group) in sets.iter().zip(&self.system.groups) {
            set.residuals(self.network, self.system, group)?;
        }
        Ok(sets)
    }

    /// New points, more of them where the equations' residuals are large.
    pub fn adapted(&self, round: u64, scales: &[f64]) -> Result<Vec<PointSet>> {
        let Sampling { points, candidates, .. } = *self.sampling;
        let mut sets = self.draw(round, points * candidates)?;
        if sets[0].rows()?.len() > points {
            sets[0] = thinned(&sets[0], &self.squares(&sets[0], scales)?, points)?;
        }
        Ok(sets)
    }

    /// Weighs each point by `exp(-tolerance * loss at earlier times)`, so that the solution is
    /// learned in order of time (Wang, Sankaran and Perdikaris, 2022).
    pub fn weigh_causally(&self, interior: &mut PointSet, scales: &[f64]) -> Result<()> {
        let Some((time, tolerance)) = self.sampling.causal else { return Ok(()) };
        let range = &self.system.domain.variables[time];
        let interval = |row: &[f64]| {
            let position = range.share(row[time]) * CAUSAL_INTERVALS as f64;
            (position as usize).min(CAUSAL_INTERVALS - 1)
        };
        let mut sums = [(0.0, 0.0); CAUSAL_INTERVALS];
        for (row, square) in interior.rows()?.zip(self.squares(interior, scales)?) {
            let (sum, count) = &mut sums[interval(row)];
            (*sum, *count) = (*sum + square, *count + 1.0);
        }
        let mut earlier = 0.0;
        let factors = sums.map(|(sum, count)| {
            let factor = f64::exp(-tolerance * earlier);
            earlier += sum / f64::max(count, 1.0);
            factor
        });
        *interior = interior.reweighted(|row| factors[interval(row)])?;
        Ok(())
    }

    /// What each point of the interior adds to the loss.
    fn squares(&self, interior: &PointSet, scales: &[f64]) -> Result<Vec<f64>> {
        let group = &self.system.groups[0];
        let residuals = interior.share(self.ranks)?.residuals(self.network, self.system, group)?;
        let mut squares = vec![0.0; interior.rows()?.len()];
        let own = self.ranks.share(squares.len());
        for ((values, scale), term) in residuals.iter().zip(scales).zip(&group.terms) {
            for (square, value) in squares[own.clone()].iter_mut().zip(values) {
                *square += term.weight * (value / scale).powi(2);
            }
        }
        self.ranks.sum(&mut squares).map(|()| squares)
    }

    fn draw(&self, round: u64, interior: usize) -> Result<Vec<PointSet>> {
        let (domain, rng) = (&self.system.domain, Rng::new(self.seed).stream(round));
        let set = |(number, group): (usize, &Group)| {
            let rng = &mut rng.stream(number as u64);
            let parts = match &group.site {
                Site::Interior => vec![inside(domain.interior(rng), interior)?],
                Site::Boundary { parts, points_per_part } => {
                    let points_per_part = points_per_part.unwrap_or(POINTS_PER_PART);
                    check_count(points_per_part, "the points of a condition")?;
                    let each = parts.iter().map(|part| {
                        let draws = domain.boundary(part.as_str(), rng);
                        take(draws, points_per_part, |rows| self.filtered(group, rows))?.ok_or_else(
                            || {
                                let also =
                                    group.filter.iter().map(|(_, text)| format!(" where {text}"));
                                part.error(format_args!(
                                    "next to nothing of `{part}` lies on the domain's boundary{}",
                                    also.collect::<String>()
                                ))
                            },
                        )
                    });
                    each.collect::<Result<_>>()?
                }
                Site::Rows(rows) => vec![self.filtered(group, rows.clone())?],
            };
            match &group.filter {
                Some((_, text)) if parts[0].is_empty() => {
                    Err(text.error_about("this holds at no point"))
                }
                _ => PointSet::new(&parts),
            }
        };
        self.system.groups.iter().enumerate().map(set).collect()
    }

    fn filtered(&self, group: &Group, rows: Vec<Vec<f64>>) -> Result<Vec<Vec<f64>>> {
        let Some((filter, _)) = group.filter.as_ref().filter(|_| !rows.is_empty()) else {
            return Ok(rows);
        };
        let set = PointSet::new(std::slice::from_ref(&rows))?;
        let holds = set.values(self.network, self.system, [filter])?.swap_remove(0);
        Ok(rows
            .into_iter()
            .zip(holds)
            .filter(|(_, holds)| *holds != 0.0)
            .map(|(row, _)| row)
            .collect())
    }
}

pub(super) fn check_count(count: usize, what: &str) -> Result<()> {
    ensure!((1..=MOST_POINTS).contains(&count), "{what} must be 1 to {MOST_POINTS}, not {count}");
    Ok(())
}

/// `count` points of the interior, or all that there are.
pub(super) fn inside(draws: Draws, count: usize) -> Result<Vec<Vec<f64>>> {
    take(draws, count, Ok)?.ok_or_else(|| {
        Error::new("the domain is empty, or next to nothing of the box of the variables' ranges")
    })
}

/// The first `count` hits that `keep` lets through, all if they end sooner, or `None` if too few hit.
fn take(
    mut draws: Draws,
    count: usize,
    keep: impl Fn(Vec<Vec<f64>>) -> Result<Vec<Vec<f64>>>,
) -> Result<Option<Vec<Vec<f64>>>> {
    let (mut rows, mut tries) = (Vec::new(), 0);
    while rows.len() < count {
        if tries > TRIES_PER_POINT * (rows.len() + 10) {
            return Ok(None);
        }
        let batch: Vec<_> = draws.by_ref().take((count - rows.len()).max(256)).collect();
        if batch.is_empty() {
            break;
        }
        tries += batch.len();
        rows.extend(keep(batch.into_iter().flatten().collect())?);
    }
    rows.truncate(count);
    Ok(Some(rows).filter(|rows| !rows.is_empty()))
}

/// Keeps `count` candidates, with a density in proportion to `|residual| / mean + 1` (Wu et al.,
/// 2023). Each region keeps a start of the sequence, longer where the density is higher, so the
/// points are still evenly spread: random picks would clump.
fn thinned(candidates: &PointSet, squares: &[f64], count: usize) -> Result<PointSet> {
    let mean = squares.iter().map(|square| square.sqrt()).sum::<f64>() / squares.len() as f64;
    let density = |square: &f64| square.sqrt() / mean.max(f64::MIN_POSITIVE) + 1.0;
    let turns = squares.iter().enumerate().map(|(n, square)| (n as f64 + 0.5) / density(square));
    let mut queue: Vec<_> = turns.zip(candidates.rows()?).collect();
    queue.sort_by(|a, b| a.0.total_cmp(&b.0));
    let width = candidates.width();
    PointSet::new(&[queue[..count].iter().map(|(_, row)| row[..width].to_vec()).collect()])
}
