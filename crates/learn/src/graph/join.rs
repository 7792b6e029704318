//! Several graphs as one. This runs for every batch, so it copies bytes and compiles nothing.

use tritonia_core::internal::{bytes, elements, from_bytes};
use tritonia_core::{Result, Tensor, bail, ensure};

use super::Graph;

impl Graph {
    /// The graphs side by side, as one with no edges between them. It has graph sizes, so that
    /// [`Graph::members`] tells them apart.
    #[doc(alias = "batch", alias = "collate")]
    pub fn join<'a>(graphs: impl IntoIterator<Item = &'a Graph>) -> Result<Self> {
        let graphs: Vec<_> = graphs.into_iter().collect();
        check_alike(&graphs)?;
        let (mut from, mut to, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        let mut start = 0;
        for graph in &graphs {
            let ends = elements::<i64>(&graph.edges)?;
            let (own_from, own_to) = ends.split_at(ends.len() / 2);
            from.extend(own_from.iter().map(|vertex| vertex + start));
            to.extend(own_to.iter().map(|vertex| vertex + start));
            let size = graph.vertices.shape()[0] as i64;
            match &graph.sizes {
                Some(joined) => sizes.extend_from_slice(elements::<i64>(joined)?),
                None => sizes.push(size),
            }
            start += size;
        }
        from.append(&mut to);
        let optional = |part: fn(&Graph) -> Option<&Tensor>| {
            part(graphs[0]).map(|_| end_to_end(graphs.iter().filter_map(|graph| part(graph))))
        };
        Ok(Self {
            vertices: end_to_end(graphs.iter().map(|graph| &graph.vertices))?,
            edges: Tensor::new(&from, [2, from.len() / 2])?,
            edge_features: optional(Self::edge_features).transpose()?,
            edge_weights: optional(Self::edge_weights).transpose()?,
            sizes: Some(Tensor::vector(&sizes)),
        })
    }
}

/// Requires that there are graphs, and that they differ only in their numbers of vertices and edges.
pub(super) fn check_alike(graphs: &[&Graph]) -> Result<()> {
    ensure!(!graphs.is_empty(), "the list of graphs is empty");
    check_rows_alike("vertices", graphs.iter().map(|graph| Some(graph.vertices())))?;
    check_rows_alike("edge features", graphs.iter().map(|graph| graph.edge_features()))?;
    check_rows_alike("edge weights", graphs.iter().map(|graph| graph.edge_weights()))
}

/// Requires that all graphs have rows of one type and shape, or that none has any.
pub(super) fn check_rows_alike<'a>(
    what: &str,
    all: impl Iterator<Item = Option<&'a Tensor>>,
) -> Result<()> {
    let row =
        |values: Option<&Tensor>| values.map(|rows| (rows.dtype(), rows.shape().split_off(1)));
    let mut all = all.enumerate();
    let first = all.next().and_then(|(_, first)| first);
    let wanted = row(first);
    let Some((number, odd)) = all.find(|&(_, other)| row(other) != wanted) else { return Ok(()) };
    let [first, odd] = [first, odd].map(|values| match values {
        Some(values) => format!("{} {:?}", values.dtype(), values.shape()),
        None => "none".to_owned(),
    });
    bail!(Shape: "the {what} of graph {number} are {odd}, but those of graph 0 are {first}");
}

/// Joins tensors whose rows are alike along their first axis.
pub(super) fn end_to_end<'a>(parts: impl Iterator<Item = &'a Tensor> + Clone) -> Result<Tensor> {
    let Some(first) = parts.clone().next() else { bail!("there is nothing to join") };
    let mut shape = first.shape();
    shape[0] = parts.clone().map(|part| part.shape()[0]).sum();
    from_bytes(first.dtype(), &shape, &parts.map(bytes).collect::<Result<Vec<_>>>()?.concat())
}
