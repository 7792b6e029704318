//! Deep graphs, on the test thread's default stack. Any walk that recursed would overflow it, and
//! one that followed every path would never end.

use tritonia_core::{Result, grad};

use crate::support::{assert_values, vector};

#[test]
fn a_chain_of_100_000_operations_differentiates() -> Result<()> {
    let gradient = grad(&vector(&[0.3, 1.1]), |x| {
        Ok((0..50_000).fold(x.clone(), |h, _| h.sin() * 1.0001).sum())
    })?;
    let by_hand = |x: f64| {
        (0..50_000).fold((x, 1.0), |(h, slope), _| (h.sin() * 1.0001, slope * h.cos() * 1.0001)).1
    };
    assert_values(
        &(gradient / vector(&[by_hand(0.3), by_hand(1.1)])),
        &[1.0; 2],
        1e-8,
        "the ratio",
    );
    Ok(())
}

#[test]
fn a_thousand_residual_blocks_differentiate() -> Result<()> {
    let gradient = grad(&vector(&[0.3, -1.1]), |x| {
        Ok((0..1000).fold(x.clone(), |h, _| &h + h.tanh() * 0.01).sum())
    })?;
    let block =
        |(h, slope): (f64, f64), _| (h + h.tanh() * 0.01, slope * (1.0 + 0.01 / h.cosh().powi(2)));
    assert_values(
        &gradient,
        &[0.3, -1.1].map(|x| (0..1000).fold((x, 1.0), block).1),
        1e-11,
        "the gradient",
    );
    Ok(())
}

#[test]
fn a_long_chain_of_views_differentiates() -> Result<()> {
    let gradient =
        grad(&vector(&[1.0, 2.0]), |x| Ok((0..20_001).fold(x.clone(), |h, _| h.flip(0)).at(0, 0)))?;
    assert_values(&gradient, &[0.0, 1.0], 0.0, "the gradient");
    Ok(())
}
