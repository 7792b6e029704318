//! Convolution over any number of axes, and its two adjoints.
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
mod walk;
mod weight_gradient;

use crate::kernel::elements_mut;
use crate::simd::Float;
use crate::{
    Boundary, ConvAxis, ConvPart, ConvShape, ElementType, InstructionSet, Kernel, from_fn,
};
use correlation::Direct;
use weight_gradient::WeightGradient;

/// One part of a convolution of dense arrays.
///
/// # Panics
/// If the elements are not floats, the groups do not divide the channels and the filters, or a
/// stride or a dilation is zero.
pub fn conv(
    isa: InstructionSet,
    element: ElementType,
    part: ConvPart,
    shape: &ConvShape,
) -> Box<dyn Kernel> {
    let ConvShape { channels, filters, groups, .. } = *shape;
    assert!(channels % groups == 0 && filters % groups == 0, "the groups are unequal");
    assert!(shape.axes.iter().all(|axis| axis.stride > 0 && axis.dilation > 0), "a step is zero");
    if shape.axes.is_empty() {
        let (stride, dilation, boundary) = (1, 1, Boundary::Zero);
        let point =
            ConvAxis { input: 1, output: 1, taps: 1, stride, dilation, before: 0, boundary };
        return conv(isa, element, part, &ConvShape { axes: [point][..].into(), ..*shape });
    }
    match element {
        ElementType::F32 => build::<f32>(isa, part, shape),
        ElementType::F64 => build::<f64>(isa, part, shape),
        ElementType::I64 | ElementType::Bool => panic!("only floats are convolved"),
    }
}

fn build<T: Float>(isa: InstructionSet, part: ConvPart, shape: &ConvShape) -> Box<dyn Kernel> {
    let x = shape.batch * shape.channels * volume(shape, |axis| axis.input);
    let w = shape.filters * shape.channels / shape.groups * volume(shape, |axis| axis.taps);
    let y = shape.batch * shape.filters * volume(shape, |axis| axis.output);
    let lengths = match part {
        ConvPart::Output => [x, w, y],
        ConvPart::Input => [y, w, x],
        ConvPart::Weight => [x, y, w],
    };
    match part {
        _ if lengths.contains(&0) => from_fn(move |_, outputs, _| {
            elements_mut(outputs[0], lengths[2]).fill(T::ZERO);
            Ok(())
        }),
        ConvPart::Output => Box::new(Direct::<T>::forward(isa, shape, lengths)),
        ConvPart::Input => input_gradient::build::<T>(isa, shape, lengths),
        ConvPart::Weight => Box::new(WeightGradient::<T>::new(isa, shape, lengths)),
    }
}

/// The elements of a kernel's two inputs and of its output.
type Lengths = [usize; 3];

fn volume(shape: &ConvShape, length: fn(&ConvAxis) -> usize) -> usize {
    shape.axes.iter().map(length).product()
}
