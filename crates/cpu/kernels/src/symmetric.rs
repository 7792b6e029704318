//! A symmetric matrix that is updated and multiplied in one pass, for quasi-Newton methods.
//!
//! The pass is bound by memory, so only the lower triangle is kept. It lies in panels of eight
//! rows, each of which ends with its whole block on the diagonal. Lengths are padded with zeros.

use std::ops::Range;

use crate::simd::{Vector, VectorTask};
use crate::{Disjoint, InstructionSet, Team};

const PANEL: usize = 8;
/// Smaller bands would spend their time on clearing and joining their sums.
const BAND_ELEMENTS: usize = 1 << 16;
const MOST_BANDS: usize = 64;

/// Numbers that start on a cache line.
struct Aligned(Vec<f64>, Range<usize>);

impl Aligned {
    fn zeros(length: usize) -> Self {
        let numbers = vec![0.0; length + PANEL];
        let start = numbers.as_ptr().align_offset(64).min(PANEL);
        Self(numbers, start..start + length)
    }

    fn get_mut(&mut self) -> &mut [f64] {
        &mut self.0[self.1.clone()]
    }
}

/// A symmetric matrix of f64s, with the scratch of its pass.
pub struct Symmetric {
    size: usize,
    triangle: Aligned,
    /// Runs of panels with about equal areas. They follow from the size, not the threads.
    bands: Vec<Range<usize>>,
    /// The update's four vectors, then the two to multiply.
    operands: Aligned,
    /// Each band's share of the two products.
    sums: Aligned,
}

fn panel_start(panel: usize) -> usize {
    PANEL * PANEL * panel * (panel + 1) / 2
}

impl Symmetric {
    /// The identity with `size` rows, at least 1.
    pub fn identity(size: usize) -> Self {
        let panels = size.div_ceil(PANEL);
        let mut triangle = Aligned::zeros(panel_start(panels));
        for row in 0..size {
            let panel = row / PANEL;
            triangle.get_mut()[panel_start(panel) + row % PANEL * PANEL * (panel + 1) + row] = 1.0;
        }
        let count = (panel_start(panels) / BAND_ELEMENTS).clamp(1, MOST_BANDS);
        let edge = |band: usize| (panels * panels * band / count).isqrt();
        Self {
            size,
            triangle,
            bands: (0..count).map(|band| edge(band)..edge(band + 1)).collect(),
            operands: Aligned::zeros(6 * panels * PANEL),
            sums: Aligned::zeros(2 * count * panels * PANEL),
        }
    }

    /// The matrix whose [`Symmetric::stored`] this is, if it is that long.
    pub fn from_stored(size: usize, stored: &[f64]) -> Option<Self> {
        (stored.len() == panel_start(size.div_ceil(PANEL))).then(|| {
            let mut matrix = Self::identity(size);
            matrix.triangle.get_mut().copy_from_slice(stored);
            matrix
        })
    }

    /// The elements, in an order that is the same on every machine.
    pub fn stored(&self) -> &[f64] {
        &self.triangle.0[self.triangle.1.clone()]
    }

    /// Changes the matrix `H` to `scale H + a c' + b d'`, which must be symmetric, for the `factors`
    /// `[a, b, c, d]`. Gives the new matrix times each of `vectors`, with the same bits for any `team`.
    ///
    /// # Panics
    /// If a vector is not as long as a row.
    pub fn update_and_multiply(
        &mut self,
        (scale, factors): (f64, [&[f64]; 4]),
        vectors: [&[f64]; 2],
        isa: InstructionSet,
        team: Team<'_>,
    ) -> [Vec<f64>; 2] {
        let (size, padded) = (self.size, self.size.next_multiple_of(PANEL));
        let given = factors.into_iter().chain(vectors);
        for (operand, given) in self.operands.get_mut().chunks_mut(padded).zip(given) {
            operand[..size].copy_from_slice(given);
        }
        let (operands, bands) = (&*self.operands.get_mut(), &self.bands);
        let triangle = Disjoint::new(self.triangle.get_mut());
        team.run_chunks(self.sums.get_mut(), 2 * padded, |band, sums, _| {
            let panels = bands[band].clone();
            // SAFETY: each band is one task, and no two share a panel.
            let rows = unsafe { triangle.part(panel_start(panels.start)..panel_start(panels.end)) };
            isa.dispatch(Band { panels, rows, scale, operands, sums });
        });
        let mut products = [vec![0.0; size], vec![0.0; size]];
        for (share, sums) in self.sums.get_mut().chunks(padded).enumerate() {
            let reached = &sums[..bands[share / 2].end * PANEL];
            products[share % 2].iter_mut().zip(reached).for_each(|(total, sum)| *total += sum);
        }
        products
    }
}

