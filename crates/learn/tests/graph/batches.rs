//! Joined graphs, data sets and saved graph models.

use tritonia::data::Dataset;
use tritonia::graph::{
    Duvenaud, Graph, GraphAttention, GraphOperator, GraphPool, Graphs, Kipf, Stack,
};
use tritonia::nn::{Activation, AnyBlueprint, Context, Linear, gradients};
use tritonia::{DType, Program, Result, Rng, Tensor};

use crate::{assert_close, built, every_layer, random_graph, run, saved_and_loaded};

/// Among them one without vertices, one without edges, and one with a single edge.
fn assorted() -> Result<Vec<Graph>> {
    let mut rng = Rng::new(2);
    let sizes = [(6, 11), (0, 0), (1, 0), (3, 1), (1, 1), (4, 4), (700, 2500), (0, 0)];
    sizes.into_iter().map(|(vertices, edges)| random_graph(vertices, edges, &mut rng)).collect()
}

#[test]
fn a_batch_gives_what_its_graphs_give_alone() -> Result<()> {
    let graphs = assorted()?;
    let batch = Graph::join(&graphs)?;
    for layer in every_layer(&batch)? {
        let alone = graphs.iter().map(|graph| run(&layer, graph)?.to_vec::<f64>());
        assert_close(&run(&layer, &batch)?, &alone.collect::<Result<Vec<_>>>()?.concat(), 1e-12);
    }
    Ok(())
}

#[test]
fn a_saved_model_takes_any_numbers_of_vertices_edges_and_graphs() -> Result<()> {
    let graphs = assorted()?;
    let example = Graph::join(&graphs[4..5])?;
    for layer in every_layer(&example)? {
        let program = saved_and_loaded(&Program::trace(&layer, &example.signature())?)?;
        for part in [&graphs[..], &graphs[2..3], &graphs[3..6]] {
            let batch = Graph::join(part)?;
            assert_close(&run(&program, &batch)?, &run(&layer, &batch)?.to_vec()?, 1e-12);
        }
    }
    Ok(())
}

#[test]
fn pools_reduce_each_graph() -> Result<()> {
    let loose =
        |values: &[f64]| Graph::new(Tensor::vector(values), Tensor::zeros([2, 0], DType::I64));
    let batch = Graph::join(&[loose(&[-1.0, -3.0])?, loose(&[])?, loose(&[5.0])?])?;
    assert_close(&run(&GraphPool::Sum, &batch)?, &[-4.0, 0.0, 5.0], 0.0);
    assert_close(&run(&GraphPool::Mean, &batch)?, &[-2.0, 0.0, 5.0], 0.0);
    assert_close(&run(&GraphPool::Max, &batch)?, &[-1.0, 0.0, 5.0], 0.0);
    Ok(())
}

#[test]
fn edges_are_added_with_their_features_and_weights() -> Result<()> {
    let graph =
        Graph::new(Tensor::zeros([2, 1], DType::F64), Tensor::matrix(&[[0i64, 1], [1, 1]]))?
            .with_edge_features(Tensor::vector(&[3.0, 4.0]))?
            .with_edge_weights(Tensor::vector(&[5.0, 6.0]))?;
    let inputs = graph.undirected()?.with_self_loops()?.inputs();
    assert_eq!(inputs[1].to_vec::<i64>()?, [0, 1, 1, 0, 1, 1, 1, 0, 0, 1]);
    assert_close(&inputs[2], &[3.0, 4.0, 3.0, 0.0, 0.0], 0.0);
    assert_close(&inputs[3], &[5.0, 6.0, 5.0, 1.0, 1.0], 0.0);
    Ok(())
}

