//! The kernel that refuses data.

use std::sync::Arc;

use tritonia_ir::backend::check_error;
use tritonia_kernels::{Fault, Kernel, Team};

/// Runs [`Op::Check`](tritonia_ir::graph::Op::Check) on a mask whose last axis has length `row`.
pub(super) struct Check {
    pub(super) message: Arc<str>,
    pub(super) row: usize,
}

impl Kernel for Check {
    fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        _: &mut [u8],
        _: Team<'_>,
    ) -> Result<(), Fault> {
        let mask = inputs[0];
        if !mask.contains(&0) {
            outputs[0].copy_from_slice(mask);
            return Ok(());
        }
        let at = mask.iter().take_while(|&&valid| valid != 0).count();
        let details = inputs[1..].iter().map(|bytes| {
            let values: &[i64] = bytemuck::cast_slice(bytes);
            values[at / (mask.len() / values.len())]
        });
        Err(Fault::Refused(check_error(&self.message, at % self.row, details).into()))
    }
}
