//! The table `[model]`: a model file, or layers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tritonia_core::{DType, Error, Result, Rng, Tensor, ensure, memory};
use tritonia_io::spelling::hint;
use tritonia_learn::nn::{
    Activation, Blueprint, Context, Example, Model, Module, Network, NetworkBlueprint, Param,
    Summary,
};
use tritonia_models::program::DATA_NOTES;
use tritonia_models::{Input, Program, load_weights, names_onnx, set_weights};

use super::layers;
use super::section::Section;
use super::tree::{Content, Entry};

pub struct ModelSettings {
    entry: Entry,
    origin: Origin,
    weights: Option<(Entry, Weights)>,
    unfrozen: Vec<(Entry, String)>,
    frozen: Vec<(Entry, String)>,
}

enum Origin {
    File(Entry, ModelSource),
    Layers(Layers),
}

/// A model's file, or the model that stands in its place.
pub enum ModelSource {
    Path(PathBuf),
    Memory(Box<Program>),
}

impl ModelSource {
    pub fn read(entry: &Entry, folder: &Path) -> Result<Self> {
        match &entry.value {
            Content::Model(program) => Ok(Self::Memory(program.clone())),
            _ => Ok(Self::Path(folder.join(entry.read::<String>()?))),
        }
    }
}

/// A safetensors file, or the arrays that it would hold.
enum Weights {
    Path(PathBuf),
    Memory(BTreeMap<String, Tensor>),
}

impl Weights {
    fn read(entry: &Entry, folder: &Path) -> Result<Self> {
        let array = |(path, entry): &(String, Entry)| match &entry.value {
            Content::Array(array) => Ok((path.clone(), array.clone())),
            _ => Ok((path.clone(), Tensor::scalar(entry.read::<f64>()?, DType::F64))),
        };
        Ok(match &entry.value {
            Content::Table(entries) => {
                Self::Memory(entries.iter().map(array).collect::<Result<_>>()?)
            }
            Content::Model(program) => Self::Memory(
                program.state().map(|(path, own)| (path.into(), own.value().clone())).collect(),
            ),
            _ => Self::Path(folder.join(entry.read::<String>()?)),
        })
    }
}

/// A model as far as it is known before the data is read.
pub enum Loaded<'a> {
    File(Program),
    Layers(&'a Layers),
}

pub struct Layers {
    blueprint: NetworkBlueprint,
    /// The inputs, and then the layers so far.
    steps: Vec<Step>,
    inputs: usize,
    is_graph: bool,
}

/// The inputs that a job's data gives.
pub struct InputNames {
    pub names: Vec<String>,
    /// Whether they are vertices, and then the rest of a graph.
    pub is_graph: bool,
}

/// An input or a layer, as later layers refer to it.
struct Step {
    name: String,
    /// The node of the network that gives its result: its activation, if it has one.
    result: String,
    entry: Entry,
    /// Whether an embedding reads it.
    holds_indices: bool,
    /// Whether only DeepONets read it, as their points. Nothing, until a layer does.
    holds_points: Option<bool>,
    /// Whether a layer or an output depends on it.
    is_read: bool,
}

impl ModelSettings {
    /// `inputs` names the inputs of the data, without which there can be no layers.
    pub fn read(table: &Section, inputs: Option<&InputNames>, folder: &Path) -> Result<Self> {
        table.only(&["file", "layers", "outputs", "weights", "freeze", "unfreeze"])?;
        let weights = |entry: &Entry| Weights::read(entry, folder).map(|own| (entry.clone(), own));
        let origin = match (table.child("file"), inputs) {
            (None, Some(inputs)) => {
                table.exclude(&["unfreeze"], "with `model.layers`")?;
                Origin::Layers(Layers::read(table, inputs)?)
            }
            _ => {
                let entry = table.required_child("file")?;
                let source = ModelSource::read(entry, folder)?;
                table.exclude(&["layers", "outputs"], "with `model.file`")?;
                Origin::File(entry.clone(), source)
            }
        };
        Ok(Self {
            entry: table.entry.clone(),
            origin,
            weights: table.child("weights").map(weights).transpose()?,
            unfrozen: table.get_or("unfreeze", Vec::new())?,
            frozen: table.get_or("freeze", Vec::new())?,
        })
    }

