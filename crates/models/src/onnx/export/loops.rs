//! Loops, as ONNX's `Loop`, whose body sees the values around it.

use tritonia_core::graph::{Scan, Type};
use tritonia_core::internal::Scalar;
use tritonia_core::{DType, Result};

use super::emit::{Exporter, OnnxValue};
use super::tensors::value_info;
use crate::onnx::nodes::{Attribute, node};
use crate::onnx::proto::GraphProto;

impl Exporter {
    pub(super) fn scan(
        &mut self,
        scan: &Scan,
        x: &[OnnxValue],
        types: &[Type],
    ) -> Result<Vec<OnnxValue>> {
        // Expanded here, so that no step has to do it.
        let x: Vec<_> = x.iter().map(|x| OnnxValue::whole(self.whole(x), &x.ty)).collect();
        let names = if scan.length.is(1) {
            // A checkpoint, which needs no loop.
            let only = self.builder.scalar(Scalar::I64(0));
            self.step(scan, &x, &only)?.iter().map(|output| self.whole(output)).collect()
        } else {
            let mut inputs =
                vec![self.builder.size(&scan.length), self.builder.scalar(Scalar::Bool(true))];
            inputs.extend(x[..scan.carried].iter().map(|first| self.whole(first)));
            let body = Attribute::Graph(self.body(scan, x)?.into());
            self.builder.add_all(node("Loop", inputs, [("body", body)]), types.len())
        };
        let outputs = names.into_iter().zip(types).enumerate().map(|(number, (mut name, ty))| {
            if number >= scan.carried {
                // A loop of no steps cannot tell the shape of its results.
                name = self.builder.reshape(&name, &ty.shape);
                if scan.reverse {
                    let backwards =
                        [-1, i64::MIN, 0, -1].map(|bound| self.builder.integers(&[bound]));
                    name = self.builder.plain("Slice", [name].into_iter().chain(backwards));
                }
            }
            OnnxValue::whole(name, ty)
        });
        Ok(outputs.collect())
    }

    /// One step from the state in `x`, on the items at `position` of its sequences.
    fn step(&mut self, scan: &Scan, x: &[OnnxValue], position: &str) -> Result<Vec<OnnxValue>> {
        let mut leaves = x.to_vec();
        for (leaf, ty) in
            leaves.iter_mut().zip(&scan.body.inputs).skip(scan.carried).take(scan.sliced)
        {
            let sequence = self.whole(leaf);
            *leaf = OnnxValue::whole(self.builder.plain("Gather", [&sequence, position]), ty);
        }
        self.graph(&scan.body, &leaves)
    }

    fn body(&mut self, scan: &Scan, mut x: Vec<OnnxValue>) -> Result<GraphProto> {
        self.builder.enter_body();
        let mut input = Vec::new();
        let mut declare = |stem, ty: &Type| -> Result<OnnxValue> {
            let name = self.builder.fresh(stem);
            input.push(value_info(&name, ty, &self.free_names)?);
            Ok(OnnxValue::whole(name, ty))
        };
        let count = declare("step", &Type::new(DType::I64, [0; 0]))?;
        let going_on = declare("going_on", &Type::new(DType::Bool, [0; 0]))?;
        for state in &mut x[..scan.carried] {
            *state = declare("state", &state.ty)?;
        }
        let mut position = self.whole(&count);
        if scan.reverse {
            let last = self.builder.size(&(&scan.length - 1));
            position = self.builder.plain("Sub", [last, position]);
        }
        let mut output = Vec::new();
        for result in [going_on].into_iter().chain(self.step(scan, &x, &position)?) {
            let name = self.builder.fresh("next");
            output.push(self.output(&result, name)?);
        }
        let (name, node) = (self.builder.fresh("body"), self.builder.leave_body());
        Ok(GraphProto { name, node, input, output, ..GraphProto::default() })
    }
}
