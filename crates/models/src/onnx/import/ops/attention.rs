//! Scaled dot-product attention, as PyTorch writes it from opset 23.

use tritonia_core::{DType, Pad, Result, Tensor, ensure};

use crate::onnx::import::interpreter::Rule::One;
use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable};

pub(super) const OPERATORS: OperatorTable = &[("Attention", One(attention))];

/// An input as `[batch, heads, steps, width]`.
fn by_head(n: &Call, input: usize, attribute: &str) -> Result<Tensor> {
    let x = n.input(input)?;
    if x.rank() != 3 {
        ensure!(x.rank() == 4, "input {input} needs three or four axes, not {:?}", x.dims());
        return Ok(x);
    }
    let heads = *n.required(attribute, OnnxNode::int)?;
    Ok(x.reshape([x.dim(0), x.dim(1), heads.into(), x.dim(2) / heads]).swap_axes(1, 2))
}

fn attention(n: &Call) -> Result<Tensor> {
    if (4..n.values.len()).any(|input| n.given(input).is_some()) {
        return n.refuse("a cache of keys and values");
    }
    if n.int_or("left_window_size", -1)? >= 0 || n.int_or("right_window_size", -1)? >= 0 {
        return n.refuse("a sliding window");
    }
    let queries = by_head(n, 0, "q_num_heads")?;
    // Each head of keys and values serves a run of the queries' heads.
    let shared = |input| -> Result<Tensor> {
        let x = by_head(n, input, "kv_num_heads")?;
        let (batch, heads, steps, width) = (x.dim(0), queries.dim(1), x.dim(2), x.dim(3));
        let repeated = [&batch, &x.dim(1), &(&heads / x.dim(1)), &steps, &width].map(Clone::clone);
        Ok(x.unsqueeze(2).broadcast_to(repeated).reshape([batch, heads, steps, width]))
    };
    let scores = queries.matmul(&shared(1)?.transpose());
    let mut scores = match n.float("scale")? {
        Some(&scale) => scores * f64::from(scale),
        None => &scores / Tensor::from_dim(queries.dim(3), scores.dtype()).sqrt(),
    };
    let cap = n.float_or("softcap", 0.0)?;
    if cap > 0.0 {
        scores = (scores / cap).tanh() * cap;
    }
    let scores = masked(n, scores)?;
    // A query that may see no key gives zeros.
    let blind = scores.max_over(-1).equal(f64::NEG_INFINITY).unsqueeze(-1);
    let mixed = blind.select(0, blind.select(0, scores).softmax(-1)).matmul(&shared(2)?);
    Ok(if n.input(0)?.rank() == 3 { mixed.swap_axes(1, 2).flatten(2) } else { mixed })
}

fn masked(n: &Call, mut scores: Tensor) -> Result<Tensor> {
    if let Some(mask) = n.optional(3) {
        let missing = (0, scores.dim(-1) - mask.dim(-1));
        scores = match mask.dtype() {
            DType::Bool => mask.pad(-1, missing, Pad::ZERO).select(scores, f64::NEG_INFINITY),
            _ => {
                mask.cast(scores.dtype()).pad(-1, missing, Pad::Constant(f64::NEG_INFINITY))
                    + scores
            }
        };
    }
    if n.flag("is_causal")? {
        let steps = |axis| Tensor::arange(scores.dim(axis), DType::I64);
        scores = steps(-1).less_equal(steps(-2).unsqueeze(1)).select(&scores, f64::NEG_INFINITY);
    }
    Ok(scores)
}
