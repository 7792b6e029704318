//! The quasi-Newton methods on vectors, against closed forms and their formulas done naively.

use tritonia::optim::{QuasiNewton, Stall};
use tritonia::{Error, Result, with_threads};

use crate::checks::plain::{dot, times};
use crate::support::assert_fails;

pub fn methods() -> [QuasiNewton; 3] {
    [QuasiNewton::lbfgs(10), QuasiNewton::bfgs(), QuasiNewton::broyden()]
}

type Objective = fn(&[f64], &mut [f64]) -> Result<f64>;

fn rosenbrock(x: &[f64], gradient: &mut [f64]) -> Result<f64> {
    let mut loss = 0.0;
    for at in 0..x.len() - 1 {
        let (valley, offset) = (x[at + 1] - x[at] * x[at], x[at] - 1.0);
        loss += 100.0 * valley * valley + offset * offset;
        gradient[at] += 2.0 * offset - 400.0 * x[at] * valley;
        gradient[at + 1] += 200.0 * valley;
    }
    Ok(loss)
}

fn gradient_at(x: &[f64]) -> (f64, Vec<f64>) {
    let mut gradient = vec![0.0; x.len()];
    (rosenbrock(x, &mut gradient).unwrap(), gradient)
}

fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// Steps until it stalls, and checks that the loss never rises.
fn minimise(
    method: &mut QuasiNewton,
    x: &mut [f64],
    mut objective: impl FnMut(&[f64], &mut [f64]) -> Result<f64>,
) -> Stall {
    let mut last = f64::INFINITY;
    for _ in 0..3000 {
        let loss = method.step(x, &mut objective).unwrap();
        assert!(loss <= last && loss == objective(x, &mut vec![0.0; x.len()]).unwrap());
        last = loss;
        if let Some(stall) = method.stall() {
            return stall;
        }
    }
    panic!("{method:?} is still at {last}");
}

type Matrix = Vec<Vec<f64>>;

fn identity(size: usize, scale: f64) -> Matrix {
    (0..size).map(|i| (0..size).map(|j| scale * f64::from(i == j)).collect()).collect()
}

/// The update as its paper prints it. Without `b`, it is BFGS.
fn update(matrix: &mut Matrix, s: &[f64], y: &[f64], b: Option<f64>) {
    let z = times(matrix, y);
    let (ys, yz) = (dot(y, s), dot(y, &z));
    let (phi, tau) = b.map_or((1.0, 1.0), |b| {
        let a = f64::max(b * yz / ys - 1.0, 1e-14);
        let rho = f64::min(1.0, yz / ys * (1.0 - (a / (1.0 + a)).sqrt()));
        let theta = ((1.0 - b) / b).clamp((rho - 1.0) / a, 1.0 / rho);
        let (sigma, m) = (1.0 + a * theta, f64::min(1.0, 1.0 / b));
        let q = sigma.abs().powf(-1.0 / (s.len() - 1) as f64);
        let tau = if theta > 0.0 { m * f64::min(q, 1.0 / theta) } else { f64::min(m * q, sigma) };
        ((1.0 - theta) / sigma, tau)
    });
    let v = |i: usize| s[i] / ys - z[i] / yz;
    for (i, row) in matrix.iter_mut().enumerate() {
        for (j, h) in row.iter_mut().enumerate() {
            *h = (*h - z[i] * z[j] / yz + phi * yz * v(i) * v(j)) / tau + s[i] * s[j] / ys;
        }
    }
    let miss = minus(&times(matrix, y), s);
    assert!(dot(&miss, &miss) < 1e-16 * dot(s, s), "the secant condition fails");
}

#[test]
fn steps_follow_the_full_matrix_and_meet_the_wolfe_conditions() -> Result<()> {
    for (kind, mut method) in ["lbfgs", "bfgs", "broyden"].into_iter().zip(methods()) {
        let mut x: Vec<_> = (0..11).map(|at| f64::from(at).sin()).collect();
        let (mut matrix, mut pairs) = (identity(11, 1.0), Vec::new());
        for step in 0..25 {
            if step == 12 {
                method.objective_changed();
            }
            let (start, (loss, g)) = (x.clone(), gradient_at(&x));
            method.step(&mut x, rosenbrock)?;
            let (s, (new_loss, new_g)) = (minus(&x, &start), gradient_at(&x));
            assert!(new_loss <= loss + 1e-4 * dot(&s, &g));
            assert!(dot(&s, &new_g).abs() <= -0.9 * dot(&s, &g));

            let ascent = times(&matrix, &g);
            let length = -dot(&s, &g) / dot(&ascent, &g);
            let miss: Vec<_> = s.iter().zip(&ascent).map(|(s, up)| s + length * up).collect();
            assert!(dot(&miss, &miss) < 1e-14 * dot(&s, &s), "{kind}, step {step}");

            let y = minus(&new_g, &g);
            if kind == "lbfgs" {
                matrix = identity(11, dot(&y, &s) / dot(&y, &y));
                pairs.push((s, y));
                let recent = &pairs[pairs.len().saturating_sub(10)..];
                recent.iter().for_each(|(s, y)| update(&mut matrix, s, y, None));
            } else {
                let b = -length * dot(&s, &g) / dot(&y, &s);
                update(&mut matrix, &s, &y, (kind == "broyden").then_some(b));
            }
        }
    }
    Ok(())
}

