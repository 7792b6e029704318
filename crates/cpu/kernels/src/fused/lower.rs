//! From a graph to stages: the order of the work, and a place for each value.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::chain::{Arithmetic, Chain, FindChain, Instruction, Source};
use super::graph::{MachineGraph, MachineNode, Operation, Signs, is_float};
use super::loops::{Loop, LoopKind, MOST_ARRAYS};
use super::native::{self, MachineCode, Native};
use super::prefetch::{Prefetch, insert_prefetches};
use super::{InputKinds, InputSet, Slot};
use crate::{Binary, Comparison, ElementType, InstructionSet, Scalar, Unary};

/// The time of an elementary function, in additions: a range reduction and a polynomial.
const FUNCTION_COST: usize = 16;
/// The same for a cast, or an operation on integers or booleans, which goes through memory.
const PLAIN_LOOP_COST: usize = 2;

#[derive(Debug)]
pub(super) enum Stage {
    Chain {
        run: Chain,
        element: ElementType,
        instructions: Vec<Instruction>,
        native: Option<Native>,
    },
    Loop(Loop, [Slot; MOST_ARRAYS], Vec<Prefetch>),
}

/// What a slot after those of the inputs and the outputs points to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Storage {
    /// The bytes of one element.
    Constant(u64),
    /// One element, which the prelude computes.
    Uniform,
    /// A block of elements.
    Register,
}

/// A program, ready to run.
#[derive(Debug, Default)]
pub(super) struct Code {
    /// Computes the uniform (loop-invariant) values, as a block of one element.
    pub prelude: Vec<Stage>,
    pub body: Vec<Stage>,
    pub storage: Vec<Storage>,
    pub registers: usize,
    /// The size of the widest element.
    pub element_bytes: usize,
    /// Roughly the time for one element, in additions.
    pub cost: usize,
    /// Keeps the translations of the body's chains alive.
    _machine_code: Option<MachineCode>,
}

impl Code {
    pub fn new(isa: InstructionSet, graph: &MachineGraph, inputs: InputKinds) -> Self {
        let mut lowering = Lowering::new(isa, graph, inputs.uniform);
        let (prelude, body): (Vec<usize>, Vec<usize>) =
            lowering.order().into_iter().partition(|&node| lowering.values[node].uniform);
        lowering.emit(&prelude);
        lowering.code.prelude = std::mem::take(&mut lowering.stages);
        lowering.code.cost = graph.inputs.len() + graph.outputs.len();
        lowering.functions.clear();
        lowering.emit(&body);
        insert_prefetches(&mut lowering.stages, &lowering.functions, graph, inputs);
        lowering.copy_remaining_outputs();
        let _machine_code = inputs.is_long.then(|| translate(isa, &mut lowering.stages)).flatten();
        Self { body: lowering.stages, _machine_code, ..lowering.code }
    }
}

/// Gives each chain its machine code, if there can be any.
fn translate(isa: InstructionSet, stages: &mut [Stage]) -> Option<MachineCode> {
    let (mut places, mut chains) = (Vec::new(), Vec::new());
    for stage in stages {
        if let Stage::Chain { element, instructions, native, .. } = stage {
            places.push(native);
            chains.push((*element, instructions.as_slice()));
        }
    }
    let (code, natives) = native::compile(isa, chains.into_iter())?;
    places.into_iter().zip(natives).for_each(|(place, native)| *place = Some(native));
    Some(code)
}

/// What is known about a node.
#[derive(Clone, Copy, Default)]
struct NodeState {
    uniform: bool,
    /// The longest path down to an input or a constant.
    height: usize,
    /// The uses still to come. An output has one that is never released.
    uses: usize,
    slot: Option<Slot>,
}

struct Lowering<'a> {
    isa: InstructionSet,
    graph: &'a MachineGraph,
    values: Vec<NodeState>,
    /// Indexed by the size of their elements. A chain works through its block a tile at a time, so a
    /// value of another size would overwrite what later tiles have yet to read.
    free_registers: [Vec<Slot>; 9],
    stages: Vec<Stage>,
    /// The positions of the stages that compute a function of floats.
    functions: Vec<usize>,
    code: Code,
}

