//! A job that fits a model to data.

mod adapter;
mod assess;
mod ensemble;
mod files;
mod fit;
mod folds;
mod further;
mod learner;
mod pool;
mod rollout;
mod settings;
mod signature;
mod stored;
mod variables;
mod windows;

use std::path::Path;

use assess::{Assessment, Quantity, TRAINING};
use ensemble::{Ensemble, OfMembers};
pub use fit::{Findings, Fit};
use folds::Folds;
use learner::Learner;
use settings::DataSettings;
pub use settings::Datasets;
pub use signature::trace_freely;
use tritonia_core::{DType, Result, ensure};
use tritonia_learn::loss::SkipMissing;
use tritonia_learn::metric::Metric;
use tritonia_learn::train::Preprocessing;
use variables::{OfVariable, as_key, variable_names};

use crate::results::{Destination, Metrics, Reached};
use crate::settings::{
    Common, Count, Entry, InputNames, Loaded, Section, TargetUse, TrainingSettings,
};
use crate::sources::{DataNotes, Examples, Missing, Ranges, SourceSettings};

const MOST_MEMBERS: usize = 256;

/// A job with `[data]` and `[model]`.
pub struct FitSettings {
    common: Common,
    data: DataSettings,
    /// The table `[train]`, which is read again for each model that is trained.
    train: Entry,
    members: usize,
}

/// Reads the whole job. Paths are relative to `folder`.
pub fn read(job: &Section, folder: &Path) -> Result<FitSettings> {
    let data = job.required_child("data")?.table(|data| DataSettings::read(data, folder))?;
    let train = job.child("train").cloned().unwrap_or_else(|| job.entry.emptied());
    let (training, members) = read_training(&train, &data)?;
    let inputs = InputNames { names: data.input_names(), is_graph: data.graph_notes().is_some() };
    let common = Common::read(job, Some(&inputs), training.span(), folder)?;
    Ok(FitSettings { common, data, train, members })
}

/// With the number of members.
fn read_training(train: &Entry, data: &DataSettings) -> Result<(TrainingSettings, usize)> {
    train.table(|table| {
        let Count(members) = table.get_or("ensemble", Count(1))?;
        if let Some(entry) = table.child("ensemble") {
            entry.must_be(members <= MOST_MEMBERS, format_args!("at most {MOST_MEMBERS}"))?;
        }
        Ok((TrainingSettings::read(table, data.targets.len())?, members))
    })
}

/// The inputs and the targets of the first samples. It reads only `[data]`.
pub fn examples(job: &Section, folder: &Path, dtype: DType) -> Result<Examples> {
    let data = job.required_child("data")?.table(|data| DataSettings::read(data, folder))?;
    // Which targets may be missing is for the loss to say, later.
    data.training.targets.iter().for_each(SourceSettings::allow_gaps);
    data.examples(dtype)
}

pub fn run(job: FitSettings, destination: &mut Destination) -> Result<Reached> {
    let (common, settings) = (&job.common, &job.data);
    let (training, _) = read_training(&job.train, settings)?;
    training.check_stages(&common.stages)?;
    let loaded = common.model.load_with(common.dtype, !destination.migration().unties_weights)?;
    let uses = training.target_uses(settings.targets.len());
    let learner = job.learner(&loaded, &uses, training.batch_size, destination)?;
    settings.suit(&uses)?;
    let (data, pool) = &settings.load(&loaded.input_types(learner.dtype), learner.dtype)?;
    let added = learner.scalings(&data.training)?;
    let notes = job.notes(&learner, data, &added, destination)?;
    let scalings = &added.with_targets_of(&learner.kept);
    let (model, summary) = learner.untrained(&data.training, &added, &notes)?;

    let targets = data.training.batch(&[0])?.targets;
    let roles = settings.targets.iter().zip(&notes.targets).zip(&targets);
    let variables: Vec<_> = roles
        .map(|((role, known), target)| variable_names(&role.name, known.known_names(), target))
        .collect();
    let skips_missing = settings.feeds_back() && notes.inputs[0].missing.is_some();
    let training = || {
        let (training, _) = read_training(&job.train, settings)?;
        adapted(training, &variables, &learner, skips_missing)
    };
    let quantity = |output: usize| Quantity {
        output,
        variables: variables[output].clone(),
        is_scalar: targets[output].shape().iter().skip(1).product::<usize>()
            == variables[output].len()
            && (notes.graph.is_none() || settings.targets[output].per_graph),
        has_spread: model.has_spread(output),
    };
    let is_quantity =
        |&output: &usize| !uses[output].is_scored && targets[output].dtype().is_float();
    let quantities: Vec<_> = (0..targets.len()).filter(is_quantity).map(quantity).collect();
    let folds = settings.folds.as_ref().map(|(count, entry)| entry.check(pool.folds(*count)));
    let folds = Folds {
        parts: folds.transpose()?.unwrap_or_default(),
        validation: data.validation.as_ref(),
        training: &training,
        ranks: destination.ranks.clone(),
        stop: destination.stop.clone(),
        progress_bar: destination.progress_bar,
    };
    let assess = |model: &mut Ensemble| {
        // A batch of graphs does not tell its samples apart.
        let batch_size = if notes.graph.is_some() { 1 } else { learner.batch_size };
        let mut assessment = Assessment::new(&quantities, batch_size)?;
        let of_folds = folds.run(&learner, &notes, &mut assessment)?;
        let shown = folds.parts.is_empty().then_some(&data.training);
        for (name, part) in [
            (TRAINING, shown),
            ("validation", data.validation.as_ref()),
            ("test", data.test.as_ref()),
        ] {
            let Some(part) = part else { continue };
            let added = assessment.add((name, name), (model, scalings), part);
            added.map_err(|error| error.within(format_args!("`data.{name}`")))?;
        }
        let mut findings =
            assessment.findings(of_folds.clone().unwrap_or_else(|_| Metrics::default()))?;
        findings.notes.extend(of_folds.err());
        Ok(findings)
    };
    let sample = learner.first_inputs(&data.training)?;
    let fit =
        Fit { stages: &common.stages, notes: Some(notes.clone()), data, preprocessing: scalings };
    let as_program =
        |model: &Ensemble| learner.program(model, &added, &notes, (&sample, data.training.len()));
    fit.run(destination, summary, (model.clone(), Some(&assess)), training()?, as_program)
}

