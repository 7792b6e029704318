//! Files that were edited, cut or damaged.

use tritonia::{Program, Result};

use crate::cards::batch_norm;
use crate::support::*;
use crate::{fuzz, graphs, json};

/// A network with most kinds of key and block. It takes `[batch, 1, 4]`.
fn varied() -> String {
    let [kernel, cell, operator] = draws([8, 12, 12]);
    let conv = format!(
        "PADDING = 1; METHOD = circular; NUM_FILTERS = 2; KERNEL_SIZE = 3; STRIDE = 1; \
         DILATION = 1; {}; {}",
        activation("leaky_relu; alpha = .2"),
        weights(&[&kernel])
    );
    let cell = format!("INPUT_SIZE = 4; HIDDEN_SIZE = 2; USE_BIAS = F; {}", weights(&[&cell]));
    let sizes = "NUM_INPUTS = 4; NUM_OUTPUTS = 1; NUM_MODES = 2; USE_BIAS = F";
    network(&[
        input("4 1"),
        card("CONV1D", "1", &conv),
        batch_norm("2"),
        card("MAXPOOL1D", "3", "POOL_SIZE = 2; STRIDE = 2"),
        card("RESHAPE", "4", "OUTPUT_SHAPE = 4"),
        card("DROPOUT", "5", "RATE = .5"),
        card("RECU", "6", &cell),
        card("FIXED_LNO", "6", &format!("{sizes}; {}", weights(&[&operator[..8]]))),
        card("CONCATENATE", "7 8", "INPUT_LAYER_IDS = 7 8"),
    ])
}

#[test]
fn line_ends_marks_blanks_and_letter_case_are_harmless() -> Result<()> {
    let saved_otherwise = |text: &str| {
        [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.replace('\n', " \n\n\t")]
    };
    let (text, json) = (varied(), json::classifier([6, 4, 1]));
    let [x] = draws([24]);
    let cases = [
        (&text, vec![text.to_lowercase(), text.to_uppercase()], tensor(&x, &[6, 1, 4])),
        (
            &json,
            vec![json.replace("Gemm", "GEMM").replace(": 1,", ": 1.0,")],
            tensor(&x, &[1, 1, 4, 6]),
        ),
    ];
    for (clean, recased, x) in cases {
        let x = [x];
        let expected = values(&load(clean)?.run(&x)?[0]);
        for variant in saved_otherwise(clean).into_iter().chain(recased) {
            assert_eq!(values(&load(variant)?.run(&x)?[0]), expected);
        }
    }
    Ok(())
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let whole = varied();
    let cases: [(&str, &str, &[&str]); 14] = [
        ("NUM_FILTERS = 2", "NUM_FILTERS = two", &["card 2 (CONV1D, line 11)", "`two`"]),
        ("NUM_FILTERS = 2", "NUM_FILTERS = 2000000000", &["holds 8 numbers", "need 8000000000"]),
        ("NUM_FILTERS = 2", "", &["card 2", "`NUM_FILTERS` is missing"]),
        ("NUM_FILTERS = 2", "NUM_FILTERS 2", &["line 14", "`NUM_FILTERS 2`"]),
        ("KERNEL_SIZE = 3", "KERNEL_SIZE = 3 3", &["card 2", "2 numbers for 1 axes"]),
        ("STRIDE = 1", "STRIDE = 0", &["card 2", "stride"]),
        ("circular", "spiral", &["card 2", "`spiral`"]),
        ("leaky_relu", "mine", &["card 2", "activation", "`mine`"]),
        ("alpha", "alpah", &["card 2", "`ALPAH`"]),
        ("GAMMA\n    2.00000000E0", "GAMMA\n NaN", &["line 34", "`NaN`"]),
        ("MEAN_INITIALISER = ones", "MEAN_INITIALISER = gaussian", &["card 3", "not stored"]),
        ("INPUT_SIZE = 4", "INPUT_SIZE = 3", &["card 7", "`INPUT_SIZE` is 3", "[4]"]),
        ("[ 7 8 ]", "[ 7 9 ]", &["card 9", "not an earlier card"]),
        ("DROPOUT", "LSTM", &["card 6 (LSTM", "not one of the layers"]),
    ];
    for (old, new, fragments) in cases {
        assert!(whole.contains(old), "{old}");
        assert_refused(whole.replace(old, new), fragments);
    }
}

#[test]
fn a_cut_file_is_refused_with_its_line() {
    for whole in [varied(), json::classifier([6, 4, 1])] {
        for end in (20..whole.len() - 1).step_by(7) {
            // Nothing marks the end of the text, so a cut between two cards leaves a whole network.
            let cut = whole[..end].trim_end();
            let (last, rest) = (cut.lines().last().unwrap(), &whole[cut.len()..]);
            let next = rest.strip_prefix('\n').and_then(|rest| rest.lines().next());
            if !(last.starts_with("END") && next.is_some_and(|next| next.contains('['))) {
                assert_refused(cut, &["line "]);
            }
        }
    }
}

#[test]
fn a_mutated_file_is_refused_or_runs() {
    let own = [varied(), json::classifier([6, 4, 1]), graphs::chain(), graphs::duvenaud_json()];
    let seeds = [
        own.map(String::into_bytes).into(),
        fuzz::seed_files("model.txt"),
        fuzz::seed_files("model.json"),
    ]
    .concat();
    fuzz::cases(400, |rng, folder| {
        let seed = fuzz::pick(&seeds, rng);
        let bytes = match serde_json::from_slice(seed) {
            Ok(mut document) if rng.below(4) > 0 => {
                fuzz::json(&mut document, rng);
                document.to_string().into()
            }
            _ => fuzz::text(seed, rng),
        };
        std::fs::write(folder.join("model"), bytes).unwrap();
        Program::load(folder.join("model"))
            .and_then(|program| fuzz::exercise(&program, folder))
            .is_ok()
    });
}

#[test]
fn files_past_the_limits_are_refused() {
    let first = || input("4");
    let chain = (1..=2000).map(|source| card("FLATTEN", &source.to_string(), ""));
    assert_refused(
        network(&Vec::from_iter([first()].into_iter().chain(chain))),
        &["more than 2000 layers"],
    );
    let steps = card("KIPF", "1", "NUM_TIME_STEPS = 2000000000");
    assert_refused(network(&[first(), steps]), &["more than 2000 layers"]);
    assert_refused(
        network(&[input(&"1 ".repeat(64)), card("FLATTEN", "1", "")]),
        &["64 axes, not 65"],
    );
    let whole = json::classifier([6, 4, 1]);
    assert_refused(whole.replacen("\"m\"", "\"w\"", 1), &["initializer", "used twice"]);
    let deep = format!("\"type\": {}", "[".repeat(100_000));
    assert_refused(whole.replacen("\"type\":", &deep, 1), &["recursion limit", "line "]);
}

#[test]
fn a_line_above_a_model_is_shown() {
    assert_refused(
        "```json\n{\"producerName\": \"Athena\"}\n```",
        &["not a model file", "```json"],
    );
}