    /// Reads a model file, and converts it if the job names a type.
    pub fn load(&self, dtype: Option<DType>) -> Result<Loaded<'_>> {
        self.load_with(dtype, true)
    }

    /// The same, but ONNX weights that were stored twice are tied only if `ties`.
    pub fn load_with(&self, dtype: Option<DType>, ties: bool) -> Result<Loaded<'_>> {
        let (entry, mut program) = match &self.origin {
            Origin::File(entry, ModelSource::Path(path)) => {
                (entry, entry.check(Program::load_with(path, ties))?)
            }
            Origin::File(entry, ModelSource::Memory(program)) => (entry, Program::clone(program)),
            Origin::Layers(layers) => return Ok(Loaded::Layers(layers)),
        };
        if let Some(dtype) = dtype.filter(|&dtype| float_types(&program).any(|own| own != dtype)) {
            entry.check(program.set_dtype(dtype))?;
        }
        self.adjust(&mut program)?;
        Ok(Loaded::File(program))
    }

    /// Whether the model comes from an ONNX file.
    pub fn is_onnx(&self) -> bool {
        matches!(&self.origin, Origin::File(_, ModelSource::Path(path)) if names_onnx(path))
    }

    /// Makes `layers` for inputs of these shapes and types.
    pub fn build(
        &self,
        layers: &Layers,
        inputs: &[Example],
        dtype: DType,
        seed: u64,
    ) -> Result<Layered> {
        let mut model = self.draw(layers, inputs, dtype, seed)?;
        self.adjust(&mut model).map(|()| model)
    }

    /// The same, with only the weights that `seed` gives.
    pub fn draw(
        &self,
        layers: &Layers,
        inputs: &[Example],
        dtype: DType,
        seed: u64,
    ) -> Result<Layered> {
        let conform = |input: &Example| match input.shape() {
            _ if !input.dtype().is_float() => input.clone(),
            // Edge weights are a vector.
            &[_] if layers.is_graph => input.clone(),
            &[samples] => Example::new([samples, 1], dtype),
            shape => Example::new(shape, dtype),
        };
        let inputs: Vec<_> = inputs.iter().map(conform).collect();
        let network = layers.blueprint.build_for(&inputs, dtype, &mut Rng::new(seed));
        let network =
            network.map_err(|error| layers.blamed(&error).unwrap_or(&self.entry).locate(error))?;
        Ok(Layered { network, inputs })
    }

    /// Gives `model` the job's weights, and freezes what the job names.
    pub fn adjust(&self, model: &mut impl Module) -> Result<()> {
        if let Some((entry, source)) = &self.weights {
            entry.check(match source {
                Weights::Path(path) => load_weights(model, path),
                Weights::Memory(arrays) => set_weights(model, arrays.clone()),
            })?;
        }
        self.unfrozen.iter().try_for_each(|(entry, path)| entry.check(unfreeze(model, path)))?;
        self.frozen.iter().try_for_each(|(entry, path)| entry.check(model.freeze(path)))
    }
}

/// Refuses a path at which nothing can train.
fn unfreeze(model: &mut impl Module, path: &str) -> Result<()> {
    model.freeze(path)?;
    let without = model.parameter_count();
    model.unfreeze(path)?;
    ensure!(
        model.parameter_count() > without,
        "`{path}` is a buffer or a constant: it cannot train"
    );
    Ok(())
}

fn float_types(program: &Program) -> impl Iterator<Item = DType> {
    let state = program.state().filter(|(_, param)| param.is_trainable());
    // An f64 input of a model in f32 has its offset taken off before it is rounded.
    let is_scaled = program.metadata().contains_key(DATA_NOTES) && program.parameter_count() > 0;
    let inputs = program.inputs().iter().filter(move |_| !is_scaled).map(|input| input.dtype());
    state.map(|(_, param)| param.value().dtype()).chain(inputs).filter(|dtype| dtype.is_float())
}

impl Loaded<'_> {
    /// The type that the model computes in.
    pub fn dtype(&self, asked: Option<DType>) -> DType {
        let own = if let Self::File(program) = self { float_types(program).next() } else { None };
        asked.or(own).unwrap_or(DType::F32)
    }

    /// For each input, whether the model can take it once for a whole batch.
    pub fn broadcast_inputs(&self) -> Vec<bool> {
        match self {
            Self::File(program) => {
                let has_batch =
                    program.inputs().first().is_some_and(|own| own.free_name(0).is_some());
                let is_one =
                    |own: &Input| own.free_name(0).is_none() && own.shape().first() == Some(&1);
                program.inputs().iter().map(|own| has_batch && is_one(own)).collect()
            }
            Self::Layers(Layers { steps, inputs, .. }) => {
                steps[..*inputs].iter().map(|own| own.holds_points == Some(true)).collect()
            }
        }
    }

    pub fn input_types(&self, dtype: DType) -> Vec<DType> {
        match self {
            Self::File(program) => program.inputs().iter().map(|input| input.dtype()).collect(),
            Self::Layers(Layers { steps, inputs, is_graph, .. }) => {
                let of_input = |input: &Step| if input.holds_indices { DType::I64 } else { dtype };
                let mut types: Vec<_> = steps[..*inputs].iter().map(of_input).collect();
                if *is_graph && steps[inputs - 1].name == "graph_sizes" {
                    types[inputs - 1] = DType::I64;
                }
                types
            }
        }
    }
}

impl Layers {
    fn read(table: &Section, inputs: &InputNames) -> Result<Self> {
        let InputNames { names: ref inputs, is_graph } = *inputs;
        let steps = inputs.iter().map(|name| Step::new(name.clone(), table.entry)).collect();
        let mut layers =
            Self { blueprint: Network::blueprint(inputs), steps, inputs: inputs.len(), is_graph };
        for entry in table.required_child("layers")?.items() {
            layers = entry.table_or("kind", |table| layers.with_layer(table))?;
        }
        let outputs = layers.references(table.items("outputs"))?;
        outputs.iter().for_each(|&output| layers.steps[output].is_read = true);
        layers.blueprint =
            layers.blueprint.outputs(outputs.iter().map(|&n| &layers.steps[n].result));
        Ok(layers)
    }

