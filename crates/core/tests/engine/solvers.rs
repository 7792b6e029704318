//! Loops that end on a condition, implicit solves and ODEs, against closed forms and dense solves.

use tritonia_core::{
    DType, Iteration, Pad, Result, Rng, StepControl, Tensor, compile, derivatives, fixed_point,
    grad, jacobian, jvp, linalg, linear_solve, odeint, vmap, while_loop,
};

use crate::support::{assert_close, assert_fails, assert_values, normal, number, vector};

fn heron(a: &Tensor, most_steps: usize) -> Result<Tensor> {
    let goes_on = |x: &Tensor| Ok((x.square() - a).abs().greater(a * 1e-15));
    while_loop(most_steps, &(a + 1), goes_on, |x| Ok((x + a / x) * 0.5))
}

#[test]
fn a_while_loop_stops_for_each_item_and_has_derivatives() -> Result<()> {
    let a = vector(&[0.01, 2.0, 9e6]);
    for most_steps in [30, 1_000_000] {
        assert_close(&vmap(&a, |a| heron(a, most_steps))?, &a.sqrt(), 1e-15, "roots");
        let second = vmap(&a, |a| grad(a, |a| grad(a, |a| heron(a, most_steps))))?;
        assert_values(&(second * a.pow(1.5)), &[-0.25; 3], 1e-9, "second derivatives");
    }
    assert_fails(heron(&number(9e6), 5), &["still holds after 5 steps"]);
    assert_fails(grad(&number(9e6), |a| heron(a, 5)), &["still holds after 5 steps"]);
    assert_fails(heron(&a, 30), &["one bool"]);
    Ok(())
}

#[test]
fn a_while_loop_takes_exactly_its_steps_and_none_from_the_last_state() -> Result<()> {
    let count_down = |x: &Tensor, most_steps| {
        let first = (number(40.0), x.clone());
        let step = |(left, sum): &(Tensor, Tensor)| Ok((left - 1, sum + x / left));
        Ok(while_loop(most_steps, &first, |(left, _)| Ok(left.greater(0)), step)?.1)
    };
    let harmonic: f64 = (1..=40).map(|n| 1.0 / f64::from(n)).sum();
    assert_values(&grad(&number(2.0), |x| count_down(x, 40))?, &[1.0 + harmonic], 1e-14, "a sum");
    assert_fails(count_down(&number(2.0), 39), &["39 steps"]);
    Ok(())
}

/// Diffusion and advection along the last axis, with zeros beyond its ends.
fn transport(v: &Tensor, speed: f64) -> Tensor {
    let padded = v.pad(-1, (1, 1), Pad::ZERO);
    let (left, right) = (padded.slice(-1, ..-2), padded.slice(-1, 2..));
    v * 2 - &left - &right + (right - left) * speed
}

#[test]
fn linear_solves_agree_with_dense_ones() -> Result<()> {
    let mut rng = Rng::new(1);
    for case in 0..12 {
        let (n, speed) = (2 + rng.below(120), [0.0, 0.4, 3.0][case % 3]);
        let (dtype, tolerance) = [(DType::F64, 1e-7), (DType::F32, 3e-3)][case % 2];
        let b = normal(&mut rng, &[n]);
        let matrix = transport(&Tensor::eye(n, DType::F64), speed).transpose();
        let options = Iteration::new().positive_definite(speed == 0.0);
        // Far below where squares underflow in f32.
        let small = (&b * 1e-30).cast(dtype);
        let found = linear_solve(&small, options, |v| Ok(transport(v, speed)))?.cast(DType::F64);
        assert_close(&(found * 1e30), &linalg::solve(&matrix, &b)?, tolerance, "a solve");
    }
    // Unit vectors and a skew operator each stall the plain method.
    let skew = |v: &Tensor| Ok(transport(v, 1.0) - transport(v, 0.0));
    let inverse = jacobian(&vector(&[0.0; 6]), |b| linear_solve(b, Iteration::new(), skew))?;
    let matrix = skew(&Tensor::eye(6, DType::F64))?.transpose();
    assert_close(&inverse, &linalg::inverse(&matrix)?, 1e-8, "an inverse");
    Ok(())
}

#[test]
fn a_solve_that_does_not_converge_is_an_error() {
    let (b, options) = (vector(&[1.0, 2.0, 4.0, 3.0]), Iteration::new());
    let fails = |result| assert_fails(result, &["no convergence"]);
    for options in [options, options.positive_definite(true)] {
        for b in [b.clone(), b.cast(DType::F32)] {
            fails(linear_solve(&b, options, |v| Ok(v * 2 - v.roll(0, 1) - v.roll(0, -1))));
            fails(linear_solve(&b, options.steps(1), |v| Ok(transport(v, 0.0))));
            fails(linear_solve(&b, options, |v| Ok(v.tanh())));
        }
    }
    fails(fixed_point(&b, options, |x| Ok(x * 2 + 1)));
    fails(fixed_point(&b, options, |x| Ok(x + 1)));
    fails(fixed_point(&b, options, |x| Ok(-x)));
    fails(fixed_point(&b, options, |x| Ok((-x).sqrt())));
    assert_fails(fixed_point(&b, options, |x| Ok(x.sum())), &["fixed_point", "result"]);
    assert_fails(fixed_point(&b, options.tolerance(0.0), |x| Ok(x.cos())), &["tolerance"]);
}

