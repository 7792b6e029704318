//! Models that were put together from `docs/models.md`, without our writer. PyTorch and NumPy
//! computed the values in the files beside them.

use tritonia::nn::Model;
use tritonia::nn::{Module, Role};
use tritonia::optim::{Optimiser, Sgd};
use tritonia::{Program, Result, Tensor};

use crate::support::{Stored, assert_reproduces, fixture};

pub const MODELS: [&str; 4] =
    ["operations", "imported", "../version_2/products", "../version_2/solvers"];

pub fn expected(name: &str) -> Stored {
    Stored::read(fixture(&format!("{name}.expected.safetensors")))
}

pub fn inputs(program: &Program, expected: &Stored) -> Vec<Tensor> {
    program
        .inputs()
        .iter()
        .map(|input| expected.tensor(&format!("input/{}", input.name())))
        .collect()
}

#[test]
fn every_operation_keeps_its_meaning_also_when_saved_again() -> Result<()> {
    let again = tempfile::NamedTempFile::new()?;
    for name in MODELS {
        let (stored, expected) =
            (Program::load(fixture(&format!("{name}.safetensors")))?, expected(name));
        stored.save(&again)?;
        for program in [stored, Program::load(&again)?] {
            assert_eq!(program.metadata()["unit"], "Å");
            let outputs = program.run(&inputs(&program, &expected))?;
            let wanted = expected.tensors.keys().filter(|name| name.starts_with("output/"));
            assert_eq!(outputs.len(), wanted.count());
            for (output, found) in program.outputs().iter().zip(&outputs) {
                assert_reproduces(
                    found,
                    &expected.tensor(&format!("output/{output}")),
                    1e-12,
                    output,
                );
            }
        }
    }
    Ok(())
}

#[test]
fn roles_updates_and_checks_keep_their_meaning() -> Result<()> {
    let (mut program, expected) =
        (Program::load(fixture("operations.safetensors"))?, expected("operations"));
    let roles =
        |program: &Program| program.state().map(|(_, param)| param.role()).collect::<Vec<_>>();
    assert_eq!(roles(&program), [Role::Trainable, Role::Constant, Role::Buffer, Role::Constant]);

    let mut inputs = inputs(&program, &expected);
    let product = program.outputs().iter().position(|name| name == "matmul").unwrap();
    Optimiser::new(Sgd::new(), 0.1)
        .step(&mut program, |program, cx| Ok(program.call(&inputs, cx)?[product].sum()))?;
    assert_reproduces(&program.parameter("mean")?, &expected.tensor("updated/mean"), 1e-12, "mean");

    program.unfreeze("kernel")?;
    assert_eq!(roles(&program)[1], Role::Trainable);

    inputs[0] = Tensor::concat([&inputs[0]; 4], 0);
    inputs[2] = Tensor::vector(&[0i64, 1, 11, 2]);
    let message = program.run(&inputs).unwrap_err().to_string();
    assert!(message.contains("index 2 is 11"), "{message}");
    Ok(())
}
