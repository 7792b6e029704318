//! The scaling of one tensor.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{DType, Result, Tensor, ensure};

use crate::loss::targets::along_channels;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Method {
    #[default]
    None,
    Standard,
    Range {
        low: f64,
        high: f64,
    },
    Fixed {
        offset: f64,
        scale: f64,
    },
}

/// How one input or target is scaled: an optional logarithm, then `(x - offset) / scale`.
///
/// Each channel, a position of axis 1, has its own statistics. A constant channel is only shifted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scaling {
    pub(super) method: Method,
    pub(super) log_shift: Option<f64>,
    pub(super) joint: bool,
}

impl Scaling {
    /// No offset and no scale.
    pub fn none() -> Self {
        Self::default()
    }

    /// To a mean of 0 and a standard deviation of 1.
    pub fn standard() -> Self {
        Self { method: Method::Standard, ..Self::none() }
    }

    /// The smallest value to `low`, and the largest to `high`.
    pub fn range(low: f64, high: f64) -> Self {
        Self { method: Method::Range { low, high }, ..Self::none() }
    }

    /// `(x - offset) / scale`, whatever the data.
    pub fn fixed(offset: f64, scale: f64) -> Self {
        Self { method: Method::Fixed { offset, scale }, ..Self::none() }
    }

    tritonia_core::setters! {
        /// First takes `log(x + shift)`, for values that span orders of magnitude.
        pub fn after_log(shift: f64) { log_shift: Some(shift) }
        /// Whether to pool the statistics of all channels: for the components of a vector, or where
        /// axis 1 is an axis of a grid.
        pub fn joint(joint: bool) { joint }
    }

    /// In the words of a job. A model file keeps them, so they never change.
    #[doc(hidden)]
    pub fn words(&self) -> String {
        let method = match self.method {
            Method::None => None,
            Method::Standard => Some("standard".into()),
            Method::Range { low, high } => Some(format!("range {low:?} to {high:?}")),
            Method::Fixed { offset, scale } => Some(format!("offset {offset:?}, scale {scale:?}")),
        };
        let log = self.log_shift.map(|shift| match shift {
            0.0 => "log".into(),
            _ => format!("log with shift {shift:?}"),
        });
        let parts = [log, method, self.joint.then(|| "joint".into())];
        parts.into_iter().flatten().collect::<Vec<String>>().join(", ")
    }

    /// Whether it gathers statistics, which is all that [`Scaling::joint`] concerns.
    #[doc(hidden)]
    pub fn has_statistics(&self) -> bool {
        matches!(self.method, Method::Standard | Method::Range { .. })
    }

    /// Whether it has statistics to gather, or values to check.
    pub(super) fn needs_data(&self) -> bool {
        self.log_shift.is_some() || self.has_statistics()
    }
}

/// A scaling with its numbers, which are f64: one for each channel, or one for all.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Fitted {
    log_shift: Option<f64>,
    offset: Tensor,
    scale: Tensor,
    dtype: DType,
}

impl Fitted {
    /// `channels` has the offset and the scale of each.
    pub fn new(log_shift: Option<f64>, channels: Vec<(f64, f64)>, dtype: DType) -> Self {
        let (offsets, scales): (Vec<_>, Vec<_>) = channels.into_iter().unzip();
        let stored = |values: &[f64]| match values {
            &[value] => Tensor::scalar(value, DType::F64),
            _ => with_fixed_shape(Tensor::vector(values)),
        };
        Self { log_shift, offset: stored(&offsets), scale: stored(&scales), dtype }
    }

    /// Raw values as the model sees them.
    pub fn scale(&self, x: &Tensor) -> Result<Tensor> {
        // Data in f64 is rounded only after its offset is gone.
        let mut x = if x.dtype() == DType::F64 { x.clone() } else { x.cast(self.dtype) };
        if let Some(shift) = self.log_shift {
            x = (x + shift).log();
        }
        let [offset, scale] = self.numbers_for(&x)?;
        Ok(((x - offset) / scale).cast(self.dtype))
    }

    /// The inverse of [`Fitted::scale`].
    pub fn restore(&self, y: &Tensor) -> Result<Tensor> {
        let [offset, scale] = self.numbers_for(y)?;
        let x = y * scale + offset;
        Ok(self.log_shift.map_or(x.clone(), |shift| x.exp() - shift))
    }

    /// The derivative of [`Fitted::restore`].
    pub fn slope(&self, y: &Tensor) -> Result<Tensor> {
        let [offset, scale] = self.numbers_for(y)?;
        Ok(if self.log_shift.is_some() { (y * &scale + offset).exp() * scale } else { scale })
    }

    /// What is added before the logarithm, if one is taken.
    pub fn log_shift(&self) -> Option<f64> {
        self.log_shift
    }

    /// Whether each channel has its own numbers.
    pub fn is_per_channel(&self) -> bool {
        self.offset.rank() > 0
    }

    /// Whether `scaling` gives these numbers for some data.
    pub fn may_come_from(&self, scaling: &Scaling) -> bool {
        // A model in f32 has rounded them.
        let close = |a: f64, b: f64| a as f32 == b as f32;
        let is = |numbers: &Tensor, value| numbers.item().is_ok_and(|own| close(own, value));
        let is_bare = is(&self.offset, 0.0) && is(&self.scale, 1.0);
        let has_numbers = match scaling.method {
            Method::None => is_bare,
            Method::Fixed { offset, scale } => is(&self.offset, offset) && is(&self.scale, scale),
            _ => !(scaling.joint && self.is_per_channel()),
        };
        let shifts = [self.log_shift, scaling.log_shift].map(|shift| shift.map(|s| s as f32));
        has_numbers && shifts[0] == shifts[1]
    }

    fn numbers_for(&self, x: &Tensor) -> Result<[Tensor; 2]> {
        let numbers = [&self.offset, &self.scale].map(|numbers| numbers.cast(x.dtype()));
        if self.offset.rank() == 0 {
            return Ok(numbers);
        }
        let channels = self.offset.dim(0);
        let fits = x.rank() >= 2 && x.dim(1).matches(&channels);
        ensure!(fits, "the scaling is for {channels} channels on axis 1, not for {:?}", x.dims());
        Ok(numbers.map(|numbers| along_channels(&numbers, x.rank())))
    }
}
