//! Convolution over any number of axes and its two adjoints, each by the method that suits its shape.

mod channels_last;
mod direct;
mod folded;

use crate::simd::Float;
use crate::windows::for_floats;
use crate::{ConvPart, ConvShape, ElementType, InstructionSet, Kernel};
use channels_last::Stencil;
use channels_last::depthwise::Depthwise;
use channels_last::winograd::Winograd;
use folded::Folded;

/// How a part of a convolution is computed. The batch has no say in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvMethod {
    /// Sums of products, with vectors along the grid.
    Direct,
    /// The same with vectors along the channels, which are kept apart.
    Depthwise,
    /// Fewer products, of transformed tiles. It rounds several times as much.
    Winograd,
}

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
    check(shape);
    for_floats!(element, |T| match Plan::<T>::new(isa, part, shape) {
        Some(plan) => plan.build(isa, element, part, shape),
        None => direct::build::<T>(isa, part, shape),
    })
}

/// The same by [`ConvMethod::Direct`], whatever the shape.
pub fn direct_conv(
    isa: InstructionSet,
    element: ElementType,
    part: ConvPart,
    shape: &ConvShape,
) -> Box<dyn Kernel> {
    check(shape);
    for_floats!(element, |T| direct::build::<T>(isa, part, shape))
}

/// The method that [`conv`] takes.
pub fn conv_method(
    isa: InstructionSet,
    element: ElementType,
    part: ConvPart,
    shape: &ConvShape,
) -> ConvMethod {
    check(shape);
    for_floats!(element, |T| match Plan::<T>::new(isa, part, shape).map(|plan| plan.method) {
        Some(Method::Depthwise(_)) => ConvMethod::Depthwise,
        Some(Method::Winograd(_)) => ConvMethod::Winograd,
        None => ConvMethod::Direct,
    })
}

fn check(shape: &ConvShape) {
    let ConvShape { channels, filters, groups, .. } = *shape;
    assert!(channels % groups == 0 && filters % groups == 0, "the groups are unequal");
    assert!(shape.axes.iter().all(|axis| axis.stride > 0 && axis.dilation > 0), "a step is zero");
}

/// A way that is faster than direct convolution.
struct Plan<T> {
    method: Method<T>,
    /// The shape that the method is for, where its result must then be folded.
    padded: Option<ConvShape>,
}

enum Method<T> {
    Depthwise(Depthwise<T>),
    Winograd(Winograd),
}

impl<T: Float> Plan<T> {
    fn new(isa: InstructionSet, part: ConvPart, shape: &ConvShape) -> Option<Self> {
        if direct::lengths(part, shape).contains(&0) {
            return None;
        }
        let padded = if part == ConvPart::Input { folded::padded_shape(shape) } else { None };
        if padded.as_ref().is_some_and(|padded| !folded::fits(padded)) {
            return None;
        }
        let stencil = Stencil::new(part, padded.as_ref().unwrap_or(shape))?;
        let method = if shape.channels == shape.groups && shape.filters == shape.groups {
            Method::Depthwise(Depthwise::plan(isa, stencil)?)
        } else {
            Method::Winograd(Winograd::plan::<T>(isa, stencil)?)
        };
        Some(Self { method, padded })
    }

    fn build(
        self,
        isa: InstructionSet,
        element: ElementType,
        part: ConvPart,
        shape: &ConvShape,
    ) -> Box<dyn Kernel> {
        let planned = self.padded.as_ref().unwrap_or(shape);
        let kernel = match self.method {
            Method::Depthwise(plan) => plan.build(isa, part, planned),
            Method::Winograd(plan) => plan.build::<T>(isa, part, planned),
        };
        match &self.padded {
            Some(padded) => Box::new(Folded::new(isa, element, [shape, padded], kernel)),
            None => kernel,
        }
    }
}
