//! Using a model on data, and describing or converting a file.

mod axes;
mod convert;
mod fields;
mod frames;
mod grad;
mod inputs;
mod inspect;
mod labels;
mod prediction;
mod rollout;
mod screen;
mod select;

use std::num::NonZero;
use std::path::{Path, PathBuf};

pub use convert::{convert, convert_with_lengths};
use fields::Layout;
pub use grad::Derivative;
use inputs::{Feeding, Inputs, check_layout};
pub use inspect::{Inspection, inspect};
use labels::Labels;
pub use prediction::Prediction;
use rollout::Course;
use tritonia_core::{Error, Result, checked, ensure};
use tritonia_io::files;
use tritonia_io::files::guard::{self, InputFiles};
use tritonia_io::formats::data_file::separator;
use tritonia_models::Program;
use tritonia_physics::atoms::Potential;
use tritonia_physics::pde::{Solution, Text};

use crate::settings::Value;
use crate::sources::{DataNotes, Origin, Picks};

/// Runs a model on data files, which it reads as those of its training were read, or on the arrays
/// and frames that stand for them in a job.
///
/// ```
/// use tritonia::job::{Derivative, Predictor};
/// use tritonia::{DType, Input, Program, Tensor};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("x.csv");
/// std::fs::write(&path, "x\n1\n3\n")?;
/// let input = Input::new("x", [2, 1], DType::F64).free(0, "batch");
/// let square = Predictor::new(Program::trace_with(&(), &[input], |_, x, _| Ok(vec![x[0].square()]))?);
/// assert_eq!(square.predict([&path])?.arrays()[0].to_vec::<f64>()?, [1.0, 9.0]);
/// let slopes = square.grad([Tensor::matrix(&[[1.0], [3.0]])], &Derivative::new())?;
/// assert_eq!(slopes.arrays()[0].to_vec::<f64>()?, [2.0, 6.0]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Predictor {
    model: Program,
    /// The model's file, for messages.
    path: Option<PathBuf>,
    expressions: Vec<String>,
    /// That file, and any that it names.
    files: InputFiles,
    destinations: Option<Vec<PathBuf>>,
    feeding: Feeding,
    layout: Layout,
    id: Option<String>,
}

impl Predictor {
    /// For a model in memory.
    pub fn new(model: Program) -> Self {
        let (expressions, files, feeding, layout) = Default::default();
        Self {
            model,
            path: None,
            files,
            expressions,
            destinations: None,
            feeding,
            layout,
            id: None,
        }
    }

