//! Problems that are stated without settings: they are solved, and the estimate is near the true error.

use std::f64::consts::TAU;

use tritonia::nn::Module;
use tritonia::physics::pde::{
    Architecture, Cloud, Condition, Field, Problem, Shape, Solution, Solver, Unknown,
};
use tritonia::train::{Ending, Progress};
use tritonia::{DType, Rng, Tensor, with_threads};

use crate::{line, on, values};

pub fn automatic(problem: &Problem) -> Solver {
    Solver::new(problem, &Architecture::automatic()).unwrap()
}

fn norm(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::hypot)
}

/// Compares the first field with its closed form, as a whole and by the map of its error.
#[track_caller]
pub fn assert_solves(mut solver: Solver, exact: &str, bound: f64) -> (Solver, Solution) {
    let (solution, outcome) = solver.solve().unwrap();
    let (verdict, points) = (solver.verdict().unwrap(), solver.sample(2000).unwrap());
    assert_eq!(outcome.ending(), Ending::Completed, "{verdict:?}");
    let errors = values(&solution, &format!("{} = {exact}", solution.fields()[0]), &points);
    let size = norm(values(&solution, exact, &points));
    let (error, estimate) =
        (norm(errors.clone()) / size, verdict.error_estimates().next().unwrap().1);
    assert!(error < bound, "the error is {error:e}");
    let mapped = solver.estimated_errors(&points).unwrap().at(1, 0).to_vec::<f64>().unwrap();
    for estimate in [estimate, norm(mapped) / size] {
        let is_near = (0.2..5.0).contains(&(estimate / error)) || estimate.max(error) < 1e-9;
        assert!(is_near, "the error is {error:e}, and its estimate {estimate:e}");
    }
    (solver, solution)
}

#[track_caller]
fn assert_reported(problem: &Problem, words: &str) {
    let mut solver = automatic(problem).budget(0.02);
    let (ending, faults) =
        (solver.solve().unwrap().1.ending(), solver.verdict().unwrap().faults().join("; "));
    assert!(ending == Ending::Unconverged && faults.contains(words), "{ending:?}: {faults}");
}

fn sides() -> Condition {
    Condition::on(["x_min", "x_max", "y_min", "y_max"])
}

fn square() -> Problem {
    line().variable("y", 0.0, 1.0).field("u")
}

fn rod(end: f64) -> Problem {
    line().variable("t", 0.0, end).field("u")
}

fn start(equations: &[&str]) -> Condition {
    equations.iter().fold(Condition::on(["t_min"]), |all, own| all.equation(*own))
}

#[test]
fn units_and_offsets_of_any_size_are_found() {
    let mut rng = Rng::new(5);
    for _ in 0..4 {
        let [length, height, factor] = [(); 3].map(|()| 10f64.powf(16.0 * rng.fraction() - 8.0));
        let problem =
            (Problem::new().variable("x", 3.0 * length, 4.0 * length).field("u").field("q"))
                .constant("L", length)
                .constant("H", height)
                .constant("k", factor)
                .equation("q = k*u*u_x")
                .equation("q_x = 0")
                .condition(on("x_min", "u = 20*H"))
                .condition(on("x_max", "u = 30*H"));
        assert_solves(automatic(&problem), "H*sqrt(400 + 500*(x/L - 3))", 1e-6);
    }
}

#[test]
fn each_variable_gets_the_frequencies_that_it_needs() {
    let exact = "cos(45*x + 0.3)*exp(y)";
    let problem = square().define("g", exact).equation("laplacian(u) + 2024*u = 0");
    let (_, solution) =
        assert_solves(automatic(&problem.condition(sides().equation("u = g"))), exact, 1e-6);
    assert!(solution.program().parameter_count() < 1500);
}

