//! Fuzzes graphs: by changing the fields of whole models, and by giving operators random operands.

use std::path::Path;

use tritonia::{Program, Rng};

use crate::files::varied_model;
use crate::fuzz::{self, INTEGERS, pick};
use crate::support::*;

const LISTS: &str =
    "axes dilations kernel_shape output_padding output_shape pads perm split strides";
const TEXTS: [(&str, &str); 5] = [
    ("auto_pad", "NOTSET SAME_UPPER SAME_LOWER"),
    ("direction", "RIGHT forward bidirectional"),
    ("equation", "ii->i ...i,i->... ij,jk ij->ii"),
    ("mode", "constant reflect wrap nearest linear cubic DCR"),
    ("reduction", "none add mul min"),
];

/// The attributes to try on an operator. One that is named twice is seldom left out.
fn attributes(operator: &str) -> &'static str {
    match operator {
        "Conv" | "ConvTranspose" => {
            "auto_pad dilations group output_padding output_shape pads strides"
        }
        "MaxPool" | "AveragePool" => {
            "kernel_shape kernel_shape auto_pad ceil_mode count_include_pad dilations pads storage_order strides"
        }
        "Resize" | "Upsample" | "Pad" => "mode antialias axes pads",
        "DepthToSpace" | "SpaceToDepth" => "blocksize blocksize mode",
        "GRU" | "LSTM" | "RNN" | "BitShift" => "direction layout",
        "Attention" => "kv_num_heads q_num_heads",
        "Einsum" => "equation equation",
        "Cast" => "to to",
        "GroupNormalization" => "num_groups num_groups",
        "Scan" => "num_scan_inputs num_scan_inputs",
        "Concat" => "axis axis",
        "DFT" => "axis inverse onesided",
        "Shape" => "start end",
        _ => "axis axes batch_dims exclusive k keepdims perm reduction split training_mode transA",
    }
}

/// Those of the manual's table, but for the plain functions of each element.
fn operators() -> Vec<&'static str> {
    let table = include_str!("../../../../docs/onnx.md")
        .lines()
        .skip_while(|line| !line.starts_with("| Logic"));
    let rows = table.take_while(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('`').skip(1).step_by(2))
        .chain(["Div", "Mod", "Pow", "Clip"])
        .collect()
}

fn integer(rng: &mut Rng) -> i64 {
    if rng.below(4) == 0 { *pick(&INTEGERS, rng) } else { rng.below(4) as i64 }
}

fn word(words: &'static str, rng: &mut Rng) -> &'static str {
    let words = Vec::from_iter(words.split_whitespace());
    words[rng.below(words.len())]
}

fn random_node(operator: &str, rng: &mut Rng) -> Graph {
    let axes =
        word("2 batch,2 2,0 1,2,4 batch,2,n 2,2,2 1,2,3,4 batch,4,n,m", rng).replace(',', " ");
    let rank = axes.split(' ').count();
    let mut graph = with_x(&axes).nodes("shape = Shape x");
    let mut operands = Vec::new();
    for number in 0..1 + rng.below(4) {
        let length = *pick(&[0, 1, 1, 2, rank, rank, 2 * rank], rng);
        let name = format!("operand{number}");
        let shape: Vec<_> =
            (0..*pick(&[0, 1, 2, rank], rng)).map(|_| 1 + rng.below(2) as i64).collect();
        let count = shape.iter().product::<i64>() as usize;
        let mut integers = |count| Vec::from_iter((0..count).map(|_| integer(rng)));
        let (listed, shaped) = (integers(length), integers(count));
        graph = match if number == 0 { 9 - rng.below(10).min(rng.below(10)) } else { rng.below(8) }
        {
            0..=2 => graph.integers(&name, &[length as i64], &listed),
            3 => graph.integers(&name, &shape, &shaped),
            4 => graph.doubles(&name, &shape, &Vec::from_iter(shaped.iter().map(|&n| n as f64))),
            5 => graph.doubles(
                &name,
                &[length as i64],
                &Vec::from_iter(listed.iter().map(|&n| 1.0 / n as f64)),
            ),
            _ => graph.nodes(&format!(
                "{name} = Identity {}",
                if rng.below(6) == 0 { "shape" } else { "x" }
            )),
        };
        operands.push(if number > 0 && rng.below(10) == 0 { "_".into() } else { name });
    }
    let mut own =
        node(&format!("{} = {operator} {}", ["y", "y", "z y"][rng.below(3)], operands.join(" ")));
    for name in attributes(operator).split(' ') {
        let spatial = rank.saturating_sub(2);
        let length = match name {
            "pads" => 2 * spatial,
            "perm" | "axes" | "split" => rng.below(rank + 1),
            _ => spatial,
        };
        own = match TEXTS.iter().find(|(own, _)| *own == name) {
            _ if rng.below(5) < 2 => own,
            Some((_, words)) => own.text(name, word(words, rng)),
            None if LISTS.split(' ').any(|list| list == name) => {
                own.ints(name, &Vec::from_iter((0..length).map(|_| integer(rng))))
            }
            None => own.int(name, integer(rng)),
        };
    }
    let branch = Graph::default().nodes("t = Neg x").outputs("t");
    let body = Graph::default()
        .input("i", INT64, "")
        .input("on", 9, "")
        .input("s", DOUBLE, "")
        .nodes("t = Neg s");
    own = match operator {
        "If" => own.body("then_branch", branch.clone()).body("else_branch", branch),
        "Loop" | "Scan" => own.body("body", body.outputs("on t")),
        _ => own,
    };
    graph.node(own).outputs("y")
}

fn runs(model: impl AsRef<[u8]>, folder: &Path) -> bool {
    std::fs::write(folder.join("model.onnx"), model).unwrap();
    Program::load(folder.join("model.onnx"))
        .and_then(|program| fuzz::exercise(&program, folder))
        .is_ok()
}

#[test]
fn an_operator_with_random_operands_is_refused_or_runs() {
    let operators = operators();
    fuzz::cases(2000, |rng, folder| {
        let opset = *pick(&[10, 13, 20, 23], rng);
        let operator = *pick(&operators, rng);
        runs(random_node(operator, rng).model(opset), folder)
    });
}

#[test]
fn a_mutated_model_is_refused_or_runs() {
    let seeds = [vec![varied_model().0], fuzz::seed_files("model.onnx")].concat();
    fuzz::cases(500, |rng, folder| {
        let mut model = pick(&seeds, rng).clone();
        for _ in 0..=rng.below(2) {
            match rng.below(10) {
                0 => fuzz::bytes(&mut model, rng),
                _ => model = fuzz::protobuf(&model, rng),
            }
        }
        runs(model, folder)
    });
}
