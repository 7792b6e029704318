//! A step that is recorded and bound once, and then run on other tensors of the same shapes.

use std::cell::RefCell;

use tritonia_cpu::Prepared;
use tritonia_ir::Replaced;
use tritonia_ir::buffer::Buffer;
use tritonia_ir::storage::Storage;

use crate::compile::prepared;
use crate::device::runs_on_the_cpu;
use crate::graph::Type;
use crate::trace::{self, Captures};
use crate::{Result, Tensor, ensure};

thread_local! {
    /// Those of the replay that is being recorded: bools of rank 0.
    static CONDITIONS: RefCell<Option<Vec<Tensor>>> = const { RefCell::new(None) };
}

/// A [`Prepared`] function of tensors, with the plan that [`compile`](crate::compile) would give it.
///
/// All that its closure reads, apart from the inputs, is fixed when it is recorded.
pub struct Replay {
    prepared: Prepared,
    inputs: Vec<Type>,
    /// The closure's results, and then the conditions.
    outputs: Vec<Type>,
    results: usize,
}

impl Replay {
    /// Whether this thread's back end can run one.
    pub fn is_available() -> bool {
        runs_on_the_cpu() && !tritonia_ir::peers::present()
    }

    /// Records `f` for inputs with the types and shapes of `examples`, whose values it cannot read.
    pub fn new(
        examples: &[Tensor],
        f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        Self::record(examples, trace::input_as_captured, f)
    }

    pub(crate) fn record(
        examples: &[Tensor],
        input: fn(&Tensor) -> Tensor,
        f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        let mut results = 0;
        let recording = trace::record(Captures::Free, || {
            let (outputs, conditions) =
                with_conditions(|| f(&examples.iter().map(input).collect::<Vec<_>>()))?;
            results = outputs.len();
            Ok([outputs, conditions].concat())
        })?;
        let prepared = prepared(&recording, examples.len())?;
        let outputs = prepared.outputs().map(|(dtype, shape)| Type::new(dtype, shape)).collect();
        let inputs = examples.iter().map(|example| example.ty.clone()).collect();
        Ok(Self { prepared, inputs, outputs, results })
    }

    /// Whether `inputs` have the types and shapes of the examples.
    pub fn accepts(&self, inputs: &[Tensor]) -> bool {
        inputs.len() == self.inputs.len()
            && inputs.iter().zip(&self.inputs).all(|(input, ty)| input.has_type(ty))
    }

    /// Makes `room` start with what the closure would give for `inputs`, which it must
    /// [accept](Replay::accepts). If that holds the results of an earlier run, nothing is allocated.
    pub fn run(&self, inputs: &[Tensor], room: &mut Vec<Tensor>) -> Result<()> {
        let fitting = room.iter().zip(&self.outputs).take_while(|(old, ty)| old.has_type(ty));
        room.truncate(fitting.count());
        for ty in &self.outputs[room.len()..] {
            let storage = Storage::Host(Buffer::new(ty.bytes_at(&[]))?);
            room.push(Tensor::of_type(ty.clone(), storage));
        }
        let writes = room.iter_mut().map(Tensor::bytes_mut);
        self.prepared.run_on_this_thread(inputs.iter().map(Tensor::bytes), writes)?;
        for condition in &room[self.results..] {
            ensure!(condition.bytes()? == [1], "{FAILED_CONDITION}");
        }
        Ok(())
    }
}

pub(crate) const FAILED_CONDITION: &str = "the inputs fail a check of their values";

/// What `body` records, and the conditions that it states with [`check_in_replay`].
pub(crate) fn with_conditions<T>(body: impl FnOnce() -> Result<T>) -> Result<(T, Vec<Tensor>)> {
    let conditions = Replaced::new(&CONDITIONS, Some(Vec::new()));
    Ok((body()?, conditions.finish()))
}

/// Stands in for a check that host code makes of values that it can read. If a [`Replay`] is being
/// recorded, each run of it fails unless the mask from `valid` is all true, and this gives true.
pub fn check_in_replay(valid: impl FnOnce() -> Tensor) -> bool {
    let is_replay = CONDITIONS.with_borrow(Option::is_some);
    if is_replay {
        let condition = valid().min();
        CONDITIONS.with_borrow_mut(|all| all.as_mut().map(|all| all.push(condition)));
    }
    is_replay
}