#[test]
fn windows_go_both_ways_and_make_one_model() {
    let given = Condition::at(Tensor::matrix(&[[10.0]])).equation("y = 0").equation("y_t = 3");
    let spring = Problem::new().variable("t", -40.0, 70.0).field("y").equation("y_tt + 9*y = 0");
    let (solver, solution) =
        assert_solves(automatic(&spring.condition(given)), "sin(3*(t - 10))", 1e-6);
    assert!(solver.windows() > Some(8));
    let folder = tempfile::tempdir().unwrap();
    let (points, path) = (solver.sample(300).unwrap(), folder.path().join("spring.onnx"));
    solution.program().save(&path).unwrap();
    let exported =
        tritonia::Program::load(&path).unwrap().run(std::slice::from_ref(&points)).unwrap();
    crate::assert_close(&exported[0].to_vec().unwrap(), &values(&solution, "y", &points), 1e-12);
    assert!(norm(values(&solution, "y_t = 3*cos(3*(t - 10))", &points)) < 1e-3);
}

#[test]
fn growth_stiffness_and_a_brief_pulse_are_followed() {
    let of = |end: f64, equation: &str, first: &str| {
        automatic(
            &Problem::new()
                .variable("t", 0.0, end)
                .field("y")
                .equation(equation)
                .condition(start(&[first])),
        )
    };
    assert_solves(of(1.0, "y_t = 40*y*(1 - y)", "y = 1e-8"), "1/(1 + (1e8 - 1)*exp(-40*t))", 1e-6);
    assert_solves(
        of(9.0, "y_t = -1e5*(y - cos(t)) - sin(t)", "y = 2"),
        "cos(t) + exp(-1e5*t)",
        1e-6,
    );
    let after = "if(t < 5, 0, 100*(exp(min(t, 5.01) - t) - exp(5 - t)))";
    assert_solves(of(9.0, "y_t + y = if(t > 5 and t < 5.01, 100, 0)", "y = 0"), after, 3e-6);
    let bump = "exp(-((t - 4.3)/0.004)^2)/0.004";
    assert_solves(
        of(9.0, &format!("y_t = {bump}"), "y = 1"),
        "1 + sqrt(pi)/2*erfc((4.3 - t)/0.004)",
        1e-6,
    );
}

#[test]
fn a_flux_is_continuous_where_a_coefficient_jumps() {
    let wall = line().field("T").define("k", "if(x < 0.3, 0.02, 5)").equation("diff(k*T_x, x) = 0");
    let wall = wall.condition(on("x_min", "T = 290")).condition(on("x_max", "T = 270"));
    assert_solves(automatic(&wall), "290 - 20*(min(x, 0.3)/0.02 + max(x - 0.3, 0)/5)/15.14", 1e-8);
    let exact = "(x + y - 0.9)/k + x - y";
    let plate = square().define("k", "if(x + y > 0.9, 8, 1)").equation("div(k*grad(u)) = 0");
    assert_solves(
        automatic(&plate.condition(sides().equation(format!("u = {exact}")))),
        exact,
        1e-7,
    );
}

#[test]
fn conditions_stand_on_inner_shapes() {
    let layer =
        line().with(Shape::cuboid("all", [0.0], [1.0])).with(Shape::cuboid("part", [0.0], [0.4]));
    let ends = layer
        .field("u")
        .equation("u_xx = 0")
        .condition(on("x_min", "u = 0"))
        .condition(on("x_max", "u = 0"));
    let held = ends.clone().condition(on("part.x_max", "u = 2"));
    assert_solves(automatic(&held), "min(5*x, (1 - x)/0.3)", 1e-7);
    let contact = ends.condition(on("part.x_max", "jump(u) = 1").equation("jump(u_n) = 0"));
    assert_solves(automatic(&contact), "(x > 0.4) - x", 1e-7);
}

#[test]
fn singular_corners_and_axes_do_not_stall_a_run() {
    let exact = "(x^2 + y^2)^(1/3)*sin(2/3*(atan2(y - x, -x - y) + 3*pi/4))";
    let outline = Shape::polygon(
        "edge",
        [[0.0, 0.0], [1.0, 0.0], [1.0, -1.0], [-1.0, -1.0], [-1.0, 1.0], [0.0, 1.0]],
    );
    let notched =
        Problem::new().variable("x", -1.0, 1.0).variable("y", -1.0, 1.0).with(outline).field("u");
    let notched =
        notched.equation("laplacian(u) = 0").condition(on("edge", &format!("u = {exact}")));
    assert_solves(automatic(&notched).tolerance(2e-4), exact, 5e-4);

    let quenched = rod(0.01).equation("u_t = u_xx").condition(start(&["u = 0"]));
    let quenched = quenched.condition(on("x_min", "u = 1")).condition(on("x_max", "u = 0"));
    assert_solves(automatic(&quenched).tolerance(2e-4), "erfc(x/(2*sqrt(t)))", 5e-4);

    let disc = Problem::new().variable("r", 0.0, 1.0).periodic_variable("a", 0.0, TAU).field("u");
    let disc = disc
        .equation("u_rr + u_r/r + u_aa/r^2 = 0")
        .condition(on("r_max", "u = exp(cos(a))*cos(sin(a))"));
    assert_solves(automatic(&disc), "exp(r*cos(a))*cos(r*sin(a))", 1e-6);
}

