//! Jobs without `[data]`, whose samples come from the program that the library is part of.

use std::mem::swap;
use std::num::NonZero;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tritonia_core::graph::Op;
use tritonia_core::internal::{elements, lengths};
use tritonia_core::{DType, Error, Result, Tensor, bail, checked, ensure};
use tritonia_io::files;
use tritonia_learn::data::{Arrays, Batch, Dataset};
use tritonia_learn::graph::Graph;
use tritonia_learn::nn::{self, Context, Example, Module};
use tritonia_learn::train::{Checkpoint, Stepper, Trainer};
use tritonia_models::program::{Body, ContextValue, Slot};
use tritonia_models::{Input, Program};

use crate::data::trace_freely;
use crate::graph::separated;
use crate::settings::{
    Entry, InputNames, Length, Loaded, ModelSettings, Section, Span, Stage, TrainingSettings,
    float_type, has_graph_layer,
};

fn parse(text: &str) -> Result<Entry> {
    Entry::parse(&files::text(text.as_bytes()), "job")
}

/// The model of a job, for inputs of these shapes, and its training.
pub fn build(text: &str, inputs: &[Example]) -> Result<(Program, Training)> {
    let root = parse(text)?;
    let whole = ["data", "pde", "potential", "inverse_design"];
    if let Some(key) = whole.into_iter().find_map(|key| root.peek(key)) {
        return Err(key.excluded("in a model that is only built: run such a job, with `run_job`"));
    }
    let program = with_table(&root, |table| program(table, inputs))?;
    let training = Training::new(root, &program)?;
    Ok((program, training))
}

fn program(job: &Section, inputs: &[Example]) -> Result<Program> {
    let asked = float_type(job)?;
    let model = job.required_child("model")?;
    let signature = has_graph_layer(model).then(|| graph_signature(inputs)).transpose()?;
    let names = match &signature {
        Some(signature) => signature.iter().map(|input| input.name().into()).collect(),
        None => input_names(inputs.len().max(1)),
    };
    let known = InputNames { names: names.clone(), is_graph: signature.is_some() };
    let settings = model.table(|table| ModelSettings::read(table, Some(&known), Path::new("")))?;
    let loaded = settings.load(asked)?;
    let dtype = loaded.dtype(asked);
    let input_types = loaded.input_types(dtype);
    let layers = match loaded {
        Loaded::File(program) => return Ok(program),
        Loaded::Layers(layers) => layers,
    };
    ensure!(!inputs.is_empty(), "`model.layers` needs the shape of each input");
    layers.check_inputs_are_read()?;
    let seed = job.get_or("seed", 0)?;
    if let Some(signature) = signature {
        let signature: Vec<_> = signature.iter().map(|input| input.with_floats_of(dtype)).collect();
        let example = |input: &Input| Example::new(input.shape(), input.dtype());
        let examples: Vec<_> = signature.iter().map(example).collect();
        return Program::trace(&settings.build(layers, &examples, dtype, seed)?, &signature);
    }
    let example = |(input, dtype): (&Example, DType)| match input.shape() {
        [] => bail!("an input needs a first axis, for the batch"),
        // A batch of 1 could be taken for an axis that broadcasts.
        [_, sample @ ..] => Ok(Example::new([&[2], sample].concat(), dtype)),
    };
    let examples = inputs.iter().zip(input_types).map(example).collect::<Result<Vec<_>>>()?;
    trace_freely(&settings.build(layers, &examples, dtype, seed)?, &names, &examples)
}

/// The names of a model's inputs, where nothing else names them.
pub fn input_names(count: usize) -> Vec<String> {
    match count {
        1 => vec!["input".into()],
        _ => (0..count).map(|number| format!("input_{number}")).collect(),
    }
}

fn graph_signature(inputs: &[Example]) -> Result<Vec<Input>> {
    Graph::signature_for(inputs).map_err(|error| error.within("a graph layer's inputs"))
}

/// Whether training draws random numbers in this model, as dropout does.
pub fn draws_at_random(program: &Program) -> bool {
    let Body::Recorded(recording) = program.body() else {
        let fixed = |input: &Input| Input::new(input.name(), input.shape(), input.dtype());
        let inputs: Vec<_> = program.inputs().iter().map(fixed).collect();
        return Program::trace(program, &inputs).is_ok_and(|traced| draws_at_random(&traced));
    };
    let graph = recording.function().graph();
    let mut is_random = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        is_random.push(match node.op {
            Op::Input(n, _) => matches!(recording.slot(n), Slot::Context(ContextValue::Key)),
            _ => node.operands.iter().any(|operand| is_random[operand.node()]),
        });
    }
    graph.outputs.iter().any(|output| is_random[output.node()])
}

