//! Recording: while a graph is being built on this thread, tensor operations add nodes to it.

mod builder;
mod operation;
pub(crate) mod rounds;
mod simplify;
mod softmax;
pub(crate) mod transforms;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use builder::Builder;
pub(crate) use builder::{Captures, Recording};
pub(crate) use operation::{fail, given_length, given_number, given_position, operation, require};
use smallvec::SmallVec;
use tritonia_ir::backend::Mode;
use tritonia_ir::{Replaced, scoped};

pub(crate) use crate::dim::assumptions::free_dim;
use crate::dim::assumptions::{self, localise};
use crate::graph::{Graph, Node, Op, PerOutput, Type, Value, infer};
use crate::{Result, Tensor, checked};

thread_local! {
    static CURRENT: RefCell<Option<Box<Builder>>> = const { RefCell::new(None) };
    static STATED_MODE: Cell<Option<Mode>> = const { Cell::new(None) };
}

fn with_builder<T>(action: impl FnOnce(&mut Builder) -> T) -> T {
    CURRENT.with_borrow_mut(|builder| action(builder.as_mut().expect("a graph is being built")))
}

/// Whether tensor operations on this thread are being recorded.
pub fn is_tracing() -> bool {
    CURRENT.with_borrow(Option::is_some)
}

/// Runs `body` with recording suspended, so that the tensors it makes hold values.
pub fn untraced<T>(body: impl FnOnce() -> T) -> T {
    let _restore = Replaced::new(&CURRENT, None);
    let _lengths = assumptions::ignore();
    body()
}

/// Records `body` as it is written. Tensors that hold values become inputs.
pub(crate) fn record(
    captures: Captures,
    body: impl FnOnce() -> Result<Vec<Tensor>>,
) -> Result<Recording> {
    // Not generic, since hundreds of closures would each get a copy.
    fn inner(
        captures: Captures,
        body: &mut dyn FnMut() -> Result<Vec<Tensor>>,
    ) -> Result<Recording> {
        let builder = Replaced::new(&CURRENT, Some(Builder::recording(captures).into()));
        let lengths = assumptions::collect();
        if let Some(mode) = STATED_MODE.get() {
            note_mode(mode);
        }
        let outputs = checked(|| Ok(body()?.iter().map(value_of).collect()))?;
        Ok(builder.finish().into_recording(outputs, lengths.finish()))
    }
    let mut body = Some(body);
    inner(captures, &mut || body.take().expect("it is called once")())
}

/// Builds a graph from `body`, simplifying and sharing nodes as they are added.
pub(crate) fn build(inputs: &[Type], body: impl FnOnce(&[Tensor]) -> Vec<Tensor>) -> Graph {
    let builder = Replaced::new(&CURRENT, Some(Builder::simplifying().into()));
    let _lengths = assumptions::ignore();
    let inputs: Vec<_> = inputs.iter().cloned().map(input).collect();
    let outputs = body(&inputs).iter().map(value_of).collect();
    Graph { outputs, ..builder.finish().graph }
}

/// Adds an input to the current graph.
pub(crate) fn input(ty: Type) -> Tensor {
    tensor_of(with_builder(|builder| builder.graph.push_input(ty)))
}

/// Adds an input with the lengths that `example` would have if it were captured.
pub(crate) fn input_as_captured(example: &Tensor) -> Tensor {
    tensor_of(with_builder(|builder| builder.input_like(example)))
}

/// Runs `body`, and says what its tensor work is for. Where nobody says, a gradient is for training
/// and all else for inference. A recording is compiled for training if any part of it is for that.
pub fn with_mode<T>(mode: Mode, body: impl FnOnce() -> T) -> T {
    note_mode(mode);
    scoped(&STATED_MODE, Some(mode), body)
}

/// Notes that the current recording takes a gradient.
pub(crate) fn note_gradient() {
    note_mode(STATED_MODE.get().unwrap_or(Mode::Training));
}

/// Notes that the current recording, if there is one, holds work for this mode.
pub(crate) fn note_mode(mode: Mode) {
    CURRENT.with_borrow_mut(|builder| builder.as_mut().map(|it| it.mode = it.mode.max(mode)));
}