impl<'a> Lowering<'a> {
    fn new(isa: InstructionSet, graph: &'a MachineGraph, uniform_inputs: InputSet) -> Self {
        let mut values: Vec<NodeState> = Vec::with_capacity(graph.nodes.len());
        for node in &graph.nodes {
            let operands = || node.operands.iter().map(|&operand| values[operand]);
            let uniform = match node.operation {
                Operation::Input(input) => uniform_inputs >> input & 1 == 1,
                _ => operands().all(|value| value.uniform),
            };
            let height = operands().map(|value| value.height + 1).max().unwrap_or(0);
            values.push(NodeState { uniform, height, ..NodeState::default() });
        }
        graph.outputs.iter().for_each(|&output| values[output].uses += 1);
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            if values[index].uses > 0 {
                node.operands.iter().for_each(|&operand| values[operand].uses += 1);
            }
        }
        let element_bytes = graph.nodes.iter().map(|node| node.element.size()).max().unwrap_or(1);
        let code = Code { element_bytes, ..Code::default() };
        let (free_registers, stages, functions) = Default::default();
        Self { isa, graph, values, free_registers, stages, functions, code }
    }

    /// The used nodes, depth first, so that each tends to follow an operand that nothing else
    /// needs. Such an operand stays in the accumulator.
    fn order(&self) -> Vec<usize> {
        let mut order = Vec::new();
        let mut seen = vec![false; self.values.len()];
        let mut stack: Vec<_> = self.graph.outputs.iter().map(|&node| (node, false)).collect();
        stack.sort_by_key(|&(node, _)| Reverse(node));
        while let Some((index, ready)) = stack.pop() {
            if ready {
                order.push(index);
            } else if !std::mem::replace(&mut seen[index], true) {
                stack.push((index, true));
                let node = &self.graph.nodes[index];
                let mut operands = node.operands.clone();
                if node.operation != Operation::Select {
                    operands.sort_by_key(|&operand| {
                        (self.values[operand].uses > 1, self.values[operand].height)
                    });
                }
                stack.extend(operands.iter().map(|&operand| (operand, false)));
            }
        }
        order
    }

    fn emit(&mut self, order: &[usize]) {
        let graph = self.graph;
        let (leaves, computed): (Vec<usize>, Vec<usize>) =
            order.iter().partition(|&&node| graph.nodes[node].operands.is_empty());
        for leaf in leaves {
            self.values[leaf].slot = match graph.nodes[leaf].operation {
                Operation::Input(input) => Some(input as Slot),
                Operation::Constant(value) => Some(self.add_slot(Storage::Constant(bytes(value)))),
                _ => None,
            };
        }
        let chain_types: Vec<_> =
            (0..graph.nodes.len()).map(|node| self.chain_type(node)).collect();
        let same_chain =
            |&a: &usize, &b: &usize| chain_types[a].is_some() && chain_types[a] == chain_types[b];
        for run in computed.chunk_by(same_chain) {
            if let Some(element) = chain_types[run[0]] {
                self.emit_chain(run, element);
            } else if self.values[run[0]].slot.is_none() {
                self.emit_loop(run[0]);
            }
        }
    }

    /// The type of the chain that can compute a node, if one can.
    fn chain_type(&self, index: usize) -> Option<ElementType> {
        let node = &self.graph.nodes[index];
        let element = self.graph.working_type(node);
        (is_float(element) && arithmetic(node).iter().any(Option::is_some)).then_some(element)
    }

    /// For each node of a chain, which operand it has in the accumulator, and whether that is loaded.
    fn follow_accumulator(&self, nodes: &[usize]) -> Vec<(usize, bool)> {
        let mut held = None;
        let step = |&index: &usize| {
            let node = &self.graph.nodes[index];
            let mut able = (0..node.operands.len()).filter(|&at| arithmetic(node)[at].is_some());
            let taken = able.clone().find(|&at| Some(node.operands[at]) == held);
            let position =
                taken.or_else(|| able.next()).expect("a chain's node can hold an operand");
            let compares = matches!(node.operation, Operation::Compare(_));
            held = Some(if compares { node.operands[position] } else { index });
            (position, taken.is_none())
        };
        nodes.iter().map(step).collect()
    }

    fn emit_chain(&mut self, nodes: &[usize], element: ElementType) {
        let (graph, holds) = (self.graph, self.follow_accumulator(nodes));
        let mut instructions = Vec::with_capacity(nodes.len());
        let masks = self.broadcast_masks(nodes);
        for (at, (&index, &(position, is_loaded))) in nodes.iter().zip(&holds).enumerate() {
            let node = &graph.nodes[index];
            let load = is_loaded.then(|| self.source(node.operands[position]));
            let mut others = node.operands.clone();
            others.remove(position);
            let mut operands =
                [0, 1].map(|i| others.get(i).map(|&other| self.source(other)).unwrap_or_default());
            if let Some(&(_, slot)) = masks.iter().find(|&&(user, _)| user == index) {
                operands[0] = Source { slot, uniform: false };
            }
            let (mut store, mut outlives_chain) = (None, false);
            if matches!(node.operation, Operation::Compare(_)) {
                operands[1].slot = self.allocate(index);
                self.release(&node.operands);
            } else {
                self.release(&node.operands);
                let later = nodes.iter().zip(&holds).skip(at + 1);
                let takes = |(user, (position, is_loaded)): &(&usize, &(usize, bool))| {
                    !is_loaded && graph.nodes[**user].operands[*position] == index
                };
                let stays = later.take_while(takes).count() == self.values[index].uses;
                store = (!stays).then(|| self.allocate(index));
                let reads = nodes[at + 1..].iter().flat_map(|&user| &graph.nodes[user].operands);
                outlives_chain = reads.filter(|&&it| it == index).count() < self.values[index].uses;
            }
            let arithmetic = arithmetic(node)[position].expect("the position was chosen so");
            instructions.push(Instruction { load, arithmetic, operands, store, outlives_chain });
        }
        self.free_registers[ElementType::Bool.size()]
            .extend(masks.into_iter().map(|(_, slot)| slot));
        let run = match element {
            ElementType::F32 => self.isa.dispatch::<f32, _>(FindChain),
            _ => self.isa.dispatch::<f64, _>(FindChain),
        };
        self.code.cost += nodes.len();
        self.stages.push(Stage::Chain { run, element, instructions, native: None });
    }

    /// Broadcasts each uniform mask that selects among varying values, since a chain reads one
    /// boolean for each element. Gives the selecting node and the slot of the copies.
    fn broadcast_masks(&mut self, nodes: &[usize]) -> Vec<(usize, Slot)> {
        let mut masks = Vec::new();
        for &index in nodes {
            let node = &self.graph.nodes[index];
            if node.operation == Operation::Select
                && !self.values[index].uniform
                && self.values[node.operands[0]].uniform
            {
                let slots = [self.register(ElementType::Bool), self.source(node.operands[0]).slot];
                self.push_loop(LoopKind::Broadcast, ElementType::Bool, ElementType::Bool, &slots);
                masks.push((index, slots[0]));
            }
        }
        masks
    }

    fn emit_loop(&mut self, index: usize) {
        let graph = self.graph;
        let node = &graph.nodes[index];
        let (kind, results) = self.loop_kind(index);
        let mut slots: SmallVec<[Slot; 4]> =
            results.iter().map(|&node| self.allocate(node)).collect();
        let mut broadcast = SmallVec::<[(Slot, ElementType); 3]>::new();
        let mut from = node.element;
        for &operand in &node.operands {
            let Source { mut slot, uniform } = self.source(operand);
            from = graph.nodes[operand].element;
            if uniform && !self.values[index].uniform {
                let register = self.register(from);
                self.push_loop(LoopKind::Broadcast, from, from, &[register, slot]);
                broadcast.push((register, from));
                slot = register;
            }
            slots.push(slot);
        }
        self.push_loop(kind, from, node.element, &slots);
        broadcast
            .into_iter()
            .for_each(|(slot, element)| self.free_registers[element.size()].push(slot));
        results.iter().for_each(|_| self.release(&node.operands));
        let is_function = is_float(from) && node.operation != Operation::Cast;
        self.functions.extend(is_function.then_some(self.stages.len() - 1));
        self.code.cost += if is_function { FUNCTION_COST } else { PLAIN_LOOP_COST };
    }

    /// The loop that computes a node, and all the nodes that it computes.
    fn loop_kind(&self, index: usize) -> (LoopKind, SmallVec<[usize; 2]>) {
        let nodes = &self.graph.nodes;
        let waiting = |function| {
            (0..nodes.len()).find(|&other| {
                nodes[other].operation == function
                    && nodes[other].operands == nodes[index].operands
                    && matches!(self.values[other], NodeState { uses: 1.., slot: None, .. })
            })
        };
        let pairs = [
            (LoopKind::TanhAndSlope, [Unary::Tanh, Unary::SechSquared].map(Operation::Unary)),
            (LoopKind::SinAndCos, [Unary::Sin, Unary::Cos].map(Operation::Unary)),
            (LoopKind::ErfcAndBell, [Operation::Unary(Unary::Erfc), Operation::Bell]),
            (LoopKind::Sigmoids, [Operation::Unary(Unary::Sigmoid), Operation::SigmoidOfNegative]),
        ];
        for (kind, functions) in pairs {
            if let [Some(first), Some(second)] = functions.map(waiting)
                && (first == index || second == index)
            {
                return (kind, [first, second].into());
            }
        }
        (LoopKind::Single(nodes[index].operation), [index][..].into())
    }

    /// Fills the outputs that are inputs, uniform values, or repeats of other outputs.
    fn copy_remaining_outputs(&mut self) {
        for (output, &node) in self.graph.outputs.iter().enumerate() {
            let (to, from) = ((self.graph.inputs.len() + output) as Slot, self.source(node));
            if from.slot != to {
                let kind = if from.uniform {
                    LoopKind::Broadcast
                } else {
                    LoopKind::Single(Operation::Cast)
                };
                let element = self.graph.nodes[node].element;
                self.push_loop(kind, element, element, &[to, from.slot]);
            }
        }
    }

    fn push_loop(&mut self, kind: LoopKind, from: ElementType, to: ElementType, slots: &[Slot]) {
        let slots = std::array::from_fn(|index| slots[index.min(slots.len() - 1)]);
        self.stages.push(Stage::Loop(kind.find(self.isa, from, to), slots, Vec::new()));
    }

    fn source(&self, node: usize) -> Source {
        let NodeState { slot, uniform, .. } = self.values[node];
        Source { slot: slot.expect("an operand is stored before it is used"), uniform }
    }

    /// Chooses where a node's value goes.
    fn allocate(&mut self, node: usize) -> Slot {
        let slot = match self.graph.outputs.iter().position(|&output| output == node) {
            _ if self.values[node].uniform => self.add_slot(Storage::Uniform),
            Some(output) => (self.graph.inputs.len() + output) as Slot,
            None => self.register(self.graph.nodes[node].element),
        };
        *self.values[node].slot.insert(slot)
    }

    /// Counts one use of each node, and frees the registers of those that have no more.
    fn release(&mut self, nodes: &[usize]) {
        let first_stored = self.first_stored_slot();
        for &node in nodes {
            self.values[node].uses -= 1;
            if let NodeState { uses: 0, uniform: false, slot: Some(slot), .. } = self.values[node]
                && usize::from(slot) >= first_stored
            {
                self.free_registers[self.graph.nodes[node].element.size()].push(slot);
            }
        }
    }

    fn register(&mut self, element: ElementType) -> Slot {
        self.free_registers[element.size()].pop().unwrap_or_else(|| {
            self.code.registers += 1;
            self.add_slot(Storage::Register)
        })
    }

    fn first_stored_slot(&self) -> usize {
        self.graph.inputs.len() + self.graph.outputs.len()
    }

    fn add_slot(&mut self, storage: Storage) -> Slot {
        let slot = self.first_stored_slot() + self.code.storage.len();
        self.code.storage.push(storage);
        slot.try_into().expect("a fused loop has too many steps")
    }
}

