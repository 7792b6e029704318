//! Losses and metrics.

use tritonia::data::Arrays;
use tritonia::loss::{
    self, BinaryCrossEntropy, CrossEntropy, Huber, Loss, Mae, Mse, PerOutput, RelativeL2,
    SkipMissing,
};
use tritonia::metric::{Accuracy, BinaryAccuracy, Metric, R2, Rmse};
use tritonia::nn::Activation;
use tritonia::train::Trainer;
use tritonia::{DType, Result, Tensor, compile, value_and_grad};

use crate::support::{assert_close, assert_fails, pytorch, sgd, tensor, values};

fn named_loss(name: &str, p: &Tensor, t: &Tensor) -> Result<Tensor> {
    let per_class = [1.0, 2.0, 0.5];
    match name {
        "mse" => loss::mse(p, t),
        "mae" => Mae.mean(p, t),
        "huber" => Huber::new(1.5).mean(p, t),
        "relative_l2" => RelativeL2.mean(p, t),
        "per_sample" => Ok(Mse.weighted(p, t, &Tensor::vector(&[0.5, 1.0, 2.0, 3.0]))?.mean()),
        "per_output" => PerOutput::new(Mse, &per_class).mean(p, t),
        "labels" | "grid_labels" | "soft_labels" => loss::cross_entropy(p, t),
        "class_weights_and_smoothing" | "soft_class_weights_and_smoothing" => {
            CrossEntropy::new().class_weights(&per_class).label_smoothing(0.1).mean(p, t)
        }
        "ignored_labels" => SkipMissing::new(CrossEntropy::new()).mean(p, t),
        "nll" => CrossEntropy::of_log_probabilities().mean(p, t),
        "probabilities" => CrossEntropy::of_probabilities().mean(p, t),
        "binary_scores" => BinaryCrossEntropy::new().mean(p, t),
        "binary_probabilities" => BinaryCrossEntropy::of_probabilities().mean(p, t),
        _ => panic!("no loss for the case `{name}`"),
    }
}

#[test]
fn values_and_gradients_agree_with_pytorch() -> Result<()> {
    for (name, case) in pytorch("losses").as_object().unwrap() {
        let (prediction, target) = (tensor(&case["prediction"]), tensor(&case["target"]));
        let (value, gradient) = value_and_grad(&prediction, |p| named_loss(name, p, &target))?;
        assert_close(name, &values(&value), &values(&tensor(&case["value"])));
        assert_close(name, &values(&gradient), &values(&tensor(&case["gradient"])));
    }
    Ok(())
}

#[test]
fn a_missing_target_reaches_neither_value_nor_gradient() -> Result<()> {
    let prediction = Tensor::matrix(&[[1.0, 2.0], [3.0, 4.0]]);
    let target = Tensor::matrix(&[[0.0, f64::NAN], [1.0, 1.0]]);
    let weights = Tensor::vector(&[3.0, 1.0]);
    let (value, gradient) = value_and_grad(&prediction, |p| {
        Ok(SkipMissing::new(Mse).weighted(p, &target, &weights)?.mean())
    })?;
    assert_close("value", &values(&value), &[16.0 / 3.0]);
    assert_close("gradient", &values(&gradient), &[2.0, 0.0, 4.0 / 3.0, 2.0]);

    let nothing = Tensor::vector(&[false, false]);
    for loss in [&Mse as &dyn Loss, &RelativeL2] {
        let all_masked = |p: &Tensor| Ok(loss.weighted(p, &target, &nothing)?.mean());
        let (value, gradient) = value_and_grad(&prediction, all_masked)?;
        assert_eq!((value.item()?, values(&gradient)), (0.0, vec![0.0; 4]));
    }
    Ok(())
}

#[test]
fn a_column_and_a_vector_are_matched_rather_than_broadcast() -> Result<()> {
    let (column, vector) = (Tensor::matrix(&[[1.0f32], [2.0]]), Tensor::vector(&[1.0, 4.0]));
    assert_eq!(loss::mse(&column, &vector)?.item()?, 2.0);
    assert_eq!(loss::mse(&vector, &column)?.item()?, 2.0);
    let wide = Tensor::zeros([2, 2], DType::F64);
    assert_fails(loss::mse(&wide, &vector), "shape [2, 2], but the target has shape [2]");
    assert_fails(Mse.weighted(&wide, &wide, &Tensor::vector(&[1.0; 3])), "weights of shape [3]");
    Ok(())
}

