//! Redoing by direct convolution what a faster method may have spoilt.
//!
//! A tile mixes all the cells that it sees. One that is not finite would thus reach outputs that do
//! not depend on it, and so would the rounding error of a huge one, such as the fill value of a
//! masked field. Both also show in the outputs that do depend on them, which are checked.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::cache::LINE_BYTES;
use crate::conv::direct;
use crate::simd::Float;
use crate::{ConvPart, ConvShape, InstructionSet, Kernel, Outcome, Reads, Team, Writes};

/// An output is trusted while the error of rounding it is below this.
const LARGEST_ROUNDING: f64 = 1.0 / 65536.0;

/// A kernel that reports the magnitudes that it writes.
pub trait Watched: Send + Sync + 'static {
    fn scratch_bytes(&self, threads: usize) -> usize;

    /// As [`Kernel::run`].
    fn run(&self, inputs: [&[u8]; 2], out: &mut [u8], scratch: &mut [u8], team: Team, watch: Watch);
}

/// Notes which samples must be redone. The gradient of the weights counts as one sample.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    is_spoilt: &'a [AtomicBool],
    limit: f64,
}

impl Watch<'_> {
    pub fn report(self, sample: usize, magnitude: f64) {
        if magnitude >= self.limit {
            self.is_spoilt[sample].store(true, Relaxed);
        }
    }
}

/// Samples are redone whole and one by one, so that each has the same bits in any batch.
pub struct Guarded {
    fast: Box<dyn Watched>,
    direct: Box<dyn Kernel>,
    samples: usize,
    /// The bytes of one sample of the first input and of the result.
    bytes: [usize; 2],
    limit: f64,
}

impl Guarded {
    pub fn new<T: Float>(
        fast: Box<dyn Watched>,
        isa: InstructionSet,
        part: ConvPart,
        shape: &ConvShape,
    ) -> Self {
        let (samples, limit) = match part {
            // A sum over the whole batch has no usual size.
            ConvPart::Weight => (1, f64::INFINITY),
            _ => (shape.batch, LARGEST_ROUNDING * (1u64 << T::FRACTION_BITS) as f64),
        };
        let sample = ConvShape { batch: shape.batch / samples, ..shape.clone() };
        let [first, _, result] = direct::lengths(part, &sample);
        let bytes = [first, result].map(|len| len * size_of::<T>());
        Self { fast, direct: direct::build::<T>(isa, part, &sample), samples, bytes, limit }
    }

    fn flag_bytes(&self) -> usize {
        self.samples.next_multiple_of(LINE_BYTES)
    }
}

impl Kernel for Guarded {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.flag_bytes() + self.fast.scratch_bytes(threads).max(self.direct.scratch_bytes(threads))
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (flags, scratch) = scratch.split_at_mut(self.flag_bytes());
        flags.fill(0);
        // SAFETY: an `AtomicBool` is a byte, zero is one of its values, and the borrow is exclusive.
        let is_spoilt: &[AtomicBool] =
            unsafe { std::slice::from_raw_parts(flags.as_mut_ptr().cast(), self.samples) };
        let watch = Watch { is_spoilt, limit: self.limit };
        self.fast.run([inputs[0], inputs[1]], outputs[0], scratch, team, watch);
        for sample in (0..self.samples).filter(|&sample| is_spoilt[sample].load(Relaxed)) {
            let [first, result] = self.bytes.map(|bytes| sample * bytes..(sample + 1) * bytes);
            let (inputs, result) = ([&inputs[0][first], inputs[1]], &mut outputs[0][result]);
            self.direct.run(&inputs, &mut [result], scratch, team)?;
        }
        Ok(())
    }
}
