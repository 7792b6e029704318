//! Graphs, their layers and their data sets.

mod batches;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod dense;
mod derivatives;
mod refusals;
mod segments;

use checks::{assert_fails, assert_within, saved_and_loaded};
use tritonia::graph::{Duvenaud, Graph, GraphAttention, GraphOperator, GraphPool, Kipf};
use tritonia::nn::{AnyBlueprint, AnyLayer, Blueprint, Context, Model, Module};
use tritonia::{DType, Result, Rng, Tensor};

/// Random directed edges, among them loops and parallel ones. The last vertex has none.
fn random_graph(vertices: usize, edges: usize, rng: &mut Rng) -> Result<Graph> {
    let ends = rng.integers([2, edges], vertices.max(2) - 1);
    Graph::new(rng.normal([vertices, 3], DType::F64), ends)?
        .with_edge_features(rng.normal([edges, 2], DType::F64))?
        .with_edge_weights(rng.normal([edges], DType::F64).exp())
}

/// Builds a layer, and gives every parameter random values, since biases start at 0.
fn built<B: Blueprint>(blueprint: B, graph: &Graph) -> Result<B::Layer> {
    let mut rng = Rng::new(5);
    let mut layer = blueprint.build_for(&graph.examples(), DType::F64, &mut rng)?;
    layer.visit_mut(&mut |_, param| param.set(rng.normal(param.value().shape(), DType::F64) * 0.5));
    Ok(layer)
}

fn every_layer(graph: &Graph) -> Result<Vec<AnyLayer>> {
    let blueprints = [
        AnyBlueprint::new(Kipf::blueprint(2)),
        AnyBlueprint::new(Kipf::blueprint(4).self_loops(true).bias(true)),
        AnyBlueprint::new(Duvenaud::blueprint(3, [4, 2], 1..=3)),
        AnyBlueprint::new(Duvenaud::blueprint(2, [3], 2..=2).self_loops(true)),
        AnyBlueprint::new(GraphOperator::blueprint(2).hidden(4)),
        AnyBlueprint::new(GraphOperator::blueprint(2).mean(true)),
        AnyBlueprint::new(GraphAttention::blueprint(3).heads(2)),
        AnyBlueprint::new(GraphAttention::blueprint(2).heads(3).average(true).self_loops(true)),
        AnyBlueprint::new(GraphPool::Sum),
        AnyBlueprint::new(GraphPool::Mean),
        AnyBlueprint::new(GraphPool::Max),
    ];
    blueprints.into_iter().map(|blueprint| built(blueprint, graph)).collect()
}

fn run(layer: &impl Model, graph: &Graph) -> Result<Tensor> {
    Ok(layer.call(&graph.inputs(), &mut Context::inference())?.swap_remove(0))
}

#[track_caller]
fn assert_close(actual: &Tensor, expected: &[f64], tolerance: f64) {
    assert_within("values", &actual.to_vec().expect("f64 values"), expected, tolerance);
}