    fn with_layer(mut self, table: &Section) -> Result<Self> {
        let ((layer, takes_graph), position) =
            (layers::layer(table)?, self.steps.len() - self.inputs);
        let mut step = Step::new(table.get_or("name", position.to_string())?, table.entry);
        let mut sources = self.references(table.items("from"))?;
        if sources.is_empty() {
            sources.push(if position == 0 { 0 } else { self.steps.len() - 1 });
        }
        sources.iter().for_each(|&source| self.steps[source].is_read = true);
        let kind = table.require::<String>("kind")?.to_lowercase();
        for (position, &source) in sources.iter().enumerate() {
            *self.steps[source].holds_points.get_or_insert(true) &=
                kind == "deep_onet" && position == 1;
        }
        if kind == "embedding" {
            self.steps[sources[0]].holds_indices = true;
        }
        if takes_graph {
            if !self.is_graph {
                return Err(table.entry.error("a graph layer needs `data.edges`"));
            }
            if sources.len() > 1 {
                return Err(table.entry.error("a graph layer's `from` names only its vertices"));
            }
            sources.extend(1..self.inputs);
            for part in &mut self.steps[1..self.inputs] {
                part.is_read |= layers::reads_part(&kind, &part.name);
            }
        }
        let sources = sources.iter().map(|&source| &self.steps[source].result);
        self.blueprint = self.blueprint.layer(&step.name, layer, sources);
        if let Some(activation) = table.get::<Activation>("activation")? {
            step.result = format!("{} activation", step.name);
            self.blueprint = self.blueprint.layer(&step.result, activation, [&step.name]);
        }
        self.steps.push(step);
        Ok(self)
    }

    /// Refuses an input that would have no effect. Edges also tell that the data are graphs.
    pub fn check_inputs_are_read(&self) -> Result<()> {
        let is_structure = |name: &str| self.is_graph && ["edges", "graph_sizes"].contains(&name);
        let mut inputs = self.steps[..self.inputs].iter();
        let Some(idle) = inputs.find(|input| !input.is_read && !is_structure(&input.name)) else {
            return Ok(());
        };
        let remedy = match self.is_graph {
            true => "add a graph layer that does",
            false => "name it in a layer's `from`, such as that of a `concat`",
        };
        let name = &idle.name;
        Err(idle.entry.error(format_args!("no layer reads `{name}`: {remedy}, or leave it out")))
    }

    /// The positions of the steps with these names.
    fn references(&self, names: &[Entry]) -> Result<Vec<usize>> {
        let known: Vec<_> = self.steps.iter().map(|step| step.name.as_str()).collect();
        let position = |entry: &Entry| {
            let name = entry.read::<String>()?;
            known.iter().position(|known| *known == name).ok_or_else(|| {
                let hint = hint(&name, &known, "names so far");
                entry.error(format_args!("`{name}` is not an input or an earlier layer: {hint}"))
            })
        };
        names.iter().map(position).collect()
    }

    /// Where the layer is written that an error of the network starts with.
    fn blamed(&self, error: &Error) -> Option<&Entry> {
        let message = error.to_string();
        let is_named = |name: &String| message.starts_with(&format!("layer `{name}`"));
        let step = self.steps.iter().find(|step| is_named(&step.name) || is_named(&step.result));
        step.map(|step| &step.entry)
    }
}

impl Step {
    fn new(name: String, entry: &Entry) -> Self {
        let (result, entry) = (name.clone(), entry.clone());
        Self { name, result, entry, holds_indices: false, holds_points: None, is_read: false }
    }
}

/// A job's layers. Floating-point inputs take their type, and a vector is one feature per sample.
#[derive(Clone)]
pub struct Layered {
    network: Network,
    inputs: Vec<Example>,
}

impl Layered {
    pub fn summary(&self) -> Result<Summary> {
        self.network.summary(&self.inputs)
    }

    /// Refuses so many copies of it, if their weights, gradients and moments would not fit in memory.
    pub fn check_copies_fit(&self, copies: usize) -> Result<()> {
        let mut bytes = 0.0;
        self.visit(&mut |_, param| {
            bytes += (param.value().shape().iter().product::<usize>()
                * param.value().dtype().size()) as f64
        });
        memory::ensure_fits(
            4.0 * (copies - 1) as f64 * bytes,
            format_args!("an ensemble of {copies}"),
        )
    }
}

impl Module for Layered {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.network.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.network.visit_mut(visitor);
    }

    fn is_pure(&self) -> bool {
        self.network.is_pure()
    }
}

impl Model for Layered {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let conform = |(given, wanted): (&Tensor, &Example)| match given.cast(wanted.dtype()) {
            given if (given.rank(), wanted.shape().len()) == (1, 2) => given.unsqueeze(1),
            given => given,
        };
        self.network.call(&inputs.iter().zip(&self.inputs).map(conform).collect::<Vec<_>>(), cx)
    }
}
