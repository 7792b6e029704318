//! A PDE's fields with their places: on a grid, on a mesh, or at the points of a file.

use std::path::{Path, PathBuf};

use tritonia_core::{DType, Result, Tensor, bail, ensure, memory};
use tritonia_io::files;
use tritonia_io::formats::meshes::{Cell, Kind, Mesh, write_vtu};
use tritonia_io::formats::write_columns;
use tritonia_io::spelling::hint;
use tritonia_models::Program;
use tritonia_physics::pde::Solution;

use super::Prediction;
use super::inputs::{Feeding, Inputs};
use super::screen::REGION_MARGIN;
use crate::sources::{Origin, extension};

/// How far outside the domain a point of a grid may lie by rounding, as a share of the ranges.
const ROUNDING: f64 = 1e-9;
const INSIDE: &str = "inside";

/// Where to predict.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub grid: Vec<usize>,
    pub fixed: Vec<(String, f64)>,
    pub has_coordinates: bool,
}

/// All that a file needs beside the values.
#[derive(Clone, Debug)]
pub struct Fields {
    pub points: Tensor,
    pub inside: Vec<bool>,
    variables: Vec<String>,
    columns: Vec<String>,
    /// The variables that are not fixed.
    free: Vec<usize>,
    cells: Cells,
}

#[derive(Clone, Debug)]
enum Cells {
    None,
    Grid(Vec<usize>),
    Mesh(Vec<Cell>),
}

fn mesh_path(origins: &[Origin]) -> Option<&Path> {
    origins.first()?.path().filter(|path| Mesh::is_named(path))
}

impl Layout {
    pub fn is_asked_for(&self, origins: &[Origin], destinations: &[PathBuf]) -> bool {
        let has_settings = self.has_coordinates || !self.grid.is_empty() || !self.fixed.is_empty();
        has_settings
            || mesh_path(origins).is_some()
            || destinations.iter().any(|path| extension(path) == "vtu")
    }

    /// `program` gives the `expressions`, or without any the fields.
    pub fn predict(
        &self,
        solution: &Solution,
        program: &Program,
        expressions: &[String],
        origins: &[Origin],
        feeding: &Feeding,
    ) -> Result<Prediction> {
        let (ranges, region) = (Vec::from_iter(solution.variables()), solution.region()?);
        let (names, mut point) =
            (Vec::from_iter(ranges.iter().map(|own| own.0)), vec![None; ranges.len()]);
        for (name, value) in &self.fixed {
            let Some(n) = names.iter().position(|own| own == name) else {
                bail!(
                    "--at: `{}` is not a variable: {}",
                    name.escape_debug(),
                    hint(name, &names, "variables")
                );
            };
            let (_, low, high) = ranges[n];
            ensure!(
                (low..=high).contains(value),
                "--at: {name} = {value} lies outside its range, {low} to {high}"
            );
            ensure!(point[n].replace(*value).is_none(), "--at: `{name}` is given twice");
        }
        let free = Vec::from_iter((0..ranges.len()).filter(|&n| point[n].is_none()));
        let completed = |own: Vec<f64>| {
            let mut own = own.into_iter();
            point.iter().map(move |fixed| fixed.or_else(|| own.next()).unwrap_or(0.0))
        };
        let free_ranges = Vec::from_iter(free.iter().map(|&n| ranges[n]));
        let (rows, cells, slack): (Vec<f64>, _, _) =
            match (&self.grid[..], mesh_path(origins), origins) {
                ([_, ..], _, []) => {
                    let (rows, counts) = grid(&self.grid, &free_ranges)?;
                    (rows.flat_map(completed).collect(), Cells::Grid(counts), ROUNDING)
                }
                ([_, ..], ..) => bail!("--grid takes the place of an input: give one or the other"),
                (_, Some(path), [_]) => {
                    let mesh = Mesh::read(path)?;
                    let rows = files::at(path, || nodes(&mesh, &free_ranges, region.mesh_scale()))?;
                    (
                        rows.into_iter().flat_map(completed).collect(),
                        Cells::Mesh(mesh.body().cloned().collect()),
                        REGION_MARGIN,
                    )
                }
                _ => {
                    ensure!(self.fixed.is_empty(), "--at is for --grid or a mesh");
                    let read = Inputs::open(solution.program(), origins, feeding)?;
                    let points = read.predict(|batch, _| {
                        solution.program().run(batch).map(|_| batch.to_vec())
                    })?;
                    (points.arrays[0].cast(DType::F64).to_vec()?, Cells::None, REGION_MARGIN)
                }
            };
        let points = Tensor::new(&rows, [rows.len() / ranges.len(), ranges.len()])?;
        let inside = region.contains(&points, slack)?;
        let values = program.run(&[points.cast(program.inputs()[0].dtype())])?.swap_remove(0);
        let mut values = Tensor::vector(&inside).unsqueeze(1).select(values, f64::NAN);
        let columns = match expressions {
            [] => solution.fields().to_vec(),
            all => solution.columns_of(all.iter().map(String::as_str))?,
        };
        if let Cells::Grid(counts) = &cells {
            values = values.reshape([&counts[..], &[columns.len()]].concat());
        }
        let outside = inside.iter().filter(|own| !**own).count();
        let warning = format!(
            "{outside} of {} points are outside the domain, where the values are NaN",
            inside.len()
        );
        let warnings = Vec::from_iter((outside > 0 && self.grid.is_empty()).then_some(warning));
        let fields = Fields {
            points,
            inside,
            variables: names.into_iter().map(Into::into).collect(),
            columns,
            free,
            cells,
        };
        Ok(Prediction {
            arrays: vec![values],
            fields: Some(fields),
            warnings,
            ..Prediction::default()
        })
    }
}

