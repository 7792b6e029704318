//! Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), and the training that the image examples share.
//!
//! Its four IDX files are at <https://github.com/zalandoresearch/fashion-mnist>, and in Debian's
//! package `dataset-fashion-mnist`. Those of MNIST have the same names, and work too.

use tritonia::data::{Arrays, Dataset, split};
use tritonia::formats::{ReadOptions, read_array};
use tritonia::loss::CrossEntropy;
use tritonia::metric::Accuracy;
use tritonia::nn::{Blueprint, Flatten, Linear, Sequential, SequentialBlueprint};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::train::Trainer;
use tritonia::{DType, Result, Rng};

use crate::support::Run;

pub const CLASSES: usize = 10;
const BATCH_SIZE: usize = 64;
const BATCH_SHAPE: [usize; 4] = [BATCH_SIZE, 1, 28, 28];

/// Trains `network` and a linear classifier, and reports the share of test images that each misses.
pub fn train_and_report(run: &Run, network: &SequentialBlueprint) -> Result<()> {
    let (training, test) = (read(run, "train")?, read(run, "t10k")?);
    // One pass over half of the images keeps the example to seconds.
    let (training, _) = split(&training, 0.5, 0)?;
    let test_error = |blueprint: &SequentialBlueprint, epochs: usize| -> Result<f64> {
        let mut model = blueprint.build(BATCH_SHAPE, DType::F32, &mut Rng::new(0))?;
        let steps = epochs * training.len().div_ceil(BATCH_SIZE);
        let optimiser = Optimiser::new(Adam::new(), 0.005).schedule(Cosine::new(steps as u64));
        let mut trainer = Trainer::new(CrossEntropy::new(), optimiser)
            .epochs(epochs)
            .batch_size(BATCH_SIZE)
            .metric(Accuracy);
        trainer.fit(&mut model, &training)?;
        Ok(1.0 - trainer.evaluate(&model, &test)?.get("accuracy").expect("it is a metric above"))
    };
    let linear = Sequential::blueprint().then(Flatten).then(Linear::blueprint(CLASSES));
    run.report(&[
        ("test_error_rate", test_error(network, 1)?),
        ("linear_baseline_error_rate", test_error(&linear, 5)?),
    ])
}

/// Images `[samples, 1, 28, 28]` with values from 0 to 1, and their labels.
fn read(run: &Run, part: &str) -> Result<Arrays> {
    let file = |name: &str| run.data(&format!("{part}-{name}-ubyte.gz"));
    let images = read_array(file("images-idx3")?, &ReadOptions::new().dtype(DType::F32))?;
    let labels = read_array(file("labels-idx1")?, &ReadOptions::new())?;
    Arrays::new([images.unsqueeze(1) / 255], [labels])
}
