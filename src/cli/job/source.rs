//! One array of a job: a file, and how to read and scale it.

use std::path::{Path, PathBuf};

use super::table::{Kind, Read, Table};
use super::tree::{Node, Value};
use crate::cli::reading::{Family, Reading, is_pattern};
use crate::data::{Loader, Source};
use crate::formats::Column;
use crate::train::Scaling;
use crate::{DType, Result};

#[derive(Clone)]
pub struct SourcePlan {
    pub node: Node,
    pub path: PathBuf,
    pub reading: Reading,
    pub dtype: Option<DType>,
}

impl SourcePlan {
    /// Reads `"x.npy"` or `{ file = "x.csv", .. }`. Keys that it lacks are those of `like`.
    pub fn read(node: &Node, folder: &Path, like: Option<&Self>) -> Result<Self> {
        node.table_or("file", |table| Self::from_table(table, folder, like))
    }

    pub fn from_table(table: &Table, folder: &Path, like: Option<&Self>) -> Result<Self> {
        let path = match (table.get::<String>("file")?, like) {
            (Some(file), _) => folder.join(file),
            (None, Some(like)) => like.path.clone(),
            (None, None) => return Err(table.missing("file")),
        };
        let base = like.map(|like| like.reading.for_file(&path)).unwrap_or_default();
        let list_column = table.get("files_in_column")?.or(base.list_column);
        let reading = Reading {
            family: Family::of(&path),
            array: table.get("array")?.or(base.array),
            columns: table.get_or("columns", base.columns)?,
            categories: table.get_or("categories", base.categories)?,
            header: table.get("header")?.or(base.header),
            decimal_comma: table.get("decimal_comma")?.or(base.decimal_comma),
            file_per_sample: list_column.is_some() || is_pattern(&path),
            list_column,
            spacing: table.get("spacing")?.or(base.spacing),
            per_volume: table.get_or("per_volume", base.per_volume)?,
        };
        let dtype = table.get("dtype")?.or(like.and_then(|like| like.dtype));
        Ok(Self { node: table.node.clone(), path, reading, dtype })
    }

    /// The samples, as `dtype` unless the job names another type.
    pub fn open(&self, loader: &Loader, dtype: DType) -> Result<Source> {
        self.node.check(self.reading.open(&self.path, loader, self.dtype.or(Some(dtype))))
    }
}

impl Read for Column {
    fn read(node: &Node) -> Result<Self> {
        match &node.value {
            Value::Text(name) => Ok(Self::Name(name.clone())),
            Value::Integer(_) => node.read().map(Self::Number),
            _ => Err(node.expected("a column's name, or its number from 1")),
        }
    }
}

const SCALINGS: &[Kind<Scaling>] = &[
    ("standard", |_| Ok(Scaling::standard())),
    ("range", |t| t.get_or("range", (-1.0, 1.0)).map(|(low, high)| Scaling::range(low, high))),
    ("fixed", |t| Ok(Scaling::fixed(t.get_or("offset", 0.0)?, t.get_or("scale", 1.0)?))),
    ("log", |_| Ok(Scaling::none().after_log(0.0))),
];

impl Read for Scaling {
    fn read(node: &Node) -> Result<Self> {
        node.table_or("kind", |table| {
            let mut scaling = table.of_kind(SCALINGS)?;
            if table.get_or("log", false)? {
                scaling = scaling.after_log(0.0);
            }
            scaling = table.option(scaling, "log_shift", Self::after_log)?;
            table.option(scaling, "joint", Scaling::joint)
        })
    }
}
