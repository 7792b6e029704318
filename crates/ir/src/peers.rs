//! The other processes that run the same step, each on its own rows of the batch.

use std::cell::RefCell;
use std::rc::Rc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tritonia_ops::ElementType;

use crate::graph::AllReduce;
use crate::{Replaced, Result, bail};

/// Replaces this process's values with the result of an all-reduce, which all processes enter.
pub type Peers = Rc<dyn Fn(AllReduce, &mut [f64]) -> Result<()>>;

thread_local! {
    static PEERS: RefCell<Option<Peers>> = const { RefCell::new(None) };
}

/// Runs `body` with the all-reduces of this thread's plans going to `peers`.
pub fn with_peers<T>(peers: Peers, body: impl FnOnce() -> T) -> T {
    let _restore = Replaced::new(&PEERS, Some(peers));
    body()
}

/// Whether this thread is inside [`with_peers`].
pub fn present() -> bool {
    PEERS.with_borrow(Option::is_some)
}

/// Runs an [`Op::AllReduce`](crate::graph::Op::AllReduce) on the host. An error of the peers comes
/// back as it is.
pub fn all_reduce(
    kind: AllReduce,
    element: ElementType,
    own: &[u8],
    sums: &mut [u8],
) -> Result<()> {
    match element {
        ElementType::F32 => in_f64::<f32>(kind, own, sums, f64::from, |sum| sum as f32),
        ElementType::F64 => in_f64::<f64>(kind, own, sums, |own| own, |sum| sum),
        ElementType::I64 => in_f64::<i64>(kind, own, sums, |own| own as _, |sum| sum as _),
        ElementType::Bool => unreachable!("the shape rule refuses bools"),
    }
}

fn in_f64<T: Pod>(
    kind: AllReduce,
    own: &[u8],
    sums: &mut [u8],
    widen: fn(T) -> f64,
    narrow: fn(f64) -> T,
) -> Result<()> {
    let Some(peers) = PEERS.with_borrow(Clone::clone) else {
        bail!(Internal: "this plan needs the other processes")
    };
    let mut values: Vec<_> = cast_slice(own).iter().copied().map(widen).collect();
    peers(kind, &mut values)?;
    cast_slice_mut(sums).iter_mut().zip(values).for_each(|(slot, sum)| *slot = narrow(sum));
    Ok(())
}
