//! Each layer against its formula, in plain loops over dense matrices.

use tritonia::graph::{Duvenaud, Graph, GraphAttention, GraphOperator, Kipf};
use tritonia::nn::{Activation, Module};
use tritonia::{Result, Rng, Tensor};

use crate::checks::plain::{dot, softmax, times};
use crate::{assert_close, built, random_graph, run};

type Rows = Vec<Vec<f64>>;

/// The values in rows as long as the last axis.
fn rows(tensor: &Tensor) -> Result<Rows> {
    let width = tensor.shape()[tensor.rank() - 1];
    Ok(tensor.to_vec()?.chunks(width).map(<[f64]>::to_vec).collect())
}

fn parameters<const N: usize>(layer: &impl Module, paths: [&str; N]) -> [Rows; N] {
    paths.map(|path| layer.parameter(path).and_then(|value| rows(&value)).expect(path))
}

fn add(sum: &mut [f64], factor: f64, term: &[f64]) {
    assert_eq!(sum.len(), term.len());
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}

struct Edge {
    from: usize,
    features: Vec<f64>,
    weight: f64,
}

/// A graph, its vertex features, and the edges into each vertex.
fn case(self_loops: bool) -> Result<(Graph, Rows, Vec<Vec<Edge>>)> {
    const EDGES: usize = 19;
    let graph = random_graph(9, EDGES, &mut Rng::new(3))?;
    let inputs = graph.inputs();
    let (x, ends, weights) = (rows(&inputs[0])?, inputs[1].to_vec::<i64>()?, inputs[3].to_vec()?);
    let own = |from| self_loops.then(|| Edge { from, features: vec![0.0; 2], weight: 1.0 });
    let mut into: Vec<Vec<_>> = (0..x.len()).map(|v| own(v).into_iter().collect()).collect();
    for (e, features) in rows(&inputs[2])?.into_iter().enumerate() {
        let edge = Edge { from: ends[e] as usize, features, weight: weights[e] };
        into[ends[EDGES + e] as usize].push(edge);
    }
    Ok((graph, x, into))
}

#[test]
fn kipf_multiplies_by_the_normalised_adjacency_matrix() -> Result<()> {
    for (outputs, self_loops) in [(2, false), (5, false), (4, true)] {
        let (graph, x, into) = case(self_loops)?;
        let layer = built(Kipf::blueprint(outputs).self_loops(self_loops).bias(true), &graph)?;
        let [weight, bias] = parameters(&layer, ["weight", "bias"]);
        let mut adjacency = vec![vec![0.0; x.len()]; x.len()];
        for (row, edges) in adjacency.iter_mut().zip(&into) {
            edges.iter().for_each(|edge| row[edge.from] += edge.weight);
        }
        let degrees: Vec<f64> = adjacency.iter().map(|row| row.iter().sum()).collect();
        let mut y = vec![bias[0].clone(); x.len()];
        for (v, row) in adjacency.iter().enumerate() {
            for u in (0..x.len()).filter(|&u| degrees[u] * degrees[v] > 0.0) {
                add(&mut y[v], row[u] / (degrees[u] * degrees[v]).sqrt(), &times(&weight, &x[u]));
            }
        }
        assert_close(&run(&layer, &graph)?, &y.concat(), 1e-12);
    }
    Ok(())
}

#[test]
fn duvenaud_picks_weights_by_degree_and_reads_out_every_step() -> Result<()> {
    for (least, most, self_loops) in [(1, 3, false), (2, 4, true), (0, 1, false)] {
        let (graph, mut h, into) = case(self_loops)?;
        let blueprint = Duvenaud::blueprint(3, [4, 2], least..=most).self_loops(self_loops);
        let (layer, mut y) = (built(blueprint, &graph)?, vec![0.0; 3]);
        for (step, width) in [4, 2].into_iter().enumerate() {
            let paths = ["weight", "readout"].map(|name| format!("steps.{step}.{name}"));
            let [weight, readout] = parameters(&layer, [&paths[0], &paths[1]]);
            let updated = |edges: &Vec<Edge>| -> Vec<f64> {
                let d = edges.len().clamp(least, most) - least + 1;
                let mut m = vec![0.0; weight[0].len()];
                for edge in edges {
                    add(&mut m, 1.0 / d as f64, &[&h[edge.from][..], &edge.features].concat());
                }
                let z = times(&weight[(d - 1) * width..d * width], &m);
                z.iter().map(|z| 1.0 / (1.0 + (-z).exp())).collect()
            };
            h = into.iter().map(updated).collect();
            h.iter().for_each(|h| add(&mut y, 1.0, &softmax(&times(&readout, h))));
        }
        assert_close(&run(&layer, &graph)?, &y, 1e-12);
    }
    Ok(())
}

