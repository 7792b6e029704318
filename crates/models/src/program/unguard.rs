//! Finds the multiplications that a [`Guard`](super::Guard) added to a recording, so that training
//! can bypass them.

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
