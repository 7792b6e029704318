//! Moving values between items and the groups that they belong to.

use tritonia_core::{DType, Dim, Result, Tensor, compile, ensure};

/// Items that each belong to one segment: edges to their target vertices, say, or vertices to
/// their graphs. The items may come in any order, and a segment may be empty.
///
/// Values are `[items, ..]` or `[segments, ..]`, with any further axes.
///
/// ```
/// use tritonia::Tensor;
/// use tritonia::graph::Segments;
///
/// let segments = Segments::new(Tensor::vector(&[1i64, 0, 1]), 3)?;
/// let means = segments.mean(&Tensor::vector(&[1.0, 5.0, 3.0]))?;
/// assert_eq!(means.to_vec::<f64>()?, [5.0, 2.0, 0.0]);
/// assert_eq!(segments.gather(&means)?.to_vec::<f64>()?, [2.0, 5.0, 2.0]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "scatter", alias = "segment_sum")]
#[derive(Clone, Debug)]
pub struct Segments {
    ids: Tensor,
    count: Dim,
}

impl Segments {
    /// `ids`, i64 `[items]`, gives each item's segment. One outside `0..count` is an error when
    /// it is used.
    pub fn new(ids: Tensor, count: impl Into<Dim>) -> Result<Self> {
        let (dtype, dims) = (ids.dtype(), ids.dims());
        ensure!(dtype == DType::I64 && dims.len() == 1, Shape: "needs i64 [items], not {dtype} {dims:?}");
        Ok(Self { ids, count: count.into() })
    }

    /// Each item's segment, i64 `[items]`.
    pub fn ids(&self) -> &Tensor {
        &self.ids
    }

    /// The number of items in each segment, i64 `[segments]`.
    pub fn sizes(&self) -> Result<Tensor> {
        compile(|| self.sum(&self.ids.ones_like()))
    }

    /// Gives each item the value of its segment: `[segments, ..]` to `[items, ..]`.
    pub fn gather(&self, values: &Tensor) -> Result<Tensor> {
        compile(|| {
            expect_rows(values, &self.count)?;
            Ok(values.take(0, &self.ids))
        })
    }

    /// The sum over each segment: `[items, ..]` to `[segments, ..]`.
    pub fn sum(&self, values: &Tensor) -> Result<Tensor> {
        compile(|| {
            expect_rows(values, &self.ids.dim(0))?;
            Ok(values.scatter_add(0, &self.ids, &self.count))
        })
    }

    /// The mean over each segment, and 0 for an empty one.
    pub fn mean(&self, values: &Tensor) -> Result<Tensor> {
        let dtype = values.dtype();
        ensure!(dtype.is_float(), Shape: "a mean needs f32 or f64, not {dtype}");
        compile(|| Ok(self.sum(values)? / per_row(&self.sizes()?.maximum(1).cast(dtype), values)))
    }

    /// The largest value in each segment, and 0 for an empty one. Ties share the gradient.
    pub fn max(&self, values: &Tensor) -> Result<Tensor> {
        compile(|| Ok(per_row(&self.sizes()?.greater(0), values).select(self.peaks(values)?, 0)))
    }

    /// `exp(scores)`, `[items, ..]`, scaled to sum to 1 within each segment.
    pub fn softmax(&self, scores: &Tensor) -> Result<Tensor> {
        compile(|| {
            let weights = (scores - self.gather(&self.peaks(&scores.stop_gradient())?)?).exp();
            Ok(&weights / self.gather(&self.sum(&weights)?)?)
        })
    }

    fn peaks(&self, values: &Tensor) -> Result<Tensor> {
        expect_rows(values, &self.ids.dim(0))?;
        Ok(values.scatter_max(0, &self.ids, &self.count))
    }
}

fn expect_rows(values: &Tensor, rows: &Dim) -> Result<()> {
    let fits = values.rank() > 0 && values.dim(0).matches(rows);
    ensure!(fits, Shape: "needs values of shape [{rows}, ..], not {:?}", values.dims());
    Ok(())
}

/// A vector shaped to broadcast along the first axis of `values`.
pub(super) fn per_row(vector: &Tensor, values: &Tensor) -> Tensor {
    (1..values.rank()).fold(vector.clone(), |shaped, _| shaped.unsqueeze(-1))
}
