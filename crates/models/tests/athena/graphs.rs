//! The graph cards, against plain loops over a small graph.

use serde_json::json;
use tritonia::{Result, Tensor};

use crate::json::{document, initializer, node, port};
use crate::support::*;

/// Sources and targets. The degrees are 2, 3, 1 and, for the last vertex, 0.
const EDGES: [[usize; 6]; 2] = [[0, 1, 0, 1, 2, 1], [0, 0, 1, 1, 1, 2]];
const VERTICES: usize = 4;

type Rows = Vec<Vec<f64>>;

/// Two features for each vertex, and one for each edge.
fn features() -> (Rows, Vec<f64>) {
    let [_, vertices, edges] = draws([100, 2 * VERTICES, 6]);
    (vertices.chunks(2).map(<[_]>::to_vec).collect(), edges)
}

fn run(contents: &str, inputs: usize) -> Result<Tensor> {
    let (vertices, edges) = features();
    let index = Tensor::matrix(&EDGES.map(|row| row.map(|vertex| vertex as i64)));
    let all = [tensor(&vertices.concat(), &[VERTICES, 2]), index, tensor(&edges, &[6, 1])];
    Ok(load(contents)?.run(&all[..inputs])?.remove(0))
}

fn degree(vertex: usize) -> usize {
    EDGES[1].iter().filter(|&&target| target == vertex).count()
}

/// The sum of `message(source, edge)` over the edges into a vertex.
fn received(vertex: usize, width: usize, message: impl Fn(usize, usize) -> Vec<f64>) -> Vec<f64> {
    let edges = (0..6).filter(|&edge| EDGES[1][edge] == vertex);
    edges.fold(vec![0.0; width], |total, edge| sum(&[&total, &message(EDGES[0][edge], edge)]))
}

fn kipf_step(h: &Rows, matrix: &[f64], activation: impl Fn(&[f64]) -> Vec<f64>) -> Rows {
    let vertex = |v| {
        let scaled = |u: usize, _| map(&h[u], |x| x / ((degree(u) * degree(v)) as f64).sqrt());
        activation(&product(matrix, &received(v, h[0].len(), scaled)))
    };
    (0..VERTICES).map(vertex).collect()
}

fn graph_input(edge_features: usize) -> String {
    card("INPUT", "", &format!("INPUT_SHAPE = 2 {edge_features}; USE_GRAPH_INPUT = T"))
}

/// Two Kipf steps, whose result is joined to the input and passed to a graph operator.
pub fn chain() -> String {
    let [first, second, operator] = draws([6, 3, 2 + 2 + 12 + 6 + 6 + 2]);
    let kipf = format!(
        "NUM_TIME_STEPS = 2; NUM_VERTEX_FEATURES = 2 3 1; {}; {}",
        activation("tanh; scale = 2"),
        weights(&[&first, &second])
    );
    let operator = format!(
        "NUM_INPUTS = 3; NUM_OUTPUTS = 2; COORD_DIM = 1; KERNEL_HIDDEN = 2; USE_BIAS = T; {}; {}",
        activation("softmax"),
        weights(&[&operator])
    );
    network(&[
        graph_input(0),
        card("KIPF", "1", &kipf),
        card("CONCATENATE", "1 2", "INPUT_LAYER_IDS = 3 1"),
        card("GRAPH_NOP", "3", &operator),
    ])
}

#[test]
fn kipf_steps_and_the_graph_operator_follow_their_formulas() -> Result<()> {
    let [first, second, u, u_bias, v, v_bias, w, bias] = draws([6, 3, 2, 2, 12, 6, 6, 2]);
    let ((x, edges), bent) = (features(), |z: &[f64]| map(z, |z| 2.0 * z.tanh()));
    let h = kipf_step(&kipf_step(&x, &first, bent), &second, bent);
    let whole = chain();
    let (kipf_alone, _) = whole.split_once("CONCATENATE").unwrap();
    assert_close(&run(kipf_alone, 2)?, &h.concat());

    let joined: Rows = h.iter().zip(&x).map(|(h, x)| [&h[..], x].concat()).collect();
    let message = |source: usize, edge: usize| {
        let hidden = map(&sum(&[&product(&u, &[edges[edge]]), &u_bias]), |z| z.max(0.0));
        product(&sum(&[&product(&v, &hidden), &v_bias]), &joined[source])
    };
    let vertex = |v| softmax(&sum(&[&received(v, 2, message), &product(&w, &joined[v]), &bias]));
    assert_close(&run(&whole, 3)?, &(0..VERTICES).flat_map(vertex).collect::<Vec<_>>());
    let expected =
        ["vertices: f32[vertices, 2]", "edges: i64[2, edges]", "edge_features: f32[edges, 1]"];
    assert_eq!(signature(&load(whole)?), expected);
    Ok(())
}

