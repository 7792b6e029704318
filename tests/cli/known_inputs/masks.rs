//! Metrics leave out what the loss leaves out.

use tritonia::{DType, Tensor};

use super::{table, with_tables};
use crate::folder::{Folder, random};

/// Fields `[6, 2, 4, 5]` whose targets are NaN on land, and the mask of the sea, `[4, 5]`.
fn with_land() -> (Folder, Tensor) {
    let (folder, x) = (Folder::new(), random(0, [6, 2, 4, 5]));
    let sea = random(1, [4, 5]).greater(-0.5);
    folder.save("y.npy", &sea.select(2.0 * &x, f64::NAN));
    folder.save("x.npy", &x);
    folder.write(
        "job.toml",
        "dtype = 'f64'\nmodel.layers = { kind = 'conv', outputs = 2, size = 1 }
        data = { inputs = 'x.npy', targets = 'y.npy', test = { inputs = {}, targets = {} } }
        train = { metrics = ['rmse', 'r2', 'relative_l2'], epochs = 2, batch_size = 4 }",
    );
    (folder, sea)
}

#[test]
fn land_is_left_out_of_every_metric_however_it_is_masked() {
    let (folder, sea) = with_land();
    folder.save("grid.npy", &sea);
    folder.save("one.npy", &sea.reshape([1, 1, 4, 5]));
    folder.save("each.npy", &sea.broadcast_to([6, 2, 4, 5]));
    let masks = ["grid", "one", "each"]
        .map(|name| format!("data.weights={name}.npy data.test.weights={{}}"));
    for mask in masks.iter().map(String::as_str).chain(["train.loss.skip_missing=true"]) {
        for (loss, metric, power) in [("mse", "rmse", 2), ("relative_l2", "relative_l2", 1)] {
            folder.train("run", &format!("train.loss.kind={loss} {mask}"));
            let target = sea.select(folder.array("y.npy"), 0);
            let error = sea.select(folder.predict("x.npy"), 0) - &target;
            let count = 6.0 * sea.cast(DType::F64).sum().item().unwrap();
            let over_channel = |x: Tensor| x.sum_over([0, 2, 3]);
            let variation =
                over_channel(target.square()) - over_channel(target.clone()).square() / count;
            let norms = |x: &Tensor| x.flatten(1).norm_over(1);
            let expected = [
                ("rmse", (error.square().sum() / (2.0 * count)).sqrt()),
                ("r2", (1.0 - over_channel(error.square()) / variation).mean()),
                ("relative_l2", (norms(&error) / norms(&target)).mean()),
            ];
            let found = |name: &str| folder.metric("run", &format!("test_{name}"));
            for (name, value) in expected {
                assert!((found(name) - value.item().unwrap()).abs() < 1e-12, "{mask}: {name}");
            }
            assert!((found("loss") - found(metric).powi(power)).abs() < 1e-12, "{mask}: {loss}");
        }
    }
}

#[test]
fn early_stopping_follows_a_metric_of_targets_with_holes() {
    let (folder, _) = with_land();
    let stopping =
        "train.early_stopping={patience=2,monitor='validation_rmse'} data.validation=0.3";
    folder.train(
        "run",
        &format!("{stopping} train.epochs=8 train.loss={{kind='mse',skip_missing=true}}"),
    );
    assert_eq!(folder.metric("run", "best_epoch"), 8.0);
}

#[test]
fn a_mask_that_may_be_of_the_grid_or_of_the_samples_is_refused() {
    let (folder, _) = with_land();
    for name in ["x.npy", "y.npy"] {
        folder.save(name, &random(0, [2, 2, 2]));
    }
    folder.save("mask.npy", &Tensor::eye(2, DType::F64));
    folder.refuses_settings("data.weights=mask.npy", &["[2, 2]", "length 1"]);
}

#[test]
fn a_blank_target_is_missing_if_the_loss_skips_such() {
    let folder = with_tables();
    let rates = |gap: &str| {
        table("run,rate", |p, t| if p < 1.2 { format!("a,{gap}") } else { format!("b,{t}") })
    };
    let settings = "data.targets.columns=rate data.validation={inputs={},targets={}}";
    let losses = ["nan", ""].map(|gap| {
        folder.write("y.csv", rates(gap));
        folder.train("run", &format!("{settings} train.loss={{kind='mse',skip_missing=true}}"));
        folder.metric("run", "validation_mae")
    });
    assert_eq!(losses[0], losses[1]);
    folder.refuses_settings(settings, &["y.csv", "row 2", "empty"]);
}
