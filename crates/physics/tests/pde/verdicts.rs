//! How a run ends: a right solution is usable, and a wrong one says so.

use std::f64::consts::TAU;

use tritonia::optim::{Adam, Optimiser};
use tritonia::physics::pde::{Architecture, Condition, Field, Problem, Solver, Unknown};
use tritonia::train::Ending;
use tritonia::{DType, Rng, Tensor};

use crate::{largest, line, solver};

/// The ending, the faults, and the largest size of `error`.
fn judged(mut solver: Solver, error: &str) -> (Ending, String, f64) {
    let (solution, outcome) = solver.solve().unwrap();
    let faults = solver.verdict().unwrap().faults().join("; ");
    (outcome.ending(), faults, largest(&solver, &solution, error))
}

#[track_caller]
fn assert_right(problem: &Problem, steps: u64, error: &str, bound: f64) {
    let (ending, faults, error) = judged(solver(problem, steps).unwrap(), error);
    assert!(error < bound, "the error is {error}");
    assert!(matches!(ending, Ending::Completed | Ending::Stalled), "{ending:?}: {faults}");
}

/// The run is off by more than `least`, and says so. Gives the faults.
#[track_caller]
fn assert_wrong(solver: Solver, error: &str, least: f64) -> String {
    let (ending, faults, error) = judged(solver, error);
    assert!(error > least && ending == Ending::Unconverged, "{ending:?} with the error {error}");
    faults
}

#[track_caller]
fn assert_unconverged(solver: Solver, words: &str) {
    let (ending, faults, _) = judged(solver, "0");
    assert!(ending == Ending::Unconverged && faults.contains(words), "{ending:?}: {faults}");
}

fn on(part: &str, equation: &str) -> Condition {
    crate::on(part, equation).points(40)
}

/// The problem with these conditions on the two ends of x.
fn between(problem: Problem, left: &str, right: &str) -> Problem {
    problem.condition(on("x_min", left)).condition(on("x_max", right))
}

fn spring(end: f64) -> Problem {
    let start = Condition::at(Tensor::matrix(&[[0.0]])).equation("y = 1").equation("y_t = 0");
    Problem::new().variable("t", -end, end).field("y").equation("y_tt + 3*y = 0").condition(start)
}

#[test]
fn an_oscillator_that_dies_away_is_unconverged() {
    let exact = "y - cos(sqrt(3)*t)";
    assert_right(&spring(3.0), 300, exact, 1e-3);
    let faults = assert_wrong(solver(&spring(250.0), 300).unwrap(), exact, 0.5);
    assert!(faults.contains("`y_tt + 3*y = 0`"), "{faults}");
}

#[test]
fn the_estimate_of_a_run_with_stages_is_near_its_error() {
    let edges = Condition::on(["x_min", "x_max", "y_min", "y_max"]).points(40);
    let plate = line().variable("y", 0.0, 1.0).field("u").equation("u_xx + u_yy = 0");
    let plate = plate.condition(edges.equation("u = exp(2*x)*cos(2*y)"));
    let front = line().variable("t", 0.0, 1.0).field("u").define("f", "1/(1 + exp(x - 5*t))^2");
    let front = front.equation("u_t = u_xx + 6*u*(1 - u)").condition(on("t_min", "u = f"));
    let front = between(front, "u = f", "u = f");
    for (problem, exact) in
        [(plate, "exp(2*x)*cos(2*y)"), (front, "f"), (spring(3.0), "cos(sqrt(3)*t)")]
    {
        crate::adaptive::assert_solves(solver(&problem, 400).unwrap(), exact, 1e-2);
    }
}

#[test]
fn neither_weights_nor_units_hide_a_fault() {
    let decay = |factor: f64| line().field("u").equation(format!("{factor:e}*(u_x + 2*u)"));
    for factor in [1e-12, 1e12] {
        let start = on("x_min", "u = 4");
        assert_right(&decay(factor).condition(start.clone()), 150, "u - 4*exp(-2*x)", 1e-3);
        let ignored = decay(factor).condition(start.weight(0.0));
        assert_unconverged(solver(&ignored, 50).unwrap(), "`u = 4`");
    }
    // The ends are 1 K apart, of which half is missed.
    let warm = line().field(Field::new("T").offset(300.0)).equation("T_x = 0");
    let warm = between(warm, "T = 300", "T = 301");
    assert_unconverged(solver(&warm, 100).unwrap(), "is not met");
}

#[test]
fn an_equation_met_only_at_the_points_of_training_is_unconverged() {
    let waves = line().field("u").equation("u = sin(40*x)");
    let mut few = solver(&waves, 300).unwrap().points(5).resample_every(0);
    let (_, outcome) = few.solve().unwrap();
    assert!(outcome.history().last("loss").unwrap() < 1e-10);
    assert_eq!(outcome.ending(), Ending::Unconverged);
}

#[test]
fn an_equation_of_one_term_and_a_field_of_zero_can_be_met() {
    let ends = |problem, right| between(problem, "u = 0", right);
    let straight = line().field("u").equation("u_xx = 0");
    assert_right(&ends(straight.clone(), "u = 2"), 100, "u - 2*x", 1e-3);
    assert_unconverged(solver(&ends(straight, "u = 0"), 100).unwrap(), "trivial");
    let still = line().field("u").field("v").equation("u_xx = v").equation("v_x = -v");
    let still = ends(still.condition(on("x_min", "v = 0")), "u = 1");
    assert_right(&still, 150, "abs(u - x) + abs(v)", 1e-3);
}

#[test]
fn a_field_far_below_its_scale_does_not_pass_for_zero() {
    let faint = line().field("u").equation("u_x = 1e-9*cos(30*x)").condition(on("x_min", "u = 0"));
    assert_unconverged(solver(&faint, 60).unwrap(), "is not met");
}

