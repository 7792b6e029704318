//! `tritonia inspect`.

use std::fmt::Write;

use serde_json::{Value, json};
use tritonia_core::{Error, Result};
use tritonia_io::files;
use tritonia_learn::nn::{Example, Module, Param, Summary};
use tritonia_models::{Contents, Input, Program, model_or_data};
use tritonia_physics::atoms::Potential;

use super::arguments::Inspect;
use super::potential::{description, description_json};
use super::reading::{DataNotes, Reading};
use super::say;

pub fn run(Inspect { file, json, layout }: &Inspect) -> Result<()> {
    let program = match model_or_data(file)? {
        Contents::Model(program) => *program,
        Contents::Data(data) => {
            let data = data.describe(&Reading::default().with_layout(layout).options(None))?;
            return say(if *json { data.to_json() } else { data.to_string().trim_end().into() });
        }
    };
    let potential = files::at(file, || Potential::from_program(&program))?;
    if *json {
        let mut object = model_json(&program);
        if let Some(potential) = &potential {
            object["potential"] = description_json(potential);
        }
        return say(format_args!("{object:#}"));
    }
    let heading = potential.as_ref().map(description).unwrap_or_default();
    let notes = files::at(file, || DataNotes::of(&program))?;
    say(heading + &model_text(&program, &notes).map_err(Error::new)?)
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