    /// For a model file: ours, ONNX or athena's.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        guard::watch(&InputFiles::default(), || {
            let model = Program::load(path)?;
            Ok(Self { path: Some(path.into()), files: guard::inputs(), ..Self::new(model) })
        })
    }

    /// Sets which parts of the files are read.
    pub fn picks(mut self, picks: Picks) -> Self {
        self.feeding.picks = picks;
        self
    }

    /// Runs this many samples at a time, to save memory. The model must treat samples apart.
    /// With 0 it decides itself, which is the default.
    pub fn batch_size(mut self, samples: usize) -> Self {
        self.feeding.batch_size = NonZero::new(samples);
        self
    }

    /// For a model that was trained to predict the next time step: takes so many `steps`, and feeds it
    /// its own predictions. It begins at the time step `start` of each run, counted from 0. The result
    /// is `[steps, ..]`, or `[runs, steps, ..]` for several runs.
    pub fn rollout(mut self, steps: NonZero<usize>, start: usize) -> Self {
        self.feeding.course = Some(Course { steps: steps.get(), start });
        self
    }

    /// Starts each row of a saved table with its cell of this column of the input.
    pub fn id(self, column: impl Into<String>) -> Self {
        Self { id: Some(column.into()), ..self }
    }

    /// For the model of a PDE: predicts and differentiates these, such as `-k*T_x`, in place of the fields.
    pub fn expressions(self, expressions: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { expressions: expressions.into_iter().map(Into::into).collect(), ..self }
    }

    /// For the model of a PDE: predicts on an even grid over the ranges, instead of at an input. It takes
    /// one count for all variables that are not [fixed](Predictor::at), or one for each.
    pub fn grid(mut self, counts: impl IntoIterator<Item = usize>) -> Self {
        self.layout.grid = counts.into_iter().collect();
        self
    }

    /// Gives a variable one value on a grid or a mesh, such as the time.
    pub fn at(mut self, variable: impl Into<String>, value: f64) -> Self {
        self.layout.fixed.push((variable.into(), value));
        self
    }

    /// Saves a PDE's values at the points of an input as those on a grid are: with a header, the
    /// coordinates, and whether each point is in the domain.
    pub fn coordinates(mut self, are_wanted: bool) -> Self {
        self.layout.has_coordinates = are_wanted;
        self
    }

    /// Names the files that the prediction will be [saved](Prediction::save) to, so that a wrong one
    /// is refused before the work. Only so many outputs are kept, unless the model is a potential.
    pub fn destinations(self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self { destinations: Some(paths.into_iter().map(Into::into).collect()), ..self }
    }

    /// The outputs for a file, an array or a list of samples for each input, or for one file that
    /// holds them all. A potential takes any number of XYZ files and lists of frames.
    pub fn predict(&self, inputs: impl IntoIterator<Item: Into<Value>>) -> Result<Prediction> {
        self.watched(|| self.predict_from(inputs.into_iter().map(Into::into).collect()))
    }

    /// For a potential: the `count` frames of the inputs whose least certain atom is the most
    /// uncertain, to be labelled and trained on. Of each `run` of frames it takes at most one.
    pub fn select(
        &self,
        inputs: impl IntoIterator<Item: Into<Value>>,
        count: NonZero<usize>,
        run: NonZero<usize>,
    ) -> Result<Prediction> {
        self.watched(|| {
            let potential = Potential::from_program(&self.model).and_then(|own| {
                own.ok_or_else(|| Error::new("the model is not an interatomic potential"))
            });
            let inputs = inputs.into_iter().map(Into::into).collect();
            let frames =
                select::select(&self.blame(potential)?, inputs, &self.feeding, [count, run])?;
            Ok(Prediction { frames, ..Prediction::default() })
        })
    }

    /// A gradient by one input, in the shape of that input.
    pub fn grad(
        &self,
        inputs: impl IntoIterator<Item: Into<Value>>,
        derivative: &Derivative,
    ) -> Result<Prediction> {
        self.watched(|| {
            derivative.evaluate(&self.model, &self.program()?, &origins(inputs)?, &self.feeding)
        })
    }

    fn watched(&self, body: impl FnOnce() -> Result<Prediction>) -> Result<Prediction> {
        guard::watch(&self.files, || {
            guard::reserve_distinct(self.destinations.as_deref().unwrap_or_default())?;
            checked(body).map(|prediction| Prediction { files: guard::inputs(), ..prediction })
        })
    }

    /// The model, or its expressions.
    fn program(&self) -> Result<Program> {
        match &self.expressions[..] {
            [] => Ok(self.model.clone()),
            all => (self.blame(Solution::from_program(self.model.clone()))?)
                .program_of(all.iter().map(|text| Text::from(&**text).at("--expression"))),
        }
    }

    fn predict_from(&self, inputs: Vec<Value>) -> Result<Prediction> {
        let (program, notes) = (self.program()?, self.blame(DataNotes::of(&self.model))?);
        ensure!(
            self.feeding.course.is_none() || notes.stepping.is_some(),
            "--steps needs a model that was trained on `data.windows`"
        );
        let is_table = |path: &PathBuf| separator(path).is_some();
        let has_tables = self.destinations.as_ref().is_none_or(|all| all.iter().any(is_table));
        ensure!(
            self.id.is_none() || has_tables,
            "--id is for a .csv or .tsv file, and no output is one"
        );
        if let Some(potential) = self.blame(Potential::from_program(&program))? {
            let (frames, warnings) = frames::predict(&potential, inputs, &self.feeding)?;
            return Ok(Prediction { frames, warnings, ..Prediction::default() });
        }
        let (origins, names) = (origins(inputs)?, program.outputs());
        let destinations = self.destinations.as_deref().unwrap_or_default();
        if self.layout.is_asked_for(&origins, destinations) {
            let solution = self.blame(Solution::from_program(self.model.clone()))?;
            return self.layout.predict(
                &solution,
                &program,
                &self.expressions,
                &origins,
                &self.feeding,
            );
        }
        let wanted = self.destinations.as_ref().map_or(names.len(), Vec::len);
        ensure!(wanted <= names.len(), "{wanted} files are named for the outputs {names:?}");
        check_layout(&self.feeding.picks, &origins)?;
        let columns = match (Solution::from_program(self.model.clone()), &self.expressions[..]) {
            (Ok(solution), []) => solution.fields().to_vec(),
            (Ok(solution), all) => solution.columns_of(all.iter().map(String::as_str))?,
            _ => Vec::new(),
        };
        let mut labels = Labels::new(&program, &notes, columns);
        if let Some(column) = &self.id {
            labels.carry(column, &origins, &self.feeding.picks)?;
        }
        // A file also gets the spread of its output.
        let kept = if notes.spreads.is_empty() { wanted.max(1) } else { names.len() };
        let inputs = Inputs::open(&self.model, &origins, &self.feeding)?;
        let prediction =
            inputs.predict(|batch, _| Ok(program.run(batch)?.into_iter().take(kept).collect()))?;
        labels.axes = inputs.axes;
        Ok(Prediction { labels, ..prediction })
    }

    /// Puts the name of the model's file before an error.
    fn blame<T>(&self, result: Result<T>) -> Result<T> {
        if let Some(path) = &self.path { files::at(path, || result) } else { result }
    }
}

fn origins(inputs: impl IntoIterator<Item: Into<Value>>) -> Result<Vec<Origin>> {
    let numbered = inputs.into_iter().zip(1..);
    numbered.map(|(input, number)| Origin::new(input.into(), format!("input {number}"))).collect()
}
