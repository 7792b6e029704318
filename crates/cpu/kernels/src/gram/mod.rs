//! The normal equations of least squares: `J'J`, summed over rows of `J`, and its Cholesky factor.
//!
//! Only the upper triangle is kept, in square tiles padded with zeros. One task writes each tile, and
//! adds its terms in order, so the bits do not depend on the threads.

mod divisor;

pub use divisor::Divisor;

use crate::microkernels::{Matrix, Product, RowStarts, Strided};
use crate::{Disjoint, InstructionSet, Team};

const SIDE: usize = 96;
const TILE: usize = SIDE * SIDE;
/// So many rows of a panel stay in the first-level cache while a tile passes over them.
const DEPTH: usize = 128;
/// The columns of a tile on the diagonal that are computed down to the same row.
const STAIR: usize = 32;

/// The upper triangle of a square matrix of f64s.
pub struct Triangle {
    size: usize,
    /// Row after row of tiles, from the first cache line on.
    numbers: Vec<f64>,
    /// Copies of an operand, as panels of `SIDE` columns.
    scratch: Vec<f64>,
}

/// Some rows of a matrix, each times a weight.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Row after row.
    pub values: &'a [f64],
    /// The length of each.
    pub pitch: usize,
    /// Which of its elements are the columns of the matrix, in order.
    pub columns: &'a [usize],
    /// One for each row that counts. A row of weight 0 may hold NaN.
    pub weights: &'a [f64],
}

impl Rows<'_> {
    /// Writes the weighted columns as rows of `width` numbers, padded with zeros.
    fn pack(self, out: &mut [f64], width: usize) {
        let Self { values, pitch, columns, weights } = self;
        let is_run = columns.windows(2).all(|pair| pair[1] == pair[0] + 1);
        for ((out, row), &weight) in out.chunks_mut(width).zip(values.chunks(pitch)).zip(weights) {
            let (out, padding) = out.split_at_mut(columns.len());
            padding.fill(0.0);
            if weight == 0.0 {
                out.fill(0.0);
            } else if is_run {
                out.iter_mut().zip(&row[columns[0]..]).for_each(|(out, x)| *out = x * weight);
            } else {
                out.iter_mut().zip(columns).for_each(|(out, &at)| *out = row[at] * weight);
            }
        }
    }
}

/// `length` numbers that start on a cache line, of a vector with room for that.
fn aligned(numbers: &mut Vec<f64>, length: usize) -> &mut [f64] {
    if numbers.len() < length + 8 {
        *numbers = vec![0.0; length + 8];
    }
    let start = numbers.as_ptr().align_offset(64).min(8);
    &mut numbers[start..start + length]
}

/// Adds `a'b` to `out`, where all three have rows of `SIDE` numbers. On the diagonal, it leaves out
/// most of what lies below.
fn add_product(
    [a, b]: [&[f64]; 2],
    out: &mut [f64],
    columns: usize,
    is_diagonal: bool,
    isa: InstructionSet,
) {
    assert!(a.len() == b.len() && a.len().is_multiple_of(SIDE) && out.len() == TILE);
    let stride = if is_diagonal { STAIR } else { SIDE };
    for (a, b) in a.chunks(DEPTH * SIDE).zip(b.chunks(DEPTH * SIDE)) {
        for first in (0..columns).step_by(stride) {
            let end = columns.next_multiple_of(8).min(first + stride);
            let out = Matrix::rows(out[first..].as_mut_ptr(), SIDE);
            let product = Product {
                a: a.as_ptr().cast_mut(),
                a_rows: RowStarts::Every(1),
                b: b[first..].as_ptr().cast_mut(),
                steps: Strided { count: a.len() / SIDE, a: SIDE as isize, b: SIDE as isize },
                addend: Some(out),
                out,
                rows: if is_diagonal { end } else { SIDE },
                columns: end - first,
            };
            // SAFETY: no row or column is beyond `SIDE`, and `out` is borrowed exclusively.
            unsafe { product.run(isa) };
        }
    }
}

/// Solves `R'X = tile` in place, for `rows` rows, given `-R`.
fn divide(tile: &mut [f64], negated: &[f64], rows: usize, isa: InstructionSet) {
    assert!(tile.len() == TILE && negated.len() == TILE && rows <= SIDE);
    for row in 0..rows {
        subtract_earlier(tile, negated, row, 0, isa);
        let factor = -negated[row * SIDE + row].recip();
        tile[row * SIDE..][..SIDE].iter_mut().for_each(|value| *value *= factor);
    }
}