#[test]
fn rosenbrock_is_solved_to_rounding_in_few_evaluations() -> Result<()> {
    for mut method in methods() {
        let mut x = [-1.2, 1.0];
        while method.step(&mut x, rosenbrock)? > 1e-14 {
            assert!(method.evaluations() < 70, "{method:?}");
        }
        minimise(&mut method, &mut x, rosenbrock);
        assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-13), "{method:?}: {x:?}");
    }
    Ok(())
}

#[test]
fn quadratics_of_any_size_and_scale_are_solved() {
    for (size, scale) in [(1, 1.0), (2, 1e-24), (9, 1e12), (30, 1.0)] {
        for mut method in methods() {
            let mut x = vec![0.0; size];
            minimise(&mut method, &mut x, |x, gradient| {
                let offset: Vec<_> = x.iter().map(|x| x - 3.0).collect();
                for (at, slope) in gradient.iter_mut().enumerate() {
                    *slope = scale * (1 + at * at) as f64 * offset[at];
                }
                Ok(dot(gradient, &offset) / 2.0)
            });
            assert!(x.iter().all(|x| (x - 3.0).abs() < 1e-10), "{method:?} at {scale}: {x:?}");
        }
    }
}

#[test]
fn a_search_backs_off_from_nan_or_stops_with_the_reason() {
    let barrier: Objective = |x, gradient| {
        gradient[0] = 1000.0 - 1.0 / x[0];
        Ok(1000.0 * x[0] - x[0].ln())
    };
    let cliff: Objective = |x, gradient| {
        gradient[0] = 1.0;
        Ok(if x[0] < 0.5 { f64::NAN } else { x[0] })
    };
    let kink: Objective = |x, gradient| {
        gradient[0] = (x[0] - 0.3).signum();
        Ok((x[0] - 0.3).abs())
    };
    let flat: Objective = |_, _| Ok(2.0);
    for (objective, end, reason) in [
        (barrier, 1e-3, None),
        (cliff, 0.5, None),
        (kink, 0.3, Some(Stall::NoDecrease)),
        (flat, 0.75, Some(Stall::ZeroGradient)),
    ] {
        for mut method in methods() {
            let mut x = [0.75];
            let stall = minimise(&mut method, &mut x, objective);
            assert!((x[0] - end).abs() < 1e-9, "{method:?}: {x:?}");
            assert_eq!(stall, reason.unwrap_or(stall));
        }
    }
    assert_eq!(minimise(&mut QuasiNewton::bfgs(), &mut [0.5], cliff), Stall::NotFinite);
    assert_fails(QuasiNewton::bfgs().step(&mut [0.0], cliff), "the loss is NaN where");
}

#[test]
fn a_changed_objective_or_position_is_evaluated_anew() -> Result<()> {
    let bowl = |centre: f64| {
        move |x: &[f64], gradient: &mut [f64]| {
            gradient[0] = (x[0] - centre).sinh();
            Ok((x[0] - centre).cosh())
        }
    };
    for mut method in methods() {
        let mut x = [0.0];
        for centre in [4.0, -2.0] {
            method.objective_changed();
            assert_eq!(method.stall(), None);
            minimise(&mut method, &mut x, bowl(centre));
            assert!((x[0] - centre).abs() < 1e-7);
        }
        x[0] = 1.0;
        assert!(method.step(&mut x, bowl(-2.0))? < 3.0f64.cosh() && x[0] != -2.0);
    }
    // One that changes with every step needs no telling.
    let (mut method, mut x) = (QuasiNewton::lbfgs(5), [0.0]);
    for centre in [1.0, -3.0, 2.0, -5.0, 4.0] {
        let before = bowl(centre)(&x, &mut [0.0])?;
        assert!(method.step(&mut x, bowl(centre))? < before);
    }
    Ok(())
}

#[test]
fn an_error_leaves_the_position_and_the_run_goes_on() -> Result<()> {
    let (mut method, mut x) = (QuasiNewton::broyden(), [-1.2, 1.0]);
    (0..5).try_for_each(|_| method.step(&mut x, rosenbrock).map(drop))?;
    let before = x;
    assert_fails(method.step(&mut x, |_, _| Err(Error::new("no data"))), "no data");
    assert_eq!(x, before);
    minimise(&mut method, &mut x, rosenbrock);
    assert!((x[0] - 1.0).abs() < 1e-12);
    Ok(())
}

#[test]
fn threads_do_not_change_a_dense_run() {
    let run = || {
        let (mut method, mut x) = (QuasiNewton::broyden(), vec![0.5; 900]);
        (0..10).map(|_| method.step(&mut x, rosenbrock).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(with_threads(1, run), with_threads(3, run));
}

#[test]
fn sizes_that_cannot_work_are_refused() {
    let mut x = vec![0.0; QuasiNewton::DENSE_LIMIT + 1];
    assert_fails(QuasiNewton::broyden().step(&mut x, rosenbrock), "use L-BFGS");
    assert_fails(QuasiNewton::lbfgs(0).step(&mut x, rosenbrock), "a history of at least 1");
    assert!(QuasiNewton::lbfgs(3).step(&mut x, rosenbrock).is_ok());
}
