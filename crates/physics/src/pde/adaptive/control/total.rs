//! The errors of all pieces together.

use crate::pde::adaptive::estimate::{Piece, Summary};
use crate::pde::adaptive::sizes::PEAK_SHARE;

/// Above this, an error is left that no condition limits.
const UNDETERMINED: f64 = 1e8;

pub(in crate::pde::adaptive) struct Total {
    /// Over the whole range of time.
    pub fields: Vec<Summary>,
}

impl Piece {
    pub fn span(&self) -> f64 {
        let [from, to] = self.function.frame.window;
        (to - from).abs()
    }

    /// Whether the fields can change by their own size without a change of the residuals to speak of.
    pub fn is_undetermined(&self) -> bool {
        self.condition > UNDETERMINED
            || self.condition > 3e3 && self.condition * self.remainder > 0.1
    }
}

impl Total {
    pub fn of(pieces: &[Piece]) -> Self {
        let span = pieces.iter().map(Piece::span).sum::<f64>();
        let of_field = |n: usize| {
            let mean = |of: &dyn Fn(&Summary) -> f64| {
                pieces.iter().map(|own| own.span() / span * of(&own.fields[n])).sum::<f64>()
            };
            let middle = mean(&|own| own.mean);
            let spread = mean(&|own| own.spread.powi(2) + (own.mean - middle).powi(2)).sqrt();
            let least = pieces.iter().map(|own| own.fields[n].size).fold(f64::MAX, f64::min);
            Summary {
                mean: middle,
                spread,
                size: spread.max(PEAK_SHARE * middle.abs()).max(least),
                error: mean(&|own| own.error.powi(2)).sqrt(),
                noise: mean(&|own| own.noise.powi(2)).sqrt(),
            }
        };
        Self {
            fields: (0..pieces.first().map_or(0, |own| own.fields.len())).map(of_field).collect(),
        }
    }

    /// The error of the worst field, relative to its size. It is infinite if there are no pieces.
    pub fn worst(&self) -> f64 {
        self.fields
            .iter()
            .map(|own| own.error / own.size)
            .max_by(f64::total_cmp)
            .unwrap_or(f64::INFINITY)
    }

    /// The same for what noise leaves uncertain.
    pub fn noise(&self) -> f64 {
        self.fields.iter().map(|own| own.noise / own.size).fold(0.0, f64::max)
    }

    /// The relative L2 error of some fields together, with noise or without. A field that is 0 counts
    /// with its size.
    pub fn relative(fields: &[Summary], with_noise: bool) -> f64 {
        let errors = fields
            .iter()
            .map(|own| if with_noise { own.error.hypot(own.noise) } else { own.error });
        let norm = fields.iter().fold(0.0, |sum, own| own.mean.hypot(own.spread).hypot(sum));
        let size = fields.iter().map(|own| own.size).fold(f64::MAX, f64::min);
        errors.fold(0.0, f64::hypot) / if norm < 1e-2 * size { size } else { norm }
    }
}
