//! Measures for continuous targets. They are worked out in f64, where small units do not underflow.

use tritonia_core::{DType, Result, Tensor, checked};

use super::{Metric, sum_and_count};
use crate::loss::{Loss, Mae, Mse, RelativeL2, targets};

macro_rules! mean_losses {
    ($($loss:ident $name:literal),*) => {$(
        impl Metric for $loss {
            fn name(&self) -> &str {
                $name
            }

            fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
                checked(|| Ok(sum_and_count(&self.weighted(&prediction.cast(DType::F64), target, mask)?)))
            }

            fn is_pure(&self) -> bool {
                true
            }
        }
    )*};
}

mean_losses!(Mae "mae", Mse "mse", RelativeL2 "relative_l2");

/// The root of the mean squared error over all elements.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rmse;

impl Metric for Rmse {
    fn name(&self) -> &str {
        "rmse"
    }

    fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
        Mse.totals(prediction, target, mask)
    }

    fn value(&self, totals: &[f64]) -> f64 {
        Mse.value(totals).sqrt()
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The coefficient of determination: 1 minus the squared error over the targets' variance.
///
/// It is found for each output, a position of axis 1, and averaged over those whose targets vary.
#[derive(Clone, Copy, Debug, Default)]
pub struct R2;

/// A variance below this share of the mean square is what rounding leaves of a constant.
const NEGLIGIBLE_VARIANCE: f64 = 1e-14;

impl Metric for R2 {
    fn name(&self) -> &str {
        "r2"
    }

    fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
        checked(|| {
            let prediction = prediction.cast(DType::F64);
            let target = targets::like(&prediction, &targets::zeroed_where_masked(target, mask)?)?;
            let kept = targets::spread(mask, &target)?;
            let error = kept.select((prediction - &target).square(), 0);
            let per_output = |terms: Tensor| {
                let terms = if terms.rank() < 2 { terms.reshape([-1, 1]) } else { terms };
                terms.unsqueeze(-1).flatten(2).sum_over([0, 2])
            };
            let totals = [kept.cast(DType::F64), target.square(), target, error].map(per_output);
            Ok(Tensor::stack(&totals, 1).flatten(0))
        })
    }

    fn value(&self, totals: &[f64]) -> f64 {
        let of_output = |&[count, squares, sum, error]: &[f64; 4]| {
            let variation = squares - sum * sum / count;
            (variation > NEGLIGIBLE_VARIANCE * squares).then(|| 1.0 - error / variation)
        };
        let each: Vec<f64> = totals.as_chunks().0.iter().filter_map(of_output).collect();
        each.iter().sum::<f64>() / each.len() as f64
    }

    fn higher_is_better(&self) -> bool {
        true
    }

    fn is_pure(&self) -> bool {
        true
    }
}
