//! `tritonia predict`.

use tritonia_core::ensure;

use super::arguments::Predict;
use super::inputs::Inputs;
use crate::Result;
use crate::formats::{load_model, write_array};

pub fn run(arguments: &Predict) -> Result<()> {
    let program = load_model(&arguments.model)?;
    let (wanted, names) = (arguments.out.len(), program.outputs());
    ensure!(wanted <= names.len(), "{wanted} files are named for the outputs {names:?}");
    let inputs = Inputs::open(&program, &arguments.inputs, &arguments.feeding)?;
    let outputs =
        inputs.map(|inputs, _| Ok(program.run(inputs)?.into_iter().take(wanted).collect()))?;
    arguments.out.iter().zip(&outputs).try_for_each(|(path, output)| write_array(path, output))
}
