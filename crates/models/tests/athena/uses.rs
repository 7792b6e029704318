//! What can be done with a loaded network.

use tritonia::formats::load_athena_with_state;
use tritonia::nn::{Context, Model, Module, gradients};
use tritonia::{Program, Result, Tensor, grad};

use crate::cards::batch_norm;
use crate::support::*;

#[test]
fn a_network_takes_any_batch_and_survives_saving() -> Result<()> {
    let program = load(network(&[input("2 2"), batch_norm("1"), dense("2", 4, &[1.0; 4])]))?;
    assert_eq!(signature(&program), ["input: f32[batch, 2, 2]"]);
    for program in [saved_and_loaded(&program)?, program] {
        for batch in [1, 2, 5] {
            let x = tensor(&[1.0, 2.0, 3.0, 4.0].repeat(batch), &[batch, 2, 2]);
            assert_close(&program.run(&[x])?[0], &vec![10.0; batch]);
        }
    }
    Ok(())
}

#[test]
fn a_network_has_derivatives_by_its_input_and_its_weights() -> Result<()> {
    let cards = [input("2"), dense("1", 2, &[0.5, -0.25]), card("ACTV", "2", &activation("tanh"))];
    let program = load(network(&cards))?;
    let (x, slope) = (tensor(&[2.0, 1.0], &[1, 2]), 1.0 - 0.75f64.tanh().powi(2));
    let total = |program: &Program, x: &Tensor| Ok(program.run(std::slice::from_ref(x))?[0].sum());
    assert_close(&grad(&x, |x| total(&program, x))?, &[0.5 * slope, -0.25 * slope]);
    let (_, by_weights) =
        gradients(&program, &mut Context::inference(), |program, _| total(program, &x))?;
    assert_close(by_weights.get("full_1.weight").unwrap(), &[2.0 * slope, slope]);
    Ok(())
}

#[test]
fn dropout_keeps_in_training_the_mean_that_it_predicts() -> Result<()> {
    let program = load(network(&[input("4000"), card("DROPOUT", "1", "RATE = .25")]))?;
    let y = program.call(&[tensor(&[1.0; 4000], &[1, 4000])], &mut Context::training(1, 0))?;
    assert!(values(&y[0]).iter().all(|&y| y == 0.0 || (y - 1.0).abs() < 1e-6));
    assert!((y[0].mean().item()? - 0.75).abs() < 0.03);
    Ok(())
}

#[test]
fn batch_norm_keeps_athenas_share_of_its_statistics_in_training() -> Result<()> {
    let program = load(network(&[input("1 2"), batch_norm("1")]))?;
    assert_eq!(program.parameter_count(), 4);
    let mut cx = Context::training(0, 0);
    program.call(&[tensor(&[4.0, 0.0, 6.0, 2.0], &[2, 2, 1])], &mut cx)?;
    let (_, mean) =
        program.state().find(|(path, _)| *path == "batchnorm1d_1.running_mean").unwrap();
    assert_close(&cx.latest(mean), &[2.0, 1.0]);
    Ok(())
}

#[test]
fn a_recurrent_card_starts_from_zeros_and_can_be_stepped_on() -> Result<()> {
    let [u, v, b, c, readout, steps] = draws([6, 9, 3, 3, 3, 8]);
    let body = format!(
        "INPUT_SIZE = 2; HIDDEN_SIZE = 3; USE_BIAS = T; {}; {}",
        activation("tanh; scale = 2"),
        weights(&[&u, &v, &b, &c])
    );
    let saved = file(network(&[input("2"), card("RECU", "1", &body), dense("2", 3, &readout)]));
    let (first, stepped) = (Program::load(&saved)?, load_athena_with_state(&saved)?);
    assert_eq!(signature(&stepped), ["input: f32[batch, 2]", "recu_1_state: f32[batch, 3]"]);
    let step = |x: &[f64], state: &[f64]| {
        map(&sum(&[&product(&u, x), &b, &product(&v, state), &c]), |z| 2.0 * z.tanh())
    };
    let (mut expected, mut state) = (vec![0.0; 3], tensor(&[0.0; 3], &[1, 3]));
    for x in steps.chunks(2) {
        let y = first.run(&[tensor(x, &[1, 2])])?;
        assert_close(&y[0], &product(&readout, &step(x, &[0.0; 3])));
        let outputs = stepped.run(&[tensor(x, &[1, 2]), state])?;
        expected = step(x, &expected);
        assert_close(&outputs[0], &product(&readout, &expected));
        state = outputs[1].clone();
    }
    Ok(())
}

#[test]
fn several_inputs_are_told_apart_by_shape_or_by_index() -> Result<()> {
    let joined = |first, second| {
        network(&[input(first), input(second), card("CONCATENATE", "1 2", "INPUT_LAYER_IDS = 1 2")])
    };
    let unequal = load(joined("2", "1"))?;
    assert_eq!(signature(&unequal), ["input_1: f32[batch, 2]", "input_2: f32[batch, 1]"]);
    assert_refused(joined("1", "1"), &["card 2", "which is which", "INDEX"]);
    let indexed = load(joined("1; INDEX = 2", "1; INDEX = 1"))?;
    assert_close(
        &indexed.run(&[tensor(&[1.0], &[1, 1]), tensor(&[2.0], &[1, 1])])?[0],
        &[2.0, 1.0],
    );
    Ok(())
}
