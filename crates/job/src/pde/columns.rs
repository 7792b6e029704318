//! Columns or arrays, in a file or in memory, that go by the names of a problem.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tritonia_core::{DType, Error, Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::column_names::{Spelling, candidates, exact, stem};
use tritonia_io::formats::data_file::DataFile;
use tritonia_io::formats::{Column, ReadOptions, Table, read_array};
use tritonia_physics::pde::Cloud;

use crate::settings::{Content, Entry};
use crate::sources::{Family, Reading};

use super::grid::paired;

const TAG: &str = "tag";
/// What follows it in a column's name gives variables their values there: `T (K) @ t=0.1`.
const AT: &str = " @ ";

pub struct Columns {
    /// For arrays in memory, what messages call them.
    path: PathBuf,
    contents: Contents,
    /// Each name that the file has, and where.
    places: Vec<(String, Column)>,
    /// The names that have a column for each of several instants, as COMSOL writes them.
    series: Vec<(String, Vec<usize>)>,
}

enum Contents {
    Table(Box<Table>),
    Matrix(Tensor),
    Archive(Vec<String>),
    /// Names, and for each an array or a list of tags.
    Memory(Vec<String>, Vec<Entry>),
}

/// The values of a field or a definition at `[points, variables]`.
#[derive(Clone)]
pub struct Samples {
    pub quantity: String,
    pub points: Tensor,
    pub values: Vec<f64>,
}

/// What a file of tagged points may have.
pub fn cloud_names(variables: &[String]) -> Vec<String> {
    let normals = variables.iter().map(|variable| normal_name(variable));
    variables.iter().cloned().chain(normals).chain([TAG.into()]).collect()
}

fn normal_name(variable: &str) -> String {
    format!("n_{variable}")
}

impl Columns {
    /// Looks for each of `names` in the header, unless `chosen` says where it is.
    pub fn open(
        path: &Path,
        reading: &Reading,
        names: Vec<String>,
        chosen: Vec<(String, Column)>,
    ) -> Result<Self> {
        let options = reading.options(Some(DType::F64));
        let contents = match Family::of(path) {
            Family::Npy => Contents::Matrix(read_array(path, &options)?),
            Family::Npz | Family::Variables => {
                Contents::Archive(DataFile::read(path)?.array_names()?)
            }
            Family::Other => Contents::Table(Box::new(Table::read(path, &options)?)),
        };
        Self { path: path.into(), contents, places: chosen, series: Vec::new() }.with_names(&names)
    }

    /// The same for an `entry` that is a matrix, or a table of arrays.
    pub fn in_memory(
        entry: &Entry,
        names: Vec<String>,
        chosen: Vec<(String, Column)>,
    ) -> Result<Self> {
        let contents = match &entry.value {
            Content::Table(entries) => {
                let (header, columns) = entries.iter().cloned().unzip();
                Contents::Memory(header, columns)
            }
            _ => Contents::Matrix(array(entry)?),
        };
        Self { path: "in memory".into(), contents, places: chosen, series: Vec::new() }
            .with_names(&names)
    }

    fn with_names(self, names: &[String]) -> Result<Self> {
        let mut all = self;
        // A column that has been given another meaning does not also go by its own name.
        let taken = |(_, column): &(String, Column)| match column {
            Column::Number(number) => number.checked_sub(1),
            Column::Name(name) => (all.header().iter().position(|own| own == name))
                .or_else(|| position(all.header(), name, std::slice::from_ref(name)).ok()?),
            _ => None,
        };
        let taken: Vec<_> = all.places.iter().filter_map(taken).collect();
        for name in names {
            let wanted = match all.place(name) {
                Some(Column::Name(own)) if !own.contains(AT) => own,
                Some(_) => continue,
                None => name,
            };
            let instants = candidates(all.header(), wanted, &[exact]);
            if !instants.is_empty() && instants.iter().all(|&n| all.header()[n].contains(AT)) {
                all.places.retain(|own| own.0 != *name);
                all.places.push((name.clone(), Column::Number(instants[0] + 1)));
                all.series.push((name.clone(), instants));
            } else if all.place(name).is_none() {
                let found = files::at(&all.path, || position(all.header(), name, names))?;
                let found = found.filter(|position| !taken.contains(position));
                all.places
                    .extend(found.map(|position| (name.clone(), Column::Number(position + 1))));
            }
        }
        Ok(all)
    }

