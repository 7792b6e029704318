//! A model's arithmetic, recorded as one function of its inputs, its context and its state.

use std::collections::HashSet;

use tritonia_core::graph::{Literal, Op, Type, Value};
use tritonia_core::internal::{Function, Length, Scalar, apply};
use tritonia_core::{DType, Result, Tensor, bail};
use tritonia_learn::nn::{Context, Module, Param};

use super::free::{ensure_still_free, input_types};
use super::input::Input;

/// Starts the path of each tensor that a model used without holding it as a parameter.
pub const CAPTURED_PREFIX: &str = "captured.";

/// What a [`Context`] passes to a recording, in the order of [`Context::as_inputs`].
#[derive(Clone, Copy, Debug)]
pub enum ContextValue {
    /// The mode, a bool.
    Training,
    /// The key of the random draws.
    Key,
    /// The position of the batch's first sample in its step.
    FirstSample,
}

const CONTEXT: [(ContextValue, DType); 3] = [
    (ContextValue::Training, DType::Bool),
    (ContextValue::Key, DType::I64),
    (ContextValue::FirstSample, DType::I64),
];

/// What one input of the recorded function stands for.
pub enum Slot {
    /// An input of the program, by its position.
    Input(usize),
    /// A part of the context.
    Context(ContextValue),
    /// A parameter, buffer or constant, by its position in the state.
    State(usize),
}

/// The traced tensors that a recording starts from.
pub struct Arguments<'a> {
    /// One for each input of the program.
    pub inputs: &'a [Tensor],
    context: [Tensor; 3],
    /// One for each entry of the state.
    pub state: &'a [Tensor],
}

impl Arguments<'_> {
    pub(crate) fn context(&self, value: ContextValue) -> &Tensor {
        &self.context[value as usize]
    }

    pub(super) fn new_context(&self) -> Context {
        Context::from_inputs(self.context.clone())
    }
}

/// The traced tensors that a recording ends in.
pub struct Outputs {
    /// The program's outputs.
    pub results: Vec<Tensor>,
    /// New values of buffers, by their position in the state.
    pub updates: Vec<(usize, Tensor)>,
}

/// The function takes inputs, context and state, and gives results and then updates.
#[derive(Debug)]
pub struct Recording {
    function: Function,
    inputs: usize,
    updated: Vec<usize>,
}

impl Recording {
    /// Records `f`, and gives the state: the module's parameters, then what `f` captured.
    pub(super) fn of_module<M: Module + Clone>(
        module: &M,
        inputs: &[Input],
        f: impl FnOnce(&M, &[Tensor], &mut Context) -> Result<Vec<Tensor>>,
    ) -> Result<(Self, Vec<(String, Param)>)> {
        let mut state = Vec::new();
        module.visit(&mut |path, param| state.push((path.to_owned(), param.clone())));
        let (recording, captured) = Self::trace(inputs, &state, |arguments| {
            let mut traced = module.clone();
            let mut values = arguments.state.iter();
            traced.visit_mut(&mut |_, param| {
                param.set(values.next().expect("a clone has the same parameters").clone());
            });
            let mut cx = arguments.new_context();
            let results = f(&traced, arguments.inputs, &mut cx)?;
            let proposed = cx.updates(&traced);
            let updates = proposed.iter().filter_map(|(updated, value)| {
                Some((state.iter().position(|(path, _)| path == updated)?, value.clone()))
            });
            Ok(Outputs { results, updates: updates.collect() })
        })?;
        let own = state.into_iter().map(|entry| (Some(entry.clone()), entry.1.value().clone()));
        Ok((recording, with_constants(own.chain(captured.into_iter().map(|value| (None, value))))))
    }

    /// Records `f`. The tensors that it captured are returned, and must be added to the state.
    pub(crate) fn trace(
        inputs: &[Input],
        state: &[(String, Param)],
        f: impl FnOnce(Arguments) -> Result<Outputs>,
    ) -> Result<(Self, Vec<Tensor>)> {
        let (recording, captured) = Self::trace_narrowing(inputs, state, f)?;
        ensure_still_free(inputs, &recording.function).map(|()| (recording, captured))
    }

    /// The same, where `f` may fix or tie axes that `inputs` has as free.
    pub(super) fn trace_narrowing(
        inputs: &[Input],
        state: &[(String, Param)],
        f: impl FnOnce(Arguments) -> Result<Outputs>,
    ) -> Result<(Self, Vec<Tensor>)> {
        let fixed = |value: &Tensor| value.shape().into_iter().map(Length::Fixed).collect();
        let types: Vec<_> = (input_types(inputs).into_iter())
            .chain(CONTEXT.map(|(_, dtype)| (dtype, Vec::new())))
            .chain(state.iter().map(|(_, param)| (param.value().dtype(), fixed(param.value()))))
            .collect();
        let mut updated = Vec::new();
        let (function, captured) = Function::trace(&types, |all| {
            let (inputs, rest) = all.split_at(inputs.len());
            let (context, state) =
                rest.split_first_chunk().expect("the context follows the inputs");
            let Outputs { mut results, updates } =
                f(Arguments { inputs, context: context.clone(), state })?;
            for (position, value) in updates {
                updated.push(position);
                results.push(value);
            }
            Ok(results)
        })?;
        Ok((Self { function, inputs: inputs.len(), updated }, captured))
    }

