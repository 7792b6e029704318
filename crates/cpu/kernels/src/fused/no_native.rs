//! Stands in for `native` on processors that chains are not translated for.

use super::lower::Stage;
use crate::InstructionSet;

#[derive(Debug)]
pub(super) enum MachineCode {}

#[derive(Clone, Copy, Debug)]
pub(super) enum Native {}

impl Native {
    pub unsafe fn run(self, _: *const *mut u8, _: usize) -> usize {
        match self {}
    }
}

pub(super) fn compile(_: InstructionSet, _: &mut [Stage]) -> Option<MachineCode> {
    None
}
