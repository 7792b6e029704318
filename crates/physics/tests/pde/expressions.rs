//! The language of equations, against closed forms.

use std::f64::consts::{E, PI};

use tritonia::physics::pde::{Field, Problem, Solution};
use tritonia::{Program, Tensor, grad};

use crate::{assert_close, solver, values};

/// An untrained solution whose field `u` has this form in x and t.
fn with_form(form: &str) -> Solution {
    let problem = Problem::new()
        .variable("x", -1.0, 1.0)
        .variable("t", 0.0, 1.0)
        .constant("k", 3.0)
        .define("flux", "-conductivity*u_x")
        .define("conductivity", "k + x^2")
        .field(Field::new("u").form(form))
        .field("v")
        .equation("v = u");
    solver(&problem, 0).unwrap().untrained().unwrap()
}

#[test]
fn arithmetic_reads_as_in_mathematics() {
    let cases = [
        ("1 + 2*3 - 4/8/2", 6.75),
        ("-2^2 + 2^3^2 + 2**-1", 508.5),
        ("1 - -1 - (2 - 3)", 3.0),
        ("1.5e1 + .5 + 2.D-1 + 1E+1", 25.7),
        ("2 \u{b7} \u{3c0} \u{2212} 1\n\t\u{d7} 1", 2.0 * PI - 1.0),
        ("(1 < 2) + (2 <= 1) + (1 > 0 and 0 > 1) + (1 >= 1 or 0 > 1)", 2.0),
        ("if(1 > 2, 5, 7) + min(1, 2) + max(1, 2)", 10.0),
        ("asin(0.5) + acos(0.5) + atan2(1, -1)", 1.25 * PI),
        ("erf(0.3) + erfc(0.3) + ln(exp(2)) + log10(100)", 5.0),
        ("sech(1) + sech(-800)", 2.0 / (E + 1.0 / E)),
    ];
    for (text, expected) in cases {
        assert_close(&[Problem::new().number(text).unwrap()], &[expected], 1e-14);
    }
    let long_sum = vec!["1"; 2000].join(" + ");
    assert_eq!(Problem::new().number(long_sum).unwrap(), 2000.0);
}

#[test]
fn derivatives_of_any_order_and_at_other_points() {
    let solution = with_form("sin(2*x)*exp(-t) + x^3*t^2");
    let (x, t) = (-0.3f64, 0.7f64);
    let (sine, cosine, decay) = ((2.0 * x).sin(), (2.0 * x).cos(), (-t).exp());
    let (u_x, u_xx) =
        (2.0 * cosine * decay + 3.0 * x * x * t * t, -4.0 * sine * decay + 6.0 * x * t * t);
    let cases = [
        ("u_x", u_x),
        ("u_txx", 4.0 * sine * decay + 12.0 * x * t),
        ("u_x_x_t - diff(u, t, x, x)", 0.0),
        ("u_xxxxxxtt", -64.0 * sine * decay),
        ("flux_x", -2.0 * x * u_x - (3.0 + x * x) * u_xx),
        ("diff(x*u, x) = u", x * u_x),
        ("u(-x, 0)", -sine),
        ("diff(u(2*x, t), x) - 2*u_x(2*x, t)", 0.0),
        ("u_x(t, t)", 2.0 * (2.0 * t).cos() * decay + 3.0 * t.powi(4)),
        ("diff(k, x) + diff(x^k, x)", 3.0 * x * x),
    ];
    for (text, expected) in cases {
        assert_close(&values(&solution, text, &Tensor::matrix(&[[x, t]])), &[expected], 1e-13);
    }
}

