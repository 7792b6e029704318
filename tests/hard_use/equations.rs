//! Fuzzes the language of equations.

use tritonia::Rng;
use tritonia::optim::QuasiNewton;
use tritonia::physics::pde::{Architecture, Condition, Field, Problem, Solver};

use crate::fuzz::{self, pick};

/// Each `#` stands for a further expression.
const FORMS: &str = "#+# #-# #*# #/# #^# -# (#) (#<#) (#)and(#) sin(#) sqrt(#) log(#) sech(#) floor(#) \
    atan2(#,#) max(#,#) if(#,#,#) diff(#,x) diff(#,t,x) diff(#,n) u(#,#) u_x(#,#) flux(#,#)";
const LEAVES: &str =
    "x t u u u_x u_tt u_n n_x N N_x flux flux_t k nu pi 0 1 2 0.5 1e308 1e-320 65 2147483648 1e19";

fn expression(depth: usize, rng: &mut Rng) -> String {
    let choices = if depth == 0 || rng.below(5) == 0 { LEAVES } else { FORMS };
    let form = *pick(&Vec::from_iter(choices.split_whitespace()), rng);
    form.chars().map(|c| if c == '#' { expression(depth - 1, rng) } else { c.into() }).collect()
}

fn solver(texts: &[String; 4]) -> tritonia::Result<Solver> {
    let [form, flux, equation, condition] = texts.each_ref().map(String::as_str);
    let problem = (Problem::new().variable("x", 0.0, 1.0).variable("t", 0.0, 1.0))
        .constant("k", 2.0)
        .constant("nu", 0.1)
        .define("flux", flux)
        .field(Field::new("u").form(form))
        .equation(equation)
        .condition(Condition::on(["x_min"]).equation(condition).points(4));
    let solver = Solver::new(&problem, &Architecture::dense([2]))?;
    Ok(solver.points(4).progress_bar(false).stage(QuasiNewton::broyden(), 1))
}

fn sound() -> [String; 4] {
    ["1 + x*N", "-k*u_x^2", "u_t + diff(flux, x) = if(x < 0.5, 1, sin(2*t))", "u_n + 2*u = 1"]
        .map(String::from)
}

#[test]
fn a_random_or_mutated_equation_is_refused_or_takes_a_step() {
    fuzz::cases(300, |rng, folder| {
        let mut texts = sound();
        let text = &mut texts[rng.below(4)];
        if rng.below(3) > 0 {
            *text = format!("{} + {text}", expression(3, rng));
        }
        if rng.below(3) == 0 {
            *text = String::from_utf8_lossy(&fuzz::text(&*text, rng)).into();
        }
        std::fs::write(folder.join("texts"), texts.join("\n")).unwrap();
        solver(&texts).and_then(|mut solver| solver.solve()).is_ok()
    });
}

#[test]
fn equations_past_the_limits_are_refused_in_little_memory() {
    fuzz::isolated(|_| {
        let cases = [
            ("(".repeat(40_000), "nested more than 64 deep"),
            ("-".repeat(40_000), "nested more than 64 deep"),
            ("u*".repeat(20_000), "more than 200 operations deep"),
            (format!("u_{}", "x".repeat(40_000)), "up to order 12"),
            ("u+".repeat(1_000_000), "the limit is 50000"),
            ("du/dx".into(), "write a derivative as in `u_x`"),
            ("v".repeat(40_000), "unknown name"),
        ];
        for (text, phrase) in cases {
            let mut texts = sound();
            texts[2] = text;
            let (outcome, peak) = fuzz::peak_bytes(|| solver(&texts));
            let message = outcome.err().unwrap().to_string();
            assert!(message.contains(phrase) && peak < 10_000_000, "{peak} bytes: {message}");
        }
        let wide = (0..257).fold(Problem::new(), |all, n| all.variable(format!("x{n}"), 0.0, 1.0));
        let refused = Solver::new(&wide.field("u").equation("u = 1"), &Architecture::dense([2]));
        assert!(refused.err().unwrap().to_string().contains("256 variables"));
    });
}
