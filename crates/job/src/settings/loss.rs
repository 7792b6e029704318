//! Losses and metrics.

use tritonia_core::{Result, Tensor};
use tritonia_learn::loss::{
    BinaryCrossEntropy, CrossEntropy, Gaussian, Huber, Loss, Mae, Mse, PerOutput, RelativeL2,
    SkipMissing, Terms,
};
use tritonia_learn::metric::{Accuracy, BinaryAccuracy, Metric, R2, Rmse};
use tritonia_models::Program;

use super::section::{Kind, Read, Section, Size, options};
use super::tree::{Content, Entry};

const LOSSES: &[Kind<Box<dyn Loss>>] = &[
    ("mse", |_| Ok(Box::new(Mse))),
    ("mae", |_| Ok(Box::new(Mae))),
    ("huber", |table| Ok(Box::new(table.get("delta")?.map_or(Huber::default(), Huber::new)))),
    ("relative_l2", |_| Ok(Box::new(RelativeL2))),
    ("gaussian", |_| Ok(Box::new(Gaussian))),
    ("cross_entropy", cross_entropy),
    ("binary_cross_entropy", |table| {
        let others = [("probabilities", BinaryCrossEntropy::of_probabilities())];
        Ok(Box::new(of(table, BinaryCrossEntropy::new(), &others)?))
    }),
];

const METRICS: &[Kind<Box<dyn Metric>>] = &[
    ("accuracy", |_| Ok(Box::new(Accuracy))),
    ("binary_accuracy", |table| {
        let of_probabilities = BinaryAccuracy::of_probabilities();
        Ok(Box::new(of(table, BinaryAccuracy::new(), &[("probabilities", of_probabilities)])?))
    }),
    ("mse", |_| Ok(Box::new(Mse))),
    ("mae", |_| Ok(Box::new(Mae))),
    ("rmse", |_| Ok(Box::new(Rmse))),
    ("r2", |_| Ok(Box::new(R2))),
    ("relative_l2", |_| Ok(Box::new(RelativeL2))),
];

/// The form for what the model gives, as the key `of` says.
fn of<T: Clone>(table: &Section, of_scores: T, others: &[(&'static str, T)]) -> Result<T> {
    let Some(of) = table.child("of") else { return Ok(of_scores) };
    of.choose(&[&[("scores", of_scores)], others].concat()).cloned()
}

fn cross_entropy(table: &Section) -> Result<Box<dyn Loss>> {
    let others = [
        ("probabilities", CrossEntropy::of_probabilities()),
        ("log_probabilities", CrossEntropy::of_log_probabilities()),
    ];
    let loss = options!(table, of(table, CrossEntropy::new(), &others)?, label_smoothing: f64);
    let loss =
        table.option(loss, "class_weights", |loss, all: Vec<f64>| loss.class_weights(&all))?;
    Ok(Box::new(loss))
}

/// A model that maps a prediction and its target to the terms of a loss, or to their mean.
struct ProgramLoss(Program);

impl Loss for ProgramLoss {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        let outputs = self.0.run(&[prediction.clone(), target.clone()]);
        Ok(Terms::new(outputs.map_err(|error| error.within("the loss"))?.swap_remove(0)))
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The loss that the key `kind` names or holds.
fn unweighted(table: &Section) -> Result<Box<dyn Loss>> {
    let kind = table.required_child("kind")?;
    let Content::Model(program) = &kind.value else { return table.of_kind(LOSSES) };
    if (program.inputs().len(), program.outputs().len()) != (2, 1) {
        let key = &kind.key;
        return Err(kind.error(format_args!(
            "`{key}` must take a prediction and a target, and give one array"
        )));
    }
    Ok(Box::new(ProgramLoss(Program::clone(program))))
}

/// A loss, with its factor in the sum over the outputs.
pub struct WeightedLoss {
    pub factor: f64,
    pub loss: Box<dyn Loss>,
    pub target_use: TargetUse,
}

/// What a loss means for the reading of its target.
#[derive(Clone, Copy, Default)]
pub struct TargetUse {
    /// Whether the model gives scores or probabilities, and not the target itself.
    pub is_scored: bool,
    pub is_gaussian: bool,
    pub may_be_missing: bool,
    pub is_classes: bool,
}

impl Default for WeightedLoss {
    fn default() -> Self {
        Self { factor: 1.0, loss: Box::new(Mse), target_use: TargetUse::default() }
    }
}

impl Read for WeightedLoss {
    fn read(entry: &Entry) -> Result<Self> {
        entry.table_or("kind", |table| {
            let mut loss = unweighted(table)?;
            if let Some(weights) = table.get::<Vec<f64>>("output_weights")? {
                loss = Box::new(PerOutput::new(loss, &weights));
            }
            let may_be_missing = table.get_or("skip_missing", false)?;
            if may_be_missing {
                loss = Box::new(SkipMissing::new(loss));
            }
            let Size(factor) = table.get_or("weight", Size(1.0))?;
            let kind = table.require::<String>("kind").unwrap_or_default().to_lowercase();
            let target_use = TargetUse {
                // Nor is it known what a loss of the user's own compares.
                is_scored: kind.is_empty() || kind.ends_with("cross_entropy"),
                is_gaussian: kind == "gaussian",
                may_be_missing,
                is_classes: kind == "cross_entropy",
            };
            Ok(Self { factor, loss, target_use })
        })
    }
}

/// The output that a metric measures, the metric, and whether it is wanted for each variable too.
pub fn metric(entry: &Entry) -> Result<(usize, Box<dyn Metric>, bool)> {
    entry.table_or("kind", |table| {
        let (output, metric) = (table.get_or("output", 0)?, table.of_kind(METRICS)?);
        table.exclude_if(
            table.require::<String>("kind")?.eq_ignore_ascii_case("accuracy"),
            &["per_variable"],
            "with classes",
        )?;
        Ok((output, metric, table.get_or("per_variable", false)?))
    })
}
