//! Random models at sizes that are cut into tiles: their values and the gradients of their
//! parameters against the interpreter, and against finite differences.

mod generator;
mod labelled;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;

use generator::Generator;
use tritonia_core::internal::{counted, interpreted};
use tritonia_core::{Result, Rng, Tensor, compile, grad_of};

use crate::support::{
    assert_all_close, assert_same_bits_on_any_threads, assert_values, kernels, on_device, values,
};

/// Gives the number of graphs, or a range of seeds such as `500..501`.
const VARIABLE: &str = "TRITONIA_GRAPHS";
const QUICK_COUNT: u64 = 150;
/// XLA takes up to a second to compile each.
const DEVICE_COUNT: u64 = 40;

/// The loss, the model's last values and, with `trains`, the gradient of each parameter.
fn run(generator: &mut Generator, rows: usize, trains: bool) -> Result<Vec<Tensor>> {
    compile(|| {
        let values = generator.values(rows)?;
        let terms = values.iter().map(|value| (value + 0.3).sin().mean());
        let loss = terms.reduce(|sum, term| sum + term).unwrap();
        let parameters = generator.parameters.iter().filter(|_| trains);
        let parameters: Vec<_> = parameters.map(|(parameter, _)| parameter.clone()).collect();
        let gradients = if trains { grad_of(&loss, &parameters)? } else { Vec::new() };
        Ok([vec![loss], values, gradients].concat())
    })
}

fn step(seed: u64, rows: usize) -> Result<Vec<Tensor>> {
    run(&mut Generator::new(seed, 0.0), rows, true)
}

fn large_batch(seed: u64) -> usize {
    2 * (60 + Rng::new(seed).stream(2).below(140))
}

/// Checks one graph, and gives the profile of its step.
fn check(seed: u64) -> Result<String> {
    // The plan is made for a batch whose size equals other lengths by chance, and then used again.
    let (small, large) = ([2, 4, 6, 1][seed as usize % 4], large_batch(seed));
    for rows in [small, large] {
        let (expected, found) = (interpreted(|| step(seed, rows))?, step(seed, rows)?);
        let predicted = run(&mut Generator::new(seed, 0.0), rows, false)?;
        let what = format!("{rows} rows");
        assert_all_close(&found, &expected, 1e-10, &what);
        assert_all_close(&predicted, &expected[..predicted.len()], 1e-10, &what);
    }
    check_slope(seed, large)?;
    kernels(|| step(seed, large))
}

/// The interpreter shares the derivative rules, and finite differences do not.
fn check_slope(seed: u64, rows: usize) -> Result<()> {
    const STEP: f64 = 1e-6;
    let mut generator = Generator::new(seed, 0.0);
    let results = run(&mut generator, rows, true)?;
    if !generator.has_kinks {
        let pairs = results.iter().rev().zip(generator.parameters.iter().rev());
        let terms =
            pairs.flat_map(|(gradient, (_, along))| values(gradient).into_iter().zip(along));
        let slope: f64 = terms.map(|(gradient, along)| gradient * along).sum();
        let loss = |shift| run(&mut Generator::new(seed, shift), rows, false);
        let central =
            |step: f64| loss(step).and_then(|up| Ok((&up[0] - &loss(-step)?[0]) / (2.0 * step)));
        // Of fourth order, since a few graphs curve too sharply for the second.
        let difference = (central(STEP)? * 4 - central(2.0 * STEP)?) / 3;
        assert_values(&difference, &[slope], 1e-6, "the slope");
    }
    Ok(())
}

fn seeds() -> Range<u64> {
    seeds_or(QUICK_COUNT)
}

fn seeds_or(count: u64) -> Range<u64> {
    let Ok(text) = std::env::var(VARIABLE) else { return 0..count };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().expect(VARIABLE)..end.parse().expect(VARIABLE)
}

/// What a profile shows of the compiler's work.
fn paths(profile: &str) -> Vec<(&'static str, bool)> {
    let lines: Vec<_> = profile.lines().collect();
    let calls = |line: &str| line.split_whitespace().nth(1).and_then(|n| n.parse::<usize>().ok());
    let is_cut = |pair: &[&str]| pair[0].contains("tiles of") && calls(pair[1]) > calls(pair[0]);
    let nested = |kernel: &str| {
        lines.iter().any(|line| {
            line.get(28..).is_some_and(|label| label.starts_with("    ") && label.contains(kernel))
        })
    };
    vec![
        ("a stage in several tiles", lines.windows(2).any(is_cut)),
        ("a loop", profile.contains("loop")),
        ("a loop in runs of rows", profile.contains("runs of rows")),
        ("rows looked up", profile.contains("looked up")),
        ("a gradient of filters in a stage", nested("conv by weights")),
        ("Winograd's method", profile.contains("conv by weights (Winograd)")),
        ("a depthwise kernel", profile.contains("conv by weights (depthwise)")),
        ("a pool in a stage", nested("pool")),
        ("a sparse product in a stage", nested("sparseproduct")),
        ("a scatter", profile.contains("scatter")),
        ("a reduction in a loop", profile.contains(" reduced")),
        ("tiles of heads", profile.contains("heads with")),
        ("tiles of queries", profile.contains("260 queries") && !profile.contains("260, 260]")),
        ("tiles of tokens", profile.contains("from several axes") && !profile.contains("pool")),
    ]
}

#[test]
fn parameter_gradients_agree_with_the_interpreter_and_with_finite_differences() {
    let (mut wrong, mut counts) = (Vec::new(), BTreeMap::<_, u64>::new());
    for seed in seeds() {
        match catch_unwind(|| check(seed).unwrap()) {
            Ok(table) => {
                for (path, is_taken) in paths(&table) {
                    *counts.entry(path).or_default() += u64::from(is_taken);
                }
            }
            Err(_) => {
                eprintln!("That was seed {seed}.");
                wrong.push(seed);
            }
        }
    }
    println!("Of the graphs {:?}, so many have each of these: {counts:?}", seeds());
    assert!(wrong.is_empty(), "set {VARIABLE} to run one of these seeds alone: {wrong:?}");
    let total = seeds().count() as u64;
    if total >= QUICK_COUNT {
        let reaches_all = counts.values().all(|&count| count > 0)
            && counts["a stage in several tiles"] > total / 2;
        assert!(reaches_all, "the graphs miss a path of the compiler: {counts:?}");
    }
}

#[test]
fn they_have_the_same_bits_on_any_threads() {
    for seed in 0..20 {
        assert_same_bits_on_any_threads(|| step(seed, 8 * large_batch(seed)));
    }
}

#[tritonia_testing::device_test]
fn they_agree_with_the_interpreter_on_a_device_also_with_padding() -> Result<()> {
    let mut padded = 0;
    for seed in seeds_or(DEVICE_COUNT) {
        for rows in [[2, 4, 6][seed as usize % 3], 26, 18] {
            let (expected, what) =
                (interpreted(|| step(seed, rows))?, format!("seed {seed}, {rows} rows"));
            let (found, counts) = counted(|| on_device(|| step(seed, rows)));
            assert_all_close(&found.map_err(|error| error.within(&what))?, &expected, 1e-10, &what);
            padded += usize::from(counts.programs == 0);
        }
    }
    assert!(padded >= seeds_or(DEVICE_COUNT).count() / 2, "only {padded} programs served again");
    Ok(())
}
