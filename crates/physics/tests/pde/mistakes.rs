//! Each mistake gets a message that names it.

use tritonia::Tensor;
use tritonia::nn::{Activation, Lambda, Linear, Sequential};
use tritonia::optim::QuasiNewton;
use tritonia::physics::pde::{
    Architecture, Cloud, Condition, Field, Problem, Shape, Solver, Unknown,
};

use crate::checks::assert_fails;
use crate::solver;

fn base() -> Problem {
    Problem::new().variable("x", -1.0, 1.0).variable("t", 0.0, 1.0).constant("nu", 0.1).field("u")
}

fn heat() -> Problem {
    base().equation("u_t = nu*u_xx")
}

fn refusal(problem: &Problem) -> String {
    let untrained = solver(problem, 0).and_then(|solver| solver.untrained());
    untrained.map(drop).expect_err("a mistake must be refused").to_string()
}

#[test]
fn a_typo_is_pointed_at() {
    assert_eq!(
        refusal(&base().equation("u_t + u*u_x =\nnuu*u_xx")),
        "unknown name `nuu`: did you mean `nu`?\n    u_t + u*u_x = nuu*u_xx\n                  ^^^"
    );
    // The equation, what the carets are under, and some of the message.
    let cases = [
        ("u_t = uxx", "uxx", "`u_xx`"),
        ("U_t = u", "U_t", "`u_t`"),
        ("u_t = u_yy", "u_yy", "variables x, t"),
        ("u_t = sine(x)", "sine", "`sin`"),
        ("u_t = y", "y", "the names are"),
        ("u_t = e^x", "e", "exp(x)"),
        ("\u{3c0}*u_t = 2x", "x", "2*x"),
        ("u_t = x(1 - x)", "(", "2*x"),
        ("u_t = u(1 - u)", "u(1 - u)", "`*`"),
        ("u_t = sin x", "sin", "brackets"),
        ("u_t = max(u)", "max(u)", "2 arguments"),
        ("u_t = (1 + u", "(", "not closed"),
        ("u_t = 1 + u)", ")", "closes nothing"),
        ("u_t = * u", "*", "missing"),
        ("u_t = 0,5*u", ",", "decimal mark"),
        ("u_t = 1.2.3", "1.2.3", "number"),
        ("u_t = u = 0", "=", "two sides"),
        ("u_t = u\u{b2}", "\u{b2}", "x^2"),
        ("u_t = u''", "'", "u_xx"),
        ("u_t = diff(u, nu)", "nu", "x, t"),
        ("u_t = if(0 < x < 1, u, 0)", "<", "`and`"),
        ("u_t = N", "N", "form of a field"),
        ("u_n = 0", "u_n = 0", "boundary"),
        ("x = t", "x = t", "no field"),
        ("u = log(x)", "u = log(x)", "NaN at x = -"),
    ];
    for (equation, marked, words) in cases {
        let message = refusal(&base().equation(equation));
        let [first, shown, carets] = message.lines().collect::<Vec<_>>()[..] else {
            panic!("{message}")
        };
        let under = shown.chars().zip(carets.chars()).filter(|(_, caret)| *caret == '^');
        assert_eq!(under.map(|(own, _)| own).collect::<String>(), marked, "{message}");
        assert!(first.contains(words), "{message}");
    }
}

