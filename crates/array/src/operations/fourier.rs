//! Fourier transforms. A complex array is a real one with a last axis of 2, which axes do not count.

use tritonia_core::{Result, Tensor, ensure};

use crate::call::Call;
use crate::promotion::Kind;
use crate::rule::Rule::One;
use crate::rule::Table;

pub(super) const OPERATIONS: Table = &[
    ("fft_pairs", One(|c| complex(c).map(|(x, axes)| x.fft(axes)))),
    ("ifft_pairs", One(|c| complex(c).map(|(x, axes)| x.ifft(axes)))),
    ("irfft_pairs", One(|c| complex(c).and_then(|(x, axes)| Ok(x.irfft(axes, c.length(2)?))))),
    ("multiply_pairs", One(multiply)),
    (
        "rfft_pairs",
        One(|c| c.operand(0, Kind::Float).and_then(|x| Ok(x.rfft(c.axes(1, x.rank())?)))),
    ),
];

fn ensure_pairs(x: &Tensor) -> Result<()> {
    let has_pairs = x.rank() > 0 && x.dim(-1).matches(&2.into());
    ensure!(has_pairs, Shape: "needs real and imaginary parts on a last axis, not {:?}", x.dims());
    Ok(())
}

/// `x, axes`
fn complex(c: &Call) -> Result<(Tensor, Vec<isize>)> {
    let x = c.operand(0, Kind::Float)?;
    ensure_pairs(&x)?;
    c.axes(1, x.rank() - 1).map(|axes| (x, axes))
}

fn multiply(c: &Call) -> Result<Tensor> {
    let parts = |x: Tensor| ensure_pairs(&x).map(|()| (x.at(-1, 0), x.at(-1, 1)));
    let [left, right] = c.operands([0, 1], Kind::Float)?;
    let ((a, b), (x, y)) = (parts(left)?, parts(right)?);
    Ok(Tensor::stack(&[&a * &x - &b * &y, a * y + b * x], -1))
}
