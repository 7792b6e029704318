//! `tritonia predict`.

use tritonia_core::{Result, ensure};
use tritonia_io::files;
use tritonia_io::formats::write_array;
use tritonia_models::Program;
use tritonia_physics::atoms::Potential;
use tritonia_physics::pde::{Solution, Text};

use super::arguments::Predict;
use super::inputs::{Inputs, check_layout};

pub fn run(arguments: &Predict) -> Result<()> {
    let model = Program::load(&arguments.model)?;
    let program = match &arguments.expression[..] {
        [] => model.clone(),
        expressions => files::at(&arguments.model, || Solution::from_program(model.clone()))?
            .program_of(expressions.iter().map(|text| Text::from(&**text).at("--expression")))?,
    };
    if let Some(potential) = files::at(&arguments.model, || Potential::from_program(&program))? {
        return super::potential::predict(&potential, arguments);
    }
    let (wanted, names) = (arguments.out.len(), program.outputs());
    ensure!(wanted <= names.len(), "{wanted} files are named for the outputs {names:?}");
    check_layout(&arguments.feeding.picks, &arguments.inputs)?;
    let inputs = Inputs::open(&model, &arguments.inputs, &arguments.feeding)?;
    let outputs =
        inputs.map(|batch, _| Ok(program.run(batch)?.into_iter().take(wanted).collect()))?;
    arguments.out.iter().zip(&outputs).try_for_each(|(path, output)| write_array(path, output))?;
    inputs.warn();
    Ok(())
}
