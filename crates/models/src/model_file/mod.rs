//! The model file: a program's state as safetensors, and the rest as JSON in their metadata.

mod decode;
mod document;
mod encode;
mod lengths;
mod nesting;
mod operation;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use tritonia_core::{Result, bail, ensure};
use tritonia_io::formats::tensor_file::TensorFile;
use tritonia_io::formats::version::{self, WRITER};
use tritonia_learn::nn::{Param, Role};

use crate::limits::check_inputs;
use crate::program::{Body, Source};
use crate::{Input, Program};
use document::{Axis, Document};

/// The newest version that we read, and the one that we write.
const VERSION: u64 = 2;
/// The metadata entry that holds the document.
const KEY: &str = "tritonia.program";

/// Makes a [`Source`] again from what [`Source::encoded`] gave, the program's state, and the
/// number of its outputs.
pub(crate) type Restore = fn(&[u8], &[(String, Param)], usize) -> Result<Arc<dyn Source>>;

pub(crate) fn to_file(program: &Program) -> Result<TensorFile> {
    // The loader checks this too, so no file is written that could not be read.
    check_inputs(program.inputs())?;
    let body = match program.body() {
        Body::Recorded(recording) => document::Body::Graph(encode::encode(program, recording)?),
        Body::Source(source) => document::Body::Onnx(BASE64_STANDARD.encode(source.encoded())),
    };
    let document = Document {
        version: VERSION,
        written_by: WRITER.into(),
        inputs: program.inputs().iter().map(stored_input).collect::<Result<_>>()?,
        outputs: program.outputs().to_vec(),
        state: program.state().map(stored_state).collect(),
        metadata: program.metadata().clone(),
        body,
    };
    Ok(TensorFile {
        tensors: program
            .state()
            .map(|(path, param)| (path.into(), param.value().clone()))
            .collect(),
        metadata: [(KEY.into(), serde_json::to_string(&document).map_err(tritonia_io::invalid)?)]
            .into(),
    })
}

fn stored_input(input: &Input) -> Result<document::Input> {
    let shape = input.axes().map(|(length, name)| match name {
        Some(name) => Axis::Free { free: name.into(), example: length },
        None => Axis::Fixed(length),
    });
    let dtype = input.dtype().try_into()?;
    Ok(document::Input { name: input.name().into(), dtype, shape: shape.collect() })
}

fn stored_state((path, param): (&str, &Param)) -> document::State {
    let role = if param.is_frozen() { Role::Trainable } else { param.role() };
    document::State { name: path.into(), role: role.into(), frozen: param.is_frozen() }
}

pub(crate) fn from_file(file: &TensorFile, restore: Restore) -> Result<Program> {
    let Some(json) = file.metadata.get(KEY) else {
        bail!(
            "the file holds tensors but no model: `load_weights` puts them into a model of yours"
        );
    };
    let document: Document = version::parse(json, KEY, VERSION)?;
    let inputs: Vec<_> = document.inputs.iter().map(input).collect();
    check_inputs(&inputs)?;
    let state = document.state.iter().map(|stored| {
        let Some(value) = file.tensors.get(&stored.name) else {
            bail!("the model needs the tensor `{}`, which the file lacks", stored.name);
        };
        let mut param = Param::with_role(value.clone(), stored.role.into());
        param.set_frozen(stored.frozen);
        Ok((stored.name.clone(), param))
    });
    let state = state.collect::<Result<Vec<_>>>()?;
    let body = match &document.body {
        document::Body::Graph(graph) => {
            let (names, results) = (document.outputs.len(), graph.results.len());
            ensure!(names == results, "the model names {names} outputs, but computes {results}");
            decode::decode(graph, &inputs, &state).map(|recording| Body::Recorded(recording.into()))
        }
        document::Body::Onnx(text) => (BASE64_STANDARD.decode(text).map_err(tritonia_io::invalid))
            .and_then(|bytes| restore(&bytes, &state, document.outputs.len()))
            .map(Body::Source),
    };
    let body = body.map_err(|error| error.within("the model's graph"))?;
    let mut program = Program::new(inputs, document.outputs, state, body)?;
    *program.metadata_mut() = document.metadata;
    Ok(program)
}

fn input(stored: &document::Input) -> Input {
    let lengths = stored
        .shape
        .iter()
        .map(|&(Axis::Fixed(length) | Axis::Free { example: length, .. })| length);
    let fixed = Input::new(&stored.name, lengths.collect::<Vec<_>>(), stored.dtype.into());
    stored.shape.iter().enumerate().fold(fixed, |input, (position, axis)| match axis {
        Axis::Free { free, .. } => input.free(position, free),
        Axis::Fixed(_) => input,
    })
}