    /// With another position in the state for each buffer that it updates.
    pub(super) fn renumbered(self, position: impl Fn(usize) -> usize) -> Self {
        Self { updated: self.updated.into_iter().map(position).collect(), ..self }
    }

    /// The recorded graph.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// What the function's input of this number stands for.
    pub fn slot(&self, number: usize) -> Slot {
        match number.checked_sub(self.inputs) {
            None => Slot::Input(number),
            Some(later) if later < CONTEXT.len() => Slot::Context(CONTEXT[later].0),
            Some(later) => Slot::State(later - CONTEXT.len()),
        }
    }

    /// How many of the function's outputs are results.
    pub fn results(&self) -> usize {
        self.function.graph().outputs.len() - self.updated.len()
    }

    /// The position in the state of the buffer that each further output updates.
    pub(crate) fn updated(&self) -> &[usize] {
        &self.updated
    }

    /// Replays the recording within the current one.
    pub(super) fn call(
        &self,
        inputs: &[Tensor],
        state: &[(String, Param)],
        cx: &mut Context,
    ) -> Result<Vec<Tensor>> {
        let mut arguments = [inputs, &cx.as_inputs()].concat();
        for ((path, param), traced) in state.iter().zip(&self.function.inputs()[arguments.len()..])
        {
            let value = cx.latest(param);
            let given = Type::new(value.dtype(), value.shape());
            if given != *traced {
                bail!(Shape: "parameter `{path}` is {given}, but the model was traced with {traced}");
            }
            arguments.push(value);
        }
        let mut results = self.function.call(&arguments)?;
        for (&position, value) in self.updated.iter().zip(results.split_off(self.results())) {
            cx.update(&state[position].1, value);
        }
        Ok(results)
    }

    /// The same operations on inputs and state whose floats are now all of `dtype`.
    pub(super) fn cast(
        &self,
        inputs: &[Input],
        state: &[(String, Param)],
        dtype: DType,
    ) -> Result<Self> {
        let results = &self.function.graph().outputs[..self.results()];
        self.rewritten(inputs, state, results, &[], |op| with_floats_of(dtype, op))
    }

    /// Records each operation again as `change` makes it, and ends in these `results`. A node with
    /// a value in `bypasses` gives that instead.
    pub(super) fn rewritten(
        &self,
        inputs: &[Input],
        state: &[(String, Param)],
        results: &[Value],
        bypasses: &[Option<Value>],
        change: impl Fn(&Op) -> Op,
    ) -> Result<Self> {
        let graph = self.function.graph();
        // The free lengths get the same symbols as before, so the operations keep theirs.
        let (recording, _) = Self::trace(inputs, state, |arguments| {
            let leaves = [arguments.inputs, &arguments.context, arguments.state].concat();
            let look_up = |outputs: &[Vec<Tensor>], values: &[Value]| -> Vec<Tensor> {
                values.iter().map(|value| outputs[value.node()][value.output()].clone()).collect()
            };
            let mut outputs = Vec::new();
            for (index, node) in graph.nodes.iter().enumerate() {
                outputs.push(match (&node.op, bypasses.get(index)) {
                    (_, Some(&Some(value))) => look_up(&outputs, &[value]),
                    (Op::Input(number, _), _) => vec![leaves[*number].clone()],
                    (op, _) => apply(change(op), &look_up(&outputs, &node.operands))?,
                });
            }
            let updates = look_up(&outputs, &graph.outputs[self.results()..]);
            let updates = self.updated.iter().copied().zip(updates).collect();
            Ok(Outputs { results: look_up(&outputs, results), updates })
        })?;
        Ok(recording)
    }
}

/// The state of a recording, where each tensor that is no parameter becomes a constant.
pub(super) fn with_constants(
    tensors: impl Iterator<Item = (Option<(String, Param)>, Tensor)>,
) -> Vec<(String, Param)> {
    let tensors: Vec<_> = tensors.collect();
    let taken: HashSet<_> =
        tensors.iter().filter_map(|it| Some(it.0.as_ref()?.0.clone())).collect();
    let paths = (0..).map(|number| format!("{CAPTURED_PREFIX}{number}"));
    let mut paths = paths.filter(|path| !taken.contains(path));
    let mut constant = |value| (paths.next().expect("there is no last"), Param::constant(value));
    tensors.into_iter().map(|(known, value)| known.unwrap_or_else(|| constant(value))).collect()
}

fn with_floats_of(dtype: DType, op: &Op) -> Op {
    match (op, dtype) {
        (Op::Cast(old), _) if old.is_float() => Op::Cast(dtype),
        (Op::Placeholder(ty), _) if ty.dtype.is_float() => {
            Op::Placeholder(Type { dtype, ..ty.clone() })
        }
        (&Op::Constant(Literal(Scalar::F32(value))), DType::F64) => {
            Op::Constant(Literal(Scalar::F64(value.into())))
        }
        (&Op::Constant(Literal(Scalar::F64(value))), DType::F32) => {
            Op::Constant(Literal(Scalar::F32(value as f32)))
        }
        _ => op.clone(),
    }
}
