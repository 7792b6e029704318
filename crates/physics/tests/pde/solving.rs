//! Short runs, against closed forms.

use std::f64::consts::{PI, TAU};

use tritonia::optim::{Adam, Optimiser, QuasiNewton};
use tritonia::physics::pde::{
    Architecture, Cloud, Condition, Field, Problem, Shape, Solver, Unknown,
};
use tritonia::train::Ending;
use tritonia::{DType, Rng, Tensor, with_threads};

use crate::{assert_close, largest, line, on, solver, values};

fn error(mut solver: Solver, difference: &str) -> f64 {
    let (solution, _) = solver.solve().unwrap();
    largest(&solver, &solution, difference)
}

fn adam(rate: f64) -> Optimiser {
    Optimiser::new(Adam::new(), rate)
}

fn centred_line() -> Problem {
    Problem::new().variable("x", -1.0, 1.0)
}

fn plane() -> Problem {
    centred_line().variable("y", -1.0, 1.0).field("u")
}

/// A rod of this length, whose temperature starts `height` above `floor` and decays in `time`.
fn rod(length: f64, time: f64, floor: f64, height: f64) -> Problem {
    Problem::new()
        .variable("x", 0.0, length)
        .variable("t", 0.0, time)
        .constant("q", PI / 2.0 / length)
        .constant("time", time)
        .field(Field::new("T").offset(floor).scale(height))
        .equation("time*q^2*T_t = T_xx")
        .condition(Condition::on(["t_min"]).equation(format!("T = {floor} + {height}*sin(q*x)")))
        .condition(Condition::on(["x_min"]).equation(format!("T = {floor}")))
        .condition(on("x_max", "T_n = 0"))
}

#[test]
fn a_run_is_the_same_in_any_units() {
    let losses = |problem: Problem| {
        let (_, outcome) = solver(&problem, 0).unwrap().stage(adam(1e-2), 150).solve().unwrap();
        outcome.history().column("loss").unwrap().to_vec()
    };
    let (plain, si) = (losses(rod(1.0, 1.0, 0.0, 1.0)), losses(rod(2e-6, 3e4, 300.0, 50.0)));
    assert!(plain[3] < 0.1 * plain[0]);
    assert_close(&si, &plain, 1e-7);
}

#[test]
fn a_polygon_with_a_hole_and_mixed_conditions() {
    let flux = "u_n = n_x*exp(x)*sin(y) + normal_y*exp(x)*cos(y)";
    let problem = plane()
        .with(Shape::polygon("plate", [[-1.0, -1.0], [1.0, -1.0], [1.0, 0.0], [-1.0, 1.0]]))
        .without(Shape::cuboid("slot", [-0.5, -0.5], [0.0, 0.0]))
        .equation("u_xx + u_yy")
        .condition(
            Condition::on(["plate"]).only_where("y < 0").equation("u = exp(x)*sin(y)").points(60),
        )
        .condition(Condition::on(["slot", "plate.2", "plate.3"]).equation(flux).points(30));
    assert!(error(solver(&problem, 400).unwrap(), "u - exp(x)*sin(y)") < 2e-3);
}

#[test]
fn a_cloud_with_normals_reaches_through_time() {
    let circle = |count: usize, radius: &dyn Fn(f64) -> f64| {
        let point = |n: usize| {
            [(2.4 * n as f64).cos(), (2.4 * n as f64).sin()]
                .map(|x| x * radius(n as f64 / count as f64))
        };
        Tensor::matrix(&(0..count).map(point).collect::<Vec<_>>())
    };
    let rim = circle(40, &|_| 1.0);
    let cloud =
        Cloud::new(["x", "y"], circle(150, &f64::sqrt)).part("rim", rim.clone(), Some(7.0 * rim));
    let problem = plane()
        .variable("t", 0.0, 0.5)
        .cloud(cloud)
        .equation("u_t = (u_xx + u_yy)/4")
        .condition(on("t_min", "u = x^2 + y^2").points(80))
        .condition(on("rim", "u_n = 2").points(80));
    let solver = solver(&problem, 400).unwrap();
    let probes = Tensor::matrix(&[[0.5, 0.5, 0.1], [0.75, 0.75, 0.1], [0.0, 0.0, 0.6]]);
    assert_eq!(solver.contains(&probes).unwrap(), [true, false, false]);
    assert!(error(solver, "u - x^2 - y^2 - t") < 5e-3);
}

