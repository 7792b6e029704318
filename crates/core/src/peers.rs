//! The other processes that run the same step, each on its own rows of the batch.

use std::cell::RefCell;
use std::rc::Rc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tritonia_kernels::{ElementType, Fault, Kernel, Team};

use crate::graph::{Exchange, Op};
use crate::{Error, Result, Tensor, trace};

/// Replaces this process's values with the result of an exchange, which all processes enter.
pub type Peers = Rc<dyn Fn(Exchange, &mut [f64]) -> Result<()>>;

thread_local! {
    static PEERS: RefCell<Option<Peers>> = const { RefCell::new(None) };
}

/// Runs `body` with the exchanges of this thread's plans going to `peers`.
pub fn with_peers<T>(peers: Peers, body: impl FnOnce() -> T) -> T {
    struct Restore(Option<Peers>);
    impl Drop for Restore {
        fn drop(&mut self) {
            PEERS.set(self.0.take());
        }
    }
    let _restore = Restore(PEERS.replace(Some(peers)));
    body()
}

pub(crate) fn present() -> bool {
    PEERS.with_borrow(Option::is_some)
}

/// The sum of `x` over the processes, which is `x` where there is only one.
///
/// Its gradient is that of the sum of all the processes' losses.
#[track_caller]
pub fn total(x: &Tensor) -> Tensor {
    x.operation("total", |x| trace::apply(Op::Exchange(Exchange::Total), &[x]))
}

/// The sum of the i64s `x` over the processes before this one, which is 0 where there is only one.
#[track_caller]
pub fn earlier(x: &Tensor) -> Tensor {
    x.operation("earlier", |x| trace::apply(Op::Exchange(Exchange::Earlier), &[x]))
}

/// Runs [`Op::Exchange`]. It is never part of a tile, so it runs on the thread that has the peers.
pub(crate) struct Exchanger {
    pub(crate) kind: Exchange,
    pub(crate) element: ElementType,
}

impl Exchanger {
    pub(crate) fn exchange(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        match self.element {
            ElementType::F32 => self.in_f64::<f32>(input, output, f64::from, |sum| sum as f32),
            ElementType::F64 => self.in_f64::<f64>(input, output, |own| own, |sum| sum),
            ElementType::I64 => self.in_f64::<i64>(input, output, |own| own as _, |sum| sum as _),
            ElementType::Bool => unreachable!("the shape rule refuses bools"),
        }
    }

    fn in_f64<T: Pod>(
        &self,
        input: &[u8],
        output: &mut [u8],
        widen: fn(T) -> f64,
        narrow: fn(f64) -> T,
    ) -> Result<()> {
        let peers = PEERS.with_borrow(Clone::clone);
        let peers = peers.ok_or_else(|| Error::new("this plan needs the other processes"))?;
        let mut values: Vec<_> = cast_slice(input).iter().copied().map(widen).collect();
        peers(self.kind, &mut values)?;
        cast_slice_mut(output).iter_mut().zip(values).for_each(|(slot, sum)| *slot = narrow(sum));
        Ok(())
    }
}

impl Kernel for Exchanger {
    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        _: &mut [u8],
        _: Team<'_>,
    ) -> Result<(), Fault> {
        self.exchange(inputs[0], outputs[0]).map_err(|error| Fault::Refused(error.to_string()))
    }
}