#[test]
fn the_operator_applies_a_matrix_for_each_edge() -> Result<()> {
    for (mean, leak) in [(false, None), (true, Some(0.3))] {
        let (graph, x, into) = case(false)?;
        let mut blueprint = GraphOperator::blueprint(4).hidden(5).mean(mean);
        if let Some(leak) = leak {
            blueprint = blueprint.kernel_activation(Activation::LeakyRelu(leak));
        }
        let layer = built(blueprint, &graph)?;
        let [u, bu] = parameters(&layer, ["hidden.weight", "hidden.bias"]);
        let [v, bv, w, b] = parameters(&layer, ["kernel_weight", "kernel_bias", "weight", "bias"]);
        let mut y = vec![b[0].clone(); x.len()];
        for ((y, own), edges) in y.iter_mut().zip(&x).zip(&into) {
            add(y, 1.0, &times(&w, own));
            for edge in edges {
                let (mut hidden, mut kernel) = (bu[0].clone(), bv[0].clone());
                add(&mut hidden, 1.0, &times(&u, &edge.features));
                hidden.iter_mut().for_each(|unit| *unit = unit.max(*unit * leak.unwrap_or(0.0)));
                add(&mut kernel, 1.0, &times(&v, &hidden));
                let kernel: Rows = kernel.chunks(3).map(<[f64]>::to_vec).collect();
                let share = if mean { 1.0 / edges.len() as f64 } else { 1.0 };
                add(y, share, &times(&kernel, &x[edge.from]));
            }
        }
        assert_close(&run(&layer, &graph)?, &y.concat(), 1e-12);
    }
    Ok(())
}

#[test]
fn attention_is_a_softmax_over_each_neighbourhood() -> Result<()> {
    for (average, self_loops, slope) in [(false, false, None), (true, true, Some(0.6))] {
        let (graph, x, into) = case(self_loops)?;
        let mut blueprint = GraphAttention::blueprint(4).heads(2).dropout(0.5);
        if let Some(slope) = slope {
            blueprint = blueprint.slope(slope);
        }
        let layer = built(blueprint.average(average).self_loops(self_loops), &graph)?;
        let [weight, source, target, of_edge, bias] =
            parameters(&layer, ["weight", "source", "target", "edge", "bias"]);
        let mut y = vec![bias[0].clone(); x.len()];
        for head in 0..2 {
            let z: Rows = x.iter().map(|x| times(&weight[4 * head..][..4], x)).collect();
            let (start, factor) = if average { (0, 0.5) } else { (4 * head, 1.0) };
            for (v, edges) in into.iter().enumerate() {
                let score = |edge: &Edge| {
                    let ends = dot(&source[head], &z[edge.from]) + dot(&target[head], &z[v]);
                    let raw = ends + dot(&of_edge[head], &edge.features);
                    raw.max(slope.unwrap_or(0.2) * raw)
                };
                let shares = softmax(&edges.iter().map(score).collect::<Vec<_>>());
                for (edge, share) in edges.iter().zip(shares) {
                    add(&mut y[v][start..][..4], factor * share, &z[edge.from]);
                }
            }
        }
        assert_close(&run(&layer, &graph)?, &y.concat(), 1e-12);
    }
    Ok(())
}

#[test]
fn a_lonely_last_vertex_gives_a_row_of_zeros_in_its_place() -> Result<()> {
    let x = Tensor::matrix(&[[1.0], [2.0], [3.0]]);
    let graph = Graph::new(x, Tensor::matrix(&[[0i64], [1]]))?.undirected()?;
    let kipf = built(Kipf::blueprint(1), &graph)?;
    let attention = built(GraphAttention::blueprint(1).bias(false), &graph)?;
    let outputs = [run(&kipf, &graph)?, run(&attention, &graph)?];
    for (y, weight) in
        outputs.iter().zip([kipf.parameter("weight")?, attention.parameter("weight")?])
    {
        assert_close(y, &[2.0 * weight.item()?, weight.item()?, 0.0], 1e-15);
    }
    Ok(())
}