#[test]
fn periodicity_is_exact_and_causal_weights_favour_the_start() {
    let problem = Problem::new()
        .periodic_variable("x", 0.0, TAU)
        .variable("t", 0.0, 1.0)
        .field(Field::new("u").form("sin(x) + t*N"))
        .equation("u_t + 2*u_x");
    let causal =
        |steps| solver(&problem, steps).unwrap().resample_every(20).causal("t", 1.0).unwrap();
    let first_loss = |mut solver: Solver| solver.solve().unwrap().1.history().last("loss").unwrap();
    assert!(first_loss(causal(0)) < 0.2 * first_loss(solver(&problem, 0).unwrap()));
    let mut solver = causal(400);
    let (solution, _) = solver.solve().unwrap();
    assert!(largest(&solver, &solution, "u - sin(x - 2*t)") < 2e-3);
    assert!(largest(&solver, &solution, "u_xx(0, t) - u_xx(2*pi, t)") < 1e-12);
}

#[test]
fn periodicity_can_be_a_condition_and_f32_is_enough_for_a_few_digits() {
    let problem = Problem::new()
        .variable("x", 0.0, TAU)
        .field("u")
        .equation("u - u_xx = 2*sin(x)")
        .condition(on("x_min", "u = u(2*pi)").equation("u_x = u_x(2*pi)"));
    let solver = Solver::new(&problem, &Architecture::dense([10]).dtype(DType::F32)).unwrap();
    assert!(error(solver.points(100).stage(QuasiNewton::lbfgs(30), 400), "u - sin(x)") < 1e-2);
}

#[test]
fn fourier_features_and_harmonics_reach_short_waves() {
    let waves = |problem: Problem| problem.field("u").equation("u = sin(10*pi*x)");
    let run = |problem: &Problem, architecture| {
        let solver = Solver::new(problem, &architecture).unwrap().points(300);
        error(solver.stage(QuasiNewton::broyden(), 150), "u - sin(10*pi*x)")
    };
    let (line, dense) = (waves(centred_line()), || Architecture::dense([6]));
    assert!(run(&line, dense()) > 0.5);
    assert!(run(&line, dense().fourier(30, 8.0)) < 2e-2);
    let ring = waves(Problem::new().periodic_variable("x", -1.0, 1.0));
    assert!(run(&ring, dense().harmonics(10)) < 2e-2);
}

#[test]
fn points_gather_where_the_residual_is() {
    let problem = centred_line().field("u").equation("u = 1e3*(abs(x) < 0.05)");
    // With the network standing still, the loss counts the points in the spike.
    let share = |candidates| {
        let solver =
            solver(&problem, 0).unwrap().points(1000).candidates(candidates).resample_every(1);
        solver.stage(adam(0.0), 2).solve().unwrap().1.history().last("loss").unwrap()
    };
    // It holds 5% of the range and all of the residual: (1 + 0.05) / 2 of the density.
    assert_close(&[share(32) / share(1)], &[10.5], 0.05);
}

#[test]
fn balancing_revives_a_term_that_the_others_drown() {
    let problem = line()
        .field(Field::new("u").scale(0.3))
        .equation("u_xx = -40*sin(2*pi*x)")
        .condition(Condition::on(["x_min", "x_max"]).equation("u = 1"));
    let boundary_loss = |balances| {
        let solver = solver(&problem, 0).unwrap().resample_every(20).balance(balances);
        let (_, outcome) = solver.stage(adam(1e-2), 200).solve().unwrap();
        outcome.history().last("loss_condition_1").unwrap()
    };
    assert!(boundary_loss(true) < 0.1 * boundary_loss(false));
}

