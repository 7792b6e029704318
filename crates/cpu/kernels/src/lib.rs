//! The CPU kernels behind `tritonia`. Not public API.
//!
//! A kernel is built from shapes, once, and then run on bytes any number of times. It allocates
//! nothing and starts no thread: the caller supplies outputs, scratch and a team.

mod cache;
mod conv;
mod fourier;
mod fused;
mod geometry;
mod gram;
mod kernel;
mod linalg;
mod maths;
mod matmul;
mod microkernels;
mod pool;
mod reduce;
pub mod simd;
mod sort;
mod sparse;
mod subnormals;
mod symmetric;
mod team;
mod updates;
mod windows;

pub use cache::level_2_cache_bytes;
pub use conv::{ConvMethod, conv, conv_method, direct_conv};
pub use fourier::fourier;
pub use fused::{FusedProgram, FusedShape, Lookup, RowReduction, fused};
pub use geometry::{ConvAxis, ConvShape, PadAxis, PoolAxis, PoolShape, View};
pub use gram::{Divisor, Rows, Triangle};
pub use kernel::{Fault, Kernel, Outcome, Reads, Writes, from_fn};
pub use linalg::linalg;
pub use matmul::{MatMulShape, matmul};
pub use pool::Pool;
pub use reduce::{accumulate, arg_max, cumulative_sum, reduce};
pub use simd::InstructionSet;
pub use sort::arg_sort;
pub use sparse::{SparseFactor, SparseShape, sparse_product};
pub use subnormals::without_subnormals;
pub use symmetric::Symmetric;
pub use team::{Disjoint, Team};
pub use tritonia_ops::*;
pub use updates::{AdamLoop, UpdateLoops};
pub use windows::{
    Indexing, Piece, RowSums, average_pool, average_pool_adjoint, carry_bytes, gather, max_pool,
    pad, pad_adjoint, place, scatter,
};
