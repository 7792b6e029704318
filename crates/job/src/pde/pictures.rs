//! Pictures of a solution: a line for one variable, a map for two, and slices for more.

use tritonia_core::{DType, Result, Tensor};
use tritonia_learn::train::{Ending, Outcome};
use tritonia_physics::pde::{Solution, Solver};

use super::PdeSettings;
use super::reference::Reference;
use crate::pictures::{Axis, Chart, Field, Profile, tick};
use crate::results::{
    CONDITIONS_PICTURE, ERROR_PICTURE, ESTIMATE_PICTURE, FIELD_PICTURE, RESIDUAL_PICTURE,
};

/// The least and the most points of a line, and along each side of a map.
const LINE_POINTS: [u64; 2] = [101, 801];
const MAP_POINTS: [u64; 2] = [9, 201];
/// Each point that is drawn must be paid for by this many of training.
const WORK_PER_POINT: u64 = 2;
/// Where time is cut, or else the last variable, as shares of its range. Any others are cut in the middle.
const INSTANTS: [f64; 3] = [0.0, 0.5, 1.0];
const CUTS: [f64; 3] = [0.1, 0.5, 0.9];
/// The most panels of conditions, and the points and the bins of each.
const MOST_CONDITIONS: usize = 16;
const CONDITION_POINTS: usize = 2000;
const BINS: usize = 120;
/// The share of a file's points that a slice shows: those nearest to it.
const SHARE_IN_SLICE: f64 = 0.125;
/// Stands along the horizontal axis of a map, as is usual, and has no common unit with space.
const TIME: &str = "t";
/// Whoever stops a run is waiting, so its pictures are as coarse as after this much work.
const HURRIED_WORK: u64 = 40_000;

/// What the pictures of a run show, each with its file's name.
pub fn charts(
    PdeSettings { solver, reference, .. }: &PdeSettings,
    solution: &Solution,
    outcome: &Outcome,
) -> Result<Vec<(&'static str, Chart)>> {
    let mut work = solver.work(outcome.steps());
    if outcome.ending() == Ending::Interrupted {
        work = work.min(HURRIED_WORK);
    }
    let pictures = Pictures::new(solution, solver, work)?;
    let mut charts = vec![
        (FIELD_PICTURE, pictures.of_fields()?),
        (RESIDUAL_PICTURE, pictures.of_residuals(solver)?),
    ];
    if solver.verdict().is_some() {
        charts.push((ESTIMATE_PICTURE, pictures.of_estimates(solver)?));
    }
    charts.extend(pictures.of_conditions(solver, work)?.map(|chart| (CONDITIONS_PICTURE, chart)));
    if let Some(reference) = reference {
        charts.push((ERROR_PICTURE, pictures.of_errors(reference)?));
    }
    Ok(charts)
}

fn columns(matrix: &Tensor) -> Result<Vec<Vec<f64>>> {
    (0..matrix.shape()[1]).map(|n| matrix.at(1, n as isize).cast(DType::F64).to_vec()).collect()
}

struct Pictures<'a> {
    solution: &'a Solution,
    axes: Vec<Axis>,
    /// The variables that are drawn: horizontal, then vertical.
    shown: Vec<usize>,
    /// For each slice, the other variables and their values.
    slices: Vec<Vec<(usize, f64)>>,
    /// The points of all slices that are in the domain.
    points: Tensor,
}

/// Values at `[points, variables]`, and what to call them.
struct Layer {
    title: String,
    points: Tensor,
    values: Vec<f64>,
    is_deviation: bool,
}

