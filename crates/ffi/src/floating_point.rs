//! Shields our arithmetic from the caller's floating-point modes, and the caller from our flags.
//!
//! Vector code computes lanes and branches that it then discards, so it raises exceptions on sound
//! data. Rust also assumes that no trap is on and that rounding is to nearest.

/// While this lives, the thread has the default modes. Dropping it restores modes and flags.
pub struct DefaultModes(processor::State);

impl DefaultModes {
    #[inline]
    pub fn enter() -> Self {
        Self(processor::reset())
    }
}

impl Drop for DefaultModes {
    #[inline]
    fn drop(&mut self) {
        processor::restore(&self.0);
    }
}

/// The register is set directly, since `fenv.h` would add a good part to the cost of a small call.
#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::asm;

    /// MXCSR.
    pub type State = u32;

    const FLAGS: State = 0x3f;
    const ALL_MASKED: State = 0x1f80;

    #[inline]
    fn read() -> State {
        let mut state = 0;
        // SAFETY: it writes the four bytes of `state`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack)) };
        state
    }

    #[inline]
    fn write(state: State) {
        // SAFETY: the value is the default, or one that the register has held.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }

    #[inline]
    pub fn reset() -> State {
        let state = read();
        if state & !FLAGS != ALL_MASKED {
            write(ALL_MASKED | state & FLAGS);
        }
        state
    }

    #[inline]
    pub fn restore(state: &State) {
        if read() != *state {
            write(*state);
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use std::arch::asm;

    /// FPCR and FPSR.
    pub type State = (u64, u64);

    #[inline]
    pub fn reset() -> State {
        let (modes, flags): State;
        // SAFETY: it reads both registers, and zero stands for the default modes.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, xzr", out(reg) modes, out(reg) flags);
        }
        (modes, flags)
    }

    #[inline]
    pub fn restore(&(modes, flags): &State) {
        // SAFETY: the registers have held these values.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) modes, in(reg) flags) };
    }
}

/// Standard C can switch traps off, but leaves the other modes as they are.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod processor {
    use std::ffi::c_int;

    /// Room for any system's `fenv_t`.
    pub type State = [u128; 8];

    unsafe extern "C" {
        fn feholdexcept(state: *mut State) -> c_int;
        fn fesetenv(state: *const State) -> c_int;
    }

    pub fn reset() -> State {
        let mut state = State::default();
        // SAFETY: `state` is large and aligned enough.
        unsafe { feholdexcept(&mut state) };
        state
    }

    pub fn restore(state: &State) {
        // SAFETY: `feholdexcept` has filled it.
        unsafe { fesetenv(state) };
    }
}
