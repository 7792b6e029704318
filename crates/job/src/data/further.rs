//! Holds a job's data to what a saved model knows, so that training goes on from where it was.

use tritonia_core::{DType, Result, ensure};
use tritonia_learn::data::Dataset;
use tritonia_learn::train::{Preprocessing, Scaling};
use tritonia_models::Program;

use super::settings::{DataSettings, Role};
use crate::sources::{DataNotes, Reading, Stepping};

impl DataSettings {
    /// From now on, reads tables by the columns of `program`, whose notes these are.
    pub fn follow(&self, program: &Program, notes: &DataNotes) -> Result<()> {
        ensure!(
            notes.spreads.is_empty(),
            "a model with spreads cannot be `model.file`: keep its job's layers, and name it as \
             `model.weights`"
        );
        if let (Some(known), Some(own)) = (notes.stepping, &self.windows) {
            let (history, every, lead) = (known.history, known.every, known.lead);
            ensure!(
                Stepping { runs: known.runs, ..own.stepping } == known,
                "`data.windows` does not fit `model.file`, which was trained with history = \
                 {history}, every = {every} and {}",
                if known.feeds_back { "no targets".into() } else { format!("lead = {lead}") }
            );
        }
        let mut missing = self.training.inputs.iter().filter(|own| own.reading.missing.is_some());
        if let Some(source) = missing.find(|_| !notes.is_from_a_job()) {
            return Err(source
                .entry
                .error("`missing` needs `model.layers`, whose inputs it changes"));
        }
        let inputs: Vec<_> = program.inputs().iter().map(|input| input.name()).collect();
        let outputs: Vec<_> = program.outputs().iter().map(String::as_str).collect();
        for (roles, names, what) in
            [(&self.inputs, inputs, "inputs"), (&self.targets, outputs, "outputs")]
        {
            for (role, name) in roles.iter().zip(&names).filter(|(role, name)| role.name != **name)
            {
                let Some(entry) = &role.name_entry else { continue };
                return Err(entry.expected(format_args!(
                    "{name:?}, since the {what} of `model.file` are {names:?} in that order"
                )));
            }
        }
        let inputs = self.training.input_sources().zip(&notes.inputs);
        let targets = self.training.targets.iter().zip(&notes.targets);
        // A job that names other targets trains the model for another quantity.
        let targets = targets.filter(|(source, known)| !source.reading.picks_others_than(known));
        inputs.chain(targets).try_for_each(|(source, known)| source.follow(known))
    }

    /// Makes `per_volume` divide every kind of grid.
    pub fn divide_any_grid(&self) {
        let sources = self.training.input_sources().chain(&self.training.targets);
        sources.for_each(|source| source.divide_any_grid());
    }

    /// The job's scalings, with the statistics of `training`, but for those that the model has
    /// `kept` within it. One that would change what a trained model computes is refused.
    pub fn preprocessing(
        &self,
        training: &dyn Dataset,
        dtype: DType,
        kept: &Preprocessing,
        notes: &DataNotes,
    ) -> Result<Preprocessing> {
        // `agrees` is absent if the model has no scaling there.
        let added = |role: &Role, agrees: Option<bool>, known: Option<&Reading>| {
            let Some(entry) = &role.scaling_entry else { return Ok(Scaling::none()) };
            let words = known.and_then(|known| known.scaling.as_deref());
            let own = match (agrees, words) {
                (None, _) if !notes.is_from_a_job() => return Ok(role.scaling),
                (Some(true), _) if words.is_none_or(|words| words == role.scaling.words()) => {
                    return Ok(Scaling::none());
                }
                (None, None) => "no scaling there".into(),
                (_, None) => "another".into(),
                (_, Some(words)) => format!("another ({})", words.escape_debug()),
            };
            Err(entry.error(format_args!(
                "`{}` does not fit `model.file`, whose weights were trained with {own}: leave it \
                 out, and the model keeps its own",
                entry.key
            )))
        };
        let inputs = self.inputs.iter().enumerate().map(|(position, role)| {
            let agrees = kept.of_input(position).map(|own| own.may_come_from(&role.scaling));
            added(role, agrees, notes.inputs.get(position))
        });
        let targets = self.targets.iter().enumerate().map(|(position, role)| {
            let agrees = kept.of_target(position).map(|own| own.may_come_from(&role.scaling));
            added(role, agrees, notes.targets.get(position))
        });
        let (inputs, targets) =
            (inputs.collect::<Result<Vec<_>>>()?, targets.collect::<Result<Vec<_>>>()?);
        self.training.entry.check(Preprocessing::fit(training, &inputs, &targets, dtype))
    }

    /// What the model is to know of this data once it is read, beside its `earlier` notes.
    pub fn notes(&self, batch_size: usize, earlier: &DataNotes) -> DataNotes {
        let note = |mut reading: Reading, role: &Role, known: Option<&Reading>| {
            let own = role.scaling_entry.as_ref().map(|_| role.scaling.words());
            // What an earlier job left unsaid, this one can only have guessed.
            reading.scaling = match earlier.is_from_a_job() {
                true => known.and_then(|known| known.scaling.clone()),
                false => own,
            };
            if let Some(known) = known {
                reading.complete_from(known);
            }
            reading
        };
        let inputs = self.training.input_sources().zip(&self.inputs).enumerate();
        let targets = self.training.targets.iter().zip(&self.targets).enumerate();
        DataNotes {
            inputs: inputs
                .map(|(at, (source, role))| note(source.reading(), role, earlier.inputs.get(at)))
                .collect(),
            targets: targets
                .map(|(at, (source, role))| note(source.reading(), role, earlier.targets.get(at)))
                .collect(),
            batch_size: Some(batch_size),
            graph: self.graph_notes(),
            stepping: self.windows.as_ref().map(|own| own.stepping).or(earlier.stepping),
            spreads: Vec::new(),
        }
    }
}
