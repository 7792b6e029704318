//! Reads ONNX models.
//!
//! The graph is interpreted in tensor operations, so it needs no derivative rules of its own. What
//! it computes from shapes is worked out on the host, as formulas in the free lengths. Most graphs
//! are traced once that way; the rest are traced again on each call.

mod classes;
mod expansion;
mod external;
mod interpreter;
mod module;
mod ops;
mod resolve;
mod signature;
mod source;
mod state;
mod tensor;
mod walk;

use std::cell::Cell;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;
use tritonia_core::{Result, bail, ensure};
use tritonia_learn::nn::Param;

use super::proto::ModelProto;
use crate::limits::check_inputs;
use crate::program::{Body, DATA_NOTES, Source};
use crate::{Input, Program};
use interpreter::{Interpreter, is_setting};
pub use module::ModuleGraphs;
use source::Retraced;
use state::State;
pub(crate) use state::Twins;
use walk::Part;

/// A model starts with its first field, the version of the format, which is a number.
pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bytes.first() == Some(&0x08)
}

/// The model in `bytes`, whose external data lies in `folder`.
pub(crate) fn read(bytes: Vec<u8>, folder: &Path, twins: Twins) -> Result<Program> {
    let mut model = decode(bytes)?;
    let metadata = mem::take(&mut model.metadata_props).into_iter();
    let notes = metadata.filter(|entry| entry.key == DATA_NOTES);
    let mut program = program(model, folder, twins)?;
    program.metadata_mut().extend(notes.map(|entry| (entry.key, entry.value)));
    Ok(program)
}

fn program(mut model: ModelProto, folder: &Path, twins: Twins) -> Result<Program> {
    external::load_all(&mut model, folder)?;
    let Some(graph) = &mut model.graph else { bail!("the ONNX model has no graph: is it cut?") };
    classes::number(graph);
    let outputs: Vec<_> = graph.output.iter().map(|output| output.name.clone()).collect();
    let stored = graph.initializer.iter().map(|tensor| tensor.name.clone()).collect();
    let State { params: mut state, unmarked } = state::extract(graph, &model.producer_name, twins)?;
    let inputs = signature::inputs(graph, &stored)?;
    check_inputs(&inputs)?;
    ensure!(!outputs.is_empty(), "the ONNX graph has no output");
    drop_metadata(&mut model)?;
    let source = Arc::new(Retraced::new(&model, names(&state))?);
    state::unfreeze_layers(&mut state, &unmarked, source.graph(), &model);
    let retraced =
        Program::new(inputs.clone(), outputs.clone(), state, Body::Source(source.clone()))?;

    let unsupported = Cell::new(false);
    let recorded = Program::trace_with(&retraced, &inputs, |program, inputs, cx| {
        Interpreter::once(program.state().map(|(_, param)| param).collect(), cx, &unsupported)
            .evaluate(source.graph(), inputs)
    });
    match recorded {
        Ok(program) => program.name_outputs(outputs),
        Err(_) if !unsupported.get() && inputs.iter().any(may_decide_shapes) => Ok(retraced),
        Err(error) => Err(error),
    }
}

/// The graph that [`Source::encoded`] gave, for a program with this state and so many outputs.
pub(crate) fn restore(
    encoded: &[u8],
    state: &[(String, Param)],
    outputs: usize,
) -> Result<Arc<dyn Source>> {
    let source = Retraced::new(&decode(encoded.to_vec())?, names(state))?;
    let results = source.graph().outputs.len();
    ensure!(outputs == results, "the model names {outputs} outputs, but computes {results}");
    Ok(Arc::new(source))
}

/// Metadata can be most of a file, with a stack trace for each node, and would be saved with the
/// model.
fn drop_metadata(model: &mut ModelProto) -> Result<()> {
    walk::parts(model, &mut |part| {
        match part {
            Part::Graph(graph) => {
                graph.value_info.clear();
                graph.metadata_props.clear();
            }
            Part::Node(node) => node.metadata_props.clear(),
            Part::Tensor(tensor) => tensor.metadata_props.clear(),
        }
        Ok(())
    })
}

fn names(state: &[(String, Param)]) -> Vec<String> {
    state.iter().map(|(name, _)| name.clone()).collect()
}

/// Whether a graph that cannot be traced in advance may yet work once this input is known.
fn may_decide_shapes(input: &Input) -> bool {
    is_setting(input.dtype(), input.shape()) || input.axes().any(|(_, name)| name.is_some())
}

fn decode(bytes: Vec<u8>) -> Result<ModelProto> {
    let (length, mut rest) = (bytes.len(), Bytes::from(bytes));
    ModelProto::decode(&mut rest).map_err(|cause| {
        let position = length - rest.len();
        tritonia_io::invalid(cause)
            .within(format_args!("the ONNX model is cut or corrupt at byte {position} of {length}"))
    })
}