/// Adds each earlier row of `tile`, times its element of column `row` in `negated`, from column
/// `first` on.
fn subtract_earlier(
    tile: &mut [f64],
    negated: &[f64],
    row: usize,
    first: usize,
    isa: InstructionSet,
) {
    if row == 0 {
        return;
    }
    let (earlier, own) = tile.split_at_mut(row * SIDE);
    let out = Matrix::rows(own[first..SIDE].as_mut_ptr(), SIDE);
    let product = Product {
        a: negated[row..TILE].as_ptr().cast_mut(),
        a_rows: RowStarts::Every(1),
        b: earlier[first..].as_mut_ptr(),
        steps: Strided { count: row, a: SIDE as isize, b: SIDE as isize },
        addend: Some(out),
        out,
        rows: 1,
        columns: SIDE - first,
    };
    // SAFETY: it reads rows before `row` of two tiles, and writes the rest of that row.
    unsafe { product.run(isa) };
}

/// Factors a tile on the diagonal, and leaves the negated factor in `negated`.
fn factor_tile(tile: &mut [f64], negated: &mut [f64], rows: usize, isa: InstructionSet) -> bool {
    (0..rows).all(|row| {
        subtract_earlier(tile, negated, row, row / 8 * 8, isa);
        let (before, own) = tile[row * SIDE..][..SIDE].split_at_mut(row);
        let factor = own[0].sqrt().recip();
        before.fill(0.0);
        for (value, negated) in own.iter_mut().zip(&mut negated[row * SIDE + row..]) {
            *value *= factor;
            *negated = -*value;
        }
        factor.is_finite() && factor > 0.0
    })
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum()
}

impl Triangle {
    /// Zeros, with `size` rows.
    pub fn zeros(size: usize) -> Self {
        let numbers = vec![0.0; Self::length(size) + 8];
        Self { size, numbers, scratch: Vec::new() }
    }

    /// Another with the same elements.
    pub fn copy(&self) -> Self {
        let mut copy = Self::zeros(self.size);
        copy.stored_mut().copy_from_slice(self.stored());
        copy
    }

    /// How many numbers one with `size` rows stores.
    pub fn length(size: usize) -> usize {
        let tiles = size.div_ceil(SIDE);
        (tiles.saturating_mul(tiles + 1) / 2).saturating_mul(TILE)
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.size
    }

    fn stored(&self) -> &[f64] {
        &self.numbers[self.numbers.as_ptr().align_offset(64).min(8)..][..Self::length(self.size)]
    }

    /// The elements, in an order that is the same on every machine.
    pub fn stored_mut(&mut self) -> &mut [f64] {
        aligned(&mut self.numbers, Self::length(self.size))
    }

    fn tiles(&self) -> usize {
        self.size.div_ceil(SIDE)
    }

    /// How many of a tile's rows or columns are not padding.
    fn extent(&self, tile: usize) -> usize {
        SIDE.min(self.size - tile * SIDE)
    }

    /// Where a tile on or above the diagonal starts.
    fn start(&self, row: usize, column: usize) -> usize {
        (row * self.tiles() - row * (row + 1) / 2 + column) * TILE
    }

    fn on_diagonal(&self, row: usize) -> usize {
        self.start(row / SIDE, row / SIDE) + row % SIDE * (SIDE + 1)
    }

    /// The diagonal.
    pub fn diagonal(&self) -> Vec<f64> {
        (0..self.size).map(|row| self.stored()[self.on_diagonal(row)]).collect()
    }

    /// Adds the upper triangle of a whole matrix, row after row.
    pub fn add_square(&mut self, square: &[f64]) {
        for (row, values) in square.chunks(self.size).enumerate() {
            for (tile, own) in values.chunks(SIDE).enumerate().skip(row / SIDE) {
                let start = self.start(row / SIDE, tile) + row % SIDE * SIDE;
                self.stored_mut()[start..].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
            }
        }
    }

    /// The row and column of each tile from row `first` on, with its number of columns.
    fn places(&self, first: usize) -> Vec<[usize; 3]> {
        let tiles = self.tiles();
        let row = |row| (row..tiles).map(move |column| [row, column, self.extent(column)]);
        (first..tiles).flat_map(row).collect()
    }

