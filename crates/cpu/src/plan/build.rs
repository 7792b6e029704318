//! From an optimised graph to a plan.

use rustc_hash::{FxHashMap, FxHashSet};
use tritonia_ir::graph::{Graph, Node, Op, Type, Value};
use tritonia_kernels::InstructionSet;

use super::split_loops::SplitLoop;
use super::{FusedLoop, Instruction, InstructionKind, Layout, Plan, Slot, StorageClass};
use crate::passes::{Obstacle, obstacles};

struct Builder<'a> {
    graph: &'a Graph,
    plan: Plan,
    layouts: FxHashMap<Value, Layout>,
}

impl Plan {
    pub(crate) fn new(graph: &Graph, isa: InstructionSet) -> Self {
        Self::with_obstacles(graph, isa, &obstacles(graph))
    }

    /// For a body that runs on a part of the batch already.
    pub(super) fn of_tile(graph: &Graph, isa: InstructionSet) -> Self {
        Self { is_tile: true, ..Self::with_obstacles(graph, isa, &[]) }
    }

    fn with_obstacles(graph: &Graph, isa: InstructionSet, obstacles: &[Option<Obstacle>]) -> Self {
        let (inputs, outputs) = (graph.inputs.clone(), graph.output_types().cloned().collect());
        let plan = Self {
            isa,
            is_tile: false,
            inputs,
            outputs,
            slots: Vec::new(),
            instructions: Vec::new(),
        };
        let mut builder = Builder { graph, plan, layouts: FxHashMap::default() };
        let used: FxHashSet<_> = graph.reads().collect();
        for (index, node) in graph.nodes.iter().enumerate() {
            let mut results: Vec<_> = node.outputs(index).collect();
            if matches!(node.op, Op::MaxPool(_)) && !used.contains(&results[1]) {
                results.pop();
            }
            builder.add(node, &results);
            let is_computed = !node.op.is_view() && !matches!(node.op, Op::Input(..));
            if let Some(last) = builder.plan.instructions.last_mut().filter(|_| is_computed) {
                last.obstacle = obstacles.get(index).copied().flatten();
            }
        }
        for (number, &output) in graph.outputs.iter().enumerate() {
            builder.deliver(number, output);
        }
        builder.plan.note_last_uses();
        builder.plan
    }

    fn note_last_uses(&mut self) {
        let mut done: Vec<_> =
            self.slots.iter().map(|slot| slot.class != StorageClass::Arena).collect();
        for instruction in self.instructions.iter_mut().rev() {
            let read = instruction.operands.iter().map(|operand| operand.slot);
            let touched = read.chain(instruction.results.iter().copied());
            instruction.frees =
                touched.filter(|&slot| !std::mem::replace(&mut done[slot], true)).collect();
        }
    }
}

impl Builder<'_> {
    fn slot(&mut self, ty: &Type, class: StorageClass) -> Layout {
        self.plan.slots.push(Slot { ty: ty.clone(), class });
        Layout::dense(self.plan.slots.len() - 1, ty)
    }

    fn push(&mut self, kind: InstructionKind, operands: Vec<Layout>, results: &[Layout]) {
        let results = results.iter().map(|result| result.slot).collect();
        let (frees, obstacle) = (Vec::new(), None);
        self.plan.instructions.push(Instruction { kind, operands, results, frees, obstacle });
    }

    fn copy(&mut self, from: Layout, class: StorageClass) -> Layout {
        let to = self.slot(&from.ty, class);
        self.push(InstructionKind::Copy, vec![from], std::slice::from_ref(&to));
        to
    }

    fn dense(&mut self, value: Value) -> Layout {
        let layout = self.layouts[&value].clone();
        if layout.is_dense() {
            return layout;
        }
        let copy = self.copy(layout, StorageClass::Arena);
        self.layouts.insert(value, copy.clone());
        copy
    }

    fn add(&mut self, node: &Node, results: &[Value]) {
        let isa = self.plan.isa;
        let kind = match &node.op {
            Op::Input(number, ty) => {
                let layout = self.slot(ty, StorageClass::Input(*number));
                self.layouts.insert(results[0], layout);
                return;
            }
            op if op.is_view() => {
                let (operand, ty) = (node.operands[0], &node.types[0]);
                let view = self.layouts[&operand]
                    .viewed(op, ty)
                    .or_else(|| self.dense(operand).viewed(op, ty));
                self.layouts.insert(results[0], view.expect("a dense array has every view"));
                return;
            }
            Op::Fused(fused) => {
                let (inputs, indices) =
                    node.operands.split_at(node.operands.len() - fused.tables.len());
                for &value in fused.tables.iter().map(|&table| &inputs[table]).chain(indices) {
                    self.dense(value);
                }
                // A copy moves squares of vectors, where the loop would pick single elements.
                for value in inputs {
                    if self.layouts[value].is_transposed() {
                        self.dense(*value);
                    }
                }
                let types =
                    inputs.iter().map(|&value| self.graph.type_of(value).dtype.element_type());
                InstructionKind::Fused(FusedLoop::new(isa, fused, &types.collect::<Vec<_>>()))
            }
            Op::Scan(scan) => match &scan.split {
                Some(split) => InstructionKind::SplitLoop(SplitLoop::new(scan, split, isa).into()),
                None => InstructionKind::Nested(node.op.clone(), Plan::new(&scan.body, isa)),
            },
            Op::Tiled(tiled) => {
                InstructionKind::Nested(node.op.clone(), Plan::of_tile(&tiled.body, isa))
            }
            op @ Op::SparseProduct(_) => {
                // Only channels and indices must be contiguous.
                for value in &node.operands {
                    let layout = &self.layouts[value];
                    if layout.ty.rank() != 2 && !layout.is_contiguous_along(layout.ty.rank() - 1) {
                        self.dense(*value);
                    }
                }
                InstructionKind::Primitive(op.clone())
            }
            op => InstructionKind::Primitive(op.clone()),
        };
        let read = |&value: &Value| match kind.reads_views() {
            true => self.layouts[&value].clone(),
            false => self.dense(value),
        };
        let operands = node.operands.iter().map(read).collect();
        let types = node.types[..results.len()].iter();
        let slots: Vec<_> = types.map(|ty| self.slot(ty, StorageClass::Arena)).collect();
        self.push(kind, operands, &slots);
        self.layouts.extend(results.iter().copied().zip(slots));
    }

    /// Has `value` computed straight into the caller's output where it can be, and else copied.
    fn deliver(&mut self, number: usize, value: Value) {
        let layout = self.layouts[&value].clone();
        let slot = &mut self.plan.slots[layout.slot];
        if slot.class == StorageClass::Arena
            && layout.is_dense()
            && layout.offset.is(0)
            && slot.ty.count() == layout.ty.count()
        {
            slot.class = StorageClass::Output(number);
        } else {
            self.copy(layout, StorageClass::Output(number));
        }
    }
}