    pub fn header(&self) -> &[String] {
        match &self.contents {
            Contents::Table(table) => table.names(),
            Contents::Matrix(_) => &[],
            Contents::Archive(names) | Contents::Memory(names, _) => names,
        }
    }

    fn place(&self, name: &str) -> Option<&Column> {
        self.places.iter().find(|(own, _)| own == name).map(|(_, column)| column)
    }

    pub fn required_place(&self, name: &str) -> Result<&Column> {
        self.place(name).ok_or_else(|| self.lacks(&format!("`{name}`")))
    }

    fn lacks(&self, what: &str) -> Error {
        let names: Vec<_> =
            self.header().iter().map(|name| name.escape_debug().to_string()).collect();
        let has = if names.is_empty() {
            "it names nothing".into()
        } else {
            format!("it has {}", names.join(", "))
        };
        let path = self.path.display();
        Error::new(format_args!(
            "{path}: nothing is named {what}: {has}. Say which is which with `columns`"
        ))
    }

    /// If nothing names the columns, takes them to be `names`.
    pub fn or_in_order(mut self, names: &[String]) -> Result<Self> {
        if !self.places.is_empty() || !self.header().is_empty() {
            return Ok(self);
        }
        if let Contents::Table(table) = &self.contents {
            self.contents = Contents::Matrix(table.clone().gaps_as_nan().numbers([0; 0])?);
        }
        let shape = if let Contents::Matrix(all) = &self.contents { all.shape() } else { vec![] };
        ensure!(
            shape.get(1..) == Some(&[names.len()]),
            "{}: without a header it needs the columns {}, but its shape is {shape:?}. Say which \
             is which with `columns`",
            self.path.display(),
            names.join(", ")
        );
        self.places = names.iter().cloned().zip((1..).map(Column::Number)).collect();
        Ok(self)
    }

    /// A column, or an array of any shape. With `gaps`, an empty cell is NaN.
    fn values(&self, column: &Column, gaps: bool) -> Result<Tensor> {
        let options = ReadOptions::new().dtype(DType::F64);
        match (&self.contents, column) {
            (Contents::Table(table), _) if gaps => {
                table.clone().gaps_as_nan().numbers([column.clone()])
            }
            (Contents::Table(table), _) => table.numbers([column.clone()]),
            (Contents::Matrix(all), _) => files::at(&self.path, || {
                options.columns([column.clone()]).pick_columns(all.clone())
            }),
            (Contents::Memory(names, entries), _) => array(self.entry(names, entries, column)?),
            (Contents::Archive(names), _) => {
                let numbered = |n: &usize| names.get(n.wrapping_sub(1)).cloned();
                let name = if let Column::Number(n) = column { numbered(n) } else { None };
                read_array(&self.path, &options.array(name.unwrap_or_else(|| column.to_string())))
            }
        }
    }