#[test]
fn expressions_have_limits_rather_than_overflows() {
    let nested = |open: &str, close: &str| format!("{}u{}", open.repeat(5000), close.repeat(5000));
    let cases = [
        (nested("(", ")"), "nested"),
        (nested("-", ""), "nested"),
        (nested("sin(", ")"), "nested"),
        (nested("2^", ""), "nested"),
        (nested("", "*u"), "deep"),
        (format!("u_{}", "x".repeat(5000)), "order"),
        ("u + ".repeat(20_000) + "u", "limit"),
        (String::new(), "missing"),
    ];
    for (equation, words) in cases {
        let message = refusal(&base().equation(equation));
        assert!(message.contains(words) && message.len() < 500, "{message}");
    }
    let chain = |body: fn(usize) -> String| {
        let define = |all: Problem, n: usize| all.define(format!("a{n}"), body(n + 1));
        refusal(&(0..1000).fold(heat(), define).define("a1000", "u"))
    };
    assert!(chain(|next| format!("a{next} + 1")).contains("nested"));
    let doubling = (0..40).fold(heat().define("a0", "u"), |all, n| {
        all.define(format!("a{}", n + 1), format!("a{n}*a{n}"))
    });
    assert!(refusal(&doubling).contains("written out"));
    let deepest = format!("u{}", "*sin(x)".repeat(190));
    solver(&base().equation(deepest), 1).unwrap().solve().unwrap();
}

#[test]
fn a_problem_that_cannot_be_meant_is_refused() {
    let on = |part: &str| crate::on(part, "u = 0");
    let disc = |radius| Shape::ball("disc", [0.0, 0.5], radius);
    let point = |x: f64| Tensor::matrix(&[[x, 0.5]]);
    let cloud = Cloud::new(["x", "t"], point(0.0)).part("wall", point(1.0), None);
    let cases = [
        (base(), "no equations"),
        (heat().variable("y", 1.0, 1.0), "range of `y`"),
        (heat().constant("x", 1.0), "`x` has a meaning"),
        (heat().constant("u_t", 1.0), "derivative of `u`"),
        (heat().constant("sin", 1.0), "function"),
        (heat().constant("2a", 1.0), "not a name"),
        (heat().define("a", "b").define("b", "a_x"), "itself"),
        (heat().define("unused", "nu +"), "missing"),
        (heat().field("p"), "`p` is in no equation"),
        (heat().field(Field::new("p").scale(0.0)), "scale"),
        (heat().unknown(Unknown::new("k", 1.0)), "`k` is in no equation"),
        (heat().unknown(Unknown::new("k", 0.0).positive(true)), "guess"),
        (heat().condition(on("xmin")), "did you mean `x_min`"),
        (heat().condition(Condition::on(["x_min"])), "no equation"),
        (heat().condition(on("x_min").only_where("t > 2")), "where t > 2"),
        (heat().condition(on("x_min").only_where("u > 0")), "must not depend"),
        (
            heat().condition(on("x_min").name("a")).condition(on("x_max").name("a")),
            "two conditions",
        ),
        (heat().condition(on("x_min").points(0)), "points"),
        (heat().condition(Condition::at(point(5.0)).equation("u = 0")), "x = 5 lies outside"),
        (heat().condition(Condition::measured("u", point(0.0), point(0.0))), "2 values"),
        (heat().with(disc(0.2)).condition(on("x_min")), "next to nothing of `x_min`"),
        (heat().without(disc(9.0)), "domain is empty"),
        (heat().with(disc(-1.0)), "radius"),
        (heat().with(disc(1.0).over(["x", "z"])), "`z` is not a variable"),
        (heat().with(Shape::ball("ball", [0.0; 3], 1.0)), "3 coordinates"),
        (heat().cloud(cloud).condition(Condition::on(["wall"]).equation("u_n = 0")), "has none"),
    ];
    for (problem, words) in cases {
        let message = refusal(&problem);
        assert!(message.contains(words), "`{words}` is not in: {message}");
    }
}

#[test]
fn a_network_that_couples_points_or_is_too_large_is_refused() {
    let centred = Lambda::new(|h| h - h.mean_over(0));
    let layers =
        Sequential::blueprint().then(Linear::blueprint(4)).then(centred).then(Activation::Tanh);
    assert_fails(Solver::new(&heat(), &Architecture::layers(layers)), "derivatives");
    let large = Solver::new(&heat(), &Architecture::dense([128, 128])).unwrap();
    assert_fails(large.stage(QuasiNewton::broyden(), 1).solve(), "L-BFGS");
    assert_fails(solver(&heat(), 1).unwrap().points(usize::MAX).solve(), "points");
}
