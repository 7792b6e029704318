//! Taking subnormal numbers as zero, since x86 processors multiply them a hundred times slower.
//!
//! The mode belongs to a thread. It changes only results within the subnormal range, and the code
//! that runs under it is compiled kernels, with no constant that the compiler might have folded there.

use crate::{Kernel, Outcome, Reads, Team, Writes};

/// `kernel`, with subnormal operands and results taken as zero where they would be slow.
pub fn without_subnormals(kernel: Box<dyn Kernel>) -> Box<dyn Kernel> {
    Box::new(Flushing(kernel))
}

struct Flushing(Box<dyn Kernel>);

impl Kernel for Flushing {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.0.scratch_bytes(threads)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        Mode::FLUSHING.apply(|| self.0.run(inputs, outputs, scratch, team))
    }
}

/// How a thread treats subnormal numbers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Mode(u32);

impl Mode {
    /// The flush-to-zero and denormals-are-zero bits of MXCSR.
    const FLUSHING: Self = Self(0x8040);

    pub(crate) fn current() -> Self {
        Self(register::read() & Self::FLUSHING.0)
    }

    /// Runs `work` in this mode, and then restores the thread's own.
    pub(crate) fn apply<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Mode);
        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.set();
            }
        }
        let _restore = Restore(Self::current());
        self.set();
        work()
    }

    fn set(self) {
        if self != Self::current() {
            register::write(register::read() & !Self::FLUSHING.0 | self.0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub fn read() -> u32 {
        let mut bits = 0;
        // SAFETY: this only stores the register into `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        bits
    }

    pub fn write(bits: u32) {
        // SAFETY: no reserved bit differs from what was read, and no memory access depends on
        // whether a float is subnormal.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

/// Other processors keep their subnormals at full speed.
#[cfg(not(target_arch = "x86_64"))]
mod register {
    pub fn read() -> u32 {
        0
    }

    pub fn write(_: u32) {}
}
