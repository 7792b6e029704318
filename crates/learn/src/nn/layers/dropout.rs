//! Layers that drop values at random in training, and change nothing at inference.

use tritonia_core::internal::current;
use tritonia_core::{Axes, Dim, Padding, Result, Tensor, Window, compile, ensure};

use super::checks::spatial_lengths;
use crate::nn::{Context, Forward, Module};

fn checked_rate(rate: f64) -> Result<f64> {
    ensure!(
        (0.0..1.0).contains(&rate),
        "a drop rate must be at least 0 and less than 1, not {rate}"
    );
    Ok(rate)
}

/// Zeroes each element of `[batch, ..]` with some probability, and scales the rest to keep the
/// mean (Srivastava et al., 2014).
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Dropout {
    rate: f64,
    whole_channels: bool,
}

impl Dropout {
    /// Drops elements at this rate, from 0 up to but not including 1.
    pub fn new(rate: f64) -> Result<Self> {
        Ok(Self { rate: checked_rate(rate)?, whole_channels: false })
    }

    /// Drops whole channels of `[batch, channels, ..]` at this rate.
    pub fn channels(rate: f64) -> Result<Self> {
        Ok(Self { whole_channels: true, ..Self::new(rate)? })
    }
}

impl Forward for Dropout {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        if self.rate == 0.0 {
            return Ok(x.clone());
        }
        let dropped = |cx: &mut Context| {
            let (mut shape, keep) = (x.dims(), 1.0 - self.rate);
            if self.whole_channels {
                shape.iter_mut().skip(2).for_each(|length| *length = 1.into());
            }
            Ok(cx.random_mask(&shape, keep).select(x * keep.recip(), 0))
        };
        compile(|| cx.by_mode(dropped, |_| Ok(x.clone())))
    }
}

/// Zeroes cubes in each channel of `[batch, channels, lengths..]`, for any number of spatial axes
/// (Ghiasi et al., 2018). Each sample is then divided by the share of it that was kept.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct DropBlock {
    rate: f64,
    block: usize,
}

impl DropBlock {
    /// Drops cubes of side `block`: a share `rate` of the cells, less where the cubes overlap.
    pub fn new(rate: f64, block: usize) -> Result<Self> {
        ensure!(block > 0, "a block's side must be at least 1");
        Ok(Self { rate: checked_rate(rate)?, block })
    }

    fn dropped(&self, x: &Tensor, cx: &mut Context) -> Tensor {
        let (mut corners, dtype) = (x.dims(), x.dtype());
        let mut probability = Tensor::full([1], self.rate, dtype);
        for length in &mut corners[2..] {
            let places = &*length - self.block + 1;
            probability = probability * &*length / (&places * self.block);
            *length = places;
        }
        let seeds = cx.random_uniform(&corners, dtype).less(probability).cast(dtype);
        let kept = 1.0 - seeds.max_pool(&Window::new(self.block).stride(1).padding(Padding::Full));
        let per_sample = Axes::keep((1..x.rank() as isize).collect::<Vec<_>>());
        let share = kept.mean_over(per_sample);
        kept.greater(0).select(x / share.equal(0).select(1, &share), 0)
    }
}

impl Forward for DropBlock {
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let (lengths, block) = (spatial_lengths(x)?, Dim::from(self.block));
        let fits = lengths.iter().all(|length| current(length) >= current(&block));
        ensure!(fits, Shape: "blocks of side {block} do not fit in a grid of {lengths:?}");
        compile(|| cx.by_mode(|cx| Ok(self.dropped(x, cx)), |_| Ok(x.clone())))
    }
}
