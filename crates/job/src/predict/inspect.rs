//! Describes a model or a data file.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tritonia_core::{Error, Result};
use tritonia_io::files;
use tritonia_io::formats::Description;
use tritonia_learn::nn::{Example, Module, Param, Summary};
use tritonia_models::{Input, ModelOrData, Program, model_or_data};
use tritonia_physics::atoms::Potential;

use crate::potential::{description, description_json};
use crate::sources::{DataNotes, Picks, Reading};

/// What [`inspect`] finds in a file. The example of [`convert`](super::convert) reads one.
pub struct Inspection(Subject);

enum Subject {
    Data(Description),
    Model { path: PathBuf, program: Box<Program>, potential: Option<Box<Potential>> },
}

/// Looks at a model or a data file. Of `picks`, only the header and the decimal mark count.
pub fn inspect(path: impl AsRef<Path>, picks: &Picks) -> Result<Inspection> {
    let path = path.as_ref();
    Ok(Inspection(match model_or_data(path)? {
        ModelOrData::Data(data) => {
            Subject::Data(data.describe(&Reading::default().with_layout(picks).options(None))?)
        }
        ModelOrData::Model(program) => {
            let potential = files::at(path, || Potential::from_program(&program))?.map(Box::new);
            Subject::Model { path: path.into(), program, potential }
        }
    }))
}

impl Inspection {
    /// Lines for a person to read. It fails if a model's notes on its data are damaged.
    pub fn text(&self) -> Result<String> {
        match &self.0 {
            Subject::Data(data) => Ok(data.to_string().trim_end().into()),
            Subject::Model { path, program, potential } => {
                let heading = potential.as_deref().map(description).unwrap_or_default();
                let notes = files::at(path, || DataNotes::of(program))?;
                Ok(heading + &model_text(program, &notes).map_err(Error::new)?)
            }
        }
    }

    /// One JSON object.
    pub fn to_json(&self) -> String {
        match &self.0 {
            Subject::Data(data) => data.to_json(),
            Subject::Model { program, potential, .. } => {
                let mut object = model_json(program);
                if let Some(potential) = potential {
                    object["potential"] = description_json(potential);
                }
                format!("{object:#}")
            }
        }
    }
}

/// The inputs with their free axes at the lengths that the model was traced with.
fn example_inputs(program: &Program) -> Vec<Example> {
    program.inputs().iter().map(|input| Example::new(input.shape(), input.dtype())).collect()
}

/// Each output's name and, unless the values of the inputs decide it, its form for the examples.
fn outputs(program: &Program) -> impl Iterator<Item = (&String, Option<Example>)> {
    let mut examples =
        Example::outputs(program, &example_inputs(program)).unwrap_or_default().into_iter();
    program.outputs().iter().map(move |name| (name, examples.next()))
}

fn model_text(program: &Program, notes: &DataNotes) -> Result<String, std::fmt::Error> {
    let mut text = String::from("inputs:\n");
    for input in program.inputs() {
        writeln!(text, "  {}", input.to_string().escape_debug())?;
    }
    let shapes: Vec<_> = example_inputs(program).iter().map(Example::to_string).collect();
    writeln!(
        text,
        "outputs, for {}:",
        if shapes.is_empty() { "no input".into() } else { shapes.join(" ") }
    )?;
    for (name, example) in outputs(program) {
        let form = example.map(|example| format!(": {}{example}", example.dtype()));
        writeln!(text, "  {}{}", name.escape_debug(), form.unwrap_or_default())?;
    }
    for (key, value) in program.metadata().iter().filter(|(key, _)| !key.starts_with("tritonia.")) {
        writeln!(text, "{}: {}", key.escape_debug(), value.escape_debug())?;
    }
    write!(text, "{notes}\n{}", Summary::of(program))?;
    Ok(text)
}

fn model_json(program: &Program) -> Value {
    let input = |input: &Input| {
        let axis = |(length, free): (usize, Option<&str>)| free.map_or(json!(length), Value::from);
        let (dtype, shape) = (input.dtype().to_string(), input.axes().map(axis).collect::<Value>());
        json!({ "name": input.name(), "dtype": dtype, "shape": shape, "example": input.shape() })
    };
    let output = |(name, example): (_, Option<Example>)| {
        let dtype = example.as_ref().map(|example| example.dtype().to_string());
        json!({ "name": name, "dtype": dtype, "example": example.as_ref().map(Example::shape) })
    };
    let tensor = |(path, param): (_, &Param)| {
        let (value, role) = (param.value(), format!("{:?}", param.role()).to_lowercase());
        json!({ "name": path, "role": role, "dtype": value.dtype().to_string(), "shape": value.shape() })
    };
    json!({
        "format": "model",
        "inputs": program.inputs().iter().map(input).collect::<Value>(),
        "outputs": outputs(program).map(output).collect::<Value>(),
        "parameters": program.parameter_count(),
        "tensors": program.state().map(tensor).collect::<Value>(),
        "metadata": program.metadata(),
    })
}