    fn entry<'a>(&self, names: &[String], all: &'a [Entry], column: &Column) -> Result<&'a Entry> {
        let place = match column {
            Column::Number(number) => number.checked_sub(1),
            _ => names.iter().position(|name| *name == column.to_string()),
        };
        place.and_then(|place| all.get(place)).ok_or_else(|| self.lacks(&format!("`{column}`")))
    }

    /// These columns side by side, with this many `rows`.
    fn matrix(&self, names: &[String], rows: usize, gaps: bool) -> Result<Tensor> {
        let column = |name: &String| {
            let column = self.required_place(name)?;
            let values = self.values(column, gaps)?.flatten(0);
            let (path, count) = (self.path.display(), values.shape()[0]);
            ensure!(count == rows, Shape: "{path}: column {column} has {count} values for {rows} tags");
            Ok(values)
        };
        Ok(Tensor::stack(&names.iter().map(column).collect::<Result<Vec<_>>>()?, 1))
    }

    /// Each of `quantities` that the file has, without its gaps. `order` has the variable along
    /// each axis of a grid, if the user has said.
    pub fn samples(
        &self,
        variables: &[String],
        quantities: &[String],
        order: Option<&[usize]>,
    ) -> Result<Vec<Samples>> {
        let mut all = Vec::new();
        for (quantity, column) in
            quantities.iter().filter_map(|name| Some((name, self.place(name)?)))
        {
            let series = self.series.iter().find(|own| own.0 == *quantity).map(|own| &own.1[..]);
            let instants = series
                .into_iter()
                .flatten()
                .map(|&n| (Column::Number(n + 1), &self.header()[n][..]));
            let blame =
                |error: Error| error.within(format_args!("{}: `{quantity}`", self.path.display()));
            let (mut points, mut values, mut seen) = (Vec::new(), Vec::new(), Vec::new());
            for (column, title) in instants.chain(series.is_none().then(|| (column.clone(), ""))) {
                let given = Vec::from_iter(variables.iter().map(|name| assigned(title, name)));
                ensure!(
                    !seen.contains(&given),
                    "{}: several columns have `{quantity}` at one instant: choose with `columns`",
                    self.path.display()
                );
                let own = self.values(&column, true)?;
                let axis = |(name, given): (&String, &Option<f64>)| match (self.place(name), given)
                {
                    (None, Some(value)) => Ok(Tensor::full(own.shape(), *value, DType::F64)),
                    _ => self.values(self.required_place(name)?, false),
                };
                let axes = variables.iter().zip(&given).map(axis).collect::<Result<Vec<_>>>()?;
                let found = paired(variables, &axes, &own, order).map_err(blame)?;
                points.extend(found.0);
                values.extend(found.1);
                seen.push(given);
            }
            let points = Tensor::new(&points, [values.len(), variables.len()])?;
            all.push(Samples { quantity: quantity.clone(), points, values });
        }
        if all.is_empty() {
            return Err(self.lacks(&format!("`{}`", quantities.join("` or `"))));
        }
        Ok(all)
    }

    /// The names of a function's arguments, and its values. Unless they are `listed`, the arguments are
    /// all other columns, and the values are the last if none has the function's `name`.
    pub fn function(
        mut self,
        name: &str,
        listed: Option<Vec<String>>,
    ) -> Result<(Vec<String>, Samples)> {
        let arguments = match (listed, self.header()) {
            (Some(listed), _) => listed,
            (None, []) => vec!["the first column".into()],
            (None, header) => {
                let own = match self.place(name) {
                    Some(Column::Number(number)) => *number,
                    Some(_) => {
                        bail!("{}: with `columns`, list the `arguments` too", self.path.display())
                    }
                    None => header.len(),
                };
                let others = header.iter().zip(1..).filter(|(_, number)| *number != own);
                let others = Vec::from_iter(
                    others.map(|(title, number)| (stem(title), Column::Number(number))),
                );
                self.places =
                    others.iter().cloned().chain([(name.into(), Column::Number(own))]).collect();
                others.into_iter().map(|own| own.0).collect()
            }
        };
        let (name, count) = ([name.to_owned()], arguments.len());
        ensure!(
            (1..=3).contains(&count),
            "{}: a table has 1 to 3 arguments, not {count}: list them as `arguments`",
            self.path.display()
        );
        let samples =
            self.or_in_order(&[&arguments[..], &name].concat())?.samples(&arguments, &name, None);
        let samples = samples.map_err(|error| match count {
            1 => error,
            _ => error.within(format_args!("with {} as its `arguments`", arguments.join(", "))),
        })?;
        Ok((arguments, samples[0].clone()))
    }

    /// Rows with the tag `interior` are inside the domain, and any other tag names a part of its
    /// boundary.
    pub fn cloud(&self, variables: &[String], interior: &str) -> Result<Cloud> {
        let path = self.path.display();
        let tags: Vec<String> = match &self.contents {
            Contents::Table(table) => table.text(self.required_place(TAG)?.clone())?,
            Contents::Memory(names, all) => {
                self.entry(names, all, self.required_place(TAG)?)?.read()?
            }
            _ => bail!("{path}: tagged points must be a table, such as a .csv file"),
        };
        let own =
            Vec::from_iter(variables.iter().filter(|name| self.place(name).is_some()).cloned());
        if own.is_empty() {
            return Err(self.lacks(&format!("`{}`", variables.join("` or `"))));
        }
        let points = self.matrix(&own, tags.len(), false)?;
        let normal_names: Vec<_> = own.iter().map(|name| normal_name(name)).collect();
        let normals = match normal_names.iter().any(|name| self.place(name).is_some()) {
            true => Some(self.matrix(&normal_names, tags.len(), true)?),
            false => None,
        };
        let rows = |is_wanted: &dyn Fn(&str) -> bool| {
            let rows = (0..).zip(&tags).filter(|(_, tag)| is_wanted(tag));
            Tensor::vector(&rows.map(|(row, _)| row).collect::<Vec<i64>>())
        };
        files::at(&self.path, || check_spellings(&tags, interior))?;
        let is_interior = |tag: &str| tag.eq_ignore_ascii_case(interior);
        ensure!(
            tags.iter().any(|tag| is_interior(tag)),
            "{path}: no row has the tag `{interior}`: set `interior` to the tag of the inner points"
        );
        let cloud = Cloud::new(own, points.take(0, &rows(&is_interior)));
        let parts: BTreeSet<_> = tags.iter().filter(|tag| !is_interior(tag)).collect();
        Ok(parts.into_iter().fold(cloud, |cloud, part| {
            let rows = rows(&|tag| tag == part);
            cloud.part(part, points.take(0, &rows), normals.as_ref().map(|all| all.take(0, &rows)))
        }))
    }
}