/// Two matrices `[2, 3]` for each of two steps, then a readout `[4, 2]` for each, by columns.
fn duvenaud_weights() -> [Vec<f64>; 4] {
    draws([12, 12, 8, 8])
}

fn duvenaud_by_loops(least_degree: usize) -> Vec<f64> {
    let ([first, second, first_readout, second_readout], (mut h, edges)) =
        (duvenaud_weights(), features());
    let mut total = vec![0.0; 4];
    for (matrices, readout) in [(first, first_readout), (second, second_readout)] {
        let vertex = |v| {
            let bucket = degree(v).clamp(least_degree, least_degree + 1) - least_degree;
            let message = received(v, 3, |u, edge| [&h[u][..], &[edges[edge]]].concat());
            map(&product(&matrices[6 * bucket..][..6], &message), |z| {
                (z / (bucket + 1) as f64).tanh()
            })
        };
        h = (0..VERTICES).map(vertex).collect();
        total = h.iter().fold(total, |total, h| sum(&[&total, &softmax(&product(&readout, h))]));
    }
    total
}

#[test]
fn a_duvenaud_card_takes_its_width_from_what_follows() -> Result<()> {
    let duvenaud = |more: &str| {
        let body = format!(
            "NUM_TIME_STEPS = 2; NUM_VERTEX_FEATURES = 2 2 2; NUM_EDGE_FEATURES = 1 1 1; {more}; \
             ACTIVATION: MESSAGE; name = tanh; END ACTIVATION; \
             ACTIVATION: READOUT; name = softmax; END ACTIVATION; {}",
            weights(&[&duvenaud_weights().concat()])
        );
        network(&[graph_input(1), card("DUVENAUD", "1", &body)])
    };
    let [last] = draws([4]);
    let followed =
        duvenaud("") + &card("DROPOUT", "2", "INPUT_SHAPE = 4; RATE = 0") + &dense("3", 4, &last);
    assert_close(&run(&followed, 3)?, &product(&last, &duvenaud_by_loops(1)));
    assert_refused(duvenaud(""), &["card 2", "not store", "NUM_OUTPUTS"]);
    let y = run(&duvenaud("NUM_OUTPUTS = 4; MIN_VERTEX_DEGREE = 2"), 3)?;
    assert_eq!(y.shape(), [1, 4]);
    assert_close(&y, &duvenaud_by_loops(2));
    Ok(())
}

/// Matrices of this many rows and columns, from storage by columns to storage by rows.
fn by_rows(values: &[f64], rows: usize, columns: usize) -> Vec<f64> {
    let cells = || (0..rows * columns).map(|cell| cell % columns * rows + cell / columns);
    values.chunks(rows * columns).flat_map(|matrix| cells().map(|cell| matrix[cell])).collect()
}

pub fn duvenaud_json() -> String {
    let [first, second, first_readout, second_readout] = duvenaud_weights();
    let description = "subtype=duvenaud;num_time_steps=2;min_vertex_degree=2;max_vertex_degree=3;\
                       num_vertex_features=2 2 2;num_edge_features=1 1 1;num_outputs=4;\
                       message_activation=tanh";
    document(json!({
        "node": [
            node("Identity", "node_1_rename_vertex", &["input_2_vertex"], json!([])),
            node("Identity", "node_1_identity", &["node_1_readout"], json!([])),
        ],
        "initializer": [
            initializer("node_1_t1_W", &[2, 2, 3], &by_rows(&first, 2, 3)),
            initializer("node_1_t2_W", &[2, 2, 3], &by_rows(&second, 2, 3)),
            initializer("node_1_ro_t1_R", &[4, 2], &by_rows(&first_readout, 4, 2)),
            initializer("node_1_ro_t2_R", &[4, 2], &by_rows(&second_readout, 4, 2)),
        ],
        "input": [port("input_2_vertex", &[2]), port("input_2_edge", &[1]), port("input_2_degree", &[])],
        "output": [port("node_1_identity", &[4])],
        "metadataProps": [{"key": "athena_gnn_node_1", "value": description}],
    }))
}

#[test]
fn a_graph_layer_in_json_is_read_from_its_description() -> Result<()> {
    assert_close(&run(&duvenaud_json(), 3)?, &duvenaud_by_loops(2));
    Ok(())
}
