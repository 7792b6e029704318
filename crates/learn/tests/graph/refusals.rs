//! Faulty graphs are errors that name the item, also inside a saved model.

use tritonia::graph::{Duvenaud, Graph, GraphOperator, GraphPool, Graphs, Kipf, Stack};
use tritonia::nn::{Context, Model};
use tritonia::{DType, Program, Result, Rng, Tensor};

use crate::{assert_fails, built, random_graph, run, saved_and_loaded};

fn vertices(count: usize, width: usize) -> Tensor {
    Tensor::ones([count, width], DType::F64)
}

fn path() -> Result<Graph> {
    Graph::new(vertices(3, 1), Tensor::matrix(&[[0i64, 1], [1, 2]]))
}

#[test]
fn faulty_inputs_are_named_by_a_model_and_by_its_file() -> Result<()> {
    let graph = Graph::join([&path()?.with_edge_weights(Tensor::vector(&[1.0, 1.0]))?])?;
    let model = built(Stack::new().on_graph(Kipf::blueprint(2)).on_graph(GraphPool::Sum), &graph)?;
    let program = saved_and_loaded(&Program::trace(&model, &graph.signature())?)?;
    let faults = [
        (
            1,
            Tensor::matrix(&[[0i64, 1], [1, 3]]),
            "edge 1 goes from vertex 1 to vertex 3, but there are 3",
        ),
        (1, Tensor::matrix(&[[-1i64, 1], [1, 2]]), "edge 0 goes from vertex -1"),
        (
            2,
            Tensor::vector(&[1.0, -0.5]),
            "vertex 2 has no degree to normalise by: the weight of edge 1",
        ),
        (2, Tensor::vector(&[f64::NAN, 1.0]), "vertex 1 has no degree"),
        (3, Tensor::vector(&[2i64, 2]), "add up to 4, but there are 3 vertices"),
        (3, Tensor::vector(&[4i64, -1]), "graph 1 has the size -1"),
        (3, Tensor::vector(&[2i64, 1]), "edge 1 joins graph 0 to graph 1"),
    ];
    for model in [&model as &dyn Model, &program] {
        for (position, faulty, cause) in &faults {
            let mut inputs = graph.inputs();
            inputs[*position] = faulty.clone();
            assert_fails(model.call(&inputs, &mut Context::inference()), cause);
        }
    }
    Ok(())
}

#[test]
fn a_graph_checks_its_parts() -> Result<()> {
    let edges = Tensor::matrix(&[[0i64, 1, 2], [1, 2, 7]]);
    assert_fails(
        Graph::new(vertices(3, 1), edges.clone()),
        "edge 2 goes from vertex 2 to vertex 7",
    );
    assert_fails(Graph::new(vertices(9, 1), edges.transpose()), "i64 [2, edges]");
    assert_fails(Graph::new(vertices(9, 1), edges.cast(DType::F64)), "not f64 [2, 3]");
    assert_fails(path()?.with_edge_features(vertices(3, 2)), "for 2 edges");
    assert_fails(path()?.with_edge_weights(vertices(2, 1)), "need shape [edges]");
    assert_fails(Graph::from_inputs(&[vertices(3, 1)]), "2 inputs or more");
    let mut swapped = random_graph(3, 2, &mut Rng::new(0))?.inputs();
    swapped.swap(2, 3);
    assert_fails(Graph::from_inputs(&swapped), "input 4, f64 of rank 2, is out of place");
    Ok(())
}

#[test]
fn a_data_set_names_the_graph_that_does_not_fit() -> Result<()> {
    assert_fails(Graphs::new([]), "empty");
    let wide = Graph::new(vertices(3, 2), path()?.edges().clone())?;
    assert_fails(Graphs::new([path()?, wide]), "vertices of graph 1 are f64 [3, 2]");
    let featured = path()?.with_edge_features(vertices(2, 1))?;
    assert_fails(Graphs::new([featured, path()?]), "edge features of graph 1 are none");
    let two = || Graphs::new([path()?, path()?]);
    assert_fails(two()?.with_graph_targets(vertices(3, 1)), "3 targets for 2 graphs");
    assert_fails(two()?.with_vertex_targets([vertices(3, 1)]), "targets for 1 graphs, but 2");
    assert_fails(
        two()?.with_vertex_targets([vertices(3, 1), vertices(2, 1)]),
        "targets of graph 1 need",
    );
    assert_fails(
        two()?.with_vertex_targets([vertices(3, 1), vertices(3, 2)]),
        "targets of graph 1 are",
    );
    Ok(())
}

#[test]
fn layers_say_what_they_need() -> Result<()> {
    let (plain, full) = (path()?, random_graph(4, 3, &mut Rng::new(0))?);
    assert_fails(built(GraphOperator::blueprint(2), &plain), "needs edge features");
    assert_fails(built(Duvenaud::blueprint(2, [0; 0], 1..=2), &plain), "at least 1 step");
    assert_fails(run(&built(Kipf::blueprint(2), &full)?, &plain), "[vertices, 3], not [3, 1]");
    let bare = Graph::new(full.vertices().clone(), full.edges().clone())?;
    assert_fails(run(&built(Duvenaud::blueprint(2, [2], 1..=2), &full)?, &bare), "[edges, 2]");
    Ok(())
}
