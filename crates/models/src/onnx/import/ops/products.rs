//! Matrix products and Einstein sums.

use tritonia_core::{Result, Tensor};

use crate::limits::check_rank;
use crate::onnx::import::interpreter::Rule::One;
use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable};

pub(super) const OPERATORS: OperatorTable = &[
    ("Einsum", One(einsum)),
    ("Gemm", One(general_product)),
    ("MatMul", One(|n| Ok(n.input(0)?.matmul(&n.input(1)?)))),
];

/// The most operands of an Einstein sum, as in NumPy.
const MOST_OPERANDS: usize = 64;

fn general_product(n: &Call) -> Result<Tensor> {
    let operand = |input, flag| -> Result<Tensor> {
        let x = n.input(input)?;
        Ok(if n.flag(flag)? && x.rank() > 1 { x.transpose() } else { x })
    };
    let y = operand(0, "transA")?.matmul(&operand(1, "transB")?) * n.float_or("alpha", 1.0)?;
    let beta = n.float_or("beta", 1.0)?;
    Ok(match n.optional(2) {
        Some(bias) if beta != 0.0 => y + bias * beta,
        _ => y,
    })
}

fn einsum(n: &Call) -> Result<Tensor> {
    let (equation, operands) = (n.required("equation", OnnxNode::text)?, n.all_inputs()?);
    if operands.len() > MOST_OPERANDS {
        return n.refuse(format!("a sum of more than {MOST_OPERANDS} operands"));
    }
    let sum = Tensor::einsum(equation, &operands)?;
    check_rank(sum.rank()).map(|()| sum)
}
