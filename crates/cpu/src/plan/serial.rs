//! Kernels that need neither vectors nor threads: constants, checks and all-reduces.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use tritonia_ir::backend::check_error;
use tritonia_ir::graph::AllReduce;
use tritonia_ir::{peers, scalar};
use tritonia_kernels::{ElementType, Fault, Kernel, Scalar, from_fn};

/// Writes one number.
pub(super) fn constant(value: Scalar) -> Box<dyn Kernel> {
    let mut bytes = Vec::new();
    scalar::append(value, &mut bytes);
    from_fn(move |_, outputs, _| {
        outputs[0].copy_from_slice(&bytes);
        Ok(())
    })
}

/// Writes `0, 1, ...`.
pub(super) fn iota() -> Box<dyn Kernel> {
    from_fn(|_, outputs, _| {
        cast_slice_mut(outputs[0]).iter_mut().zip(0i64..).for_each(|(slot, value)| *slot = value);
        Ok(())
    })
}

/// Runs [`Op::Check`](tritonia_ir::graph::Op::Check) on a mask whose last axis has length `row`.
pub(super) fn check(message: Arc<str>, row: usize) -> Box<dyn Kernel> {
    from_fn(move |inputs, outputs, _| {
        let mask = inputs[0];
        if !mask.contains(&0) {
            outputs[0].copy_from_slice(mask);
            return Ok(());
        }
        let at = mask.iter().take_while(|&&valid| valid != 0).count();
        let details = inputs[1..].iter().map(|bytes| {
            let values: &[i64] = cast_slice(bytes);
            values[at / (mask.len() / values.len())]
        });
        Err(Fault::Refused(check_error(&message, at % row, details).into()))
    })
}

/// Sums over processes. It is never part of a tile, so it runs on the thread that has the peers.
pub(super) fn all_reduce(kind: AllReduce, element: ElementType) -> Box<dyn Kernel> {
    from_fn(move |inputs, outputs, _| {
        let outcome = peers::all_reduce(kind, element, inputs[0], outputs[0]);
        outcome.map_err(|error| Fault::Refused(error.into()))
    })
}
