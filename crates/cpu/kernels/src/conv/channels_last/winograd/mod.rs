//! Winograd's minimal filtering (Lavin and Gray, arXiv 1509.09308), along any of up to three axes.
//!
//! F(m, r) gives a tile of `m` outputs of `r` taps from `m + r - 1` products, one at each of as many
//! *points*: `y = Aᵀ (G w ⊙ Bᵀ x)`. The weights' gradient is the same form transposed,
//! `dw = Gᵀ (A dy ⊙ Bᵀ x)`. At each point the sum over channels, or over tiles, is a matrix product.
//! A block of tiles is transformed, multiplied and transformed back while it is in cache.

mod blocking;
mod choice;
mod correlation;
mod matrices;
mod pass;
mod side;
mod transform;
mod weight_gradient;
mod weights;

use super::guard::{Guarded, Watched};
use super::tiling::{TiledAxis, Tiling};
use super::{Stencil, Vectors};
use crate::microkernels::{Matrix, Product, RowStarts, Strided, odd_lines};
use crate::simd::Float;
use crate::{ConvPart, ConvShape, InstructionSet, Kernel};
use side::Grid;

/// A stencil, with the tiles that it is computed by.
pub struct Winograd {
    stencil: Stencil,
    tiling: Tiling,
    sources: Vectors,
    targets: Vectors,
}

impl Winograd {
    /// `None` where direct convolution is faster. The batch is no part of the choice.
    pub fn plan<T: Float>(isa: InstructionSet, stencil: Stencil) -> Option<Self> {
        let [sources, targets] =
            [stencil.sources, stencil.targets].map(|channels| Vectors::new::<T>(isa, channels));
        let tiling = choice::cheapest::<T>(isa, &stencil, [sources, targets])?;
        Some(Self { stencil, tiling, sources, targets })
    }

    pub fn build<T: Float>(
        self,
        isa: InstructionSet,
        part: ConvPart,
        shape: &ConvShape,
    ) -> Box<dyn Kernel> {
        let fast: Box<dyn Watched> = match part {
            ConvPart::Weight => Box::new(weight_gradient::WeightGradient::<T>::new(self)),
            _ => Box::new(correlation::Correlation::<T>::new(self)),
        };
        Box::new(Guarded::new::<T>(fast, isa, part, shape))
    }

    fn points(&self) -> usize {
        self.tiling.volume(TiledAxis::inputs)
    }

    /// One group's part of the sources' planes and of the targets'.
    fn grids<T: Copy>(&self, planes: [Matrix<T>; 2], group: usize) -> [Grid<T>; 2] {
        let Stencil { groups, sources, targets, .. } = self.stencil;
        [(planes[0], sources), (planes[1], targets)].map(|(planes, channels)| Grid {
            planes: planes.at(group * channels, 0),
            per_sample: groups * channels,
        })
    }

    /// # Safety
    /// The three arrays are valid, and nothing else uses `out`.
    unsafe fn multiply<T: Float>(&self, products: Products<T>) {
        let Products { a, a_step, b, out, vectors, rows, terms, adds } = products;
        for point in 0..self.points() {
            let out = Matrix::rows(out.at(point, 0).start, vectors.padded());
            let product = Product {
                a: a.at(point, 0).start,
                a_rows: RowStarts::Every(a.column),
                b: b.at(point, 0).start,
                steps: Strided { count: terms, a: a_step, b: b.column },
                addend: adds.then_some(out),
                out,
                rows,
                columns: vectors.padded(),
            };
            // SAFETY: the caller vouches for every point.
            unsafe { product.run(vectors.isa) };
        }
    }

    /// The elements of [`Values`] with so many rows of padded channels.
    fn values_len(&self, rows: usize, channels: usize) -> usize {
        self.points() * odd_lines(rows * channels)
    }
}

/// `out = a b` at each point, or with `adds`, `out += a b`. Each entry of `b` and `out` is `vectors`.
struct Products<T> {
    /// `[points, rows]`, whose terms are `a_step` apart.
    a: Matrix<T>,
    a_step: isize,
    /// `[points, terms]`.
    b: Matrix<T>,
    /// `[points, rows]`.
    out: Matrix<T>,
    vectors: Vectors,
    rows: usize,
    terms: usize,
    adds: bool,
}

/// For each point, a matrix of `rows` for each of the parts that its channels fall into.
#[derive(Clone, Copy)]
struct Values<T> {
    points: Matrix<T>,
    rows: usize,
}

impl<T: Copy> Values<T> {
    fn new(start: *mut T, rows: usize, vectors: Vectors) -> Self {
        Self { points: Matrix::rows(start, odd_lines(rows * vectors.padded())), rows }
    }

    /// The `[points, rows]` of the part that starts with this channel.
    fn part(self, first: usize, vectors: Vectors) -> Matrix<T> {
        Matrix { column: vectors.padded() as isize, ..self.points.at(0, first * self.rows) }
    }
}
