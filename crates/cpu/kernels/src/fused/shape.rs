//! What a fused loop runs on.

use smallvec::SmallVec;

use super::Lookup;
use crate::{Reduction, View};

/// The arrays of a fused loop. They may differ in shape, and are matched in row-major order.
#[derive(Clone, Debug, Default)]
pub struct FusedShape {
    /// The elements of each.
    pub len: usize,
    /// The shape and the view of each input.
    pub inputs: Vec<(SmallVec<[usize; 6]>, View)>,
    /// The indices of each are one more buffer, and its input's view is not used.
    pub lookups: Vec<Lookup>,
    /// How many of the program's last outputs are only reduced, and so have no buffer.
    pub unstored: usize,
    /// The arrays that come from beyond the second-level cache, although they would fit it. Each
    /// input has a bit, and then each output.
    pub far: u128,
    /// Each gives one more result, after the stored ones.
    pub reductions: Vec<RowReduction>,
}

/// Cuts an output of floats into rows of one length, and reduces each.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct RowReduction {
    pub output: usize,
    pub reduction: Reduction,
    pub rows: usize,
}

impl FusedShape {
    /// For inputs of one shape, and outputs that are all stored.
    pub fn new(shape: &[usize], views: &[View]) -> Self {
        let inputs = views.iter().map(|view| (shape.into(), view.clone())).collect();
        Self { len: shape.iter().product(), inputs, ..Self::default() }
    }
}