#[test]
fn long_names_are_not_read_as_short_ones() {
    let problem = Problem::new()
        .variable("t", 0.0, 1.0)
        .variable("theta", 0.0, 1.0)
        .field(Field::new("T_wall").form("t^2*theta^3"))
        .field("T")
        .equation("T = T_wall");
    let solution = solver(&problem, 0).unwrap().untrained().unwrap();
    let found = solution.evaluate(
        ["T_wall_theta", "T_wall_ttheta", "T_wall_theta_t_t"],
        &Tensor::matrix(&[[0.5, 1.0]]),
    );
    assert_close(&found.unwrap().to_vec().unwrap(), &[0.75, 3.0, 6.0], 1e-14);
}

#[test]
fn the_network_agrees_with_finite_differences_to_fourth_order() {
    let (solution, h) = (with_form("t*(N(x, t) - N(-x, t))"), 1e-5);
    let mut name = String::from("u_");
    for (variable, [dx, dt]) in [('x', [h, 0.0]), ('t', [0.0, h]), ('x', [h, 0.0]), ('x', [h, 0.0])]
    {
        let around = Tensor::matrix(&[[0.3 + dx, 0.6 + dt], [0.3 - dx, 0.6 - dt]]);
        let around = values(&solution, name.trim_end_matches('_'), &around);
        name.push(variable);
        let found = values(&solution, &name, &Tensor::matrix(&[[0.3, 0.6]]));
        assert_close(&found, &[(around[0] - around[1]) / (2.0 * h)], 1e-7);
    }
}

#[test]
fn singular_points_have_the_usual_slopes() {
    let (solution, origin) = (with_form("N"), Tensor::matrix(&[[0.0, 0.0]]));
    let cases = [
        ("diff(abs(x), x)", 0.0),
        ("diff(softplus(x), x)", 0.5),
        ("diff(softplus(x), x, x)", 0.25),
        ("diff(sech(x), x, x)", -1.0),
        ("diff(x^2 + t^2, x, x)", 2.0),
        ("diff(x + sqrt(t), x)", 1.0),
        ("diff(if(x^2 + t^2 > 0, sqrt(x^2 + t^2), 0), x)", 0.0),
    ];
    for (text, expected) in cases {
        assert_close(&values(&solution, text, &origin), &[expected], 1e-14);
    }
}

#[test]
fn a_branch_that_is_not_taken_spoils_no_derivative() {
    let solution = with_form("x + if(t > 0, sqrt(t)*erfc(x/sqrt(t))*N + if(x > 0, log(x), 0), 0)");
    let points = Tensor::matrix(&[[0.0, 0.0], [0.5, 0.0], [-0.5, 0.0]]);
    assert_eq!(values(&solution, "u_x + u_t + u_xx + u_xt", &points), [1.0; 3]);
    let u = |points: &Tensor| {
        Ok(solution.program().run(std::slice::from_ref(points))?[0].at(1, 0).sum())
    };
    assert_eq!(grad(&points, u).unwrap().to_vec::<f64>().unwrap(), [1.0, 0.0].repeat(3));
    let second = grad(&points, |points| Ok(grad(points, u)?.square().sum())).unwrap();
    assert_eq!(second.to_vec::<f64>().unwrap(), [0.0; 6]);
}

#[test]
fn a_saved_or_exported_derivative_runs_on_new_points() {
    let (solution, folder) =
        (with_form("x^2*N + if(t > 0, sqrt(t), 0)"), tempfile::tempdir().unwrap());
    let (ours, onnx) = (folder.path().join("u.safetensors"), folder.path().join("flux.onnx"));
    solution.program().save(&ours).unwrap();
    let loaded = Solution::from_program(Program::load(&ours).unwrap()).unwrap();
    loaded.program_of(["flux"]).unwrap().save(&onnx).unwrap();
    let points = Tensor::matrix(&[[0.1, 0.0], [-0.7, 0.4], [0.9, 1.0]]);
    let exported = Program::load(&onnx).unwrap().run(std::slice::from_ref(&points)).unwrap();
    assert_close(
        &exported[0].to_vec().unwrap(),
        &values(&solution, "-(3 + x^2)*u_x", &points),
        1e-12,
    );
}