type Range<'a> = (&'a str, f64, f64);

fn listed(ranges: &[Range]) -> String {
    Vec::from_iter(ranges.iter().map(|own| own.0)).join(", ")
}

/// The points, with the last variable running fastest, and how many there are along each.
fn grid(
    counts: &[usize],
    ranges: &[Range],
) -> Result<(impl Iterator<Item = Vec<f64>> + use<>, Vec<usize>)> {
    let counts = if let [count] = counts { vec![*count; ranges.len()] } else { counts.to_vec() };
    ensure!(
        counts.len() == ranges.len(),
        "--grid has {} counts, for the variables {}",
        counts.len(),
        listed(ranges)
    );
    ensure!(
        counts.iter().all(|&count| count > 1),
        "--grid needs at least 2 points along a variable: fix one with --at"
    );
    let total = counts.iter().map(|&count| count as f64).product::<f64>();
    memory::ensure_fits(
        total * 64.0 * (ranges.len() + 2) as f64,
        format_args!("a grid of {total} points"),
    )?;
    let axes = Vec::from_iter(
        ranges.iter().zip(&counts).map(|(&(_, low, high), &count)| (low, high, count)),
    );
    let point = move |mut number: usize| {
        let mut point = Vec::from_iter(axes.iter().rev().map(|&(low, high, count)| {
            let share = (number % count) as f64 / (count - 1) as f64;
            number /= count;
            (1.0 - share) * low + share * high
        }));
        point.reverse();
        point
    };
    Ok(((0..total as usize).map(point), counts))
}