#[test]
fn a_data_set_joins_graphs_targets_and_masks_in_the_order_asked() -> Result<()> {
    let pair = Graph::new(Tensor::matrix(&[[1.0], [2.0]]), Tensor::matrix(&[[0i64], [1]]))?;
    let single = Graph::new(Tensor::matrix(&[[3.0]]), Tensor::matrix(&[[0i64], [0]]))?;
    let data = Graphs::new([pair, single])?
        .with_vertex_targets([Tensor::vector(&[4i64, 5]), Tensor::vector(&[6i64])])?
        .with_weights([Tensor::vector(&[true, false]), Tensor::vector(&[true])])?;
    assert_eq!(data.batch(&[0])?.inputs.len(), 2);

    let data = data
        .with_graph_targets(Tensor::vector(&[7.0, 8.0]))?
        .with_edge_targets([Tensor::vector(&[9.0]), Tensor::vector(&[10.0])])?;
    let batch = data.batch(&[1, 0])?;
    assert_close(&batch.inputs[0], &[3.0, 1.0, 2.0], 0.0);
    assert_eq!(batch.inputs[1].to_vec::<i64>()?, [0, 1, 0, 2]);
    assert_eq!(batch.inputs[2].to_vec::<i64>()?, [1, 2]);
    assert_eq!(batch.targets[0].to_vec::<i64>()?, [6, 4, 5]);
    assert_close(&batch.targets[1], &[8.0, 7.0], 0.0);
    assert_close(&batch.targets[2], &[10.0, 9.0], 0.0);
    assert_eq!(batch.weights.expect("a mask").to_vec::<bool>()?, [true, true, false]);

    assert_eq!(data.shape_class(0), data.shape_class(1));
    let apart = data.graph_sizes(false);
    assert_ne!(apart.shape_class(0), apart.shape_class(1));
    Ok(())
}

#[test]
fn a_stack_hands_the_graph_to_its_graph_layers() -> Result<()> {
    let batch = Graph::join(&assorted()?)?;
    let stack = Stack::new()
        .on_graph(Kipf::blueprint(4))
        .then(Activation::Tanh)
        .on_graph(GraphPool::Mean)
        .then(Linear::blueprint(2));
    let model = built(stack, &batch)?;
    let value = |path| tritonia::nn::Module::parameter(&model, path);
    let h = batch.propagate(batch.vertices())?.matmul(&value("0.weight")?.transpose()).tanh();
    let y = batch.members()?.mean(&h)?.matmul(&value("3.weight")?.transpose()) + value("3.bias")?;
    assert_close(&run(&model, &batch)?, &y.to_vec()?, 1e-12);
    Ok(())
}

#[test]
fn pairs_of_layers_have_the_gradient_of_their_graphs_alone() -> Result<()> {
    let mut rng = Rng::new(3);
    let graphs: Vec<_> =
        (0..12).map(|more| random_graph(40 + more, 150, &mut rng)).collect::<Result<_>>()?;
    let batch = Graph::join(&graphs)?;
    let on_vertices = [
        AnyBlueprint::new(Kipf::blueprint(6).self_loops(true)),
        AnyBlueprint::new(GraphOperator::blueprint(4).hidden(4)),
        AnyBlueprint::new(GraphAttention::blueprint(3).heads(2)),
    ];
    let readouts = [
        AnyBlueprint::new(Duvenaud::blueprint(3, [4, 2], 1..=3)),
        AnyBlueprint::new(GraphPool::Mean),
        AnyBlueprint::new(GraphPool::Max),
    ];
    for first in &on_vertices {
        for second in on_vertices.iter().chain(&readouts) {
            let layers = Stack::new().then(Linear::blueprint(5)).on_graph(first.clone());
            let model = built(layers.then(Activation::Tanh).on_graph(second.clone()), &batch)?;
            let gradient = |graphs: &[Graph]| {
                let graph = &Graph::join(graphs)?;
                let loss = |model: &_, _: &mut _| Ok(run(model, graph)?.sin().sum());
                gradients(&model, &mut Context::inference(), loss)?.1.flat()
            };
            let alone = graphs.chunks(1).map(gradient).reduce(|sum, term| Ok(sum? + term?));
            assert_close(&gradient(&graphs)?, &alone.unwrap()?.to_vec()?, 1e-11);
        }
    }
    Ok(())
}