#[test]
fn labels_of_any_type_are_read_and_bad_ones_are_named() -> Result<()> {
    let scores = Tensor::zeros([2, 3], DType::F64);
    let from_a_table = Tensor::matrix(&[[2.0f32], [0.0]]);
    assert_close("loss", &values(&loss::cross_entropy(&scores, &from_a_table)?), &[3f64.ln()]);
    for (labels, words) in [
        (Tensor::vector(&[0i64, 3]), "label 3 in row 1 is out of range"),
        (Tensor::vector(&[-1i64, 0]), "label -1 in row 0"),
        (Tensor::vector(&[0.0, 1.5]), "label 1.5 in row 1"),
        (Tensor::vector(&[0i64; 3]), "need labels of shape [2]"),
    ] {
        assert_fails(loss::cross_entropy(&scores, &labels), words);
    }
    let computed = || loss::cross_entropy(&scores, &(Tensor::vector(&[0i64, 2]) + 1));
    assert_fails(compile(computed), "3");
    let signs = Tensor::vector(&[1.0, -1.0]);
    assert_fails(BinaryCrossEntropy::new().mean(&signs, &signs), "label -1 in row 1");
    Ok(())
}

#[test]
fn certain_probabilities_give_finite_losses_and_gradients() -> Result<()> {
    let (p, t) = (Tensor::vector(&[0.0, 1.0, 0.0]), Tensor::vector(&[0.0, 1.0, 1.0]));
    let (value, gradient) =
        value_and_grad(&p, |p| BinaryCrossEntropy::of_probabilities().mean(p, &t))?;
    assert_close("value", &values(&value), &[100.0 / 3.0]);
    assert!(values(&gradient).iter().all(|slope| slope.is_finite()));
    Ok(())
}