#[test]
fn a_pressure_needs_no_condition() {
    let flow = square().field("v").field("p").define("U", "vector(u, v)").equation("div(U) = 0");
    let flow = flow
        .equation("dot(grad(U), U) + grad(p) = laplacian(U)")
        .condition(sides().equation("U = vector(y*(1 - y), 0)"));
    let (solver, _) = assert_solves(automatic(&flow), "y*(1 - y)", 1e-6);
    assert!(solver.verdict().unwrap().error_estimate() < 1e-6);
}

#[test]
fn a_cloud_is_filled_in_between_its_nodes_and_its_normals_are_checked() {
    let ring = |radius: f64, count: usize| {
        Vec::from_iter(
            (0..count)
                .map(|n| TAU * n as f64 / count as f64)
                .map(|a| [radius * a.cos(), radius * a.sin()]),
        )
    };
    let problem = |sign: f64| {
        let inner = Tensor::matrix(&[ring(0.2, 5), ring(0.5, 12), ring(0.8, 20)].concat());
        let cloud = Cloud::new(["x", "y"], inner).part(
            "rim",
            Tensor::matrix(&ring(1.0, 90)),
            Some(Tensor::matrix(&ring(sign, 90))),
        );
        let disc = Problem::new()
            .variable("x", -1.0, 1.0)
            .variable("y", -1.0, 1.0)
            .cloud(cloud)
            .field("u");
        disc.equation("laplacian(u) = 4").condition(on("rim", "u_n + u = 3"))
    };
    let mut solver = automatic(&problem(1.0)).tolerance(1e-4);
    let (solution, outcome) = solver.solve().unwrap();
    assert!(
        outcome.ending() == Ending::Completed
            && crate::largest(&solver, &solution, "u = x^2 + y^2") < 1e-4
    );
    let refusal =
        Solver::new(&problem(-1.0), &Architecture::automatic()).err().unwrap().to_string();
    assert!(refusal.contains("normals of `rim` point into the domain"), "{refusal}");
}

#[test]
fn ill_posed_problems_are_reported_as_such() {
    let held =
        |problem: Problem| problem.condition(Condition::on(["x_min", "x_max"]).equation("u = 0"));
    assert_reported(
        &held(rod(1.0).equation("u_tt = u_xx")).condition(start(&["u = sin(pi*x)"])),
        "too few conditions",
    );
    let holed = square().without(Shape::ball("hole", [0.5, 0.5], 0.2)).equation("laplacian(u) = 1");
    assert_reported(&holed.condition(sides().equation("u = 0")), "`hole` has none");
    let half = Condition::on(["y_max"]).equation("u = x").only_where("x < 0.5");
    assert_reported(
        &held(square().equation("laplacian(u) = 0"))
            .condition(on("y_min", "u = 0"))
            .condition(half),
        "part of `y_max`",
    );
    assert_reported(
        &square().equation("laplacian(u) = cos(pi*x)").condition(sides().equation("u_n = 0")),
        "too few conditions",
    );
    let both = line()
        .field("u")
        .equation("u_x = 1")
        .condition(on("x_min", "u = 0"))
        .condition(on("x_max", "u = 2"));
    assert_reported(&both, "contradict");
    assert_reported(&held(line().field("u").equation("u_xx + sin(u) = 0")), "trivial");
    assert_reported(
        &held(line().unknown(Unknown::new("k", 8.0)).field("u").equation("u_xx + k*u = 0")),
        "whatever `k` is",
    );
    let twins = line()
        .unknown(Unknown::new("a", 1.0))
        .unknown(Unknown::new("b", 2.0))
        .field("u")
        .equation("u_x = a*b");
    let data = Condition::measured(
        "u",
        Tensor::matrix(&[[0.0], [0.5], [1.0]]),
        Tensor::vector(&[0.0, 3.0, 6.0]),
    );
    assert_reported(&twins.condition(data), "too few conditions or measurements");
}

