//! Measures of a model's quality, over a whole data set rather than batch by batch.
//!
//! ```
//! use tritonia::Tensor;
//! use tritonia::metric::{Accuracy, Metric};
//!
//! let scores = Tensor::matrix(&[[2.0, 1.0], [0.0, 3.0], [1.0, 0.0], [0.0, 1.0]]);
//! assert_eq!(Accuracy.measure(&scores, &Tensor::vector(&[0i64, 1, 1, 1]))?, 0.75);
//! # Ok::<(), tritonia::Error>(())
//! ```

mod accuracy;
mod errors;

pub use accuracy::{Accuracy, BinaryAccuracy};
pub use errors::{R2, Rmse};
use tritonia_core::{DType, Result, Tensor, compile};

use crate::loss::Terms;
#[doc(no_inline)]
pub use crate::loss::{Mae, Mse, RelativeL2};

/// A measure that is worked out from totals, which add across batches.
pub trait Metric: Send {
    /// Its column in the history.
    fn name(&self) -> &str;

    /// The totals of one batch, as a vector whose length does not depend on the batch.
    ///
    /// `mask` is a bool whose axes are the target's leading ones. Where it is false, the target is
    /// to be left out.
    fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor>;

    /// The measure, from the totals of all batches. By default, the first over the second.
    fn value(&self, totals: &[f64]) -> f64 {
        if let [sum, count, ..] = totals { sum / count } else { f64::NAN }
    }

    /// Whether early stopping is to look for its largest value, rather than its smallest.
    fn higher_is_better(&self) -> bool {
        false
    }

    /// The measure of one batch, with nothing left out.
    fn measure(&self, prediction: &Tensor, target: &Tensor) -> Result<f64> {
        let all = Tensor::vector(&[true]);
        let totals = compile(|| Ok(self.totals(prediction, target, &all)?.cast(DType::F64)))?;
        Ok(self.value(&totals.to_vec()?))
    }

    /// Whether it is known only to record, and always the same, so that a step may be replayed.
    #[doc(hidden)]
    fn is_pure(&self) -> bool {
        false
    }
}

impl Metric for Box<dyn Metric + '_> {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn totals(&self, prediction: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
        (**self).totals(prediction, target, mask)
    }

    fn value(&self, totals: &[f64]) -> f64 {
        (**self).value(totals)
    }

    fn higher_is_better(&self) -> bool {
        (**self).higher_is_better()
    }

    fn is_pure(&self) -> bool {
        (**self).is_pure()
    }
}

/// The sum of the terms and their number, in f64.
fn sum_and_count(terms: &Terms) -> Tensor {
    let totals = [terms.values().cast(DType::F64).sum(), terms.count().cast(DType::F64)];
    Tensor::stack(&totals, 0)
}
