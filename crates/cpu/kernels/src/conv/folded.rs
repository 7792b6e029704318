//! The input's gradient through a boundary that repeats cells: that of the padded input, folded.

use smallvec::SmallVec;

use super::direct::{folds, lengths};
use crate::microkernels::whole_lines;
use crate::{
    Boundary, ConvPart, ConvShape, ElementType, InstructionSet, Kernel, Outcome, PadAxis, Reads,
    Team, Writes, pad_adjoint,
};

/// The most elements of a padded gradient. Direct convolution folds block by block instead.
const MOST_PADDED: usize = 1 << 25;

/// The same convolution of an input that already has the padding that must be folded, for stride 1.
/// `None` if there is none.
pub fn padded_shape(shape: &ConvShape) -> Option<ConvShape> {
    let mut padded = shape.clone();
    for axis in padded.axes.iter_mut().filter(|axis| folds(axis)) {
        let seen = axis.output + (axis.taps - 1) * axis.dilation;
        axis.input = seen.max(axis.before + axis.input);
        (axis.before, axis.boundary) = (0, Boundary::Zero);
    }
    (padded != *shape).then_some(padded)
}

/// Whether one sample of a padded shape is small enough to be held whole.
pub fn fits(padded: &ConvShape) -> bool {
    lengths(ConvPart::Input, &ConvShape { batch: 1, ..padded.clone() })[2] <= MOST_PADDED
}

pub struct Folded {
    gradient: Box<dyn Kernel>,
    fold: Box<dyn Kernel>,
    padded_bytes: usize,
}

impl Folded {
    /// `gradient` is that of the `padded` input.
    pub fn new(
        isa: InstructionSet,
        element: ElementType,
        [shape, padded]: [&ConvShape; 2],
        gradient: Box<dyn Kernel>,
    ) -> Self {
        let planes = shape.batch * shape.channels;
        let planes = PadAxis { input: planes, output: planes, before: 0, boundary: Boundary::Zero };
        let axes = shape.axes.iter().zip(&padded.axes).map(|(axis, padded)| PadAxis {
            input: axis.input,
            output: padded.input,
            before: axis.before - padded.before,
            boundary: axis.boundary,
        });
        let axes: SmallVec<[_; 4]> = [planes].into_iter().chain(axes).collect();
        let padded_bytes = whole_lines(lengths(ConvPart::Input, padded)[2]) * element.size();
        Self { gradient, fold: pad_adjoint(isa, element, &axes), padded_bytes }
    }
}

impl Kernel for Folded {
    fn scratch_bytes(&self, threads: usize) -> usize {
        let needs = [&self.gradient, &self.fold].map(|kernel| kernel.scratch_bytes(threads));
        self.padded_bytes + needs[0].max(needs[1])
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (padded, scratch) = scratch.split_at_mut(self.padded_bytes);
        self.gradient.run(inputs, &mut [&mut *padded], scratch, team)?;
        self.fold.run(&[padded], outputs, scratch, team)
    }
}