#[test]
fn a_tolerance_that_is_stated_and_missed_is_a_fault() {
    let root = line().field("u").equation("u = sqrt(x)");
    let mut solver =
        Solver::new(&root, &Architecture::dense([3])).unwrap().tolerance(1e-9).budget(1e-3);
    let (solution, outcome) = solver.solve().unwrap();
    assert!(
        outcome.ending() == Ending::Unconverged
            && solver.verdict().unwrap().faults()[0].contains("tolerance")
    );
    assert_eq!(solution.program().parameter_count(), 10);
}

/// The slope through the origin has the standard error of a linear regression.
#[test]
fn learned_constants_have_the_standard_errors_of_their_noise() {
    for (seed, noise) in [(0, 0.3), (1, 1e-3)] {
        let (rng, count) = (&mut Rng::new(seed), 400);
        let x = rng.uniform([count, 1], 0.0, 1.0, DType::F64);
        let y = &x * 2.5 + rng.normal([count, 1], DType::F64) * noise;
        let sum = |values: Tensor| values.sum().item().unwrap();
        let (slope, expected) = (sum(&x * &y) / sum(x.square()), noise / sum(x.square()).sqrt());
        let problem = line().unknown(Unknown::new("k", 1.0)).field("u").equation("u_x = k");
        let mut solver = automatic(
            &problem.condition(on("x_min", "u = 0")).condition(Condition::measured("u", x, y)),
        );
        let (solution, outcome) = solver.solve().unwrap();
        assert_eq!(outcome.ending(), Ending::Completed, "{:?}", solver.verdict());
        let error = solver.verdict().unwrap().standard_errors().next().unwrap().1;
        assert!((error / expected - 1.0).abs() < 0.15, "{error} for {expected}");
        assert!((solution.learned().next().unwrap().1 - slope).abs() < 0.05 * expected);
    }
}

#[test]
fn a_field_of_one_variable_is_found_from_an_integral() {
    let heated = rod(1.0)
        .field(Field::new("g").of(["t"]))
        .equation("u_t = u_xx + g")
        .condition(start(&["u = 0"]));
    let heated = heated.condition(Condition::on(["x_min", "x_max"]).equation("u = sin(t)"));
    let (solver, solution) =
        assert_solves(automatic(&heated.equation("integral(u) = sin(t)")), "sin(t)", 1e-6);
    assert!(crate::largest(&solver, &solution, "abs(g - cos(t)) + abs(g_x)") < 1e-5);
}

#[test]
fn an_eigenvalue_is_the_one_nearest_its_guess() {
    for (guess, mode) in [(8.0, 1.0), (36.0, 2.0), (95.0, 3.0)] {
        let well = line()
            .unknown(Unknown::new("E", guess))
            .field("u")
            .equation("-u_xx = E*u")
            .equation("integral(u^2) = 1");
        let mut solver =
            automatic(&well.condition(Condition::on(["x_min", "x_max"]).equation("u = 0")));
        let found = solver.solve().unwrap().0.learned().next().unwrap().1;
        assert!((found / (0.5 * TAU * mode).powi(2) - 1.0).abs() < 1e-6, "{found} from {guess}");
    }
}