/// Stands for a value that a transform supplies.
pub(crate) fn placeholder(ty: Type) -> Tensor {
    apply(Op::Placeholder(ty), &[])
}

/// Reads the current graph.
pub(crate) fn with_graph<T>(read: impl FnOnce(&Graph) -> T) -> T {
    with_builder(|builder| read(&builder.graph))
}

/// The value that stands for `tensor` in the current graph.
pub(crate) fn value_of(tensor: &Tensor) -> Value {
    with_builder(|builder| builder.value_of(tensor)).unwrap_or_else(|error| fail(error))
}

pub(crate) fn tensor_of(value: Value) -> Tensor {
    with_builder(|builder| builder.tensor_of(value))
}

/// `tensor` as the current graph knows it, with its free lengths.
pub(crate) fn lift(tensor: &Tensor) -> Tensor {
    if tensor.is_traced() || !is_tracing() { tensor.clone() } else { tensor_of(value_of(tensor)) }
}

/// Adds a node with one output to the current graph.
pub(crate) fn apply(op: Op, operands: &[&Tensor]) -> Tensor {
    apply_all(op, operands.iter().copied()).swap_remove(0)
}

/// Adds a node to the current graph.
pub(crate) fn apply_all<'a>(
    mut op: Op,
    operands: impl IntoIterator<Item = &'a Tensor>,
) -> PerOutput<Tensor> {
    let (mut values, mut types) = (SmallVec::new(), SmallVec::<[Cow<Type>; 3]>::new());
    for operand in operands {
        let value = value_of(operand);
        values.push(value);
        // The graph knows a captured tensor by its free lengths.
        types.push(match operand.is_traced() {
            true => Cow::Borrowed(&operand.ty),
            false => Cow::Owned(tensor_of(value).ty),
        });
    }
    let simplifying = with_builder(|builder| builder.shares());
    if !simplifying {
        op.visit_dims(&mut localise);
    }
    let mut operand_types = SmallVec::<[&Type; 3]>::new();
    types.iter().for_each(|ty| operand_types.push(ty));
    let types = infer(&op, &operand_types).unwrap_or_else(|error| fail(error));
    let mut node = Node { op, operands: values, types };
    if simplifying && let Some(simpler) = simplify::rewrite(&mut node) {
        return [simpler].into();
    }
    with_builder(|builder| builder.add(node))
}

/// Walks the needed nodes of `graph`, with `emit(index, operands)` giving each one's outputs.
pub(crate) fn replay(
    graph: &Graph,
    mut emit: impl FnMut(usize, &[Tensor]) -> PerOutput<Tensor>,
) -> Vec<Tensor> {
    replay_with(graph, |index, copies| emit(index, &copies.all(&graph.nodes[index].operands)))
}

/// The same, for an `emit` that looks further back than the operands.
pub(crate) fn replay_with(
    graph: &Graph,
    mut emit: impl FnMut(usize, &Copies) -> PerOutput<Tensor>,
) -> Vec<Tensor> {
    let mut copies = Copies(vec![PerOutput::new(); graph.nodes.len()]);
    for index in graph.ancestors(&graph.outputs, 0) {
        copies.0[index] = emit(index, &copies);
    }
    copies.all(&graph.outputs)
}

/// What the values of a replayed graph have become in the current one.
pub(crate) struct Copies(Vec<PerOutput<Tensor>>);

impl Copies {
    pub(crate) fn of(&self, value: Value) -> &Tensor {
        &self.0[value.node()][value.output()]
    }

    pub(crate) fn all(&self, values: &[Value]) -> Vec<Tensor> {
        values.iter().map(|&value| self.of(value).clone()).collect()
    }
}

/// Adds `op` to the current graph, unless it is an input, which is looked up.
pub(crate) fn emit(op: Op, operands: &[Tensor], inputs: &[Tensor]) -> PerOutput<Tensor> {
    match op {
        Op::Input(number, _) => [inputs[number].clone()].into(),
        op => apply_all(op, operands),
    }
}

/// Copies `graph` into the current one, applied to `inputs`.
pub(crate) fn inline(graph: &Graph, inputs: &[Tensor]) -> Vec<Tensor> {
    replay(graph, |index, operands| emit(graph.nodes[index].op.clone(), operands, inputs))
}
