//! Programs: models traced once, so that they run, train and save without their Rust type.

mod finding;
pub(crate) mod formula;
mod free;
mod guard;
mod recording;
mod tables;
mod unguard;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;

pub use finding::Found;
pub(crate) use free::{free_axes, input_types};
pub use guard::Guard;
pub use recording::{Arguments, CAPTURED_PREFIX, ContextValue, Outputs, Recording, Slot};
use tritonia_core::{DType, Prepared, Result, Tensor, ensure};
use tritonia_learn::input::{self, Input};
use tritonia_learn::nn::{Context, Model, Module, Param};

/// The metadata in which a model keeps what it knows of the data that a job trained it on.
pub const DATA_NOTES: &str = "tritonia.data";

/// A model as data: a signature, named parameters and the recording of what it computes.
///
/// A program is a [`Model`] like any other: it can be differentiated to any order, trained further
/// or made part of a larger model. Dropout and batch norm follow the [`Context`] of each call.
///
/// ```
/// use tritonia::{DType, Input, Program, Tensor, grad};
///
/// let x = Input::new("x", [4, 2], DType::F64).free(0, "batch");
/// let slope = Program::trace_with(&(), &[x], |_, x, _| {
///     Ok(vec![grad(&x[0], |x| Ok(x.square().sum()))?])
/// })?;
/// let y = slope.run(&[Tensor::matrix(&[[1.0, 3.0]])])?;
/// assert_eq!(y[0].to_vec::<f64>()?, [2.0, 6.0]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "TorchScript", alias = "ExportedProgram")]
#[derive(Clone, Debug)]
pub struct Program {
    inputs: Vec<Input>,
    outputs: Vec<String>,
    state: Vec<(String, Param)>,
    body: Body,
    metadata: BTreeMap<String, String>,
}

/// What a program computes.
#[derive(Clone, Debug)]
pub enum Body {
    /// Traced once.
    Recorded(Arc<Recording>),
    /// Traced on every call.
    Source(Arc<dyn Source>),
}

/// An imported graph that is traced again on every call, because the values of its integer inputs,
/// or the lengths of its free axes, decide what it computes.
pub trait Source: Debug + Send + Sync {
    /// `inputs` fit the signature, and integer ones are readable unless the caller computed them.
    /// `state` is the program's, in the order that it was given in.
    fn call(
        &self,
        inputs: &[Tensor],
        state: &[(String, Param)],
        cx: &mut Context,
    ) -> Result<Vec<Tensor>>;

    /// The graph as an encoded ONNX model, without the initialisers that the state holds. The model
    /// file stores these bytes, and export adds the state to them under its names.
    fn encoded(&self) -> Vec<u8>;

    /// The same graph with `dtype` for every floating-point type.
    fn cast(&self, dtype: DType) -> Result<Arc<dyn Source>>;
}

impl Program {
    /// Traces `model` on inputs of this signature. Parameters keep their paths and roles, and other
    /// tensors that the model uses become constants.
    ///
    /// It is an error if the model works for only one length of an axis that is declared free.
    pub fn trace<M: Model + Clone>(model: &M, inputs: &[Input]) -> Result<Self> {
        Self::trace_with(model, inputs, |model, inputs, cx| model.call(inputs, cx))
    }

    /// Traces any function of a module: the model with its preprocessing, say, or a derivative of it.
    ///
    /// `f` must use the module that it is passed, whose parameters are the ones being traced.
    pub fn trace_with<M: Module + Clone>(
        module: &M,
        inputs: &[Input],
        f: impl FnOnce(&M, &[Tensor], &mut Context) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        let (recording, state) = Recording::of_module(module, inputs, f)?;
        let outputs = match recording.results() {
            1 => vec!["output".into()],
            count => (0..count).map(|number| format!("output_{number}")).collect(),
        };
        Self::new(inputs.to_vec(), outputs, state, Body::Recorded(Arc::new(recording)))
    }

    /// A program from its parts. This is how an importer makes one with a [`Body::Source`].
    pub(crate) fn new(
        inputs: Vec<Input>,
        outputs: Vec<String>,
        state: Vec<(String, Param)>,
        body: Body,
    ) -> Result<Self> {
        ensure_distinct(inputs.iter().map(Input::name), "inputs")?;
        ensure_distinct(state.iter().map(|(path, _)| path.as_str()), "parameters")?;
        Ok(Self { inputs, outputs, state, body, metadata: BTreeMap::new() })
    }