/// The instruction for a node of floats when the accumulator holds each of its operands.
fn arithmetic(node: &MachineNode) -> [Option<Arithmetic>; 3] {
    use Arithmetic::*;
    let by_position: &[Arithmetic] = match node.operation {
        Operation::Select => return [None, Some(Select), Some(SelectSwapped)],
        Operation::Unary(Unary::Neg) => &[Neg],
        Operation::Unary(Unary::Abs) => &[Abs],
        Operation::Unary(Unary::Sqrt) => &[Sqrt],
        Operation::Square => &[Square],
        Operation::Binary(Binary::Add) => &[Add, Add],
        Operation::Binary(Binary::Mul) => &[Mul, Mul],
        Operation::Binary(Binary::Sub) => &[Sub, SubSwapped],
        Operation::Binary(Binary::Div) => &[Div, DivSwapped],
        Operation::Binary(Binary::Max) => &[Max, MaxSwapped],
        Operation::Binary(Binary::Min) => &[Min, MinSwapped],
        Operation::Compare(Comparison::Equal) => &[Equal, Equal],
        Operation::Compare(Comparison::NotEqual) => &[NotEqual, NotEqual],
        Operation::Compare(Comparison::Less) => &[Less, Greater],
        Operation::Compare(Comparison::LessOrEqual) => &[LessOrEqual, GreaterOrEqual],
        Operation::MulAdd(Signs::Sum) => &[MulAdd, MulAdd, AddProduct],
        Operation::MulAdd(Signs::ProductMinus) => &[MulSub, MulSub, SubProductSwapped],
        Operation::MulAdd(Signs::MinusProduct) => &[MulSubSwapped, MulSubSwapped, SubProduct],
        _ => &[],
    };
    std::array::from_fn(|position| by_position.get(position).copied())
}

/// A word whose first bytes in memory are the element.
fn bytes(value: Scalar) -> u64 {
    match value {
        Scalar::F32(value) => bytemuck::cast([value; 2]),
        Scalar::F64(value) => value.to_bits(),
        Scalar::I64(value) => value as u64,
        Scalar::Bool(value) => bytemuck::cast([u8::from(value); 8]),
    }
}
