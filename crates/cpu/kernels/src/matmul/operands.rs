//! Where the matrices of a batched product lie in their buffers.

use smallvec::SmallVec;

use super::MatMulShape;
use crate::View;
use crate::microkernels::{Matrix, Product, RowStarts, Strided, operand};

/// The first matrix of an operand.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    offset: usize,
    pub row: isize,
    pub column: isize,
    /// The elements that the whole batch needs in its buffer.
    len: usize,
}

impl Layout {
    fn new(view: &View, batch: &[usize], matrix: [usize; 2]) -> Self {
        assert_eq!(view.strides.len(), batch.len() + 2, "a view of a product has the wrong rank");
        let len = view.end(batch.iter().chain(&matrix));
        // An axis of one element counts as contiguous, which suits every inner loop.
        let step = |axis| if matrix[axis] == 1 { 1 } else { view.strides[batch.len() + axis] };
        Self { offset: view.offset, row: step(0), column: step(1), len }
    }

    fn locate<T>(self, bytes: &[u8]) -> Matrix<T> {
        let start = operand::<T>(bytes, self.len).wrapping_add(self.offset);
        Matrix { start, row: self.row, column: self.column }
    }
}

/// The inputs of one product.
#[derive(Clone, Copy)]
pub struct Factors<T> {
    pub a: Matrix<T>,
    pub b: Matrix<T>,
    pub addend: Option<Matrix<T>>,
}

impl<T: Copy> Factors<T> {
    /// What makes the output from `(row, column)` on, with the terms from `step` on.
    #[inline]
    pub fn at(self, row: usize, column: usize, step: usize) -> Self {
        let addend = self.addend.filter(|_| step == 0).map(|addend| addend.at(row, column));
        Self { a: self.a.at(row, step), b: self.b.at(step, column), addend }
    }

    /// The microkernel's product of `[rows, columns, terms]`, for contiguous rows of `b`.
    #[inline]
    pub fn product(
        self,
        out: Matrix<T>,
        [rows, columns, count]: [usize; 3],
    ) -> Product<'static, T, Strided> {
        let Self { a, b, addend } = self;
        let (a_rows, steps) = (RowStarts::Every(a.row), Strided { count, a: a.column, b: b.row });
        Product { a: a.start, a_rows, b: b.start, steps, addend, out, rows, columns }
    }
}

/// A [`MatMulShape`], with the batch axes that share `b` merged into the rows.
pub struct Operands {
    /// The length of each batch axis, innermost first, and its strides in `a`, `b` and the addend.
    batch: SmallVec<[(usize, [isize; 3]); 2]>,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Layout,
    pub b: Layout,
    addend: Option<Layout>,
}

impl Operands {
    pub fn new(shape: &MatMulShape) -> Self {
        let &MatMulShape { mut m, n, k, .. } = shape;
        let mut a = Layout::new(&shape.a, &shape.batch, [m, k]);
        let b = Layout::new(&shape.b, &shape.batch, [k, n]);
        let mut addend = shape.addend.as_ref().map(|view| Layout::new(view, &shape.batch, [m, n]));
        let mut batch = SmallVec::new();
        for (axis, &length) in shape.batch.iter().enumerate().rev().filter(|(_, n)| **n != 1) {
            let addend_step = shape.addend.as_ref().map_or(0, |view| view.strides[axis]);
            let steps = [shape.a.strides[axis], shape.b.strides[axis], addend_step];
            let continues = |layout: Layout, step| m == 1 || step == layout.row * m as isize;
            let more_rows = batch.is_empty()
                && steps[1] == 0
                && continues(a, steps[0])
                && addend.is_none_or(|addend| continues(addend, addend_step));
            if !more_rows {
                batch.push((length, steps));
                continue;
            }
            if m == 1 {
                a.row = steps[0];
                addend = addend.map(|addend| Layout { row: addend_step, ..addend });
            }
            m *= length;
        }
        Self { batch, m, n, k, a, b, addend }
    }

    /// The number of products.
    pub fn count(&self) -> usize {
        self.batch.iter().map(|&(length, _)| length).product()
    }

    /// The first product's inputs, once the buffers are known to hold the whole batch.
    #[inline]
    pub fn locate<T>(&self, inputs: &[&[u8]]) -> Factors<T> {
        let addend = self.addend.map(|addend| addend.locate(inputs[2]));
        Factors { a: self.a.locate(inputs[0]), b: self.b.locate(inputs[1]), addend }
    }

    /// The inputs of product `index`, given the first's.
    #[inline]
    pub fn select<T: Copy>(&self, first: Factors<T>, mut index: usize) -> Factors<T> {
        let mut offsets = [0; 3];
        for &(length, steps) in &self.batch {
            for (offset, step) in offsets.iter_mut().zip(steps) {
                *offset += (index % length) as isize * step;
            }
            index /= length;
        }
        let addend = first.addend.map(|addend| addend.shifted(offsets[2]));
        Factors { a: first.a.shifted(offsets[0]), b: first.b.shifted(offsets[1]), addend }
    }
}
