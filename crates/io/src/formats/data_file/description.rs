//! What a data file holds, for people and as JSON.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde_json::{Value, json};
use tritonia_core::{DType, Error, Result, internal};

use super::{DataFile, Format};
use crate::files;
use crate::formats::arrays::binary::Layout;
use crate::formats::arrays::{idx, npy, npz};
use crate::formats::grids::grid;
use crate::formats::text::printable;
use crate::formats::variables::{Variable, VariableFile};
use crate::formats::{Frame, Grid, ReadOptions, Table, xyz};

type Facts = Vec<(&'static str, Value)>;

/// What is said of a column, array or grid, in the order that people read it.
const PART_FACTS: [&str; 10] =
    ["dtype", "shape", "axes", "units", "order", "min", "max", "mean", "not_finite", "unreadable"];

/// Finding unreadable columns by bisection costs a pass over the table for each failure. This
/// bounds the time for a table with a fault in every column.
const MOST_FAILED_PASSES: usize = 64;

/// Facts about a data file. `Display` gives one on each line, to seven digits.
#[derive(Clone, Debug)]
pub struct Description {
    facts: Facts,
}

/// Reads a whole data file, and describes it. Of `options`, only those for a table's layout matter.
pub fn describe_data(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Description> {
    DataFile::read(path.as_ref())?.describe(options)
}

impl DataFile<'_> {
    /// What [`describe_data`] gives.
    pub fn describe(self, options: &ReadOptions) -> Result<Description> {
        let (path, bytes) = (self.path, &self.bytes);
        let mut facts = vec![("format", json!(format!("{:?}", self.format).to_lowercase()))];
        facts.extend(match self.format {
            Format::Table => {
                let parsed = Table::parse(path, self.bytes, options)?;
                files::at(path, || table(&parsed))?
            }
            Format::Npy => files::at(path, || array(bytes, npy::header(bytes)?))?,
            Format::Idx => files::at(path, || array(bytes, idx::header(bytes)?))?,
            Format::Npz => files::at(path, || archive(bytes))?,
            Format::Xyz => frames(&files::at(path, || xyz::parse(&self.text()))?),
            Format::Chgcar | Format::Cube => volumetric(&self.grid()?)?,
            Format::Variables => return Ok(Description { facts: variables(&self.variables()?) }),
        });
        Ok(Description { facts })
    }
}

impl Description {
    /// One JSON object, whose `format` says which other keys it has.
    pub fn to_json(&self) -> String {
        format!("{:#}", object(self.facts.clone()))
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, value) in &self.facts {
            match value.as_array().filter(|items| items.iter().any(Value::is_object)) {
                None => writeln!(f, "{name}: {}", plain(value))?,
                Some(items) => {
                    writeln!(f, "{name}:")?;
                    items.iter().try_for_each(|item| writeln!(f, "  {}", plain(item)))?;
                }
            }
        }
        Ok(())
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => printable(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", "))
        }
        Value::Object(facts) => {
            let known = PART_FACTS.iter().filter_map(|&key| Some((key, facts.get(key)?)));
            let others: Vec<_> =
                known.map(|(key, value)| format!("{key} {}", plain(value))).collect();
            format!("{}: {}", facts.get("name").map(plain).unwrap_or_default(), others.join(", "))
        }
        Value::Number(number) if number.is_f64() => {
            let rounded =
                number.as_f64().and_then(|value| format!("{value:.6e}").parse::<f64>().ok());
            json!(rounded).to_string()
        }
        other => other.to_string(),
    }
}

fn object(facts: Facts) -> Value {
    facts.into_iter().collect()
}

/// The range and mean of the finite values, and how many others there are.
#[derive(Clone, Default)]
struct Statistics {
    range: Option<(f64, f64)>,
    sum: f64,
    finite: usize,
    others: usize,
}

impl Statistics {
    fn add(&mut self, value: f64) {
        if value.is_finite() {
            let (min, max) = self.range.unwrap_or((value, value));
            self.range = Some((min.min(value), max.max(value)));
            self.sum += value;
            self.finite += 1;
        } else {
            self.others += 1;
        }
    }

    fn facts(self) -> Facts {
        let mut facts = Vec::new();
        if let Some((min, max)) = self.range {
            let mean = self.sum / self.finite as f64;
            facts = vec![("min", json!(min)), ("max", json!(max)), ("mean", json!(mean))];
        }
        facts.extend((self.others > 0).then(|| ("not_finite", json!(self.others))));
        facts
    }
}

fn statistics(values: impl Iterator<Item = f64>) -> Facts {
    let mut statistics = Statistics::default();
    values.for_each(|value| statistics.add(value));
    statistics.facts()
}

fn array(file: &[u8], (layout, start): (Layout, usize)) -> Result<Facts> {
    layout.check_size(start, file.len())?;
    let order = if layout.fortran_order { "Fortran" } else { "C" };
    let mut facts = vec![
        ("dtype", json!(layout.encoding.to_string())),
        ("shape", json!(layout.shape)),
        ("order", json!(order)),
    ];
    // A block at a time, since bytes take eight times the room as f64.
    let size = layout.encoding.size();
    let mut outcome = Ok(());
    let blocks = file[start..].chunks(size << 16).map_while(|block| {
        let part = Layout { shape: vec![block.len() / size], ..layout.clone() };
        let values = part.decode(block, 0, Some(DType::F64)).and_then(|values| values.to_vec());
        values.map_err(|error| outcome = Err(error)).ok()
    });
    facts.extend(statistics(blocks.flatten()));
    outcome.map(|()| facts)
}

