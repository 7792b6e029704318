//! The values that an input took in training.

use serde::{Deserialize, Serialize};
use tritonia_core::internal::elements;
use tritonia_core::{DType, Result, Tensor, bail};
use tritonia_learn::data::Dataset;
use tritonia_learn::loss::targets::first_invalid;
use tritonia_learn::train::Preprocessing;

use super::{Reading, batches, economical_batch};

/// More channels than this may be pixels or cells, of which some vary too rarely to have a range of
/// their own. Names, or a scaling for each, show that they are quantities apart.
const FEW_CHANNELS: usize = 32;
const MOST_CHANNELS: usize = 4096;

/// Well outside a range is beyond it by this share of its width, and by a further share that
/// falls with the number of samples, since few do not span their distribution.
const MARGIN: f64 = 0.5;
const MARGIN_OF_ONE_SAMPLE: f64 = 8.0;
/// What rounding may do to a constant.
const ROUNDING: f64 = 1e-6;

/// Part of the model file's format, as [`Reading`] is.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Ranges {
    /// The least and the greatest value at each position of axis 1, or of all together.
    pub ends: Vec<(f64, f64)>,
    pub samples: usize,
    /// If given, the model sees `log(x + shift)`, and distances are judged there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_shift: Option<f64>,
    /// Whether some values were NaN or infinite, as in an additive mask.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_finite: bool,
}

impl Ranges {
    /// Gives the `readings` of a model's inputs their ranges in `data`, joined with any that they
    /// have. The model scales an input as one of `scalings` does, if at all.
    pub fn gather(
        readings: &mut [Reading],
        data: &dyn Dataset,
        scalings: [&Preprocessing; 2],
    ) -> Result<()> {
        let first = data.batch(&[0])?.inputs;
        let mut found = Vec::new();
        for (position, (reading, x)) in readings.iter().zip(&first).enumerate() {
            let scaling = scalings.iter().find_map(|scalings| scalings.of_input(position));
            let are_apart = !reading.names.is_empty() && x.rank() == 2
                || scaling.is_some_and(|scaling| scaling.is_per_channel());
            let most = if are_apart { MOST_CHANNELS } else { FEW_CHANNELS };
            let channels = x.shape().get(1).copied().filter(|count| (1..=most).contains(count));
            found.push(Self {
                ends: vec![(f64::INFINITY, f64::NEG_INFINITY); channels.unwrap_or(1)],
                log_shift: scaling.and_then(|scaling| scaling.log_shift()),
                ..Self::default()
            });
        }
        for samples in batches(data, economical_batch(data)?) {
            for (ranges, x) in found.iter_mut().zip(&data.batch(&samples)?.inputs) {
                match x.dtype() {
                    DType::F32 => ranges.observe(elements::<f32>(x)?, x),
                    DType::F64 => ranges.observe(elements::<f64>(x)?, x),
                    _ => {}
                }
            }
        }
        for (reading, mut ranges) in readings.iter_mut().zip(found) {
            reading.ranges.iter().for_each(|earlier| ranges.join(earlier));
            // JSON has no infinity, and a rare category is no extrapolation.
            if ranges.ends.iter().any(|(low, high)| low > high) || !reading.categories.is_empty() {
                ranges.ends.clear();
            }
            reading.ranges = (!ranges.ends.is_empty() || ranges.not_finite).then_some(ranges);
        }
        Ok(())
    }

    /// Refuses held-out `data` with an input that the model would see as infinite. A saturated
    /// activation would make a plausible metric of it.
    pub fn check_held_out(readings: &[Reading], data: &dyn Dataset) -> Result<()> {
        let fault = |samples: &[usize]| -> Result<Option<String>> {
            for ((number, reading), x) in (1..).zip(readings).zip(&data.batch(samples)?.inputs) {
                let Some(ranges) = reading.ranges.as_ref().filter(|own| !own.not_finite) else {
                    continue;
                };
                let least = ranges.log_shift.map_or(f64::NEG_INFINITY, |shift| -shift);
                let is_sound = |x: f64| x.is_nan() || x > least && x.is_finite();
                if let Some((value, _)) = first_invalid(x, is_sound)? {
                    let reason = if value.is_finite() { ", which has no logarithm" } else { "" };
                    return Ok(Some(format!("input {number} holds {value}{reason}")));
                }
            }
            Ok(None)
        };
        for samples in batches(data, economical_batch(data)?) {
            if fault(&samples)?.is_none() {
                continue;
            }
            for sample in samples {
                if let Some(fault) = fault(&[sample])? {
                    bail!("sample {}: {fault}", data.original_number(sample));
                }
            }
        }
        Ok(())
    }

    fn observe<T: Copy + Into<f64>>(&mut self, values: &[T], x: &Tensor) {
        let shape = x.shape();
        if shape.get(1) != Some(&self.ends.len()) {
            self.ends = vec![pooled(&self.ends)];
        }
        self.samples += shape.first().copied().unwrap_or(1);
        let row = shape.iter().skip(1).product::<usize>().max(1);
        for row in values.chunks(row) {
            let run = (row.len() / self.ends.len()).max(1);
            for (run, (low, high)) in row.chunks(run).zip(&mut self.ends) {
                for &value in run {
                    let value = value.into();
                    if (*low..=*high).contains(&value) {
                        continue;
                    }
                    if value.is_finite() {
                        (*low, *high) = (low.min(value), high.max(value));
                    } else {
                        self.not_finite = true;
                    }
                }
            }
        }
    }

    fn join(&mut self, other: &Self) {
        self.ends = match self.ends.len() == other.ends.len() {
            true => self.ends.iter().zip(&other.ends).map(|(a, b)| pooled(&[*a, *b])).collect(),
            false => vec![pooled(&[&self.ends[..], &other.ends].concat())],
        };
        self.samples = self.samples.max(other.samples);
        self.not_finite |= other.not_finite;
    }

    /// The values beyond which a sample lies well outside the range with these ends.
    pub fn limits(&self, (low, high): (f64, f64)) -> (f64, f64) {
        let share = MARGIN + MARGIN_OF_ONE_SAMPLE / self.samples.max(1) as f64;
        let widened = |low: f64, high: f64| {
            let margin = share * (high - low) + ROUNDING * low.abs().max(high.abs());
            (low - margin, high + margin)
        };
        let Some(shift) = self.log_shift else { return widened(low, high) };
        let (low, high) = widened((low + shift).ln() - ROUNDING, (high + shift).ln() + ROUNDING);
        (low.exp() - shift, high.exp() - shift)
    }
}

/// The range that spans all of `ends`.
pub fn pooled(ends: &[(f64, f64)]) -> (f64, f64) {
    let span = |all: (f64, f64), own: &(f64, f64)| (all.0.min(own.0), all.1.max(own.1));
    ends.iter().fold((f64::INFINITY, f64::NEG_INFINITY), span)
}
