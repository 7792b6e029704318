//! ONNX export: a program, lowered for inference, in standard operators.

mod builder;
mod emit;
mod geometry;
mod loops;
mod rewrite;
mod tensors;
mod windows;

use prost::Message;
use tritonia_core::{Result, bail, ensure};
use tritonia_learn::nn::Role;

use super::proto::{GraphProto, ModelProto, OperatorSetIdProto, StringStringEntryProto};
use crate::Program;
use crate::program::{Body, DATA_NOTES, Slot, Source, free_axes, input_types};
use builder::Builder;
use emit::{Exporter, OnnxValue};
use tensors::{tensor_proto, value_info};

const OPSET: i64 = 20;
/// The version of the file format that came with that opset.
const IR_VERSION: i64 = 9;

pub(crate) fn encoded(program: &Program) -> Result<Vec<u8>> {
    let mut model = match program.body() {
        Body::Source(source) => with_state(source.as_ref(), program)?,
        Body::Recorded(_) => ModelProto {
            ir_version: IR_VERSION,
            opset_import: vec![OperatorSetIdProto { domain: String::new(), version: OPSET }],
            graph: Some(graph(program)?),
            ..ModelProto::default()
        },
    };
    model.producer_name = "tritonia".into();
    model.producer_version = env!("CARGO_PKG_VERSION").into();
    if let Some(notes) = program.metadata().get(DATA_NOTES) {
        let entry = StringStringEntryProto { key: DATA_NOTES.into(), value: notes.clone() };
        model.metadata_props.push(entry);
    }
    let size = model.encoded_len();
    ensure!(size <= i32::MAX as usize, "the model takes {size} bytes, and ONNX holds under 2 GiB");
    Ok(model.encode_to_vec())
}

/// An imported graph that is retraced on each call is written back unchanged, with its present
/// weights.
fn with_state(source: &dyn Source, program: &Program) -> Result<ModelProto> {
    let mut model =
        ModelProto::decode(source.encoded().as_slice()).map_err(tritonia_io::invalid)?;
    for (path, param) in program.state() {
        model.graph.get_or_insert_default().initializer.push(tensor_proto(path, param)?);
    }
    Ok(model)
}

fn graph(program: &Program) -> Result<GraphProto> {
    // Tracing a run makes the mode a constant, so that lowering drops what only training needs.
    let inference = Program::trace_with(program, program.inputs(), |program, x, _| program.run(x))?;
    let Body::Recorded(recording) = inference.body() else { bail!("tracing gave no recording") };
    let lowered = recording.function().lowered()?;
    let state: Vec<_> = inference.state().collect();

    let mut builder = Builder::default();
    let input_names: Vec<_> =
        program.inputs().iter().map(|input| builder.claim(input.name())).collect();
    let output_names: Vec<_> = program.outputs().iter().map(|name| builder.claim(name)).collect();
    let state_names: Vec<_> = state.iter().map(|(path, _)| builder.claim(path)).collect();
    let free = free_axes(program.inputs());
    builder.free_axes =
        free.iter().map(|free| (input_names[free.input].clone(), free.axis)).collect();

    let mut initializer = Vec::new();
    for ((_, param), name) in state.iter().zip(&state_names) {
        // Importers that do not read our marks take initialisers to be trainable.
        match param.role() {
            Role::Trainable => initializer.push(tensor_proto(name, param)?),
            _ => builder.named_constant(tensor_proto(name, param)?),
        }
    }
    let leaves =
        lowered.inputs.iter().enumerate().map(|(number, ty)| match recording.slot(number) {
            Slot::Input(input) => OnnxValue::whole(input_names[input].clone(), ty),
            Slot::State(position) => OnnxValue::whole(state_names[position].clone(), ty),
            // The run made a context of its own, and nothing reads this one.
            Slot::Context(_) => OnnxValue::whole(String::new(), ty),
        });
    let leaves: Vec<_> = leaves.collect();
    let free_names = free.iter().map(|free| free.name.to_owned()).collect();
    let mut exporter = Exporter { builder, signature: input_types(program.inputs()), free_names };
    let results = exporter.graph(&lowered, &leaves)?;

    let inputs = input_names.iter().zip(&lowered.inputs);
    let input = inputs
        .map(|(name, ty)| value_info(name, ty, &exporter.free_names))
        .collect::<Result<_>>()?;
    let outputs =
        results.iter().zip(output_names).map(|(result, name)| exporter.output(result, name));
    let output = outputs.collect::<Result<_>>()?;
    let graph =
        GraphProto { name: "model".into(), input, output, initializer, ..GraphProto::default() };
    Ok(exporter.builder.finish(graph))
}
