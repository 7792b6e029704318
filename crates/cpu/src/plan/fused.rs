//! Compiles a fused loop, and binds it to lengths.

use std::sync::Arc;

use tritonia_ir::graph::{ByAddress, Fused, Type};
use tritonia_kernels::{
    ElementType, FusedProgram, FusedShape, InstructionSet, Kernel, Lookup, RowReduction, View,
    fused,
};

use super::Layout;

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
        let program = FusedProgram::new(isa, inputs, &op.steps, &outputs).into();
        Self { op: op.clone(), program, outputs }
    }

    pub(super) fn bind<'a>(
        &self,
        operands: &[Layout],
        results: impl Iterator<Item = &'a Type>,
        sizes: &[usize],
    ) -> Box<dyn Kernel> {
        let (inputs, indices) = operands.split_at(operands.len() - self.op.tables.len());
        let array = |input: &Layout| (input.ty.shape_at(sizes), input.view_at(sizes));
        let mut shape = FusedShape {
            len: self.op.count.at(sizes) as usize,
            inputs: inputs.iter().map(array).collect(),
            unstored: self.outputs.len() - self.op.outputs.len(),
            ..FusedShape::default()
        };
        for (&input, indices) in self.op.tables.iter().zip(indices) {
            let (lengths, view) = &mut shape.inputs[input];
            let length = std::mem::replace(&mut lengths[0], indices.ty.shape_at(sizes)[0]);
            let table_offset = std::mem::replace(view, View::dense(lengths)).offset;
            let index_offset = indices.view_at(sizes).offset;
            shape.lookups.push(Lookup { input, length, table_offset, index_offset });
        }
        let reduced = results.skip(self.op.outputs.len());
        for (&(step, reduction), result) in self.op.reductions.iter().zip(reduced) {
            let output = self.outputs.iter().position(|&it| it == step).expect("it was added");
            let rows = result.shape_at(sizes).iter().product();
            shape.reductions.push(RowReduction { output, reduction, rows });
        }
        fused(&self.program, &shape)
    }
}