    /// Adds `J'J` for these rows of `J`.
    ///
    /// # Panics
    /// If there are too few values, or not as many columns as the matrix has.
    pub fn add(&mut self, rows: Rows<'_>, isa: InstructionSet, team: Team<'_>) {
        let Rows { values, pitch, columns, weights } = rows;
        assert!(columns.len() == self.size && values.len() >= pitch * weights.len());
        let (places, panel) = (self.places(0), weights.len() * SIDE);
        let length = panel * self.tiles();
        let packed = aligned(&mut self.scratch, length);
        team.run_chunks(packed, panel, |number, packed, _| {
            let own = &columns[number * SIDE..columns.len().min((number + 1) * SIDE)];
            Rows { columns: own, ..rows }.pack(packed, SIDE);
        });
        let (packed, stored) = (&*packed, aligned(&mut self.numbers, Self::length(self.size)));
        team.run_chunks(stored, TILE, |number, tile, _| {
            let [row, column, width] = places[number];
            let panels = [row, column].map(|at| &packed[at * panel..][..panel]);
            add_product(panels, tile, width, row == column, isa);
        });
    }

    /// Becomes `R`, where `R'R` is `matrix` with `shift` added to its diagonal. It is false if that is
    /// not positive definite.
    ///
    /// # Panics
    /// If the sizes differ.
    pub fn factor(
        &mut self,
        matrix: &Self,
        shift: &[f64],
        isa: InstructionSet,
        team: Team<'_>,
    ) -> bool {
        assert!(matrix.size == self.size && shift.len() == self.size);
        team.run_chunks(self.stored_mut(), TILE, |number, tile, _| {
            tile.copy_from_slice(&matrix.stored()[number * TILE..][..TILE]);
        });
        let stored = aligned(&mut self.numbers, Self::length(self.size));
        shift.iter().enumerate().for_each(|(row, shift)| stored[matrix.on_diagonal(row)] += shift);
        let tiles = matrix.tiles();
        let (pivot, negated) = aligned(&mut self.scratch, tiles * TILE).split_at_mut(TILE);
        for row in 0..tiles {
            let (diagonal, rest) = stored[matrix.start(row, row)..].split_at_mut(TILE);
            if !factor_tile(diagonal, pivot, matrix.extent(row), isa) {
                return false;
            }
            let (right, below) = rest.split_at_mut((tiles - row - 1) * TILE);
            let (pivot, copies) = (&*pivot, Disjoint::new(negated));
            team.run_chunks(right, TILE, |number, tile, _| {
                divide(tile, pivot, SIDE, isa);
                // SAFETY: each task has a number of its own.
                let copy = unsafe { copies.part(number * TILE..(number + 1) * TILE) };
                copy.iter_mut().zip(tile).for_each(|(copy, value)| *copy = -*value);
            });
            let (places, right, negated) = (matrix.places(row + 1), &*right, &*negated);
            team.run_chunks(below, TILE, |number, tile, _| {
                let [own, column, width] = places[number];
                let [a, b] = [own, column].map(|at| (at - row - 1) * TILE);
                let operands = [&negated[a..][..TILE], &right[b..][..TILE]];
                add_product(operands, tile, width, own == column, isa);
            });
        }
        true
    }

    /// Replaces `x` with the solution of `R'y = x`, where this is the factor `R`.
    pub fn solve_transposed(&self, x: &mut [f64], isa: InstructionSet) {
        self.on_padded(x, |stored, x| {
            isa.vectorize(
                #[inline(always)]
                || {
                    for [row, column, _] in self.places(0) {
                        let tile = &stored[self.start(row, column)..][..TILE];
                        let mut sums: [f64; SIDE] = x.as_chunks().0[column];
                        for (own, values) in tile.chunks(SIDE).take(self.extent(row)).enumerate() {
                            if row == column {
                                x[row * SIDE + own] = sums[own] / values[own];
                            }
                            let known = x[row * SIDE + own];
                            sums.iter_mut().zip(values).for_each(|(sum, r)| *sum -= r * known);
                        }
                        if row != column {
                            x.as_chunks_mut().0[column] = sums;
                        }
                    }
                },
            );
        });
    }

