//! From an optimised graph to a plan.

use rustc_hash::{FxHashMap, FxHashSet};
use tritonia_ir::graph::{Graph, Node, Op, Type, Value};
use tritonia_kernels::{FusedProgram, InstructionSet};

use super::{Home, Instruction, Layout, Plan, Recipe, Slot};

struct Builder<'a> {
    graph: &'a Graph,
    plan: Plan,
    layouts: FxHashMap<Value, Layout>,
}

impl Plan {
    pub(crate) fn new(graph: &Graph, isa: InstructionSet) -> Self {
        let (inputs, outputs) = (graph.inputs.clone(), graph.output_types().cloned().collect());
        let plan = Self { isa, inputs, outputs, slots: Vec::new(), instructions: Vec::new() };
        let mut builder = Builder { graph, plan, layouts: FxHashMap::default() };
        let operands = graph.nodes.iter().flat_map(|node| &node.operands);
        let used: FxHashSet<_> = operands.chain(&graph.outputs).collect();
        for (index, node) in graph.nodes.iter().enumerate() {
            let mut results: Vec<_> = node.outputs(index).collect();
            if matches!(node.op, Op::MaxPool(_)) && !used.contains(&results[1]) {
                results.pop();
            }
            builder.add(node, &results);
        }
        graph
            .outputs
            .iter()
            .enumerate()
            .for_each(|(number, &output)| builder.deliver(number, output));
        builder.plan.note_last_uses();
        builder.plan
    }

    fn note_last_uses(&mut self) {
        let mut done: Vec<_> = self.slots.iter().map(|slot| slot.home != Home::Arena).collect();
        for instruction in self.instructions.iter_mut().rev() {
            let read = instruction.operands.iter().map(|operand| operand.slot);
            let touched = read.chain(instruction.results.iter().copied());
            instruction.frees =
                touched.filter(|&slot| !std::mem::replace(&mut done[slot], true)).collect();
        }
    }
}

impl Builder<'_> {
    fn slot(&mut self, ty: &Type, home: Home) -> Layout {
        self.plan.slots.push(Slot { ty: ty.clone(), home });
        Layout::dense(self.plan.slots.len() - 1, ty)
    }

    fn push(&mut self, recipe: Recipe, operands: Vec<Layout>, results: &[Layout]) {
        let results = results.iter().map(|result| result.slot).collect();
        self.plan.instructions.push(Instruction { recipe, operands, results, frees: Vec::new() });
    }

    fn copy(&mut self, from: Layout, home: Home) -> Layout {
        let to = self.slot(&from.ty, home);
        self.push(Recipe::Copy, vec![from], std::slice::from_ref(&to));
        to
    }

    fn dense(&mut self, value: Value) -> Layout {
        let layout = self.layouts[&value].clone();
        if layout.is_dense() {
            return layout;
        }
        let copy = self.copy(layout, Home::Arena);
        self.layouts.insert(value, copy.clone());
        copy
    }

    fn add(&mut self, node: &Node, results: &[Value]) {
        let isa = self.plan.isa;
        let recipe = match &node.op {
            Op::Input(number, ty) => {
                let layout = self.slot(ty, Home::Input(*number));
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
                let types =
                    inputs.iter().map(|&value| self.graph.type_of(value).dtype.element_type());
                let types: Vec<_> = types.collect();
                let program = FusedProgram::new(isa, &types, &fused.steps, &fused.outputs).into();
                Recipe::Fused { program, steps: fused.steps.len(), tables: fused.tables.clone() }
            }
            Op::Scan(scan) => Recipe::Nested(node.op.clone(), Plan::new(&scan.body, isa)),
            Op::Tiled(tiled) => Recipe::Nested(node.op.clone(), Plan::new(&tiled.body, isa)),
            op => Recipe::Primitive(op.clone()),
        };
        let operands = (node.operands.iter())
            .map(|&value| {
                if recipe.reads_views() { self.layouts[&value].clone() } else { self.dense(value) }
            })
            .collect();
        let slots: Vec<_> =
            node.types[..results.len()].iter().map(|ty| self.slot(ty, Home::Arena)).collect();
        self.push(recipe, operands, &slots);
        self.layouts.extend(results.iter().copied().zip(slots));
    }

    /// Has `value` computed straight into the caller's output where it can be, and else copied.
    fn deliver(&mut self, number: usize, value: Value) {
        let layout = self.layouts[&value].clone();
        let slot = &mut self.plan.slots[layout.slot];
        if slot.home == Home::Arena
            && layout.is_dense()
            && layout.offset.is(0)
            && slot.ty.count() == layout.ty.count()
        {
            slot.home = Home::Output(number);
        } else {
            self.copy(layout, Home::Output(number));
        }
    }
}
