//! The kernel that refuses data.

use std::sync::Arc;

use tritonia_kernels::{Fault, Kernel, Team};

/// Runs [`Op::Check`](crate::graph::Op::Check) on a mask whose last axis has length `row`.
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
        Err(Fault::Refused(filled_in(&self.message, at % self.row, details)))
    }
}

/// `message` with `position` for `{0}`, and the details for `{1}`, `{2}` and so on.
pub(crate) fn filled_in(
    message: &str,
    position: usize,
    details: impl Iterator<Item = i64>,
) -> String {
    let values = std::iter::once(position as i64).chain(details).enumerate();
    values.fold(message.to_owned(), |text, (number, value)| {
        text.replace(&format!("{{{number}}}"), &value.to_string())
    })
}