    /// Replaces `x` with the solution of `Ry = x`, where this is the factor `R`.
    pub fn solve(&self, x: &mut [f64], isa: InstructionSet) {
        self.on_padded(x, |stored, x| {
            isa.vectorize(
                #[inline(always)]
                || {
                    for [row, column, _] in self.places(0).into_iter().rev() {
                        let tile = &stored[self.start(row, column)..][..TILE];
                        for own in (0..self.extent(row)).rev() {
                            let (values, at) = (&tile[own * SIDE..][..SIDE], row * SIDE + own);
                            // On the diagonal, the element itself must stay out of the sum.
                            let rest = std::mem::take(&mut x[at]);
                            let rest = rest - dot(values, &x[column * SIDE..][..SIDE]);
                            x[at] = if row == column { rest / values[own] } else { rest };
                        }
                    }
                },
            );
        });
    }

    fn on_padded(&self, x: &mut [f64], work: impl FnOnce(&[f64], &mut [f64])) {
        assert_eq!(x.len(), self.size, "a vector is not as long as a row");
        let mut padded = x.to_vec();
        padded.resize(self.tiles() * SIDE, 0.0);
        work(self.stored(), &mut padded);
        x.copy_from_slice(&padded[..self.size]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pool;

    /// Solves damped normal equations, and gives the solution with its largest residual.
    fn solved(size: usize, isa: InstructionSet, team: Team<'_>) -> (Vec<f64>, f64) {
        let (count, pitch) = (size + 150, size + 3);
        let noise = |n: usize| ((n * n % 1009 * 7919 + n * 31) % 2003) as f64 / 1001.0 - 1.0;
        let mut values: Vec<_> = (0..count * pitch).map(noise).collect();
        values[..pitch].fill(f64::NAN);
        let columns: Vec<_> = (0..size).map(|n| if n < size / 2 { n } else { n + 3 }).collect();
        let weights: Vec<_> = (0..count).map(|row| (row % 7) as f64 / 4.0).collect();
        let (mut gram, mut factor) = (Triangle::zeros(size), Triangle::zeros(size));
        for (values, weights) in values.chunks(140 * pitch).zip(weights.chunks(140)) {
            gram.add(Rows { values, pitch, columns: &columns, weights }, isa, team);
        }
        assert!(!factor.factor(&gram, &vec![-1e6; size], isa, team));
        assert!(factor.factor(&gram, &vec![0.5; size], isa, team));
        let wanted: Vec<_> = (0..size).map(|n| noise(n + 5)).collect();
        let mut x = wanted.clone();
        factor.solve_transposed(&mut x, isa);
        factor.solve(&mut x, isa);
        let mut missed: Vec<_> = wanted.iter().zip(&x).map(|(b, x)| b - 0.5 * x).collect();
        for (row, weight) in values.chunks(pitch).zip(&weights).skip(1) {
            let image: f64 = columns.iter().zip(&x).map(|(&at, x)| row[at] * x).sum();
            for (missed, &at) in missed.iter_mut().zip(&columns) {
                *missed -= row[at] * weight * weight * image;
            }
        }
        // Each row over R is what solving with R' gives.
        let mut divisor = Divisor::new(&factor, isa);
        let rows = Rows { values: &values, pitch, columns: &columns, weights: &weights[..70] };
        let divided = divisor.divide(rows, isa, team);
        for (n, found) in divided.values.chunks(divided.pitch).enumerate().skip(1).step_by(17) {
            let mut row: Vec<_> =
                columns.iter().map(|at| values[n * pitch + at] * weights[n]).collect();
            factor.solve_transposed(&mut row, isa);
            missed.extend(row.iter().zip(found).map(|(a, b)| a - b));
            x.extend(found);
        }
        (x, missed.iter().map(|x| x.abs()).max_by(f64::total_cmp).unwrap())
    }

    #[test]
    fn normal_equations_are_solved_at_any_size_with_the_same_bits_on_any_threads() {
        let pool = Pool::new(3);
        for isa in InstructionSet::available() {
            for size in [1, 7, 33, 95, 96, 97, 200, 301] {
                let (x, missed) = solved(size, isa, Team::serial());
                assert!(missed < 1e-10, "{size} rows with {}: {missed}", isa.name());
                assert_eq!(solved(size, isa, pool.team()).0, x);
            }
        }
    }
}
