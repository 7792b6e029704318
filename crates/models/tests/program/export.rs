//! ONNX export. `scripts/check_export.py` also runs what these tests write in another runtime.

use std::fs;
use std::path::PathBuf;

use tritonia::formats::write_array;
use tritonia::nn::{
    Activation, BatchNorm, Blueprint, Context, Conv, Dropout, Flatten, Forward, Linear, Module,
    Pool, Sequential,
};
use tritonia::{DType, Input, Pad, Program, Result, Rng, Tensor, Window, grad};

use crate::cases;
use crate::support::assert_close;

/// Checks that the export, imported again, gives the outputs of each run. The files are kept for
/// the script if it names a folder.
pub fn export(name: &str, program: &Program, runs: &[(Vec<Tensor>, Vec<Tensor>)]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let root = std::env::var_os("TRITONIA_EXPORTS").map_or(scratch.path().into(), PathBuf::from);
    let folder = root.join(name);
    fs::create_dir_all(&folder)?;
    program.save(folder.join("model.safetensors"))?;
    program.save(folder.join("model.onnx"))?;
    let mut double = program.clone();
    double.set_dtype(DType::F64)?;
    double.save(folder.join("double.onnx"))?;
    let imported = Program::load(folder.join("model.onnx"))?;
    assert_eq!(imported.parameter_count(), program.parameter_count(), "{name}");
    for (run, (inputs, outputs)) in runs.iter().enumerate() {
        let found = imported.run(inputs).map_err(|error| error.within(name))?;
        assert_close(&found, outputs, 1e-4, name);
        for (kind, tensors) in [("input", inputs), ("output", outputs)] {
            for (number, tensor) in tensors.iter().enumerate() {
                write_array(folder.join(format!("{run}_{kind}_{number}.npy")), tensor)?;
            }
        }
    }
    Ok(())
}

#[test]
fn every_operation_exports() -> Result<()> {
    for case in cases::all() {
        let runs = case.samples().into_iter().map(|x| Ok((x.clone(), case.expected(&x)?)));
        export(&case.name, &case.program()?, &runs.collect::<Result<Vec<_>>>()?)?;
    }
    Ok(())
}

fn vector_function(f: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Program> {
    let input = Input::new("x", [5], DType::F32).free(0, "n");
    Program::trace_with(&(), &[input], |(), x, _| Ok(vec![f(&x[0])?]))
}

#[test]
fn circular_padding_is_not_frozen() -> Result<()> {
    let program = vector_function(|x| Ok(x.pad(0, (4, 4), Pad::Circular)))?;
    let padded = Tensor::vector(&[3f32, 1., 2., 3., 1., 2., 3., 1., 2., 3., 1.]);
    export("circular_padding", &program, &[(vec![Tensor::vector(&[1f32, 2., 3.])], vec![padded])])
}

#[test]
fn the_gradient_of_the_sum_of_squares_is_two() -> Result<()> {
    let program = vector_function(|x| grad(x, |x| Ok(x.square().sum())))?;
    let (ones, twos) = (Tensor::vector(&[1f32; 3]), Tensor::vector(&[2f32; 3]));
    export("gradient_at_ones", &program, &[(vec![ones], vec![twos])])
}

#[test]
fn a_network_and_its_derivatives_export() -> Result<()> {
    let rng = &mut Rng::new(0);
    let network = Sequential::blueprint()
        .then(Conv::blueprint(4, [3]).padding(1))
        .then(Activation::Relu)
        .then(Pool::Max(Window::new(2)))
        .then(Conv::blueprint(4, [3]).padding(1).padding_mode(Pad::Circular))
        .then(BatchNorm::blueprint())
        .then(Activation::Tanh)
        .then(Pool::Average(Window::global()))
        .then(Flatten)
        .then(Dropout::new(0.5)?)
        .then(Linear::blueprint(2))
        .build([1, 1, 8, 8], DType::F32, rng)?;
    let input =
        [Input::new("grid", [2, 1, 8, 8], DType::F32).free(0, "batch").free(2, "h").free(3, "w")];
    for order in 0..3 {
        let program = Program::trace_with(&network, &input, |network, x, cx| {
            Ok(vec![derivative(network, &x[0], cx, order)?])
        })?;
        let [traced, other]: [Result<_>; 2] = [[2, 1, 8, 8], [1, 1, 5, 11]].map(|shape| {
            let x = rng.normal(shape, DType::F32);
            let y = derivative(&network, &x, &mut Context::inference(), order)?;
            Ok((vec![x], vec![y]))
        });
        export(&format!("network_order_{order}"), &program, &[traced?, other?])?;
    }
    Ok(())
}

fn derivative(model: &impl Forward, x: &Tensor, cx: &mut Context, order: usize) -> Result<Tensor> {
    match order {
        0 => model.forward(x, cx),
        _ => grad(x, |x| Ok((derivative(model, x, cx, order - 1)? * 10).square().sum())),
    }
}

#[test]
fn a_plain_network_exports() -> Result<()> {
    let rng = &mut Rng::new(1);
    let network = Sequential::blueprint()
        .then(Conv::blueprint(4, [3]).padding(1).stride(2))
        .then(Activation::Relu)
        .then(Pool::Max(Window::new(2).ceil(true)))
        .then(Conv::blueprint(2, [3]).transposed(true).stride(2))
        .then(Pool::Average(Window::new(2)))
        .then(Flatten)
        .then(Linear::blueprint(2))
        .build([1, 1, 9, 9], DType::F32, rng)?;
    // The input's name is one that the exporter would give to an output.
    let input = Input::new("output", [2, 1, 9, 9], DType::F32).free(0, "batch");
    let [empty, full]: [Result<_>; 2] = [0, 3].map(|batch| {
        let x = rng.normal([batch, 1, 9, 9], DType::F32);
        Ok((vec![x.clone()], vec![network.forward(&x, &mut Context::inference())?]))
    });
    export("plain", &Program::trace(&network, &[input])?, &[empty?, full?])
}
