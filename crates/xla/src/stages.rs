//! A graph with all-reduces. Processes meet on their hosts, so each stretch between two all-reduces
//! is a program of its own, and a loop that holds one is run from the host.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tritonia_ir::backend::Executable;
use tritonia_ir::buffer::Buffer;
use tritonia_ir::graph::{AllReduce, Copier, Graph, Op, Scan, Type, Value};
use tritonia_ir::storage::Storage;
use tritonia_ir::{Result, peers};

use crate::backend::executable;
use crate::device::Device;

pub struct Stages {
    /// The graph's own inputs, by their values.
    inputs: Vec<(Value, usize)>,
    /// The last gives the outputs.
    stages: Vec<Stage>,
}

/// With the values that it reads, and those that it gives.
type Stage = (Box<dyn Executable>, Vec<Value>, Vec<Value>);

struct Reduction(AllReduce, Type);

/// With its body, and the types of its results.
struct Loop(Arc<Scan>, Box<dyn Executable>, Vec<Type>);

impl Stages {
    pub fn new(device: &'static Device, graph: Graph) -> Self {
        let (mut inputs, mut stages, mut first) = (Vec::new(), Vec::new(), 0);
        let is_remade = |value: Value| graph.literal(value).is_some();
        let count = graph.nodes.len();
        let meetings = (0..count).filter(|&index| graph.nodes[index].op.all_reduces());
        for end in meetings.chain([count]) {
            let (mut part, mut gives) = (Copier::part(&graph, is_remade), Vec::new());
            let later = graph.nodes[end..].iter().flat_map(|node| &node.operands);
            let later = rustc_hash::FxHashSet::from_iter(later.chain(&graph.outputs));
            for (index, node) in (first..end).zip(&graph.nodes[first..end]) {
                if let Op::Input(number, _) = node.op {
                    inputs.push((Value::new(index, 0), number));
                } else {
                    part.copy(index);
                    gives.extend(node.outputs(index).filter(|value| later.contains(value)));
                }
            }
            if end == count {
                gives.clone_from(&graph.outputs);
            }
            let (part, reads) = part.finish(&gives);
            stages.push((executable(device, part), reads, gives));
            let Some(node) = graph.nodes.get(end) else { break };
            let meeting: Box<dyn Executable> = match &node.op {
                Op::Scan(scan) => {
                    let body = executable(device, Graph::clone(&scan.body));
                    Box::new(Loop(Arc::clone(scan), body, node.types.to_vec()))
                }
                &Op::AllReduce(kind) => Box::new(Reduction(kind, node.types[0].clone())),
                _ => unreachable!("nothing else holds an all-reduce"),
            };
            stages.push((meeting, node.operands.to_vec(), node.outputs(end).collect()));
            first = end + 1;
        }
        Self { inputs, stages }
    }
}

impl Executable for Stages {
    fn run(&self, inputs: &[&Storage], sizes: &[usize]) -> Result<Vec<Storage>> {
        let given = self.inputs.iter().map(|&(value, number)| (value, inputs[number]));
        let (given, mut made) = (FxHashMap::from_iter(given), FxHashMap::default());
        let mut latest = (&[][..], Vec::new());
        for (stage, reads, gives) in &self.stages {
            made.extend(latest.0.iter().copied().zip(latest.1));
            let read = reads.iter().map(|value| made.get(value).unwrap_or_else(|| given[value]));
            latest = (gives, stage.run(&Vec::from_iter(read), sizes)?);
        }
        Ok(latest.1)
    }
}

impl Executable for Reduction {
    fn run(&self, inputs: &[&Storage], _: &[usize]) -> Result<Vec<Storage>> {
        let own = inputs[0].bytes()?;
        let mut sums = Buffer::new(own.len())?;
        peers::all_reduce(self.0, self.1.dtype.element_type(), own, sums.bytes_mut())?;
        Ok(vec![Storage::Host(sums)])
    }
}

impl Executable for Loop {
    fn run(&self, inputs: &[&Storage], sizes: &[usize]) -> Result<Vec<Storage>> {
        let Self(scan, body, types) = self;
        let copy = |bytes: Result<&[u8]>| Buffer::copy_of(bytes?).map(Storage::Host);
        let (first, rest) = inputs.split_at(scan.carried);
        let ((sequences, whole), length) =
            (rest.split_at(scan.sliced), scan.length.at(sizes) as usize);
        let mut state = first.iter().map(|own| copy(own.bytes())).collect::<Result<Vec<_>>>()?;
        let stacks = types[scan.carried..].iter().map(|ty| Buffer::new(ty.bytes_at(sizes)));
        let mut stacks = stacks.collect::<Result<Vec<_>>>()?;
        for step in (0..length).map(|step| if scan.reverse { length - 1 - step } else { step }) {
            let part = |bytes: usize| step * (bytes / length)..(step + 1) * (bytes / length);
            let items =
                sequences.iter().map(|own| copy(own.bytes().map(|all| &all[part(all.len())])));
            let items = items.collect::<Result<Vec<_>>>()?;
            let all = state.iter().chain(&items).chain(whole.iter().copied());
            state = body.run(&Vec::from_iter(all), sizes)?;
            for (stack, result) in stacks.iter_mut().zip(state.drain(scan.carried..)) {
                let place = part(stack.bytes().len());
                stack.bytes_mut()[place].copy_from_slice(result.bytes()?);
            }
        }
        Ok(state.into_iter().chain(stacks.into_iter().map(Storage::Host)).collect())
    }
}
