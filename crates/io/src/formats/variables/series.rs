//! Files that are joined along the first axis of their variables, and read in pieces.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tritonia_core::{DType, Result, Tensor, bail, ensure, internal};

use super::{Grid, Stack, TimeUnit, VariableFile};
use crate::files;
use crate::formats::ReadOptions;

/// Each open file holds a descriptor and its latest chunks.
const MOST_OPEN_FILES: usize = 8;

/// The same variables in one file or more, as one array.
pub struct Series {
    /// What is picked from the first file.
    pub first: Arc<Stack>,
    /// When each row was, as far as the files say.
    pub timeline: Timeline,
    paths: Vec<PathBuf>,
    options: ReadOptions,
    /// The files that were read last, by their numbers, with the latest at the end.
    open: Mutex<Vec<(usize, Arc<Stack>)>>,
}

/// The first axis of a [`Series`].
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// For each file, the number of rows up to its end.
    pub ends: Vec<usize>,
    /// The coordinate of each row, or NaN.
    pub times: Vec<f64>,
    /// For each file, the unit of its times.
    pub units: Vec<TimeUnit>,
    /// The rows at which the grid covers another place than in the file before.
    pub moves: Vec<usize>,
}

impl Series {
    /// Opens every file once, so that a bad one is found at the start.
    pub fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        let stack = |path| Stack::new(VariableFile::open(path)?, options).map(Arc::new);
        let Some((first, others)) = paths.split_first() else {
            bail!("the list of files is empty")
        };
        let first = stack(first)?;
        let (paths, options) = (paths.to_vec(), options.clone().dtype(first.dtype));
        let (timeline, open) = (Timeline::default(), Mutex::default());
        let mut series = Self { first: Arc::clone(&first), timeline, paths, options, open };
        series.append(&first)?;
        let grid = files::at(&series.paths[0], || Grid::of(&first))?;
        let (mut before, whose) = (grid.clone(), format!("in {}", series.paths[0].display()));
        for path in others {
            let (own, start) = (stack(path)?, series.count());
            series.append(&own)?;
            let own = files::at(path, || Grid::of(&own))?;
            files::at(path, || own.check_lies_as(&grid, &whose))?;
            series.timeline.moves.extend(own.check_covers(&before, "").is_err().then_some(start));
            before = own;
        }
        Ok(series)
    }

    fn append(&mut self, stack: &Stack) -> Result<()> {
        let (first, variable) = (&self.first, stack.plainest());
        let described = |own: &Stack| {
            let unit = own.variables[0].text("units").map(|unit| format!(" in {unit}"));
            match own.channels.is_empty() {
                true => {
                    format!("{:?}{}", own.shape.get(1..).unwrap_or(&[]), unit.unwrap_or_default())
                }
                false => format!("{:?} with {}", &own.shape[1..], own.channels.join(", ")),
            }
        };
        files::at(&stack.file.path, || {
            ensure!(!stack.shape.is_empty(), Shape: "`{}` is a single number, with no samples", variable.name);
            let (own, wanted, path) =
                (described(stack), described(first), first.file.path.display());
            ensure!(own == wanted, Shape: "its rows are {own}, but those of {path} are {wanted}");
            let coordinate =
                stack.file.coordinate(variable, 0).filter(|own| own.len() == stack.len());
            let Timeline { ends, times, units, .. } = &mut self.timeline;
            if let Some(coordinate) = &coordinate {
                times.extend(coordinate.values(DType::F64)?.to_vec::<f64>()?);
            }
            ends.push(ends.last().unwrap_or(&0) + stack.len());
            times.resize(ends[ends.len() - 1], f64::NAN);
            let text = |key| coordinate.as_ref().and_then(|own| own.text(key)).unwrap_or("");
            units.push(TimeUnit::new(text("units"), text("calendar")));
            Ok(())
        })
    }

    /// Whether the first axis of what is picked from `path` counts time steps.
    pub fn is_along_time(path: &std::path::Path, options: &ReadOptions) -> Result<bool> {
        let file = VariableFile::open(path)?;
        let name = options.arrays.first().or(options.array.as_ref());
        let variable = files::at(path, || {
            name.map_or_else(|| file.only_variable(), |own| file.variable(own))
        })?;
        Ok(variable.starts_with_time())
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.timeline.times.len()
    }

    fn row_bytes(&self) -> usize {
        self.first.shape[1..].iter().product::<usize>() * self.first.dtype.size()
    }

    /// The memory that all rows would take.
    pub fn bytes_if_read(&self) -> usize {
        self.count().saturating_mul(self.row_bytes())
    }

    /// These rows, which must be there. Neighbours are read together.
    pub fn take(&self, rows: &[usize]) -> Result<Tensor> {
        let shape = [&[rows.len()], &self.first.shape[1..]].concat();
        let ends = &self.timeline.ends;
        let values = internal::filled(self.first.dtype, &shape, |mut out| {
            for run in rows.chunk_by(|&a, &b| b == a + 1 && ends.binary_search(&b).is_err()) {
                let file = ends.partition_point(|&end| end <= run[0]);
                let start = run[0] - self.rows_of(file).start;
                let (own, rest) = out.split_at_mut(run.len() * self.row_bytes());
                self.stack(file)?.read_into(start..start + run.len(), own)?;
                out = rest;
            }
            Ok(())
        })?;
        files::at(&self.paths[0], || self.options.pick_columns(values))
    }

    fn rows_of(&self, file: usize) -> Range<usize> {
        let ends = &self.timeline.ends;
        file.checked_sub(1).map_or(0, |before| ends[before])..ends[file]
    }

    fn stack(&self, file: usize) -> Result<Arc<Stack>> {
        if file == 0 {
            return Ok(Arc::clone(&self.first));
        }
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let stack = match open.iter().position(|(own, _)| *own == file) {
            Some(place) => open.remove(place).1,
            None => Arc::new(Stack::new(VariableFile::open(&self.paths[file])?, &self.options)?),
        };
        let is_unchanged = stack.len() >= self.rows_of(file).len()
            && stack.shape.get(1..) == self.first.shape.get(1..);
        ensure!(is_unchanged, "{} has changed since it was first read", self.paths[file].display());
        open.push((file, Arc::clone(&stack)));
        if open.len() > MOST_OPEN_FILES {
            open.remove(0);
        }
        Ok(stack)
    }
}
