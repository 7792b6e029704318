//! The names and coordinates that go with predictions, into a table or a NetCDF file.

use std::path::Path;

use tritonia_core::{Result, Tensor, bail, checked, ensure};
use tritonia_io::files;
use tritonia_io::formats::Table;
use tritonia_io::formats::column_names::with_suffix;
use tritonia_io::formats::data_file::write_table;
use tritonia_io::formats::variables::{Labelled, write_netcdf};
use tritonia_models::Program;

use super::axes::Axes;
use crate::sources::{DataNotes, Family, Origin, Picks, Reading};

#[derive(Clone, Debug, Default)]
pub struct Labels {
    /// For each output, its name and those of its channels if they are known.
    outputs: Vec<(String, Vec<String>)>,
    /// The outputs that have a spread, and where that is among the arrays.
    spreads: Vec<(usize, usize)>,
    /// A column of the input, with its name.
    pub ids: Option<(String, Vec<String>)>,
    pub axes: Axes,
}

impl Labels {
    /// `columns` names those of the first output, where the notes do not.
    pub fn new(program: &Program, notes: &DataNotes, columns: Vec<String>) -> Self {
        let channels = |reading: &Reading| match reading.categories.is_empty() {
            true => reading.known_names(),
            false => reading.categories.clone(),
        };
        let known = notes
            .targets
            .iter()
            .map(channels)
            .chain([columns])
            .chain(std::iter::repeat(Vec::new()));
        let mut outputs: Vec<_> = program.outputs().iter().cloned().zip(known).collect();
        let first = outputs.len().saturating_sub(notes.spreads.len());
        let spreads: Vec<_> = notes
            .spreads
            .iter()
            .copied()
            .zip(first..outputs.len())
            .filter(|own| own.0 < first)
            .collect();
        for &(output, spread) in &spreads {
            outputs[spread].1 =
                outputs[output].1.iter().map(|own| with_suffix(own, "_spread")).collect();
        }
        Self { outputs, spreads, ..Self::default() }
    }

    /// Takes this `column` of the first of `origins` that is a table.
    pub fn carry(&mut self, column: &str, origins: &[Origin], picks: &Picks) -> Result<()> {
        let is_table = |own: &&Origin| own.family() == Family::Other;
        let Some(path) = origins.iter().filter(is_table).find_map(Origin::path) else {
            bail!("--id names a column of a table, and no input is one")
        };
        let reading =
            Reading::default().with_picks(&Picks::new().columns(column), 0).with_layout(picks);
        let table = Table::read(path, &reading.options(None))?;
        let positions = files::at(path, || table.positions(reading.columns))?;
        ensure!(positions.len() == 1, "--id takes one column, not {}", positions.len());
        let name = table.names().get(positions[0]).filter(|own| !own.is_empty());
        self.ids = Some((name.cloned().unwrap_or("id".into()), table.text(positions[0] + 1)?));
        Ok(())
    }

    /// An output, and then its spread if it has one.
    fn with_spread(&self, output: usize) -> impl Iterator<Item = usize> {
        let spreads = self.spreads.iter().filter(move |own| own.0 == output).map(|own| own.1);
        [output].into_iter().chain(spreads)
    }

    /// Whether it knows this output, which a gradient is none of.
    pub fn knows(&self, output: usize) -> bool {
        output < self.outputs.len()
    }

    /// Writes a header, and a row for each sample with its ID, an output and its spread.
    pub fn write_table(&self, path: &Path, arrays: &[Tensor], output: usize) -> Result<()> {
        let (mut names, ids): (Vec<_>, Vec<_>) = self.ids.clone().into_iter().unzip();
        let rows = arrays[output].shape().first().copied().unwrap_or(1);
        let given = ids.first().map_or(rows, Vec::len);
        ensure!(
            given == rows,
            "{}: there are {given} IDs for {rows} rows of results",
            path.display()
        );
        for own in self.with_spread(output) {
            let ((name, channels), shape) = (&self.outputs[own], arrays[own].shape());
            let width: usize = shape.iter().skip(1).product();
            let are_known = shape.get(1) == Some(&channels.len()) && self.axes.leading.len() < 2;
            let stems = if are_known || channels.len() == 1 {
                &channels[..]
            } else {
                std::slice::from_ref(name)
            };
            let each = width / stems.len().max(1);
            let numbered = |name, at| {
                if each == 1 { String::clone(name) } else { with_suffix(name, &format!("_{at}")) }
            };
            names.extend(stems.iter().flat_map(|name| (0..each).map(move |at| numbered(name, at))));
        }
        let arrays: Vec<_> = self.with_spread(output).map(|own| arrays[own].clone()).collect();
        write_table(path, &names, &ids, &arrays)
    }

    /// Writes a variable for each named channel of an output and of its spread, with the coordinates.
    pub fn write_netcdf(&self, path: &Path, arrays: &[Tensor], output: usize) -> Result<()> {
        let mut variables = Vec::new();
        for own in self.with_spread(output) {
            let ((name, channels), array) = (&self.outputs[own], &arrays[own]);
            let axis = self.axes.leading.len().max(1);
            if array.shape().get(axis) == Some(&channels.len()) {
                for (position, name) in (0..).zip(channels) {
                    variables.push(
                        self.axes
                            .labelled(name, checked(|| Ok(array.at(axis as isize, position)))?),
                    );
                }
            } else {
                let name = if let [only] = &channels[..] { only } else { name };
                variables.push(self.axes.labelled(name, array.clone()));
            }
        }
        let spans = |variable: &Labelled, own: &Labelled| {
            let lengths = || variable.axes.iter().zip(variable.values.shape());
            own.axes.iter().zip(own.values.shape()).all(|axis| lengths().any(|other| other == axis))
        };
        let is_used = |own: &&Labelled| variables.iter().any(|variable| spans(variable, own));
        let mut all: Vec<_> = self.axes.coordinates.iter().filter(is_used).cloned().collect();
        let further: Vec<_> =
            all.iter().filter(|own| own.axes != [&*own.name]).map(|own| &*own.name).collect();
        let further = (!further.is_empty()).then(|| ("coordinates".to_owned(), further.join(" ")));
        variables.iter_mut().for_each(|own| own.attributes.extend(further.clone()));
        all.extend(variables);
        files::write_with(path, |file| write_netcdf(file, &all))
    }
}
