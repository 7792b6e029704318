//! Naming axes.

use crate::Tensor;
use crate::graph::AxisList;
use crate::trace::require;

/// The axes that a reduction or a Fourier transform runs over: one axis, an array or a slice of them.
///
/// A reduction drops them from its result, unless given through [`Axes::keep`].
#[derive(Clone, Debug)]
pub struct Axes {
    pub(super) axes: Vec<isize>,
    pub(super) keep: bool,
}

impl Axes {
    /// The same axes, left in the result with length 1 so that it broadcasts against the input.
    pub fn keep(axes: impl Into<Axes>) -> Self {
        Self { keep: true, ..axes.into() }
    }

    pub(super) fn all(rank: usize) -> Self {
        (0..rank as isize).collect::<Vec<_>>().into()
    }

    pub(super) fn sorted_for(&self, x: &Tensor) -> AxisList {
        let mut axes: AxisList = self.axes.iter().map(|&axis| x.axis(axis)).collect();
        axes.sort_unstable();
        axes
    }
}

impl From<Vec<isize>> for Axes {
    fn from(axes: Vec<isize>) -> Self {
        Self { axes, keep: false }
    }
}

impl From<isize> for Axes {
    fn from(axis: isize) -> Self {
        vec![axis].into()
    }
}

impl From<&[isize]> for Axes {
    fn from(axes: &[isize]) -> Self {
        axes.to_vec().into()
    }
}

impl<const N: usize> From<[isize; N]> for Axes {
    fn from(axes: [isize; N]) -> Self {
        axes.to_vec().into()
    }
}

impl Tensor {
    /// An axis number counted from the start.
    #[track_caller]
    pub(crate) fn axis(&self, axis: isize) -> usize {
        self.axis_among(axis, self.rank())
    }

    /// The same, where an operation adds axes to make `rank`.
    #[track_caller]
    pub(super) fn axis_among(&self, axis: isize, rank: usize) -> usize {
        let from_start = if axis < 0 { axis + rank as isize } else { axis };
        let exists = (0..rank as isize).contains(&from_start);
        require!(exists, "shape {:?} has no axis {axis}", self.ty.shape);
        from_start as usize
    }
}
