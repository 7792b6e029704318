//! The JSON format, against the text of the same network.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tritonia::Result;

use crate::support::*;

pub fn node(op: &str, name: &str, inputs: &[&str], attributes: Value) -> Value {
    json!({"opType": op, "name": name, "input": inputs, "output": [name], "attribute": attributes})
}

pub fn initializer(name: &str, dims: &[usize], values: &[f64]) -> Value {
    let bytes: Vec<_> = values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect();
    let dims: Vec<_> = dims.iter().map(usize::to_string).collect();
    json!({"name": name, "dims": dims, "dataType": 1, "rawData": BASE64_STANDARD.encode(bytes)})
}

pub fn port(name: &str, lengths: &[usize]) -> Value {
    let mut axes = vec![json!({"dimParam": "batch_size"})];
    axes.extend(lengths.iter().map(|length| json!({"dimValue": length.to_string()})));
    json!({"name": name, "type": {"tensorType": {"elemType": 1, "shape": {"dim": axes}}}})
}

pub fn document(graph: Value) -> String {
    format!("{:#}", json!({"producerName": "Athena", "graph": graph}))
}

fn window(sides: [&str; 2], strides: [&str; 2], dilations: [&str; 2]) -> Value {
    json!([
        {"name": "kernel_shape", "ints": sides},
        {"name": "strides", "ints": strides},
        {"name": "dilations", "ints": dilations},
    ])
}

/// A convolution, a pool, an operator layer and a dense layer, on an image of this shape.
pub fn classifier(shape: [usize; 3]) -> String {
    let [kernel, bias] = draws([12, 2]);
    let rows = |count| (1..=count).map(|value| f64::from(value) / 8.0).collect::<Vec<_>>();
    let operator = json!([
        {"name": "num_inputs", "i": "4"},
        {"name": "num_outputs", "i": "2"},
        {"name": "use_bias", "i": "0"},
        {"name": "activation", "s": "dGFuaA=="},
    ]);
    document(json!({
        "node": [
            node("Conv", "node_2", &["input_1", "k", "b"], window(["3", "2"], ["1", "1"], ["1", "1"])),
            node("Swish", "node_2_swish", &["node_2"], json!([])),
            node("AvgPool", "node_3", &["node_2_swish"], window(["2", "3"], ["2", "1"], ["1", "1"])),
            node("Flatten", "node_4", &["node_3"], json!([])),
            node("NeuralOperator", "node_5", &["node_4", "w", "m"], operator),
            node("Tanh", "node_5_tanh", &["node_5"], json!([])),
            node("Gemm", "node_6", &["node_5_tanh", "g"], json!([{"name": "transB", "i": "1"}])),
        ],
        "initializer": [
            initializer("k", &[3, 2, 1, 2], &kernel),
            initializer("b", &[2], &bias),
            initializer("w", &[2, 4], &rows(8)),
            initializer("m", &[2, 1], &rows(2)),
            initializer("g", &[3, 2], &rows(6)),
        ],
        "input": [port("input_1", &shape)],
        "output": [port("node_6", &[3])],
    }))
}

#[test]
fn json_gives_what_the_text_gives() -> Result<()> {
    let [kernel, bias, x] = draws([12, 2, 3 * 24]);
    let eighths = |values: &[f64]| map(values, |value| value / 8.0);
    let conv = format!(
        "NUM_FILTERS = 2; KERNEL_SIZE = 3 2; STRIDE = 1; DILATION = 1; {}; {}",
        activation("swish"),
        weights(&[&kernel, &bias])
    );
    let operator = format!(
        "NUM_INPUTS = 4; NUM_OUTPUTS = 2; USE_BIAS = F; {}; {}",
        activation("tanh"),
        weights(&[&eighths(&[1.0, 5.0, 2.0, 6.0, 3.0, 7.0, 4.0, 8.0, 1.0, 2.0])])
    );
    let text = network(&[
        input("6 4 1"),
        card("CONV2D", "1", &conv),
        card("AVGPOOL2D", "2", "STRIDE = 2 3; STRIDE = 2 1"),
        card("NEURAL_OPERATOR", "3", &operator),
        dense("4", 2, &eighths(&[1.0, 3.0, 5.0, 2.0, 4.0, 6.0])),
    ]);
    let x = [tensor(&x, &[3, 1, 4, 6])];
    assert_close(&load(classifier([6, 4, 1]))?.run(&x)?[0], &values(&load(text)?.run(&x)?[0]));
    Ok(())
}

#[test]
fn lost_padding_is_noticed_but_dilation_is_not_mistaken_for_it() -> Result<()> {
    assert_refused(classifier([4, 4, 1]), &["node `node_5`", "padding of convolutions", "text"]);
    assert_refused(classifier([4, 3, 1]), &["node `node_3`", "padding of convolutions"]);
    let dilated = |declared: [usize; 3]| {
        let options = window(["3", "1"], ["1", "1"], ["2", "1"]);
        document(json!({
            "node": [node("Conv", "node_2", &["input_1", "k", "b"], options)],
            "initializer": [initializer("k", &[3, 1, 1, 1], &[1.0; 3]), initializer("b", &[1], &[0.5])],
            "input": [port("input_1", &[5, 1, 1])],
            "output": [port("node_2", &declared)],
        }))
    };
    assert_refused(dilated([5, 1, 1]), &["output `node_2`", "padding of convolutions"]);
    let x = tensor(&[1.0, 2.0, 3.0, 4.0, 5.0], &[1, 1, 1, 5]);
    assert_close(&load(dilated([3, 1, 1]))?.run(&[x])?[0], &[9.5]);
    Ok(())
}

#[test]
fn json_that_lacks_something_says_what() {
    let whole = classifier([6, 4, 1]);
    let changed = |old, new| whole.replace(old, new);
    assert_refused(changed("\"Flatten\"", "\"Dropout\""), &["node `node_4`", "rate of dropout"]);
    assert_refused(changed("\"Flatten\"", "\"Unknown\""), &["node `node_4`", "reshape, add"]);
    assert_refused(changed("\"Gemm\"", "\"MatMul\""), &["node `node_6`", "`MatMul`"]);
    assert_refused(changed("\"name\": \"g\"", "\"name\": \"h\""), &["initializer `g` is missing"]);
    assert_refused(changed("\"Athena\"", "\"pytorch\""), &["`pytorch`, not athena"]);
    assert_refused(changed("\"2\",", "\"2000000000\","), &["initializer `k`", "48 bytes"]);
}