fn archive(file: &[u8]) -> Result<Facts> {
    let mut archive = npz::Archive::open(file)?;
    let mut arrays = Vec::new();
    for (nth, name) in archive.names().into_iter().enumerate() {
        let member = archive.member(nth)?;
        let facts = npy::header(&member).and_then(|header| array(&member, header));
        arrays.push(named(&name, facts));
    }
    Ok(vec![("arrays", json!(arrays))])
}

fn variables(file: &VariableFile) -> Facts {
    let facts = |variable: &Variable| {
        let mut facts = vec![
            ("dtype", json!(variable.encoding().to_string())),
            ("shape", json!(variable.shape())),
        ];
        let has_axes = variable.axes.iter().any(|name| !name.is_empty());
        facts.extend(has_axes.then(|| ("axes", json!(variable.axes))));
        facts.extend(variable.text("units").map(|units| ("units", json!(units))));
        let mut statistics = Statistics::default();
        for rows in variable.pieces(variable.rows()) {
            let piece = variable.piece(rows, DType::F64)?;
            internal::elements::<f64>(&piece)?.iter().for_each(|&value| statistics.add(value));
        }
        Ok([facts, statistics.facts()].concat())
    };
    let each = (file.contents.iter())
        .map(|(name, variable)| named(name, variable.clone().and_then(|own| facts(&own))));
    vec![("format", json!(file.format)), ("variables", each.collect())]
}

/// One part of a file. If it cannot be read, the others still can.
fn named(name: &str, facts: Result<Facts>) -> Value {
    let mut facts = facts.unwrap_or_else(|error| vec![("unreadable", json!(error.to_string()))]);
    facts.push(("name", json!(name)));
    object(facts)
}

fn table(table: &Table) -> Result<Facts> {
    let rows = table.row_count()?;
    let positions = table.data_columns();
    let numeric: Vec<_> = positions.iter().copied().filter(|&c| !table.holds_text(c)).collect();
    let mut found = columns(table, &numeric, &mut { MOST_FAILED_PASSES }).into_iter();
    let column = |&position: &usize| {
        let name = table.names().get(position).filter(|name| !name.is_empty()).cloned();
        let name = name.unwrap_or_else(|| (position + 1).to_string());
        let numbers = if table.holds_text(position) { None } else { found.next() };
        named(&name, numbers.unwrap_or_else(|| Ok(vec![("dtype", json!("text"))])))
    };
    let columns: Vec<_> = positions.iter().map(column).collect();
    let shape = [rows, columns.len()];
    Ok(vec![("rows", json!(rows)), ("shape", json!(shape)), ("columns", json!(columns))])
}

/// Reads the columns together, and halves them to find those that cannot be read.
fn columns(table: &Table, positions: &[usize], failures_left: &mut usize) -> Vec<Result<Facts>> {
    if *failures_left == 0 {
        let unread = Error::new("not examined, after so many unreadable cells in other columns");
        return vec![Err(unread); positions.len()];
    }
    let mut all = vec![Statistics::default(); positions.len()];
    let rows = table.each_value(positions, DType::F64, |n, value| {
        if n == 0 {
            all.fill(Statistics::default());
        }
        all[n % positions.len()].add(value);
    });
    *failures_left -= usize::from(rows.is_err());
    match rows {
        Ok(_) => all.into_iter().map(|column| Ok(column.facts())).collect(),
        Err(error) if positions.len() <= 1 => vec![Err(error)],
        Err(_) => (positions.chunks(positions.len().div_ceil(2)))
            .flat_map(|half| columns(table, half, failures_left))
            .collect(),
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Value {
    json!(names.collect::<BTreeSet<_>>())
}

fn frames(frames: &[Frame]) -> Facts {
    let sizes = || frames.iter().map(Frame::len);
    let periodic = frames.iter().filter(|frame| frame.periodic().contains(&true));
    vec![
        ("frames", json!(frames.len())),
        ("atoms", json!(sizes().sum::<usize>())),
        ("fewest_atoms", json!(sizes().min())),
        ("most_atoms", json!(sizes().max())),
        ("periodic_frames", json!(periodic.count())),
        ("species", distinct(frames.iter().flat_map(Frame::species).map(String::as_str))),
        ("columns", distinct(frames.iter().flat_map(Frame::columns))),
        ("keys", distinct(frames.iter().flat_map(Frame::keys))),
    ]
}

fn volumetric(grid: &Grid) -> Result<Facts> {
    let shape = grid.values().shape();
    let facts = vec![
        ("grids", json!(shape[0])),
        ("shape", json!(shape[usize::from(shape[0] == 1)..])),
        ("spacing", json!(grid.steps().map(grid::length))),
        ("cell", json!(grid.atoms().cell())),
        ("volume", json!(grid.volume())),
        ("atoms", json!(grid.atoms().len())),
        ("species", distinct(grid.atoms().species().iter().map(String::as_str))),
    ];
    let values = internal::elements::<f64>(grid.values())?;
    let grids = values.chunks(values.len() / shape[0]).enumerate().map(|(position, values)| {
        named(&format!("grid {}", position + 1), Ok(statistics(values.iter().copied())))
    });
    Ok([facts, vec![("values", grids.collect())]].concat())
}