/// The value that a column's title gives a variable.
fn assigned(title: &str, variable: &str) -> Option<f64> {
    let pairs = title.split_once(AT)?.1.split([',', ';']).filter_map(|own| own.split_once('='));
    let (_, value) = pairs
        .into_iter()
        .find(|(name, _)| name.trim() == variable || (name.trim(), variable) == ("t", "time"))?;
    tritonia_io::formats::text::number(value.split_whitespace().next()?)
}

fn array(entry: &Entry) -> Result<Tensor> {
    match &entry.value {
        Content::Array(array) => {
            entry.check(ReadOptions::new().dtype(DType::F64).convert(array.clone()))
        }
        _ => Ok(Tensor::vector(&entry.read::<Vec<f64>>()?)),
    }
}

/// A stray spelling of a tag would take its points out of their condition unnoticed.
fn check_spellings(tags: &[String], interior: &str) -> Result<()> {
    let mut seen = BTreeMap::new();
    for tag in tags {
        let plain = tag.trim_matches(|c: char| !c.is_alphanumeric() && !"+-".contains(c));
        let first = *seen.entry(plain.to_lowercase()).or_insert(tag);
        let are_interior = [first, tag].iter().all(|tag| tag.eq_ignore_ascii_case(interior));
        ensure!(
            first == tag || are_interior,
            "the tags {first:?} and {tag:?} look like one: spell them alike"
        );
    }
    Ok(())
}

/// Where `header` has `name`, perhaps with a unit in brackets. Letter case and `_` count only if
/// they tell it from another of `names`. A temperature `T` is never taken for a time `t`.
fn position(header: &[String], name: &str, names: &[String]) -> Result<Option<usize>> {
    let joined: Spelling = |word| word.to_lowercase().replace(['_', ' '], "");
    let alike = names.iter().filter(|other| joined(other) == joined(name));
    let is_distinct = alike.count() == 1 && joined(name) != "t";
    let spellings: &[Spelling] = if is_distinct { &[exact, joined] } else { &[exact] };
    match candidates(header, name, spellings)[..] {
        [a, b, ..] => bail!("`{name}` may be column {} or {}: choose with `columns`", a + 1, b + 1),
        ref found => Ok(found.first().copied()),
    }
}
