//! A search for a step that meets the strong Wolfe conditions, after Nocedal and Wright (2006),
//! algorithms 3.5 and 3.6.

use tritonia_core::Result;

use super::{Found, Stall};

const SUFFICIENT_DECREASE: f64 = 1e-4;
const CURVATURE: f64 = 0.9;
const MOST_TRIALS: usize = 40;
/// The most that a step grows by, and the inverse of the most that a bracket shrinks by.
const GROWTH: f64 = 10.0;

/// The loss and its slope at some distance along a direction.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub length: f64,
    pub loss: f64,
    pub slope: f64,
}

impl Trial {
    fn is_finite(self) -> bool {
        self.loss.is_finite() && self.slope.is_finite()
    }
}

/// Tries the length `first` and then others. It gives the one that it takes, with what `evaluate`
/// gave there beside the loss and the slope.
///
/// Where none meets both conditions, it takes the lowest that has decreased enough.
pub(super) fn search<T>(
    start: Trial,
    first: f64,
    mut evaluate: impl FnMut(f64) -> Result<(f64, f64, T)>,
) -> Result<Found<T>> {
    let rounding = f64::EPSILON * start.loss.abs();
    // Once there is a `far`, an acceptable step lies between it and `low`.
    let (mut low, mut far, mut best, mut length) = (start, None::<Trial>, None, first);
    for _ in 0..MOST_TRIALS {
        let (loss, slope, found) = evaluate(length)?;
        let (trial, before) = (Trial { length, loss, slope }, low);
        let steep = slope.abs() > -CURVATURE * start.slope;
        let enough = start.loss + SUFFICIENT_DECREASE * length * start.slope;
        if trial.is_finite() && loss <= enough && loss < low.loss {
            (low, best) = (trial, Some((length, found)));
            if !steep {
                break;
            }
            if slope * far.map_or(1.0, |far| far.length - length) >= 0.0 {
                far = Some(before);
            }
        } else if far.is_none() && steep && slope < 0.0 && (loss - low.loss).abs() <= rounding {
            // Too short a step to show in the loss.
            length *= GROWTH;
            continue;
        } else {
            far = Some(trial);
        }
        length = match far {
            None => cubic_minimum(before, low)
                .filter(|&minimum| minimum > length)
                .map_or(GROWTH * length, |minimum| minimum.clamp(2.0 * length, GROWTH * length)),
            Some(far) if ((far.length - low.length) * start.slope).abs() <= rounding => break,
            Some(far) => between(low, far),
        };
    }
    let blocked = far.is_some_and(|far| !far.is_finite());
    Ok(best.ok_or(if blocked { Stall::NotFinite } else { Stall::NoDecrease }))
}

/// The next length to try in a bracket, away from both its ends.
fn between(low: Trial, far: Trial) -> f64 {
    let width = far.length - low.length;
    let fraction = match cubic_minimum(low, far) {
        Some(minimum) => ((minimum - low.length) / width).clamp(1.0 / GROWTH, 1.0 - 1.0 / GROWTH),
        None if far.is_finite() => 0.5,
        None => 0.25,
    };
    low.length + fraction * width
}

/// Where the cubic through two trials has its minimum, if it has one.
fn cubic_minimum(a: Trial, b: Trial) -> Option<f64> {
    let width = b.length - a.length;
    let bend = a.slope + b.slope - 3.0 * (b.loss - a.loss) / width;
    let root = (bend * bend - a.slope * b.slope).sqrt().copysign(width);
    let minimum = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2.0 * root);
    minimum.is_finite().then_some(minimum)
}
