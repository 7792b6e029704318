//! The interpreter's arrays: one tagged number per element, addressed by full index.

use smallvec::{SmallVec, smallvec};

use crate::buffer::Buffer;
use crate::graph::{Binary, Reduction};
use crate::scalar::{self, Scalar};
use crate::{DType, Result};

#[derive(Clone)]
pub(super) struct Array {
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    pub(super) values: Vec<Scalar>,
}

/// A position on each axis.
pub(super) type Index = SmallVec<[usize; 6]>;

/// Every index of `shape`, in row-major order.
pub(super) fn indices(shape: &[usize]) -> impl Iterator<Item = Index> + use<> {
    let shape = Index::from_slice(shape);
    let first = (!shape.contains(&0)).then(|| smallvec![0; shape.len()]);
    std::iter::successors(first, move |index: &Index| {
        let axis = index.iter().zip(&shape).rposition(|(at, length)| at + 1 < *length)?;
        let mut next = moved(index, axis, index[axis] + 1);
        next[axis + 1..].fill(0);
        Some(next)
    })
}

pub(super) fn flat(index: &[usize], shape: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |flat, (position, length)| flat * length + position)
}

/// `index` with one position changed.
pub(super) fn moved(index: &[usize], axis: usize, position: usize) -> Index {
    let mut index = Index::from_slice(index);
    index[axis] = position;
    index
}

impl Array {
    pub(super) fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Self {
        let values = (0..shape.iter().product()).map(|at| scalar::read(dtype, bytes, at)).collect();
        Self { dtype, shape: shape.to_vec(), values }
    }

    pub(super) fn to_buffer(&self) -> Result<Buffer> {
        let mut bytes = Vec::new();
        self.values.iter().for_each(|&value| scalar::append(value, &mut bytes));
        Buffer::copy_of(&bytes)
    }

    /// What reducing no elements gives, in every element.
    pub(super) fn empty(dtype: DType, shape: &[usize], reduction: Reduction) -> Self {
        let values = vec![scalar::reducer(reduction, dtype).0; shape.iter().product()];
        Self { dtype, shape: shape.to_vec(), values }
    }

    /// An array like this one, with `element(index)` at each index.
    pub(super) fn filled(mut self, mut element: impl FnMut(&[usize]) -> Scalar) -> Self {
        self.values = indices(&self.shape).map(|index| element(&index)).collect();
        self
    }

    pub(super) fn get(&self, index: &[usize]) -> Scalar {
        self.values[flat(index, &self.shape)]
    }

    pub(super) fn combine(&mut self, index: &[usize], op: Binary, value: Scalar) {
        let slot = &mut self.values[flat(index, &self.shape)];
        *slot = scalar::binary(op, *slot, value);
    }

    /// The item at `position` of the first axis.
    pub(super) fn item(&self, position: usize) -> Self {
        let count: usize = self.shape[1..].iter().product();
        let values = self.values[position * count..][..count].to_vec();
        Self { dtype: self.dtype, shape: self.shape[1..].to_vec(), values }
    }
}