impl<'a> Pictures<'a> {
    /// `work` is how many points training has evaluated. After little, the pictures are coarse.
    fn new(solution: &'a Solution, solver: &Solver, work: u64) -> Result<Self> {
        let axes: Vec<_> = solution
            .variables()
            .map(|(name, low, high)| Axis { name: name.into(), range: low..high })
            .collect();
        let count = axes.len();
        let time = axes.iter().position(|axis| axis.name == TIME).filter(|_| count > 2);
        let (cut, cuts) = time.map_or((count - 1, CUTS), |time| (time, INSTANTS));
        let mut shown: Vec<_> = (0..count).filter(|&axis| Some(axis) != time).take(2).collect();
        shown.sort_by_key(|&axis| axes[axis].name != TIME);
        let at = |axis: usize, share: f64| {
            (axes[axis].range.start + share * axes[axis].length()).min(axes[axis].range.end)
        };
        let slice = |&share: &f64| {
            let others = (0..count).filter(|axis| !shown.contains(axis) && *axis != cut);
            let others = others.map(|axis| (axis, at(axis, 0.5)));
            others.chain((count > 2).then(|| (cut, at(cut, share)))).collect()
        };
        let slices: Vec<Vec<_>> =
            cuts.iter().take(if count > 2 { cuts.len() } else { 1 }).map(slice).collect();

        let allowed = work / (WORK_PER_POINT * slices.len() as u64);
        let lengths = match count {
            1 => vec![allowed.clamp(LINE_POINTS[0], LINE_POINTS[1]) as usize],
            _ => vec![allowed.isqrt().clamp(MAP_POINTS[0], MAP_POINTS[1]) as usize; 2],
        };
        let mut grid = Vec::new();
        for slice in &slices {
            for mut position in 0..lengths.iter().product() {
                let mut point = vec![0.0; count];
                for (&axis, &length) in shown.iter().zip(&lengths) {
                    point[axis] = at(axis, (position % length) as f64 / (length - 1) as f64);
                    position /= length;
                }
                slice.iter().for_each(|&(axis, value)| point[axis] = value);
                grid.extend(point);
            }
        }
        let inside = solver.contains(&Tensor::new(&grid, [grid.len() / count, count])?)?;
        let kept: Vec<_> = grid
            .chunks(count)
            .zip(inside)
            .filter(|(_, inside)| *inside)
            .flat_map(|(point, _)| point)
            .copied()
            .collect();
        let points = Tensor::new(&kept, [kept.len() / count, count])?;
        Ok(Self { solution, axes, shown, slices, points })
    }

    fn of_fields(&self) -> Result<Chart> {
        let names = self.solution.fields();
        let all = self.solution.evaluate(names.iter().map(String::as_str), &self.points)?;
        self.of_columns(names.iter().cloned().zip(columns(&all)?), false)
    }

    fn of_residuals(&self, solver: &Solver) -> Result<Chart> {
        let titled = |(text, values)| (format!("residual of {text}"), values);
        self.of_columns(solver.residuals(&self.points)?.into_iter().map(titled), true)
    }

    fn of_estimates(&self, solver: &Solver) -> Result<Chart> {
        let titles = self.solution.fields().iter().map(|name| format!("estimated error of {name}"));
        self.of_columns(titles.zip(columns(&solver.estimated_errors(&self.points)?)?), true)
    }

    /// Along time, or else the variable that a part spans most of: the largest residual in each bin.
    fn of_conditions(&self, solver: &Solver, work: u64) -> Result<Option<Chart>> {
        let (count, mut profiles) = (self.axes.len(), Vec::new());
        let points = CONDITION_POINTS.min((work / 64).max(64) as usize);
        let all = if count > 1 { solver.condition_residuals(points)? } else { Vec::new() };
        for (title, points, values) in all.into_iter().take(MOST_CONDITIONS) {
            let points = columns(&points)?;
            let extent = |n: usize| {
                let extent = points[n].iter().fold(f64::MIN, |a, b| b.max(a))
                    - points[n].iter().fold(f64::MAX, |a, b| b.min(a));
                extent / self.axes[n].length() * if self.axes[n].name == TIME { 2.0 } else { 1.0 }
            };
            let along = (0..count)
                .rev()
                .max_by(|&a, &b| extent(a).total_cmp(&(0.99 * extent(b))))
                .unwrap_or(0);
            let (axis, mut bins) = (self.axes[along].clone(), [None::<(f64, f64)>; BINS]);
            for (&x, value) in points[along].iter().zip(values).filter(|own| !own.1.is_nan()) {
                let bin = &mut bins[(((x - axis.range.start) / axis.length() * BINS as f64)
                    as usize)
                    .min(BINS - 1)];
                *bin = bin.filter(|own| own.1 >= value.abs()).or(Some((x, value.abs())));
            }
            profiles.push(Profile {
                title: format!("largest error of {title}"),
                axis,
                points: bins.into_iter().flatten().collect(),
            });
        }
        Ok((!profiles.is_empty()).then_some(Chart::Profiles(profiles)))
    }

