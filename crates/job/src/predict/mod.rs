//! Using a model on data files, and describing or converting a file.

mod convert;
mod frames;
mod grad;
mod inputs;
mod inspect;
mod prediction;
mod screen;

use std::num::NonZero;
use std::path::{Path, PathBuf};

pub use convert::convert;
pub use grad::Derivative;
use inputs::{Feeding, Inputs, check_layout};
pub use inspect::{Inspection, inspect};
pub use prediction::Prediction;
use tritonia_core::{Result, checked, ensure};
use tritonia_io::files;
use tritonia_models::Program;
use tritonia_physics::atoms::Potential;
use tritonia_physics::pde::{Solution, Text};

use crate::sources::Picks;

/// Runs a model on data files, which it reads as those of its training were read.
///
/// ```
/// use tritonia::job::{Derivative, Predictor};
/// use tritonia::{DType, Input, Program};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("x.csv");
/// std::fs::write(&path, "x\n1\n3\n")?;
/// let input = Input::new("x", [2, 1], DType::F64).free(0, "batch");
/// let square = Predictor::new(Program::trace_with(&(), &[input], |_, x, _| Ok(vec![x[0].square()]))?);
/// assert_eq!(square.predict(&[&path])?.arrays()[0].to_vec::<f64>()?, [1.0, 9.0]);
/// let slopes = square.grad(&[&path], &Derivative::new())?;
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
    outputs: Option<usize>,
    feeding: Feeding,
}

impl Predictor {
    /// For a model in memory.
    pub fn new(model: Program) -> Self {
        let feeding = Feeding::default();
        Self { model, path: None, expressions: Vec::new(), outputs: None, feeding }
    }

    /// For a model file: ours, ONNX or athena's.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self { path: Some(path.into()), ..Self::new(Program::load(path)?) })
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

    /// For the model of a PDE: predicts these, such as `-k*T_x`, in place of the fields.
    pub fn expressions(self, expressions: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { expressions: expressions.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps only the first `count` outputs, unless the model is a potential. Only those must have
    /// a row for each sample.
    pub fn outputs(self, count: usize) -> Self {
        Self { outputs: Some(count), ..self }
    }

    /// The outputs for one file for each input, or for one file that holds them all. A potential
    /// takes any number of XYZ files.
    pub fn predict(&self, inputs: &[impl AsRef<Path>]) -> Result<Prediction> {
        checked(|| self.predict_from(&owned(inputs)))
    }

    /// A gradient by one input, in the shape of that input.
    pub fn grad(&self, inputs: &[impl AsRef<Path>], derivative: &Derivative) -> Result<Prediction> {
        checked(|| derivative.evaluate(&self.model, &owned(inputs), &self.feeding))
    }

    fn predict_from(&self, paths: &[PathBuf]) -> Result<Prediction> {
        let program = match &self.expressions[..] {
            [] => self.model.clone(),
            all => (self.blame(Solution::from_program(self.model.clone()))?)
                .program_of(all.iter().map(|text| Text::from(&**text).at("--expression")))?,
        };
        if let Some(potential) = self.blame(Potential::from_program(&program))? {
            return frames::predict(&potential, paths, &self.feeding).map(Prediction::of_frames);
        }
        let names = program.outputs();
        let wanted = self.outputs.unwrap_or(names.len());
        ensure!(wanted <= names.len(), "{wanted} files are named for the outputs {names:?}");
        check_layout(&self.feeding.picks, paths)?;
        let inputs = Inputs::open(&self.model, paths, &self.feeding)?;
        let outputs =
            inputs.map(|batch, _| Ok(program.run(batch)?.into_iter().take(wanted).collect()))?;
        Ok(Prediction::of_arrays(outputs, inputs.warnings()))
    }

    /// Puts the name of the model's file before an error.
    fn blame<T>(&self, result: Result<T>) -> Result<T> {
        if let Some(path) = &self.path { files::at(path, || result) } else { result }
    }
}

fn owned(paths: &[impl AsRef<Path>]) -> Vec<PathBuf> {
    paths.iter().map(|path| path.as_ref().into()).collect()
}