/// A job's losses and optimiser. Threads can share it.
pub struct Training {
    /// Whole epochs and measurements read their trainer from here, and so wait for no other.
    job: Entry,
    stepper: Mutex<Stepper<'static>>,
    /// Why the job cannot be followed one step at a time, if it cannot.
    needs_epochs: Option<Error>,
}

impl Training {
    /// Reads a job that has no model of its own.
    pub fn read(text: &str, program: &Program) -> Result<Self> {
        let root = parse(text)?;
        root.table(|table| table.only(&["seed", "train", "optimiser"]))?;
        Self::new(root, program)
    }

    fn new(job: Entry, program: &Program) -> Result<Self> {
        let (settings, stage) = training_settings(&job, program)?;
        stage.check_size(program.parameter_count())?;
        let optimiser = stage.optimiser(Length::OPEN_ENDED)?;
        let needs_epochs = check_single_steps(&job, &stage).err();
        let stepper = Mutex::new(settings.trainer(&[stage], 1)?.into_stepper(optimiser));
        Ok(Self { job, stepper, needs_epochs })
    }

    /// The same job and optimiser, with a loss that is a model of a prediction and its target.
    pub fn with_loss(&self, loss: &Program, program: &Program) -> Result<Self> {
        let mut job = self.job.clone();
        job.set("train.loss", loss.clone().into(), "job")?;
        self.continued_in(job, program)
    }

    /// That of the next step.
    pub fn context(&self) -> Context {
        self.stepper().optimiser.context()
    }

    /// A step on its own is the whole of its data, so schedules take it for an epoch too.
    fn single_step(&mut self, step: impl FnOnce(&mut Stepper) -> Result<f64>) -> Result<f64> {
        if let Some(error) = &self.needs_epochs {
            bail!("{error}: train for whole epochs, or leave that out");
        }
        let stepper = self.stepper.get_mut().unwrap_or_else(PoisonError::into_inner);
        let loss = step(stepper)?;
        stepper.optimiser.end_epoch(loss);
        Ok(loss)
    }

    /// The same job, at the same point of its run.
    pub fn copy(&self, program: &Program) -> Result<Self> {
        self.continued_in(self.job.clone(), program)
    }

    fn continued_in(&self, job: Entry, program: &Program) -> Result<Self> {
        let copy = Self::new(job, program)?;
        self.checkpoint(program).restore(&mut program.clone(), &mut copy.stepper().optimiser)?;
        Ok(copy)
    }

    fn stepper(&self) -> MutexGuard<'_, Stepper<'static>> {
        self.stepper.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A trainer, whose optimiser only holds the place of ours.
    fn trainer(&self, program: &Program) -> Result<Trainer<'static>> {
        let (settings, stage) = training_settings(&self.job, program)?;
        Ok(settings.trainer(&[stage], 1)?.progress_bar(false))
    }

    fn lend_optimiser(
        &mut self,
        mut trainer: Trainer,
        body: impl FnOnce(&mut Trainer) -> Result<f64>,
    ) -> Result<f64> {
        let optimiser = &mut self.stepper().optimiser;
        swap(optimiser, trainer.optimiser_mut());
        let loss = checked(|| body(&mut trainer));
        swap(optimiser, trainer.optimiser_mut());
        loss
    }

    /// One step on the whole batch. Gives the loss from before it.
    pub fn step(&mut self, program: &mut Program, batch: &Batch) -> Result<f64> {
        let is_empty = batch.targets.iter().any(|target| lengths(target).any(|length| length == 0));
        ensure!(!is_empty, "the batch is empty");
        self.single_step(|stepper| stepper.step(program, batch))
    }