#[test]
fn constants_are_learned_from_values_and_slopes() {
    let times = Rng::new(0).uniform([12, 1], 0.0, 2.0, DType::F64);
    let u = (&times * -1.5).exp() + 2.0;
    let problem = Problem::new()
        .variable("t", 0.0, 2.0)
        .unknown(Unknown::new("rate", 0.2).positive(true))
        .unknown(Unknown::new("rest", 0.0))
        .field("u")
        .equation("u_t = rate*(rest - u)")
        .condition(Condition::measured("u", times, u))
        .condition(Condition::measured("u_t", Tensor::matrix(&[[0.0]]), Tensor::vector(&[-1.5])));
    let (solution, outcome) = solver(&problem, 400).unwrap().solve().unwrap();
    let learned: Vec<_> = solution.learned().map(|(_, value)| value).collect();
    assert_close(&learned, &[1.5, 2.0], 1e-4);
    assert_eq!(outcome.history().last("learned_rate"), Some(learned[0]));
    assert_eq!(values(&solution, "rest", &Tensor::matrix(&[[1.0]])), [learned[1]]);
}

#[test]
fn a_condition_that_the_form_meets_does_no_harm() {
    let problem = line()
        .field(Field::new("u").form("sin(pi*x)*N"))
        .equation("u_xx = -pi^2*sin(pi*x)")
        .condition(on("x_max", "u = 0"));
    assert!(error(solver(&problem, 150).unwrap(), "u - sin(pi*x)") < 1e-5);
}

#[test]
fn a_guarded_root_of_the_field_has_a_sound_gradient() {
    let problem = centred_line().field("u").equation("if(x > 0, u*sqrt(x) - x^1.5, u - x)");
    assert!(error(solver(&problem, 150).unwrap(), "u - x") < 1e-3);
}

#[test]
fn a_line_search_backs_away_from_nan_and_stops_with_a_reason() {
    // The first trials overshoot to where u is negative.
    let steep = line().field(Field::new("u").offset(2.0)).equation("log(u) = -4");
    assert!(error(solver(&steep, 300).unwrap(), "u - exp(-4)") < 1e-4);

    let exact = line()
        .unknown(Unknown::new("c", 1.0))
        .field(Field::new("u").form("c*x"))
        .equation("u_x = 3");
    let mut solver = solver(&exact, 10_000).unwrap();
    let (solution, outcome) = solver.solve().unwrap();
    assert!(
        outcome.ending() == Ending::Stalled && outcome.steps() < 50 && solver.stall().is_some()
    );
    assert!(largest(&solver, &solution, "c - 3") < 1e-14);
}

#[test]
fn a_resumed_run_is_the_same_as_one_that_never_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let run = |name: &str, floor: f64, steps: [u64; 2], threads| {
        let solver =
            Solver::new(&rod(1.0, 1.0, floor, 1.0), &Architecture::dense([8]).fourier(2, 1.0))?;
        let solver = solver.points(600).resample_every(20).balance(true).causal("t", 0.5)?;
        let mut solver =
            solver.checkpoint(folder.path().join(name)).resume(true).stage(adam(1e-2), steps[0]);
        if steps[1] > 0 {
            solver = solver.stage(QuasiNewton::broyden(), steps[1]);
        }
        let (solution, outcome) = with_threads(threads, || solver.solve())?;
        Ok::<_, tritonia::Error>((
            values(&solution, "T", &solver.sample(20)?),
            outcome.history().clone(),
        ))
    };
    for steps in [[7, 0], [30, 0], [30, 10], [30, 33]] {
        run("parts", 0.0, steps, 1).unwrap();
    }
    assert_eq!(run("parts", 0.0, [30, 80], 1).unwrap(), run("whole", 0.0, [30, 80], 2).unwrap());
    assert!(run("whole", 1.0, [30, 80], 1).unwrap_err().to_string().contains("the problem"));
}
