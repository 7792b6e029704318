//! The operations that ONNX lacks, written in ones that it has or that are nearer to those.

mod conv;
mod fourier;
mod pad;
mod pool;
mod sparse;

use std::f64::consts::PI;

use tritonia_core::graph::{Binary, Comparison, Op, Span, Unary};
use tritonia_core::internal::apply;
use tritonia_core::{DType, Dim, Result, Tensor, bail};

pub(super) fn rewrite(op: &Op, x: &[Tensor]) -> Result<Vec<Tensor>> {
    let integers = || x.iter().map(|x| x.cast(DType::I64)).collect::<Vec<_>>();
    Ok(vec![match *op {
        Op::Unary(Unary::Expm1) => (&x[0] / 2).tanh() * (x[0].exp() + 1),
        Op::Unary(Unary::Log1p) => log1p(&x[0]),
        Op::Unary(Unary::SechSquared) => {
            let decay = (x[0].abs() * -2).exp();
            &decay * 4 / (&decay + 1).square()
        }
        Op::Unary(Unary::Erfc) => 1.0 - x[0].erf(),
        Op::Binary(Binary::Atan2) => atan2(&x[0], &x[1]),
        Op::Compare(Comparison::NotEqual) => !x[0].equal(&x[1]),
        Op::Compare(_) => return apply(op.clone(), &integers()),
        Op::Select => (&x[0] & &x[1]) | (!&x[0] & &x[2]),
        Op::Reduce(..) => one(op.clone(), &integers())?.greater(0),
        Op::Slice(ref span) => x[0].take(span.axis as isize, &positions(span)),
        Op::Unslice(ref span, ref length) if span.step == 1 => {
            let after = length - &span.start - &span.len;
            x[0].pad(span.axis as isize, (&span.start, after), tritonia_core::Pad::ZERO)
        }
        Op::Unslice(ref span, ref length) => {
            x[0].scatter_add(span.axis as isize, &positions(span), length)
        }
        Op::Scatter(_, axis, _) => {
            let indices = along(&x[1], axis, x[0].rank()).broadcast_to(x[0].dims());
            one(op.clone(), &[x[0].clone(), indices])?
        }
        Op::Fourier(kind, axis, ref points) => {
            fourier::transform(kind, axis as isize, points, &x[0])
        }
        Op::SparseProduct(ref spec) => sparse::product(spec, x),
        Op::Pad(ref margins) => pad::pad(margins, &x[0])?,
        Op::Unpad(ref margins) => pad::unpad(margins, &x[0]),
        Op::Conv(part, ref spec) => conv::conv(part, spec, &x[0], &x[1])?,
        Op::AveragePool(ref spec) => pool::average(spec, &x[0]),
        Op::AverageUnpool(ref spec) => pool::average_adjoint(spec, &x[0]),
        Op::MaxPool(ref spec) => return Ok(pool::maxima(spec, &x[0])),
        Op::Linalg(_) | Op::ArgSort => {
            bail!("ONNX has no operator for {op:?}: save this model as `.safetensors`")
        }
        _ => bail!("ONNX cannot express {op:?}"),
    }])
}

fn one(op: Op, operands: &[Tensor]) -> Result<Tensor> {
    Ok(apply(op, operands)?.remove(0))
}

fn count_to(length: impl Into<Dim>) -> Tensor {
    Tensor::arange(length, DType::I64)
}

fn positions(span: &Span) -> Tensor {
    count_to(&span.len) * span.step as i64 + &span.start
}

/// `x` with axes of length 1 after its own, so that it broadcasts from `axis` on at this `rank`.
fn along(x: &Tensor, axis: usize, rank: usize) -> Tensor {
    let mut shape = x.dims();
    shape.resize(rank - axis, 1.into());
    x.reshape(shape)
}

/// Corrects for the rounding of `1 + x`.
fn log1p(x: &Tensor) -> Tensor {
    let sum = x + 1;
    sum.log() - x.abs().less(1).select((&sum - 1 - x) / &sum, 0)
}

fn atan2(y: &Tensor, x: &Tensor) -> Tensor {
    // A zero has a sign too, which its reciprocal shows.
    let is_negative = |x: &Tensor| x.less(0) | (1.0 / x).less(0);
    let (rise, run) = (y.abs(), x.abs());
    let slope = rise.equal(0).select(0, rise.equal(&run).select(1, &rise / &run));
    let acute = slope.atan();
    let upper = is_negative(x).select(PI - &acute, &acute);
    // NaN in either gives NaN.
    x.equal(x).select(is_negative(y).select(-&upper, &upper), x)
}