    /// Whole epochs, as many and in such batches as the job says unless these are given. Gives the
    /// loss of the last.
    pub fn fit(
        &mut self,
        program: &mut Program,
        samples: Batch,
        epochs: Option<NonZero<usize>>,
        batch_size: Option<NonZero<usize>>,
    ) -> Result<f64> {
        let is_graph = program.inputs().get(1).is_some_and(|input| input.name() == "edges");
        let data: Box<dyn Dataset> = match is_graph {
            true => Box::new(separated(samples)?),
            false => Box::new(Arrays::new(samples.inputs, samples.targets)?),
        };
        let mut trainer = self.trainer(program)?;
        if let Some(epochs) = epochs {
            trainer = trainer.epochs(epochs.get());
        }
        if let Some(batch_size) = batch_size {
            trainer = trainer.batch_size(batch_size.get());
        }
        self.lend_optimiser(trainer, |trainer| {
            let outcome = trainer.fit(program, &*data)?;
            if let Some(how) = outcome.divergence() {
                bail!("the run has diverged: {how}: lower the learning rate, or scale the data");
            }
            let loss = outcome.history().last("loss");
            loss.ok_or_else(|| Error::new("`train.epochs` is 0"))
        })
    }

    /// The loss or a metric, by name.
    pub fn measure(&self, program: &Program, samples: Batch, name: &str) -> Result<f64> {
        let evaluation = self.trainer(program)?.evaluate_batch(program, &samples)?;
        evaluation.get(name).ok_or_else(|| {
            let names: Vec<_> = evaluation.iter().map(|(name, _)| name).collect();
            Error::new(format_args!("the job measures {}, but not `{name}`", names.join(", ")))
        })
    }

    /// One step along an f64 vector in the order of the flat parameters.
    pub fn apply(&mut self, program: &mut Program, gradient: &Tensor) -> Result<()> {
        let values = elements::<f64>(gradient)?;
        if let Some(position) = values.iter().position(|value| !value.is_finite()) {
            bail!(
                "element {} of {} of the gradient is {}",
                position + 1,
                values.len(),
                values[position]
            );
        }
        let with_that_gradient = |program: &Program, _: &mut _| {
            Ok((program.flat_parameters()?.cast(DType::F64) * gradient).sum())
        };
        let (_, gradients) = nn::gradients(program, &mut Context::inference(), with_that_gradient)?;
        // No schedule that watches the loss takes single steps.
        self.single_step(|own| own.optimiser.apply(program, &gradients).map(|()| f64::NAN))?;
        Ok(())
    }

    /// The weights and the optimiser's state.
    pub fn checkpoint(&self, program: &Program) -> Checkpoint {
        Checkpoint::new(program, &self.stepper().optimiser)
    }

    /// Goes on from a saved [`Training::checkpoint`].
    pub fn restore(&mut self, program: &mut Program, path: &Path) -> Result<()> {
        let checkpoint = Checkpoint::load(path)?;
        files::at(path, || match checkpoint {
            Some(checkpoint) => checkpoint.restore(program, &mut self.stepper().optimiser),
            None => bail!("there is no such file"),
        })
    }
}

fn training_settings(job: &Entry, program: &Program) -> Result<(TrainingSettings, Stage)> {
    with_table(job, |table| {
        let settings = table.section("train", |train| {
            train.exclude(&["checkpoint_every", "tensorboard"], "outside the command line")?;
            TrainingSettings::read(train, program.outputs().len())
        })?;
        let optimiser = table.child("optimiser");
        if let Some(stages) = optimiser.filter(|entry| entry.items().len() > 1) {
            return Err(stages.error("give one optimiser, and set the training anew for the next"));
        }
        let span = Span { key: "epochs", given: settings.epochs, default: Some(1) };
        let mut stages = Stage::list(optimiser, span, table.get_or("seed", 0)?)?;
        settings.check_stages(&stages)?;
        Ok((settings, stages.swap_remove(0)))
    })
}

/// Refuses the settings that only whole epochs can follow.
fn check_single_steps(job: &Entry, stage: &Stage) -> Result<()> {
    stage.optimiser(Length { epochs: None, ..Length::OPEN_ENDED })?;
    with_table(job, |table| {
        table.section("train", |train| {
            TrainingSettings::read(train, train.items("loss").len())?;
            let accumulates = train.get_or("accumulate", 1usize)? > 1;
            let keys = &["early_stopping", "accumulate"][..1 + usize::from(accumulates)];
            train.exclude(keys, "in a single step")
        })
    })
}

/// Reads any of a job's top-level keys.
fn with_table<T>(job: &Entry, read: impl FnOnce(&Section) -> Result<T>) -> Result<T> {
    job.table(|table| {
        table.only(&["dtype", "seed", "model", "train", "optimiser"])?;
        read(table)
    })
}