#[test]
fn implicit_solves_nest_and_keep_points_apart() -> Result<()> {
    // Kepler's equation, with a derivative that is known.
    let anomaly = |mean: &Tensor| fixed_point(mean, Iteration::new(), |e| Ok(mean + e.sin() * 0.5));
    let points = vector(&[0.3, 1.0, 2.5]).unsqueeze(1);
    let e = derivatives(&points, anomaly)?;
    assert_close(&e.partial(&[0])?, &(1.0 / (1.0 - e.value()?.cos() * 0.5)), 1e-8, "a slope");
    let coupled = |x: &Tensor| fixed_point(x, Iteration::new(), |e| Ok(x + e.mean() * 0.5));
    assert_fails(derivatives(&points, coupled)?.partial(&[0]), &["couples rows"]);

    // x = (x + a) / 4 has x = a / 3.
    let nested = |a: &Tensor| {
        let quarter = |b: &Tensor| linear_solve(b, Iteration::new(), |v| Ok(v * 4));
        Ok(fixed_point(&a.zeros_like(), Iteration::new(), |x| quarter(&(x + a)))?.square().sum())
    };
    assert_close(&grad(&points, nested)?, &(&points * (2.0 / 9.0)), 1e-9, "nested solves");
    let origin = fixed_point(&points, Iteration::new(), |x| Ok(x * 0.9))?;
    assert_values(&origin, &[0.0; 3], 1e-20, "a fixed point at 0");
    Ok(())
}

#[test]
fn an_oscillator_and_three_derivatives_follow_the_closed_form() -> Result<()> {
    let times = vector(&[0.0, 0.0, 0.3, 7.0, 2.0]);
    let position = |rate: &Tensor| {
        let slope = |_: &Tensor, y: &Tensor| Ok(y.flip(0) * vector(&[1.0, -1.0]) * rate);
        Ok(odeint(&vector(&[1.0, 0.0]), &times, StepControl::new().relative(1e-10), slope)?
            .at(1, 0))
    };
    let (rate, one) = (number(3.0), number(1.0));
    let phase = &times * 3;
    assert_close(&position(&rate)?, &phase.cos(), 2e-9, "the solution");
    let first = |rate: &Tensor| Ok(jvp(rate, &one, position)?.1);
    assert_close(&compile(|| first(&rate))?, &-(&times * phase.sin()), 1e-8, "a derivative");
    let third = grad(&rate, |rate| Ok(jvp(rate, &one, first)?.1.sum()))?;
    assert_close(&third, &(times.pow(3) * phase.sin()).sum(), 1e-7, "a third derivative");
    Ok(())
}

#[test]
fn an_ode_has_derivatives_by_its_times_and_at_rest() -> Result<()> {
    for (dtype, tolerance) in [(DType::F64, 1e-7), (DType::F32, 1e-4)] {
        let [start, times] = [number(0.0), vector(&[0.5, 4.0])].map(|it| it.cast(dtype));
        let last = |y: &Tensor, times: &Tensor, f: &dyn Fn(&Tensor, &Tensor) -> Tensor| {
            Ok(odeint(y, times, StepControl::new(), |t, y| Ok(f(t, y)))?.at(0, -1))
        };
        let by_times = grad(&times, |times| last(&start, times, &|t, _| t.cos()))?;
        assert_values(&by_times, &[-0.5f64.cos(), 4f64.cos()], 10.0 * tolerance, "by the times");
        let by_start = grad(&start, |y| last(y, &times, &|_, y| y * -2))?;
        assert_values(&(by_start * 7f64.exp()), &[1.0], tolerance, "at an equilibrium");
        let by_size = grad(&start, |size| last(&start, &times, &|t, _| size * (t * 9).cos()))?;
        assert_values(
            &by_size,
            &[(36f64.sin() - 4.5f64.sin()) / 9.0],
            tolerance,
            "with no forcing",
        );
    }
    Ok(())
}

#[test]
fn an_ode_that_blows_up_or_is_stiff_is_an_error() {
    let run = |f: fn(&Tensor) -> Tensor| {
        odeint(&number(1.0), &vector(&[0.0, 2.0]), StepControl::new(), |_, y| Ok(f(y)))
    };
    for f in [Tensor::square, |y: &Tensor| y.sin() * -1e7, |y: &Tensor| (-y).sqrt()] {
        assert_fails(run(f), &["10000 steps do not reach"]);
    }
    assert_fails(run(|y| y.unsqueeze(0)), &["the slope of f64[] is f64[1]"]);
}
