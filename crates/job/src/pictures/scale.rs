//! A linear axis whose ticks do not depend on the unit.
//!
//! Those of `plotters` assume numbers near 1. It gives a range below 2e-16 a single tick, and hangs
//! on one that is infinite, or narrow for the size of its ends.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;

/// Larger numbers are not drawn, so that their differences and margins are finite.
const LARGEST: f64 = 1e300;

pub(super) fn is_drawn(value: f64) -> bool {
    value.abs() <= LARGEST
}

pub(super) struct Scale(pub Range<f64>);

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        let Range { start, end } = self.0;
        // What lies far outside must not overflow the pixels.
        RangedCoordf64::from(0.0..1.0)
            .map(&((value - start) / (end - start)).clamp(-1.0, 2.0), pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let Range { start, end } = self.0;
        let unit = 10f64.powf((end - start).log10().floor());
        let origin = (start / unit / 100.0).floor() * 100.0;
        let in_units = start / unit - origin..end / unit - origin;
        if !(unit.is_normal() && in_units.start.abs() < 1e3 && in_units.end.abs() < 1e3) {
            return Vec::new();
        }
        let ticks = RangedCoordf64::from(in_units).key_points(hint);
        ticks.into_iter().map(|tick| (tick + origin) * unit).collect()
    }

    fn range(&self) -> Range<f64> {
        self.0.clone()
    }
}
