//! The CPU as a back end: a graph becomes a plan, which is bound to lengths and run on the pool.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use tritonia_ir::Result;
use tritonia_ir::backend::{Backend, Executable, Mode};
use tritonia_ir::buffer::Buffer;
use tritonia_ir::fork::PerProcess;
use tritonia_ir::graph::Graph;
use tritonia_ir::storage::Storage;
use tritonia_kernels::{Kernel, Reads, Writes};

use crate::passes::optimise;
use crate::plan::{Bound, Plan, fault_error, profile};
use crate::settings;
use crate::workspace::with_workspace;

/// Enough for full, last and validation batches; any other size is bound afresh.
const MOST_BINDINGS: usize = 8;

/// The back end that runs our own kernels, on the host's memory.
pub struct Cpu;

impl Backend for Cpu {
    fn compile(&self, graph: Graph, mode: Mode) -> Result<Box<dyn Executable>> {
        Ok(Box::new(Compiled::new(&graph, mode)?))
    }

    fn hash_settings(&self, mut key: &mut dyn Hasher) -> Result<()> {
        settings::instruction_set().map(|isa| isa.hash(&mut key))
    }
}

pub(crate) fn plan(lowered: &Graph, mode: Mode) -> Result<Plan> {
    Ok(Plan::new(&optimise(lowered, mode), settings::instruction_set()?))
}

/// Runs `bound` in this thread's workspace, and on its pool.
pub(crate) fn run_on_this_thread(bound: &Bound, reads: Reads, writes: Writes) -> Result<()> {
    settings::with_team(|team| {
        let bytes = bound.scratch_bytes(team.threads());
        with_workspace(bytes, |scratch| bound.run(reads, writes, scratch, team))?
            .map_err(fault_error)
    })
}

/// A plan bound to these lengths of the symbols.
type Binding = (Vec<usize>, Arc<Bound>);

pub(crate) struct Compiled {
    plan: Plan,
    /// The latest first.
    bindings: PerProcess<Mutex<Vec<Binding>>>,
}

impl Compiled {
    pub(crate) fn new(lowered: &Graph, mode: Mode) -> Result<Self> {
        Ok(Self { plan: plan(lowered, mode)?, bindings: PerProcess::new() })
    }

    fn bound(&self, sizes: &[usize]) -> Arc<Bound> {
        if profile::is_active() {
            return Arc::new(self.plan.bind(sizes));
        }
        let mut bindings = self.bindings.lock();
        let position =
            bindings.iter().position(|(bound_to, _)| bound_to == sizes).unwrap_or_else(|| {
                bindings.truncate(MOST_BINDINGS - 1);
                bindings.push((sizes.to_vec(), Arc::new(self.plan.bind(sizes))));
                bindings.len() - 1
            });
        bindings[..=position].rotate_right(1);
        Arc::clone(&bindings[0].1)
    }

    pub(crate) fn compute(
        &self,
        inputs: &[&Storage],
        sizes: &[usize],
    ) -> Result<SmallVec<[Buffer; 4]>> {
        let mut outputs = SmallVec::<[_; 4]>::with_capacity(self.plan.outputs.len());
        for ty in &self.plan.outputs {
            outputs.push(Buffer::new(ty.bytes_at(sizes))?);
        }
        let mut reads = SmallVec::<[_; 8]>::with_capacity(inputs.len());
        for input in inputs {
            reads.push(input.bytes()?);
        }
        let mut writes: SmallVec<[_; 4]> = outputs.iter_mut().map(Buffer::bytes_mut).collect();
        run_on_this_thread(&self.bound(sizes), &reads, &mut writes)?;
        drop(writes);
        Ok(outputs)
    }
}

impl Executable for Compiled {
    fn run(&self, inputs: &[&Storage], sizes: &[usize]) -> Result<Vec<Storage>> {
        Ok(self.compute(inputs, sizes)?.into_iter().map(Storage::Host).collect())
    }
}
