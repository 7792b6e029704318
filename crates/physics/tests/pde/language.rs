//! Integrals, complex numbers, vectors and tables, against closed forms.

use std::f64::consts::PI;

use tritonia::physics::pde::{Architecture, Field, Problem, Shape, Solution, Solver, Table};
use tritonia::{Rng, Tensor};

use crate::adaptive::{assert_solves, automatic};
use crate::{assert_close, line, on, values};

/// For expressions that use no field.
fn untrained(problem: Problem) -> Solution {
    automatic(&problem.field("u").equation("u = 1")).untrained().unwrap()
}

fn plane() -> Problem {
    Problem::new().variable("x", -1.0, 2.0).variable("y", -1.0, 1.0)
}

fn refusal(problem: &Problem) -> String {
    Solver::new(problem, &Architecture::automatic()).err().unwrap().to_string()
}

#[test]
fn integrals_are_over_the_domain_or_a_part_of_its_boundary() {
    let holed = || plane().without(Shape::ball("hole", [0.2, 0.1], 0.5));
    let wedge = || plane().with(Shape::polygon("edge", [[0.0, 0.0], [2.0, 0.0], [0.0, 1.0]]));
    let cases = [
        (plane(), "integral(x^2*cos(y))", 6.0 * 1f64.sin(), 1e-12),
        (plane(), "integral(x*y, x)", 1.5 * 0.25, 1e-12),
        (plane(), "diff(integral(x*y^2, x), y)", 0.75, 1e-12),
        (plane(), "integral(x*y^2*n_x, x_min)", 2.0 / 3.0, 1e-12),
        (plane().variable("t", 0.0, 4.0), "integral(t)", 6.0 * 0.25, 1e-12),
        (plane().variable("t", 0.0, 4.0), "integral(t, y_max)", 3.0 * 0.25, 1e-12),
        (holed(), "integral(1)", 6.0 - PI / 4.0, 1e-3),
        (holed(), "integral(dot(vector(x, y), n), hole)", -PI / 2.0, 1e-12),
        (wedge(), "integral(x)", 2.0 / 3.0, 1e-3),
        (wedge(), "integral(1, edge)", 3.0 + 5f64.sqrt(), 1e-12),
    ];
    for (problem, expression, expected, tolerance) in cases {
        let solution = untrained(problem);
        let point = Tensor::full([1, solution.variables().count()], 0.25, tritonia::DType::F64);
        let found = values(&solution, expression, &point)[0];
        assert!((found - expected).abs() < tolerance, "{expression} is {found}, not {expected}");
    }
    assert!(refusal(&holed().field("u").equation("integral(u, x) = u")).contains("all of x, y"));
    assert!(refusal(&holed().field("u").equation("integral(u, hol) = u")).contains("`hole`"));
}

#[test]
fn an_equation_may_hold_an_integral_of_its_field() {
    let problem = line()
        .field("u")
        .equation("u_x + integral(u^2) = 2*x + 1/5")
        .condition(on("x_min", "u = 0"));
    assert_solves(automatic(&problem), "x^2", 1e-8);
}

