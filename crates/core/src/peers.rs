//! Sums over the processes that run the same step, each on its own rows of the batch.

pub use tritonia_ir::peers::{Peers, with_peers};

use crate::graph::{AllReduce, Op};
use crate::{Tensor, trace};

/// The sum of `x` over the processes, which is `x` where there is only one.
///
/// Its gradient is that of the sum of all the processes' losses.
#[track_caller]
pub fn total(x: &Tensor) -> Tensor {
    x.operation("total", |x| trace::apply(Op::AllReduce(AllReduce::Total), &[x]))
}

/// The sum of the i64s `x` over the processes before this one, which is 0 where there is only one.
#[track_caller]
pub fn earlier(x: &Tensor) -> Tensor {
    x.operation("earlier", |x| trace::apply(Op::AllReduce(AllReduce::Earlier), &[x]))
}
