//! Ordinary differential equations, by Dormand and Prince's pair of orders 5 and 4.

use super::while_loop::{bounded, chosen};
use crate::trace::lift;
use crate::trace::transforms::scan_alike;
use crate::{DType, Result, Tensor, compile, ensure, setters};

const NODES: [f64; 6] = [0.2, 0.3, 0.8, 8.0 / 9.0, 1.0, 1.0];
/// The last row gives the solution, whose slope is the first of the next step.
const WEIGHTS: [&[f64]; 6] = [
    &[0.2],
    &[3.0 / 40.0, 9.0 / 40.0],
    &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0],
    &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
    &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
    &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0],
];
const ERROR_WEIGHTS: [f64; 7] = [
    71.0 / 57600.0,
    0.0,
    -71.0 / 16695.0,
    71.0 / 1920.0,
    -17253.0 / 339200.0,
    22.0 / 525.0,
    -1.0 / 40.0,
];
/// A state at rest shows no error, although its derivatives have one. So until it has moved, the
/// whole span takes at least so many steps.
const STEPS_AT_REST: f64 = 256.0;

/// The options of [`odeint`].
#[derive(Clone, Copy, Debug)]
pub struct StepControl {
    relative: Option<f64>,
    absolute: Option<f64>,
    steps: usize,
    largest_step: f64,
}

impl Default for StepControl {
    fn default() -> Self {
        Self::new()
    }
}

impl StepControl {
    /// The defaults.
    pub fn new() -> Self {
        Self { relative: None, absolute: None, steps: 10_000, largest_step: f64::INFINITY }
    }

    setters! {
        /// The error of a step in each element, as a share of that element. The default is 1e-5 in
        /// f32 and 1e-8 in f64.
        pub fn relative(relative: f64) { relative: Some(relative) }
        /// The error that is allowed on top of that. The default is a hundredth of `relative` times
        /// the largest element so far.
        pub fn absolute(absolute: f64) { absolute: Some(absolute) }
        /// The most steps from one of the times to the next, 10,000 unless set.
        pub fn steps(steps: usize) { steps }
        /// The longest step, so that none passes over a short pulse.
        pub fn largest_step(largest_step: f64) { largest_step }
    }
}

/// The time, the solution, its slope, the size of the next step, and the largest element so far.
/// Times are f64, so that short steps still add up.
type State = ([Tensor; 3], [Tensor; 2]);

fn combined(weights: &[f64], slopes: &[Tensor]) -> Tensor {
    let terms = weights.iter().zip(slopes).filter(|(weight, _)| **weight != 0.0);
    terms.map(|(&weight, slope)| slope * weight).reduce(|sum, term| sum + term).expect("a term")
}

/// The solution of `y' = f(t, y)` at each of `times`, stacked, from `first` at the first of them.
///
/// `times` is a vector, and `t` has rank 0 and the type of `y`. The steps are explicit, and as long
/// as `control` allows. Derivatives of any order, by `first`, `times` and what `f` captures, are
/// those of the steps that were taken. Running out of steps is an error.
pub fn odeint(
    first: &Tensor,
    times: &Tensor,
    control: StepControl,
    f: impl Fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let dtype = first.dtype();
    ensure!(dtype.is_float(), Shape: "odeint: needs f32 or f64, not {dtype}: use `cast`");
    let are_times = times.rank() == 1 && times.sizes()[0] > 0;
    ensure!(are_times, Shape: "odeint: the times must be a vector, not {}", times.ty);
    let relative = control.relative.unwrap_or(if dtype == DType::F32 { 1e-5 } else { 1e-8 });
    let absolute = control.absolute.unwrap_or(0.0);
    let are_sound = relative >= 0.0 && absolute >= 0.0 && relative + absolute > 0.0;
    ensure!(are_sound, "odeint: the tolerances must not be negative, nor both 0");
    ensure!(control.largest_step > 0.0, "odeint: the largest step must be above 0");
    let slope = |t: &Tensor, y: &Tensor| {
        let slope = lift(&f(&t.cast(dtype), y)?);
        ensure!(slope.ty.matches(&y.ty), Shape: "odeint: the slope of {} is {}", y.ty, slope.ty);
        Ok(slope)
    };
    let largest = |x: &Tensor| x.stop_gradient().abs().max().maximum(0).cast(DType::F64);
    let message = format!(
        "odeint: {} steps do not reach the next time: the equation is stiff, its solution is not \
         finite, or it needs more `steps`",
        control.steps
    );
    compile(|| {
        let (first, times) = (lift(first), lift(times).cast(DType::F64));
        let start = times.at(0, 0);
        let at_rest = (times.max() - times.min()).stop_gradient() / STEPS_AT_REST;
        let first_slope = slope(&start, &first)?;
        let guess = largest(&first) / largest(&first_slope) * 0.01;
        let size = guess.greater(0).select(guess.minimum(&at_rest), &at_rest * 0.01);
        let attempt = |state: &State, end: &Tensor| {
            let ([t, y, known], [size, peak]) = state;
            let (left, size) = (end - t, size.minimum(control.largest_step));
            let is_last = left.abs().less_equal(&size);
            let h = is_last.select(&left, left.sign() * &size);
            let (mut slopes, mut next) = (vec![known.clone()], y.clone());
            for (node, weights) in NODES.into_iter().zip(WEIGHTS) {
                next = y + h.cast(dtype) * combined(weights, &slopes);
                slopes.push(slope(&(t + &h * node), &next)?);
            }
            let floor = match control.absolute {
                Some(absolute) => peak.ones_like() * absolute,
                None => peak.maximum(largest(&next)) * (0.01 * relative),
            };
            let allowed =
                (y.abs().maximum(next.abs()) * relative + floor.cast(dtype)).stop_gradient();
            let share = |x: Tensor| largest(&x.equal(0).select(0, x / &allowed));
            let error = share(h.cast(dtype) * combined(&ERROR_WEIGHTS, &slopes));
            let is_good = error.less_equal(1) & largest(&next).is_finite();
            let factor = error.is_finite().select((error.pow(-0.2) * 0.9).clamp(0.2, 5.0), 0.2);
            let factor = is_good.select(&factor, factor.minimum(0.9));
            // A step that was cut short to land on the end says little of the next.
            let proposed = h.stop_gradient().abs() * factor;
            let proposed = (&is_good & &is_last).select(proposed.maximum(&size), &proposed);
            let has_moved = share(&next - &first).greater(1);
            let proposed = has_moved.select(&proposed, proposed.minimum(&at_rest));
            let taken = [is_last.select(end, t + h), next.clone(), slopes.remove(6)];
            let peak = is_good.select(peak.maximum(largest(&next)), peak);
            Ok((chosen(&is_good, &taken, &state.0)?, [proposed, peak]))
        };
        let state = ([start, first.clone(), first_slope], [size, largest(&first)]);
        let (_, later) = scan_alike(&state, &times.slice(0, 1..), |state: &State, end| {
            let goes_on = |state: &State| Ok(state.0[0].not_equal(end));
            let state = bounded(control.steps, &message, state, goes_on, |it| attempt(it, end))?;
            Ok((state.clone(), state.0[1].clone()))
        })?;
        Ok(Tensor::concat([&first.unsqueeze(0), &later], 0))
    })
}