impl FitSettings {
    /// From now on, reads the data as the model needs it.
    fn learner<'a>(
        &'a self,
        loaded: &'a Loaded,
        uses: &[TargetUse],
        batch_size: usize,
        destination: &Destination,
    ) -> Result<Learner<'a>> {
        let Self { common, data: settings, members, .. } = self;
        let (mut earlier, mut kept, mut part) = Default::default();
        let migration = destination.migration();
        if migration.divides_any_grid {
            settings.divide_any_grid();
        }
        match loaded {
            Loaded::Layers(layers) => layers.check_inputs_are_read()?,
            Loaded::File(_) if migration.ignores_model_notes => {}
            Loaded::File(program) => {
                ensure!(
                    *members == 1,
                    "the members of `train.ensemble` need `model.layers`, to start apart"
                );
                earlier = DataNotes::of(program)?;
                settings.follow(program, &earlier)?;
                // What looks like a scaling in another's ONNX is part of the network, unless the job has one.
                let is_stated =
                    earlier.has_scalings() || common.model.is_onnx() && settings.has_scalings();
                if is_stated || !common.model.is_onnx() {
                    let (scalings, scaled) = stored::scalings_within(program, is_stated)?;
                    (kept, part) = (scalings, Some(scaled));
                }
            }
        }
        let inputs = settings.training.inputs.iter().zip(loaded.broadcast_inputs());
        inputs.filter(|(_, is_broadcast)| *is_broadcast).for_each(|(source, _)| source.broadcast());
        let are_gaussian: Vec<_> = uses.iter().map(|own| own.is_gaussian).collect();
        ensure!(
            !(settings.feeds_back() && are_gaussian[0]),
            "a Gaussian loss needs `data.targets`: for a spread of the next step, use `train.ensemble`"
        );
        let (dtype, members) = (loaded.dtype(common.dtype), *members);
        Ok(Learner {
            common,
            settings,
            loaded,
            earlier,
            kept,
            part,
            dtype,
            batch_size,
            members,
            are_gaussian,
        })
    }

    /// What the model is to know of its data.
    fn notes(
        &self,
        learner: &Learner,
        data: &Datasets,
        added: &Preprocessing,
        destination: &mut Destination,
    ) -> Result<DataNotes> {
        let mut notes = self.data.notes(learner.batch_size, &learner.earlier);
        Ranges::gather(&mut notes.inputs, &data.training, [&learner.kept, added])?;
        let has_layers = matches!(learner.loaded, Loaded::Layers(_));
        for (reading, role) in notes.inputs.iter_mut().zip(&self.data.inputs) {
            let has_gaps = reading.ranges.as_ref().is_some_and(|own| own.not_finite);
            if has_gaps && has_layers && notes.stepping.is_some() && reading.missing.is_none() {
                reading.missing = Some(Missing::Fill);
                destination.note(format_args!(
                    "`{}` has missing values, which are filled in",
                    role.name
                ))?;
            }
            if reading.missing.is_some() {
                reading.ranges.get_or_insert_default().not_finite = true;
            }
        }
        for (key, part) in [("`data.validation`", &data.validation), ("`data.test`", &data.test)] {
            let Some(part) = part else { continue };
            Ranges::check_held_out(&notes.inputs, part).map_err(|error| error.within(key))?;
        }
        self.data.remarks.take().into_iter().try_for_each(|remark| destination.note(remark))?;
        let has_spread = |&output: &usize| learner.members > 1 || learner.are_gaussian[output];
        notes.spreads = (0..learner.are_gaussian.len()).filter(has_spread).collect();
        Ok(notes)
    }
}

/// The losses and metrics for these `variables` of each target, and for the outputs of `learner`.
fn adapted(
    mut training: TrainingSettings,
    variables: &[Vec<String>],
    learner: &Learner,
    skips_missing: bool,
) -> Result<TrainingSettings> {
    for (output, entry) in std::mem::take(&mut training.per_variable) {
        let names =
            variables.get(output).filter(|names| names.len() > 1).map_or(&[][..], Vec::as_slice);
        let keys: Vec<_> = names.iter().map(|name| as_key(name)).collect();
        for (position, key) in keys.iter().enumerate() {
            let (_, metric, _) = crate::settings::metric(&entry)?;
            let is_taken = keys.iter().filter(|own| *own == key).count() > 1;
            let number = if is_taken { format!("_{position}") } else { String::new() };
            let name = format!("{}_{key}{number}", metric.name());
            training.metrics.push((output, Box::new(OfVariable { metric, position, name })));
        }
    }
    if skips_missing {
        training.wrap_loss(0, |loss| Box::new(SkipMissing::new(loss)));
    }
    for output in (0..variables.len()).filter(|&at| learner.members > 1 || learner.are_gaussian[at])
    {
        training.wrap_loss(output, |loss| Box::new(OfMembers(loss)));
        let wrap = |(own, metric): (usize, Box<dyn Metric>)| match own == output {
            true => (own, Box::new(OfMembers(metric)) as _),
            false => (own, metric),
        };
        training.metrics = training.metrics.into_iter().map(wrap).collect();
    }
    Ok(training)
}
