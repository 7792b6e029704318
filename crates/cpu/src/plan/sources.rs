//! Kernels that have no operands.

use tritonia_ir::scalar;
use tritonia_kernels::{Fault, Kernel, Scalar, Team};

/// Writes one number.
pub(super) struct Fill(Vec<u8>);

impl Fill {
    pub(super) fn new(value: Scalar) -> Self {
        let mut bytes = Vec::new();
        scalar::append(value, &mut bytes);
        Self(bytes)
    }
}

impl Kernel for Fill {
    fn run(
        &self,
        _: &[&[u8]],
        outputs: &mut [&mut [u8]],
        _: &mut [u8],
        _: Team<'_>,
    ) -> Result<(), Fault> {
        outputs[0].copy_from_slice(&self.0);
        Ok(())
    }
}

/// Writes `0, 1, ...`.
pub(super) struct Iota;

impl Kernel for Iota {
    fn run(
        &self,
        _: &[&[u8]],
        outputs: &mut [&mut [u8]],
        _: &mut [u8],
        _: Team<'_>,
    ) -> Result<(), Fault> {
        bytemuck::cast_slice_mut(outputs[0])
            .iter_mut()
            .zip(0i64..)
            .for_each(|(slot, value)| *slot = value);
        Ok(())
    }
}