/// The coordinates of a mesh's nodes, with the `scale` that the problem's own mesh had if that makes them fit.
fn nodes(mesh: &Mesh, ranges: &[Range], scale: Option<f64>) -> Result<Vec<Vec<f64>>> {
    let axes = if ranges.len() == 3 && !mesh.axes().is_empty() && ranges[2].0 != "t" {
        vec![0, 1, 2]
    } else {
        mesh.axes()
    };
    ensure!(
        axes.len() == ranges.len(),
        "the mesh has {} coordinates, for the variables {}: give the others with --at, as in --at t=0.5",
        axes.len(),
        listed(ranges)
    );
    let scaled = |scale: f64| {
        Vec::from_iter(
            mesh.points.iter().map(|own| Vec::from_iter(axes.iter().map(|&n| own[n] * scale))),
        )
    };
    let fits = |rows: &Vec<Vec<f64>>| {
        let shares = |n: usize| {
            rows.iter().map(move |row| (row[n] - ranges[n].1) / (ranges[n].2 - ranges[n].1))
        };
        let extent =
            |n: usize| shares(n).fold(f64::MIN, f64::max) - shares(n).fold(f64::MAX, f64::min);
        (0..axes.len()).all(|n| shares(n).all(|share| (-1.0..2.0).contains(&share)))
            && (0..axes.len()).any(|n| extent(n) > 0.02)
    };
    let Some(rows) = scale.into_iter().chain([1.0]).map(scaled).find(fits) else {
        let (name, low, high) = ranges[0];
        let all = || mesh.points.iter().map(|own| own[axes[0]]);
        bail!(
            "the mesh has {name} from {} to {}, for a range of {low} to {high}: are the units the same?",
            all().fold(f64::MAX, f64::min),
            all().fold(f64::MIN, f64::max)
        );
    };
    Ok(rows)
}

impl Fields {
    pub fn save(&self, path: &Path, values: &Tensor) -> Result<()> {
        let table = values.cast(DType::F64).reshape([self.inside.len(), self.columns.len()]);
        let inside = Tensor::vector(&self.inside).cast(DType::F64);
        match &*extension(path) {
            "vtu" => {
                let columns = (0..)
                    .zip(&self.columns)
                    .map(|(n, name)| Ok((name.clone(), table.at(1, n).to_vec()?)));
                let columns = columns.chain([inside.to_vec().map(|own| (INSIDE.into(), own))]);
                write_vtu(
                    path,
                    &files::at(path, || self.mesh())?,
                    &columns.collect::<Result<Vec<_>>>()?,
                )
            }
            "npy" => write_columns(path, &[], values),
            "csv" | "tsv" => {
                let names = [&self.variables[..], &self.columns, &[INSIDE.into()]].concat();
                write_columns(
                    path,
                    &names,
                    &Tensor::concat([&self.points, &table, &inside.unsqueeze(1)], 1),
                )
            }
            _ => bail!("{}: the name must end in .vtu, .csv, .tsv or .npy", path.display()),
        }
    }

    /// A grid keeps the cells that lie in the domain.
    fn mesh(&self) -> Result<Mesh> {
        ensure!(
            self.free.len() <= 3,
            "ParaView shows three variables at most: fix the others with --at on a --grid"
        );
        let rows = self.points.to_vec::<f64>()?;
        let points = rows
            .chunks(self.variables.len())
            .map(|row| [0, 1, 2].map(|n| self.free.get(n).map_or(0.0, |&own| row[own])));
        let cell = |kind, corners| Cell { kind, corners, group: 0 };
        let cells = match &self.cells {
            Cells::Mesh(cells) => cells.clone(),
            Cells::None => (0..self.inside.len()).map(|n| cell(Kind::Point, vec![n])).collect(),
            Cells::Grid(counts) => {
                let stride = |axis: usize| counts[axis + 1..].iter().product::<usize>();
                let kind =
                    [Kind::Point, Kind::Line, Kind::Quadrangle, Kind::Hexahedron][counts.len()];
                // The corners go round a face, and then round the one opposite.
                let steps = [0, 1, 3, 2, 4, 5, 7, 6].map(|bits| {
                    (0..counts.len()).map(|axis| (bits >> axis & 1) * stride(axis)).sum::<usize>()
                });
                let firsts = (0..self.inside.len()).filter(|n| {
                    (0..counts.len()).all(|axis| n / stride(axis) % counts[axis] + 1 < counts[axis])
                });
                let all = firsts.map(|first| {
                    Vec::from_iter(steps[..1 << counts.len()].iter().map(|step| first + step))
                });
                all.filter(|corners| corners.iter().all(|&n| self.inside[n]))
                    .map(|corners| cell(kind, corners))
                    .collect()
            }
        };
        Ok(Mesh { points: points.collect(), cells, groups: Vec::new() })
    }
}
