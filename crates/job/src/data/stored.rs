//! Finds the scalings in a saved model, by the operations that [`Fitted`] has recorded.

use tritonia_core::graph::{Binary, Literal, Op, Unary, Value};
use tritonia_core::internal::{Scalar, current};
use tritonia_core::{DType, Result};
use tritonia_learn::train::{Fitted, Preprocessing};
use tritonia_models::Program;
use tritonia_models::program::{Body, CAPTURED_PREFIX, Recording, Slot};

/// The scalings that `program` holds, and the program up to its outputs in scaled units.
///
/// ONNX makes plain numbers of single ones. Those count only if the program `is_scaled` for sure.
pub(crate) fn scalings_within(
    program: &Program,
    is_scaled: bool,
) -> Result<(Preprocessing, Program)> {
    let Body::Recorded(recording) = program.body() else {
        return Ok((Preprocessing::default(), program.clone()));
    };
    let (stored, graph) = (Stored { program, recording, is_scaled }, recording.function().graph());
    let mut inputs = vec![None; program.inputs().len()];
    let values = graph.nodes.iter().enumerate().flat_map(|(index, node)| node.outputs(index));
    for (input, fitted) in values.filter_map(|value| stored.scaled_input(value)) {
        inputs[input] = Some(fitted);
    }
    let mut results = graph.outputs[..recording.results()].to_vec();
    let mut targets = Vec::new();
    for result in &mut results {
        let (scaled, fitted) = stored.restored_output(*result).unzip();
        *result = scaled.unwrap_or(*result);
        targets.push(fitted);
    }
    Ok((Preprocessing::from_fitted(inputs, targets), program.ending_in(recording, &results)?))
}

struct Stored<'a> {
    program: &'a Program,
    recording: &'a Recording,
    is_scaled: bool,
}

impl Stored<'_> {
    /// If `value` is `(log(x + shift) - offset) / scale`, the number of the input `x`.
    fn scaled_input(&self, value: Value) -> Option<(usize, Fitted)> {
        let [centred, scale] = self.operands(value, Op::Binary(Binary::Div))?;
        let [mut x, offset] = self.operands(centred, Op::Binary(Binary::Sub))?;
        let mut log_shift = None;
        if let Some([sum]) = self.operands(x, Op::Unary(Unary::Log)) {
            let shifted = self.with_constant(sum, Binary::Add, Self::literal);
            let (unshifted, shift) = shifted.unwrap_or((sum, 0.0));
            (x, log_shift) = (unshifted, Some(shift));
        }
        let Slot::Input(input) = self.slot(x)? else { return None };
        let [offsets, scales] = [self.numbers(offset)?, self.numbers(scale)?];
        Some((input, fitted(log_shift, offsets, scales, self.dtype(value))?))
    }

    /// If `value` is `exp(y * scale + offset) - shift`, the scaled output `y`.
    fn restored_output(&self, value: Value) -> Option<(Value, Fitted)> {
        let shifted = self.operands(value, Op::Binary(Binary::Sub));
        let shifted = shifted.and_then(|[power, shift]| Some((power, self.literal(shift)?)));
        let (power, shift) = shifted.unwrap_or((value, 0.0));
        let (sum, log_shift) = match self.operands(power, Op::Unary(Unary::Exp)) {
            Some([sum]) => (sum, Some(shift)),
            None => (value, None),
        };
        let (product, offsets) = self.with_constant(sum, Binary::Add, Self::numbers)?;
        let (y, scales) = self.with_constant(product, Binary::Mul, Self::numbers)?;
        Some((y, fitted(log_shift, offsets, scales, self.dtype(y))?))
    }

    fn dtype(&self, value: Value) -> DType {
        self.recording.function().graph().type_of(value).dtype
    }

    fn operands<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let node = &self.recording.function().graph()[value];
        node.operands[..].try_into().ok().filter(|_| node.op == op)
    }

    /// The operands of a sum or a product, in either order, of which `read` knows the second.
    fn with_constant<T>(
        &self,
        value: Value,
        op: Binary,
        read: fn(&Self, Value) -> Option<T>,
    ) -> Option<(Value, T)> {
        let [a, b] = self.operands(value, Op::Binary(op))?;
        [(a, b), (b, a)].into_iter().find_map(|(x, constant)| Some((x, read(self, constant)?)))
    }

    /// What `value` is a cast, a reshape or a broadcast of.
    fn origin(&self, mut value: Value) -> &Op {
        let graph = self.recording.function().graph();
        while matches!(graph[value].op, Op::Cast(_) | Op::Reshape(_) | Op::Broadcast(_)) {
            value = graph[value].operands[0];
        }
        &graph[value].op
    }

    fn slot(&self, value: Value) -> Option<Slot> {
        let &Op::Input(number, _) = self.origin(value) else { return None };
        Some(self.recording.slot(number))
    }

    fn literal(&self, value: Value) -> Option<f64> {
        match *self.origin(value) {
            Op::Constant(Literal(Scalar::F32(number))) => Some(number.into()),
            Op::Constant(Literal(Scalar::F64(number))) => Some(number),
            _ => None,
        }
    }

    /// A captured tensor with one number, or one for each position of axis 1.
    fn numbers(&self, value: Value) -> Option<Vec<f64>> {
        if let Some(number) = self.literal(value).filter(|_| self.is_scaled) {
            return Some(vec![number]);
        }
        let Slot::State(position) = self.slot(value)? else { return None };
        let (path, param) = self.program.state().nth(position)?;
        let (graph, count) = (self.recording.function().graph(), param.value().count());
        let is_broadcast = matches!(graph[value].op, Op::Broadcast(_));
        let shape =
            &graph.type_of(if is_broadcast { graph[value].operands[0] } else { value }).shape;
        let fits = [1, shape.get(1).map_or(1, current)].contains(&current(&count));
        (fits && path.starts_with(CAPTURED_PREFIX))
            .then(|| param.value().cast(DType::F64).to_vec().ok())?
    }
}

fn fitted(
    log_shift: Option<f64>,
    offsets: Vec<f64>,
    scales: Vec<f64>,
    dtype: DType,
) -> Option<Fitted> {
    let is_usable = offsets.len() == scales.len() && scales.iter().all(|scale| scale.is_normal());
    is_usable.then(|| Fitted::new(log_shift, offsets.into_iter().zip(scales).collect(), dtype))
}

#[cfg(test)]
mod tests {
    use tritonia_core::{DType, Result, Tensor};
    use tritonia_models::program::Guard;
    use tritonia_models::{Input, Program};

    use super::scalings_within;

    #[test]
    fn the_part_that_is_trained_has_no_guard() -> Result<()> {
        let inputs = ["a", "b"].map(|name| Input::new(name, [2, 2], DType::F32).free(0, "batch"));
        let bare = Program::trace_with(&(), &inputs, |_, x, _| Ok(vec![(&x[0] + &x[1]).tanh()]))?;
        let holed = Tensor::matrix(&[[f32::INFINITY, 1.0], [0.5, 2.0]]);
        let x = [holed.clone(), holed];
        let run = |program: &Program| program.run(&x)?[0].to_vec::<f32>();
        for by_sample in [true, false] {
            let guard = Guard { checked: vec![true; 2], by_sample };
            let guarded = Program::trace(&guard.around(bare.clone()), &inputs)?;
            assert!(run(&guarded)?[0].is_nan());
            assert_eq!(run(&scalings_within(&guarded, false)?.1)?, run(&bare)?);
        }
        Ok(())
    }
}
