//! What a graph offers to the layers that pass messages on it.

use tritonia_core::internal::check_all;
use tritonia_core::{DType, Result, Tensor, compile};

use super::segments::per_row;
use super::{Graph, Segments};

impl Graph {
    /// The edges by their source vertices. Its [`Segments::gather`] starts a message.
    pub fn sources(&self) -> Result<Segments> {
        self.ends(0)
    }

    /// The edges by their target vertices. Its [`Segments::sum`] delivers the messages.
    pub fn targets(&self) -> Result<Segments> {
        self.ends(1)
    }

    fn ends(&self, row: isize) -> Result<Segments> {
        Segments::new(compile(|| Ok(self.edges.at(0, row)))?, self.vertices.dim(0))
    }

    /// The vertices by the graphs that were joined, for readouts. Without graph sizes there is one.
    pub fn members(&self) -> Result<Segments> {
        let Some(sizes) = &self.sizes else {
            return Segments::new(Tensor::zeros([self.vertices.dim(0)], DType::I64), 1);
        };
        let ids = compile(|| {
            let (vertices, graphs) = (self.vertices.dim(0), sizes.dim(0));
            let (count, total) = (Tensor::from_dim(&vertices, DType::I64), sizes.sum());
            let each = check_all(&sizes.greater_equal(0), "graph {0} has the size {1}", &[sizes])?;
            let message = "the graph sizes add up to {1}, but there are {2} vertices";
            let all = check_all(&total.equal(&count).unsqueeze(0), message, &[&total, &count])?;
            // A vertex's graph is the number of graphs that have ended before it.
            let ends = (each & all).select(sizes.cumulative_sum(0), &count + 1);
            let ended = ends.ones_like().scatter_add(0, &ends, &vertices + 1).cumulative_sum(0);
            let ids = ended.slice(0, ..-1);

            let [from, to] = [0, 1].map(|row| ids.take(0, &self.edges.at(0, row)));
            let message = "edge {0} joins graph {1} to graph {2}: the graph sizes must follow the \
                           order of the vertices";
            let apart = check_all(&from.equal(&to), message, &[&from, &to])?;
            Ok(apart.select(ids, Tensor::from_dim(graphs, DType::I64)))
        })?;
        Segments::new(ids, sizes.dim(0))
    }

    /// `yᵥ = Σ w xᵤ / sqrt(nᵥ nᵤ)` over the edges from `u` to `v`, for `x` of shape `[vertices, ..]`.
    ///
    /// `w` is the edge's weight, or 1, and `nᵥ` the sum of the weights into `v`. A vertex where that
    /// is 0 neither sends nor receives. A negative weight is an error that names the vertex.
    pub fn propagate(&self, x: &Tensor) -> Result<Tensor> {
        compile(|| {
            let (sources, targets) = (self.sources()?, self.targets()?);
            let weights = match self.edge_weights() {
                Some(weights) => {
                    let message = "vertex {1} has no degree to normalise by: the weight of edge \
                                   {0} into it is negative or NaN";
                    let valid = check_all(&weights.greater_equal(0), message, &[targets.ids()])?;
                    valid.select(weights, f64::NAN).cast(x.dtype())
                }
                None => Tensor::ones([self.edges.dim(1)], x.dtype()),
            };
            let degrees = targets.sum(&weights)?;
            let lonely = degrees.equal(0);
            let scales = lonely.select(0, 1.0 / lonely.select(1, &degrees).sqrt());
            let sent = sources.gather(&(x * per_row(&scales, x)))? * per_row(&weights, x);
            Ok(targets.sum(&sent)? * per_row(&scales, x))
        })
    }
}