#[test]
fn complex_arithmetic_and_vector_calculus_keep_their_identities() {
    let solution = untrained(plane().define("z", "x + i*y").define("F", "vector(x*y, sin(x))"));
    let points = Rng::new(0).uniform([20, 2], 0.1, 0.9, tritonia::DType::F64);
    for identity in [
        "exp(i*x) = cos(x) + i*sin(x)",
        "sin(z)^2 + cos(z)^2 = 1",
        "tanh(z) = (exp(2*z) - 1)/(exp(2*z) + 1)",
        "tan(i*z) = i*sinh(z)*sech(z)",
        "sqrt(z)^2*z^-1 = exp(log(z))/z",
        "abs(z)^2 = z*conj(z)",
        "z = abs(z)*exp(i*arg(z))",
        "diff(z^3, y) = 3*i*z^2",
        "if(x > 0.5, z, 1) = complex(if(x > 0.5, re(z), 1), (x > 0.5)*im(z))",
        "laplacian(z^2.5) = 0",
        "div(F) = y",
        "div(grad(F)) = vector(0, -sin(x))",
        "dot(grad(F), F) = vector(x*y^2 + x*sin(x), x*y*cos(x))",
        "laplacian(x^2*y^2, x) = 2*y^2",
    ] {
        let residuals = values(&solution, identity, &points);
        assert!(residuals.iter().all(|own| own.abs() < 1e-12), "{identity}: {residuals:?}");
    }
    assert_eq!(solution.columns_of(["z", "F"]).unwrap(), ["z_re", "z_im", "F_1", "F_2"]);
    for (equation, words) in [
        ("i*u_x = u", "complex = true"),
        ("grad(u)*grad(u) = 1", "dot(a, b)"),
        ("grad(u) = 1", "adds a number to a vector"),
        ("div(u) = 1", "takes a vector"),
        ("max(i, u) = 1", "takes real numbers"),
    ] {
        let message = refusal(&plane().field("u").equation(equation));
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_name_of_the_user_hides_an_operator() {
    let solution = untrained(
        line().constant("i", 3.0).constant("re", 2.0).define("div", "x^2").constant("n", 5.0),
    );
    assert_close(
        &values(&solution, "i*re*n + div(0.5) + div_x", &Tensor::matrix(&[[1.0]])),
        &[32.25],
        1e-15,
    );
}

#[test]
fn a_complex_field_is_solved_with_or_without_a_form() {
    let wave = |field: Field| {
        line()
            .field(field.complex(true))
            .equation("w_xx + 25*w = 0")
            .condition(on("x_max", "w_n = 5*i*w"))
    };
    for problem in [
        wave(Field::new("w")).condition(on("x_min", "w = 2*i")),
        wave(Field::new("w").form("2*i + x*N")),
    ] {
        let (solver, solution) = assert_solves(automatic(&problem), "-2*sin(5*x)", 1e-6);
        assert!(crate::largest(&solver, &solution, "w = 2*i*exp(5*i*x)") < 1e-5);
    }
}

#[test]
fn a_table_is_exact_for_cubics_on_any_grid() {
    let (rng, cubic) =
        (&mut Rng::new(1), |x: f64, y: f64| (x.powi(3) - x) * (1.0 + y * y * (2.0 - y)));
    for counts in [[4, 4], [5, 9], [16, 7]] {
        let [xs, ys] = counts.map(|count| {
            Vec::from_iter((0..count).map(|n| if n < 2 { f64::from(n) } else { rng.fraction() }))
        });
        let rows = Vec::from_iter(ys.iter().flat_map(|&y| xs.iter().map(move |&x| [x, y])));
        let given = Tensor::vector(&Vec::from_iter(rows.iter().map(|own| cubic(own[0], own[1]))));
        let table = Table::new(["x", "y"], &Tensor::matrix(&rows), &given).unwrap();
        let (solution, points) = (
            untrained(plane().table("k", table)),
            rng.uniform([50, 2], 0.0, 1.0, tritonia::DType::F64),
        );
        for identity in
            ["k = (x^3 - x)*(1 + y^2*(2 - y))", "k_xy = (3*x^2 - 1)*(4*y - 3*y^2)", "k(1.5, 0) = 1"]
        {
            assert_close(&values(&solution, identity, &points), &[0.0; 50], 1e-6);
        }
    }
    let table = |rows: &[[f64; 2]]| {
        Table::new(["x", "y"], &Tensor::matrix(rows), &Tensor::vector(&vec![1.0; rows.len()]))
    };
    assert!(
        table(&[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]).unwrap_err().to_string().contains("no grid")
    );
}

#[test]
fn a_table_of_a_field_is_solved_with_and_must_cover_it() {
    let problem = |hottest: f64| {
        let temperatures = Tensor::matrix(&[[300.0], [hottest]]);
        let table = Table::new(["T"], &temperatures, &(&temperatures * 0.01)).unwrap().linear(true);
        let wall = line().table("k", table).field("T").equation("div(k*grad(T)) = 0");
        wall.condition(on("x_min", "T = 300")).condition(on("x_max", "T = 500"))
    };
    assert_solves(automatic(&problem(500.0)), "sqrt(9e4 + 16e4*x)", 1e-6);
    let mut short = automatic(&problem(400.0));
    short.solve().unwrap();
    assert!(short.verdict().unwrap().faults()[0].contains("the table `k` has T from 300 to 400"));
}
