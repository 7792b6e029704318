//! Finds a [`Guard`](super::Guard) in a recording, so that training need not pay for it.

use tritonia_core::graph::{Binary, Comparison, Graph, Literal, Op, Value};
use tritonia_core::internal::Scalar;

/// What a node gives, for finite inputs.
#[derive(Clone, Copy)]
enum Part {
    Number(f64),
    Zeros,
    Truths,
    Ones,
    Other,
}

/// For each node that multiplies by a guard's factors, its other operand.
pub(super) fn guarded_operands(graph: &Graph) -> Vec<Option<Value>> {
    use Part::{Number, Ones, Other, Truths, Zeros};
    let (mut parts, mut found) = (Vec::<Part>::new(), Vec::new());
    for node in &graph.nodes {
        let x = &node.operands;
        let given: Vec<_> = x.iter().map(|operand| parts[operand.node()]).collect();
        parts.push(match (&node.op, &given[..]) {
            (&Op::Constant(Literal(Scalar::F32(number))), _) => Number(number.into()),
            (&Op::Constant(Literal(Scalar::F64(number))), _) => Number(number),
            (Op::Cast(_) | Op::Reshape(_) | Op::Broadcast(_), [part]) => *part,
            (Op::Binary(Binary::Mul), [_, Number(0.0)] | [Number(0.0), _])
            | (Op::Binary(Binary::Add), [Zeros, Zeros])
            | (Op::Reduce(..), [Zeros]) => Zeros,
            (Op::Binary(Binary::Add), [Zeros, Number(1.0)] | [Number(1.0), Zeros]) => Ones,
            (Op::Compare(Comparison::Equal), _) if x[0] == x[1] => Truths,
            (Op::Select, [Truths, Number(1.0), Number(other)]) if other.is_nan() => Ones,
            _ => Other,
        });
        found.push(match (&node.op, &given[..]) {
            (Op::Binary(Binary::Mul), [_, Ones]) => Some(x[0]),
            (Op::Binary(Binary::Mul), [Ones, _]) => Some(x[1]),
            _ => None,
        });
    }
    found
}

#[cfg(test)]
mod tests {
    use crate::program::Guard;
    use crate::train::Preprocessing;
    use crate::{DType, Input, Program, Result, Tensor};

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
            assert_eq!(run(&Preprocessing::within(&guarded, false)?.1)?, run(&bare)?);
        }
        Ok(())
    }
}
