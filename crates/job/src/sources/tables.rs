//! Reads tables by the names in their headers.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use tritonia_core::{DType, Result, Tensor, bail, ensure};
use tritonia_io::files;
use tritonia_io::formats::column_names::matched;
use tritonia_io::formats::data_file::DataFile;
use tritonia_io::formats::{Column, Table};
use tritonia_learn::data::matches;

use super::{Family, Picked, Reading, is_pattern};

use super::names::has_names;

/// Values, and the names of their columns if the file has any.
pub type Named<T> = (T, Vec<String>);

impl Reading {
    /// The file, if it may be a table.
    fn unknown_file<'a>(&self, path: &'a Path) -> Result<Option<DataFile<'a>>> {
        let is_other =
            Family::of(path) != Family::Other || self.has_named_arrays() || self.is_for_grids();
        (!is_other).then(|| DataFile::read(path)).transpose()
    }

    /// The values in a file that may be a table. Nothing for any other, which need not be read whole.
    pub(super) fn read_table(
        &self,
        path: &Path,
        dtype: Option<DType>,
    ) -> Result<Option<Named<Tensor>>> {
        if !self.categories.is_empty() {
            let (values, names) = self.one_hot(path)?;
            return Ok(Some((values.cast(dtype.unwrap_or(DType::F64)), names)));
        }
        let Some(file) = self.unknown_file(path)? else { return Ok(None) };
        if !file.is_table() {
            return Ok(Some((file.array(&self.options(dtype))?, Vec::new())));
        }
        let table = self.lined_up(file.table(&self.options(dtype))?);
        let table =
            if self.has_gaps || self.missing.is_some() { table.gaps_as_nan() } else { table };
        let (positions, names) = self.choose(path, &table)?;
        let values = table.numbers(numbered(&positions))?;
        let (rows, samples) = (values.shape()[0], self.samples.unwrap_or(0));
        if rows < samples
            && table.empty_lines().count() >= samples - rows
            && let Some(line) = table.empty_lines().next()
        {
            bail!(
                "{}: it has {rows} rows for {samples} samples, since an empty line such as line \
                 {line} is no row: write `nan` for a missing value",
                path.display()
            );
        }
        Ok(Some((values, names)))
    }

    fn lined_up(&self, table: Table) -> Table {
        if self.skips_empty_rows { table } else { table.with_empty_rows(self.samples.unwrap_or(0)) }
    }

    /// Where `table` has the columns to read, and their names.
    fn choose(&self, path: &Path, table: &Table) -> Result<Named<Vec<usize>>> {
        let (header, own) = (table.headings(), table.positions(self.columns.clone()));
        files::at(path, || {
            self.check_numbers(table.names())?;
            if !has_names(&header) {
                let own = own?;
                if self.picked == Picked::Earlier && self.header != Some(false) {
                    let names = if self.names.is_empty() { &self.weighs } else { &self.names };
                    let mut placed: Vec<_> = own.iter().zip(names).collect();
                    placed.sort();
                    table.check_order(&Vec::from_iter(
                        placed.into_iter().map(|(_, name)| name.clone()),
                    ))?;
                }
                return Ok((own, Vec::new()));
            }
            let positions = self.positions(&header, own)?;
            let names = positions.iter().map(|&position| header[position].clone()).collect();
            Ok((positions, names))
        })
    }

    /// Whether each row is of each category, `[rows, categories]`.
    fn one_hot(&self, path: &Path) -> Result<Named<Tensor>> {
        let table = self.lined_up(Table::read(path, &self.options(None))?);
        let (positions, names) = self.choose(path, &table)?;
        let [column] = &numbered(&positions)[..] else {
            bail!("`categories` needs one column of a table in `columns`, not {}", positions.len())
        };
        let words = table.text(column.clone())?;
        Ok((files::at(path, || self.one_hot_of(&words))?, names))
    }

    pub(super) fn one_hot_of(&self, words: &[String]) -> Result<Tensor> {
        let categories = &self.categories;
        let places: FxHashMap<_, _> = categories.iter().map(String::as_str).zip(0i64..).collect();
        ensure!(places.len() == categories.len(), "`categories` names one of them twice");
        let place = |(sample, word): (usize, &String)| match places.get(word.as_str()) {
            Some(&place) => Ok(place),
            None => bail!("sample {sample}: `{word}` is not among the categories {categories:?}"),
        };
        let labels: Vec<_> = words.iter().enumerate().map(place).collect::<Result<_>>()?;
        Ok(Tensor::vector(&labels).one_hot(categories.len()))
    }

    /// For samples that are a table each: picks from all of them the names that it picks from the
    /// `first`, with their units.
    pub fn for_samples_like(&self, first: &Path) -> Result<Named<Self>> {
        let Some(file) = self.unknown_file(first)?.filter(DataFile::is_table) else {
            return Ok((self.clone(), Vec::new()));
        };
        let table = file.table(&self.options(None))?;
        let (positions, names) = self.choose(first, &table)?;
        if names.is_empty() {
            return Ok((self.clone(), names));
        }
        let written: Vec<_> = positions.iter().map(|&at| table.names()[at].clone()).collect();
        let is_by_number = self.picked != Picked::Earlier
            && self.names.is_empty()
            && self.columns.iter().all(|column| matches!(column, Column::Number(_)));
        let are_distinct = matched(&written, table.names()).iter().all(Option::is_some);
        let is_free = self.may_be_renamed && table.names().len() == 1;
        let columns = match is_by_number || is_free || !are_distinct {
            true => numbered(&positions),
            false => written.into_iter().map(Column::Name).collect(),
        };
        Ok((Self { columns, ..self.clone() }, names))
    }

    /// One of the files that a pattern matches, or that a table lists.
    pub(super) fn first_sample(&self, path: &Path) -> Result<Option<PathBuf>> {
        if let Some(column) = self.list_column.as_ref().filter(|_| !is_pattern(path)) {
            let names = Table::read(path, &self.options(None))?.text(column.clone())?;
            return Ok(names.first().map(|name| path.parent().unwrap_or(path).join(name)));
        }
        Ok(files::at(path, || matches(path))?.into_iter().next())
    }
}

fn numbered(positions: &[usize]) -> Vec<Column> {
    positions.iter().map(|position| Column::Number(position + 1)).collect()
}
