//! Sums, means, maxima and softmaxes over segments.

use tritonia::graph::Segments;
use tritonia::{DType, Result, Tensor, grad};

use crate::{assert_close, assert_fails};

/// Unsorted, with segments 1 and 3 empty.
fn segments() -> Result<Segments> {
    Segments::new(Tensor::vector(&[2i64, 0, 2]), 4)
}

#[test]
fn reductions_give_zero_for_an_empty_segment() -> Result<()> {
    let (segments, x) = (segments()?, Tensor::matrix(&[[1.0, -2.0], [-3.0, 4.0], [5.0, -6.0]]));
    assert_eq!(segments.sizes()?.to_vec::<i64>()?, [1, 0, 2, 0]);
    assert_close(&segments.sum(&x)?, &[-3.0, 4.0, 0.0, 0.0, 6.0, -8.0, 0.0, 0.0], 0.0);
    assert_close(&segments.mean(&x)?, &[-3.0, 4.0, 0.0, 0.0, 3.0, -4.0, 0.0, 0.0], 0.0);
    assert_close(&segments.max(&x)?, &[-3.0, 4.0, 0.0, 0.0, 5.0, -2.0, 0.0, 0.0], 0.0);
    Ok(())
}

#[test]
fn tied_maxima_share_the_gradient() -> Result<()> {
    let slopes = grad(&Tensor::vector(&[7.0, 1.0, 7.0]), |x| Ok(segments()?.max(x)?.sum()))?;
    assert_close(&slopes, &[0.5, 1.0, 0.5], 0.0);
    Ok(())
}

#[test]
fn softmax_survives_scores_that_overflow_or_underflow() -> Result<()> {
    let scores = Tensor::vector(&[1e4, -1e4, 1e4 + 3f64.ln()]);
    assert_close(&segments()?.softmax(&scores)?, &[0.25, 1.0, 0.75], 1e-11);
    Ok(())
}

#[test]
fn wrong_values_and_ids_are_errors() -> Result<()> {
    let five = Tensor::zeros([5], DType::F64);
    assert_fails(segments()?.sum(&five), "shape [3, ..], not [5]");
    assert_fails(segments()?.gather(&five), "shape [4, ..], not [5]");
    assert_fails(Segments::new(five.clone(), 2), "i64 [items]");
    assert_fails(Segments::new(Tensor::vector(&[5i64]), 5)?.gather(&five), "index 5");
    Ok(())
}
