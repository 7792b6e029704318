//! The statistics of one input or target, gathered sample by sample.

use tritonia_core::internal::elements;
use tritonia_core::{DType, Result, Tensor, compile, ensure};

use super::scaling::{Fitted, Method, Scaling};
use crate::loss::targets::spread;

/// Welford's sums, which lose nothing to a large mean.
#[derive(Clone, Copy)]
struct Channel {
    count: f64,
    mean: f64,
    squared_deviations: f64,
    least: f64,
    most: f64,
}

impl Channel {
    const EMPTY: Self = Self {
        count: 0.0,
        mean: 0.0,
        squared_deviations: 0.0,
        least: f64::INFINITY,
        most: f64::NEG_INFINITY,
    };

    fn add(&mut self, value: f64) {
        let deviation = value - self.mean;
        self.count += 1.0;
        self.mean += deviation / self.count;
        self.squared_deviations += deviation * (value - self.mean);
        (self.least, self.most) = (self.least.min(value), self.most.max(value));
    }

    fn offset_and_scale(&self, method: Method) -> (f64, f64) {
        let varies = self.least < self.most;
        match method {
            Method::None => (0.0, 1.0),
            Method::Fixed { offset, scale } => (offset, scale),
            Method::Standard if varies => {
                (self.mean, (self.squared_deviations / self.count).sqrt())
            }
            Method::Standard => (self.mean, 1.0),
            Method::Range { low, high } if varies => {
                let scale = (self.most - self.least) / (high - low);
                (self.least - low * scale, scale)
            }
            Method::Range { low, high } => (self.mean - (low + high) / 2.0, 1.0),
        }
    }
}

pub(super) struct Statistics {
    scaling: Scaling,
    channels: Vec<Channel>,
}

impl Statistics {
    pub fn new(scaling: Scaling) -> Self {
        Self { scaling, channels: Vec::new() }
    }

    fn per_channel(&self) -> bool {
        !self.scaling.joint
            && matches!(self.scaling.method, Method::Standard | Method::Range { .. })
    }

    pub fn observe(&mut self, tensor: &Tensor, weights: Option<&Tensor>) -> Result<()> {
        if !self.scaling.needs_data() {
            return Ok(());
        }
        let shape = tensor.shape();
        let channels = shape.get(1).copied().filter(|_| self.per_channel()).unwrap_or(1);
        if self.channels.is_empty() {
            self.channels = vec![Channel::EMPTY; channels];
        }
        let known = self.channels.len();
        ensure!(
            channels == known,
            "it has {channels} channels on axis 1, but earlier samples have {known}: if that is an \
             axis of a grid, scale all channels jointly"
        );
        let values = compile(|| {
            let values = tensor.cast(DType::F64);
            let Some(weights) = weights else { return Ok(values) };
            Ok(spread(weights, tensor)?.cast(DType::Bool).select(values, f64::NAN))
        })?;
        let run = shape.iter().skip(2).product::<usize>().max(1);
        for (number, run) in elements::<f64>(&values)?.chunks(run).enumerate() {
            for &value in run.iter().filter(|value| !value.is_nan()) {
                ensure!(value.is_finite(), "it holds {value}, which cannot be scaled");
                self.channels[number % channels].add(logarithm(value, self.scaling.log_shift)?);
            }
        }
        Ok(())
    }

    /// Nothing, for a scaling that changes nothing.
    pub fn finish(mut self, dtype: DType) -> Result<Option<Fitted>> {
        let Scaling { method, log_shift, .. } = self.scaling;
        if method == Method::None && log_shift.is_none() {
            return Ok(None);
        }
        if self.channels.is_empty() {
            ensure!(!self.scaling.needs_data(), "the data set is empty");
            self.channels.push(Channel::EMPTY);
        }
        let numbers: Vec<_> =
            self.channels.iter().map(|own| own.offset_and_scale(method)).collect();
        for (offset, scale) in &numbers {
            let usable = offset.is_finite() && scale.is_normal();
            ensure!(usable, "cannot scale with an offset of {offset} and a scale of {scale}");
        }
        Ok(Some(Fitted::new(log_shift, numbers, dtype)))
    }
}

fn logarithm(value: f64, shift: Option<f64>) -> Result<f64> {
    let Some(shift) = shift else { return Ok(value) };
    ensure!(
        value + shift > 0.0,
        "it holds {value}, which has no logarithm with a shift of {shift}: use a larger shift"
    );
    Ok((value + shift).ln())
}
