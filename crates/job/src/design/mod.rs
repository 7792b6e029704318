//! A job that looks for the input which gives a wanted output.

mod settings;

use std::path::Path;

use settings::DesignSettings;
use tritonia_core::{DType, Error, Result, Tensor, bail, ensure};
use tritonia_learn::loss::Loss;
use tritonia_learn::nn::Summary;
use tritonia_learn::optim::Optimiser;
use tritonia_learn::train::InverseDesign;
use tritonia_models::Input;

use crate::results::{Destination, Metrics, Reached, Report, Trained, driven};
use crate::settings::{Common, Length, Loaded, Section, Span, Stage, WeightedLoss};
use crate::sources::Examples;

/// A job with a table `[inverse_design]`.
pub struct SearchSettings {
    common: Common,
    design: DesignSettings,
}

/// Reads the whole job. Paths are relative to `folder`.
pub fn read(job: &Section, folder: &Path) -> Result<SearchSettings> {
    job.exclude(&["data", "train"], "with `inverse_design`")?;
    let design = job.section("inverse_design", |table| DesignSettings::read(table, folder))?;
    let span = Span { key: "steps", given: design.steps, default: None };
    let common = Common::read(job, None, span, folder)?;
    for stage in common.stages.iter().filter(|_| design.lower.is_some() || design.upper.is_some()) {
        ensure!(
            !optimiser(stage)?.searches(),
            "a line search cannot keep to bounds, `lower` and `upper`: use an optimiser such as Adam"
        );
    }
    Ok(SearchSettings { common, design })
}

/// The first guess and the further inputs, as matrices at least.
pub fn examples(job: &Section, folder: &Path, dtype: DType) -> Result<Examples> {
    let design = job.section("inverse_design", |table| DesignSettings::read(table, folder))?;
    let all = [&design.start].into_iter().chain(&design.fixed_inputs);
    let inputs = all.map(|values| values.tensor(dtype, 2)).collect::<Result<Vec<_>>>()?;
    let signature = inputs.iter().enumerate().map(|(n, x)| Input::like(format!("input_{n}"), x));
    Ok(Examples { signature: signature.collect(), inputs, targets: Vec::new() })
}

fn optimiser(stage: &Stage) -> Result<Optimiser> {
    stage.optimiser(Length { epochs: None, steps: stage.length as u64 })
}

pub fn run(job: &SearchSettings, destination: &mut Destination) -> Result<Reached> {
    let SearchSettings { common, design: settings } = job;
    let Loaded::File(program) = common.model.load(common.dtype)? else {
        bail!("inverse design needs a trained model: set `model.file`");
    };
    let (signature, given) = (program.inputs(), 1 + settings.fixed_inputs.len());
    let wanted = signature.len();
    ensure!(
        wanted == given,
        "the model has {wanted} inputs, but `start` and `fixed_inputs` are {given}"
    );
    settings.follow(&program)?;
    let inputs = [&settings.start].into_iter().chain(&settings.fixed_inputs).zip(signature);
    let inputs = inputs.map(|(values, input)| values.tensor(input.dtype(), input.shape().len()));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let predict = |x: &Tensor| {
        let outputs = program.run(&[std::slice::from_ref(x), &inputs[1..]].concat())?;
        outputs.into_iter().next().ok_or_else(|| Error::new("the model has no output"))
    };
    let first = predict(&inputs[0]).map_err(|error| error.within("`inverse_design.start`"))?;
    let target = settings.target.tensor(first.dtype(), first.rank())?;
    let dtype = inputs[0].dtype();
    let [lower, upper] = [(&settings.lower, f64::NEG_INFINITY), (&settings.upper, f64::INFINITY)]
        .map(|(bound, open)| {
            bound.as_ref().map_or(Ok(Tensor::scalar(open, dtype)), |bound| bound.tensor(dtype, 0))
        });
    destination.snapshots.begin(&program, Trained::Nothing);
    if destination.dry_run {
        return Ok(Reached::Summary(Summary::of(&program).to_string()));
    }

    let mut search = InverseDesign::new(optimiser(&common.stages[0])?, common.stages[0].length);
    for stage in &common.stages[1..] {
        search = search.stage(optimiser(stage)?, stage.length);
    }
    if settings.lower.is_some() || settings.upper.is_some() {
        search = search.bounds(lower?, upper?);
    }
    destination.start()?;
    let WeightedLoss { factor, loss, .. } = &settings.loss;
    let design = driven!(search, destination, None)
        .minimise_to_any_ending(&inputs[0], |x| Ok(loss.mean(&predict(x)?, &target)? * *factor))?;

    let mut metrics = Metrics::of_ending(design.ending(), design.stall());
    metrics.push("steps", design.losses().len() - 1);
    metrics.push("loss", design.loss());
    let mut report = Report::new(design.ending(), program.clone(), metrics, design.history());
    report.design = Some((design.input().clone(), predict(design.input())?));
    destination.finish(report).map(Reached::End)
}
