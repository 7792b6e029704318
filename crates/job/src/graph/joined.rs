//! Takes graphs apart that lie side by side in one.

use tritonia_core::{Result, Tensor, ensure};
use tritonia_learn::data::{Batch, Source};
use tritonia_learn::graph::{Graph, Graphs, Segments};

/// The graphs of a batch, whose targets have a row for each vertex or else for each graph.
pub fn separated(batch: Batch) -> Result<Graphs> {
    let joined = Graph::from_inputs(&batch.inputs)?;
    let has_sizes = batch.inputs[2..].iter().any(|input| !input.dtype().is_float());
    let (graphs, members) =
        (Graphs::new(pieces(&joined)?)?.graph_sizes(has_sizes), joined.members()?);
    batch.targets.into_iter().try_fold(graphs, |graphs, target| {
        match target.shape().first() == joined.vertices().shape().first() {
            true => graphs.with_vertex_targets(grouped(&target, &members)?),
            false => graphs.with_graph_targets(target),
        }
    })
}

/// The rows of `values` that belong to each segment.
pub(super) fn grouped(values: &Tensor, segments: &Segments) -> Result<Vec<Tensor>> {
    let (ids, shape) = (segments.ids().to_vec::<i64>()?, values.shape());
    ensure!(shape.first() == Some(&ids.len()), "needs {} rows, not the shape {shape:?}", ids.len());
    let mut rows = vec![Vec::new(); segments.sizes()?.shape()[0]];
    ids.iter().enumerate().for_each(|(row, &id)| rows[id as usize].push(row));
    let source = Source::from(values.clone());
    rows.iter().map(|rows| source.take(rows)).collect()
}

/// The graphs that were joined.
pub(super) fn pieces(joined: &Graph) -> Result<Vec<Graph>> {
    let members = joined.members()?;
    let count = members.sizes()?.shape()[0];
    let by_graph = Segments::new(joined.sources()?.gather(members.ids())?, count)?;
    let per_edge =
        |values: Option<&Tensor>| values.map(|values| grouped(values, &by_graph)).transpose();
    let (features, weights) = (per_edge(joined.edge_features())?, per_edge(joined.edge_weights())?);
    let edges = grouped(&joined.edges().transpose(), &by_graph)?;
    let mut start = 0;
    let piece = |(number, vertices): (usize, Tensor)| {
        let own_edges = edges[number].transpose() - start;
        start += vertices.shape()[0] as i64;
        let further = [&features, &weights].into_iter().flatten().map(|all| all[number].clone());
        Graph::from_inputs(&[vertices, own_edges].into_iter().chain(further).collect::<Vec<_>>())
    };
    grouped(joined.vertices(), &members)?.into_iter().enumerate().map(piece).collect()
}
