//! Graphs, and layers that pass messages along their edges.
//!
//! A graph model takes these inputs, of which the last three are optional:
//!
//! | Input | Type and shape | Meaning |
//! |---|---|---|
//! | vertices | `[vertices, features]` | |
//! | edges | i64 `[2, edges]` | Row 0 holds the sources and row 1 the targets, counted from 0 |
//! | edge features | `[edges, features]` | |
//! | edge weights | `[edges]` | |
//! | graph sizes | i64 `[graphs]` | The number of vertices in each graph of a batch |
//!
//! Every layer here takes that list, and reads what it needs of it. Messages go from source to
//! target, and no layer adds self-loops unless it is asked to.
//!
//! ```
//! use tritonia::graph::{Graph, GraphPool, Graphs, Kipf, Stack};
//! use tritonia::nn::{Activation, Blueprint, Linear};
//! use tritonia::optim::{Adam, Optimiser};
//! use tritonia::train::Trainer;
//! use tritonia::{DType, Program, Rng, Tensor, loss};
//!
//! let pair = Graph::new(Tensor::matrix(&[[1.0], [2.0]]), Tensor::matrix(&[[0i64], [1]]))?;
//! let path = Graph::new(Tensor::ones([3, 1], DType::F64), Tensor::matrix(&[[0i64, 1], [1, 2]]))?;
//! let data = Graphs::new([pair.undirected()?, path.undirected()?])?
//!     .with_graph_targets(Tensor::matrix(&[[-1.0], [2.0]]))?;
//!
//! let mut model = Stack::new()
//!     .on_graph(Kipf::blueprint(8).self_loops(true))
//!     .then(Activation::Tanh)
//!     .on_graph(GraphPool::Sum)
//!     .then(Linear::blueprint(1))
//!     .build_for(&data.examples(), DType::F64, &mut Rng::new(0))?;
//! Trainer::new(loss::Mse, Optimiser::new(Adam::new(), 0.01)).epochs(5).fit(&mut model, &data)?;
//! let program = Program::trace(&model, &data.signature())?;
//! assert_eq!(program.run(&Graph::join([&path])?.inputs())?[0].shape(), [1, 1]);
//! # Ok::<(), tritonia::Error>(())
//! ```

mod dataset;
mod join;
mod layers;
mod messages;
mod parts;
mod segments;
mod stack;
mod structure;

pub use dataset::Graphs;
pub use layers::*;
pub use segments::Segments;
pub use stack::Stack;
pub use structure::Graph;
