//! Direct convolution, which takes any shape.
//!
//! The outputs are cut into [`blocks`]. The cells that a block reads are copied, with their padding,
//! into a [`patch`] where each tap is a fixed offset. A block is then a matrix product whose vectors
//! run along the flattened outputs and whose weights are read in place: an implicit GEMM, with
//! no im2col matrix.

mod blocks;
mod channels;
mod correlation;
mod input_gradient;
mod patch;
mod upsampling;
mod walk;
mod weight_gradient;

use crate::kernel::elements_mut;
use crate::simd::Float;
use crate::{Boundary, ConvAxis, ConvPart, ConvShape, InstructionSet, Kernel, from_fn};
use correlation::Direct;
pub use input_gradient::{adjoint_sweep, folds};
pub use patch::Sweep;
use upsampling::Upsampling;
use weight_gradient::WeightGradient;

pub fn build<T: Float>(isa: InstructionSet, part: ConvPart, shape: &ConvShape) -> Box<dyn Kernel> {
    if shape.axes.is_empty() {
        let (stride, dilation, boundary) = (1, 1, Boundary::Zero);
        let point =
            ConvAxis { input: 1, output: 1, taps: 1, stride, dilation, before: 0, boundary };
        return build::<T>(isa, part, &ConvShape { axes: [point][..].into(), ..*shape });
    }
    let lengths = lengths(part, shape);
    match part {
        _ if lengths.contains(&0) => from_fn(move |_, outputs, _| {
            elements_mut(outputs[0], lengths[2]).fill(T::ZERO);
            Ok(())
        }),
        ConvPart::Output => Box::new(Direct::<T>::forward(isa, shape, lengths)),
        ConvPart::Input if upsampling::suits(shape) => {
            Box::new(Upsampling::<T>::new(isa, shape, lengths))
        }
        ConvPart::Input => input_gradient::build::<T>(isa, shape, lengths),
        ConvPart::Weight => Box::new(WeightGradient::<T>::new(isa, shape, lengths)),
    }
}

/// The elements of a kernel's two inputs and of its output.
type Lengths = [usize; 3];

pub fn lengths(part: ConvPart, shape: &ConvShape) -> Lengths {
    let x = shape.batch * shape.channels * volume(shape, |axis| axis.input);
    let w = shape.filters * shape.channels / shape.groups * volume(shape, |axis| axis.taps);
    let y = shape.batch * shape.filters * volume(shape, |axis| axis.output);
    match part {
        ConvPart::Output => [x, w, y],
        ConvPart::Input => [y, w, x],
        ConvPart::Weight => [x, y, w],
    }
}

fn volume(shape: &ConvShape, length: fn(&ConvAxis) -> usize) -> usize {
    shape.axes.iter().map(length).product()
}
