//! The kernel that sums over processes.

use tritonia_ir::graph::AllReduce;
use tritonia_ir::peers::all_reduce;
use tritonia_kernels::{ElementType, Fault, Kernel, Team};

/// It is never part of a tile, so it runs on the thread that has the peers.
pub(super) struct AllReducer {
    pub(super) kind: AllReduce,
    pub(super) element: ElementType,
}

impl Kernel for AllReducer {
    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        _: &mut [u8],
        _: Team<'_>,
    ) -> Result<(), Fault> {
        let outcome = all_reduce(self.kind, self.element, inputs[0], outputs[0]);
        outcome.map_err(|error| Fault::Refused(error.into()))
    }
}
