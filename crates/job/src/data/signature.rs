//! Traces a job's layers with every axis free that can be, so that a convolutional network takes
//! grids of sizes that it was not trained on.

use tritonia_core::Result;
use tritonia_learn::nn::{Example, Model};
use tritonia_models::{Input, Program};

pub fn trace_freely<M: Model + Clone>(
    model: &M,
    names: &[String],
    examples: &[Example],
) -> Result<Program> {
    let input = |(name, example): (&String, &Example)| {
        let input = Input::new(name, example.shape(), example.dtype());
        // All samples share an input that a batch has once.
        let is_shared =
            example.shape().first() == Some(&1) && examples[0].shape().first() > Some(&1);
        if is_shared { input } else { input.free(0, "batch") }
    };
    let mut program =
        Program::trace(model, &names.iter().zip(examples).map(input).collect::<Vec<_>>())?;
    let rank = examples.iter().map(|example| example.shape().len()).max().unwrap_or(0);
    for axis in 1..rank {
        // An axis of length 1 may be one that broadcasts.
        let is_fixed = |input: &Input| {
            input.shape().get(axis).is_some_and(|&length| length > 1)
                && input.free_name(axis).is_none()
        };
        for name in names {
            let alone = |input: &Input| input.name() == name && is_fixed(input);
            program = freed(model, program, axis, &format!("{name}_axis_{axis}"), alone);
        }
        // Grids that are added or joined can change their size only together.
        program = freed(model, program, axis, &format!("axis_{axis}"), is_fixed);
    }
    Ok(program)
}

/// `program` with `axis` of the `chosen` inputs free, or as it was if the model cannot take that.
fn freed<M: Model + Clone>(
    model: &M,
    program: Program,
    axis: usize,
    name: &str,
    chosen: impl Fn(&Input) -> bool,
) -> Program {
    let free =
        |input: &Input| if chosen(input) { input.clone().free(axis, name) } else { input.clone() };
    let inputs: Vec<_> = program.inputs().iter().map(free).collect();
    if inputs == program.inputs() {
        program
    } else {
        Program::trace(model, &inputs).unwrap_or(program)
    }
}
