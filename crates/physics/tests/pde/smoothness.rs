//! Derivatives that no sample point would see are refused, and their smooth neighbours are not.

use std::f64::consts::TAU;

use tritonia::nn::{Activation, Linear, Sequential};
use tritonia::optim::QuasiNewton;
use tritonia::physics::pde::{Architecture, Field, Problem, Shape, Solver};
use tritonia::train::Ending;

use crate::{largest, line, on, solver};

/// Empty if the problem is accepted for stages.
fn refusal(problem: &Problem, architecture: Architecture) -> String {
    let solver =
        Solver::new(problem, &architecture).map(|own| own.points(20).stage(QuasiNewton::bfgs(), 1));
    solver.and_then(|own| own.untrained()).err().map(|error| error.to_string()).unwrap_or_default()
}

fn plain_refusal(problem: &Problem) -> String {
    refusal(problem, Architecture::dense([6]))
}

fn plate(conductivity: &str) -> Problem {
    Problem::new().variable("x", 0.0, 2.0).variable("y", 0.0, 1.0).define("k", conductivity)
}

fn conduction(conductivity: &str) -> Problem {
    plate(conductivity).field("T").equation("diff(k*T_x, x) + diff(k*T_y, y) = 0")
}

#[test]
fn a_derivative_of_a_jump_is_refused_however_it_is_written() {
    let cases = [
        ("if(x < 0.7, 3, 40)", "x = 0.7,"),
        ("3 + (y >= 0.25)", "y = 0.25"),
        ("2 + sign(x - 1.5)", "x = 1.5,"),
        ("1 + floor(x + 0.5)", ".5,"),
        ("2 + (x - 1)/abs(x - 1)", "x = 1,"),
        ("if((x - 1)^2 + (y - 0.5)^2 < 0.01, 5, 1)", "x = "),
        ("if(abs(x - 1) < 0.004, 0.01, 1)", "x = "),
        ("if(T > T(1, 0.5), 2, 1)", "x = "),
        ("2 + tanh(1e6*(x - 0.3))", "x = 0.3,"),
        ("1 + 1/(1 + exp(-2e4*(x - 1.99)))", "x = 1.99,"),
    ];
    for (conductivity, place) in cases {
        let message = plain_refusal(&conduction(conductivity));
        let is_placed = message.contains("jumps near") && message.contains(place);
        assert!(is_placed, "{conductivity}: {message}");
    }
    let kinked = plate("1").field(Field::new("T").form("abs(x - 1) + y*N")).equation("T_y = T_xx");
    let flux = plate("if(x < 1, 1, 2)").field("T").define("q", "-k*T_x").equation("q_x = T_y");
    let known = plate("max(x, 1)").field("T").equation("T = k_xx");
    for problem in [kinked, flux, known] {
        assert!(plain_refusal(&problem).contains("jumps near x = 1,"));
    }
}

#[test]
fn kinks_and_jumps_that_no_derivative_crosses_are_accepted() {
    let layered = || plate("if(x < 1, 1, 2)").field("T");
    let problems = [
        conduction("1 + abs(x - 1)"),
        conduction("if(x < 1, 1, x^2)"),
        conduction("1 + max(T, 0)"),
        conduction("if(x < 5, 1, 2)"),
        conduction("2 + tanh(50*(x - 1))"),
        conduction("if(x < 0.5, 1, 2)").with(Shape::cuboid("part", [1.0, 0.0], [2.0, 1.0])),
        layered().equation("diff(k*T_y, y) = T_x"),
        layered().equation("T_xx + T_yy = k"),
        plate("if(y > 0, erf((x - 1)/sqrt(1e-3*y)), 0)").field("T").equation("T = k_x"),
    ];
    for (number, problem) in problems.iter().enumerate() {
        assert_eq!(plain_refusal(problem), "", "problem {number}");
    }
}

#[test]
fn two_materials_are_solved_with_the_flux_as_a_field() {
    let wall = line()
        .field("T")
        .field("q")
        .equation("q = -if(x < 0.5, 1, 3)*T_x")
        .equation("q_x = 0")
        .condition(on("x_min", "T = 0"))
        .condition(on("x_max", "T = 1"));
    let mut solver = solver(&wall, 400).unwrap();
    let (solution, outcome) = solver.solve().unwrap();
    assert!(largest(&solver, &solution, "T - min(1.5*x, 0.5 + 0.5*x)") < 2e-2);
    assert_eq!(outcome.ending(), Ending::Completed, "{:?}", solver.verdict());
}

#[test]
fn an_activation_needs_as_many_derivatives_as_the_equations_take() {
    let cases = [
        (Activation::Relu, 1),
        (Activation::LeakyRelu(0.1), 1),
        (Activation::Selu, 1),
        (Activation::HardTanh(-0.1, 0.1), 1),
        (Activation::Elu(1.0), 2),
        (Activation::Softsign, 2),
        (Activation::Gelu, 3),
    ];
    for (activation, highest) in cases {
        for (order, equation) in [(1, "T_x = 1"), (2, "T_xy = 1"), (3, "diff(k*T_xx, y) = 1")] {
            let problem = plate("1 + y").field("T").equation(equation);
            let own = Sequential::blueprint().then(Linear::blueprint(12)).then(activation);
            for network in
                [Architecture::dense([6]).activation(activation), Architecture::layers(own)]
            {
                let is_refused = refusal(&problem, network).contains("too rough");
                assert_eq!(is_refused, order > highest, "{activation:?}: {equation}");
            }
        }
    }
}

#[test]
fn a_declared_period_cannot_be_broken() {
    let cases = [
        ("x + t*N", "u_t = u_x", "`u` differs"),
        ("sin(x/4) + t*N", "u_t = u_x", "`u` differs"),
        ("N(x/2, t)", "u_t = u_x", "`u` differs"),
        ("x*(2*pi - x) + t*N", "u_t = u_xx", "`u_x` differs"),
        ("N", "u_t = diff((1 + x)*u_x, x)", "where the period closes"),
        ("x*(2*pi - x) + t*N", "u_t = u_x", ""),
        ("sin(x) + t*(N(x, t) - N(-x, t))", "u_t = diff((2 + cos(x))*u_x, x)", ""),
    ];
    for (form, equation, words) in cases {
        let ring = Problem::new().periodic_variable("x", 0.0, TAU).variable("t", 0.0, 1.0);
        let message = plain_refusal(&ring.field(Field::new("u").form(form)).equation(equation));
        assert!(
            message.contains(words) && message.is_empty() == words.is_empty(),
            "{form}: {message}"
        );
    }
}