    /// Shows each column of values under its title.
    fn of_columns(
        &self,
        layers: impl Iterator<Item = (String, Vec<f64>)>,
        is_deviation: bool,
    ) -> Result<Chart> {
        let layer =
            |(title, values)| Layer { title, points: self.points.clone(), values, is_deviation };
        self.chart(&layers.map(layer).collect::<Vec<_>>(), false)
    }

    fn of_errors(&self, reference: &Reference) -> Result<Chart> {
        let layers = reference.compare(self.solution, &self.points)?.into_iter().map(|each| {
            let title = format!("{} minus the reference", each.exact.quantity);
            Layer { title, points: each.exact.points, values: each.errors, is_deviation: true }
        });
        self.chart(&layers.collect::<Vec<_>>(), matches!(reference, Reference::Samples(_)))
    }

    /// Points that are `from_file` need not lie in the slices.
    fn chart(&self, layers: &[Layer], from_file: bool) -> Result<Chart> {
        let (mut profiles, mut fields) = (Vec::new(), Vec::new());
        for Layer { title, points, values, is_deviation } in layers {
            let points = points.to_vec::<f64>()?;
            let samples = points.chunks(self.axes.len()).zip(values.iter().copied());
            let &[across, up] = &self.shown[..] else {
                let points = samples.map(|(point, value)| (point[0], value)).collect();
                profiles.push(Profile { title: title.clone(), axis: self.axes[0].clone(), points });
                continue;
            };
            for slice in &self.slices {
                let near = self.nearest(slice, samples.clone().collect(), from_file);
                let (place, word) = (self.place(slice), if from_file { "near" } else { "at" });
                fields.push(Field {
                    title: title.clone(),
                    place: if slice.is_empty() { place } else { format!(", {word} {place}") },
                    axes: [across, up].map(|axis| self.axes[axis].clone()),
                    is_to_scale: self.axes[across].name != TIME,
                    is_deviation: *is_deviation,
                    points: near
                        .iter()
                        .map(|(point, value)| ([point[across], point[up]], *value))
                        .collect(),
                });
            }
        }
        Ok(if fields.is_empty() { Chart::Profiles(profiles) } else { Chart::Fields(fields) })
    }

    /// Where a slice lies, in few enough words for a title.
    fn place(&self, slice: &[(usize, f64)]) -> String {
        let one = |&(axis, value): &(usize, f64)| {
            let axis = &self.axes[axis];
            format!("{} = {}", axis.name, tick(value, axis.length()))
        };
        match slice {
            [_, _, _, .., last] => format!("{} and the other middles", one(last)),
            _ => Vec::from_iter(slice.iter().map(one)).join(", "),
        }
    }

    /// The samples in or near a slice, with the nearest last, so that they are drawn on top.
    fn nearest<'p>(
        &self,
        slice: &[(usize, f64)],
        mut samples: Vec<(&'p [f64], f64)>,
        from_file: bool,
    ) -> Vec<(&'p [f64], f64)> {
        let distance = |(point, _): &(&[f64], f64)| -> f64 {
            slice
                .iter()
                .map(|&(axis, value)| ((point[axis] - value) / self.axes[axis].length()).powi(2))
                .sum()
        };
        let mut reach = 0.0;
        if from_file {
            samples.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
            let farthest = (samples.len() as f64 * (1.0 - SHARE_IN_SLICE)) as usize;
            reach = samples.get(farthest).map_or(0.0, distance);
        }
        samples.retain(|sample| distance(sample) <= reach);
        samples
    }
}
