//! Stands in for `native` on processors that chains are not translated for.

use super::chain::Instruction;
use crate::{ElementType, InstructionSet};

#[derive(Debug)]
pub(super) enum MachineCode {}

#[derive(Clone, Copy, Debug)]
pub(super) enum Native {}

impl Native {
    pub unsafe fn run(self, _: *const *mut u8, _: usize) -> usize {
        match self {}
    }
}

pub(super) fn compile<'a>(
    _: InstructionSet,
    _: impl Iterator<Item = (ElementType, &'a [Instruction])>,
) -> Option<(MachineCode, Vec<Native>)> {
    None
}