struct Band<'a> {
    panels: Range<usize>,
    rows: &'a mut [f64],
    scale: f64,
    operands: &'a [f64],
    sums: &'a mut [f64],
}

impl VectorTask<f64> for Band<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = f64>>(self) {
        // A row holds six registers.
        if V::REGISTERS >= 32 { self.sweep::<V, 4>() } else { self.sweep::<V, 2>() }
    }
}

impl Band<'_> {
    #[inline(always)]
    fn sweep<V: Vector<Element = f64>, const ROWS: usize>(self) {
        let padded = self.sums.len() / 2;
        let [left_0, left_1, right_0, right_1, x_0, x_1] =
            std::array::from_fn(|operand| &self.operands[operand * padded..][..padded]);
        let (sums_0, sums_1) = self.sums.split_at_mut(padded);
        sums_0[..self.panels.end * PANEL].fill(0.0);
        sums_1[..self.panels.end * PANEL].fill(0.0);
        let (scale, mut rest) = (V::splat(self.scale), self.rows);
        for first in (self.panels.start * PANEL..self.panels.end * PANEL).step_by(ROWS) {
            let diagonal = first / PANEL * PANEL;
            let width = diagonal + PANEL;
            let rows;
            (rows, rest) = rest.split_at_mut(ROWS * width);
            let mut of_row = [[V::zero(); 4]; ROWS];
            for (row, factors) in (first..).zip(&mut of_row) {
                for (factor, vector) in factors.iter_mut().zip([left_0, left_1, x_0, x_1]) {
                    *factor = V::splat(vector[row]);
                }
            }
            let mut across = [[V::zero(); 2]; ROWS];
            for column in (0..width).step_by(V::LANES) {
                // SAFETY: the lanes divide `width`, which is the length of each of the `ROWS` rows
                // and at most that of the vectors and the sums.
                unsafe {
                    let r_0 = V::read(right_0.as_ptr().add(column));
                    let r_1 = V::read(right_1.as_ptr().add(column));
                    let x = [V::read(x_0.as_ptr().add(column)), V::read(x_1.as_ptr().add(column))];
                    let to = [sums_0.as_mut_ptr().add(column), sums_1.as_mut_ptr().add(column)];
                    let mut down = [V::read(to[0]), V::read(to[1])];
                    for (row, &[l_0, l_1, y_0, y_1]) in of_row.iter().enumerate() {
                        let at = rows.as_mut_ptr().add(row * width + column);
                        let element = V::read(at).mul_add(scale, l_0.mul_add(r_0, l_1 * r_1));
                        element.write(at);
                        across[row][0] = element.mul_add(x[0], across[row][0]);
                        across[row][1] = element.mul_add(x[1], across[row][1]);
                        down = [element.mul_add(y_0, down[0]), element.mul_add(y_1, down[1])];
                    }
                    // Below the diagonal block, an element also stands for its mirror image.
                    if column < diagonal {
                        down[0].write(to[0]);
                        down[1].write(to[1]);
                    }
                }
            }
            for (row, [first_sum, second_sum]) in (first..).zip(across) {
                sums_0[row] += first_sum.sum();
                sums_1[row] += second_sum.sum();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pool;

    fn wave(size: usize, pace: f64) -> Vec<f64> {
        (1..=size).map(|at| (at as f64 * pace).sin()).collect()
    }

    #[test]
    fn passes_match_a_full_matrix_on_any_team() {
        let pool = Pool::new(3);
        for (size, isa) in [1, 7, 8, 9, 37, 701]
            .into_iter()
            .flat_map(|size| InstructionSet::available().into_iter().map(move |isa| (size, isa)))
        {
            let mut full: Vec<_> =
                (0..size * size).map(|at| f64::from(at / size == at % size)).collect();
            let [mut alone, mut shared] = [size; 2].map(Symmetric::identity);
            for pace in [0.3, 1.1, 2.3] {
                let [u, v, x, y] = [1.0, 1.7, 2.1, 3.3].map(|factor| wave(size, pace * factor));
                for (at, element) in full.iter_mut().enumerate() {
                    let (row, column) = (at / size, at % size);
                    *element = pace * *element + u[row] * v[column] + v[row] * u[column];
                }
                let update = (pace, [&u[..], &v, &v, &u]);
                let found = alone.update_and_multiply(update, [&x, &y], isa, Team::serial());
                assert_eq!(found, shared.update_and_multiply(update, [&x, &y], isa, pool.team()));
                for (product, vector) in found.iter().zip([&x, &y]) {
                    for (found, row) in product.iter().zip(full.chunks(size)) {
                        let wanted: f64 = row.iter().zip(vector).map(|(a, b)| a * b).sum();
                        assert!((found - wanted).abs() < 1e-10, "size {size}: {found}, {wanted}");
                    }
                }
                shared = Symmetric::from_stored(size, shared.stored()).unwrap();
            }
        }
    }
}
