//! Scalings, in training and in the saved model.

use tritonia::data::Arrays;
use tritonia::loss::Mse;
use tritonia::metric::{Metric, RelativeL2};
use tritonia::train::{Preprocessing, Scaling, Trainer};
use tritonia::{DType, Input, Program, Result, Rng, Tensor};

use crate::checks::saved_and_loaded;
use crate::support::{assert_close, assert_fails, linear, sgd, values};

#[test]
fn scalings_match_values_worked_by_hand_and_can_be_undone() -> Result<()> {
    // Two samples of three channels, of which the last is constant, on a grid of two points.
    let x =
        Tensor::new(&[1.0, 1.0, 10.0, 30.0, 4.0, 4.0, 3.0, 3.0, 10.0, 30.0, 4.0, 4.0], [2, 3, 2])?;
    let data = Arrays::new([x.clone()], [x.clone()])?;
    let logs = [2.0, 2.0, 11.0, 31.0, 5.0, 5.0].map(f64::ln);
    for (scaling, first_sample) in [
        (Scaling::standard(), [-1.0, -1.0, -1.0, 1.0, 0.0, 0.0]),
        (Scaling::range(0.0, 4.0), [0.0, 0.0, 0.0, 4.0, 2.0, 2.0]),
        (Scaling::range(0.0, 29.0).joint(true), [0.0, 0.0, 9.0, 29.0, 3.0, 3.0]),
        (Scaling::fixed(2.0, 2.0), [-0.5, -0.5, 4.0, 14.0, 1.0, 1.0]),
        (Scaling::none().after_log(1.0), logs),
    ] {
        let preprocessing = Preprocessing::fit(&data, &[], &[scaling], DType::F64)?;
        let scaled = preprocessing.scale_targets(std::slice::from_ref(&x))?;
        assert_close("scaled", &values(&scaled[0])[..6], &first_sample);
        assert_close("restored", &values(&preprocessing.restore_outputs(&scaled)?[0]), &values(&x));
    }
    Ok(())
}

#[test]
fn statistics_skip_missing_targets_and_survive_a_large_offset() -> Result<()> {
    let x = Tensor::vector(&[1e9 - 1.0, 1e9 + 1.0, 1e9 - 1.0, 1e9 + 1.0]);
    let y = Tensor::vector(&[1.0, f64::NAN, -999.0, 3.0]);
    let data = Arrays::new([x.clone()], [y.clone()])?
        .with_weights(Tensor::vector(&[1.0, 1.0, 0.0, 1.0]))?;
    let preprocessing =
        Preprocessing::fit(&data, &[Scaling::standard()], &[Scaling::standard()], DType::F32)?;
    assert_eq!(preprocessing.scale_inputs(&[x])?[0].to_vec::<f32>()?, [-1.0, 1.0, -1.0, 1.0]);
    assert_eq!(values(&preprocessing.scale_targets(&[y])?[0])[3], 1.0);
    Ok(())
}

#[test]
fn a_value_without_a_logarithm_is_named() -> Result<()> {
    let x = Tensor::vector(&[1.0, 2.0, 0.0]);
    let (data, log) = (Arrays::new([x.clone()], [x])?, [Scaling::standard().after_log(0.0)]);
    assert_fails(
        Preprocessing::fit(&data, &[], &log, DType::F64),
        "sample 2: target 1: it holds 0",
    );
    assert_fails(
        Preprocessing::fit(&data, &[Scaling::fixed(0.0, 0.0)], &[], DType::F64),
        "a scale of 0",
    );
    Ok(())
}

#[test]
fn the_saved_model_takes_raw_inputs_and_gives_the_targets_units() -> Result<()> {
    // An exponential law in SI units, which is linear only after the scalings.
    let z = Rng::new(0).normal([32, 2], DType::F64);
    let x = &z * Tensor::vector(&[1e-9, 1e4]) + Tensor::vector(&[0.0, 1e5]);
    let y = (z.sum_over(1) * 2.0).exp().unsqueeze(1) * 1e-19;
    let data = Arrays::new([x.clone()], [y.clone()])?;
    let scalings = ([Scaling::standard()], [Scaling::standard().after_log(0.0)]);
    let preprocessing = Preprocessing::fit(&data, &scalings.0, &scalings.1, DType::F64)?;

    let mut model = linear(2, 1);
    let trainer = Trainer::new(Mse, sgd(0.4)).epochs(40).metric(RelativeL2);
    let outcome = trainer.preprocessing(&preprocessing).fit(&mut model, &data)?;
    assert!(outcome.history().last("relative_l2").unwrap() < 1e-9);

    let input = Input::like("x", &x).free(0, "batch");
    let program = Program::trace(&preprocessing.around(model), &[input])?;
    let predicted = saved_and_loaded(&program)?.run(&[x.slice(0, 0..5)])?;
    assert!(RelativeL2.measure(&predicted[0], &y.slice(0, 0..5))? < 1e-9);
    Ok(())
}