#[test]
fn growth_from_a_small_start_that_is_missed_is_unconverged() {
    let logistic = line().field("u").equation("u_x = 30*u*(1 - u)");
    let logistic = logistic.condition(on("x_min", "u = 1e-5"));
    assert_wrong(solver(&logistic, 100).unwrap(), "u - 1/(1 + (1e5 - 1)*exp(-30*x))", 0.1);
}

#[test]
fn a_small_residual_that_resonance_amplifies_is_unconverged() {
    let driven = |k: f64| {
        let problem = line().constant("k", k).field("u").equation("u_xx + k^2*u = 1");
        between(problem, "u = 0", "u = 0")
    };
    let exact = "u*k^2/(1 - 1/cos(k/2)) - (cos(k/2) - cos(k*(x - 0.5)))/(cos(k/2) - 1)";
    assert_right(&driven(3.0), 300, exact, 1e-3);
    assert_wrong(solver(&driven(std::f64::consts::PI - 1e-4), 300).unwrap(), exact, 0.1);
}

#[test]
fn a_free_oscillation_that_is_lost_beside_its_forcing_is_unconverged() {
    let pulled = |start: &str| {
        let problem = line().field("u").equation("u_xx + 1e6*u = 1e6*x");
        problem.condition(on("x_min", start).equation("u_x = 1"))
    };
    assert_unconverged(solver(&pulled("u = 0.2"), 400).unwrap(), "the estimated error, 2.");
    assert_right(&pulled("u = 0"), 400, "u - x", 1e-3);
}

#[test]
fn a_power_that_is_missed_is_unconverged() {
    let power = Problem::new().variable("x", 0.01, 10.0).field("u").equation("x*u_x = 2*u");
    let power = power.condition(on("x_min", "u = 1e-4"));
    let faults = assert_wrong(solver(&power, 600).unwrap(), "u - x^2", 10.0);
    assert!(faults.contains("the estimated error"), "{faults}");
}

#[test]
fn heat_that_leaks_slowly_from_an_insulated_rod_is_unconverged() {
    let rod = |end: f64| {
        let problem = line().variable("t", 0.0, end).field("u").equation("u_t = u_xx");
        let ends = Condition::on(["x_min", "x_max"]).equation("u_x = 0").points(40);
        problem.condition(on("t_min", "u = x^2*(3 - 2*x)")).condition(ends)
    };
    let late = "(u - 0.5)*(t > 0.7)";
    assert_right(&rod(1.0), 500, late, 1e-2);
    assert_wrong(solver(&rod(1e4), 1500).unwrap().points(600), late, 0.05);
}

#[test]
fn a_field_that_is_fixed_only_up_to_a_constant_is_unconverged() {
    let free = line().field("u").equation("u_xx = -pi^2*cos(pi*x)");
    let free = between(free, "u_n = 0", "u_n = 0");
    assert_unconverged(solver(&free, 200).unwrap(), "too few conditions");
    assert_right(&free.equation("integral(u) = 0"), 200, "u - cos(pi*x)", 1e-2);
}

#[test]
fn conditions_that_disagree_in_a_corner_can_be_met() {
    // Only the corner at the origin is singular.
    let square = line().variable("y", 0.0, 1.0).define("angle", "atan2(y, x)");
    let edges = Condition::on(["x_min", "x_max", "y_min", "y_max"]).equation("u = angle");
    let problem = square.field("u").equation("u_xx + u_yy = 0").condition(edges);
    let solver = Solver::new(&problem, &Architecture::automatic()).unwrap().tolerance(1e-3);
    let (ending, faults, error) = judged(solver, "(u - angle)*(x + y > 0.2)");
    assert!(error < 3e-3 && ending == Ending::Completed, "{faults}, with the error {error}");
}

#[test]
fn a_problem_with_many_solutions_is_unconverged() {
    let string = line().variable("t", 0.0, 0.5).field("u").equation("u_tt = u_xx");
    let string = string.condition(on("t_min", "u = x*(1 - x)"));
    let string = between(string, "u = 0", "u = 0");
    assert_unconverged(solver(&string, 20).unwrap(), "by t need 2");

    let modes = line().unknown(Unknown::new("k", 8.0)).field("u").equation("u_xx + k*u = 0");
    let modes = between(modes, "u = 0", "u = 0");
    assert_unconverged(solver(&modes, 50).unwrap(), "whatever `k` is");
    assert_right(&modes.condition(on("x_min", "u_x = 1")), 200, "k - pi^2", 1e-2);
}

#[test]
fn noise_in_measurements_is_no_fault_but_missing_them_is() {
    let rng = &mut Rng::new(0);
    for count in [10, 200] {
        let x = rng.uniform([count, 1], 0.0, 1.0, DType::F64);
        let noisy = (&x * TAU).sin() + rng.normal([count, 1], DType::F64) * 0.1;
        let data = Condition::measured("u", x, noisy);
        let swing = line().field("u").equation("u_xx + 4*pi^2*u = 0");
        assert_right(&swing.condition(data.clone().weight(0.1)), 300, "u - sin(2*pi*x)", 0.15);
        let level = line().field("u").equation("u_x = 0").condition(data.weight(1e-6));
        assert_unconverged(solver(&level, 100).unwrap(), "condition_1");
    }
}

#[test]
fn a_rate_far_too_high_diverges() {
    let decay = line().field("u").equation("u_x = -u^3").condition(on("x_min", "u = 1"));
    let solver = solver(&decay, 0).unwrap().stage(Optimiser::new(Adam::new(), 1e3), 10);
    assert_eq!(judged(solver, "0").0, Ending::Diverged);
}
