//! The names and coordinates of an input's axes, which its predictions inherit.

use tritonia_core::{DType, Result, Tensor, memory};
use tritonia_io::formats::column_names::{stem, with_unit};
use tritonia_io::formats::variables::{Attribute, Labelled, Stack, Variable, VariableFile};

use super::rollout::Course;
use crate::sources::{Origin, Reading, Stepping, Windows};

/// What is known of the axes of the outputs.
#[derive(Clone, Debug, Default)]
pub struct Axes {
    /// The names of those before the channels. Without any, there is one of samples.
    pub leading: Vec<String>,
    /// The names and lengths of the input's last axes.
    pub grid: Vec<(String, usize)>,
    pub coordinates: Vec<Labelled>,
}

impl Axes {
    /// For a prediction from each sample of `origin`.
    pub fn of_samples(origin: &Origin, reading: &Reading) -> Result<Self> {
        let Some(paths) = origin.variable_files(reading)? else { return Ok(Self::default()) };
        let options = reading.options(None);
        let first = Stack::new(VariableFile::open(&paths[0])?, &options);
        let Ok(Some(series)) = reading.series(&paths, DType::F64) else {
            // What cannot be read is for the reading itself to report.
            return first.map_or(Ok(Self::default()), |first| Self::of(&first, 0));
        };
        let (mut axes, units) = (Self::of(&series.first, 1)?, &series.timeline.units);
        let are_alike = units.iter().all(|unit| *unit == units[0]);
        axes.lead_with(&series.first, if are_alike { &series.timeline.times } else { &[f64::NAN] });
        Ok(axes)
    }

    /// For a prediction from each of the `windows`, or for the steps of a `course`.
    pub fn of_windows(
        origin: &Origin,
        reading: &Reading,
        windows: &Windows,
        course: Option<Course>,
    ) -> Result<Self> {
        let Stepping { history, every, lead, runs: has_runs, .. } = windows.stepping;
        let (clock, mut axes) = (windows.clock()?, Self::default());
        let runs = Vec::from_iter(clock.runs());
        if let Some(paths) = origin.variable_files(reading)? {
            let first = Stack::new(VariableFile::open(&paths[0])?, &reading.options(None))?;
            axes = Self::of(&first, 1 + usize::from(has_runs))?;
            if let ([run], false) = (&runs[..], has_runs) {
                let starts = match course {
                    Some(Course { steps, start }) => {
                        memory::ensure_fits(
                            16.0 * steps as f64,
                            format_args!("a rollout of {steps} steps"),
                        )?;
                        (0..steps).map(|step| start.saturating_add(step * every)).collect()
                    }
                    None => windows.starts.clone(),
                };
                let ahead = (history - 1).saturating_add(lead).saturating_mul(every);
                let steps = starts.into_iter().map(|start| start.saturating_add(ahead));
                axes.lead_with(&first, &clock.times(run.clone(), steps));
            }
        }
        if course.is_some() && axes.leading.is_empty() {
            axes.leading = ["run", "step"][usize::from(runs.len() == 1)..]
                .iter()
                .map(|&own| own.into())
                .collect();
        }
        Ok(axes)
    }

    /// Those of what is picked from a file, after the first `skipped` of its variables' axes.
    fn of(stack: &Stack, skipped: usize) -> Result<Self> {
        let (variable, mut axes) = (stack.plainest(), Self::default());
        for (axis, (name, length)) in
            variable.axes.iter().zip(variable.shape()).enumerate().skip(skipped)
        {
            axes.grid.push((name.clone(), length));
            axes.coordinates
                .extend(stack.file.coordinate(variable, axis).map(|own| copy(&own)).transpose()?);
        }
        // A curved grid has its longitudes and latitudes as fields.
        let further = variable.text("coordinates").unwrap_or_default().split_whitespace();
        for own in further.filter_map(|name| stack.file.beside(variable, name)) {
            let is_new = axes.coordinates.iter().all(|known| known.name != own.short_name());
            if is_new
                && own
                    .axes
                    .iter()
                    .all(|name| variable.axes[skipped.min(variable.axes.len())..].contains(name))
            {
                axes.coordinates.push(copy(&own)?);
            }
        }
        Ok(axes)
    }

    /// Names the first axis as that of `stack` is, with these positions along it unless any is NaN.
    fn lead_with(&mut self, stack: &Stack, times: &[f64]) {
        let variable = stack.plainest();
        let Some(name) = variable.axes.first().filter(|name| !name.is_empty()) else { return };
        self.leading = vec![name.clone()];
        if let Some(own) =
            stack.file.coordinate(variable, 0).filter(|_| !times.iter().any(|time| time.is_nan()))
        {
            let (axes, values) = (vec![name.clone()], Tensor::vector(times));
            self.coordinates
                .insert(0, Labelled { name: name.clone(), axes, attributes: texts(&own), values });
        }
    }

    /// `values` with the names of the input's axes, as far as its last ones are as long.
    pub fn labelled(&self, name: &str, values: Tensor) -> Labelled {
        let (shape, mut own) = (values.shape(), Labelled::plain(&stem(name), values));
        own.attributes.extend(with_unit(name).map(|(_, unit)| ("units".into(), unit.into())));
        let leading = if self.leading.is_empty() { &["sample".into()][..] } else { &self.leading };
        own.axes.iter_mut().zip(leading).for_each(|(axis, name)| axis.clone_from(name));
        let last = own.axes.iter_mut().zip(shape).skip(leading.len()).rev();
        for ((axis, length), (name, known)) in last.zip(self.grid.iter().rev()) {
            if length == *known && !name.is_empty() {
                axis.clone_from(name);
            }
        }
        own
    }
}

fn copy(variable: &Variable) -> Result<Labelled> {
    let dtype = if variable.dtype() == DType::F32 { DType::F32 } else { DType::F64 };
    let (name, axes) = (variable.short_name().into(), variable.axes.clone());
    Ok(Labelled { name, axes, attributes: texts(variable), values: variable.values(dtype)? })
}

/// Its attributes of text, but for those of the format and those that name variables left behind.
fn texts(variable: &Variable) -> Vec<(String, String)> {
    let is_kept = |key: &str| !key.starts_with('_') && !["CLASS", "NAME", "bounds"].contains(&key);
    let text = |(key, value): (&String, &Attribute)| match value {
        Attribute::Text(text) if is_kept(key) => Some((key.clone(), text.clone())),
        _ => None,
    };
    variable.attributes.iter().filter_map(text).collect()
}