#[test]
fn a_seed_fixes_a_run_on_any_threads_and_through_a_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let front =
        rod(0.5).equation("u_t = 0.1*u_xx + u*(1 - u)").condition(start(&["u = cos(pi*x)^2"]));
    let front = front.condition(Condition::on(["x_min", "x_max"]).equation("u_n = 0"));
    for architecture in [Architecture::automatic(), Architecture::dense([6, 6])] {
        let solver = || Solver::new(&front, &architecture).unwrap().tolerance(1e-3).budget(0.01);
        let bits = |mut solver: Solver| {
            let (solution, outcome) = solver.solve().unwrap();
            (
                values(&solution, "u", &solver.sample(50).unwrap()),
                solver.verdict().map(|own| own.error_estimate()),
                outcome.steps(),
            )
        };
        let whole = with_threads(1, || bits(solver()));
        let path = folder.path().join(format!("{}", whole.2));
        let stop = |progress: &mut Progress| {
            if progress.step() == 2 {
                progress.stop();
            }
            Ok(())
        };
        assert_eq!(bits(solver().checkpoint(&path).callback(stop)).1, None);
        assert_eq!(with_threads(3, || bits(solver().checkpoint(&path).resume(true))), whole);
    }
}

#[test]
fn measurements_stand_in_for_conditions_as_far_as_they_reach() {
    for (count, noise) in [(200, 1e-2), (4, 0.0)] {
        let rng = &mut Rng::new(3);
        let points = rng.uniform([count, 2], 0.0, 1.0, DType::F64);
        let exact = points.at(1, 0).sin() * (-points.at(1, 1)).exp();
        let data =
            Condition::measured("u", points, exact + rng.normal([count], DType::F64) * noise);
        let rod = line().variable("t", 0.0, 1.0).field("u").equation("u_t = u_xx");
        let mut solver = automatic(&rod.condition(data)).budget(0.05);
        let (solution, outcome) = solver.solve().unwrap();
        let error = crate::largest(&solver, &solution, "u - sin(x)*exp(-t)");
        let (estimate, is_usable) =
            (solver.verdict().unwrap().error_estimate(), outcome.ending() == Ending::Completed);
        assert!(is_usable && error < 0.03 || count == 4, "{error}: {:?}", solver.verdict());
        assert!(!is_usable || error < 10.0 * estimate, "{estimate} for {error}");
    }
}

#[test]
fn a_thin_layer_has_its_resistance() {
    for (layer, ratio) in [("x > 0.4 and x < 0.4 + d", 10.0), ("abs(x - 0.4 - d/2) < d/2", 1e3)] {
        let wall = line()
            .constant("d", 5e-3)
            .constant("r", ratio)
            .define("k", format!("if({layer}, 1, r)"));
        let wall = wall.field("u").equation("diff(k*u_x, x) = 0");
        let wall = wall.condition(on("x_min", "u = 0")).condition(on("x_max", "u = 1 + (r - 1)*d"));
        assert_solves(automatic(&wall), "x + (r - 1)*max(0, min(x - 0.4, d))", 1e-6);
    }
}

#[test]
fn a_brief_pulse_is_not_missed() {
    for pulse in ["exp(-((x - 0.33)/w)^2)/(w*sqrt(pi))", "sech((x - 0.33)/w)^2/(2*w)"] {
        let kicked = line().constant("w", 1e-6).field("u").equation(format!("u_x = {pulse}"));
        assert_solves(automatic(&kicked.condition(on("x_min", "u = 1"))), "1 + (x > 0.33)", 1e-6);
    }
}

#[test]
fn unknowns_that_only_have_a_ratio_are_reported() {
    let decay = line().unknown(Unknown::new("m", 2.0)).unknown(Unknown::new("c", 1.0)).field("u");
    let decay = decay.equation("m*u_x = -c*u").condition(on("x_min", "u = 1"));
    assert_reported(&decay.condition(on("x_max", "u = 0.5")), "only the ratios of `m`, `c`");
}

#[test]
fn a_normalisation_gives_a_field_its_size() {
    let well = Problem::new().variable("x", 0.0, 1e-30).unknown(Unknown::new("k", 9e60)).field("u");
    let well = well.equation("u_xx + k*u = 0").equation("integral(u^2) = 1");
    let mut solver =
        automatic(&well.condition(Condition::on(["x_min", "x_max"]).equation("u = 0")));
    let (solution, outcome) = solver.solve().unwrap();
    assert_eq!(outcome.ending(), Ending::Completed, "{:?}", solver.verdict());
    assert!(crate::largest(&solver, &solution, "u^2/2e30 - sin(pi*x*1e30)^2") < 1e-5);
}
