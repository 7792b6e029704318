//! Compiles a fused loop, and binds it to lengths.

use std::sync::Arc;

use tritonia_ir::graph::{ByAddress, Fused};
use tritonia_kernels::{
    ElementType, FusedProgram, FusedShape, InstructionSet, Kernel, Lookup, RowReduction, View,
    fused,
};

use super::{Instruction, Layout, Plan, StorageClass};

/// Prefetches reach about this many elements ahead, and so past the end of a shorter array.
const SHORTEST_FETCHED: usize = 1024;

pub(super) struct FusedLoop {
    pub(super) op: ByAddress<Fused>,
    program: Arc<FusedProgram>,
    /// The steps that are stored, and then those that are only reduced.
    outputs: Vec<usize>,
}

impl FusedLoop {
    pub(super) fn new(isa: InstructionSet, op: &ByAddress<Fused>, inputs: &[ElementType]) -> Self {
        let mut outputs = op.outputs.clone();
        for (step, _) in &op.reductions {
            if !outputs.contains(step) {
                outputs.push(*step);
            }
        }
        let compile = if op.contracts { FusedProgram::new } else { FusedProgram::stepwise };
        let program = compile(isa, inputs, &op.steps, &outputs).into();
        Self { op: op.clone(), program, outputs }
    }

    pub(super) fn bind(
        &self,
        plan: &Plan,
        instruction: &Instruction,
        sizes: &[usize],
    ) -> Box<dyn Kernel> {
        let Instruction { operands, results, .. } = instruction;
        let (inputs, indices) = operands.split_at(operands.len() - self.op.tables.len());
        let array = |input: &Layout| (input.ty.shape_at(sizes), input.view_at(sizes));
        let mut shape = FusedShape {
            len: self.op.count.at(sizes) as usize,
            inputs: inputs.iter().map(array).collect(),
            unstored: self.outputs.len() - self.op.outputs.len(),
            ..FusedShape::default()
        };
        if plan.is_tile && shape.len >= SHORTEST_FETCHED {
            let slots =
                inputs.iter().map(|input| &input.slot).chain(&results[..self.op.outputs.len()]);
            let is_far = |&slot: &usize| plan.slots[slot].class != StorageClass::Arena;
            shape.far = slots.rev().fold(0, |far, slot| far << 1 | u128::from(is_far(slot)));
        }
        for (&input, indices) in self.op.tables.iter().zip(indices) {
            let (lengths, view) = &mut shape.inputs[input];
            let length = std::mem::replace(&mut lengths[0], indices.ty.shape_at(sizes)[0]);
            let table_offset = std::mem::replace(view, View::dense(lengths)).offset;
            let index_offset = indices.view_at(sizes).offset;
            shape.lookups.push(Lookup { input, length, table_offset, index_offset });
        }
        let reduced = results[self.op.outputs.len()..].iter().map(|&slot| &plan.slots[slot].ty);
        for (&(step, reduction), result) in self.op.reductions.iter().zip(reduced) {
            let output = self.outputs.iter().position(|&it| it == step).expect("it was added");
            let rows = result.shape_at(sizes).iter().product();
            shape.reductions.push(RowReduction { output, reduction, rows });
        }
        fused(&self.program, &shape)
    }
}