#[test]
fn metrics_match_values_worked_by_hand() -> Result<()> {
    let prediction = Tensor::matrix(&[[1.0, 10.0], [2.0, 20.0], [5.0, 30.0]]);
    let target = Tensor::matrix(&[[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]]);
    let measures: [(&dyn Metric, f64); 5] = [
        (&Mae, 2.0 / 6.0),
        (&Mse, 4.0 / 6.0),
        (&Rmse, (4.0f64 / 6.0).sqrt()),
        (&R2, (-1.0 + 1.0) / 2.0),
        (&RelativeL2, 2.0 / 909f64.sqrt() / 3.0),
    ];
    for (metric, wanted) in measures {
        assert_close(metric.name(), &[metric.measure(&prediction, &target)?], &[wanted]);
    }

    let scores = Tensor::matrix(&[[2.0, -1.0], [0.4, 3.0], [1.0, -2.0]]);
    let one_hot = Tensor::matrix(&[[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]);
    assert_eq!(Accuracy.measure(&scores, &one_hot)?, 2.0 / 3.0);
    assert_eq!(BinaryAccuracy::new().measure(&scores, &one_hot)?, 3.0 / 6.0);
    assert_eq!(BinaryAccuracy::of_probabilities().measure(&scores, &one_hot)?, 4.0 / 6.0);
    let (labels, mask) = (Tensor::vector(&[0i64, -1, 1]), Tensor::vector(&[true, false, true]));
    assert_eq!(values(&Accuracy.totals(&scores, &labels, &mask)?), [1.0, 2.0]);
    Ok(())
}

#[test]
fn weights_of_outputs_and_of_samples_multiply() -> Result<()> {
    let (errors, loss) =
        (Tensor::matrix(&[[1.0, 2.0], [3.0, 4.0]]), PerOutput::new(Mse, &[1.0, 3.0]));
    let terms = loss.weighted(&errors, &errors.zeros_like(), &Tensor::vector(&[2.0, 1.0]))?;
    let expected = (2.0 * (1.0 + 3.0 * 4.0) + 9.0 + 3.0 * 16.0) / 4.0;
    assert_close("mean", &values(&terms.mean()), &[expected]);
    Ok(())
}

#[test]
fn early_stopping_can_tell_which_way_a_metric_improves() {
    let binary = BinaryAccuracy::new();
    assert!(Accuracy.higher_is_better() && binary.higher_is_better() && !Rmse.higher_is_better());
}

#[test]
fn the_relative_error_takes_a_mask_and_keeps_the_weights_of_samples() -> Result<()> {
    let prediction = Tensor::matrix(&[[3.0, 7.0, 5.0], [1.0, 1.0, 1.0], [9.0, 9.0, 9.0]]);
    let nan = f64::NAN;
    let target = Tensor::matrix(&[[3.0, nan, 4.0], [2.0, 2.0, 2.0], [nan, nan, nan]]);
    let (value, gradient) =
        value_and_grad(&prediction, |p| SkipMissing::new(RelativeL2).mean(p, &target))?;
    assert_close("value", &values(&value), &[(0.2 + 0.5) / 2.0]);
    let each = -1.0 / 12.0;
    assert_close("gradient", &values(&gradient), &[0.0, 0.0, 0.1, each, each, each, 0.0, 0.0, 0.0]);

    let weights = Tensor::vector(&[3.0, 1.0, 1.0]);
    let weighted = SkipMissing::new(RelativeL2).weighted(&prediction, &target, &weights)?;
    assert_close("weighted", &values(&weighted.mean()), &[(0.6 + 0.5) / 2.0]);
    let totals = RelativeL2.totals(&prediction, &target, &target.is_finite())?;
    assert_close("metric", &values(&totals), &[0.7, 2.0]);
    Ok(())
}

/// `metric` of a model that gives `prediction`, beside `loss`.
fn measured(
    loss: impl Loss,
    metric: impl Metric,
    [prediction, target]: [&Tensor; 2],
    weights: Option<&Tensor>,
) -> Result<f64> {
    let mut data = Arrays::new([prediction.clone()], [target.clone()])?;
    if let Some(weights) = weights {
        data = data.with_weights(weights.clone())?;
    }
    let name = metric.name().to_owned();
    let trainer = Trainer::new(loss, sgd(0.1)).metric(metric).batch_size(3);
    Ok(trainer.evaluate(&Activation::Identity, &data)?.get(&name).unwrap())
}

#[test]
fn metrics_leave_out_missing_targets_and_outputs_without_weight() -> Result<()> {
    let prediction = Tensor::matrix(&[[1.0, 5.0], [2.0, 0.0], [7.0, 1.0], [4.0, 9.0]]);
    let target = Tensor::matrix(&[[0.0, f64::NAN], [2.0, 2.0], [3.0, 4.0], [f64::NAN, 6.0]]);
    let (pair, weights) = ([&prediction, &target], Tensor::vector(&[1.0, 2.0, 0.0, 1.0]));
    let skipping = || SkipMissing::new(Mse);
    let first = || SkipMissing::new(PerOutput::new(Mse, &[2.0, 0.0]));
    let r2 = 1.0 - (17.0 / (14.0 / 3.0) + 22.0 / 8.0) / 2.0;
    let found = [
        measured(skipping(), Mae, pair, None)?,
        measured(skipping(), R2, pair, None)?,
        measured(skipping(), Mae, pair, Some(&weights))?,
        measured(first(), Mae, pair, None)?,
        measured(first(), RelativeL2, [&prediction, &(&target + 1.0)], Some(&weights))?,
    ];
    assert_close("metrics", &found, &[13.0 / 6.0, r2, 6.0 / 4.0, 5.0 / 3.0, 1.0 / 6.0]);
    Ok(())
}

#[test]
fn accuracy_leaves_out_missing_labels_and_classes_without_weight() -> Result<()> {
    // The scores choose the classes 0, 1, 0 and 1.
    let scores = Tensor::vector(&[0i64, 1, 0, 1]).one_hot(3).cast(DType::F64);
    let (labels, holed) = (Tensor::vector(&[0i64, 0, 2, 1]), Tensor::vector(&[0i64, -1, 2, 1]));
    let one_hot = labels.one_hot(3).cast(DType::F64);
    let holed_one_hot = &one_hot * Tensor::matrix(&[[1.0], [f64::NAN], [1.0], [1.0]]);
    let ignoring = || CrossEntropy::new().class_weights(&[1.0, 2.0, 0.0]);
    let skipping = || SkipMissing::new(CrossEntropy::new());
    let found = [
        measured(CrossEntropy::new(), Accuracy, [&scores, &labels], None)?,
        measured(ignoring(), Accuracy, [&scores, &labels], None)?,
        measured(ignoring(), Accuracy, [&scores, &one_hot], None)?,
        measured(skipping(), Accuracy, [&scores, &holed], None)?,
        measured(skipping(), Accuracy, [&scores, &holed_one_hot], None)?,
        measured(SkipMissing::new(ignoring()), Accuracy, [&scores, &holed], None)?,
    ];
    assert_close("accuracy", &found, &[0.5, 2.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0, 1.0]);
    Ok(())
}