    /// Runs the program for inference. Each input is cast to its declared type.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.call(inputs, &mut Context::inference())
    }

    /// Compiles inference for inputs with the types and shapes of `examples`, for calls that are too
    /// many or too small for [`Program::run`]. Later changes to the parameters do not reach it.
    pub fn prepare(&self, examples: &[Tensor]) -> Result<Prepared> {
        tritonia_core::internal::prepare(examples, |inputs| self.run(inputs))
    }

    /// The signature.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The names of the outputs: `output`, or `output_0`, `output_1` and so on, unless set.
    pub fn outputs(&self) -> &[String] {
        &self.outputs
    }

    /// The same program with these names for its outputs.
    pub fn name_outputs(self, names: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        let outputs: Vec<String> = names.into_iter().map(Into::into).collect();
        let (wanted, given) = (self.outputs.len(), outputs.len());
        ensure!(wanted == given, "the model has {wanted} outputs, but got {given} names");
        Ok(Self { outputs, ..self })
    }

    /// Parameters, buffers and constants, by path.
    pub fn state(&self) -> impl Iterator<Item = (&str, &Param)> {
        self.state.iter().map(|(path, param)| (path.as_str(), param))
    }

    /// Text that is saved with the program and has no effect on it, such as units or column names.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// The same, to be changed.
    pub fn metadata_mut(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.metadata
    }

    /// What the program computes.
    #[doc(hidden)]
    pub fn body(&self) -> &Body {
        &self.body
    }
}

impl Program {
    /// The program with other values of its `recording` as its results, without any
    /// [`Guard`], and with the same state.
    #[doc(hidden)]
    pub fn ending_in(
        &self,
        recording: &Recording,
        results: &[tritonia_core::graph::Value],
    ) -> Result<Self> {
        let graph = recording.function().graph();
        let bypasses = unguard::guarded_operands(graph);
        if graph.outputs.starts_with(results) && bypasses.iter().all(Option::is_none) {
            return Ok(self.clone());
        }
        let recording =
            recording.rewritten(&self.inputs, &self.state, results, &bypasses, Clone::clone)?;
        Ok(Self { body: Body::Recorded(recording.into()), ..self.clone() })
    }

    /// Expands the derivatives and loops of a recorded program, for the errors that this finds.
    #[doc(hidden)]
    pub fn check_expansion(&self) -> Result<()> {
        let Body::Recorded(recording) = &self.body else { return Ok(()) };
        recording.function().lowered().map(drop)
    }

    /// The program with the state of one that [`Program::ending_in`] has made from it.
    #[doc(hidden)]
    pub fn with_state_of(&self, part: &Self) -> Self {
        Self { state: part.state.clone(), ..self.clone() }
    }
}

fn ensure_distinct<'a>(names: impl Iterator<Item = &'a str>, what: &str) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(seen.insert(name), "two {what} are named `{name}`");
    }
    Ok(())
}

impl Module for Program {
    fn visit(&self, visit: &mut dyn FnMut(&str, &Param)) {
        self.state.iter().for_each(|(path, param)| visit(path, param));
    }

    fn visit_mut(&mut self, visit: &mut dyn FnMut(&str, &mut Param)) {
        self.state.iter_mut().for_each(|(path, param)| visit(path, param));
    }

    /// Converts the floating-point inputs and all arithmetic too.
    fn set_dtype(&mut self, dtype: DType) -> Result<()> {
        let mut params: Vec<_> = self.state.iter().map(|(_, param)| param.clone()).collect();
        params.set_dtype(dtype)?;
        let state: Vec<_> = self.state.iter().map(|(path, _)| path.clone()).zip(params).collect();
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.with_floats_of(dtype)).collect();
        self.body = match &self.body {
            Body::Recorded(recording) => {
                Body::Recorded(recording.cast(&inputs, &state, dtype)?.into())
            }
            Body::Source(source) => Body::Source(source.cast(dtype)?),
        };
        (self.inputs, self.state) = (inputs, state);
        Ok(())
    }

    /// Only `set_dtype` changes the body, and that makes new parameters.
    fn is_pure(&self) -> bool {
        true
    }
}

impl Model for Program {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        cx.compile(|cx| {
            let inputs = input::admit(&self.inputs, inputs)?;
            match &self.body {
                Body::Recorded(recording) => recording.call(&inputs, &self.state, cx),
                Body::Source(source) => source.call(&inputs, &self.state, cx),
            }
        })
    }
}
